"""An Iceberg table's history written by hand, since PyIceberg writes no delete files."""

import json
import time
import uuid
from dataclasses import replace
from pathlib import Path

from harness.handwritten import Json
from histories import model
from histories.model import Partitioning, Step, Table
from histories.schema import Field, Struct, walk
from histories.small_files import File, Layout
from histories.small_iceberg_files import (
    Entry,
    data_file,
    equality_deletes,
    partition_name,
    partition_of,
    position_deletes,
)
from histories.small_manifests import MANIFEST_FILE, iceberg_type, manifest_entry, write_avro


class SmallIcebergWriter:
    """Every file has a manifest of its own, and a snapshot's id is its sequence number.

    Of the table's properties it heeds only the format version, and it writes version 1 as 2.
    """

    def __init__(self, directory: Path, table: Table) -> None:
        self.path = directory / "source"
        self.data = self.path / "data"
        self.data.mkdir(parents=True)
        (self.path / "metadata").mkdir()
        self.uuid = str(uuid.uuid4())
        self.layout = Layout(partition_of)
        self.schemas = [table.schema]
        self.specs: list[Partitioning] = [()]
        self.partition_ids: dict[tuple[int, str], int] = {}
        self.entries: dict[int, Entry] = {}
        self.manifests: dict[int | None, list[Json]] = {None: []}
        """By the number of the data file that they concern; equality deletes are under None."""
        self.snapshots: list[Json] = []
        self.current = 0
        self.past: list[tuple[int, dict[int | None, list[Json]]]] = []

    def write(self, step: Step) -> None:
        table, before = step.table, {file.number: file for file in self.layout.files}
        self.schemas += [table.schema] * (table.schema not in self.schemas)
        self.specs += [table.partitioning] * (table.partitioning not in self.specs)
        self.layout.apply(step)
        match step.operation:
            case model.Restore(earlier):
                self.current, self.manifests = self.past[earlier]
            case model.Expire():
                self.snapshots = [s for s in self.snapshots if s["snapshot-id"] == self.current]
            case operation if isinstance(operation, model.RowChange | model.Compact):
                self._snapshot(step, before)
        self.past.append((self.current, self.manifests))
        self._commit(table)

    def _snapshot(self, step: Step, before: dict[int, File]) -> None:
        number = len(self.past) + 1
        manifests: dict[int | None, list[Json]] = {None: self.manifests[None]}
        for file in self.layout.files:
            manifests[file.number] = self._manifests_of(file, before.get(file.number), step.table)
        if isinstance(step.operation, model.EqualityDelete):
            # An odd snapshot deletes in each partition apart, an even one in all at once.
            scopes = [file.table for file in self.layout.files]
            for scope in scopes if number % 2 else [replace(step.table, partitioning=())]:
                entry = equality_deletes(self.data, scope, step.operation, number)
                manifests[None] = [*manifests[None], self._manifest(entry)]
        path = self.path / f"metadata/snap-{number}.avro"
        write_avro(path, MANIFEST_FILE, [m for each in manifests.values() for m in each], {})
        operations: dict[type, str] = {model.Append: "append", model.Compact: "replace"}
        snapshot = {
            "snapshot-id": number,
            "sequence-number": number,
            "timestamp-ms": time.time_ns() // 10**6,
            "manifest-list": f"file://{path}",
            "summary": {"operation": operations.get(type(step.operation), "overwrite")},
            "schema-id": self.schemas.index(step.table.schema),
        }
        self.snapshots.append(
            snapshot | ({"parent-snapshot-id": self.current} if self.past else {})
        )
        self.current, self.manifests = number, manifests

    def _manifests_of(self, file: File, before: File | None, table: Table) -> list[Json]:
        number = len(self.past) + 1
        if before is None:
            self.entries[file.number] = data_file(self.data, file, number)
            return [self._manifest(self.entries[file.number])]
        old = self.manifests[file.number]
        if file.deleted == before.deleted:
            return old
        # A vector replaces the file's earlier deletes, and a position delete file adds to them.
        as_vector = table.format_version == 3
        positions = file.deleted[0 if as_vector else len(before.deleted) :]
        data = self.entries[file.number]
        deletes = position_deletes(self.data, data, positions, number, as_vector=as_vector)
        return [*(old[:1] if as_vector else old), self._manifest(deletes)]

    def _manifest(self, entry: Entry) -> Json:
        table, number = entry.table, entry.sequence_number
        spec, spec_id = self._spec(table.partitioning), self.specs.index(table.partitioning)
        kinds = [
            table.column(key).kind if transform.startswith(("identity", "truncate")) else "int"
            for key, transform in table.partitioning
        ]
        fields = (Field(f["field-id"], f["name"], k) for f, k in zip(spec, kinds, strict=True))
        content = min(entry.file["content"], 1)
        metadata = {
            "schema": json.dumps(iceberg_type(table.schema)),
            "partition-spec": json.dumps(spec),
            "partition-spec-id": str(spec_id),
            "format-version": str(max(2, table.format_version)),
            "content": ["data", "deletes"][content],
        }
        path = self.path / f"metadata/{uuid.uuid4()}-m0.avro"
        record = {"status": 1, "snapshot_id": number, "data_file": entry.file}
        write_avro(path, manifest_entry(Struct(tuple(fields))), [record], metadata)
        return {field.name: 0 for field in MANIFEST_FILE.fields} | {
            "manifest_path": f"file://{path}",
            "manifest_length": path.stat().st_size,
            "partition_spec_id": spec_id,
            "content": content,
            "sequence_number": number,
            "min_sequence_number": number,
            "added_snapshot_id": number,
            "added_files_count": 1,
            "added_rows_count": entry.file["record_count"],
        }

    def _spec(self, partitioning: Partitioning) -> list[Json]:
        ids = self.partition_ids
        return [
            {
                "source-id": key,
                "field-id": ids.setdefault((key, transform), 1000 + len(ids)),
                "name": partition_name(key, transform),
                "transform": transform,
            }
            for key, transform in partitioning
        ]

    def _commit(self, table: Table) -> None:
        version = len(self.past)
        specs = [{"spec-id": n, "fields": self._spec(spec)} for n, spec in enumerate(self.specs)]
        metadata = {
            "format-version": max(2, table.format_version),
            "table-uuid": self.uuid,
            "location": f"file://{self.path}",
            "last-sequence-number": version,
            "last-updated-ms": time.time_ns() // 10**6,
            "last-column-id": max(f.id for schema in self.schemas for *_, f in walk(schema)),
            "current-schema-id": self.schemas.index(table.schema),
            "schemas": [iceberg_type(s) | {"schema-id": n} for n, s in enumerate(self.schemas)],
            "default-spec-id": self.specs.index(table.partitioning),
            "partition-specs": specs,
            "last-partition-id": 999 + len(self.partition_ids),
            "default-sort-order-id": 0,
            "sort-orders": [{"order-id": 0, "fields": []}],
            "current-snapshot-id": self.current,
            "snapshots": self.snapshots,
        }
        (self.path / f"metadata/v{version}.metadata.json").write_text(json.dumps(metadata))
        (self.path / "metadata/version-hint.text").write_text(str(version))
