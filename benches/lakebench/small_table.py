"""A narrow Delta table whose commits are cheap enough to make by the thousand."""

import time
import uuid
from pathlib import Path

import pyarrow as pa

from lakebench.generator.checkpoint import PLAIN_ADD, Action, write_checkpoint
from lakebench.generator.columns import compact_json
from lakebench.generator.template import parquet_bytes

_CHECKPOINT_INTERVAL = 100
_ROWS = 10
_CONTENT = parquet_bytes(pa.table({"id": range(_ROWS)}))
_SCHEMA = {
    "type": "struct",
    "fields": [{"name": "id", "type": "long", "nullable": True, "metadata": {}}],
}
_STATS = {
    "numRecords": _ROWS,
    "minValues": {"id": 0},
    "maxValues": {"id": _ROWS - 1},
    "nullCount": {"id": 0},
}


class SmallTable:
    """A new table in the new directory `root`. Each version, from 0 on, adds one file."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.version = -1
        self._log = root / "_delta_log"
        self._log.mkdir(parents=True)
        self._adds: list[Action] = []
        self._checkpointed: list[pa.RecordBatch] = []
        metadata = {
            "id": str(uuid.uuid4()),
            "format": {"provider": "parquet", "options": {}},
            "schemaString": compact_json(_SCHEMA),
            "partitionColumns": [],
            "configuration": {},
        }
        protocol = {"minReaderVersion": 1, "minWriterVersion": 2}
        self._header: list[Action] = [{"protocol": protocol}, {"metaData": metadata}]
        self.append_file()

    def append_file(self) -> None:
        """Commits one new file, and writes a checkpoint if one is due."""
        self.version += 1
        now, path = time.time_ns() // 1_000_000, f"part-{uuid.uuid4()}.parquet"
        (self.root / path).write_bytes(_CONTENT)
        add = {
            "path": path,
            "partitionValues": {},
            "size": len(_CONTENT),
            "modificationTime": now,
            "stats": compact_json(_STATS),
        }
        self._adds.append(add)
        actions = [
            {"commitInfo": {"timestamp": now, "operation": "WRITE"}},
            *(self._header if self.version == 0 else []),
            {"add": {**add, "dataChange": True}},
        ]
        self._publish(f"{self.version:020}.json", actions)
        if self.version > 0 and self.version % _CHECKPOINT_INTERVAL == 0:
            self._checkpoint()

    def live_paths(self) -> set[str]:
        return {add["path"] for add in self._adds}

    def _checkpoint(self) -> None:
        recent = self._adds[sum(map(len, self._checkpointed)) :]
        self._checkpointed.append(pa.RecordBatch.from_pylist(recent, PLAIN_ADD))
        staged = self._log / ".checkpoint.tmp"
        write_checkpoint(
            staged,
            self._header,
            pa.Table.from_batches(self._checkpointed).combine_chunks().to_batches(),
        )
        staged.replace(self._log / f"{self.version:020}.checkpoint.parquet")
        hint = {"version": self.version, "size": len(self._header) + len(self._adds)}
        self._publish("_last_checkpoint", [hint])

    def _publish(self, name: str, lines: list[Action]) -> None:
        """A file of the log gets its name only once it is whole."""
        staged = self._log / f".{name}.tmp"
        staged.write_text("".join(f"{compact_json(line)}\n" for line in lines))
        staged.replace(self._log / name)
