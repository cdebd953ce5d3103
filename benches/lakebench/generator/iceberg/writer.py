"""Writes the metadata of an Iceberg table that is found through its version hint."""

import random
from collections.abc import Iterable, Sequence
from pathlib import Path

import fastavro
import pyarrow as pa

from lakebench.generator.columns import START_MS, compact_json
from lakebench.generator.data_files import random_uuid
from lakebench.generator.iceberg.avro_schemas import MANIFEST_FILE, Json, manifest_entry
from lakebench.generator.iceberg.data_file import DataFile, file_name
from lakebench.generator.iceberg.schema import field_id, schema_json

JAVA_BLOCK_BYTES = 64_000

_ADDED_STATUS = 1
_FIRST_PARTITION_ID = 1000


class TableWriter:
    """Makes a table in the directory `root`, partitioned by the identity of date columns."""

    def __init__(
        self,
        root: Path,
        rng: random.Random,
        schema: pa.Schema,
        partition_by: Sequence[str] = (),
        block_bytes: int = JAVA_BLOCK_BYTES,
    ) -> None:
        self._root = root.resolve()
        self.data = self._root / "data"
        self._metadata = self._root / "metadata"
        self.data.mkdir(parents=True, exist_ok=True)
        self._metadata.mkdir()
        self._rng = rng
        self._block_bytes = block_bytes
        self._uuid = random_uuid(rng)
        self._schema = schema_json(schema)
        self._spec: list[Json] = [
            {
                "name": name,
                "transform": "identity",
                "source-id": field_id(schema.field(name)),
                "field-id": number,
            }
            for number, name in enumerate(partition_by, start=_FIRST_PARTITION_ID)
        ]
        self._snapshots: list[Json] = []
        self._manifests: list[Json] = []

    def new_data_path(self) -> Path:
        return self.data / file_name(self._rng)

    def commit(
        self,
        operation: str,
        groups: Iterable[Sequence[DataFile]],
        copies: Sequence[tuple[str, str]] = (),
    ) -> int:
        """Adds a snapshot with a new manifest for each group. Returns the metadata's version.

        Each of `copies` adds all these manifests again, with one text in them replaced by another
        of the same length. For that, they are not compressed.
        """
        sequence = len(self._snapshots) + 1
        snapshot_id, commit_id = self._rng.getrandbits(63), random_uuid(self._rng)
        codec = "null" if copies else "deflate"
        added = [
            self._write_manifest(f"{commit_id}-m{number}.avro", files, snapshot_id, sequence, codec)
            for number, files in enumerate(groups)
        ]
        added += [_copy(each, n, old, new) for each in added for n, (old, new) in enumerate(copies)]
        self._manifests = sorted(added + self._manifests, key=lambda m: m["content"])

        lineage: Json = {"sequence-number": sequence, "snapshot-id": snapshot_id}
        if self._snapshots:
            lineage["parent-snapshot-id"] = self._snapshots[-1]["snapshot-id"]
        manifest_list = self._metadata / f"snap-{snapshot_id}-1-{commit_id}.avro"
        self._write_avro(manifest_list, MANIFEST_FILE, self._manifests, lineage)
        self._snapshots.append(
            {
                **lineage,
                "timestamp-ms": START_MS + sequence * 1000,
                "summary": {"operation": operation},
                "manifest-list": str(manifest_list),
                "schema-id": 0,
            }
        )
        self._publish(f"v{sequence}.metadata.json", compact_json(self._table()))
        self._publish("version-hint.text", str(sequence))
        return sequence

    def _publish(self, name: str, text: str) -> None:
        """The file gets its name only once it is whole."""
        staged = self._metadata / ".staged"
        staged.write_text(text)
        staged.replace(self._metadata / name)

    def _write_manifest(
        self, name: str, files: Sequence[DataFile], snapshot_id: int, sequence: int, codec: str
    ) -> Json:
        """Returns the manifest's row in the manifest list."""
        path = self._metadata / name
        deletes = files[0]["content"] != 0
        header = {
            "schema": compact_json(self._schema),
            "schema-id": 0,
            "partition-spec": compact_json(self._spec),
            "partition-spec-id": 0,
            "content": "deletes" if deletes else "data",
        }
        entries = (
            {"status": _ADDED_STATUS, "snapshot_id": snapshot_id, "data_file": f} for f in files
        )
        self._write_avro(path, manifest_entry(self._spec), entries, header, codec)
        return {
            "manifest_path": str(path),
            "manifest_length": path.stat().st_size,
            "partition_spec_id": 0,
            "content": int(deletes),
            "sequence_number": sequence,
            "min_sequence_number": sequence,
            "added_snapshot_id": snapshot_id,
            "added_files_count": len(files),
            "existing_files_count": 0,
            "deleted_files_count": 0,
            "added_rows_count": sum(file["record_count"] for file in files),
            "existing_rows_count": 0,
            "deleted_rows_count": 0,
            "partitions": [
                _summary([file["partition"][field["name"]] for file in files])
                for field in self._spec
            ],
        }

    def _write_avro(
        self,
        path: Path,
        schema: Json,
        records: Iterable[Json],
        header: Json,
        codec: str = "deflate",
    ) -> None:
        with path.open("wb") as file:
            fastavro.writer(
                file,
                schema,
                records,
                codec=codec,
                sync_interval=self._block_bytes,
                sync_marker=self._rng.randbytes(16),
                metadata={"format-version": "2"} | {k: str(v) for k, v in header.items()},
            )

    def _table(self) -> Json:
        head = self._snapshots[-1]
        return {
            "format-version": 2,
            "table-uuid": self._uuid,
            "location": str(self._root),
            "last-sequence-number": head["sequence-number"],
            "last-updated-ms": head["timestamp-ms"],
            "last-column-id": len(self._schema["fields"]),
            "current-schema-id": 0,
            "schemas": [self._schema],
            "default-spec-id": 0,
            "partition-specs": [{"spec-id": 0, "fields": self._spec}],
            "last-partition-id": _FIRST_PARTITION_ID + len(self._spec) - 1,
            "default-sort-order-id": 0,
            "sort-orders": [{"order-id": 0, "fields": []}],
            "properties": {"write.parquet.compression-codec": "zstd"},
            "current-snapshot-id": head["snapshot-id"],
            "refs": {"main": {"snapshot-id": head["snapshot-id"], "type": "branch"}},
            "snapshots": self._snapshots,
            "snapshot-log": [
                {key: snapshot[key] for key in ("timestamp-ms", "snapshot-id")}
                for snapshot in self._snapshots
            ],
        }


def _copy(listed: Json, number: int, old: str, new: str) -> Json:
    """Copies a manifest, and returns the copy's row in the manifest list."""
    original = Path(listed["manifest_path"])
    copy = original.with_stem(f"{original.stem}-{number}")
    copy.write_bytes(original.read_bytes().replace(old.encode(), new.encode()))
    return listed | {"manifest_path": str(copy)}


def _summary(days: Sequence[int]) -> Json:
    return {
        "contains_null": False,
        "contains_nan": False,
        "lower_bound": min(days).to_bytes(4, "little", signed=True),
        "upper_bound": max(days).to_bytes(4, "little", signed=True),
    }
