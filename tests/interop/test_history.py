"""Following a table from commit to commit."""

from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa

from harness.delta_rs import people
from harness.files import expire_log
from harness.handwritten import changed, column, protocol
from harness.iceberg_metadata import head, snapshots


def test_one_snapshot_per_commit(lakemirror, readers, delta_rs_table):
    table = delta_rs_table
    table.append(people(0, 6), partition_by=["region"])
    lakemirror.sync(table.path)
    table.append(people(6, 12))
    table.delete("region = 'r0'")
    table.open().optimize.compact()
    table.open().update({"name": "'updated'"}, predicate="id = 4")
    table.open().restore(1)

    report = lakemirror.sync(table.path)

    assert (report["position"], report["commits"]) == ("5", 5)
    history = snapshots(report.mirror)
    operations = [snapshot["summary"]["operation"] for snapshot in history.values()]
    assert operations == ["append", "append", "delete", "replace", "overwrite", "overwrite"]
    for version, snapshot in history.items():
        readers.assert_rows(report.mirror, table.rows(version), snapshot=snapshot["snapshot-id"])


def test_history_all_starts_at_the_oldest_readable_version(
    lakemirror, quick_readers, delta_rs_table
):
    table = delta_rs_table
    for start in range(4):
        table.append(people(start, start + 1))
        if start == 1:
            table.checkpoint()
    expire_log(table.path)

    mirror = lakemirror.sync(table.path, "--history", "all").mirror

    assert list(snapshots(mirror)) == [1, 2, 3]
    for version, snapshot in snapshots(mirror).items():
        quick_readers.assert_rows(mirror, people(0, version + 1), snapshot=snapshot["snapshot-id"])


def test_an_empty_table_fills_and_empties(lakemirror, readers, delta_rs_table):
    table = delta_rs_table
    table.append(people(0, 3).slice(0, 0))
    readers.assert_rows(lakemirror.sync(table.path).mirror, people(0, 0))

    table.append(people(0, 3))
    readers.assert_rows(lakemirror.sync(table.path).mirror, people(0, 3))

    table.delete("true")
    readers.assert_rows(lakemirror.sync(table.path).mirror, people(0, 0))


def test_added_columns_are_null_in_older_rows(lakemirror, readers, delta_rs_table):
    table = delta_rs_table
    table.append(pa.table({"id": [1], "point": [{"x": 1}]}))
    lakemirror.sync(table.path)
    wider = pa.table({"id": [2], "point": [{"x": 2, "y": 0.5}], "tags": [["a"]], "note": ["new"]})
    table.append(wider, schema_mode="merge")

    mirror = lakemirror.sync(table.path).mirror

    readers.assert_rows(mirror, table.rows(), ["note IS NULL", "point.y = 0.5"])
    readers.assert_rows(mirror, table.rows(0), snapshot=snapshots(mirror)[0]["snapshot-id"])


def test_a_log_that_expired_past_the_mirror(lakemirror, readers, delta_rs_table):
    table = delta_rs_table
    table.append(people(0, 6), partition_by=["region"])
    before = head(lakemirror.sync(table.path).mirror)
    table.delete("region = 'r0'")
    table.append(people(6, 9))
    table.overwrite(people(7, 8), predicate="region = 'r1'")
    table.checkpoint()
    expire_log(table.path)
    table.append(people(9, 12))

    report = lakemirror.sync(table.path)

    assert report["position"] == "4"
    readers.assert_rows(report.mirror, table.rows(), ["region = 'r0'"])
    assert head(report.mirror)["table-uuid"] == before["table-uuid"]
    readers.assert_rows(report.mirror, people(0, 6), snapshot=before["current-snapshot-id"])


def test_a_file_added_again_is_not_doubled(lakemirror, readers, handwritten):
    rows = pa.table({"id": [1, 2]})
    add = handwritten.file(rows)
    handwritten.commit(protocol(), handwritten.metadata(column("id", "long")), add)
    lakemirror.sync(handwritten.path)
    handwritten.commit(changed(add, dataChange=False))

    readers.assert_rows(lakemirror.sync(handwritten.path).mirror, rows)


def test_snapshots_take_in_commit_timestamps(lakemirror, handwritten):
    table = handwritten
    times = [1_700_000_000_000, 1_700_000_060_000]
    table.commit(
        {"commitInfo": {"inCommitTimestamp": times[0]}},
        protocol(writer_only=["inCommitTimestamp"]),
        table.metadata(column("id", "long"), properties={"delta.enableInCommitTimestamps": "true"}),
    )
    table.commit({"commitInfo": {"inCommitTimestamp": times[1]}}, table.file(pa.table({"id": [1]})))

    mirror = lakemirror.sync(table.path, "--history", "all").mirror

    assert [snapshot["timestamp-ms"] for snapshot in snapshots(mirror).values()] == times


def test_racing_syncs_mirror_each_commit_once(lakemirror, quick_readers, delta_rs_table):
    table = delta_rs_table
    table.append(people(0, 1))
    mirror = lakemirror.sync(table.path).mirror
    for start in range(1, 10):
        table.append(people(start, start + 1))

    with ThreadPoolExecutor(4) as pool:
        runs = list(pool.map(lambda _: lakemirror.run("sync", table.path), range(4)))

    assert [run.returncode for run in runs] == [0] * 4, [run.stderr for run in runs]
    assert list(snapshots(mirror)) == list(range(10))
    quick_readers.assert_rows(mirror, people(0, 10))
