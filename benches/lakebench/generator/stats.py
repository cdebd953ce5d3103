"""The `stats` JSON of data files, as Spark writes it.

Row and null counts are exact. Bounds differ from file to file and enclose the file's values, but
are not tight, so a reader that prunes by them still returns the right rows.
"""

import random
from collections.abc import Callable, Sequence

import pyarrow as pa

from lakebench.generator.columns import COLUMNS, Column, concat
from lakebench.generator.draws import between
from lakebench.generator.template import Template


def stats_json(rng: random.Random, templates: Sequence[Template], picks: pa.Array) -> pa.Array:
    """One JSON string for each of `picks`, which are indexes into `templates`."""

    def per_file(fact: Callable[[Template], int]) -> pa.Array:
        return pa.array([fact(template) for template in templates], pa.int64()).take(picks)

    minima: dict[str, pa.Array] = {}
    maxima: dict[str, pa.Array] = {}
    nulls: dict[str, pa.Array] = {}

    def describe(column: Column) -> None:
        name, kind = column.name, column.kind
        nulls[name] = per_file(lambda t: t.extents[name].nulls).cast(pa.string())
        if kind.to_json is None:
            return
        low = per_file(lambda t: column.domain(t.partition)[0])
        least = per_file(lambda t: t.extents[name].least)
        greatest = per_file(lambda t: t.extents[name].greatest)
        high = per_file(lambda t: column.domain(t.partition)[1])
        minima[name] = kind.to_json(kind.values(between(rng, len(picks), low, least)))
        maxima[name] = kind.to_json(kind.values(between(rng, len(picks), greatest, high)))

    for column in COLUMNS:
        describe(column)
    return _objects(
        {
            "numRecords": per_file(lambda t: t.rows).cast(pa.string()),
            "minValues": _objects(minima),
            "maxValues": _objects(maxima),
            "nullCount": _objects(nulls),
        }
    )


def _objects(members: dict[str, pa.Array]) -> pa.Array:
    """One JSON object a row, from members that are JSON text already."""
    parts: list[str | pa.Array] = []
    for name, values in members.items():
        parts += [("," if parts else "{") + f'"{name}":', values]
    return concat(*parts, "}")
