"""Reads one table for `lakemirror verify`. The request comes on stdin, and the answer is JSON."""

from __future__ import annotations

import hashlib
import json
import math
import os
import sys
from collections.abc import Iterable
from importlib.util import find_spec
from typing import Any

MAX_FILTERED_COLUMNS = 64
UNFILTERED_KINDS = {"binary", "nanoseconds", "time", "void", "struct", "list", "map"}
Json = dict[str, Any]


class PyIceberg:
    def __init__(self, request: Json) -> None:
        from pyiceberg.table import StaticTable

        self.table = StaticTable.from_metadata(request["location"], request["options"])
        self.snapshot = int(request["version"]) if request["version"] else None

    def batches(self) -> Iterable[Any]:
        scan = self.table.scan(snapshot_id=self.snapshot)
        return as_batches(scan.to_arrow_batch_reader())

    def count(self, name: str, value: Any) -> int:
        from pyiceberg import expressions

        tests: Any = expressions
        where = tests.IsNull(name) if value is None else tests.EqualTo(name, value.as_py())
        return int(self.table.scan(where, (name,), snapshot_id=self.snapshot).to_arrow().num_rows)


class DeltaRs:
    def __init__(self, request: Json) -> None:
        from deltalake import DeltaTable, QueryBuilder

        options = request["options"]
        if options.get("aws_endpoint", "").startswith("http:"):
            options["allow_http"] = "true"
        table = DeltaTable(request["location"], int(request["version"]), options)
        # Unlike the table's own methods, a query applies deletion vectors and column mapping.
        self.query = QueryBuilder().register("t", table)

    def batches(self) -> Iterable[Any]:
        return as_batches(self.query.execute("SELECT * FROM t"))

    def count(self, name: str, value: Any) -> int:
        column = quoted(name, '"')
        test = "IS NULL"
        if value is not None:
            (types,) = self.query.execute(f"SELECT arrow_typeof({column}) FROM t LIMIT 1")
            text, kind = (quoted(str(each.as_py()), "'") for each in (value, types.column(0)[0]))
            test = f"= arrow_cast({text}, {kind})"
        found = self.query.execute(f"SELECT {column} FROM t WHERE {column} {test}")
        return sum(batch.num_rows for batch in found)


def as_batches(stream: Any) -> Iterable[Any]:
    import pyarrow as pa

    batches: Iterable[Any] = pa.RecordBatchReader.from_stream(stream)
    return batches


def quoted(text: str, mark: str) -> str:
    return mark + text.replace(mark, mark * 2) + mark


def common_type(field: Json, *, times_as_numbers: bool) -> Any:
    """A type to which both sides can cast a field. That also drops the excluded fields."""
    import pyarrow as pa

    kind = field["kind"]
    inner = [common_type(child, times_as_numbers=times_as_numbers) for child in field["children"]]
    if kind == "struct":
        return pa.struct(zip((child["name"] for child in field["children"]), inner))
    if kind in ("list", "map"):
        return pa.large_list(*inner) if kind == "list" else pa.map_(*inner)
    if kind.startswith("decimal"):
        return pa.decimal128(*map(int, kind[len("decimal(") : -1].split(",")))
    times = {
        "date": pa.date32(),
        "time": pa.time64("us"),
        "timestamp": pa.timestamp("us"),
        "nanoseconds": pa.timestamp("ns"),
    }
    if kind in times and times_as_numbers:
        return pa.int32() if kind == "date" else pa.int64()
    names = {"int": "int32", "long": "int64", "boolean": "bool", "void": "null"}
    return times.get(kind) or pa.type_for_alias(names.get(kind, kind))


def hashes(column: Any, field: Json) -> list[bytes]:
    """Times become numbers first, since Python's own end with the year 9999."""
    for as_numbers in (False, True):
        column = column.cast(common_type(field, times_as_numbers=as_numbers))
    return [digest(repr(value).encode()) for value in column.to_pylist()]


def digest(content: bytes) -> bytes:
    return hashlib.blake2b(content, digest_size=16).digest()


def total(digests: Iterable[bytes]) -> int:
    return sum(int.from_bytes(each, "big") for each in digests)


class Extremes:
    """How many rows have a column's least value, its greatest, and null."""

    def __init__(self) -> None:
        self.nulls = 0
        self.ends: dict[str, tuple[Any, int]] = {}

    def include(self, column: Any) -> None:
        import pyarrow.compute as pc

        self.nulls += column.null_count
        for end, value in pc.min_max(column).items():
            if not is_filterable(value):
                continue
            rows = pc.sum(pc.equal(column, value)).as_py()
            known, known_rows = self.ends.get(end, (value, 0))
            if known.as_py() == value.as_py():
                self.ends[end] = (known, known_rows + rows)
            elif (value.as_py() < known.as_py()) == (end == "min"):
                self.ends[end] = (value, rows)


def is_filterable(value: Any) -> bool:
    """Readers differ on NaN, infinity and the two zeros in any table."""
    try:
        plain = value.as_py()
    except (OverflowError, ValueError):
        return False
    if isinstance(plain, float):
        return math.isfinite(plain) and plain != 0
    return plain is not None


def failed_filters(reader: PyIceberg | DeltaRs, name: str, extremes: Extremes) -> Iterable[Json]:
    for value, rows in [(None, extremes.nulls), *extremes.ends.values()]:
        try:
            found = reader.count(name, value)
            # A batch whose own extreme could not be used may have more rows with this value.
            is_right = found == rows if value is None else found >= rows
            outcome = "" if is_right else f"returns {found} rows, not {rows}"
        except Exception as error:
            outcome = f"fails with {complaint(error)}"
        if outcome:
            test = "is null" if value is None else f"= {str(value.as_py())[:80]}"
            yield {"column": name, "text": f"{name} {test}", "outcome": outcome}
            return


def contents(request: Json) -> Json:
    import pyarrow as pa

    reader = PyIceberg(request) if request["format"] == "iceberg" else DeltaRs(request)
    fields = request["columns"]
    filtered = [f for f in fields if request["filters"] and f["kind"] not in UNFILTERED_KINDS]
    extremes = {field["name"]: Extremes() for field in filtered[:MAX_FILTERED_COLUMNS]}
    rows, of_rows, of_each_column = 0, 0, [0] * len(fields)
    for batch in reader.batches():
        rows += batch.num_rows
        columns = [hashes(batch[field["name"]], field) for field in fields]
        of_rows += total(digest(b"".join(row)) for row in zip(*columns))
        of_each_column = [before + total(new) for before, new in zip(of_each_column, columns)]
        for field in filtered[:MAX_FILTERED_COLUMNS]:
            column = batch[field["name"]]
            if not pa.types.is_timestamp(column.type):
                column = column.cast(common_type(field, times_as_numbers=False))
            extremes[field["name"]].include(column)
    return {
        "rows": rows,
        "of_rows": str(of_rows),
        "of_each_column": [str(each) for each in of_each_column],
        "failed_filters": [f for each in extremes.items() for f in failed_filters(reader, *each)],
    }


def complaint(error: BaseException) -> str:
    return " ".join(f"{type(error).__name__}: {error}".split())


def answer(request: Json) -> Json:
    package = "pyiceberg" if request["format"] == "iceberg" else "deltalake"
    is_installed = bool(find_spec(package) and find_spec("pyarrow"))
    if not is_installed or "location" not in request:
        return {"installed": is_installed}
    try:
        return {"contents": contents(request)}
    except BaseException as error:  # A panic in a reader's Rust code is no `Exception`.
        return {"complaint": complaint(error)}


if __name__ == "__main__":
    # With `-c`, Python would import a file in the working directory before an installed package.
    sys.path[:] = filter(None, sys.path)
    print(json.dumps(answer(json.load(sys.stdin.buffer))), flush=True)
    # Some readers' threads hang or abort when the interpreter shuts down.
    os._exit(0)
