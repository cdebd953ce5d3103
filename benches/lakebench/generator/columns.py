"""The table's columns, and how their values and statistics are spelled.

Every value is drawn as an integer, its *ordinal*, which its column's kind maps to a value in an
order-preserving way. So one piece of integer arithmetic gives valid bounds for every type.
"""

import json
import random
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import date, timedelta
from decimal import Decimal
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

PARTITION_COLUMN = "day"
PARTITIONS = 100
FIRST_DAY = date(2024, 1, 1)

DAY_MS = 86_400_000
START_DAY = (FIRST_DAY - date(1970, 1, 1)).days
START_MS = START_DAY * DAY_MS


def partition_value(partition: int) -> str:
    return (FIRST_DAY + timedelta(days=partition)).isoformat()


def concat(*parts: str | pa.Array) -> pa.Array:
    """Joins constants and string arrays, row by row."""
    return pc.binary_join_element_wise(*parts, "")


def _bare(values: pa.Array) -> pa.Array:
    return values.cast(pa.string())


def _quoted(values: pa.Array) -> pa.Array:
    return concat('"', _bare(values), '"')


def _iso_instant(values: pa.Array) -> pa.Array:
    text = pc.replace_substring(_bare(values.cast(pa.timestamp("ms"))), " ", "T")
    return concat('"', text, 'Z"')


def _java_float(values: pa.Array) -> pa.Array:
    text = _bare(values)
    return pc.if_else(pc.match_substring(text, "."), text, concat(text, ".0"))


@dataclass(frozen=True)
class Kind:
    """A Delta type, the values that ordinals stand for, and their JSON if Spark bounds them."""

    delta_type: str
    values: Callable[[pa.Array], pa.Array]
    to_json: Callable[[pa.Array], pa.Array] | None


def _thousandths(ordinals: pa.Array) -> pa.Array:
    return pc.divide(ordinals.cast(pa.float64()), 1000.0)


def _cents(ordinals: pa.Array) -> pa.Array:
    amounts = pc.multiply(ordinals.cast(pa.decimal128(19, 0)), pa.scalar(Decimal("0.01")))
    return amounts.cast(pa.decimal128(12, 2))


def _instants(milliseconds: pa.Array) -> pa.Array:
    return pc.multiply(milliseconds, 1000).cast(pa.timestamp("us", "UTC"))


_LONG = Kind("long", lambda n: n, _bare)
_INT = Kind("integer", lambda n: n.cast(pa.int32()), _bare)
_BOOLEAN = Kind("boolean", lambda n: n.cast(pa.bool_()), None)
_DOUBLE = Kind("double", _thousandths, _java_float)
_FLOAT = Kind("float", lambda n: _thousandths(n).cast(pa.float32()), _java_float)
_MONEY = Kind("decimal(12,2)", _cents, _bare)
_DATE = Kind("date", lambda n: n.cast(pa.int32()).cast(pa.date32()), _quoted)
_TIMESTAMP = Kind("timestamp", _instants, _iso_instant)


@dataclass(frozen=True)
class Column:
    """A data column. In partition `p` its ordinals lie in `low..=high`, plus `p * per_day`."""

    name: str
    kind: Kind
    low: int
    high: int
    per_day: int = 0
    null_share: float = 0.0

    def domain(self, partition: int) -> tuple[int, int]:
        shift = partition * self.per_day
        return self.low + shift, self.high + shift


def _text(name: str, words: Iterable[str], null_share: float = 0.0) -> Column:
    """A string column. Its words need no JSON escape and fit in Spark's 32-character bounds."""
    vocabulary = pa.array(sorted(set(words)))
    kind = Kind("string", vocabulary.take, _quoted)
    return Column(name, kind, 0, len(vocabulary) - 1, null_share=null_share)


def _words(pattern: str, alphabet: str, length: int, count: int) -> Iterable[str]:
    rng = random.Random(pattern)
    return (pattern.format("".join(rng.choices(alphabet, k=length))) for _ in range(count))


_LOWER = "abcdefghijklmnopqrstuvwxyz"

COLUMNS = (
    Column("order_id", _LONG, 1, 10_000_000, per_day=10_000_000),
    Column("customer_id", _LONG, 1, 500_000_000),
    Column("product_id", _INT, 1, 2_000_000),
    Column("store_id", _INT, 1, 5_000, null_share=0.05),
    Column("quantity", _INT, 1, 200),
    Column("price", _MONEY, 1, 500_000),
    Column("total", _MONEY, 1, 90_000_000),
    Column("discount", _FLOAT, 0, 900, null_share=0.4),
    Column("latitude", _DOUBLE, -90_000, 90_000, null_share=0.1),
    Column("longitude", _DOUBLE, -180_000, 180_000, null_share=0.1),
    Column("is_gift", _BOOLEAN, 0, 1, null_share=0.02),
    Column("created_at", _TIMESTAMP, START_MS, START_MS + DAY_MS - 1, per_day=DAY_MS),
    Column("updated_at", _TIMESTAMP, START_MS, START_MS + 30 * DAY_MS, DAY_MS, null_share=0.2),
    Column("ship_date", _DATE, START_DAY, START_DAY + 30, per_day=1, null_share=0.15),
    _text("status", ["cancelled", "delivered", "paid", "pending", "returned", "shipped"]),
    _text("country", _words("{}", _LOWER.upper(), 2, 200)),
    _text("sku", _words("SKU-{}", "0123456789", 8, 30_000)),
    _text("email", _words("{}@example.com", _LOWER, 10, 30_000), null_share=0.03),
    _text("session_id", _words("{}", "0123456789abcdef", 32, 30_000)),
    _text("referrer", _words("https://{}.example/", _LOWER, 12, 30_000), null_share=0.5),
)


def schema_string() -> str:
    """The table's schema, as `metaData.schemaString` holds it."""
    types = [(column.name, column.kind.delta_type) for column in COLUMNS]
    fields = [
        {"name": name, "type": delta_type, "nullable": True, "metadata": {}}
        for name, delta_type in [*types, (PARTITION_COLUMN, "date")]
    ]
    return compact_json({"type": "struct", "fields": fields})


def compact_json(value: Any) -> str:
    return json.dumps(value, separators=(",", ":"))
