"""Values at the edges of their types. A struct is a dict by field id, a map a list of pairs."""

import json
import struct
from datetime import UTC, date, datetime
from decimal import Decimal
from math import inf, nan
from random import Random
from typing import Any
from uuid import UUID

from histories.schema import Field, Kind, List, Map, Struct, decimal_digits

Row = dict[int, Any]

INTEGER_BITS = {"tinyint": 8, "smallint": 16, "int": 32, "bigint": 64}
SHORT_STRINGS = ["", " ", "a", "A", "null", "a b", "a%20b", "x=1/y+z:é", "it's", 'q"\\', "日本語"]
SHORT_STRINGS += ["😀", "\uffff", "a\nb", "..", "007", "a?b#c"]
LONG_STRINGS = ["z" * 40, "z" * 40 + "é", "😀" * 33, "a" * 31 + "😀b", "\U0010ffff" * 35, "a\0b"]
LONG_STRINGS += ["\x7f" * 40, "é" * 15 + "\ud7ff" * 20, "long " * 1000]
SHORT_BYTES = [b"", b"a", b"a b", b"ab/c"]
LONG_BYTES = [b"\x00", b"\xff" * 20, b"\x80\x00", bytes(range(40))]
DOUBLES = [0.0, -0.0, 0.1, -1.5, 2.0, 16777217.0, 1e-7, 1e21, nan, inf, -inf]
TIMES = [
    datetime(1970, 1, 1),
    datetime(1969, 12, 31, 23, 59, 59, 999999),
    datetime(1969, 12, 31, 23, 59, 58, 500),
    datetime(2024, 2, 29, 23, 59, 59, 999999),
    datetime(2024, 3, 10, 2, 30, 0, 999),
    datetime(2038, 1, 19, 3, 14, 8),
    datetime(1901, 1, 1, 0, 0, 0, 1),
]
FAR_TIMES = [datetime(1, 1, 1), datetime(1582, 10, 10, 12), datetime.max]
UUIDS = [UUID(int=top << 120 | low) for top in (0, 0x7F, 0x80, 0xFF) for low in (1, 1 << 63)]
VARIANTS = [json.dumps(each) for each in (1, "é", True, [1, None], {"a": {"b": "c"}, "d": 2})]


def edges(field: Field) -> list[Any]:
    """The values that a primitive field draws from."""
    kind = str(field.kind)
    # Only some fields have far times, since a finding about one excuses a reader altogether.
    times = TIMES + FAR_TIMES * (field.id % 3 == 0)
    if kind in INTEGER_BITS:
        limit = 2 ** (INTEGER_BITS[kind] - 1)
        return [0, 1, -1, 7, 100, -limit, limit - 1, limit - 2, limit // 2 + 1]
    if kind.startswith("decimal"):
        precision, scale = decimal_digits(kind)
        most = 10**precision - 1
        return [Decimal(f"{n}e-{scale}") for n in (0, 1, -1, 128, -129, most, -most, most // 7)]
    pools: dict[str, list[Any]] = {
        "boolean": [False, True],
        "float": [_single(x) for x in (*DOUBLES, 3.4028234e38, -1e-45)],
        "double": [*DOUBLES, 1.7976931348623157e308, -5e-324, 0.1 + 0.2],
        "string": SHORT_STRINGS + LONG_STRINGS * (not field.partitionable),
        "binary": SHORT_BYTES + LONG_BYTES * (not field.partitionable),
        "date": [time.date() for time in times],
        "timestamp": [time.replace(tzinfo=UTC) for time in times],
        "timestamp_ntz": times,
        "time": [time.time() for time in times],
        "uuid": UUIDS,
        "variant": VARIANTS,
    }
    return pools[kind]


def draw(random: Random, field: Field) -> Any:
    if not field.required and random.random() < 0.18:
        return None
    match field.kind:
        case Struct(fields):
            return {inner.id: draw(random, inner) for inner in fields}
        case List(element):
            return [draw(random, element) for _ in range(random.randrange(3))]
        case Map(key, value):
            keys = random.sample(edges(key), random.randrange(3))
            return [(each, draw(random, value)) for each in keys]
        case _:
            return random.choice(edges(field))


def widened(value: Any, kind: Kind) -> Any:
    """A primitive that may have been written before its field became `kind`."""
    if kind == "double" and value is not None:
        return float(value)
    if str(kind).startswith("decimal") and value is not None:
        scale = int(str(kind).rstrip(")").partition(",")[2])
        return Decimal(f"{Decimal(value):.{scale}f}")
    if kind == "timestamp_ntz" and type(value) is date:
        return datetime(value.year, value.month, value.day)
    return value


def _single(value: float) -> float:
    return float(struct.unpack("f", struct.pack("f", value))[0])
