"""`watch`, while a writer keeps changing the table."""

from harness.cli import repeated
from harness.delta_rs import DeltaRsTable, people
from harness.files import commit_file, replay

POLL = ["--poll-interval", "200ms"]


def test_from_s3_into_a_catalog(lakemirror, readers, minio, catalog, orders, tmp_path):
    """The main job. Spark's commits come first: they add a column and a deletion vector."""
    table = DeltaRsTable(minio.uri("sales/orders"), minio.storage_options())
    published = catalog.table("sales.orders")
    commits = replay(orders.path, lambda name, content: minio.put(f"sales/orders/{name}", content))
    next(commits)
    flags = [*published.flags, *repeated("--storage-option", minio.storage_options()), *POLL]

    def assert_followed():
        version = str(table.open().version())
        watcher.wait_for("synced", version)
        assert published.position() == version
        readers.assert_rows(published, table.rows(), ["region = 'eu'", "order_id > 6"])

    with lakemirror.watch(table.uri, *flags, output=tmp_path / "results") as watcher:
        assert_followed()
        for _ in commits:
            assert_followed()
        assert table.rows().num_rows == 9
        assert watcher.stop() == 0

    assert [report["position"] for report in watcher.reports()] == ["0", "1", "2", "3"]


def test_a_live_writer_on_s3(lakemirror, quick_readers, minio, catalog, tmp_path):
    """The same with delta-rs as the writer, and credentials from the environment."""
    table = DeltaRsTable(minio.uri("sales/people"), minio.storage_options())
    published = catalog.table("sales.people")
    table.append(people(0, 6), partition_by=["region"])
    changes = [
        lambda: table.append(people(6, 9)),
        lambda: table.delete("region = 'r0'"),
        lambda: table.append(people(9, 11).append_column("score", [[1, 2]]), schema_mode="merge"),
    ]
    cli = lakemirror.with_env({k.upper(): v for k, v in minio.storage_options().items()})

    with cli.watch(table.uri, *published.flags, *POLL, output=tmp_path / "results") as watcher:
        watcher.wait_for("synced", "0")
        for version, change in enumerate(changes, start=1):
            change()
            watcher.wait_for("synced", str(version))
            quick_readers.assert_rows(published, table.rows(), ["region = 'r1'"])
        assert watcher.stop() == 0


def test_file_events_on_local_disk(lakemirror, quick_readers, delta_rs_table, tmp_path):
    """The poll is too slow to be what finds these commits."""
    table = delta_rs_table
    table.append(people(0, 3))

    with lakemirror.watch(table.path, "--poll-interval", "1h", output=tmp_path / "out") as watcher:
        watcher.wait_for("synced", "0")
        for version in (1, 2, 3):
            table.append(people(3 * version, 3 * version + 3))
            watcher.wait_for("synced", str(version))
            quick_readers.assert_rows(table.path / "_iceberg", people(0, 3 * version + 3))
        assert watcher.stop() == 0

    assert [report["position"] for report in watcher.reports()] == ["0", "1", "2", "3"]


def test_watch_outlives_a_failure(lakemirror, quick_readers, delta_rs_table, tmp_path):
    table = delta_rs_table
    table.append(people(0, 3))
    table.append(people(3, 6))
    file = commit_file(table.path, 1)
    intact = file.read_bytes()
    file.write_bytes(intact[:-7])

    with lakemirror.watch(table.path, *POLL, output=tmp_path / "results") as watcher:
        watcher.wait_for("failed")
        file.write_bytes(intact)
        watcher.wait_for("synced", "1")

    quick_readers.assert_rows(table.path / "_iceberg", people(0, 6))
