"""Compares what a mirror lists with the model of a linked table."""

from collections.abc import Callable, Mapping

import pyarrow as pa

from harness.duckdb_session import connect
from lakebench.errors import BenchError
from lakebench.linked.files import LinkedFiles


def check_files(files: LinkedFiles, listed: pa.ChunkedArray) -> None:
    """The mirror's paths may be relative or absolute."""

    def digest(paths: pa.ChunkedArray) -> object:
        relation = connect().from_arrow(pa.table({"path": paths}))
        below_table = "string_split(path, '/')[-3:]"
        return relation.aggregate(f"count(*), sum(hash({below_table}))").fetchone()

    if digest(listed) != digest(files.live_paths()):
        raise BenchError(f"the mirror's {len(listed)} files are not the table's {len(files)}")


def check_deletes(
    files: LinkedFiles, found: Mapping[str, object], summary: Callable[[set[int]], object]
) -> None:
    """`found` has the `summary` of each file's deleted rows in the mirror."""
    relative = {path.rpartition(f"{files.root}/")[2]: each for path, each in found.items()}
    if relative != {path: summary(rows) for path, rows in files.deleted_rows.items()}:
        raise BenchError("the mirror deletes other rows than the table")
