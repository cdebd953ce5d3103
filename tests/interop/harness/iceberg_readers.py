"""DuckDB, PyIceberg and Spark as readers of an Iceberg table, by directory or through a catalog."""

from pathlib import Path

import pyarrow as pa
from pyiceberg.table import StaticTable
from pyspark.sql import SparkSession

from harness.catalog import CatalogTable
from harness.duckdb_session import DuckDBSession
from harness.spark import collected, in_zone, spark_sql

Location = Path | CatalogTable


class DuckDB(DuckDBSession):
    def __init__(self) -> None:
        super().__init__("avro", "httpfs", "iceberg")

    def read(self, table: Location, where: str = "true", snapshot: int | None = None) -> pa.Table:
        if isinstance(table, Path):
            at = "" if snapshot is None else f", snapshot_from_id = {snapshot}"
            return self.rows(f"FROM iceberg_scan(?{at}) WHERE {where}", str(table))
        at = "" if snapshot is None else f"AT (VERSION => {snapshot})"
        self.query(table.catalog.store.duckdb_secret())
        self.query(
            f"ATTACH '' AS lake (TYPE iceberg, ENDPOINT '{table.catalog.url}', "
            "AUTHORIZATION_TYPE 'none', ACCESS_DELEGATION_MODE 'none')"
        )
        try:
            return self.query(f"FROM lake.{table.name} {at} WHERE {where}")
        finally:
            self.query("DETACH lake")


class PyIceberg:
    name = "pyiceberg"
    zone = "UTC"
    """It has no time zone to set."""

    def read(self, table: Location, where: str = "true", snapshot: int | None = None) -> pa.Table:
        loaded = StaticTable.from_metadata(str(table)) if isinstance(table, Path) else table.load()
        return loaded.scan(where, snapshot_id=snapshot).to_arrow()


class Spark:
    name = "spark"
    zone = "UTC"

    def __init__(self, session: SparkSession) -> None:
        self.session = session

    def read(
        self, table: Location, where: str = "true", snapshot: int | str | None = None
    ) -> pa.Table:
        reader = self.session.read.format("iceberg")
        if snapshot is not None:
            reader = reader.option("versionAsOf", snapshot)
        with in_zone(self.session, self.zone):
            return collected(reader.load(self._identifier(table)).where(spark_sql(where)))

    def _identifier(self, table: Location) -> str:
        if isinstance(table, Path):
            return str(table)
        properties = {"type": "rest", "uri": table.catalog.url, "cache-enabled": "false"}
        self.session.conf.set("spark.sql.catalog.lake", "org.apache.iceberg.spark.SparkCatalog")
        for key, value in (properties | table.catalog.store.iceberg_properties()).items():
            self.session.conf.set(f"spark.sql.catalog.lake.{key}", value)
        return f"lake.{table.name}"
