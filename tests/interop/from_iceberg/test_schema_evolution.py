"""Columns that are added, dropped, renamed and promoted, and files that have no field ids."""

import pyarrow.parquet as pq

from harness.delta_rs import people
from harness.files import actions

WITHOUT_DUCKDB = ["--readers", "delta-rs,spark"]


def test_an_added_and_a_dropped_column(assert_mirrored, iceberg):
    iceberg.create()
    iceberg.insert(0, 3)
    assert_mirrored()

    iceberg.sql(
        "ALTER TABLE $t ADD COLUMN nested struct<tags: array<string>, counts: map<string, int>>",
        "ALTER TABLE $t ADD COLUMN score int FIRST",
        "ALTER TABLE $t DROP COLUMN name",
        "INSERT INTO $t VALUES (5, 3, 'r0', struct(array('a', NULL), map('k', 1)))",
    )
    assert_mirrored("score = 5", "score IS NULL")


def test_a_rename(lakemirror, assert_mirrored, delta_readers, iceberg):
    """Every reader is right until a file has the new name."""
    iceberg.create()
    iceberg.insert(0, 3)
    assert_mirrored()
    assert actions(iceberg.path, 0, "protocol")[0]["minReaderVersion"] == 1

    iceberg.sql("ALTER TABLE $t RENAME COLUMN name TO title")
    assert_mirrored("title = 'n1'", readers=delta_readers)

    iceberg.insert(3, 6)
    assert "column-name-differs" in lakemirror.sync(iceberg.path, expect="refused").codes
    others = delta_readers.only("delta-rs", "spark")
    assert_mirrored("title > 'n1'", readers=others, flags=WITHOUT_DUCKDB)


def test_a_column_that_is_dropped_and_added_again(assert_mirrored, delta_readers, iceberg):
    iceberg.create()
    iceberg.insert(0, 3)
    assert_mirrored()

    iceberg.sql("ALTER TABLE $t DROP COLUMN region", "ALTER TABLE $t ADD COLUMN region string")
    assert_mirrored("region IS NULL")

    iceberg.insert(3, 6)
    others = delta_readers.only("delta-rs", "spark")
    assert_mirrored("region IS NULL", "region = 'r1'", readers=others, flags=WITHOUT_DUCKDB)


def test_promotions(assert_mirrored, delta_readers, iceberg):
    iceberg.create("id int, amount decimal(5, 2)")
    iceberg.sql("INSERT INTO $t VALUES (-1, -1.25), (2, 999.99)")
    assert_mirrored()

    iceberg.sql(
        "ALTER TABLE $t ALTER COLUMN id TYPE bigint",
        "ALTER TABLE $t ALTER COLUMN amount TYPE decimal(20, 2)",
        "INSERT INTO $t VALUES (5000000000, 123456789012.34)",
    )
    assert_mirrored("id < 0", "id > 1 AND amount > 5", readers=delta_readers)


def test_name_mapped_files(assert_mirrored, delta_readers, iceberg):
    """Imported files have neither field ids nor the partition column."""
    imported = iceberg.path / "imported"
    iceberg.create("id bigint, name string, region string", "region")
    pq.write_to_dataset(people(0, 6), imported, ["region"])
    iceberg.sql(f"CALL $system.add_files('db.source', '`parquet`.`{imported}`')")
    assert_mirrored("region = 'r1'", "name = 'n2'", ids=list(range(6)))

    iceberg.insert(6, 9)
    iceberg.sql("DELETE FROM $t WHERE id = 1", "ALTER TABLE $t RENAME COLUMN id TO number")
    assert_mirrored("region = 'r1' AND number > 0", readers=delta_readers)
