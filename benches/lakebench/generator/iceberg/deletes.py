"""Iceberg's delete files, and what a manifest says of them."""

import pyarrow as pa

from harness.handwritten import field_with_id
from lakebench.generator.iceberg.data_file import DataFile, pairs
from lakebench.generator.iceberg.writer import TableWriter
from lakebench.generator.template import parquet_bytes

_POSITION_DELETES, _EQUALITY_DELETES = 1, 2
_PATH_ID, _POSITION_ID = 2_147_483_546, 2_147_483_545
_POSITIONS = pa.schema(
    [
        field_with_id("file_path", pa.string(), _PATH_ID).with_nullable(False),
        field_with_id("pos", pa.int64(), _POSITION_ID).with_nullable(False),
    ]
)


def write_position_deletes(writer: TableWriter, rows: list[tuple[str, int]]) -> DataFile:
    """Each row is a data file's path and a position."""
    paths, positions = zip(*sorted(rows), strict=True)
    described = write_rows(writer, pa.table([paths, positions], schema=_POSITIONS))
    lower, upper = (pairs({_PATH_ID: path.encode()}) for path in (paths[0], paths[-1]))
    return described | {"content": _POSITION_DELETES, "lower_bounds": lower, "upper_bounds": upper}


def write_equality_deletes(writer: TableWriter, keys: pa.Table) -> DataFile:
    """The one column of `keys` has the id 1."""
    return write_rows(writer, keys) | {"content": _EQUALITY_DELETES, "equality_ids": [1]}


def write_rows(writer: TableWriter, rows: pa.Table) -> DataFile:
    """Writes an unpartitioned data file, and describes it without statistics."""
    content = parquet_bytes(rows, use_dictionary=False)
    path = writer.new_data_path()
    path.write_bytes(content)
    return {
        "content": 0,
        "file_path": str(path),
        "file_format": "PARQUET",
        "partition": {},
        "record_count": len(rows),
        "file_size_in_bytes": len(content),
    }
