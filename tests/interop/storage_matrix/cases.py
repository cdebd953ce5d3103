"""The cases: a column's type, its values, and how its file stores them.

Each table has the columns `id` and `c`. The last value of `c` is null.
"""

import struct
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from typing import Any
from uuid import UUID

import pyarrow as pa

from harness.handwritten import field_with_id
from histories.schema import Field, Kind, List, Map, Struct
from storage_matrix.writers import WithArrow, WithJava


@dataclass(frozen=True)
class Case:
    name: str
    kind: Kind
    values: Sequence[Any]
    writer: WithArrow | WithJava


WALL_TIMES = [datetime(1969, 12, 31, 23, 59, 58, 500_000), datetime(2024, 6, 1, 12, 0, 0, 1000)]
VALUES: dict[str, list[Any]] = {
    "boolean": [False, True],
    "int": [7, 100],
    "bigint": [7, 100],
    "float": [-1.5, 0.10000000149011612],
    "double": [-1.5, 0.10000000149011612],
    "decimal(5,2)": [Decimal("-1.29"), Decimal("300.00")],
    "decimal(15,2)": [Decimal("-1.29"), Decimal("300.00")],
    "decimal(20,0)": [Decimal(7), Decimal(100)],
    "decimal(30,2)": [Decimal("-1.29"), Decimal("300.00")],
    "date": [date(1969, 12, 31), date(2024, 6, 1)],
    "time": [time(0, 0, 1, 500_000), time(23, 59, 59, 1000)],
    "timestamp": [each.replace(tzinfo=UTC) for each in WALL_TIMES],
    "timestamp_ntz": WALL_TIMES,
    "string": ["Zürich", "it's"],
    "binary": [b"\\x41", b"it's"],
    "fixed[4]": [b"abcd", b"\xff\x00yz"],
    "uuid": [UUID(int=0x1234 << 112 | 5), UUID(int=0x9ABC << 112 | 6)],
}
INTS = List(Field(3, "element", "int"))
PAIRS = List(Field(3, "element", Struct((Field(4, "x", "int"), Field(5, "y", "int")))))
COUNTS = Map(Field(3, "key", "string", required=True), Field(4, "value", "int"))
POINT = Struct((Field(3, "x", "int"),))


def by_arrow(kind: str, form: str, arrow_type: pa.DataType | None = None, **options: Any) -> Case:
    return Case(f"{kind} {form}", kind, [*VALUES[kind], None], WithArrow(options, arrow_type))


def by_java(kind: str, physical: str, annotation: str, stored: Sequence[Any]) -> Case:
    declaration = f"optional {physical} c {f'({annotation})' if annotation else ''} = 2;"
    name = f"{kind} as {physical} {annotation}".strip()
    return Case(name, kind, [*VALUES[kind], None], WithJava(declaration, [*stored, None]))


def plain() -> Iterator[Case]:
    for kind in VALUES:
        yield by_arrow(kind, "plain")
    yield Case("list plain", INTS, [[1, None], [], [2]], WithArrow())
    yield Case("list null", INTS, [[1], None], WithArrow())
    yield Case("map plain", COUNTS, [[("a", 1), ("b", None)], []], WithArrow())
    yield Case("map null", COUNTS, [[("a", 1)], None], WithArrow())
    yield Case("struct plain", POINT, [{3: 1}, {3: None}], WithArrow())
    yield Case("struct null", POINT, [{3: 1}, {3: None}, None], WithArrow())


def numbers() -> Iterator[Case]:
    for bits in (8, 16, 32):
        yield by_java("int", "int32", f"INTEGER({bits},true)", VALUES["int"])
    for bits in (8, 16):
        yield by_java("int", "int32", f"INTEGER({bits},false)", VALUES["int"])
    yield by_java("bigint", "int32", "", VALUES["bigint"])
    yield by_java("bigint", "int32", "INTEGER(32,false)", VALUES["bigint"])
    yield by_java("bigint", "int64", "INTEGER(64,true)", VALUES["bigint"])
    yield by_java("bigint", "int64", "INTEGER(64,false)", VALUES["bigint"])
    yield by_java("bigint", "int64", "TIME(MICROS,false)", VALUES["bigint"])
    yield by_java("bigint", "int64", "TIMESTAMP(NANOS,false)", VALUES["bigint"])
    yield by_java("bigint", "int32", "INTEGER(8,false)", VALUES["bigint"])
    yield by_java("int", "int32", "INTEGER(32,false)", VALUES["int"])
    yield by_java("decimal(20,0)", "int64", "INTEGER(64,false)", VALUES["int"])
    yield by_java("int", "int64", "", VALUES["int"])
    nulls = [None, None]
    yield Case("int as unknown", "int", nulls, WithJava("optional int32 c (UNKNOWN) = 2;", nulls))
    yield by_java("double", "float", "", VALUES["double"])
    halves = [struct.pack("<e", each) for each in VALUES["float"]]
    yield by_java("float", "fixed_len_byte_array(2)", "FLOAT16", halves)


def decimals() -> Iterator[Case]:
    unscaled = [-129, 30000]

    def as_bytes(length: int) -> list[bytes]:
        return [each.to_bytes(length, "big", signed=True) for each in unscaled]

    yield by_java("decimal(5,2)", "int64", "DECIMAL(5,2)", unscaled)
    yield by_java("decimal(15,2)", "int32", "DECIMAL(5,2)", unscaled)
    yield by_java("decimal(30,2)", "int64", "DECIMAL(15,2)", unscaled)
    for precision, least in ((5, 3), (15, 7), (30, 13)):
        kind, annotation = f"decimal({precision},2)", f"DECIMAL({precision},2)"
        yield by_java(kind, "binary", annotation, as_bytes(2))
        for length in (least, 8 if precision < 18 else 14, 16):
            yield by_java(kind, f"fixed_len_byte_array({length})", annotation, as_bytes(length))


def times() -> Iterator[Case]:
    micros = [(each - datetime(1970, 1, 1)) // timedelta(microseconds=1) for each in WALL_TIMES]
    of_day = [1_500_000, 86_399_001_000]

    def in_unit(unit: str, values: list[int]) -> list[int]:
        return [
            each * 1000 // {"MILLIS": 10**6, "MICROS": 1000, "NANOS": 1}[unit] for each in values
        ]

    for kind, plain_flag in (("timestamp", "true"), ("timestamp_ntz", "false")):
        yield by_arrow(kind, "as int96", use_deprecated_int96_timestamps=True)
        yield by_java(kind, "int64", "", micros)
        for unit in ("MILLIS", "MICROS", "NANOS"):
            for flag in ("true", "false"):
                if (unit, flag) != ("MICROS", plain_flag):
                    yield by_java(kind, "int64", f"TIMESTAMP({unit},{flag})", in_unit(unit, micros))
    yield by_java("date", "int32", "", [-1, 19875])
    yield by_java("time", "int64", "", of_day)
    yield by_java("time", "int64", "TIME(MICROS,true)", of_day)
    yield by_java("time", "int32", "TIME(MILLIS,false)", in_unit("MILLIS", of_day))
    yield by_java("time", "int64", "TIME(NANOS,false)", in_unit("NANOS", of_day))


def text_and_bytes() -> Iterator[Case]:
    for annotation in ("", "ENUM", "BSON"):
        yield by_java("string", "binary", annotation, [each.encode() for each in VALUES["string"]])
    documents = WithJava("optional binary c (JSON) = 2;", [b'"a"', b"[1]", None])
    yield Case("string as binary JSON", "string", ['"a"', "[1]", None], documents)
    for annotation in ("STRING", "BSON"):
        yield by_java("binary", "binary", annotation, VALUES["binary"])
    fixed = WithJava("optional fixed_len_byte_array(4) c = 2;", [b"abcd", b"wxyz", None])
    yield Case("binary as fixed", "binary", [b"abcd", b"wxyz", None], fixed)
    yield Case("string as fixed", "string", ["abcd", "wxyz", None], fixed)
    yield by_java("fixed[4]", "binary", "", VALUES["fixed[4]"])
    uuids = [each.bytes for each in VALUES["uuid"]]
    yield by_java("uuid", "fixed_len_byte_array(16)", "", uuids)
    yield by_java("uuid", "binary", "", uuids)


def encodings() -> Iterator[Case]:
    kinds_by_encoding = {
        "RLE": ["boolean"],
        "DELTA_BINARY_PACKED": ["int", "bigint", "timestamp"],
        "DELTA_LENGTH_BYTE_ARRAY": ["string"],
        "DELTA_BYTE_ARRAY": ["string", "decimal(30,2)"],
        "BYTE_STREAM_SPLIT": ["float", "double", "int", "bigint", "decimal(30,2)"],
    }
    for encoding, kinds in kinds_by_encoding.items():
        for kind in kinds:
            yield by_arrow(kind, encoding, use_dictionary=False, column_encoding={"c": encoding})
    yield by_arrow("string", "PLAIN", use_dictionary=False)
    yield by_arrow("string", "in version 2 pages", data_page_version="2.0")
    yield by_arrow("string", "without statistics", write_statistics=False)
    for codec in ("none", "gzip", "zstd", "lz4", "brotli"):
        yield by_arrow("string", f"compressed by {codec}", compression=codec)
    hadoop = WithJava("optional int32 c = 2;", [7, 100, None], codec="LZ4")
    yield Case("int compressed by Hadoop's lz4", "int", [7, 100, None], hadoop)


def arrow_hints() -> Iterator[Case]:
    """The footer also has the Arrow schema from which the file was written."""
    hints = [
        ("string", pa.large_string()),
        ("string", pa.string_view()),
        ("string", pa.dictionary(pa.int32(), pa.string())),
        ("binary", pa.large_binary()),
        ("date", pa.date64()),
        ("timestamp", pa.timestamp("us", "Asia/Tokyo")),
        ("bigint", pa.duration("us")),
        ("decimal(30,2)", pa.decimal256(30, 2)),
        ("decimal(15,2)", pa.decimal64(15, 2)),
    ]
    for kind, hint in hints:
        yield by_arrow(kind, f"from Arrow's {hint}", hint, store_schema=True)
    element = field_with_id("element", pa.int32(), 3)
    for hint in (pa.large_list(element), pa.list_(element, 2)):
        writer = WithArrow({"store_schema": True}, hint)
        yield Case(
            f"list from Arrow's {str(hint).partition('<')[0]}", INTS, [[1, 2], [3, 4]], writer
        )


def layouts() -> Iterator[Case]:
    def of_ints(form: str, inside: str, stored: Sequence[Any]) -> Case:
        declaration = f"optional group c (LIST) = 2 {{ {inside} }}"
        return Case(f"list {form}", INTS, [[1, 2], [], [3]], WithJava(declaration, stored))

    for group, element in (("list", "item"), ("bag", "array"), ("bag", "array_element")):
        inside = f"repeated group {group} {{ optional int32 {element} = 3; }}"
        stored = [{group: [{element: n} for n in each]} for each in ([1, 2], [], [3])]
        yield of_ints(f"as {group}.{element}", inside, stored)
    for element in ("array", "element", "c_tuple"):
        two_levels = [{element: each} for each in ([1, 2], [], [3])]
        yield of_ints(f"in two levels, {element}", f"repeated int32 {element} = 3;", two_levels)
    lists = [[1, 2], [], [3]]
    yield Case("list as a repeated field", INTS, lists, WithJava("repeated int32 c = 2;", lists))

    pair = "{ optional int32 x = 4; optional int32 y = 5; }"
    declaration = f"optional group c (LIST) = 2 {{ repeated group array = 3 {pair} }}"
    writer = WithJava(declaration, [{"array": [{"x": 1, "y": 2}]}, {}])
    yield Case("list of structs in two levels", PAIRS, [[{4: 1, 5: 2}], []], writer)

    maps = [
        ("map", "(MAP_KEY_VALUE)", "key", "value"),
        ("map", "", "key", "value"),
        ("key_value", "(MAP_KEY_VALUE)", "key", "value"),
        ("entries", "", "key", "value"),
        ("key_value", "", "keys", "values"),
    ]
    for group, mark, key, value in maps:
        inside = f"required binary {key} (STRING) = 3; optional int32 {value} = 4;"
        declaration = (
            f"optional group c (MAP) = 2 {{ repeated group {group} {mark} {{ {inside} }} }}"
        )
        writer = WithJava(declaration, [{group: [{key: b"a", value: 1}]}, {}])
        yield Case(f"map as {group}{mark}.{key}", COUNTS, [[("a", 1)], []], writer)


GROUPS = (plain, numbers, decimals, times, text_and_bytes, encodings, arrow_hints, layouts)
CASES = [case for group in GROUPS for case in group()]
