"""Sources on MinIO that stay small however long they are written, and know their versions."""

import io
import json
import time
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from pyiceberg.catalog import Catalog
from pyiceberg.catalog.noop import NoopCatalog
from pyiceberg.io.pyarrow import PyArrowFileIO, _dataframe_to_data_files
from pyiceberg.partitioning import UNPARTITIONED_PARTITION_SPEC
from pyiceberg.schema import Schema
from pyiceberg.table import CommitTableResponse, Table
from pyiceberg.table.metadata import TableMetadata, new_table_metadata
from pyiceberg.table.sorting import UNSORTED_SORT_ORDER
from pyiceberg.table.update import update_table_metadata
from pyiceberg.types import LongType, NestedField

from harness.delta_rs import DeltaRsTable
from harness.minio import Minio

ROWS_PER_FILE = 10
FILES_BEFORE_OVERWRITE = 3


@dataclass
class Version:
    ids: range
    committed: float = float("inf")


class Source(ABC):
    def __init__(self, store: Minio, key: str) -> None:
        self.store, self.key, self.uri = store, key, store.uri(key)
        self.versions: list[Version] = []
        self.is_spoiled = False
        self.oldest_whole = 0
        """The index of the oldest version whose files VACUUM has left."""

    def write(self) -> None:
        """Appends, or overwrites if the table is full or has a bad file."""
        ids = self.versions[-1].ids if self.versions else range(0)
        new = range(ids.stop, ids.stop + ROWS_PER_FILE)
        overwrites = self.is_spoiled or len(ids) == FILES_BEFORE_OVERWRITE * ROWS_PER_FILE
        self.versions.append(Version(new if overwrites else range(ids.start, new.stop)))
        self._commit(pa.table({"id": pa.array(new, pa.int64())}), overwrites)
        self.versions[-1].committed = time.time()
        self.is_spoiled = False

    @abstractmethod
    def _commit(self, rows: pa.Table, overwrites: bool) -> None: ...

    @abstractmethod
    def read_mirror(self, served: Catalog) -> pa.Table: ...


class DeltaSource(Source):
    def __init__(self, store: Minio, key: str) -> None:
        super().__init__(store, key)
        self._table = DeltaRsTable(self.uri, store.storage_options())

    def _commit(self, rows: pa.Table, overwrites: bool) -> None:
        (self._table.overwrite if overwrites else self._table.append)(rows)

    def vacuum(self) -> None:
        """Also deletes every file that the log does not name, unless its directory is hidden."""
        first = self.versions[-1].ids.start
        self.oldest_whole = [version.ids.start for version in self.versions].index(first)
        self._table.open().vacuum(0, dry_run=False, enforce_retention_duration=False, full=True)

    def spoil(self) -> None:
        """Commits a file with text in the column of numbers, which no mirror can hold."""
        self.is_spoiled = True
        version, content = self._table.open().version() + 1, io.BytesIO()
        pq.write_table(pa.table({"id": ["text"]}), content)
        name = f"bad-{version}.parquet"
        self.store.put(f"{self.key}/{name}", content.getvalue())
        add = {"path": name, "size": content.tell(), "partitionValues": {}}
        add |= {"modificationTime": 0, "dataChange": True}
        commit = json.dumps({"add": add}).encode()
        self.store.put(f"{self.key}/_delta_log/{version:020}.json", commit)

    def read_mirror(self, served: Catalog) -> pa.Table:
        return served.load_table(tuple(self.key.split("/"))).scan().to_arrow()


class DirectoryCatalog(NoopCatalog):
    """Commits one table as `vN.metadata.json` and a hint."""

    def __init__(self, store: Minio, key: str) -> None:
        super().__init__("directory")
        self._store, self._key, self._number = store, key, 0

    def put(self, metadata: TableMetadata) -> str:
        self._number += 1
        key = f"{self._key}/metadata/v{self._number}.metadata.json"
        self._store.put(key, metadata.model_dump_json().encode())
        self._store.put(f"{self._key}/metadata/version-hint.text", str(self._number).encode())
        return self._store.uri(key)

    def commit_table(self, table: Table, requirements: Any, updates: Any) -> CommitTableResponse:
        metadata = update_table_metadata(table.metadata, updates)
        reply = {"metadata": metadata, "metadata-location": self.put(metadata)}
        return CommitTableResponse.model_validate(reply)


class IcebergSource(Source):
    def __init__(self, store: Minio, key: str) -> None:
        super().__init__(store, key)
        schema = Schema(NestedField(1, "id", LongType()))
        metadata = new_table_metadata(
            schema, UNPARTITIONED_PARTITION_SPEC, UNSORTED_SORT_ORDER, self.uri, {}
        )
        catalog, files = DirectoryCatalog(store, key), PyArrowFileIO(store.iceberg_properties())
        self._table = Table(("t",), metadata, catalog.put(metadata), files, catalog)

    def _commit(self, rows: pa.Table, overwrites: bool) -> None:
        if not overwrites:
            self._table.append(rows)
            return
        # PyIceberg's own `overwrite` makes two snapshots, of which the first is empty.
        with self._table.transaction() as change, change.update_snapshot().overwrite() as snapshot:
            for task in self._table.scan().plan_files():
                snapshot.delete_data_file(task.file)
            for file in _dataframe_to_data_files(self._table.metadata, rows, self._table.io):
                snapshot.append_data_file(file)

    def read_mirror(self, served: Catalog) -> pa.Table:
        return DeltaRsTable(self.uri, self.store.storage_options()).rows()
