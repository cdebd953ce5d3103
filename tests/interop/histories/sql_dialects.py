"""Columns and literals in the SQL of each reader that takes a filter as text."""

from datetime import datetime, time, timedelta
from decimal import Decimal
from typing import Any
from uuid import UUID

from harness.quoting import quoted
from histories import spark_sql
from histories.schema import Lineage

STANDARD_TYPES = {"string": "varchar", "timestamp": "timestamptz", "timestamp_ntz": "timestamp"}
TRINO_TYPES = {
    "string": "varchar",
    "float": "real",
    "time": "time(6)",
    "timestamp": "timestamp(6) with time zone",
    "timestamp_ntz": "timestamp(6)",
}
CLICKHOUSE_TYPES = {
    "boolean": "Bool",
    "date": "Date32",
    "timestamp": "DateTime64(6, 'UTC')",
    "timestamp_ntz": "DateTime64(6)",
}


def column(reader: str, lineage: Lineage) -> str:
    names = [field.name for field in lineage]
    if reader == "spark":
        return spark_sql.path(lineage)
    if reader in ("trino", "clickhouse"):
        return ".".join(map(quoted, names))
    return quoted(names[0]) + "".join(f"['{name}']" for name in names[1:])


def literal(reader: str, kind: str, value: Any) -> str:
    """A `uuid` is bytes, as in a Delta mirror, unless `value` is a `UUID`."""
    if isinstance(value, bytes):
        is_function = reader in ("duckdb", "clickhouse")
        return f"unhex('{value.hex()}')" if is_function else f"X'{value.hex()}'"
    if reader == "spark":
        return spark_sql.literal("string" if isinstance(value, UUID) else kind, value)
    text = format(value, "f") if isinstance(value, Decimal) else str(value)
    if reader == "clickhouse":
        return _in_clickhouse(kind, value, text)
    if reader == "trino" and isinstance(value, float):
        text = text.replace("inf", "Infinity")
    string = quoted(text, "'").replace("\0", "' || chr(0) || '")
    if reader == "delta-rs" and kind.startswith("timestamp"):
        zone = 'Some("UTC")' if kind == "timestamp" else "None"
        return f"arrow_cast({string}, 'Timestamp(Microsecond, {zone})')"
    types = TRINO_TYPES if reader == "trino" else STANDARD_TYPES
    return f"CAST({string} AS {types.get(kind, kind)})"


def _in_clickhouse(kind: str, value: Any, text: str) -> str:
    if kind == "string":
        return f"unhex('{text.encode().hex()}')"
    if isinstance(value, time):
        # It gives a time of day as its microseconds.
        return str((datetime.combine(datetime.min, value) - datetime.min) // timedelta.resolution)
    if isinstance(value, datetime):
        text = str(value.replace(tzinfo=None))
    return f"CAST('{text}' AS {CLICKHOUSE_TYPES.get(kind, kind.upper())})"
