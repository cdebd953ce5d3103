"""The few real Parquet files that a table's data files are copies of."""

import random
from collections.abc import Callable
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


# Turns the rows of a partition into the bytes of a data file.
Encoder = Callable[[pa.Table, int], bytes]


def _spark_parquet(rows: pa.Table, _partition: int) -> bytes:
    return parquet_bytes(rows, compression="snappy")


def parquet_bytes(rows: pa.Table, **options: object) -> bytes:
    sink = pa.BufferOutputStream()
    pq.write_table(rows, sink, store_schema=False, store_decimal_as_integer=True, **options)
    return bytes(sink.getvalue())


def make_template(seed: int, number: int, encode: Encoder = _spark_parquet) -> Template:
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
    return Template(number, partition, rows, extents, encode(pa.table(arrays), partition))
