"""A linked table in Delta."""

from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from harness.files import commit_file
from harness.handwritten import HandwrittenTable, changed, column, protocol, removal
from lakebench import iceberg_mirror
from lakebench.generator.checkpoint import PLAIN_ADD, Action, write_checkpoint
from lakebench.generator.columns import PARTITION_COLUMN, compact_json, partition_value
from lakebench.linked.files import FIRST_DIRECTORY, ROWS, LinkedFiles, Shape

_TYPE_NAMES = {pa.int64(): "long", pa.float64(): "double", pa.string(): "string"}


class LinkedDelta:
    """A new table in the new directory `root`, whose files are all in a checkpoint."""

    format, ours, peers = "delta", "_iceberg", "metadata"

    def __init__(self, root: Path, shape: Shape, *, with_vectors: bool = True) -> None:
        self.root = root
        self.files = LinkedFiles(root, shape, with_ids=False)
        self._log = HandwrittenTable(root)
        self._adds = {path: self._add(path) for path in self.files.first}

        columns = [column(field.name, _TYPE_NAMES[field.type]) for field in self.files.schema]
        partition_by = [PARTITION_COLUMN] if shape.partitions else []
        columns += [column(name, "date") for name in partition_by]
        plain = {"protocol": {"minReaderVersion": 1, "minWriterVersion": 2}}
        header = [
            protocol("deletionVectors") if with_vectors else plain,
            self._log.metadata(*columns, partition_by=partition_by),
        ]
        self._log.commit(*header)
        self._commit([])
        checkpoint = commit_file(root, 1).with_suffix(".checkpoint.parquet")
        write_checkpoint(checkpoint, header, self._batches())
        pointer = {"version": 1, "size": len(header) + shape.files}
        checkpoint.with_name("_last_checkpoint").write_text(compact_json(pointer))

    def append(self) -> None:
        self._commit([self._add(self.files.add())])

    def merge(self, files: int) -> None:
        """Deletes a row from each of some random files by a new vector, and adds a file."""
        actions = [self._add(self.files.add())]
        for path in self.files.sample(files):
            self.files.delete_row(path)
            old = self._live_add(path)
            vector = self._log.vector(self.files.deleted_rows[path])
            self._adds[path] = changed(old, deletionVector=vector)
            actions += [removal(old), self._adds[path]]
        self._commit(actions)

    def rewrite(self, files: int) -> None:
        """Replaces some random files."""
        actions = []
        for path in self.files.sample(files):
            self.files.remove(path)
            actions += [removal(self._live_add(path)), self._add(self.files.add())]
        self._commit(actions)

    def check(self) -> None:
        iceberg_mirror.check_linked(self.files)

    def _commit(self, actions: list[Action]) -> None:
        self._log.commit({"commitInfo": {"operation": "WRITE"}}, *actions)

    def _live_add(self, path: str) -> Action:
        first = FIRST_DIRECTORY + path.rpartition("/")[2]
        return self._adds.get(path) or changed(self._adds[first], path=path)

    def _add(self, path: str) -> Action:
        names, partitions = self.files.schema.names, self.files.shape.partitions
        lower, upper = zip(*self.files.draw_bounds(), strict=True)
        stats = {
            "numRecords": ROWS,
            "minValues": dict(zip(names, lower, strict=True)),
            "maxValues": dict(zip(names, upper, strict=True)),
            "nullCount": dict.fromkeys(names, 0),
        }
        values = {}
        if partitions:
            values[PARTITION_COLUMN] = partition_value(self.files.rng.randrange(partitions))
        add = {"path": path, "partitionValues": values, "size": self.files.size}
        return {
            "add": add | {"modificationTime": 0, "dataChange": True, "stats": compact_json(stats)}
        }

    def _batches(self) -> Iterator[pa.RecordBatch]:
        adds = [action["add"] for action in self._adds.values()]
        first = pa.RecordBatch.from_pylist(adds, PLAIN_ADD)
        yield first
        for alias in self.files.aliases:
            paths = pc.replace_substring(first["path"], FIRST_DIRECTORY, alias)
            yield first.set_column(0, "path", paths)
