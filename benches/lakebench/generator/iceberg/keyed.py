"""An Iceberg table of large files, from which an equality delete file removes some keys."""

import random
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from lakebench.generator.columns import COLUMNS
from lakebench.generator.draws import between
from lakebench.generator.iceberg.data_file import DataFile, describe, encode, file_name
from lakebench.generator.iceberg.schema import field_id, with_field_ids
from lakebench.generator.iceberg.writer import TableWriter

KEY = "id"

_OTHER_COLUMNS = [c for c in COLUMNS if c.name in {"customer_id", "price", "created_at", "status"}]
_DELETE_FILE = "deletes.parquet"
_EQUALITY_DELETES = 2


def create_keyed_table(root: Path, rows: int, files: int, deletes: int, seed: int = 0) -> int:
    """Makes the table in the new directory `root`, and returns its version.

    The keys are `0..rows` in shuffled order, so every file's bounds span nearly all of them.
    """
    if not (1 <= files <= rows and 1 <= deletes <= rows):
        raise ValueError("files and deletes must each be between 1 and the number of rows")
    rng = random.Random(f"keyed table {seed}")
    keys = pc.sort_indices(pc.random(rows, initializer=rng.getrandbits(31))).cast(pa.int64())
    schema = _rows(rng, keys[:1]).schema
    writer = TableWriter(root, rng, schema)

    parts = (keys[rows * n // files : rows * (n + 1) // files] for n in range(files))
    data = [_write(writer.data / file_name(rng), _rows(rng, part)) for part in parts]
    writer.commit("append", [data])

    key = schema.field(KEY)
    doomed = pa.table([rng.sample(range(rows), deletes)], schema=pa.schema([key]))
    delete_file = _write(delete_path(writer.data.parent), doomed)
    delete_file |= {"content": _EQUALITY_DELETES, "equality_ids": [field_id(key)]}
    return writer.commit("delete", [[delete_file]])


def data_paths(root: Path) -> list[Path]:
    return sorted(set(root.glob("data/*.parquet")) - {delete_path(root)})


def delete_path(root: Path) -> Path:
    return root / "data" / _DELETE_FILE


def _rows(rng: random.Random, keys: pa.Array) -> pa.Table:
    rows = pa.table([keys], schema=pa.schema([pa.field(KEY, pa.int64(), nullable=False)]))
    for column in _OTHER_COLUMNS:
        ordinals = between(rng, len(keys), column.low, column.high)
        rows = rows.append_column(column.name, column.kind.values(ordinals))
    return with_field_ids(rows)


def _write(path: Path, rows: pa.Table) -> DataFile:
    content = encode(rows)
    path.write_bytes(content)
    return describe(content) | {"file_path": str(path)}
