"""Publishing to Iceberg's Java REST catalog."""

import uuid

import pyarrow as pa
import pytest

from harness.delta_rs import people
from harness.iceberg_metadata import head, snapshots
from harness.process import free_port


@pytest.fixture
def published(catalog):
    """A name in a namespace that does not exist yet."""
    return catalog.table(f"ns_{uuid.uuid4().hex}.people")


@pytest.mark.usefixtures("pyiceberg_reads_int96")
@pytest.mark.parametrize("format_version", [2, 3])
def test_a_first_publish(lakemirror, readers, published, orders, format_version):
    report = lakemirror.sync(orders.path, *published.flags, "--format-version", format_version)

    readers.assert_rows(published, orders.rows(), ["region = 'eu'"])
    loaded = published.load()
    assert str(loaded.metadata.table_uuid) == head(report.mirror)["table-uuid"]
    # The catalog may delete the file that it registered, so that is never one of the mirror's own.
    assert not loaded.metadata_location.rpartition("/")[2].startswith("v")


def test_the_catalog_follows_every_kind_of_change(lakemirror, readers, published, delta_rs_table):
    table = delta_rs_table
    wider = people(6, 9).append_column("score", [[0.5, None, 1.5]])
    retyped = pa.table({"id": ["a", "b"], "region": ["r0", "r1"]})
    changes = [
        lambda: table.append(people(0, 6), partition_by=["region"]),
        lambda: table.delete("region = 'r0'"),
        lambda: table.append(wider, schema_mode="merge"),
        lambda: table.overwrite(wider, schema_mode="overwrite", partition_by=["name"]),
        lambda: table.overwrite(retyped, schema_mode="overwrite", partition_by=["region"]),
        lambda: table.append(retyped),
    ]

    for version, change in enumerate(changes):
        change()
        lakemirror.sync(table.path, *published.flags)

        assert published.position() == str(version)
        readers.assert_rows(published, table.rows(), ["region = 'r1'"])


def test_a_catalog_that_is_behind_catches_up(lakemirror, readers, published, delta_rs_table):
    table = delta_rs_table
    table.append(people(0, 3))
    lakemirror.sync(table.path, *published.flags)
    table.append(people(3, 6))
    table.append(people(6, 9))
    mirror = lakemirror.sync(table.path).mirror
    assert published.position() == "0"

    done = lakemirror.run("sync", table.path, *published.flags)

    assert done.returncode == 0, done.stderr
    readers.assert_rows(published, people(0, 9))
    readers.assert_rows(published, people(0, 6), snapshot=snapshots(mirror)[1]["snapshot-id"])


def test_a_catalog_that_is_current_is_left_alone(lakemirror, published, delta_rs_table):
    delta_rs_table.append(people(0, 3))
    lakemirror.sync(delta_rs_table.path, *published.flags)
    before = published.load().metadata_location

    lakemirror.sync(delta_rs_table.path, *published.flags, expect="up-to-date")

    assert published.load().metadata_location == before


def test_a_catalog_that_is_down_does_not_stop_the_mirror(lakemirror, quick_readers, delta_rs_table):
    delta_rs_table.append(people(0, 3))
    address = f"127.0.0.1:{free_port()}"
    flags = ["--catalog", f"http://{address}", "--name", "sales.people"]

    report = lakemirror.sync(delta_rs_table.path, *flags, expect="failed")

    assert address in report["error"]
    quick_readers.assert_rows(delta_rs_table.path / "_iceberg", people(0, 3))
