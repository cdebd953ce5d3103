"""DuckDB, delta-rs and Spark as readers of a Delta table."""

from pathlib import Path

import pyarrow as pa
from pyspark.sql import SparkSession

from harness.delta_rs import DeltaRsTable
from harness.duckdb_session import DuckDBSession
from harness.minio import Minio
from harness.spark import SparkTable, in_zone, spark_sql


class DuckDBDelta(DuckDBSession):
    def __init__(self, store: Minio | None = None) -> None:
        super().__init__("httpfs", "delta")
        if store:
            self.query(store.duckdb_secret())

    def read(self, table: Path | str, where: str = "true", snapshot: int | None = None) -> pa.Table:
        at = "" if snapshot is None else f", version = {snapshot}"
        return self.rows(f"FROM delta_scan(?{at}) WHERE {where}", str(table))


class DeltaRs:
    name = "delta-rs"
    zone = "UTC"
    """It has no time zone to set."""

    def __init__(self, store: Minio | None = None) -> None:
        self.storage_options = store.storage_options() if store else None

    def read(self, table: Path | str, where: str = "true", snapshot: int | None = None) -> pa.Table:
        return DeltaRsTable(table, self.storage_options).rows(snapshot, where)


class SparkDelta:
    name = "spark"
    zone = "UTC"

    def __init__(self, session: SparkSession) -> None:
        self.session = session

    def read(self, table: Path, where: str = "true", snapshot: int | None = None) -> pa.Table:
        with in_zone(self.session, self.zone):
            return SparkTable(self.session, table).rows(snapshot, spark_sql(where))
