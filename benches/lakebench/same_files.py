"""Compares what a mirror lists with the model of a linked table."""

import pyarrow as pa

from harness.duckdb_session import connect
from lakebench.errors import BenchError
from lakebench.linked.files import LinkedFiles


def check_same(files: LinkedFiles, listed: pa.ChunkedArray, deleted: dict[str, set[int]]) -> None:
    """The mirror's paths may be relative or absolute."""

    def digest(paths: pa.ChunkedArray) -> object:
        relation = connect().from_arrow(pa.table({"path": paths}))
        below_table = "string_split(path, '/')[-3:]"
        return relation.aggregate(f"count(*), sum(hash({below_table}))").fetchone()

    if digest(listed) != digest(files.live_paths()):
        raise BenchError(f"the mirror's {len(listed)} files are not the table's {len(files)}")
    prefix = f"{files.root}/"
    if {path.rpartition(prefix)[2]: rows for path, rows in deleted.items()} != files.deleted_rows:
        raise BenchError("the mirror deletes other rows than the table")
