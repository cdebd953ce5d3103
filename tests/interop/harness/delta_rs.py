"""Delta tables that delta-rs writes and reads: much quicker than Spark."""

from pathlib import Path
from typing import Any

import pyarrow as pa
from deltalake import DeltaTable, QueryBuilder, write_deltalake


def people(start: int, stop: int) -> pa.Table:
    """Plain rows: `id` counts from `start`, and `region` takes three values in turn."""
    ids = range(start, stop)
    return pa.table(
        {"id": ids, "name": [f"n{i}" for i in ids], "region": [f"r{i % 3}" for i in ids]}
    )


class DeltaRsTable:
    def __init__(self, path: Path | str, storage_options: dict[str, str] | None = None) -> None:
        self.uri = str(path)
        self.storage_options = storage_options

    @property
    def path(self) -> Path:
        return Path(self.uri)

    def open(self, version: int | None = None) -> DeltaTable:
        return DeltaTable(self.uri, version, self.storage_options)

    def append(self, rows: pa.Table, **options: Any) -> None:
        """Also creates the table."""
        self._write(rows, mode="append", **options)

    def overwrite(self, rows: pa.Table, **options: Any) -> None:
        self._write(rows, mode="overwrite", **options)

    def delete(self, where: str) -> None:
        """PyIceberg fails on a file that this rewrites (`arrow-view-types`), so tests of other
        things delete whole files."""
        self.open().delete(where)

    def checkpoint(self) -> None:
        self.open().create_checkpoint()

    def rows(self, version: int | None = None, where: str = "true") -> pa.Table:
        # Unlike to_pyarrow_table, this applies deletion vectors and column mapping.
        query = QueryBuilder().register("t", self.open(version))
        return pa.table(query.execute(f"SELECT * FROM t WHERE {where}").read_all())

    def _write(self, rows: pa.Table, **options: Any) -> None:
        write_deltalake(self.uri, rows, storage_options=self.storage_options, **options)
