"""A local Spark with Delta Lake and Iceberg, and the Delta tables that it writes."""

import os
import re
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession, functions
from pyspark.sql.types import VariantType

from harness.environment import installed
from harness.quoting import quoted


def start_spark(scratch: Path) -> SparkSession:
    """A session in UTC, tuned for tables of a few rows."""
    os.environ.update(SPARK_LOCAL_IP="127.0.0.1", PYSPARK_PYTHON=sys.executable, TZ="UTC")
    time.tzset()
    settings: dict[str, Any] = {
        "spark.master": "local[1]",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.memory": "2g",
        "spark.driver.extraClassPath": f"{installed('spark')}/*",
        "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -Xms1g "
        "-XX:ReservedCodeCacheSize=256m",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.log.level": "OFF",
        "spark.sql.session.timeZone": "UTC",
        "spark.sql.shuffle.partitions": "1",
        "spark.sql.adaptive.enabled": "false",
        "spark.sql.codegen.wholeStage": "false",
        "spark.sql.codegen.factoryMode": "NO_CODEGEN",
        "spark.sql.codegen.cache.maxEntries": "2000",
        "spark.sql.artifact.isolation.enabled": "false",
        "spark.sql.maxPlanStringLength": "100",
        "spark.sql.warehouse.dir": f"{scratch}/warehouse",
        "spark.sql.extensions": "io.delta.sql.DeltaSparkSessionExtension,"
        "org.apache.iceberg.spark.extensions.IcebergSparkSessionExtensions",
        "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
        "spark.databricks.delta.snapshotPartitions": "1",
        # Partition values are in the log only, as most writers have it. A copy in the files
        # would hide a value that the mirror lost.
        "spark.databricks.delta.properties.defaults.writePartitionColumnsToParquet": "false",
        # Iceberg tables loaded by path use this catalog, which otherwise wants a Hive metastore.
        "spark.sql.catalog.default_iceberg": "org.apache.iceberg.spark.SparkCatalog",
        "spark.sql.catalog.default_iceberg.type": "hadoop",
        "spark.sql.catalog.default_iceberg.warehouse": f"{scratch}/iceberg",
        "spark.sql.catalog.default_iceberg.cache-enabled": "false",
    }
    return SparkSession.builder.config(map=settings).getOrCreate()


@contextmanager
def configured(spark: SparkSession, settings: Mapping[str, str]) -> Iterator[None]:
    """Apply settings, which the session otherwise leaves unset, for the length of a block."""
    for key, value in settings.items():
        spark.conf.set(key, value)
    try:
        yield
    finally:
        for key in settings:
            spark.conf.unset(key)


@contextmanager
def in_zone(spark: SparkSession, zone: str) -> Iterator[None]:
    spark.conf.set("spark.sql.session.timeZone", zone)
    try:
        yield
    finally:
        spark.conf.set("spark.sql.session.timeZone", "UTC")


def collected(rows: DataFrame) -> pa.Table:
    """Columns of the type variant come as JSON text."""
    variants = [field.name for field in rows.schema if isinstance(field.dataType, VariantType)]
    for name in variants:
        rows = rows.withColumn(name, functions.to_json(quoted(name, "`")))
    return rows.toArrow()


def spark_sql(where: str) -> str:
    """A filter with standard SQL's quoted names, as Spark spells it."""
    return re.sub(r"""('(?:\\.|[^'\\])*'|`[^`]*`)|\"""", lambda match: match[1] or "`", where)


class SparkTable:
    """A Delta table that Spark writes and reads."""

    def __init__(self, spark: SparkSession, path: Path) -> None:
        self.spark = spark
        self.path = path

    def sql(self, *statements: str) -> None:
        """Run statements in which `$t` is the table."""
        for statement in statements:
            self.spark.sql(statement.replace("$t", f"delta.`{self.path}`"))

    def rows(self, version: int | None = None, where: str = "true") -> pa.Table:
        reader = self.spark.read.format("delta")
        if version is not None:
            reader = reader.option("versionAsOf", version)
        return collected(reader.load(str(self.path)).where(where))

    def checkpoint(self) -> None:
        java: Any = self.spark._jvm
        logs = java.org.apache.spark.sql.delta.DeltaLog
        logs.forTable(self.spark._jsparkSession, str(self.path)).checkpoint()
