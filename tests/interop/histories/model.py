"""A table in memory, the operations on it, and the rows that each one leaves."""

from dataclasses import dataclass, replace
from typing import Any

from histories.schema import ID, Field, Lineage, Struct, edited
from histories.values import Row

Partitioning = tuple[tuple[int, str], ...]
"""Column ids, each with a transform as Iceberg's metadata spells it."""


@dataclass(frozen=True)
class Table:
    format: str
    schema: Struct
    partitioning: Partitioning
    properties: dict[str, str]
    rows: tuple[Row, ...] = ()

    def column(self, field_id: int) -> Field:
        return next(field for field in self.schema.fields if field.id == field_id)

    @property
    def is_mapped(self) -> bool:
        return "delta.columnMapping.mode" in self.properties

    @property
    def format_version(self) -> int:
        return int(self.properties.get("format-version", 0))


@dataclass(frozen=True)
class Append:
    rows: tuple[Row, ...]


@dataclass(frozen=True)
class Overwrite:
    rows: tuple[Row, ...]


@dataclass(frozen=True)
class Delete:
    ids: tuple[int, ...]
    by: str
    """`rewrite`, `positions` or `vector`."""


@dataclass(frozen=True)
class Update:
    ids: tuple[int, ...]
    by: str
    column: Field
    value: Any


@dataclass(frozen=True)
class Merge:
    """Each row replaces the one with its id, or is added if there is none."""

    rows: tuple[Row, ...]
    by: str

    @property
    def ids(self) -> tuple[int, ...]:
        return tuple(row[ID.id] for row in self.rows)


@dataclass(frozen=True)
class EqualityDelete:
    columns: tuple[Field, ...]
    keys: tuple[Row, ...]

    def matches(self, row: Row) -> bool:
        return any(all(row.get(c.id) == key.get(c.id) for c in self.columns) for key in self.keys)


@dataclass(frozen=True)
class Compact:
    pass


@dataclass(frozen=True)
class Restore:
    """Delta goes back to the whole table as it was after a step, Iceberg only to its rows."""

    step: int


@dataclass(frozen=True)
class AddField:
    above: Lineage
    field: Field


@dataclass(frozen=True)
class RenameField:
    lineage: Lineage
    name: str


@dataclass(frozen=True)
class DropField:
    lineage: Lineage


@dataclass(frozen=True)
class WidenField:
    lineage: Lineage
    kind: str


@dataclass(frozen=True)
class Repartition:
    """Delta can only do so by overwriting the table, with `rows`. Iceberg keeps its files."""

    partitioning: Partitioning
    rows: tuple[Row, ...]


@dataclass(frozen=True)
class Upgrade:
    """Column mapping for Delta, or the next format version for Iceberg."""

    key: str
    value: str


@dataclass(frozen=True)
class Expire:
    """Forget every version but the newest."""


@dataclass(frozen=True)
class Vacuum:
    """Delta's VACUUM, or Iceberg's orphan removal, without any period of grace."""


SchemaChange = AddField | RenameField | DropField | WidenField
RowChange = Append | Overwrite | Delete | Update | Merge | EqualityDelete
Operation = RowChange | SchemaChange | Compact | Restore | Repartition | Upgrade | Expire | Vacuum


@dataclass(frozen=True)
class Step:
    operation: Operation
    table: Table
    """As the operation leaves it."""
    is_synced: bool


def applied(operation: Operation, table: Table, past: list[Step]) -> Table:
    match operation:
        case Restore(step) if table.format == "delta":
            return past[step].table
        case Restore(step):
            return replace(table, rows=past[step].table.rows)
        case Repartition(partitioning, rows):
            kept = rows if table.format == "delta" else table.rows
            return replace(table, partitioning=partitioning, rows=kept)
        case Upgrade(key, value):
            return replace(table, properties=table.properties | {key: value})
        case Compact() | Expire() | Vacuum():
            return table
        case AddField() | RenameField() | DropField() | WidenField():
            return replace(table, schema=_evolved(operation, table.schema))
        case _:
            return replace(table, rows=_rows(operation, table.rows))


def _rows(change: RowChange, rows: tuple[Row, ...]) -> tuple[Row, ...]:
    match change:
        case Append(new):
            return rows + new
        case Overwrite(new):
            return new
        case Delete(ids):
            return tuple(row for row in rows if row[ID.id] not in ids)
        case Update(ids, _, column, value):
            return tuple(row | {column.id: value} if row[ID.id] in ids else row for row in rows)
        case Merge(new):
            return tuple(row for row in rows if row[ID.id] not in change.ids) + new
        case EqualityDelete():
            return tuple(row for row in rows if not change.matches(row))


def _evolved(change: SchemaChange, schema: Struct) -> Struct:
    if isinstance(change, AddField):
        return edited(schema, change.above, lambda fields: (*fields, change.field))
    old = change.lineage[-1]
    match change:
        case RenameField(_, name):
            new = [replace(old, name=name)]
        case WidenField(_, kind):
            new = [replace(old, kind=kind)]
        case DropField():
            new = []
    return edited(
        schema,
        change.lineage[:-1],
        lambda fields: tuple(kept for f in fields for kept in (new if f == old else [f])),
    )
