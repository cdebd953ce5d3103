"""Repairs of a Delta table of random values, in which every file needs a copy."""

import json
import shutil
import sys
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from harness.cli import repeated
from harness.handwritten import HandwrittenTable, column, protocol
from harness.minio import start_minio
from lakebench.context import Context
from lakebench.errors import BenchError
from lakebench.figures import Figure
from lakebench.measure import Job, measure, run_once
from lakebench.slow_link import slow_link
from lakebench.tables import scratch

_COLUMNS = 20
_MOST_MIB = 256
_COPY_WITH_DUCKDB = """
import sys, time, duckdb
duckdb.execute("SET enable_progress_bar = false")
rows = duckdb.read_parquet(sys.argv[1])
start = time.perf_counter()
rows.write_parquet(sys.argv[2], per_thread_output=True)
print(time.perf_counter() - start)
"""


def new_footers(context: Context, files: int, file_mib: int) -> list[Figure]:
    with scratch(context.work) as directory:
        table, copies = directory / "table", directory / "copies"
        _write_table(table, files, file_mib, "us")
        script = 'mkdir "$1" && cp "$0"/*.parquet "$1" && sync "$1"/* "$1"'
        clear = partial(_remove, copies, table / "_iceberg")
        peer = Job(["sh", "-c", script, table, copies], lambda _: None, clear)
        ours, theirs = measure([_repair(context, table, files, clear), peer], context.runs)
    return [
        Figure("new footers", ours.seconds, "s"),
        Figure("cp and sync", theirs.seconds, "s"),
        Figure("their ratio", ours.seconds / theirs.seconds, "x", at_most=1.5),
        Figure("peak RSS", ours.peak_mib, "MiB", at_most=_MOST_MIB),
    ]


def new_footers_on_s3(context: Context, files: int, file_mib: int) -> list[Figure]:
    with (
        scratch(context.work) as directory,
        start_minio(directory) as store,
        slow_link(store.address) as link,
    ):
        table = directory / "table"
        size = _write_table(table, files, file_mib, "us")
        for path in (*table.glob("*.parquet"), *table.glob("_delta_log/*")):
            store.put(str(path.relative_to(directory)), path.read_bytes())
        flags = repeated("--storage-option", store.storage_options() | {"aws_endpoint": link.url})
        cost = run_once(_repair(context, store.uri("table"), files, lambda: None, flags))
    return [
        Figure("new footers", cost.seconds, "s"),
        Figure("share of the bytes that pass", 100 * sum(link.pieces) / size, "%", at_most=5),
        Figure("peak RSS", cost.peak_mib, "MiB", at_most=_MOST_MIB),
    ]


def one_column(context: Context, files: int, file_mib: int) -> list[Figure]:
    """DuckDB's time leaves out its start, and it does not wait for the disk, as we do."""
    with scratch(context.work) as directory:
        table, copies = directory / "table", directory / "copies"
        _write_table(table, files, file_mib, "ms")
        clear = partial(_remove, copies, table / "_iceberg")
        arguments = [table / "*.parquet", copies]
        peer = Job(
            [sys.executable, "-c", _COPY_WITH_DUCKDB, *arguments], lambda _: None, clear, float
        )
        ours, theirs = measure([_repair(context, table, files, clear), peer], context.runs)
    return [
        Figure(f"one column of {_COLUMNS} again", ours.seconds, "s"),
        Figure("DuckDB's COPY", theirs.seconds, "s"),
        Figure("speed-up", theirs.seconds / ours.seconds, "x", at_least=3),
        Figure("peak RSS", ours.peak_mib, "MiB", at_most=_MOST_MIB),
    ]


def _repair(
    context: Context,
    table: Path | str,
    files: int,
    prepare: Callable[[], None],
    flags: Sequence[str] = (),
) -> Job:
    def check(stdout: str) -> None:
        if json.loads(stdout)["copies"]["files_written"] != files:
            raise BenchError(f"expected {files} copies, but got {stdout}")

    job = context.programs.sync(table, files, prepare, ["--repair=all", *flags])
    return replace(job, check=check, earlier=None)


def _remove(*directories: Path) -> None:
    for directory in directories:
        shutil.rmtree(directory, ignore_errors=True)


def _write_table(path: Path, files: int, file_mib: int, unit: str) -> int:
    """The files lack field ids, and store one column of timestamps in `unit`. Returns the size."""
    rows = file_mib * 2**20 // (8 * _COLUMNS)
    kinds = ["timestamp", *["long", "double"] * _COLUMNS][:_COLUMNS]
    types = {"timestamp": pa.timestamp(unit, "UTC"), "long": pa.int64(), "double": pa.float64()}
    table, adds = HandwrittenTable(path), []
    for number in range(files):
        data = {}
        for index, kind in enumerate(kinds):
            values = pc.random(rows, initializer=number * _COLUMNS + index)
            if kind != "double":
                most = 2.0 ** (41 if kind == "timestamp" else 62)
                values = pc.multiply(values, most).cast(pa.int64(), safe=False)
            data[f"c{index}"] = values.cast(types[kind])
        adds.append(table.file(pa.table(data), use_dictionary=False))
    columns = [column(f"c{index}", kind) for index, kind in enumerate(kinds)]
    table.commit(protocol(), table.metadata(*columns), *adds)
    return sum(add["add"]["size"] for add in adds)
