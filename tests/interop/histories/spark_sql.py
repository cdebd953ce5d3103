"""The model's types, values and operations in Spark's SQL, where `$t` is the table."""

from collections.abc import Iterable, Sequence
from typing import Any

from histories import model
from histories.schema import Field, Kind, List, Map, Struct
from histories.values import Row


def path(lineage: Iterable[Field]) -> str:
    return ".".join(f"`{field.name}`" for field in lineage)


def type_name(kind: Kind) -> str:
    match kind:
        case Struct(fields):
            return f"struct<{', '.join(f'{path([f])}: {type_name(f.kind)}' for f in fields)}>"
        case List(element):
            return f"array<{type_name(element.kind)}>"
        case Map(key, value):
            return f"map<{type_name(key.kind)}, {type_name(value.kind)}>"
        case _:
            return kind


def columns(schema: Struct) -> str:
    return ", ".join(
        f"{path([f])} {type_name(f.kind)}{' NOT NULL' * f.required}" for f in schema.fields
    )


def literal(kind: Kind, value: Any) -> str:
    match kind:
        case _ if value is None:
            text = "NULL"
        case Struct(fields):
            text = f"struct({', '.join(literal(f.kind, value[f.id]) for f in fields)})"
        case List(element):
            text = f"array({', '.join(literal(element.kind, each) for each in value)})"
        case Map(key, item):
            pairs = (f"{literal(key.kind, k)}, {literal(item.kind, v)}" for k, v in value)
            text = f"map({', '.join(pairs)})"
        case "variant":
            text = f"parse_json({literal('string', value)})"
        case "binary":
            text = f"X'{value.hex()}'"
        case _:
            text = "'" + str(value).replace("\\", "\\\\").replace("'", "\\'") + "'"
    return f"CAST({text} AS {type_name(kind)})"


def values(schema: Struct, rows: Sequence[Row]) -> str:
    lines = (", ".join(literal(f.kind, row[f.id]) for f in schema.fields) for row in rows)
    return "VALUES " + ", ".join(f"({line})" for line in lines)


def statement(operation: model.Operation, schema: Struct) -> str:
    """For the operations that both formats spell alike."""
    match operation:
        case model.Append(rows):
            return f"INSERT INTO $t {values(schema, rows)}"
        case model.Overwrite(rows):
            return f"INSERT OVERWRITE $t {values(schema, rows)}"
        case model.Delete(ids):
            return f"DELETE FROM $t WHERE {_among(ids)}"
        case model.Update(ids, _, column, value):
            assignment = f"{path([column])} = {literal(column.kind, value)}"
            return f"UPDATE $t SET {assignment} WHERE {_among(ids)}"
        case model.Merge(rows):
            names = ", ".join(path([field]) for field in schema.fields)
            return (
                f"MERGE INTO $t t USING (SELECT * FROM {values(schema, rows)} v({names})) s "
                "ON t.id = s.id WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *"
            )
        case model.AddField(above, field):
            return f"ALTER TABLE $t ADD COLUMN {path([*above, field])} {type_name(field.kind)}"
        case model.RenameField(lineage, name):
            return f"ALTER TABLE $t RENAME COLUMN {path(lineage)} TO `{name}`"
        case model.DropField(lineage):
            return f"ALTER TABLE $t DROP COLUMN {path(lineage)}"
        case model.WidenField(lineage, kind):
            return f"ALTER TABLE $t ALTER COLUMN {path(lineage)} TYPE {kind}"
        case model.Upgrade(key, value):
            return f"ALTER TABLE $t SET TBLPROPERTIES ('{key}' = '{value}')"
        case _:
            raise ValueError(f"the formats share no statement for {operation}")


def _among(ids: Sequence[int]) -> str:
    return f"id IN ({', '.join(map(str, ids))})"
