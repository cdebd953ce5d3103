"""First syncs and appends on tables with random bounds, up to ten million files."""

import shutil
from functools import partial
from pathlib import Path

from lakebench.context import Context
from lakebench.errors import BenchError
from lakebench.figures import Figure
from lakebench.generator.columns import PARTITIONS
from lakebench.linked.delta import LinkedDelta
from lakebench.linked.files import Shape
from lakebench.linked.iceberg import LinkedIceberg
from lakebench.linked.tables import Linked, LinkedKind, first_sync, next_sync, remove_mirrors
from lakebench.measure import Job, measure, run_once
from lakebench.scenarios.first_sync import OURS, beside_peer
from lakebench.tables import scratch

_APPENDS_PER_RUN = 3
_CHECKPOINT_INTERVAL = 100


def random_bounds(context: Context, kind: LinkedKind, files: int, speedup: float) -> list[Figure]:
    """A first sync beside the peer's. Iceberg's manifests are laid out as PyIceberg's are."""
    shape = Shape(files, partitions=PARTITIONS)
    with scratch(context.work) as directory:
        table: Linked
        if kind is LinkedDelta:
            table = LinkedDelta(directory, shape, with_vectors=False)
        else:
            table = LinkedIceberg(directory, shape, block_bytes=1)
        jobs = [first_sync(context.programs, table)]
        if context.programs.peer:
            prepare = partial(remove_mirrors, table)
            jobs.insert(0, context.programs.peers_sync(table.format, table.root, prepare))
        *others, ours = measure(jobs, context.runs)
        table.check()
    figures = [Figure(OURS, ours.seconds, "s"), Figure("peak RSS", ours.peak_mib, "MiB", 256)]
    for peers in others:
        figures += beside_peer(ours, peers, speedup)
    return figures


def every_size(context: Context, kind: LinkedKind, sizes: list[int]) -> list[Figure]:
    """Tables of three columns. Each first sync is run once."""
    programs, way, figures = context.programs, f"from {kind.format.title()}", []
    with scratch(context.work) as directory:
        tables = [kind(directory / str(size), Shape(size, columns=3)) for size in sizes]
        firsts = [run_once(first_sync(programs, table)) for table in tables]
        jobs = [next_sync(programs, table, table.append) for table in tables]
        appends = measure(jobs, context.runs * _APPENDS_PER_RUN)
        for table in tables:
            table.check()
    for size, first, append in zip(sizes, firsts, appends, strict=True):
        first_ms, append_ms = first.seconds * 1000, append.seconds * 1000
        figures += [
            Figure(f"first sync of {size:,}", first_ms, "ms", point=(f"First sync, {way}", size)),
            Figure("  peak RSS", first.peak_mib, "MiB", at_most=1024),
            Figure("  an append", append_ms, "ms", point=(f"Append, {way}", size)),
        ]
    ratio = appends[-1].seconds / appends[0].seconds
    return [*figures, Figure("an append, largest / smallest", ratio, "x", at_most=3)]


def checkpointing_append(context: Context, files: int) -> list[Figure]:
    """Compares it with `cp` and `sync` of that checkpoint, since ours is durable too."""
    programs = context.programs
    with scratch(context.work) as directory:
        table = LinkedIceberg(directory / "t", Shape(files))
        run_once(first_sync(programs, table))
        log, copy = table.root / table.ours, directory / "copy"

        def newest_checkpoint() -> Path:
            return max(log.glob("*.checkpoint.parquet"))

        def commit_until_one_is_due() -> None:
            for _ in range(_CHECKPOINT_INTERVAL - 1):
                table.append()
            run_once(programs.sync(table.root, len(table.files), commits=_CHECKPOINT_INTERVAL - 1))
            table.append()

        original = shutil.copy(newest_checkpoint(), directory / "original")
        copying = ["sh", "-c", 'cp "$0" "$1" && sync "$1"', original, copy]
        jobs = [
            next_sync(programs, table, commit_until_one_is_due),
            Job(copying, lambda _: None, partial(copy.unlink, missing_ok=True)),
        ]
        append, plain = measure(jobs, context.runs)
        if newest_checkpoint().name[:20] != max(log.glob("*.json")).stem:
            raise BenchError("the last append wrote no checkpoint")
        table.check()
        size_mib = newest_checkpoint().stat().st_size / 2**20
    return [
        Figure("the checkpoint", size_mib, "MiB"),
        Figure("copying it", plain.seconds, "s"),
        Figure("the append", append.seconds, "s"),
        Figure("their ratio", append.seconds / plain.seconds, "x", at_most=2),
    ]
