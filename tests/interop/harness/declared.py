"""A mirror's columns as its metadata declares them, for engines whose results lose their types.

Trino's client gives Python values and names in lower case. ClickHouse has one type for text and
bytes, and one for both kinds of timestamp.
"""

import json
import re
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any
from uuid import UUID

import pyarrow as pa
from deltalake import DeltaTable

from harness.iceberg_metadata import head

_IN_BOTH_FORMATS = {
    "boolean": pa.bool_(),
    "long": pa.int64(),
    "float": pa.float32(),
    "double": pa.float64(),
    "date": pa.date32(),
    "string": pa.string(),
    "binary": pa.binary(),
    "variant": pa.json_(),
}
_DELTA_TYPES = _IN_BOTH_FORMATS | {
    "integer": pa.int32(),
    "timestamp": pa.timestamp("us", "UTC"),
    "timestamp_ntz": pa.timestamp("us"),
    "void": pa.null(),
}
_ICEBERG_TYPES = _IN_BOTH_FORMATS | {
    "int": pa.int32(),
    "time": pa.time64("us"),
    "timestamptz": pa.timestamp("us", "UTC"),
    "timestamp": pa.timestamp("us"),
    "timestamptz_ns": pa.timestamp("ns", "UTC"),
    "timestamp_ns": pa.timestamp("ns"),
    "unknown": pa.null(),
}


def is_delta(mirror: Path) -> bool:
    return (mirror / "_delta_log").is_dir()


def declared_schema(mirror: Path) -> pa.Schema:
    if is_delta(mirror):
        schema = json.loads(DeltaTable(mirror).schema().to_json())
        return pa.schema(_arrow_type(schema, _DELTA_TYPES))
    metadata = head(mirror)
    (schema,) = (s for s in metadata["schemas"] if s["schema-id"] == metadata["current-schema-id"])
    return pa.schema(_arrow_type(schema, _ICEBERG_TYPES))


def as_declared(rows: Iterable[Sequence[Any]], schema: pa.Schema) -> pa.Table:
    """Each row has its values in the order of the schema. Variants stay JSON text."""
    struct = pa.struct(schema)
    stored = pa.schema(
        field.with_type(pa.string()) if field.type == pa.json_() else field for field in schema
    )
    return pa.Table.from_pylist([_value(row, struct) for row in rows], stored)


def _arrow_type(kind: Any, primitives: dict[str, pa.DataType]) -> pa.DataType:
    def inner(*keys: str) -> pa.DataType:
        return _arrow_type(next(kind[key] for key in keys if key in kind), primitives)

    if isinstance(kind, str):
        if digits := re.fullmatch(r"decimal\((\d+), ?(\d+)\)", kind):
            return pa.decimal128(*map(int, digits.groups()))
        return primitives.get(kind, pa.binary())
    if kind["type"] == "struct":
        return pa.struct((f["name"], _arrow_type(f["type"], primitives)) for f in kind["fields"])
    if kind["type"] == "map":
        return pa.map_(inner("key", "keyType"), inner("value", "valueType"))
    return pa.list_(inner("element", "elementType"))


def _value(value: Any, kind: pa.DataType) -> Any:
    if value is None:
        return None
    if pa.types.is_struct(kind):
        members = value.values() if isinstance(value, dict) else value
        return {f.name: _value(each, f.type) for f, each in zip(kind, members, strict=True)}
    if pa.types.is_map(kind):
        pairs = value.items() if isinstance(value, dict) else value
        return [(_value(key, kind.key_type), _value(each, kind.item_type)) for key, each in pairs]
    if pa.types.is_list(kind):
        return [_value(each, kind.value_type) for each in value]
    if isinstance(value, datetime) and value.tzinfo and not getattr(kind, "tz", None):
        # This is the wall-clock time that the engine shows.
        return value.replace(tzinfo=None)
    if isinstance(value, datetime) and value.tzinfo:
        return value.astimezone(UTC)
    return value.bytes if isinstance(value, UUID) else value
