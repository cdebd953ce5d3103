"""A Delta table's Iceberg mirror, read without any of lakemirror's code."""

import json
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any, cast

import fastavro

from lakebench.errors import BenchError
from lakebench.generator.table import DeltaTable
from lakebench.small_table import SmallTable

_DATA_CONTENT = 0
_DELETED_STATUS = 2
_STATISTICS = ("record_count", "null_value_counts", "lower_bounds", "upper_bounds")


def remove_mirror(table: DeltaTable) -> None:
    if (mirror := _mirror_of(table.root)).exists():
        shutil.rmtree(mirror)


def check_complete(table: DeltaTable | SmallTable) -> None:
    """Fails unless the mirror's manifests hold each live file once, with statistics."""
    missing = {table.root / path for path in table.live_paths()}
    for file in _data_files(_mirror_of(table.root)):
        path = _local(file["file_path"])
        if path not in missing:
            raise BenchError(f"the mirror lists {path} twice, or the table does not hold it")
        missing.remove(path)
        if absent := [name for name in _STATISTICS if not file.get(name)]:
            raise BenchError(f"the mirror lists {path} without {', '.join(absent)}")
    if missing:
        raise BenchError(f"the mirror lacks {len(missing)} files, such as {min(missing)}")


def next_metadata_file(root: Path) -> Path:
    """The file whose appearance is the next commit of the mirror of the table at `root`."""
    mirror = _mirror_of(root)
    return _metadata_file(mirror, _head(mirror) + 1)


def _mirror_of(root: Path) -> Path:
    return root / "_iceberg"


def _head(mirror: Path) -> int:
    versions = list(mirror.glob("metadata/v*.metadata.json"))
    if not versions:
        raise BenchError(f"{mirror} holds no Iceberg table")
    return max(int(path.name[1:].partition(".")[0]) for path in versions)


def _metadata_file(mirror: Path, version: int) -> Path:
    return mirror / "metadata" / f"v{version}.metadata.json"


def _data_files(mirror: Path) -> Iterator[dict[str, Any]]:
    metadata = json.loads(_metadata_file(mirror, _head(mirror)).read_text())
    for snapshot in metadata.get("snapshots", []):
        if snapshot["snapshot-id"] != metadata["current-snapshot-id"]:
            continue
        for manifest in _records(snapshot["manifest-list"]):
            if manifest["content"] == _DATA_CONTENT:
                entries = _records(manifest["manifest_path"])
                yield from (e["data_file"] for e in entries if e["status"] != _DELETED_STATUS)


def _records(location: str) -> Iterator[dict[str, Any]]:
    with _local(location).open("rb") as file:
        yield from cast("Iterator[dict[str, Any]]", fastavro.reader(file))


def _local(location: str) -> Path:
    """Iceberg's locations may name a scheme, but are not percent-encoded."""
    return Path(location.removeprefix("file:"))
