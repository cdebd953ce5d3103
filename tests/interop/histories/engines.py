"""The real writers and readers of histories. Each engine starts when it is first needed."""

from contextlib import ExitStack
from functools import cached_property
from pathlib import Path

from pyspark.sql import SparkSession

from harness.catalog import Catalog, start_catalog
from harness.clickhouse import ClickHouse
from harness.delta_readers import DeltaRs, DuckDBDelta, SparkDelta
from harness.flink import Flink, start_flink
from harness.iceberg_readers import DuckDB, PyIceberg, Spark
from harness.minio import start_minio
from harness.polars_reader import Polars
from harness.readers import Reader
from harness.spark import start_spark
from harness.trino_reader import start_trino
from histories import abilities
from histories.duckdb_writer import DuckDBWriter
from histories.flink_writer import FlinkWriter
from histories.model import Table
from histories.play import Writer
from histories.python_writers import DeltaRsWriter, PyIcebergWriter
from histories.small_delta import SmallDeltaWriter
from histories.small_iceberg import SmallIcebergWriter
from histories.spark_delta import SparkDeltaWriter
from histories.spark_iceberg import SparkIcebergWriter

ABILITIES = {
    "spark-delta": abilities.SPARK_DELTA,
    "spark-iceberg": abilities.SPARK_ICEBERG,
    "delta-rs": abilities.DELTA_RS,
    "pyiceberg": abilities.PYICEBERG,
    "duckdb": abilities.DUCKDB,
    "flink": abilities.FLINK,
    "small-delta": abilities.SMALL_DELTA,
    "small-iceberg": abilities.SMALL_ICEBERG,
}


class Engines:
    def __init__(self, scratch: Path, stack: ExitStack) -> None:
        """The engines run until `stack` closes."""
        self.scratch, self.stack = scratch, stack

    def writer(self, name: str, directory: Path, table: Table) -> Writer:
        match name:
            case "spark-delta":
                return SparkDeltaWriter(self.spark, directory, table)
            case "spark-iceberg":
                return SparkIcebergWriter(self.spark, directory, table)
            case "delta-rs":
                return DeltaRsWriter(directory, table)
            case "pyiceberg":
                return PyIcebergWriter(directory, table)
            case "duckdb":
                return DuckDBWriter(self.catalog, directory, table)
            case "flink":
                return FlinkWriter(self.flink, directory, table)
            case "small-delta":
                return SmallDeltaWriter(directory, table)
            case _:
                return SmallIcebergWriter(directory, table)

    @cached_property
    def spark(self) -> SparkSession:
        session = start_spark(self._directory("spark"))
        self.stack.callback(session.stop)
        return session

    @cached_property
    def catalog(self) -> Catalog:
        store = self.stack.enter_context(start_minio(self._directory("minio")))
        return self.stack.enter_context(start_catalog(self._directory("catalog"), store))

    @cached_property
    def flink(self) -> Flink:
        return self.stack.enter_context(start_flink(self._directory("flink")))

    @cached_property
    def iceberg_readers(self) -> list[Reader]:
        return [DuckDB(), PyIceberg(), Spark(self.spark), *self._further_readers("iceberg")]

    @cached_property
    def delta_readers(self) -> list[Reader]:
        return [DuckDBDelta(), DeltaRs(), SparkDelta(self.spark), *self._further_readers("delta")]

    def _further_readers(self, table_format: str) -> list[Reader]:
        trino = start_trino(self._directory(f"trino-{table_format}"), table_format)
        return [self.stack.enter_context(trino), ClickHouse(), Polars()]

    def _directory(self, name: str) -> Path:
        (self.scratch / name).mkdir()
        return self.scratch / name
