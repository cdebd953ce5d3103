"""A Delta table's history written by hand, with checkpoints by delta-rs."""

from dataclasses import replace
from datetime import date, datetime
from decimal import Decimal
from math import isfinite
from pathlib import Path
from typing import Any

from harness.delta_rs import DeltaRsTable
from harness.files import expire_log
from harness.handwritten import HandwrittenTable, Json, array_of, changed, column, protocol, removal
from histories import model
from histories.arrow import to_arrow
from histories.model import Step, Table
from histories.schema import Field, Kind, List, Map, Struct, children, holder, walk
from histories.small_files import File, Layout
from histories.values import Row, widened

TYPES = {"tinyint": "byte", "smallint": "short", "int": "integer", "bigint": "long"}
MODE = "delta.columnMapping.mode"


class SmallDeltaWriter:
    """Of the table's properties, it heeds only the column mapping."""

    def __init__(self, directory: Path, table: Table) -> None:
        self.path = directory / "source"
        self.log = HandwrittenTable(self.path)
        self.layout = Layout(self._partition)
        self.physical: dict[int, str] = {}
        self.adds: dict[int, Json] = {}
        self.live: dict[tuple[int, tuple[int, ...]], Json] = {}
        self.metadata = self._metadata(table)
        features = protocol("deletionVectors", "columnMapping", "timestampNtz")
        self.log.commit(features, self.metadata)

    def write(self, step: Step) -> None:
        if isinstance(step.operation, model.Expire):
            DeltaRsTable(self.path).checkpoint()
            expire_log(self.path)
        if isinstance(step.operation, model.Vacuum):
            live_paths = {add["add"]["path"] for add in self.live.values()}
            for file in self.path.glob("*.parquet"):
                if file.name not in live_paths:
                    file.unlink()
        metadata = self._metadata(step.table)
        self.layout.apply(step)
        files = {(file.number, file.deleted): file for file in self.layout.files}
        live = {key: self.live.get(key) or self._add(file) for key, file in files.items()}
        self.log.commit(
            {"commitInfo": {"operation": type(step.operation).__name__}},
            *[metadata] * (metadata != self.metadata),
            *(removal(add) for key, add in self.live.items() if key not in live),
            *(add for key, add in live.items() if key not in self.live),
        )
        self.metadata, self.live = metadata, live

    def _metadata(self, table: Table) -> Json:
        for *_, field in walk(table.schema):
            self.physical.setdefault(field.id, f"col-{field.id}" if table.is_mapped else field.name)
        mapping = {MODE: table.properties.get(MODE, "none")}
        mapping["delta.columnMapping.maxColumnId"] = str(max(self.physical))
        return self.log.metadata(
            *self._type(table.schema, table.is_mapped)["fields"],
            partition_by=[table.column(key).name for key, _ in table.partitioning],
            properties=mapping if table.is_mapped else {},
        )

    def _type(self, kind: Kind, is_mapped: bool) -> Any:
        inner = [self._type(field.kind, is_mapped) for field in children(kind)]
        match kind:
            case Struct(fields):
                columns = zip(fields, inner, strict=True)
                return {"type": "struct", "fields": [self._column(*c, is_mapped) for c in columns]}
            case List():
                return array_of(*inner)
            case Map():
                types = dict(zip(("keyType", "valueType"), inner, strict=True))
                return {"type": "map", "valueContainsNull": True} | types
            case _:
                return TYPES.get(kind, kind)

    def _column(self, field: Field, kind: str | Json, is_mapped: bool) -> Json:
        mapping = {
            "delta.columnMapping.id": field.id,
            "delta.columnMapping.physicalName": self.physical[field.id],
        }
        metadata = mapping if is_mapped else {}
        return column(field.name, kind, nullable=not field.required) | {"metadata": metadata}

    def _add(self, file: File) -> Json:
        if file.number not in self.adds:
            self.adds[file.number] = self._data_file(file)
        if not file.deleted:
            return self.adds[file.number]
        vector = self.log.vector(file.deleted, inline=file.number % 2 == 0)
        return changed(self.adds[file.number], deletionVector=vector)

    def _data_file(self, file: File) -> Json:
        """As in Spark's files, only the fields of structs have ids."""
        table = file.table
        stored = [c for c in table.schema.fields if c.id not in dict(table.partitioning)]
        schema = Struct(children(self._renamed(Struct(tuple(stored)))))
        members = {f[-1].id for f in walk(schema) if isinstance(holder(schema, f), Struct)}
        rows = to_arrow(schema, table.rows, lambda field: table.is_mapped and field.id in members)
        stats: Json = {"minValues": {}, "maxValues": {}, "nullCount": {}}
        for field in (field for field in schema.fields if isinstance(field.kind, str)):
            stats["nullCount"][field.name] = file.values(field).count(None)
            bounds = [_bound(value) for value in file.values(field) if value is not None]
            if bounds and None not in bounds:
                stats["minValues"][field.name] = _bound(file.ordered(field)[0])
                stats["maxValues"][field.name] = _bound(file.ordered(field)[-1])
        return self.log.file(rows, partition=self._partition(table, table.rows[0]), stats=stats)

    def _renamed(self, kind: Kind) -> Kind:
        """With the names that files have."""
        inner = [replace(field, kind=self._renamed(field.kind)) for field in children(kind)]
        if isinstance(kind, Struct):
            return Struct(tuple(replace(field, name=self.physical[field.id]) for field in inner))
        return kind if isinstance(kind, str) else type(kind)(*inner)

    def _partition(self, table: Table, row: Row) -> dict[str, str | None]:
        return {
            self.physical[key]: _text(widened(row.get(key), table.column(key).kind))
            for key, _ in table.partitioning
        }


def _text(value: Any) -> str | None:
    match value:
        case None:
            return None
        case bytes():
            return value.decode()
        case bool():
            return str(value).lower()
        case float():
            return str(value).replace("inf", "Infinity").replace("nan", "NaN")
        case Decimal():
            return format(value, "f")
        case datetime() if value.tzinfo:
            return value.isoformat().replace("+00:00", "Z")
        case _:
            return str(value)


def _bound(value: Any) -> Any:
    """Timestamps are cut to milliseconds, as Spark cuts them."""
    match value:
        case bool() | bytes() | Decimal():
            return None
        case float():
            return value if isfinite(value) else None
        case datetime():
            return value.isoformat(timespec="milliseconds").replace("+00:00", "Z")
        case date():
            return value.isoformat()
        case _:
            return value
