"""What `verify --reader snowflake` compares. DuckDB reads the mirror in Snowflake's place."""

from datetime import UTC, date, datetime, time
from decimal import Decimal

import pyarrow as pa
import pytest
from pyiceberg.schema import Schema
from pyiceberg.types import LongType, NestedField, TimeType

from harness.delta_rs import DeltaRsTable, people
from harness.handwritten import changed, column, protocol
from operation.plain_iceberg import PlainIceberg
from verify.snowflake_api import TOKEN, Snowflake
from verify.snowflake_trial import verify

INF, NAN = float("inf"), float("nan")
ODD = 'it\'s "odd" \\ ?'
INNER = pa.struct([(ODD, pa.int64()), ("tags", pa.list_(pa.string()))])


def stamps(zone):
    days = [(1969, 12, 31, 23, 59, 59, 5), (9999, 1, 1), (2026, 1, 1), (2026, 1, 1, 0, 0, 0, 1)]
    return [datetime(*day, tzinfo=zone) for day in days]


# A type, two extremes, a value between them, and one that is only just another.
COLUMNS = {
    "flag": (pa.bool_(), True, False, True, False),
    "small": (pa.int32(), -5, 9, 1, 2),
    "large": (pa.int64(), 2**63 - 4, 2**63 - 1, 2**63 - 3, 2**63 - 2),
    "price": (pa.decimal128(30, 4), *map(Decimal, ["-1.5", "1e25", "0.0001", "0.0002"])),
    "single": (pa.float32(), -INF, NAN, 0.1, 0.1001),
    "double": (pa.float64(), 1e-300, INF, 1 / 3, 0.3333334),
    "day": (pa.date32(), date(1, 1, 1), date(9999, 1, 1), date(2026, 1, 1), date(2026, 1, 2)),
    "instant": (pa.timestamp("us", "UTC"), *stamps(UTC)),
    "wall": (pa.timestamp("us"), *stamps(None)),
    "text": (pa.string(), "", "żółw 🐢", "b", "B"),
    "bytes": (pa.binary(), b"", b"\xff\x00", b"\x0a", b"\xa0"),
    "list": (pa.list_(pa.int64()), [], [1, None, 3], [1], [1, 1]),
    "map": (pa.map_(pa.string(), pa.int64()), [], [("a", 1), ("b", 2)], [("a", 1)], []),
    ODD: (INNER, {ODD: 1, "tags": ["a"]}, {ODD: 9}, {ODD: 2}, {ODD: 3}),
}


def every_type(altered=None):
    def values(name, kind, low, high, usual, other):
        return pa.array([low, high, other if name == altered else usual, None], kind)

    return pa.table({name: values(name, *about) for name, about in COLUMNS.items()})


def differences(report):
    return {d.get("column"): d["message"] for d in report["differences"]}


@pytest.fixture
def snowflake():
    with Snowflake() as mock:
        yield mock


@pytest.fixture
def attach(lakemirror, snowflake, duckdb):
    """Sync a Delta table, and give Snowflake the rows of its mirror."""

    def sync(source, *flags):
        rows = duckdb.read(lakemirror.sync(source, "--readers", "duckdb", *flags).mirror)
        snowflake.attach(source.name.upper(), rows)
        return rows

    return sync


@pytest.fixture(scope="module")
def types(lakemirror, duckdb, tmp_path_factory):
    """A source, and the rows of its mirror."""
    table = DeltaRsTable(tmp_path_factory.mktemp("snowflake") / "types")
    table.append(every_type()[:1])
    table.append(every_type()[1:])
    return table.path, duckdb.read(lakemirror.sync(table.path, "--readers", "duckdb").mirror)


@pytest.mark.parametrize("fold", [str.upper, str], ids=["capitals", "as written"])
def test_every_type_agrees(lakemirror, snowflake, types, fold):
    source, rows = types
    snowflake.attach("TYPES", rows, fold)

    assert verify(lakemirror, snowflake, source)["notes"] == []
    assert len(snowflake.statements) == 2


@pytest.mark.parametrize("name", COLUMNS)
def test_one_altered_value_names_its_column(lakemirror, snowflake, types, name):
    snowflake.attach("TYPES", every_type(altered=name))

    report = verify(lakemirror, snowflake, types[0], expect="differs")

    assert differences(report).keys() == {f"{ODD}.{ODD}" if name == ODD else name}


def test_columns_that_are_wrongly_null(lakemirror, snowflake, types):
    source, rows = types
    snowflake.attach("TYPES", pa.table({f.name: pa.nulls(4, f.type) for f in rows.schema}))

    found = differences(verify(lakemirror, snowflake, source, expect="differs"))

    assert found.keys() == COLUMNS.keys() - {ODD} | {f"{ODD}.{ODD}", f"{ODD}.tags"}
    assert "the count is 0 in Snowflake and 3 in the source" in found["list"]


def test_deleted_rows_partitions_and_an_added_column(lakemirror, snowflake, attach, handwritten):
    columns = [column("id", "long"), column("region", "string"), column("added", "long")]
    ids = pa.table({"id": range(5)})
    holed = handwritten.file(ids, partition={"region": "north"})
    handwritten.commit(
        protocol("deletionVectors"),
        handwritten.metadata(*columns, partition_by=["region"]),
        changed(holed, deletionVector=handwritten.vector([0, 3])),
        handwritten.file(ids.append_column("added", ids["id"]), partition={"region": None}),
    )
    assert len(attach(handwritten.path)) == 8

    assert verify(lakemirror, snowflake, handwritten.path)["rows"] == 8


def test_a_tampered_mirror(lakemirror, snowflake, duckdb, attach, delta_rs_table):
    delta_rs_table.append(people(0, 6))
    attach(delta_rs_table.path)
    mirror = delta_rs_table.path / "_iceberg"
    head = mirror / "metadata/v1.metadata.json"
    head.write_text(head.read_text().replace('[\\"name\\"]', '[\\"lost\\"]'))
    rows = duckdb.read(mirror)
    snowflake.attach("TABLE", rows)

    report = verify(lakemirror, snowflake, delta_rs_table.path, expect="differs")

    by_snowflake = [d for d in report["differences"] if d["aspect"] == "rows"]
    misread = [name for name in rows.column_names if rows[name] != people(0, 6)[name]]
    assert "name" in misread
    assert [difference["column"] for difference in by_snowflake] == misread


def test_a_table_that_was_not_refreshed(lakemirror, snowflake, attach, delta_rs_table):
    delta_rs_table.append(people(0, 6))
    attach(delta_rs_table.path)
    delta_rs_table.append(people(6, 9))
    verify(lakemirror, snowflake, delta_rs_table.path, expect="behind")
    lakemirror.sync(delta_rs_table.path)

    report = verify(lakemirror, snowflake, delta_rs_table.path, expect="differs")

    assert differences(report) == {None: "the row count is 6 in Snowflake and 9 in the source"}
    assert "REFRESH" in report["notes"][0]


def test_other_columns(lakemirror, snowflake, attach, delta_rs_table):
    delta_rs_table.append(people(0, 2))
    attach(delta_rs_table.path)
    snowflake.attach("TABLE", pa.table({"id": ["0", "1"], "name": ["n0", "n1"], "old": [1, 2]}))

    assert differences(verify(lakemirror, snowflake, delta_rs_table.path, expect="differs")) == {
        "id": "column id is VARCHAR(134217728) in Snowflake and long in the source",
        "region": "column region is missing in Snowflake",
        "OLD": "column OLD is only in Snowflake",
    }


def test_an_empty_table_with_an_excluded_column(lakemirror, snowflake, attach, delta_rs_table):
    delta_rs_table.append(every_type()[:0])
    attach(delta_rs_table.path, "--exclude-column", "text")

    assert verify(lakemirror, snowflake, delta_rs_table.path)["rows"] == 0


def test_a_sum_that_would_overflow(lakemirror, snowflake, attach, delta_rs_table):
    huge = pa.array([Decimal(10**38 - 1)] * 3, pa.decimal128(38, 0))
    delta_rs_table.append(pa.table({"exact": huge, "float": [1.7976931348623157e308] * 3}))
    attach(delta_rs_table.path)

    notes = verify(lakemirror, snowflake, delta_rs_table.path)["notes"]

    assert [note.split(" was not")[0] for note in notes] == [
        "the sum of column exact",
        "the sum of column float",
    ]


def test_a_wide_table_takes_several_statements(lakemirror, snowflake, attach, delta_rs_table):
    delta_rs_table.append(pa.table({f"c{i}": [i] for i in range(201)}))
    rows = attach(delta_rs_table.path)
    snowflake.attach("TABLE", rows.set_column(200, "c200", [[0]]))

    report = verify(lakemirror, snowflake, delta_rs_table.path, expect="differs")

    assert (differences(report).keys(), len(snowflake.statements)) == ({"c200"}, 3)


def test_an_iceberg_source_with_times_and_names_alike(lakemirror, snowflake, tmp_path):
    fields = [("at", TimeType()), ("id", LongType()), ("ID", LongType())]
    schema = Schema(*(NestedField(i, *field) for i, field in enumerate(fields, 1)))
    rows = pa.table({"at": [time(0, 0, 0, 1), time(23, 59)], "id": [1, 2], "ID": [3, 4]})
    PlainIceberg(tmp_path, schema).table.append(rows)
    lakemirror.sync(tmp_path, "--to", "iceberg")
    snowflake.attach("T", rows.select(["ID", "id", "at"]), str)

    verify(lakemirror, snowflake, tmp_path, {"token": TOKEN, "table": "t"}, "--to", "iceberg")

    assert len(snowflake.statements) == 2


def test_a_delta_mirror(lakemirror, snowflake, tmp_path):
    PlainIceberg(tmp_path / "people").table.append(people(0, 6))
    mirror = lakemirror.sync(tmp_path / "people").mirror
    snowflake.attach("PEOPLE", DeltaRsTable(mirror).rows().cast(people(0, 1).schema))

    assert verify(lakemirror, snowflake, tmp_path / "people")["rows"] == 6
