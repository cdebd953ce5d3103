"""The scenarios, by name. Each returns its figures, with their targets."""

from collections.abc import Callable
from functools import partial

from lakebench.context import Context
from lakebench.figures import Figure
from lakebench.linked.delta import LinkedDelta
from lakebench.linked.iceberg import LinkedIceberg
from lakebench.scenarios import backlogs, large_tables, merges, upserts
from lakebench.scenarios.equality_deletes import equality_deletes
from lakebench.scenarios.first_sync import beside_the_kernel, first_sync, ten_times_the_files
from lakebench.scenarios.idle_tables import idle_tables
from lakebench.scenarios.later_syncs import catch_up, one_append, one_delete
from lakebench.scenarios.long_history import long_history
from lakebench.scenarios.object_store import added_latency, append_requests
from lakebench.scenarios.repair import new_footers, new_footers_on_s3, one_column
from lakebench.scenarios.watch_latency import watch_latency
from lakebench.subjects import FromDelta, FromIceberg, Open

Scenario = Callable[[Context], list[Figure]]


def _one_way(source: Open, speedup: float, requests: int) -> dict[str, Scenario]:
    way, sizes = source.format, [1_000, 100_000, 1_000_000]
    return {
        f"first-sync-{way}-1k": partial(first_sync, source=source, files=1_000, speedup=50),
        f"first-sync-{way}-100k": partial(
            first_sync, source=source, files=100_000, speedup=speedup, plans=True
        ),
        f"first-sync-{way}-1m": partial(ten_times_the_files, source=source, files=1_000_000),
        f"append-{way}": partial(one_append, source=source, few=1_000, many=1_000_000),
        f"catch-up-{way}": partial(catch_up, source=source, files=1_000, commits=1_000),
        f"s3-append-{way}": partial(append_requests, source=source, sizes=sizes, most=requests),
        f"s3-latency-{way}": partial(added_latency, source=source, files=100_000, seconds=0.03),
    }


_SIZES = [1_000, 100_000, 1_000_000, 10_000_000]

SCENARIOS: dict[str, Scenario] = {
    **_one_way(FromDelta, speedup=20, requests=20),
    **_one_way(FromIceberg, speedup=15, requests=20),
    "first-sync-delta-random": partial(
        large_tables.random_bounds, kind=LinkedDelta, files=100_000, speedup=34
    ),
    "first-sync-iceberg-random": partial(
        large_tables.random_bounds, kind=LinkedIceberg, files=100_000, speedup=15
    ),
    "sizes-delta": partial(large_tables.every_size, kind=LinkedDelta, sizes=_SIZES),
    "sizes-iceberg": partial(large_tables.every_size, kind=LinkedIceberg, sizes=_SIZES),
    "checkpoint": partial(large_tables.checkpointing_append, files=1_000_000),
    "merge-vectors": partial(
        merges.deleted_rows, kind=LinkedDelta, changed=50, files=100_000, most_mib=1
    ),
    "merge-positions": partial(merges.deleted_rows, kind=LinkedIceberg, changed=20, files=100_000),
    "merge-rewrites": partial(merges.rewritten_files, changed=10, files=100_000),
    "thousand-merges": partial(merges.after_many, merges=1_000, changed=50, files=100_000),
    "upsert-s3": partial(upserts.round_trips, earlier_upserts=[20, 200]),
    "upsert-watch": partial(upserts.files_read, files=1_000, rows_per_file=1_000),
    "equality-keys": partial(upserts.many_keys, millions=[2, 4, 50]),
    "backlogs": partial(backlogs.bytes_read, commits=100, files=100_000),
    "history-all": partial(backlogs.whole_history, short=500, long=5_000),
    "delete-delta": partial(one_delete, files=1_000_000),
    "beside-the-kernel": partial(beside_the_kernel, files=100_000),
    "equality-deletes": partial(equality_deletes, rows=10_000_000, files=10, deletes=100_000),
    "repair-footers": partial(new_footers, files=32, file_mib=32),
    "repair-footers-small": partial(new_footers, files=1_024, file_mib=1),
    "repair-footers-10g": partial(new_footers, files=320, file_mib=32),
    "repair-footers-s3": partial(new_footers_on_s3, files=32, file_mib=32),
    "repair-column": partial(one_column, files=32, file_mib=32),
    "repair-column-10g": partial(one_column, files=320, file_mib=32),
    "watch-latency": partial(watch_latency, files=10_000),
    "idle-tables": partial(idle_tables, count=1_000),
    "long-history": partial(long_history, short=100, warm=2_000, long=10_000),
}
