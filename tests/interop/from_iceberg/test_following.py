"""`watch`, while a writer keeps changing an Iceberg table."""

import pytest

from harness.delta_rs import DeltaRsTable, people
from harness.rows import canonical


@pytest.mark.parametrize("source", ["followed.people", "starred.*"])
def test_a_table_in_a_rest_catalog(lakemirror, catalog, tmp_path, source):
    path = tmp_path / "people"
    table = catalog.table(source.replace("*", "people")).create(people(0, 3), path.as_uri())
    flags = ["--source-catalog", catalog.url, "--poll-interval", "200ms"]

    with lakemirror.watch(source, *flags, output=tmp_path / "results") as watcher:
        for stop in (3, 6, 9, 12):
            if stop > 3:
                table.append(people(stop - 3, stop))
            watcher.wait_for("synced", str(table.current_snapshot().snapshot_id))
            assert canonical(DeltaRsTable(path).rows()) == canonical(people(0, stop))
        assert watcher.stop() == 0

    assert [report["commits"] for report in watcher.reports()] == [1, 1, 1, 1]


def test_a_directory(lakemirror, quick_delta_readers, iceberg, tmp_path):
    """The poll is too slow to be what finds these commits."""
    iceberg.create()
    iceberg.append(people(0, 3))

    with lakemirror.watch(
        iceberg.path, "--poll-interval", "1h", output=tmp_path / "out"
    ) as watcher:
        watcher.wait_for("synced", iceberg.position())
        iceberg.append(people(3, 6))
        watcher.wait_for("synced", iceberg.position())
        quick_delta_readers.assert_rows(iceberg.path, people(0, 6))
        iceberg.delete_keys(people(0, 1).select(["id"]))
        watcher.wait_for("synced", iceberg.position())
        quick_delta_readers.assert_rows(iceberg.path, people(1, 6), ["id < 3"])
        assert watcher.stop() == 0
