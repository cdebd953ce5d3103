"""The `stats` JSON of data files, as Spark writes it."""

import random
from collections.abc import Sequence

import pyarrow as pa

from lakebench.generator.columns import COLUMNS, concat
from lakebench.generator.copies import Copies
from lakebench.generator.template import Template


def stats_json(rng: random.Random, templates: Sequence[Template], picks: pa.Array) -> pa.Array:
    """One JSON string for each of `picks`, which are indexes into `templates`."""
    copies = Copies(templates, picks)
    minima, maxima, nulls = {}, {}, {}
    for column in COLUMNS:
        nulls[column.name] = copies.nulls(column).cast(pa.string())
        if to_json := column.kind.to_json:
            minima[column.name], maxima[column.name] = map(to_json, copies.bounds(rng, column))
    return _objects(
        {
            "numRecords": copies.rows().cast(pa.string()),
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
