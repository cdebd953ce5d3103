"""An Iceberg table's data and delete files, each with its entry in a manifest."""

import uuid
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pyarrow.parquet as pq
from pyiceberg.conversions import to_bytes
from pyiceberg.transforms import parse_transform
from pyiceberg.types import IcebergType

from harness.handwritten import Json
from histories.arrow import to_arrow
from histories.model import EqualityDelete, Table
from histories.schema import Field, Struct
from histories.small_files import File
from histories.small_manifests import iceberg_type, write_vector
from histories.values import Row

POSITIONS = Struct(
    (Field(2147483546, "file_path", "string", True), Field(2147483545, "pos", "bigint", True))
)


@dataclass(frozen=True)
class Entry:
    table: Table
    """The table whose schema and partitioning the file's manifest has."""
    sequence_number: int
    file: Json


def partition_of(table: Table, row: Row) -> Json:
    partition = {}
    for key, transform in table.partitioning:
        value = row.get(key)
        if transform != "identity":
            value = parse_transform(transform).transform(_type(table.column(key)))(value)
        stored = value.bytes if isinstance(value, uuid.UUID) else value
        partition[partition_name(key, transform)] = stored
    return partition


def partition_name(key: int, transform: str) -> str:
    return f"p{key}_{transform.partition('[')[0]}"


def data_file(directory: Path, file: File, number: int) -> Entry:
    partition = partition_of(file.table, file.table.rows[0])
    described = _parquet(directory, file.table) | _metrics(file)
    return Entry(file.table, number, described | {"content": 0, "partition": partition})


def position_deletes(
    directory: Path, data: Entry, positions: tuple[int, ...], number: int, *, as_vector: bool
) -> Entry:
    target = data.file["file_path"]
    if as_vector:
        path = directory / f"{uuid.uuid4()}.puffin"
        described = write_vector(path, target, positions) | _described(path, len(positions))
    else:
        keys = [field.id for field in POSITIONS.fields]
        rows = tuple(dict(zip(keys, (target, at), strict=True)) for at in sorted(positions))
        described = _parquet(directory, replace(data.table, schema=POSITIONS, rows=rows))
    partition = data.file["partition"]
    return Entry(data.table, number, described | {"content": 1, "partition": partition})


def equality_deletes(directory: Path, table: Table, delete: EqualityDelete, number: int) -> Entry:
    """It applies to the partition of `table`'s first row, or to all if there are no partitions."""
    keys = replace(table, schema=Struct(delete.columns), rows=delete.keys)
    described = _parquet(directory, keys) | _metrics(File(0, keys))
    described["equality_ids"] = [column.id for column in delete.columns]
    partition = partition_of(table, table.rows[0]) if table.partitioning else {}
    return Entry(table, number, described | {"content": 2, "partition": partition})


def _parquet(directory: Path, table: Table) -> Json:
    path = directory / f"{uuid.uuid4()}.parquet"
    rows = to_arrow(table.schema, table.rows, lambda _: True)
    pq.write_table(rows, path, store_schema=False, store_decimal_as_integer=True)
    return {"file_format": "PARQUET"} | _described(path, rows.num_rows)


def _described(path: Path, records: int) -> Json:
    size = path.stat().st_size
    return {"file_path": f"file://{path}", "record_count": records, "file_size_in_bytes": size}


def _metrics(file: File) -> Json:
    metrics: Json = {}
    for column in (column for column in file.table.schema.fields if isinstance(column.kind, str)):
        values, ordered = file.values(column), file.ordered(column)
        known: Json = {"value_counts": len(values), "null_value_counts": values.count(None)}
        if column.kind in ("float", "double"):
            known["nan_value_counts"] = len(values) - values.count(None) - len(ordered)
        if ordered:
            known["lower_bounds"] = to_bytes(_type(column), ordered[0])
            known["upper_bounds"] = to_bytes(_type(column), ordered[-1])
        for name, value in known.items():
            metrics.setdefault(name, []).append({"key": column.id, "value": value})
    return metrics


def _type(column: Field) -> Any:
    return IcebergType.model_validate(iceberg_type(column.kind))
