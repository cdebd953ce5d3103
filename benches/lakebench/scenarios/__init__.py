"""The scenarios, by name. Each returns its figures, with their targets."""

from collections.abc import Callable
from functools import partial

from lakebench.context import Context
from lakebench.figures import Figure
from lakebench.scenarios.first_sync import first_sync_from_delta

SCENARIOS: dict[str, Callable[[Context], list[Figure]]] = {
    "first-sync-delta-100k": partial(first_sync_from_delta, files=100_000),
}
