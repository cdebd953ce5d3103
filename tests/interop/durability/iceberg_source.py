"""An Iceberg table with position deletes, written by hand so that no JVM is needed."""

import io
import json
import time
import uuid
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.parquet as pq
from pyiceberg.manifest import (
    DataFile,
    DataFileContent,
    FileFormat,
    ManifestContent,
    ManifestEntry,
    ManifestEntryStatus,
    ManifestWriterV2,
    write_manifest_list,
)
from pyiceberg.partitioning import UNPARTITIONED_PARTITION_SPEC
from pyiceberg.schema import Schema
from pyiceberg.typedef import Record
from pyiceberg.types import LongType, NestedField

from harness.handwritten import field_with_id

SCHEMA = Schema(NestedField(1, "id", LongType()))
DATA = pa.schema([field_with_id("id", pa.int64(), 1)])
NARROW_DATA = pa.schema([field_with_id("id", pa.int32(), 1)])
DELETES = pa.schema(
    [
        field_with_id("file_path", pa.string(), 2147483546).with_nullable(False),
        field_with_id("pos", pa.int64(), 2147483545).with_nullable(False),
    ]
)
ROWS_PER_FILE = 3


class DeleteManifestWriter(ManifestWriterV2):
    def content(self):
        return ManifestContent.DELETES

    @property
    def _meta(self):
        return super()._meta | {"content": "deletes"}


class Output(io.BytesIO):
    """PyIceberg's `OutputFile` and its stream in one, in memory."""

    def __init__(self, location):
        super().__init__()
        self.location = location

    def __len__(self):
        return len(self.getvalue())

    def create(self, overwrite=False):
        return self

    def close(self):
        pass


@dataclass
class File:
    location: str
    ids: range
    deleted: int = 0


class IcebergSource:
    """Changes as `publishing.source.Source` does. Without a hint, names are a catalog's."""

    def __init__(self, uri, put, *, has_hint=True, is_narrow=False):
        """With `is_narrow`, files store the ids in 32 bits, which is not plain."""
        self._data = NARROW_DATA if is_narrow else DATA
        self._uri = uri
        self._put = put
        self._has_hint = has_hint
        self._uuid = str(uuid.uuid4())
        self._files = []
        self._manifests = []
        self._snapshots = []
        self._log = []

    def rows(self):
        ids = [i for file in self._files for i in file.ids[file.deleted :]]
        return pa.table({"id": pa.array(ids, pa.int64())})

    def append(self):
        first = len(self._files) * ROWS_PER_FILE
        ids = range(first, first + ROWS_PER_FILE)
        file = self._write(pa.table([ids], schema=self._data), DataFileContent.DATA)
        self._files.append(File(file.file_path, ids))
        self._commit("append", ManifestWriterV2, file)

    create = append

    def delete_a_row(self):
        """Each file keeps its last row."""
        target = next(file for file in self._files if file.deleted < ROWS_PER_FILE - 1)
        rows = pa.table([[target.location], [target.deleted]], schema=DELETES)
        target.deleted += 1
        file = self._write(rows, DataFileContent.POSITION_DELETES)
        self._commit("delete", DeleteManifestWriter, file)

    def _output(self, name):
        return Output(f"{self._uri}/{name}")

    def _store(self, output):
        self._put(output.location.removeprefix(f"{self._uri}/"), output.getvalue())

    def _write(self, rows, content):
        output = self._output(f"data/{uuid.uuid4()}.parquet")
        pq.write_table(rows, output, store_schema=False)
        self._store(output)
        return DataFile.from_args(
            content=content,
            file_path=output.location,
            file_format=FileFormat.PARQUET,
            partition=Record(),
            record_count=rows.num_rows,
            file_size_in_bytes=len(output),
        )

    def _commit(self, operation, manifest_writer, file):
        """A snapshot's id is its sequence number."""
        number = len(self._snapshots) + 1
        output = self._output(f"metadata/{uuid.uuid4()}-m0.avro")
        with manifest_writer(UNPARTITIONED_PARTITION_SPEC, SCHEMA, output, number, "null") as out:
            out.add_entry(
                ManifestEntry.from_args(
                    status=ManifestEntryStatus.ADDED,
                    snapshot_id=number,
                    sequence_number=number,
                    file_sequence_number=number,
                    data_file=file,
                )
            )
        self._store(output)
        manifest = out.to_manifest_file()
        manifest.sequence_number = manifest.min_sequence_number = number
        self._manifests.append(manifest)

        output = self._output(f"metadata/snap-{number}-1-{uuid.uuid4()}.avro")
        with write_manifest_list(2, output, number, number - 1 or None, number, "null") as out:
            out.add_manifests(self._manifests)
        self._store(output)
        snapshot = {
            "snapshot-id": number,
            "sequence-number": number,
            "timestamp-ms": int(time.time() * 1000),
            "manifest-list": output.location,
            "summary": {"operation": operation},
            "schema-id": 0,
        }
        self._snapshots.append(snapshot | ({"parent-snapshot-id": number - 1} if self._log else {}))
        self._write_metadata(number, snapshot["timestamp-ms"])

    def _write_metadata(self, number, now):
        metadata = {
            "format-version": 2,
            "table-uuid": self._uuid,
            "location": self._uri,
            "last-sequence-number": number,
            "last-updated-ms": now,
            "last-column-id": 1,
            "current-schema-id": 0,
            "schemas": [json.loads(SCHEMA.model_dump_json())],
            "default-spec-id": 0,
            "partition-specs": [{"spec-id": 0, "fields": []}],
            "last-partition-id": 999,
            "default-sort-order-id": 0,
            "sort-orders": [{"order-id": 0, "fields": []}],
            "current-snapshot-id": number,
            "refs": {"main": {"snapshot-id": number, "type": "branch"}},
            "snapshots": self._snapshots,
            "snapshot-log": [
                {key: snapshot[key] for key in ("snapshot-id", "timestamp-ms")}
                for snapshot in self._snapshots
            ],
            "metadata-log": self._log,
        }
        stem = f"v{number}" if self._has_hint else f"{number:05}-{uuid.uuid4()}"
        name = f"metadata/{stem}.metadata.json"
        self._put(name, json.dumps(metadata).encode())
        self._log.append({"metadata-file": f"{self._uri}/{name}", "timestamp-ms": now})
        if self._has_hint:
            self._put("metadata/version-hint.text", str(number).encode())
