"""Spark as the writer of a Delta table's history."""

from pathlib import Path
from typing import Any

from pyspark.sql import SparkSession

from harness.files import expire_log
from harness.spark import SparkTable, configured
from histories import model, spark_sql
from histories.model import Step, Table

SETTINGS = {
    "spark.databricks.delta.stats.skipping": "false",
    "spark.databricks.delta.history.metricsEnabled": "false",
    "spark.sql.constraintPropagation.enabled": "false",
    "spark.databricks.delta.retentionDurationCheck.enabled": "false",
    "spark.sql.sources.parallelPartitionDiscovery.parallelism": "1",
}
DEFAULTS_FEATURE = "delta.feature.allowColumnDefaults"


class SparkDeltaWriter:
    def __init__(self, spark: SparkSession, directory: Path, table: Table) -> None:
        self.spark = spark
        self.path = directory / "source"
        self.source = SparkTable(spark, self.path)
        self.versions: list[int] = []
        self._forget_logs()
        names = ", ".join(_partition_names(table))
        properties = table.properties | {"delta.feature.timestampNtz": "supported"}
        pairs = ", ".join(f"'{key}' = '{value}'" for key, value in properties.items())
        self.source.sql(
            f"CREATE TABLE $t ({spark_sql.columns(table.schema)}) USING delta "
            f"{f'PARTITIONED BY ({names})' if names else ''} TBLPROPERTIES ({pairs})"
        )

    def write(self, step: Step) -> None:
        with configured(self.spark, SETTINGS):
            self._write(step)
        self.versions.append(max(int(p.name[:20]) for p in self.path.glob("_delta_log/0*.json")))

    def _write(self, step: Step) -> None:
        schema = step.table.schema
        match step.operation:
            case model.Delete(by=by) | model.Update(by=by) | model.Merge(by=by):
                key = "spark.databricks.delta.{}.deletionVectors.persistent"
                verbs = ("delete", "update", "merge")
                settings = {key.format(verb): str(by == "vector") for verb in verbs}
                with configured(self.spark, settings):
                    self.source.sql(spark_sql.statement(step.operation, schema))
            case model.AddField((), field) if field.kind == "int":
                # Delta's defaults apply only to later inserts, and those name every column.
                self.source.sql(
                    spark_sql.statement(step.operation, schema),
                    f"ALTER TABLE $t SET TBLPROPERTIES ('{DEFAULTS_FEATURE}' = 'supported')",
                    f"ALTER TABLE $t ALTER COLUMN {spark_sql.path([field])} SET DEFAULT 7",
                )
            case model.Vacuum():
                self.source.sql("VACUUM $t RETAIN 0 HOURS")
            case model.Compact():
                self.source.sql("OPTIMIZE $t")
            case model.Restore(earlier):
                self.source.sql(f"RESTORE TABLE $t TO VERSION AS OF {self.versions[earlier]}")
            case model.Repartition():
                self._overwrite(step.table)
            case model.Expire():
                self.source.checkpoint()
                expire_log(self.path)
                self._forget_logs()
            case operation:
                self.source.sql(spark_sql.statement(operation, schema))

    def _overwrite(self, table: Table) -> None:
        """The casts keep nested fields nullable, which a schema taken from literals would not."""
        rows = self.spark.sql(spark_sql.values(table.schema, table.rows))
        named = rows.toDF(*(column.name for column in table.schema.fields))
        names = [table.column(key).name for key, _ in table.partitioning]
        writer = named.write.format("delta").mode("overwrite").option("overwriteSchema", "true")
        writer.partitionBy(*names).save(str(self.path))

    def _forget_logs(self) -> None:
        java: Any = self.spark._jvm
        java.org.apache.spark.sql.delta.DeltaLog.clearCache()


def _partition_names(table: Table) -> list[str]:
    return [spark_sql.path([table.column(key)]) for key, _ in table.partitioning]
