"""Iceberg's Parquet files, and what a manifest says of them."""

import random
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from lakebench.generator.data_files import random_uuid
from lakebench.generator.iceberg.bounds import lower_bounds, upper_bounds
from lakebench.generator.iceberg.schema import field_id
from lakebench.generator.template import parquet_bytes

# A manifest's `data_file` record, in which a map is a list of keys and values.
DataFile = dict[str, Any]

_MAGIC_LENGTH = 4


def file_name(rng: random.Random) -> str:
    return f"{rng.randrange(200):05}-{rng.randrange(10_000)}-{random_uuid(rng)}-0-00001.parquet"


def encode(rows: pa.Table) -> bytes:
    """One row group, with Java's defaults. Java drops a dictionary that saves no space."""
    repetitive = [
        name for name in rows.column_names if 2 * pc.count_distinct(rows[name]).as_py() < len(rows)
    ]
    return parquet_bytes(
        rows,
        compression="zstd",
        compression_level=3,
        use_dictionary=repetitive,
        row_group_size=len(rows),
        max_rows_per_page=20_000,
        write_page_index=True,
    )


def describe(content: bytes) -> DataFile:
    """All but the path of an unpartitioned data file that `encode` made, with exact metrics."""
    file = pq.ParquetFile(pa.BufferReader(content))
    rows, chunks = file.read(), file.metadata.row_group(0)
    sizes, values, nulls, nans, lower, upper = {}, {}, {}, {}, {}, {}
    for index, field in enumerate(rows.schema):
        key, column = field_id(field), rows[index]
        sizes[key] = chunks.column(index).total_compressed_size
        values[key], nulls[key] = len(column), column.null_count
        if pa.types.is_floating(field.type):
            nans[key] = pc.sum(pc.is_nan(column), min_count=0).as_py()
        extremes = pc.min_max(column)
        [lower[key]] = lower_bounds(pa.repeat(extremes["min"], 1))
        [upper[key]] = upper_bounds(pa.repeat(extremes["max"], 1))
    return {
        "content": 0,
        "file_format": "PARQUET",
        "partition": {},
        "record_count": len(rows),
        "file_size_in_bytes": len(content),
        "column_sizes": pairs(sizes),
        "value_counts": pairs(values),
        "null_value_counts": pairs(nulls),
        "nan_value_counts": pairs(nans),
        "lower_bounds": pairs(lower),
        "upper_bounds": pairs(upper),
        "split_offsets": [_MAGIC_LENGTH],
        "sort_order_id": 0,
    }


def pairs(by_field_id: dict[int, Any]) -> list[dict[str, Any]]:
    return [{"key": key, "value": value} for key, value in by_field_id.items()]
