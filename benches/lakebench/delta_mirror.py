"""An Iceberg table's Delta mirror, read with delta-rs."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from deltalake import DeltaTable, QueryBuilder
from deltalake.exceptions import DeltaError

from harness.duckdb_session import connect
from harness.files import actions
from lakebench.errors import BenchError
from lakebench.generator.columns import COLUMNS
from lakebench.generator.iceberg import keyed, partitioned
from lakebench.linked.files import LinkedFiles
from lakebench.same_files import check_deletes, check_files

# Past this, pyarrow reads the paths straight from the checkpoint.
_MOST_FILES_FOR_DUCKDB = 2_000_000
# It hangs once vectors occupy all 512 of its blocking threads.
_MOST_VECTORS_FOR_DELTA_RS = 500


def remove_mirror(root: Path) -> None:
    for directory in (root / "_delta_log", root / "_dv"):
        if directory.exists():
            shutil.rmtree(directory)


def check_complete(root: Path) -> None:
    """Fails unless the partitioned table's mirror holds each file once, with statistics."""
    with _opened(root) as mirror:
        adds = pa.table(mirror.get_add_actions(flatten=True))
    listed = [root / unquote(path).removeprefix("file:") for path in adds["path"].to_pylist()]
    expected = partitioned.data_paths(root)
    if strays := expected.symmetric_difference(listed):
        raise BenchError(f"table and mirror differ by {len(strays)} files, such as {min(strays)}")
    if len(listed) != len(expected):
        raise BenchError(f"the mirror lists {len(expected)} files in {len(listed)} actions")
    if absent := [s for s in _statistics() if s not in adds.column_names or adds[s].null_count]:
        raise BenchError(f"the mirror lists files without {', '.join(absent)}")


def check_linked(files: LinkedFiles) -> None:
    """Fails unless the mirror has just the live files, and deletes just their deleted rows."""
    if len(files) > _MOST_FILES_FOR_DUCKDB:
        check_files(files, _appended_paths(files.root))
        return
    query = "SELECT data_file, delete_count FROM delta_list_files(?, delete_count = true)"
    listed = connect("delta").execute(query, [str(files.root)]).to_arrow_table()
    check_files(files, listed["data_file"])
    counts = listed.filter(pc.greater(listed["delete_count"], 0)).to_pylist()
    check_deletes(files, {row["data_file"]: row["delete_count"] for row in counts}, len)
    if 0 < len(counts) <= _MOST_VECTORS_FOR_DELTA_RS:
        with _opened(files.root) as mirror:
            vectors = pa.table(mirror.deletion_vectors().read_all()).to_pylist()
        deleted = {
            row["filepath"]: {
                at for at, is_kept in enumerate(row["selection_vector"]) if not is_kept
            }
            for row in vectors
        }
        check_deletes(files, deleted, set)


def _appended_paths(root: Path) -> pa.ChunkedArray:
    """The files of the last checkpoint, and those that later commits add."""
    checkpoint = max(root.glob("_delta_log/*.checkpoint.parquet"))
    adds = pq.ParquetFile(checkpoint).read(["add.path"])["add"].drop_null()
    versions = sorted(int(commit.stem) for commit in root.glob("_delta_log/*.json"))
    later = versions[versions.index(int(checkpoint.name.partition(".")[0])) + 1 :]
    appended = [add["path"] for version in later for add in actions(root, version, "add")]
    return pa.chunked_array([*pc.struct_field(adds, "path").chunks, appended], pa.string())


def check_deleted(root: Path) -> None:
    """Fails unless the keyed table's mirror returns just the rows whose keys were not deleted."""
    written = pq.read_table(keyed.data_paths(root), columns=[keyed.KEY])[keyed.KEY]
    deleted = pq.read_table(keyed.delete_path(root))[keyed.KEY]
    expected = written.filter(pc.invert(pc.is_in(written, deleted)))
    with _opened(root) as mirror:
        query = QueryBuilder().register("mirror", mirror)
        found = pa.table(query.execute(f"SELECT {keyed.KEY} FROM mirror").read_all())[keyed.KEY]
    if len(found) != len(expected):
        raise BenchError(f"the mirror returns {len(found)} rows instead of {len(expected)}")
    if not found.sort().equals(expected.sort()):
        raise BenchError("the mirror deletes the right number of rows, but not the right ones")


@contextmanager
def _opened(root: Path) -> Iterator[DeltaTable]:
    try:
        yield DeltaTable(root)
    except DeltaError as error:
        raise BenchError(f"delta-rs cannot read the mirror in {root}: {error}") from error


def _statistics() -> Iterator[str]:
    """What Spark records for the same table, under the names that delta-rs gives it."""
    yield "num_records"
    for column in COLUMNS:
        yield f"null_count.{column.name}"
        if column.kind.to_json:
            yield from (f"min.{column.name}", f"max.{column.name}")
