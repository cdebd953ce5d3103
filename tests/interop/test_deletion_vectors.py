"""Deleted rows never come back: as position deletes in v2, and as Puffin vectors in v3."""

import pyarrow as pa
import pytest

from harness.delta_rs import DeltaRsTable
from harness.files import actions, replay, writer_into
from harness.handwritten import changed, column, protocol, removal
from harness.iceberg_metadata import delete_files, snapshots
from harness.spark import SparkTable

pytestmark = pytest.mark.parametrize("format_version", [2, 3])


@pytest.fixture(scope="module")
def history(spark, tmp_path_factory):
    """A table's path and its rows at each version. Its files have Spark's hidden columns too."""
    table = SparkTable(spark, tmp_path_factory.mktemp("vectors") / "table")
    statements = [
        "CREATE TABLE $t USING delta PARTITIONED BY (region) TBLPROPERTIES ("
        "'delta.enableDeletionVectors' = true, 'delta.enableChangeDataFeed' = true, "
        "'delta.enableRowTracking' = true) "
        "AS SELECT id, 'n' || id name, 'r' || id % 2 region FROM range(20)",
        "DELETE FROM $t WHERE id IN (0, 5)",
        "UPDATE $t SET name = 'updated' WHERE id IN (6, 19)",
        "RESTORE $t TO VERSION AS OF 1",
        "REORG TABLE $t APPLY (PURGE)",
        "RESTORE $t TO VERSION AS OF 2",
        "RESTORE $t TO VERSION AS OF 0",
    ]
    table.sql(*statements)
    assert all("deletionVector" in add for add in actions(table.path, 1, "add"))
    return table.path, [table.rows(version) for version in range(len(statements))]


def test_each_version_as_it_is_written(lakemirror, readers, history, tmp_path, format_version):
    path, rows = history

    for version in replay(path, writer_into(tmp_path)):
        mirror = lakemirror.sync(tmp_path, "--format-version", format_version).mirror

        readers.assert_rows(mirror, rows[version], ["region = 'r0' AND id < 8"])

    assert delete_files(mirror) == []


def test_time_travel_over_all_versions(lakemirror, readers, history, tmp_path, format_version):
    path, rows = history
    flags = ["--format-version", format_version, "--history", "all", "--target", tmp_path / "m"]

    mirror = lakemirror.sync(path, *flags).mirror

    assert list(snapshots(mirror)) == list(range(len(rows)))
    for version, snapshot in snapshots(mirror).items():
        readers.assert_rows(mirror, rows[version], snapshot=snapshot["snapshot-id"])


def with_one_file(table, count):
    """Commit ids 0 to `count`, in which a row's id is its position. Returns the `add`."""
    add = table.file(pa.table({"id": range(count)}), row_group_size=30_000)
    table.commit(protocol("deletionVectors"), table.metadata(column("id", "long")), add)
    return add


@pytest.mark.parametrize("inline", [False, True], ids=["in-a-file", "inline"])
def test_a_vector_grows_and_shrinks(lakemirror, readers, handwritten, format_version, inline):
    live = with_one_file(handwritten, 10)

    for deleted in ({3}, {0, 3, 9}, {9}, set(range(10))):
        vector = handwritten.vector(deleted, inline=inline)
        previous, live = live, changed(live, deletionVector=vector)
        handwritten.commit(live, removal(previous))
        mirror = lakemirror.sync(handwritten.path, "--format-version", format_version).mirror

        expected = DeltaRsTable(handwritten.path).rows()
        assert set(expected["id"].to_pylist()) == set(range(10)) - deleted
        readers.assert_rows(mirror, expected)
        (file,) = delete_files(mirror)
        assert file.file_format.name == {2: "PARQUET", 3: "PUFFIN"}[format_version]
        assert file.record_count == len(deleted)


def test_a_vector_with_every_kind_of_container(lakemirror, readers, handwritten, format_version):
    """Roaring bitmaps hold each 65,536 positions as a run, a bitset or an array."""
    add = with_one_file(handwritten, 140_000)
    deleted = {*range(5, 65_536), *range(65_536, 131_072, 2), 131_080, 139_999}
    handwritten.commit(removal(add), changed(add, deletionVector=handwritten.vector(deleted)))

    mirror = lakemirror.sync(handwritten.path, "--format-version", format_version).mirror

    for reader in readers:
        found = sorted(reader.read(mirror)["id"].to_pylist())
        assert found == sorted(set(range(140_000)) - deleted), reader.name


def test_a_removed_file_takes_its_deletes_along(lakemirror, readers, handwritten, format_version):
    add = with_one_file(handwritten, 4)
    with_vector = changed(add, deletionVector=handwritten.vector([1]))
    handwritten.commit(removal(add), with_vector)
    lakemirror.sync(handwritten.path, "--format-version", format_version)
    handwritten.commit(removal(with_vector), handwritten.file(pa.table({"id": [10, 11]})))

    mirror = lakemirror.sync(handwritten.path).mirror

    readers.assert_rows(mirror, pa.table({"id": [10, 11]}))
    assert delete_files(mirror) == []
