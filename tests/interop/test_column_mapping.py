"""Columns whose names in the files are not their names in the table."""

import pyarrow as pa
import pytest

from harness.handwritten import field_with_id, mapped, protocol

ROWS = (
    "SELECT int(id) id, named_struct('x', int(id), 'y', 'y' || id) point, 'n' || id name, "
    "'r' || id % 2 region FROM range({}, {})"
)


@pytest.mark.parametrize("mode", ["name", "id"])
def test_rename_drop_and_add_again(lakemirror, readers, spark_table, tmp_path, mode):
    table = spark_table
    table.sql(
        "CREATE TABLE $t USING delta PARTITIONED BY (region) "
        f"TBLPROPERTIES ('delta.columnMapping.mode' = '{mode}') AS {ROWS.format(0, 4)}"
    )
    readers.assert_rows(lakemirror.sync(table.path).mirror, table.rows())

    table.sql(
        "ALTER TABLE $t RENAME COLUMN region TO zone",
        "ALTER TABLE $t RENAME COLUMN point.x TO east",
        "ALTER TABLE $t DROP COLUMN name",
        "ALTER TABLE $t ADD COLUMN name STRING AFTER point",
        f"INSERT INTO $t {ROWS.format(4, 8)}",
    )
    followed = lakemirror.sync(table.path).mirror
    fresh = lakemirror.sync(table.path, "--target", tmp_path / "fresh").mirror

    expected = table.rows()
    assert expected["name"].null_count == 4
    for mirror in (followed, fresh):
        readers.assert_rows(mirror, expected, ["zone = 'r1'", "point.east > 2", "name IS NULL"])


def test_mapping_enabled_on_a_table_with_rows(lakemirror, readers, spark_table):
    spark_table.sql(f"CREATE TABLE $t USING delta AS {ROWS.format(0, 4)}")
    lakemirror.sync(spark_table.path)
    spark_table.sql(
        "ALTER TABLE $t SET TBLPROPERTIES ('delta.columnMapping.mode' = 'name')",
        "ALTER TABLE $t RENAME COLUMN name TO label",
        f"INSERT INTO $t {ROWS.format(4, 8)}",
    )

    mirror = lakemirror.sync(spark_table.path).mirror

    readers.assert_rows(mirror, spark_table.rows(), ["label = 'n1'", "label = 'n5'"])


def test_lists_and_maps_under_iceberg_compatibility(lakemirror, readers, spark_table):
    spark_table.sql(
        "CREATE TABLE $t USING delta TBLPROPERTIES ('delta.columnMapping.mode' = 'name', "
        "'delta.enableIcebergCompatV2' = true) AS SELECT id, array(id, NULL) list, "
        "map('k', named_struct('l', array(id))) nested FROM range(3)"
    )

    report = lakemirror.sync(spark_table.path)

    assert report["findings"] == []
    readers.assert_rows(report.mirror, spark_table.rows())


def test_id_mode_follows_ids_and_not_names(lakemirror, readers, handwritten):
    table = handwritten
    swapped = pa.schema([field_with_id("b", pa.int64(), 1), field_with_id("a", pa.int64(), 2)])
    columns = mapped("a", "long", 1), mapped("b", "long", 2)
    table.commit(
        protocol("columnMapping"),
        table.metadata(*columns, properties={"delta.columnMapping.mode": "id"}),
        table.file(pa.table([[1], [2]], schema=swapped)),
    )

    readers.assert_rows(lakemirror.sync(table.path).mirror, pa.table({"a": [1], "b": [2]}))


def test_id_mode_refuses_a_file_without_ids(lakemirror, handwritten):
    table = handwritten
    table.commit(
        protocol("columnMapping"),
        table.metadata(mapped("a", "long", 1), properties={"delta.columnMapping.mode": "id"}),
        table.file(pa.table({"a": [1]}), name="bare.parquet"),
    )

    assert "bare.parquet" in lakemirror.sync(table.path, expect="refused").refusal()
