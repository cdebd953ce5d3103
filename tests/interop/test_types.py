"""Column types: primitive, nested, widened and variant."""

import json
from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from harness.handwritten import column, protocol
from harness.iceberg_metadata import head
from harness.spark import configured


def test_primitive_types_from_spark(lakemirror, readers, spark_table):
    spark_table.sql(
        """CREATE TABLE $t USING delta AS FROM VALUES
        (true, -128Y, -32768S, int(-2147483648), -9223372036854775807L, -1.5F, -0.0D, -9.99BD,
            -12345678901234567890123456789.123456789BD, '', X'', DATE '1900-01-01',
            TIMESTAMP '1969-12-31 23:59:59.999999', TIMESTAMP_NTZ '1969-12-31 23:59:59.999999'),
        (false, 127Y, 32767S, 2147483647, 9223372036854775807L, 0.1F, 1E308D, 0.01BD,
            0.000000001BD, 'naïve 😀', X'00FF', DATE '9999-12-31',
            TIMESTAMP '2024-02-29 12:00:00.000001', TIMESTAMP_NTZ '2024-02-29 12:00:00.000001'),
        (NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL)
        AS v(flag, i8, i16, i32, i64, f32, f64, small, wide, text, bytes, day, instant, wall)
        SELECT *"""
    )

    mirror = lakemirror.sync(spark_table.path).mirror

    filters = [
        "i8 = -128 AND i16 < 0 AND i32 < 0",
        "i64 = 9223372036854775807",
        "f32 < -1.0",
        "small = 0.01",
        "text = 'naïve 😀'",
        "day > '9000-01-01'",
        "instant = '2024-02-29T12:00:00.000001+00:00'",
        "wall < '1970-01-01T00:00:00'",
        "bytes IS NULL",
    ]
    readers.assert_rows(mirror, spark_table.rows(), filters)
    types = {f["name"]: f["type"] for f in head(mirror)["schemas"][-1]["fields"]}
    assert (types["i8"], types["instant"], types["wall"]) == ("int", "timestamptz", "timestamp")


def test_types_from_delta_rs(lakemirror, readers, delta_rs_table):
    rows = pa.table(
        {
            "id": pa.array([1, 2], pa.int16()),
            "price": pa.array([Decimal("-1.25"), None], pa.decimal128(20, 2)),
            "day": [date(2024, 1, 1), None],
            "instant": [datetime(2024, 1, 1, 0, 0, 0, 999, UTC), None],
            "wall": [None, datetime(2024, 1, 1, 12)],
            "point": [{"x": 1.5, "tags": ["a", None]}, None],
            "grid": [[[1], [], None], []],
            "a b.c": ["odd name", None],
        }
    )
    delta_rs_table.append(rows)

    readers.assert_rows(lakemirror.sync(delta_rs_table.path).mirror, rows, ["id = 2"])


def test_nested_types(lakemirror, readers, spark_table):
    spark_table.sql(
        """CREATE TABLE $t USING delta AS FROM VALUES
        (1, named_struct('x', 1, 'inner', named_struct('y', 'a', 'list', array(1, NULL))),
            array('a', NULL), array(array(1), array(), NULL), map('a', 1, 'b', NULL),
            array(named_struct('k', 1, 'v', 'one'), NULL), map(1, named_struct('z', array(0.5D)))),
        (2, named_struct('x', 2, 'inner', NULL), array(), array(), map(), array(), map()),
        (3, NULL, NULL, NULL, NULL, array(NULL), map(2, NULL))
        AS v(id, point, tags, grid, counts, pairs, deep)
        SELECT *"""
    )

    mirror = lakemirror.sync(spark_table.path).mirror

    readers.assert_rows(mirror, spark_table.rows(), ["point.x = 2"])


def test_legacy_layouts(lakemirror, readers, spark_table):
    query = (
        "SELECT array('a', NULL) tags, array(array(1, NULL), NULL) grid, map('a', 1) counts, "
        "array(named_struct('k', 1), NULL) pairs, named_struct('two_level', array(1)) nested"
    )
    with configured(spark_table.spark, {"spark.sql.parquet.writeLegacyFormat": "true"}):
        spark_table.sql(f"CREATE TABLE $t USING delta AS {query}")

    readers.assert_rows(lakemirror.sync(spark_table.path).mirror, spark_table.rows())


def test_required_columns_stay_required(lakemirror, readers, delta_rs_table):
    schema = pa.schema([pa.field("id", pa.int64(), nullable=False), pa.field("note", pa.string())])
    rows = pa.table([[1, 2], ["a", None]], schema=schema)
    delta_rs_table.append(rows)

    mirror = lakemirror.sync(delta_rs_table.path).mirror

    readers.assert_rows(mirror, rows, ["note IS NULL"])
    assert [field["required"] for field in head(mirror)["schemas"][-1]["fields"]] == [True, False]


def test_widened_columns_read_their_narrow_files(lakemirror, readers, spark_table):
    spark_table.sql(
        "CREATE TABLE $t USING delta TBLPROPERTIES ('delta.enableTypeWidening' = true) AS "
        "SELECT int(id) n, float(id / 10) f, cast(id * 1.25 AS DECIMAL(5, 2)) d FROM range(1, 8)"
    )
    lakemirror.sync(spark_table.path)
    spark_table.sql(
        "ALTER TABLE $t ALTER COLUMN n TYPE BIGINT, f TYPE DOUBLE, d TYPE DECIMAL(22, 2)",
        "INSERT INTO $t VALUES (5000000000, 0.45D, 12345678901234567890.12)",
    )

    followed = lakemirror.sync(spark_table.path).mirror
    fresh = lakemirror.sync(spark_table.path, "--target", spark_table.path.parent / "fresh").mirror

    assert len(head(followed)["snapshots"]) == 3
    for mirror in (followed, fresh):
        readers.assert_rows(mirror, spark_table.rows(), ["n = 3", "f > 0.42", "d > 8.00"])


@pytest.mark.parametrize(
    ("narrow", "narrow_name", "wide_name"),
    [
        (pa.array([1], pa.int32()), "integer", "double"),
        (pa.array([Decimal("1.5")], pa.decimal128(5, 1)), "decimal(5,1)", "decimal(10,3)"),
    ],
    ids=["integer-to-double", "decimal-scale"],
)
def test_a_widening_that_iceberg_lacks_is_refused(
    lakemirror, handwritten, narrow, narrow_name, wide_name
):
    table = handwritten
    add = table.file(pa.table({"amount": narrow}))
    table.commit(protocol("typeWidening"), table.metadata(column("amount", narrow_name)), add)
    change = {"delta.typeChanges": [{"fromType": narrow_name, "toType": wide_name}]}
    table.commit(table.metadata(column("amount", wide_name, **change)))

    assert "amount" in lakemirror.sync(table.path, expect="refused").refusal()


@pytest.mark.parametrize("shredded", [False, True])
def test_variant(lakemirror, duckdb, spark, spark_table, shredded):
    documents = [{"n": 1, "tags": ["a", "b"]}, {"n": 2}, {"n": 3, "mixed": [1, True, None]}]
    values = ", ".join(f"({i}, '{json.dumps(document)}')" for i, document in enumerate(documents))
    spark_table.sql(
        f"CREATE TABLE $t USING delta TBLPROPERTIES ('delta.enableVariantShredding' = {shredded}) "
        f"AS SELECT id, parse_json(text) v FROM VALUES {values} AS documents(id, text)"
    )
    (file,) = spark_table.path.glob("*.parquet")
    assert ("typed_value" in str(pq.read_metadata(file).schema)) == shredded

    mirror = lakemirror.sync(spark_table.path).mirror

    assert head(mirror)["format-version"] == 3
    by_duckdb = duckdb.query("SELECT v::JSON v FROM iceberg_scan(?) ORDER BY id", str(mirror))
    loaded = spark.read.format("iceberg").load(str(mirror))
    by_spark = loaded.orderBy("id").selectExpr("to_json(v) v").toArrow()
    for found in (by_duckdb, by_spark):
        assert [json.loads(text) for text in found["v"].to_pylist()] == documents


def test_variant_is_refused_in_format_version_2(lakemirror, handwritten):
    handwritten.commit(protocol("variantType"), handwritten.metadata(column("payload", "variant")))

    report = lakemirror.sync(handwritten.path, "--format-version", 2, expect="refused")

    assert "payload" in report.refusal()
