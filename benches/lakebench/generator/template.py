"""The few real Parquet files that a table's data files are copies of."""

import random
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from lakebench.generator.columns import COLUMNS, PARTITIONS
from lakebench.generator.draws import between

TEMPLATES = 4 * PARTITIONS


@dataclass(frozen=True)
class Extent:
    """What one column of a template holds: its extreme ordinals and its nulls."""

    least: int
    greatest: int
    nulls: int


@dataclass(frozen=True)
class Template:
    number: int
    partition: int
    rows: int
    extents: dict[str, Extent]
    content: bytes


def make_template(seed: int, number: int) -> Template:
    rng = random.Random(f"template {seed} {number}")
    partition = number % PARTITIONS
    rows = rng.randint(50, 300)
    arrays, extents = {}, {}
    for column in COLUMNS:
        low, high = column.domain(partition)
        # The margin is the room in which the bounds of the template's copies vary.
        margin = (high - low) // 5
        ordinals = between(rng, rows, low + margin, high - margin)
        present = pa.array([rng.random() >= column.null_share for _ in range(rows)])
        ordinals = pc.if_else(present, ordinals, None)
        extremes = pc.min_max(ordinals).as_py()
        extents[column.name] = Extent(extremes["min"], extremes["max"], ordinals.null_count)
        arrays[column.name] = column.kind.values(ordinals)

    sink = pa.BufferOutputStream()
    pq.write_table(
        pa.table(arrays),
        sink,
        compression="snappy",
        store_schema=False,
        store_decimal_as_integer=True,
    )
    return Template(number, partition, rows, extents, sink.getvalue().to_pybytes())
