"""Commits that change a few random files of a large table."""

import statistics
import time
from collections.abc import Callable, Sequence
from functools import partial

from harness.quoting import quoted
from harness.trino_reader import start_trino
from lakebench.context import Context
from lakebench.figures import Figure
from lakebench.jobs import query_plan
from lakebench.linked.delta import LinkedDelta
from lakebench.linked.files import Shape
from lakebench.linked.tables import LinkedKind, first_sync, next_sync, stored_mib
from lakebench.measure import measure, run_once
from lakebench.tables import scratch

_SYNCS_PER_RUN = 5
# No file's bounds admit this, so an engine only plans.
_NOWHERE = "c0 = 10000000000"


def deleted_rows(
    context: Context, kind: LinkedKind, changed: int, files: int, most_mib: float | None = None
) -> list[Figure]:
    """The targets are for `files` files, and their CPU time beside that on a tenth as many."""
    sizes, programs = [files // 10, files, files * 10], context.programs
    with scratch(context.work) as directory:
        tables = [kind(directory / str(size), Shape(size)) for size in sizes]
        for table in tables:
            run_once(first_sync(programs, table))
        jobs = [next_sync(programs, table, partial(table.merge, changed)) for table in tables]
        costs = measure(jobs, context.runs * _SYNCS_PER_RUN)
        for table in tables:
            table.check()
    figures = []
    line = f"Deletes in {changed} files, from {kind.format.title()}"
    for size, cost in zip(sizes, costs, strict=True):
        most = most_mib if size == files else None
        figures += [
            Figure(f"on {size:,} files", cost.seconds * 1000, "ms", point=(line, size)),
            Figure("  CPU", cost.cpu_seconds * 1000, "ms"),
            Figure("  written", cost.written_mib, "MiB", at_most=most),
        ]
    small, middle, large = (cost.cpu_seconds for cost in costs)
    return [
        *figures,
        Figure(f"CPU on {files:,} / on {sizes[0]:,}", middle / small, "x", at_most=2),
        Figure(f"CPU on {sizes[-1]:,} / on {files:,}", large / middle, "x"),
    ]


def rewritten_files(context: Context, changed: int, files: int) -> list[Figure]:
    with scratch(context.work) as directory:
        table = LinkedDelta(directory / "t", Shape(files))
        first = run_once(first_sync(context.programs, table))
        job = next_sync(context.programs, table, partial(table.rewrite, changed))
        [later] = measure([job], context.runs * _SYNCS_PER_RUN)
        table.check()
    return [
        Figure("a first sync writes", first.written_mib, "MiB"),
        Figure("a commit writes", later.written_mib, "MiB"),
        Figure("  in", later.seconds * 1000, "ms"),
        Figure("their ratio", later.written_mib / first.written_mib, "x", at_most=0.1),
    ]


def after_many(context: Context, merges: int, changed: int, files: int) -> list[Figure]:
    """Compares the mirror, after housekeeping, with a fresh one of the same version."""
    programs = context.programs
    with scratch(context.work) as directory:
        table = LinkedDelta(directory / "t", Shape(files))
        aged, fresh = table.root / table.ours, directory / "fresh"
        run_once(programs.sync(table.root, files, flags=["--grace-period", "1s"]))
        for _ in range(merges - 1):
            table.merge(changed)
        run_once(programs.sync(table.root, len(table.files), commits=merges - 1))
        last = run_once(next_sync(programs, table, partial(table.merge, changed)))
        time.sleep(2)
        run_once(programs.idle_sync(table.root))
        table.check()
        run_once(programs.sync(table.root, len(table.files), flags=["--target", str(fresh)]))

        sizes = [stored_mib(mirror) for mirror in (aged, fresh)]
        scans = ["iceberg_scan(" + quoted(str(mirror), "'") + ")" for mirror in (aged, fresh)]
        duckdb = measure([query_plan(scan, _NOWHERE) for scan in scans], context.runs)
        with start_trino(directory, "iceberg") as reader:
            queries = [partial(reader.read, mirror, _NOWHERE) for mirror in (aged, fresh)]
            trino = _median_seconds(queries, context.runs)
    return [
        Figure("the last merge writes", last.written_mib, "MiB"),
        Figure("the mirror", sizes[0], "MiB"),
        Figure("  / a fresh one", sizes[0] / sizes[1], "x", at_most=3),
        Figure("DuckDB plans", duckdb[0].seconds, "s"),
        Figure("  / on a fresh one", duckdb[0].seconds / duckdb[1].seconds, "x", at_most=1.5),
        Figure("Trino plans", trino[0], "s"),
        Figure("  / on a fresh one", trino[0] / trino[1], "x", at_most=1.5),
    ]


def _median_seconds(calls: Sequence[Callable[[], object]], runs: int) -> list[float]:
    """The calls take turns, and the first turn only warms up."""
    times: list[list[float]] = [[] for _ in calls]
    for _ in range(runs + 1):
        for call, own in zip(calls, times, strict=True):
            start = time.perf_counter()
            call()
            own.append(time.perf_counter() - start)
    return [statistics.median(own[1:]) for own in times]
