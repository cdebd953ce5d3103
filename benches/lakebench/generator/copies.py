"""The statistics of data files that are copies of templates.

Row and null counts are exact. Bounds differ from file to file and enclose the file's values, but
are not tight, so a reader that prunes by them still returns the right rows.
"""

import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import pyarrow as pa

from lakebench.generator.columns import Column
from lakebench.generator.draws import between
from lakebench.generator.template import Template


@dataclass(frozen=True)
class Copies:
    """One file for each of `picks`, which are indexes into `templates`."""

    templates: Sequence[Template]
    picks: pa.Array

    def rows(self) -> pa.Array:
        return self._per_file(lambda t: t.rows)

    def nulls(self, column: Column) -> pa.Array:
        return self._per_file(lambda t: t.extents[column.name].nulls)

    def bounds(self, rng: random.Random, column: Column) -> tuple[pa.Array, pa.Array]:
        """Draws each file's lower and upper bound, as values of the column's type."""
        low = self._per_file(lambda t: column.domain(t.partition)[0])
        least = self._per_file(lambda t: t.extents[column.name].least)
        greatest = self._per_file(lambda t: t.extents[column.name].greatest)
        high = self._per_file(lambda t: column.domain(t.partition)[1])
        lower = between(rng, len(self.picks), low, least)
        upper = between(rng, len(self.picks), greatest, high)
        return column.kind.values(lower), column.kind.values(upper)

    def _per_file(self, fact: Callable[[Template], int]) -> pa.Array:
        return pa.array(map(fact, self.templates), pa.int64()).take(self.picks)
