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

from lakebench.errors import BenchError
from lakebench.generator.columns import COLUMNS
from lakebench.generator.iceberg import keyed, partitioned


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
