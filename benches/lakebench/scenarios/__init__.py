"""The scenarios, by name. Each returns its figures, with their targets."""

from collections.abc import Callable
from functools import partial

from lakebench.context import Context
from lakebench.figures import Figure
from lakebench.scenarios.equality_deletes import equality_deletes
from lakebench.scenarios.first_sync import first_sync_from_delta, first_sync_from_iceberg
from lakebench.scenarios.idle_tables import idle_tables
from lakebench.scenarios.long_history import long_history
from lakebench.scenarios.watch_latency import watch_latency

SCENARIOS: dict[str, Callable[[Context], list[Figure]]] = {
    "first-sync-delta-100k": partial(first_sync_from_delta, files=100_000),
    "first-sync-iceberg-100k": partial(first_sync_from_iceberg, files=100_000),
    "equality-deletes": partial(equality_deletes, rows=10_000_000, files=10, deletes=100_000),
    "watch-latency": partial(watch_latency, files=10_000),
    "idle-tables": partial(idle_tables, count=1_000),
    "long-history": partial(long_history, short=100, warm=2_000, long=10_000),
}
