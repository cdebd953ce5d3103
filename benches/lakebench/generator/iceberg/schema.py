"""Iceberg schemas. They are held as Arrow schemas whose fields carry their Parquet field ids."""

from typing import Any

import pyarrow as pa

_FIELD_ID = b"PARQUET:field_id"
_TYPE_NAMES = {
    pa.bool_(): "boolean",
    pa.int32(): "int",
    pa.int64(): "long",
    pa.float32(): "float",
    pa.float64(): "double",
    pa.date32(): "date",
    pa.timestamp("us", "UTC"): "timestamptz",
    pa.string(): "string",
}


def with_field_ids(rows: pa.Table) -> pa.Table:
    """Numbers the columns from 1."""
    fields = [
        field.with_metadata({_FIELD_ID: str(number)})
        for number, field in enumerate(rows.schema, start=1)
    ]
    return rows.cast(pa.schema(fields))


def field_id(field: pa.Field) -> int:
    return int(field.metadata[_FIELD_ID])


def schema_json(schema: pa.Schema) -> dict[str, Any]:
    fields = [
        {"id": field_id(f), "name": f.name, "required": not f.nullable, "type": _type_name(f.type)}
        for f in schema
    ]
    return {"type": "struct", "schema-id": 0, "fields": fields}


def _type_name(arrow_type: pa.DataType) -> str:
    if pa.types.is_decimal(arrow_type):
        return f"decimal({arrow_type.precision}, {arrow_type.scale})"
    return _TYPE_NAMES[arrow_type]
