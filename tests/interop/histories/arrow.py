"""The model's rows as Arrow tables."""

import json
from collections.abc import Callable, Sequence
from typing import Any
from uuid import UUID

import pyarrow as pa
from pyspark.sql.types import VariantVal

from histories.schema import Field, Kind, List, Map, Struct, decimal_digits
from histories.values import Row, widened

PRIMITIVES = {
    "boolean": pa.bool_(),
    "tinyint": pa.int8(),
    "smallint": pa.int16(),
    "int": pa.int32(),
    "bigint": pa.int64(),
    "float": pa.float32(),
    "double": pa.float64(),
    "string": pa.string(),
    "binary": pa.binary(),
    "date": pa.date32(),
    "timestamp": pa.timestamp("us", "UTC"),
    "timestamp_ntz": pa.timestamp("us"),
    "time": pa.time64("us"),
    "uuid": pa.uuid(),
    "fixed[4]": pa.binary(4),
    "variant": pa.string(),
}


def to_arrow(
    schema: Struct, rows: Sequence[Row], has_id: Callable[[Field], bool] = lambda _: False
) -> pa.Table:
    """The fields that `has_id` accepts are written to Parquet with their ids. A variant is JSON."""

    def arrow_field(field: Field) -> pa.Field:
        metadata = {"PARQUET:field_id": str(field.id)} if has_id(field) else None
        return pa.field(field.name, arrow_type(field.kind), not field.required, metadata)

    def arrow_type(kind: Kind) -> pa.DataType:
        match kind:
            case Struct(fields):
                return pa.struct(map(arrow_field, fields))
            case List(element):
                return pa.list_(arrow_field(element))
            case Map(key, value):
                return pa.map_(arrow_field(key), arrow_field(value))
            case _:
                return PRIMITIVES.get(kind) or pa.decimal128(*decimal_digits(kind))

    named = [_named(schema, row) for row in rows]
    return pa.Table.from_pylist(named, pa.schema(map(arrow_field, schema.fields)))


def as_in_model(found: pa.Table, schema: Struct) -> pa.Table:
    """Evens out how readers give a variant, and a uuid: Spark has only text for that."""
    for field in schema.fields:
        if field.kind in ("variant", "uuid") and field.name in found.column_names:
            convert = _json_text if field.kind == "variant" else _uuid_bytes
            values = [None if v is None else convert(v) for v in found[field.name].to_pylist()]
            column = pa.array(values, pa.string() if field.kind == "variant" else pa.binary())
            found = found.set_column(found.column_names.index(field.name), field.name, column)
    return found


def _json_text(variant: Any) -> str | None:
    if isinstance(variant, dict):
        variant = VariantVal(variant["value"], variant["metadata"]).toJson()
    value = json.loads(variant)
    return None if value is None else json.dumps(value, sort_keys=True)


def _uuid_bytes(value: Any) -> bytes:
    return value if isinstance(value, bytes) else UUID(str(value)).bytes


def _named(kind: Kind, value: Any) -> Any:
    if value is None:
        return None
    match kind:
        case Struct(fields):
            return {f.name: _named(f.kind, value.get(f.id, f.default)) for f in fields}
        case List(element):
            return [_named(element.kind, each) for each in value]
        case Map(_, item):
            return [(key, _named(item.kind, each)) for key, each in value]
        case _:
            return value.bytes if isinstance(value, UUID) else widened(value, kind)
