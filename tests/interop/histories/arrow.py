"""The model's rows as Arrow tables."""

from collections.abc import Callable, Sequence
from typing import Any

import pyarrow as pa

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
}


def to_arrow(
    schema: Struct, rows: Sequence[Row], has_id: Callable[[Field], bool] = lambda _: False
) -> pa.Table:
    """The fields that `has_id` accepts are written to Parquet with their ids."""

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


def _named(kind: Kind, value: Any) -> Any:
    if value is None:
        return None
    match kind:
        case Struct(fields):
            return {field.name: _named(field.kind, value.get(field.id)) for field in fields}
        case List(element):
            return [_named(element.kind, each) for each in value]
        case Map(_, item):
            return [(key, _named(item.kind, each)) for key, each in value]
        case _:
            return widened(value, kind)
