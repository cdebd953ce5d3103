"""The first sync of a table that has no mirror yet, and what DuckDB makes of the result."""

from dataclasses import replace

from lakebench.context import Context
from lakebench.figures import Figure
from lakebench.generator.columns import PARTITION_COLUMN, partition_value
from lakebench.jobs import query_plan
from lakebench.measure import Cost, measure, run_once
from lakebench.subjects import FromDelta, Open
from lakebench.tables import scratch

OURS, PEERS = "sync", "the peer's sync"

# No file's bounds admit this, so DuckDB only plans.
_NOWHERE = "customer_id = -1"
_FILTERS = {
    "a partition and a column": f"{PARTITION_COLUMN} = '{partition_value(50)}' AND {_NOWHERE}",
    "a column": _NOWHERE,
}


def first_sync(
    context: Context, source: Open, files: int, speedup: float, plans: bool = False
) -> list[Figure]:
    """`speedup` is the target against the peer. With `plans`, DuckDB queries each mirror."""
    subject, programs = source(context.work, files), context.programs
    jobs = [programs.first_sync(subject)]
    if programs.peer:
        # A peer would take a mirror of ours for its own, and we would take its for a rival source.
        jobs.append(programs.peers_first_sync(subject))
        jobs = [replace(job, prepare=subject.remove_mirrors) for job in jobs]
    ours, *others = measure(jobs, context.runs)
    figures = [
        Figure(OURS, ours.seconds, "s"),
        Figure("peak RSS of sync", ours.peak_mib, "MiB", 256),
    ]
    with scratch(context.work) as directory:
        scans = [subject.scan()]
        for peers in others:
            subject.check(peers=True)
            scans.append(subject.set_peers_aside(directory))
            run_once(programs.first_sync(subject))
            figures += beside_peer(ours, peers, speedup)
        subject.check()
        for name, where in _FILTERS.items() if plans else ():
            costs = measure([query_plan(scan, where) for scan in scans], context.runs)
            own, *theirs = (cost.seconds for cost in costs)
            figures.append(Figure(f"DuckDB plans by {name}", own, "s"))
            figures += [Figure("  / on the peer's mirror", own / each, "x", 1) for each in theirs]
    return figures


def beside_peer(ours: Cost, peers: Cost, speedup: float) -> list[Figure]:
    return [
        Figure(PEERS, peers.seconds, "s"),
        Figure("peak RSS of the peer", peers.peak_mib, "MiB"),
        Figure("the peer's sync / sync", peers.seconds / ours.seconds, "x", at_least=speedup),
    ]


def beside_the_kernel(context: Context, files: int) -> list[Figure]:
    """Compares it with the time that `delta_kernel` takes just to list the same files."""
    subject = FromDelta(context.work, files)
    jobs = [
        context.programs.kernel_listing(subject.root, files),
        context.programs.kernel_listing(subject.root, files, "--typed"),
        context.programs.first_sync(subject),
    ]
    baseline, typed, sync = measure(jobs, context.runs)
    subject.check()
    return [
        Figure("baseline: the kernel lists the files", baseline.seconds, "s"),
        Figure("the kernel also parses their statistics", typed.seconds, "s"),
        Figure(OURS, sync.seconds, "s"),
        Figure("sync / baseline", sync.seconds / baseline.seconds, "x", at_most=3),
    ]


def ten_times_the_files(context: Context, source: Open, files: int) -> list[Figure]:
    subjects = [source(context.work, count) for count in (files // 10, files)]
    small, large = measure([context.programs.first_sync(each) for each in subjects], context.runs)
    subjects[-1].check()
    return [
        Figure(f"sync of {files // 10:,} files", small.seconds, "s"),
        Figure(f"sync of {files:,} files", large.seconds, "s"),
        Figure("their ratio", large.seconds / small.seconds, "x", at_most=11),
        Figure("peak RSS", large.peak_mib, "MiB", at_most=512),
    ]
