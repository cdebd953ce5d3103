"""DuckDB, speaking the part of Snowflake's SQL that `verify` needs, by its reference."""

import re
from decimal import Decimal

import pyarrow as pa

from harness.duckdb_session import connect

NAME = r'"(?:[^"]|"")*"'
TOKENS = re.compile(rf"'(?P<string>(?:[^'\\]|''|\\.)*)'|(?P<name>{NAME})|(?P<function>\w+)\(")
TABLE = rf"(?P<table>{NAME}(?:\.{NAME}){{0,2}})"
SHARED = {"ABS", "COALESCE", "COUNT", "DATEDIFF", "MAX", "MIN", "NULLIF", "SUBSTR", "SUM"}
MACROS = {
    "ARRAY_SIZE": "(x) AS len(x)",
    "DATE_PART": """(part, x) AS CASE part
        WHEN 'epoch_second' THEN epoch_us(x) // 1000000
        WHEN 'epoch_microsecond' THEN epoch_us(x)
        WHEN 'epoch_nanosecond' THEN epoch_ns(x) END""",
    "GET_IGNORE_CASE": "(x, key) AS struct_extract(x, key)",
    "HEX_ENCODE": "(x) AS hex(x)",
    "IFF": "(test, a, b) AS if(test, a, b)",
    "MAP_SIZE": "(x) AS len(map_keys(x))",
    "SHA2": "(x) AS sha256(x)",
    "TO_NUMBER": "(x, format) AS if(format = repeat('X', len(x)), ('0x' || x)::BIGINT, NULL)",
}
TYPES = [
    (pa.types.is_boolean, "BOOLEAN"),
    (pa.types.is_integer, "NUMBER(19,0)"),
    (pa.types.is_floating, "FLOAT"),
    (pa.types.is_date, "DATE"),
    (pa.types.is_time, "TIME(6)"),
    (pa.types.is_string, "VARCHAR(134217728)"),
    (pa.types.is_binary, "BINARY(67108864)"),
    (pa.types.is_struct, "OBJECT(...)"),
    (pa.types.is_map, "MAP(...)"),
    (pa.types.is_list, "ARRAY(...)"),
]

Row = list[str | None]


class SqlError(Exception):
    """With Snowflake's code and message."""


def unquoted(name: str) -> str:
    return name[1:-1].replace('""', '"')


def type_name(kind: pa.DataType) -> str:
    if pa.types.is_decimal(kind):
        return f"NUMBER({kind.precision},{kind.scale})"
    if pa.types.is_timestamp(kind):
        return "TIMESTAMP_LTZ(6)" if kind.tz else "TIMESTAMP_NTZ(6)"
    return next(name for test, name in TYPES if test(kind))


def as_text(value: int | float | Decimal | None) -> str | None:
    """The docs leave a float's digits open, so it gets few."""
    if value is None:
        return None
    if isinstance(value, float):
        return f"{value:.10g}"
    if len(Decimal(value).as_tuple().digits) > 38:
        raise SqlError("100046", "Number out of representable range")
    return f"{Decimal(value):f}"


class Engine:
    def __init__(self) -> None:
        self.tables: dict[tuple[str, ...], pa.Table] = {}
        """By database, schema and name, all of which are case-sensitive."""
        self.connection = connect()
        for name, body in MACROS.items():
            self.connection.execute(f"CREATE MACRO snowflake_{name}{body}")

    def run(self, statement: str, database: str, schema: str) -> list[Row]:
        form = re.fullmatch(rf"(?:DESCRIBE TABLE|SELECT (?P<list>.*) FROM) {TABLE}", statement)
        if not form:
            raise SqlError("001003", "SQL compilation error:\nsyntax error")
        parts = [unquoted(part) for part in re.findall(NAME, form["table"])]
        table = self.tables.get((*[database, schema][: 3 - len(parts)], *parts))
        if table is None:
            cause = f"Table '{'.'.join(parts)}' does not exist or not authorized."
            raise SqlError("002003", f"SQL compilation error:\n{cause}")
        if form["list"] is None:
            return [[f.name, type_name(f.type), "COLUMN", "Y", None] for f in table.schema]

        def translate(token: re.Match[str]) -> str:
            if token["string"] is not None:
                return "'" + re.sub(r"\\(.)", r"\1", token["string"]) + "'"
            if token["function"] in MACROS:
                return f"snowflake_{token[0]}"
            if token["function"] in SHARED:
                return token[0]
            if token["name"] and unquoted(token["name"]) in table.column_names:
                return f"c{table.column_names.index(unquoted(token['name']))}"
            raise SqlError("000904", f"SQL compilation error:\ninvalid identifier '{token[0]}'")

        # DuckDB ignores the case of names, so it gets none.
        self.connection.register(
            "t", table.rename_columns([f"c{i}" for i in range(table.shape[1])])
        )
        rows = self.connection.execute(f"SELECT {TOKENS.sub(translate, form['list'])} FROM t")
        return [[as_text(value) for value in row] for row in rows.fetchall()]
