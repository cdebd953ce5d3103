"""Bounds must never hide a row, and must let readers skip the files that they skip in Delta."""

from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa
import pytest

from harness.files import actions
from harness.handwritten import changed, column, protocol, removal


def test_bounds_that_spark_cuts_or_rounds(lakemirror, readers, spark_table):
    spark_table.sql(
        """CREATE TABLE $t USING delta PARTITIONED BY (id) AS FROM VALUES
        (1, -0.0D, 1.5BD, repeat('z', 40) || 'é', TIMESTAMP '2024-01-01 00:00:00.000999', 1),
        (2, double('NaN'), 12345678901234567890123456789.123456789BD, repeat('😀', 33), NULL, NULL),
        (2, 2D, 0.000000001BD, '', TIMESTAMP '1969-12-31 23:59:59.999999', -7),
        (3, double('Infinity'), NULL, NULL, NULL, NULL)
        AS v(id, x, wide, text, ts, n)
        SELECT id, x, wide, text, ts, if(id = 3, NULL, named_struct('n', n)) nested"""
    )

    mirror = lakemirror.sync(spark_table.path).mirror

    filters = [
        "x = 2.0",
        "wide = 12345678901234567890123456789.123456789",
        f"text = '{'z' * 40}é'",
        f"text = '{'😀' * 33}'",
        "text = ''",
        "ts = '2024-01-01T00:00:00.000999+00:00'",
        "ts = '1969-12-31T23:59:59.999999+00:00'",
        "nested.n = -7",
        "ts IS NULL",
    ]
    readers.assert_rows(mirror, spark_table.rows(), filters)


@pytest.mark.parametrize(
    ("kind", "value", "logged", "where"),
    [
        pytest.param(
            "timestamp",
            pa.array([datetime(2024, 1, 1, 0, 0, 0, 123456, UTC)]),
            "2024-01-01T02:00:00.123+02:00",
            "c = '2024-01-01T00:00:00.123456+00:00'",
            id="timestamp-with-offset",
        ),
        pytest.param("string", pa.array(["abcé"]), "abc\x7f", "c = 'abcé'", id="tie-breaker"),
        pytest.param(
            "string", pa.array(["x" * 50]), "x" * 32, f"c = '{'x' * 50}'", id="bare-prefix"
        ),
        pytest.param(
            "decimal(20,0)",
            pa.array([Decimal(2**60 + 1)], pa.decimal128(20, 0)),
            float(2**60),
            f"c = {2**60 + 1}",
            id="decimal-through-a-double",
        ),
    ],
)
def test_a_maximum_below_the_real_one(lakemirror, readers, handwritten, kind, value, logged, where):
    rows = pa.table({"c": value})
    lowest = {"c": "" if kind == "string" else logged}
    add = handwritten.file(rows, stats={"minValues": lowest, "maxValues": {"c": logged}})
    handwritten.commit(protocol(), handwritten.metadata(column("c", kind)), add)

    readers.assert_rows(lakemirror.sync(handwritten.path).mirror, rows, [where])


def test_a_file_without_statistics(lakemirror, readers, handwritten):
    rows = pa.table({"id": [1, None, 3]})
    add = changed(handwritten.file(rows), stats=None)
    handwritten.commit(protocol(), handwritten.metadata(column("id", "long")), add)

    readers.assert_rows(lakemirror.sync(handwritten.path).mirror, rows, ["id = 3", "id IS NULL"])


def test_aggregates_ignore_the_bounds_of_deleted_rows(lakemirror, duckdb, spark, handwritten):
    """Engines answer MIN, MAX and COUNT from metadata where they trust it."""
    bounds = {"minValues": {"id": 0}, "maxValues": {"id": 9}, "nullCount": {"id": 0}}
    add = handwritten.file(pa.table({"id": range(10)}), stats=bounds)
    handwritten.commit(protocol("deletionVectors"), handwritten.metadata(column("id", "long")), add)
    handwritten.commit(removal(add), changed(add, deletionVector=handwritten.vector([0, 9])))

    mirror = lakemirror.sync(handwritten.path).mirror

    aggregates = ["min(id) low", "max(id) high", "count(*) n"]
    by_duckdb = duckdb.query(f"SELECT {', '.join(aggregates)} FROM iceberg_scan(?)", str(mirror))
    by_spark = spark.read.format("iceberg").load(str(mirror)).selectExpr(*aggregates).toArrow()
    assert by_duckdb.to_pylist() == by_spark.to_pylist() == [{"low": 1, "high": 8, "n": 8}]


def test_spark_does_not_answer_with_a_widened_bound(lakemirror, spark, delta_rs_table):
    delta_rs_table.append(pa.table({"ts": [datetime(2024, 1, 1, 0, 0, 0, 500, UTC)]}))

    mirror = lakemirror.sync(delta_rs_table.path).mirror

    highest = spark.read.format("iceberg").load(str(mirror)).selectExpr("max(ts) ts").toArrow()
    assert highest["ts"].to_pylist() == [datetime(2024, 1, 1, 0, 0, 0, 500, UTC)]


def test_readers_skip_files(lakemirror, readers, delta_rs_table):
    """A reader that opened the other files would fail, since they are gone."""
    table = delta_rs_table
    for n in (1, 2, 3):
        row = {
            "part": f"p{n}",
            "id": n,
            "x": n + 0.5,
            "price": Decimal(f"{n}0.25"),
            "text": f"t{n}",
            "day": date(2024, 1, n),
            "ts": datetime(2024, 1, n, tzinfo=UTC),
            "nested": {"n": n},
        }
        table.append(pa.Table.from_pylist([row]), partition_by=["part"])
    rows = table.rows()
    mirror = lakemirror.sync(table.path).mirror

    for version in (0, 2):
        (add,) = actions(table.path, version, "add")
        (table.path / add["path"]).unlink()

    for where in (
        "part = 'p2'",
        "id = 2",
        "x = 2.5",
        "price = 20.25",
        "text = 't2'",
        "day = '2024-01-02'",
        "ts = '2024-01-02T00:00:00+00:00'",
    ):
        readers.assert_matching(mirror, rows, where)
    readers.only("pyiceberg", "spark").assert_matching(mirror, rows, "nested.n = 2")
