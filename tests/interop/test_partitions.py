"""Partition values, which only the log holds, and the paths made of them."""

from datetime import UTC, datetime

import pyarrow as pa
import pytest

from harness.delta_rs import people
from harness.handwritten import column, protocol
from harness.iceberg_metadata import head


def test_every_partition_type(lakemirror, readers, spark_table):
    spark_table.sql(
        """CREATE TABLE $t USING delta
        PARTITIONED BY (flag, i8, i16, i32, i64, f32, f64, price, text, bytes, day, instant, wall)
        AS FROM VALUES
        (1, true, -128Y, -7S, -1, -5000000000L, 0.1F, -2.5D, -9.99BD, 'a', X'6162',
            DATE '1969-12-31', TIMESTAMP '1969-12-31 23:59:59.5', TIMESTAMP_NTZ '1969-01-01'),
        (2, false, 127Y, 7S, 1, 5000000000L, 1E10F, 1234.125D, 100.00BD, 'b', X'63',
            DATE '2024-02-29', TIMESTAMP '2024-02-29 12:00:00.000001',
            TIMESTAMP_NTZ '2024-02-29 12:00:00.000001'),
        (3, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL)
        AS v(id, flag, i8, i16, i32, i64, f32, f64, price, text, bytes, day, instant, wall)
        SELECT *"""
    )

    mirror = lakemirror.sync(spark_table.path).mirror

    filters = [
        "flag = true AND i8 = -128 AND i16 < 0 AND i32 < 0 AND i64 < 0",
        "f32 > 1.0 AND f64 > 0.0 AND price = 100.00 AND text = 'b'",
        "day = '1969-12-31' AND wall = '1969-01-01T00:00:00'",
        "instant = '2024-02-29T12:00:00.000001+00:00'",
        "day IS NULL",
    ]
    readers.assert_rows(mirror, spark_table.rows(), filters)


def test_values_that_paths_must_escape(lakemirror, readers, delta_rs_table):
    values = ["a b", "a%20b", "x=1/y+z:é", "it's", "50%", None]
    rows = pa.table({"id": range(len(values)), "part key": values, "tag": values})
    delta_rs_table.append(rows, partition_by=["part key", "tag"])

    mirror = lakemirror.sync(delta_rs_table.path).mirror

    readers.assert_rows(mirror, rows, ["tag = 'a b'", "tag = 'a%20b'", "tag IS NULL"])


def test_the_log_decides_and_not_the_directory(lakemirror, readers, handwritten):
    table = handwritten
    values = ["right", "__HIVE_DEFAULT_PARTITION__", None]
    adds = [
        table.file(pa.table({"id": [i]}), name=f"p=wrong/{i}.parquet", partition={"p": value})
        for i, value in enumerate(values)
    ]
    schema = table.metadata(column("id", "long"), column("p", "string"), partition_by=["p"])
    table.commit(protocol(), schema, *adds)

    mirror = lakemirror.sync(table.path).mirror

    expected = pa.table({"id": [0, 1, 2], "p": values})
    readers.assert_rows(mirror, expected, ["p = 'right'", "p IS NULL"])


def test_new_partition_columns(lakemirror, readers, delta_rs_table):
    table = delta_rs_table
    table.append(people(0, 6), partition_by=["region"])
    lakemirror.sync(table.path)

    for partition_by in (["name"], ["region", "name"], ["region"]):
        table.overwrite(people(4, 8), partition_by=partition_by, schema_mode="overwrite")
        mirror = lakemirror.sync(table.path).mirror

        readers.assert_rows(mirror, people(4, 8), ["region = 'r1' AND name = 'n7'"])


@pytest.fixture
def zoneless(handwritten):
    """A table whose timestamp partition values name no zone: one in winter, one in summer."""
    adds = [
        handwritten.file(
            pa.table({"id": [month]}), partition={"ts": f"2024-{month:02}-15 12:00:00"}
        )
        for month in (1, 7)
    ]
    columns = column("id", "long"), column("ts", "timestamp")
    handwritten.commit(protocol(), handwritten.metadata(*columns, partition_by=["ts"]), *adds)
    return handwritten


def test_a_zoneless_timestamp_needs_a_zone(lakemirror, zoneless):
    assert "--partition-timezone" in lakemirror.sync(zoneless.path, expect="refused").refusal()


def test_the_partition_timezone_applies_and_is_inherited(lakemirror, readers, zoneless):
    lakemirror.sync(zoneless.path, "--partition-timezone", "Europe/Berlin")
    zoneless.commit(zoneless.file(pa.table({"id": [12]}), partition={"ts": "2024-12-15 12:00:00"}))

    mirror = lakemirror.sync(zoneless.path).mirror

    instants = [datetime(2024, m, 15, hour, tzinfo=UTC) for m, hour in ((1, 11), (7, 10), (12, 11))]
    expected = pa.table({"id": [1, 7, 12], "ts": instants})
    readers.assert_rows(mirror, expected, ["ts = '2024-07-15T10:00:00+00:00'"])


def test_a_partition_field_has_its_avro_name(lakemirror, readers, handwritten):
    """iceberg-rust reads null for one whose name in the manifest's Avro schema is another."""
    schema = handwritten.metadata(column("id", "long"), column("p q", "long"), partition_by=["p q"])
    add = handwritten.file(pa.table({"id": [1]}), partition={"p q": "7"})
    handwritten.commit(protocol(), schema, add)

    mirror = lakemirror.sync(handwritten.path).mirror

    assert [field["name"] for field in head(mirror)["partition-specs"][0]["fields"]] == ["p_x20q"]
    readers.assert_rows(mirror, pa.table({"id": [1], "p q": [7]}))
