"""The time from a commit to the mirror's commit, under a watcher."""

import os
import shutil
import statistics
import time
from pathlib import Path

from lakebench.context import Context
from lakebench.errors import BenchError
from lakebench.figures import Figure
from lakebench.generator.table import DeltaTable
from lakebench.iceberg_mirror import check_complete, next_metadata_file
from lakebench.measure import run_once
from lakebench.tables import delta_table, scratch
from lakebench.watcher import PATIENCE_SECONDS, watching

_COMMITS_PER_RUN = 10
_LOOK_SECONDS = 0.0002
_REST_SECONDS = 0.05


def watch_latency(context: Context, files: int) -> list[Figure]:
    """Compares it with a whole `sync` process that mirrors the same commit in a second copy."""
    programs, table = context.programs, delta_table(context.work, files)
    first = table.version
    # The commits are made beforehand, so that committing is one call, which the clock can precede.
    for _ in range(1 + context.runs * _COMMITS_PER_RUN):
        table.append_file()
    versions = range(first + 1, table.version + 1)
    held_back = shutil.ignore_patterns(*(_commit_file(table.root, v).name for v in versions))

    latencies, syncs = [], []
    with scratch(context.work) as directory:
        watched, synced = directory / "watched", directory / "synced"
        for copy in (watched, synced):
            shutil.copytree(table.root, copy, ignore=held_back, copy_function=os.link)
            run_once(programs.sync(copy, files))
        os.sync()
        with watching(programs.lakemirror, watched) as watcher:
            watcher.report("up-to-date")
            for version in versions:
                commit = _commit_file(table.root, version)
                os.link(commit, _commit_file(synced, version))
                syncs.append(run_once(programs.sync(synced, files + version - first)).seconds)
                time.sleep(_REST_SECONDS)
                latencies.append(_time_commit(commit, watched, version))
                watcher.reach(version)
                time.sleep(_REST_SECONDS)
        for copy in (watched, synced):
            check_complete(DeltaTable.open(copy))
    table.reset()

    latency, sync = statistics.median(latencies[1:]), statistics.median(syncs[1:])
    return [
        Figure("one-commit sync", sync * 1000, "ms"),
        Figure("commit to mirror's commit", latency * 1000, "ms"),
        Figure("the slowest of those", max(latencies[1:]) * 1000, "ms"),
        Figure("latency / sync", latency / sync, "x", at_most=2),
    ]


def _time_commit(commit: Path, root: Path, version: int) -> float:
    awaited, name = next_metadata_file(root), _commit_file(root, version)
    start = time.perf_counter()
    os.link(commit, name)
    while not awaited.exists():
        if time.perf_counter() - start > PATIENCE_SECONDS:
            raise BenchError(f"watch did not write {awaited}")
        time.sleep(_LOOK_SECONDS)
    return time.perf_counter() - start


def _commit_file(root: Path, version: int) -> Path:
    return root / "_delta_log" / f"{version:020}.json"
