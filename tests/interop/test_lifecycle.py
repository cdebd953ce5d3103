"""A mirror's life: restarts, replaced sources, refused versions and other writers."""

import shutil

import pyarrow as pa
import pytest

from harness.delta_rs import people
from harness.files import contents
from harness.handwritten import column, protocol, removal
from harness.iceberg_metadata import head, snapshots


def assert_restarted(before, after):
    """Catalogs and Snowflake follow only a child of the old head, under the same uuid."""
    assert after["table-uuid"] == before["table-uuid"]
    assert after["last-sequence-number"] > before["last-sequence-number"]
    (snapshot,) = after["snapshots"]
    assert snapshot["parent-snapshot-id"] == before["current-snapshot-id"]


def test_create_or_replace_restarts(lakemirror, readers, spark_table):
    spark_table.sql("CREATE TABLE $t USING delta AS SELECT id, 'n' || id name FROM range(4)")
    before = head(lakemirror.sync(spark_table.path).mirror)
    spark_table.sql(
        "CREATE OR REPLACE TABLE $t USING delta PARTITIONED BY (kind) AS "
        "SELECT id * 10 name, 'i' || id id, id % 2 kind FROM range(4)"
    )

    mirror = lakemirror.sync(spark_table.path).mirror

    readers.assert_rows(mirror, spark_table.rows(), ["name = 20", "kind = 1"])
    assert_restarted(before, head(mirror))


def test_an_overwritten_schema_restarts(lakemirror, readers, delta_rs_table):
    table = delta_rs_table
    table.append(people(0, 4), partition_by=["region"])
    before = head(lakemirror.sync(table.path).mirror)
    rows = pa.table({"id": ["a", "b"], "name": [{"first": "x"}, None], "region": [1, 2]})
    table.overwrite(rows, schema_mode="overwrite", partition_by=["region"])

    mirror = lakemirror.sync(table.path).mirror

    readers.assert_rows(mirror, rows, ["id = 'b'", "region = 1"])
    assert_restarted(before, head(mirror))


@pytest.mark.parametrize("commits", [1, 2, 3], ids=["shorter-log", "as-long", "longer-log"])
def test_a_replaced_source_needs_rebuild(lakemirror, quick_readers, delta_rs_table, commits):
    table = delta_rs_table
    table.append(people(0, 2))
    table.append(people(2, 4))
    mirror = lakemirror.sync(table.path).mirror
    before = head(mirror)
    shutil.rmtree(table.path / "_delta_log")
    for start in range(100, 100 + commits):
        table.append(people(start, start + 1))

    assert "--rebuild" in lakemirror.sync(table.path, expect="refused").refusal()
    quick_readers.assert_rows(mirror, people(0, 4))

    lakemirror.sync(table.path, "--rebuild")
    quick_readers.assert_rows(mirror, people(100, 100 + commits))
    assert_restarted(before, head(mirror))


def test_a_refused_version_is_passed_by_a_later_one(lakemirror, readers, handwritten):
    table = handwritten
    narrow = table.file(pa.table({"n": pa.array([1], pa.int32())}))
    table.commit(protocol("typeWidening"), table.metadata(column("n", "integer")), narrow)
    mirror = lakemirror.sync(table.path).mirror
    change = {"delta.typeChanges": [{"fromType": "integer", "toType": "double"}]}
    table.commit(table.metadata(column("n", "double", **change)))

    lakemirror.sync(table.path, expect="refused")
    readers.assert_rows(mirror, pa.table({"n": [1]}))

    table.commit(removal(narrow), table.file(pa.table({"n": [1.5]})))
    assert lakemirror.sync(table.path)["position"] == "2"
    readers.assert_rows(mirror, pa.table({"n": [1.5]}))
    assert 1 not in snapshots(mirror)


@pytest.mark.parametrize(
    "action",
    [
        protocol("teleportation"),
        protocol(writer_only=["teleportation"]),
        protocol("catalogManaged"),
    ],
    ids=["unknown-to-readers", "unknown-to-writers", "catalog-managed"],
)
def test_a_feature_is_refused_by_name(lakemirror, quick_readers, handwritten, action):
    table = handwritten
    rows = pa.table({"id": [1]})
    table.commit(protocol(), table.metadata(column("id", "long")), table.file(rows))
    mirror = lakemirror.sync(table.path).mirror
    table.commit(action, table.file(rows))

    report = lakemirror.sync(table.path, expect="refused")

    assert action["protocol"]["writerFeatures"][0] in report.refusal()
    quick_readers.assert_rows(mirror, rows)


def test_a_foreign_commit_stops_the_sync(lakemirror, readers, spark, delta_rs_table):
    table = delta_rs_table
    table.append(people(0, 3))
    mirror = lakemirror.sync(table.path).mirror
    spark.sql("SELECT 9L id, 'n9' name, 'r0' region").write.save(str(mirror), "iceberg", "append")
    table.append(people(3, 6))
    before = contents(mirror)

    report = lakemirror.sync(table.path, expect="refused")

    assert "--rebuild" in report.finding("foreign-commit")["remedy"]
    assert contents(mirror) == before

    lakemirror.sync(table.path, "--rebuild")
    readers.assert_rows(mirror, people(0, 6))


@pytest.mark.parametrize("hint", ["1", "", None], ids=["stale", "empty", "absent"])
def test_the_version_hint_is_repaired(lakemirror, quick_readers, delta_rs_table, hint):
    table = delta_rs_table
    for start in (0, 3):
        table.append(people(start, start + 3))
        mirror = lakemirror.sync(table.path).mirror
    file = mirror / "metadata/version-hint.text"
    file.unlink()
    if hint is not None:
        file.write_text(hint)

    lakemirror.sync(table.path, expect="up-to-date")

    quick_readers.assert_rows(mirror, people(0, 6))


def test_vacuum_of_the_source_spares_the_mirror(lakemirror, quick_readers, orders):
    table = orders
    expected = table.rows()
    mirror = lakemirror.sync(table.path).mirror
    stray = table.path / "stray.parquet"
    stray.touch()

    table.open().vacuum(0, dry_run=False, enforce_retention_duration=False, full=True)

    assert not stray.exists()
    quick_readers.assert_rows(mirror, expected)
