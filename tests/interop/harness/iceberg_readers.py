"""DuckDB, PyIceberg and Spark as readers of an Iceberg table, by directory or through a catalog."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from importlib.metadata import distribution
from pathlib import Path
from typing import Protocol

import duckdb
import pyarrow as pa
from pyiceberg.table import StaticTable
from pyspark.sql import SparkSession

from harness.catalog import CatalogTable
from harness.rows import canonical, matching

Location = Path | CatalogTable


class Reader(Protocol):
    name: str
    """As `--readers` and findings spell it."""

    def read(self, table: Location, where: str = "true", snapshot: int | None = None) -> pa.Table:
        """`where` is in the SQL that all readers share: comparisons with literals, IS NULL, AND."""


class DuckDB:
    name = "duckdb"

    def __init__(self) -> None:
        self.connection = duckdb.connect(
            config={
                "autoinstall_known_extensions": False,
                "autoload_known_extensions": False,
                "allow_community_extensions": False,
                # Tests replace and remove files under one name.
                "enable_external_file_cache": False,
            }
        )
        for name in ("avro", "httpfs", "iceberg"):
            file = (
                f"duckdb_extension_{name}/extensions/v{duckdb.__version__}/{name}.duckdb_extension"
            )
            package = distribution(f"duckdb-extension-{name}")
            self.connection.load_extension(str(package.locate_file(file)))
        self.connection.execute("SET TimeZone = 'UTC'")

    def query(self, sql: str, *parameters: object) -> pa.Table:
        return self.connection.execute(sql, parameters).to_arrow_table()

    def read(self, table: Location, where: str = "true", snapshot: int | None = None) -> pa.Table:
        if isinstance(table, Path):
            at = "" if snapshot is None else f", snapshot_from_id = {snapshot}"
            return self.query(f"FROM iceberg_scan(?{at}) WHERE {where}", str(table))
        at = "" if snapshot is None else f"AT (VERSION => {snapshot})"
        self.connection.execute(table.catalog.store.duckdb_secret())
        self.connection.execute(
            f"ATTACH '' AS lake (TYPE iceberg, ENDPOINT '{table.catalog.url}', "
            "AUTHORIZATION_TYPE 'none', ACCESS_DELEGATION_MODE 'none')"
        )
        try:
            return self.query(f"FROM lake.{table.name} {at} WHERE {where}")
        finally:
            self.connection.execute("DETACH lake")


class PyIceberg:
    name = "pyiceberg"

    def read(self, table: Location, where: str = "true", snapshot: int | None = None) -> pa.Table:
        loaded = StaticTable.from_metadata(str(table)) if isinstance(table, Path) else table.load()
        return loaded.scan(where, snapshot_id=snapshot).to_arrow()


class Spark:
    name = "spark"

    def __init__(self, session: SparkSession) -> None:
        self.session = session

    def read(self, table: Location, where: str = "true", snapshot: int | None = None) -> pa.Table:
        reader = self.session.read.format("iceberg")
        if snapshot is not None:
            reader = reader.option("versionAsOf", snapshot)
        return reader.load(self._identifier(table)).where(where).toArrow()

    def _identifier(self, table: Location) -> str:
        if isinstance(table, Path):
            return str(table)
        properties = {"type": "rest", "uri": table.catalog.url, "cache-enabled": "false"}
        self.session.conf.set("spark.sql.catalog.lake", "org.apache.iceberg.spark.SparkCatalog")
        for key, value in (properties | table.catalog.store.iceberg_properties()).items():
            self.session.conf.set(f"spark.sql.catalog.lake.{key}", value)
        return f"lake.{table.name}"


@dataclass(frozen=True)
class Readers:
    """Several readers that must all agree."""

    members: Sequence[Reader]

    def __iter__(self) -> Iterator[Reader]:
        return iter(self.members)

    def __getitem__(self, name: str) -> Reader:
        return {reader.name: reader for reader in self}[name]

    def only(self, *names: str) -> "Readers":
        return Readers([self[name] for name in names])

    def assert_rows(
        self,
        table: Location,
        expected: pa.Table,
        filters: Sequence[str] = (),
        snapshot: int | None = None,
    ) -> None:
        """Each reader returns `expected` in full, and its matching rows by each filter."""
        for where in ("true", *filters):
            self.assert_matching(table, expected, where, snapshot)

    def assert_matching(
        self, table: Location, expected: pa.Table, where: str, snapshot: int | None = None
    ) -> None:
        """Each reader returns the part of `expected` that satisfies `where`."""
        wanted = canonical(matching(expected, where))
        assert len(wanted) > 1 or where == "true", f"no row tests the filter {where}"
        for reader in self:
            found = canonical(reader.read(table, where, snapshot))
            assert found == wanted, f"{reader.name} read other rows where {where}"
