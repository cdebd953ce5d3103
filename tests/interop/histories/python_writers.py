"""delta-rs and PyIceberg as the writers of a history."""

from pathlib import Path
from typing import Any

import pyarrow as pa
from deltalake import Schema as DeltaSchema
from pyiceberg.expressions import In
from pyiceberg.schema import Schema
from pyiceberg.types import IcebergType

from harness.delta_rs import DeltaRsTable
from harness.files import expire_log
from histories import model
from histories.arrow import to_arrow
from histories.model import Step, Table
from histories.schema import ID, Struct
from histories.small_manifests import iceberg_type
from operation.plain_iceberg import PlainIceberg


def changed_rows(step: Step) -> pa.Table:
    """The rows that an update or a merge leaves with its ids."""
    assert isinstance(step.operation, model.Update | model.Merge)
    rows = [row for row in step.table.rows if row[ID.id] in step.operation.ids]
    return to_arrow(step.table.schema, rows)


class DeltaRsWriter:
    def __init__(self, directory: Path, table: Table) -> None:
        self.path = directory / "source"
        self.source = DeltaRsTable(self.path)
        self.versions: list[int] = []
        self.source.append(to_arrow(table.schema, []), partition_by=_partition_names(table))

    def write(self, step: Step) -> None:
        source, schema = self.source, step.table.schema
        match step.operation:
            case model.Append(rows):
                source.append(to_arrow(schema, rows))
            case model.Overwrite(rows):
                source.overwrite(to_arrow(schema, rows))
            case model.Repartition(_, rows):
                names = _partition_names(step.table)
                source.overwrite(
                    to_arrow(schema, rows), schema_mode="overwrite", partition_by=names
                )
            case model.Delete(ids):
                source.delete(f"id IN ({', '.join(map(str, ids))})")
            case model.Update() | model.Merge():
                merge = source.open().merge(changed_rows(step), "t.id = s.id", "s", "t")
                merge.when_matched_update_all().when_not_matched_insert_all().execute()
            case model.AddField(_, field):
                added = DeltaSchema.from_arrow(to_arrow(Struct((field,)), []).schema)
                source.open().alter.add_columns(added.fields)
            case model.Compact():
                source.open().optimize.compact()
            case model.Restore(earlier):
                if self.versions[earlier] != self.versions[-1]:
                    source.open().restore(self.versions[earlier])
            case model.Expire():
                source.checkpoint()
                expire_log(self.path)
            case model.Vacuum():
                source.open().vacuum(0, dry_run=False, enforce_retention_duration=False, full=True)
        self.versions.append(source.open().version())


class PyIcebergWriter:
    def __init__(self, directory: Path, table: Table) -> None:
        self.path = directory / "source"
        schema = Schema.model_validate(iceberg_type(table.schema))
        self.table: Any = PlainIceberg(self.path, schema).table
        self._partition(table)

    def write(self, step: Step) -> None:
        table, schema = self.table, step.table.schema
        among: Any = In
        match step.operation:
            case model.Append(rows):
                table.append(to_arrow(schema, rows))
            case model.Overwrite(rows):
                table.overwrite(to_arrow(schema, rows))
            case model.Delete(ids):
                table.delete(among(ID.name, ids))
            case model.Update() | model.Merge():
                table.overwrite(changed_rows(step), among(ID.name, step.operation.ids))
            case model.Repartition():
                self._partition(step.table)
            case model.Expire():
                current = table.current_snapshot().snapshot_id
                older = [each.snapshot_id for each in table.snapshots()]
                table.maintenance.expire_snapshots().by_ids(set(older) - {current}).commit()
            case change:
                self._evolve(change)

    def _evolve(self, change: model.Operation) -> None:
        with self.table.update_schema() as update:
            match change:
                case model.AddField(_, field):
                    update.add_column(
                        field.name, IcebergType.model_validate(iceberg_type(field.kind))
                    )
                case model.RenameField((field,), name):
                    update.rename_column(field.name, name)
                case model.DropField((field,)):
                    update.delete_column(field.name)
                case model.WidenField((field,), kind):
                    update.update_column(field.name, IcebergType.model_validate(iceberg_type(kind)))

    def _partition(self, table: Table) -> None:
        wanted = _partition_names(table)
        with self.table.update_spec() as update:
            present = [field.name for field in self.table.spec().fields]
            for name in set(present) - set(wanted):
                update.remove_field(name)
            for name in (name for name in wanted if name not in present):
                update.add_identity(name)


def _partition_names(table: Table) -> list[str]:
    return [table.column(key).name for key, _ in table.partitioning]
