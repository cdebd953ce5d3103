"""Spark and Iceberg's Java API as the writers of an Iceberg table's history."""

from pathlib import Path

from pyspark.sql import SparkSession

from harness.iceberg_table import IcebergTable
from histories import model, spark_sql
from histories.arrow import to_arrow
from histories.model import Step, Table
from histories.schema import Struct


class SparkIcebergWriter:
    def __init__(self, spark: SparkSession, directory: Path, table: Table) -> None:
        self.source = IcebergTable(spark, directory)
        self.path = self.source.path
        self.snapshots: list[int] = []
        # The first spec is unpartitioned, which an equality delete of all partitions needs.
        self.source.create(
            spark_sql.columns(table.schema), "", table.format_version, table.properties
        )
        self._partition(table)

    def write(self, step: Step) -> None:
        source, schema = self.source, step.table.schema
        match step.operation:
            case model.Delete(by=by) | model.Update(by=by) | model.Merge(by=by):
                mode = "copy-on-write" if by == "rewrite" else "merge-on-read"
                properties = source.java().updateProperties()
                for verb in ("delete", "update", "merge"):
                    properties.set(f"write.{verb}.mode", mode)
                properties.commit()
                source.sql(spark_sql.statement(step.operation, schema))
            case model.EqualityDelete(columns, keys):
                source.delete_keys(to_arrow(Struct(columns), keys))
            case model.AddField(_, field) if field.default is not None:
                integer = source.api.types.Types.IntegerType.get()
                default = source.api.expressions.Expressions.lit(field.default)
                update = source.java().updateSchema()
                update.addColumn(None, field.name, integer, "", default).commit()
            case model.Vacuum():
                actions = source.api.spark.actions.SparkActions.get(source.spark._jsparkSession)
                actions.deleteOrphanFiles(source.java()).olderThan(2**62).execute()
            case model.Compact():
                options = "map('rewrite-all', 'true')"
                source.sql(f"CALL $system.rewrite_data_files(table => '$t', options => {options})")
            case model.Restore(earlier):
                source.java().manageSnapshots().setCurrentSnapshot(self.snapshots[earlier]).commit()
            case model.Repartition():
                self._partition(step.table)
            case model.Expire():
                source.java().expireSnapshots().expireOlderThan(2**62).commit()
            case operation:
                source.sql(spark_sql.statement(operation, schema))
        self.snapshots.append(int(source.position()))

    def _partition(self, table: Table) -> None:
        terms = self.source.api.expressions.Expressions
        java = self.source.java()
        removal = java.updateSpec()
        for field in java.spec().fields():
            if not field.transform().isVoid():
                removal.removeField(field.name())
        removal.commit()
        addition = java.updateSpec()
        for key, transform in table.partitioning:
            parsed = self.source.api.transforms.Transforms.fromString(transform)
            addition.addField(terms.transform(table.column(key).name, parsed))
        addition.commit()
