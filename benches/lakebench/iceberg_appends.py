"""Further commits to a generated Iceberg table: fast appends of one file each."""

import json
import os
from datetime import date
from itertools import islice
from pathlib import Path
from typing import Any

import fastavro

_MARK = "appended"


class Appender:
    """Starts from the table as it was generated, by undoing all earlier appends."""

    def __init__(self, root: Path) -> None:
        self._directory = root / "metadata"
        self._table = json.loads((self._directory / "v1.metadata.json").read_text())
        self._list = _Avro(Path(self._table["snapshots"][0]["manifest-list"]))
        self._listed = self._list.records()
        self._manifest = _Avro(Path(self._listed[0]["manifest_path"]))
        self._entry = self._manifest.records(limit=1)[0]
        self._original = Path(self._entry["data_file"]["file_path"])
        later = set(self._directory.glob("v*.json")) - {self._directory / "v1.metadata.json"}
        for directory in (self._directory, self._original.parent):
            later.update(directory.glob(f"{_MARK}-*"))
        for path in later:
            path.unlink()
        self._version = 1
        (self._directory / "version-hint.text").write_text("1")

    def append(self, commits: int) -> None:
        """Only the last of them gets a metadata file, as if the others had expired."""
        for _ in range(commits):
            self._add_snapshot()
        self._version += 1
        (self._directory / f"v{self._version}.metadata.json").write_text(json.dumps(self._table))
        (self._directory / "version-hint.text").write_text(str(self._version))

    def _add_snapshot(self) -> None:
        parent = self._table["snapshots"][-1]
        number, file = parent["sequence-number"] + 1, self._entry["data_file"]
        data = self._original.with_name(f"{_MARK}-{number}.parquet")
        os.link(self._original, data)
        manifest = self._directory / f"{_MARK}-{number}-m0.avro"
        entry = {"snapshot_id": number, "data_file": file | {"file_path": str(data)}}
        self._manifest.write(manifest, [self._entry | entry])
        [day] = (value.to_bytes(4, "little") for value in _days(file["partition"]))
        listed = {
            "manifest_path": str(manifest),
            "manifest_length": manifest.stat().st_size,
            "sequence_number": number,
            "min_sequence_number": number,
            "added_snapshot_id": number,
            "added_files_count": 1,
            "added_rows_count": file["record_count"],
            "partitions": [{"contains_null": False, "lower_bound": day, "upper_bound": day}],
        }
        self._listed.insert(0, self._listed[0] | listed)
        manifest_list = self._directory / f"{_MARK}-{number}-list.avro"
        self._list.write(manifest_list, self._listed)
        stamp = {"snapshot-id": number, "timestamp-ms": parent["timestamp-ms"] + 1000}
        lineage = {"sequence-number": number, "parent-snapshot-id": parent["snapshot-id"]}
        snapshot = parent | stamp | lineage | {"manifest-list": str(manifest_list)}
        self._table["snapshots"].append(snapshot)
        self._table["snapshot-log"].append(stamp)
        self._table["refs"]["main"]["snapshot-id"] = self._table["current-snapshot-id"] = number
        self._table["last-sequence-number"] = number
        self._table["last-updated-ms"] = stamp["timestamp-ms"]


def _days(partition: dict[str, date]) -> list[int]:
    return [(day - date(1970, 1, 1)).days for day in partition.values()]


class _Avro:
    """An Avro file, as the pattern for others."""

    def __init__(self, path: Path) -> None:
        self._path = path
        with path.open("rb") as file:
            header = fastavro.reader(file).metadata
        self._schema = fastavro.parse_schema(json.loads(header["avro.schema"]))
        self._header = {key: value for key, value in header.items() if not key.startswith("avro.")}

    def records(self, limit: int | None = None) -> list[Any]:
        with self._path.open("rb") as file:
            return list(islice(fastavro.reader(file), limit))

    def write(self, path: Path, records: list[Any]) -> None:
        with path.open("wb") as file:
            fastavro.writer(file, self._schema, records, "deflate", metadata=dict(self._header))
