"""The table of many small files, as Iceberg."""

import random
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from lakebench.generator.columns import COLUMNS, PARTITION_COLUMN, START_DAY
from lakebench.generator.copies import Copies
from lakebench.generator.data_files import DataFiles
from lakebench.generator.iceberg.bounds import lower_bounds, upper_bounds
from lakebench.generator.iceberg.data_file import DataFile, describe, encode, file_name, pairs
from lakebench.generator.iceberg.schema import field_id, with_field_ids
from lakebench.generator.iceberg.writer import TableWriter
from lakebench.generator.template import TEMPLATES, make_template

# Java closes a manifest at 8 MiB, which is about this many files.
_FILES_PER_MANIFEST = 21_000


def create_partitioned_table(root: Path, files: int, seed: int = 0) -> int:
    """Makes a table of `files` files in the new directory `root`, and returns its version."""
    if files < 1:
        raise ValueError("a table needs at least one file")
    rng = random.Random(f"iceberg table {seed}")
    templates = [make_template(seed, number, _encode) for number in range(min(files, TEMPLATES))]
    originals = [
        describe(t.content) | {"partition": {PARTITION_COLUMN: START_DAY + t.partition}}
        for t in templates
    ]
    schema = pq.read_schema(pa.BufferReader(templates[0].content))
    writer = TableWriter(root, rng, schema, [PARTITION_COLUMN])
    data_files = DataFiles(writer.data, templates)

    def manifest(count: int) -> list[DataFile]:
        picks, paths = data_files.place(rng, count, file_name)
        bounds = _draw_bounds(rng, schema, Copies(templates, pa.array(picks)))
        return [
            originals[pick] | {"file_path": f"{writer.data}/{path}"} | own_bounds
            for pick, path, own_bounds in zip(picks, paths, bounds, strict=True)
        ]

    starts = range(0, files, _FILES_PER_MANIFEST)
    return writer.commit("append", (manifest(min(_FILES_PER_MANIFEST, files - s)) for s in starts))


def data_paths(root: Path) -> set[Path]:
    return set(root.glob("data/*/*.parquet"))


def _encode(rows: pa.Table, partition: int) -> bytes:
    """Unlike Delta's data files, Iceberg's hold the partition column."""
    day = pa.scalar(START_DAY + partition, pa.date32())
    return encode(with_field_ids(rows.append_column(PARTITION_COLUMN, pa.repeat(day, len(rows)))))


def _draw_bounds(rng: random.Random, schema: pa.Schema, copies: Copies) -> list[DataFile]:
    days = pa.array([START_DAY + t.partition for t in copies.templates], pa.date32())
    ranges = {column.name: copies.bounds(rng, column) for column in COLUMNS}
    ranges[PARTITION_COLUMN] = (days.take(copies.picks), days.take(copies.picks))
    lower = {field_id(f): lower_bounds(ranges[f.name][0].cast(f.type)) for f in schema}
    upper = {field_id(f): upper_bounds(ranges[f.name][1].cast(f.type)) for f in schema}
    return [
        {
            "lower_bounds": pairs({key: bounds[index] for key, bounds in lower.items()}),
            "upper_bounds": pairs({key: bounds[index] for key, bounds in upper.items()}),
        }
        for index in range(len(copies.picks))
    ]
