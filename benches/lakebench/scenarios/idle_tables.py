"""What a watcher uses while none of its tables changes."""

import time

from lakebench.context import Context
from lakebench.errors import BenchError
from lakebench.figures import Figure
from lakebench.iceberg_mirror import check_complete
from lakebench.measure import run_once
from lakebench.small_table import SmallTable
from lakebench.tables import scratch
from lakebench.watcher import watching

# The default both of a local table's poll and of the search for new tables.
_POLL_SECONDS = 30
_SETTLE_SECONDS = 2
_SAMPLE_SECONDS = 0.1


def idle_tables(context: Context, count: int) -> list[Figure]:
    with scratch(context.work) as lake:
        tables = [SmallTable(lake / f"schema-{n // 100}" / f"table-{n}") for n in range(count)]
        run_once(context.programs.sync_all(lake, count))
        with watching(context.programs.lakemirror, lake, "--recursive") as watcher:
            if len({watcher.report("up-to-date")["source"] for _ in tables}) != count:
                raise BenchError("watch reported a table twice")
            time.sleep(_SETTLE_SECONDS)

            start, used, rss = time.perf_counter(), watcher.cpu_seconds(), watcher.rss_mib()
            while time.perf_counter() - start < _POLL_SECONDS:
                time.sleep(_SAMPLE_SECONDS)
                rss = max(rss, watcher.rss_mib())
            share = (watcher.cpu_seconds() - used) / (time.perf_counter() - start)
            if watcher.has_news():
                raise BenchError("watch exited, or reported on a table that did not change")

            tables[-1].append_file()
            watcher.reach(tables[-1].version)
        for table in tables:
            check_complete(table)
    return [
        Figure("highest RSS", rss, "MiB", at_most=200),
        Figure("share of one core", share * 100, "%", at_most=2),
    ]
