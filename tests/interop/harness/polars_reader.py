"""Polars as a reader of either format."""

import os
from pathlib import Path

import polars as pl
import pyarrow as pa

from harness.child import Child
from harness.declared import is_delta


class Polars:
    name = "polars"
    zone = "UTC"
    """It has no time zone to set."""

    def __init__(self) -> None:
        self._child = Child()

    def read(
        self, table: Path, where: str | pl.Expr = "true", snapshot: int | None = None
    ) -> pa.Table:
        return self._child.call(_read, table, where, snapshot)


def _read(table: Path, where: str | pl.Expr, snapshot: int | None) -> pa.Table:
    os.environ["POLARS_ICEBERG_PLANNER"] = "pyiceberg"
    try:
        if is_delta(table):
            rows = pl.scan_delta(str(table), version=snapshot)
        else:
            version = (table / "metadata/version-hint.text").read_text()
            file = f"file://{table}/metadata/v{version}.metadata.json"
            rows = pl.scan_iceberg(file, snapshot_id=snapshot)
        if isinstance(where, pl.Expr):
            rows = rows.filter(where)
        elif where != "true":
            rows = rows.filter(pl.sql_expr(where))
        return rows.collect().to_arrow(compat_level=pl.CompatLevel.oldest())
    except (Exception, pl.exceptions.PanicException) as error:
        # Not every error of its libraries can be sent to the parent process.
        raise RuntimeError(f"{type(error).__name__}: {error}") from None
