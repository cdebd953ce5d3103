"""A Delta table's Iceberg mirror, read without any of lakemirror's code."""

import json
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any, cast

import fastavro
import pyarrow as pa
import pyarrow.parquet as pq

from harness.duckdb_session import connect
from lakebench.errors import BenchError
from lakebench.generator.table import DeltaTable
from lakebench.linked.files import LinkedFiles
from lakebench.same_files import check_deletes, check_files
from lakebench.small_table import SmallTable

_DATA_CONTENT, _DELETE_CONTENT = 0, 1
_DELETED = 2
_STATISTICS = ("record_count", "null_value_counts", "lower_bounds", "upper_bounds")


def remove_mirror(table: DeltaTable) -> None:
    if (mirror := _mirror_of(table.root)).exists():
        shutil.rmtree(mirror)


def check_complete(table: DeltaTable | SmallTable, mirror: Path | None = None) -> None:
    """Fails unless the mirror's manifests hold each live file once, with statistics."""
    missing = {f"{table.root}/{path}" for path in table.live_paths()}
    complete = " AND ".join(f"data_file.{name} IS NOT NULL" for name in _STATISTICS)
    query = f"SELECT data_file.file_path, {complete} FROM read_avro(?) WHERE status != {_DELETED}"
    duckdb = connect("avro")
    for manifest in data_manifests(mirror or _mirror_of(table.root)):
        for location, has_statistics in duckdb.execute(query, [str(manifest)]).fetchall():
            path = location.removeprefix("file:").removeprefix("//")
            if path not in missing:
                raise BenchError(f"the mirror lists {path} twice, or the table does not hold it")
            if not has_statistics:
                raise BenchError(f"the mirror lists {path} without its statistics")
            missing.remove(path)
    if missing:
        raise BenchError(f"the mirror lacks {len(missing)} files, such as {min(missing)}")


def check_linked(files: LinkedFiles) -> None:
    """Fails unless the mirror has just the live files, and deletes just their deleted rows."""

    def live_paths(content: int) -> pa.ChunkedArray:
        manifests = [str(manifest) for manifest in _manifests(_mirror_of(files.root), content)]
        if not manifests:
            return pa.chunked_array([], pa.string())
        query = f"SELECT data_file.file_path FROM read_avro(?) WHERE status != {_DELETED}"
        return connect("avro").execute(query, [manifests]).to_arrow_table()["file_path"]

    deleted: dict[str, set[int]] = {}
    for delete_file in live_paths(_DELETE_CONTENT).to_pylist():
        for row in pq.ParquetFile(_local(delete_file)).read(use_threads=False).to_pylist():
            deleted.setdefault(row["file_path"], set()).add(row["pos"])
    check_files(files, live_paths(_DATA_CONTENT))
    check_deletes(files, deleted, set)


def manifest_of(root: Path, path: str) -> Path:
    """The manifest that lists a data file, whose `path` is from the table's root."""
    manifests = [str(manifest) for manifest in data_manifests(_mirror_of(root))]
    query = "SELECT filename FROM read_avro(?, filename = true) WHERE data_file.file_path = ?"
    found = connect("avro").execute(query, [manifests, f"file://{root}/{path}"]).to_arrow_table()
    return Path(found["filename"][0].as_py())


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


def data_manifests(mirror: Path) -> list[Path]:
    return _manifests(mirror, _DATA_CONTENT)


def _manifests(mirror: Path, content: int) -> list[Path]:
    """Those of the current snapshot."""
    metadata = json.loads(_metadata_file(mirror, _head(mirror)).read_text())
    [head] = (
        s for s in metadata["snapshots"] if s["snapshot-id"] == metadata["current-snapshot-id"]
    )
    listed = _records(head["manifest-list"])
    return [_local(each["manifest_path"]) for each in listed if each["content"] == content]


def _records(location: str) -> Iterator[dict[str, Any]]:
    with _local(location).open("rb") as file:
        yield from cast("Iterator[dict[str, Any]]", fastavro.reader(file))


def _local(location: str) -> Path:
    """Iceberg's locations may name a scheme, but are not percent-encoded."""
    return Path(location.removeprefix("file:"))
