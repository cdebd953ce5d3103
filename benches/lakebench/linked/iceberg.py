"""A linked table in Iceberg."""

import struct
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa

from lakebench import delta_mirror
from lakebench.generator.columns import PARTITION_COLUMN, START_DAY
from lakebench.generator.iceberg.data_file import DataFile, pairs
from lakebench.generator.iceberg.deletes import write_position_deletes
from lakebench.generator.iceberg.schema import with_field_ids
from lakebench.generator.iceberg.writer import JAVA_BLOCK_BYTES, TableWriter
from lakebench.linked.files import FIRST_DIRECTORY, ROWS, Bound, LinkedFiles, Shape

_FILES_PER_MANIFEST = 10_000


class LinkedIceberg:
    """A new table in the new directory `root`. With a `block_bytes` of 1, each manifest entry is
    compressed by itself, as PyIceberg does it."""

    format, ours, peers = "iceberg", "_delta_log", "_delta_log"

    def __init__(self, root: Path, shape: Shape, block_bytes: int = JAVA_BLOCK_BYTES) -> None:
        self.root = root
        self.files = LinkedFiles(root, shape, with_ids=True)
        schema, partition_by = self.files.schema, [PARTITION_COLUMN] if shape.partitions else []
        for name in partition_by:
            schema = schema.append(pa.field(name, pa.date32()))
        schema = with_field_ids(schema.empty_table()).schema
        self._writer = TableWriter(root, self.files.rng, schema, partition_by, block_bytes)

        ids = range(1, shape.columns + 1)
        doubles = [key for key in ids if schema.types[key - 1] == pa.float64()]
        self._common: DataFile = {
            "content": 0,
            "file_format": "PARQUET",
            "record_count": ROWS,
            "file_size_in_bytes": self.files.size,
            "column_sizes": pairs(dict.fromkeys(ids, 100)),
            "value_counts": pairs(dict.fromkeys(ids, ROWS)),
            "null_value_counts": pairs(dict.fromkeys(ids, 0)),
            "nan_value_counts": pairs(dict.fromkeys(doubles, 0)),
        }
        copies = [(FIRST_DIRECTORY, alias) for alias in self.files.aliases]
        self._writer.commit("append", self._first_manifests(), copies)

    def append(self) -> None:
        self._writer.commit("append", [[self._describe(self.files.add())]])

    def merge(self, files: int, *, in_one_file: bool = False) -> None:
        """Deletes a row from each of some random files, and adds a file."""
        paths = self.files.sample(files)
        rows = [(f"{self.root}/{path}", self.files.delete_row(path)) for path in paths]
        groups = [rows] if in_one_file else [[row] for row in rows]
        deletes = [write_position_deletes(self._writer, group) for group in groups]
        self._writer.commit("overwrite", [[self._describe(self.files.add())], deletes])

    def check(self) -> None:
        delta_mirror.check_linked(self.files)

    def _first_manifests(self) -> Iterator[list[DataFile]]:
        paths = self.files.first
        for start in range(0, len(paths), _FILES_PER_MANIFEST):
            yield [self._describe(path) for path in paths[start : start + _FILES_PER_MANIFEST]]

    def _describe(self, path: str) -> DataFile:
        partition = {}
        if partitions := self.files.shape.partitions:
            partition[PARTITION_COLUMN] = START_DAY + self.files.rng.randrange(partitions)
        bounds = list(enumerate(self.files.draw_bounds(), start=1))
        return self._common | {
            "file_path": f"{self.root}/{path}",
            "partition": partition,
            "lower_bounds": pairs({key: _serialized(lower) for key, (lower, _) in bounds}),
            "upper_bounds": pairs({key: _serialized(upper) for key, (_, upper) in bounds}),
        }


def _serialized(bound: Bound) -> bytes:
    if isinstance(bound, str):
        return bound.encode()
    return struct.pack("<d" if isinstance(bound, float) else "<q", bound)
