"""A generated Delta table: its log, and the commits that can be added to it."""

import itertools
import json
import os
import random
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Self

from lakebench.generator.checkpoint import Action, read_adds, write_checkpoint
from lakebench.generator.columns import PARTITION_COLUMN, START_MS, compact_json, schema_string
from lakebench.generator.data_files import DataFiles, random_uuid
from lakebench.generator.template import TEMPLATES, make_template

# The log begins here, as that of a table whose earlier commits have expired.
FIRST_VERSION = 100

_FILES_PER_BATCH = 20_000


class DeltaTable:
    """A table from `create` or `open`. Only one `DeltaTable` at a time may change it."""

    def __init__(self, root: Path, seed: int = 0) -> None:
        self.root = root
        self._seed = seed
        self._log = root / "_delta_log"
        self._checkpoint = self._log / f"{FIRST_VERSION:020}.checkpoint.parquet"
        self.version = FIRST_VERSION

    @classmethod
    def open(cls, root: Path, seed: int = 0) -> Self:
        """Opens a table that was generated before, at its latest version."""
        table = cls(root, seed)
        if not table._checkpoint.exists():
            raise ValueError(f"{root} is not a generated table")
        while table._commit_path(table.version + 1).exists():
            table.version += 1
        return table

    @classmethod
    def create(cls, root: Path, files: int, seed: int = 0) -> Self:
        """Makes a table of `files` files in the new directory `root`."""
        if files < 1:
            raise ValueError("a table needs at least one file")
        root.mkdir(parents=True)
        table = cls(root, seed)
        table._write_first_version(files)
        return table

    def append_file(self) -> None:
        """Commits one new file."""
        rng = random.Random(f"append {self._seed} {self.version}")
        template = make_template(self._seed, rng.randrange(TEMPLATES))
        [add] = DataFiles(self.root, [template]).create(rng, 1).to_pylist(maps_as_pydicts="strict")
        self._commit(self.version + 1, "WRITE", {"add": {**add, "dataChange": True}})

    def remove_file(self, index: int) -> None:
        """Commits the removal of the checkpoint's file number `index`, counted from 0."""
        adds = read_adds(self._checkpoint, "path", "partitionValues", "size", skip=index)
        add = next(adds, None) if index >= 0 else None
        if add is None or add["path"] in self._later_paths("remove"):
            raise ValueError(f"the checkpoint has no live file number {index}")
        removal = {"deletionTimestamp": _now_ms(), "dataChange": True, "extendedFileMetadata": True}
        self._commit(self.version + 1, "DELETE", {"remove": {**add, **removal}})

    def reset(self) -> None:
        """Undoes every append and removal."""
        appended = list(self._later_paths("add"))
        while self.version > FIRST_VERSION:
            self._commit_path(self.version).unlink()
            self.version -= 1
        for path in appended:
            (self.root / path).unlink()

    def live_paths(self) -> set[str]:
        """The current version's data files, relative to the root."""
        paths = {add["path"] for add in read_adds(self._checkpoint, "path")}
        return paths.union(self._later_paths("add")).difference(self._later_paths("remove"))

    def _write_first_version(self, files: int) -> None:
        self._log.mkdir()
        rng = random.Random(f"table {self._seed}")
        templates = [make_template(self._seed, number) for number in range(min(files, TEMPLATES))]
        data_files = DataFiles(self.root, templates)
        header = _header(random_uuid(rng))
        batches = (
            data_files.create(rng, min(_FILES_PER_BATCH, files - done))
            for done in range(0, files, _FILES_PER_BATCH)
        )
        first = next(batches)
        write_checkpoint(self._checkpoint, header, itertools.chain([first], batches))

        [add] = first.slice(0, 1).to_pylist(maps_as_pydicts="strict")
        self._commit(FIRST_VERSION, "WRITE", {"add": {**add, "dataChange": True}})
        hint = {
            "version": FIRST_VERSION,
            "size": len(header) + files,
            "sizeInBytes": self._checkpoint.stat().st_size,
            "numOfAddFiles": files,
        }
        (self._log / "_last_checkpoint").write_text(compact_json(hint) + "\n")

    def _commit(self, version: int, operation: str, action: Action) -> None:
        info = {
            "timestamp": _now_ms(),
            "operation": operation,
            "operationParameters": {},
            "readVersion": version - 1,
            "isolationLevel": "Serializable",
            "isBlindAppend": "add" in action,
        }
        # A watcher must never see half a commit, so it gets its name only once it is whole.
        staged = self._log / f".{version:020}.json.tmp"
        staged.write_text(f"{compact_json({'commitInfo': info})}\n{compact_json(action)}\n")
        try:
            os.link(staged, self._commit_path(version))
        finally:
            staged.unlink()
        self.version = version

    def _commit_path(self, version: int) -> Path:
        return self._log / f"{version:020}.json"

    def _later_paths(self, kind: str) -> Iterator[str]:
        """The paths in the actions of this kind that follow the checkpoint."""
        for version in range(FIRST_VERSION + 1, self.version + 1):
            for action in map(json.loads, self._commit_path(version).read_text().splitlines()):
                if kind in action:
                    yield action[kind]["path"]


def _header(table_id: str) -> list[Action]:
    metadata = {
        "id": table_id,
        "format": {"provider": "parquet", "options": {}},
        "schemaString": schema_string(),
        "partitionColumns": [PARTITION_COLUMN],
        "configuration": {"delta.checkpoint.writeStatsAsStruct": "false"},
        "createdTime": START_MS,
    }
    return [{"protocol": {"minReaderVersion": 1, "minWriterVersion": 2}}, {"metaData": metadata}]


def _now_ms() -> int:
    return time.time_ns() // 1_000_000
