"""What a table's age does to the time of a sync, and to a watcher's memory."""

import os
import statistics

from lakebench.context import Context
from lakebench.errors import BenchError
from lakebench.figures import Figure
from lakebench.iceberg_mirror import check_complete
from lakebench.measure import run_once
from lakebench.small_table import SmallTable
from lakebench.tables import scratch
from lakebench.watcher import watching

_BURST = 50
_COMMITS_PER_RUN = 5
# One reading of the RSS may fall on a passing peak.
_READINGS = 5


def long_history(context: Context, short: int, warm: int, long: int) -> list[Figure]:
    """Compares syncs after `short` and `long` commits, and the RSS after `warm` and `long`."""
    with scratch(context.work) as directory:
        young, old = SmallTable(directory / "young"), SmallTable(directory / "old")
        _follow(context, young, short)
        readings = _follow(context, old, long)
        os.sync()
        rounds = [
            [_time_one_commit(context, table) for table in (young, old)]
            for _ in range(1 + context.runs * _COMMITS_PER_RUN)
        ]
        for table in (young, old):
            check_complete(table)

    early, late = (statistics.median(times) for times in zip(*rounds[1:], strict=True))
    before, after = (statistics.median(readings[: n // _BURST][-_READINGS:]) for n in (warm, long))
    return [
        Figure(f"one-commit sync after {short:,} commits", early * 1000, "ms"),
        Figure(f"one-commit sync after {long:,} commits", late * 1000, "ms"),
        Figure("later sync / earlier", late / early, "x", at_most=2),
        Figure(f"watcher's RSS after {warm:,} commits", before, "MiB"),
        Figure(f"watcher's RSS after {long:,} commits", after, "MiB"),
        Figure("later RSS / earlier", after / before, "x", at_most=1.25),
    ]


def _follow(context: Context, table: SmallTable, commits: int) -> list[float]:
    """Commits under one watcher, and returns its RSS after each burst."""
    readings = []
    with watching(context.programs.lakemirror, table.root) as watcher:
        watcher.reach(table.version)
        for _ in range(commits // _BURST):
            for _ in range(_BURST):
                table.append_file()
            if (mirrored := watcher.reach(table.version)) != _BURST:
                raise BenchError(f"watch reported {mirrored} commits for {_BURST}")
            readings.append(watcher.rss_mib())
    return readings


def _time_one_commit(context: Context, table: SmallTable) -> float:
    table.append_file()
    return run_once(context.programs.sync(table.root, len(table.live_paths()))).seconds
