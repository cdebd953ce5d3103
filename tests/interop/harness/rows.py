"""Compare the rows that different engines return.

Ignored: the order of rows, columns and map entries; integer and float width; decimal scale;
timestamp unit and zone; uuid or bytes. Told apart: null and empty, 0.0 and -0.0, text and bytes,
instants and wall-clock timestamps.
"""

from datetime import UTC, datetime
from decimal import Context, Decimal
from uuid import UUID

import duckdb
import pyarrow as pa

_EXACT = Context(prec=100)


def canonical(table: pa.Table) -> list[str]:
    """The column names, then one line per row: equal for equal multisets of rows."""
    rows = table.to_pylist(maps_as_pydicts="strict")
    return [", ".join(sorted(table.column_names)), *sorted(map(_text, rows))]


def matching(table: pa.Table, where: str) -> pa.Table:
    """The rows that satisfy a SQL condition, found without any file or statistic."""
    with duckdb.connect() as connection:
        connection.execute("SET TimeZone = 'UTC'")
        connection.register("given", table)
        query = f"SELECT coalesce({where}, false) FROM given"
        mask = [keep for (keep,) in connection.execute(query).fetchall()]
    kept = [table.slice(row, 1) for row, keep in enumerate(mask) if keep]
    return pa.concat_tables([table.slice(0, 0), *kept])


def _text(value: object) -> str:
    match value:
        case dict():
            return (
                "{" + ", ".join(sorted(f"{_text(k)}: {_text(v)}" for k, v in value.items())) + "}"
            )
        case list():
            return "[" + ", ".join(map(_text, value)) + "]"
        case UUID():
            return repr(value.bytes)
        case Decimal():
            return format(value.normalize(_EXACT), "f")
        case datetime():
            return (value.astimezone(UTC) if value.tzinfo else value).isoformat()
        case _:
            return repr(value)
