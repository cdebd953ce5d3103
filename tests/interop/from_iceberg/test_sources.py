"""The format versions of an Iceberg source, and the ways to name one."""

import gzip

import pytest

from harness.delta_rs import people
from harness.files import actions, contents


@pytest.mark.parametrize("version", [1, 2, 3])
def test_appends_deletes_and_updates(assert_mirrored, delta_readers, iceberg, version):
    """Version 1 rewrites files, version 2 writes position deletes, and version 3 vectors."""
    iceberg.create(partition_by="region", version=version)
    iceberg.insert(0, 12)
    iceberg.sql("DELETE FROM $t WHERE id IN (3, 4)")
    report = assert_mirrored("region = 'r0'", "id > 3")
    assert (report["format"], report.mirror, report.codes) == ("delta", iceberg.path, set())
    vectors = [add for add in actions(iceberg.path, 0, "add") if add.get("deletionVector")]
    assert len(vectors) == (0 if version == 1 else 2)

    iceberg.sql("UPDATE $t SET name = 'changed' WHERE id IN (5, 6)")
    iceberg.insert(12, 14)
    report = assert_mirrored("region = 'r0' AND id > 3", readers=delta_readers)
    assert report["commits"] == 2


def test_the_source_is_untouched(lakemirror, iceberg):
    iceberg.create()
    iceberg.append(people(0, 6))
    iceberg.delete_keys(people(1, 2).select(["id"]))
    before = contents(iceberg.path)

    lakemirror.sync(iceberg.path, "--dry-run", expect="planned")
    assert contents(iceberg.path) == before

    lakemirror.sync(iceberg.path)
    after = contents(iceberg.path)
    assert {name: data for name, data in after.items() if not name.startswith("_")} == before

    lakemirror.sync(iceberg.path, expect="up-to-date")
    assert contents(iceberg.path) == after


@pytest.mark.parametrize("codec", ["none", "gzip"])
def test_a_metadata_file(lakemirror, quick_delta_readers, iceberg, codec):
    iceberg.create(properties={"write.metadata.compression-codec": codec})
    iceberg.append(people(0, 3))
    earlier = iceberg.metadata_file()
    iceberg.append(people(3, 6))
    if codec == "gzip":
        assert gzip.decompress(earlier.read_bytes()).startswith(b"{")

    assert lakemirror.sync(earlier).mirror == iceberg.path
    quick_delta_readers.assert_rows(iceberg.path, people(0, 3), ["id > 1"])

    lakemirror.sync(iceberg.metadata_file())
    quick_delta_readers.assert_rows(iceberg.path, people(0, 6), ["id > 1"])
    lakemirror.sync(iceberg.path, expect="up-to-date")


def test_a_directory_without_a_version_hint(lakemirror, quick_delta_readers, catalog, tmp_path):
    table = catalog.table("unhinted.people").create(people(0, 6), tmp_path.as_uri(), "region")
    table.delete("id = 4")

    report = lakemirror.sync(tmp_path)

    assert report.codes == {"no-version-hint"}
    quick_delta_readers.assert_rows(tmp_path, people(0, 6).take([0, 1, 2, 3, 5]), ["region = 'r1'"])


def test_every_table_of_a_namespace(lakemirror, quick_delta_readers, catalog, tmp_path):
    tables = {"first": people(0, 3), "second": people(3, 6)}
    for name, rows in tables.items():
        catalog.table(f"whole.{name}").create(rows, (tmp_path / name).as_uri())

    done = lakemirror.run("sync", "whole.*", "--source-catalog", catalog.url)

    assert done.returncode == 0, done.stdout + done.stderr
    for name, rows in tables.items():
        quick_delta_readers.assert_rows(tmp_path / name, rows, ["region = 'r1'"])
