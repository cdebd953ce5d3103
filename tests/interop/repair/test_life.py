"""A copy is made once, is checked, and is deleted when no kept version has it."""

import os
import time

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable

from durability.places import Prefix
from harness.cli import repeated
from harness.files import DAMAGE, contents
from harness.handwritten import column, protocol, removal
from harness.iceberg_metadata import head
from harness.minio import BUCKET
from repair.mixed_table import COLUMNS

BRIEFLY = "--repair", "--grace-period", "1s"


def outwait_grace():
    time.sleep(1.2)


def test_a_new_deletion_vector_makes_no_new_copy(lakemirror, quick_readers, mixed):
    copies = lakemirror.sync(mixed.path, "--repair").copies
    mixed.delete_first_row(1)

    report = lakemirror.sync(mixed.path)

    assert (report.copies, report["copies"]["files_written"]) == (copies, 0)
    quick_readers.assert_rows(report.mirror, mixed.rows())
    lakemirror.verify(mixed.path)


def test_a_first_sync_reuses_what_an_unfinished_one_made(lakemirror, quick_readers, mixed):
    report = lakemirror.sync(mixed.path, *BRIEFLY)
    (report.mirror / "metadata").rename(mixed.path / "never-committed")
    os.utime(report.copies[0], (0, 0))
    mixed.append(needs_copy=True)

    report = lakemirror.sync(mixed.path, *BRIEFLY)

    assert (report["copies"]["files"], report["copies"]["files_written"]) == (2, 1)
    quick_readers.assert_rows(report.mirror, mixed.rows())


def test_erased_rows_leave_the_copies_of_an_idle_table(lakemirror, quick_readers, mixed):
    mixed.append(needs_copy=True)
    first = lakemirror.sync(mixed.path, *BRIEFLY, "--keep-for", "2s")
    assert len(first.copies) == 2
    mixed.remove(1)
    lakemirror.sync(mixed.path)
    assert len(first.copies) == 2

    def is_erased():
        outwait_grace()
        lakemirror.run("sync", mixed.path)
        return not any(b"person 3" in content for content in contents(first.mirror).values())

    assert any(is_erased() for _ in range(6))
    assert len(first.copies) == 1
    quick_readers.assert_rows(first.mirror, mixed.rows())


def test_a_kept_version_keeps_its_copy(lakemirror, quick_readers, mixed):
    report = lakemirror.sync(mixed.path, *BRIEFLY)
    rows, snapshot = mixed.rows(), head(report.mirror)["current-snapshot-id"]
    mixed.remove(1)
    lakemirror.sync(mixed.path)
    outwait_grace()

    lakemirror.sync(mixed.path, expect="up-to-date")

    quick_readers.assert_rows(report.mirror, rows, snapshot=snapshot)


def test_vacuum_spares_copies(lakemirror, handwritten):
    add = handwritten.file(pa.table({"id": [1]}))
    handwritten.commit(protocol(), handwritten.metadata(column("id", "long")), add)
    report = lakemirror.sync(handwritten.path, "--repair=all")

    DeltaTable(handwritten.path).vacuum(0, False, False, full=True)

    assert len(report.copies) == 1


def test_orphan_removal_spares_copies(lakemirror, iceberg):
    iceberg.create("id bigint")
    iceberg.append(pa.table({"id": pa.array([1], pa.int32())}))
    report = lakemirror.sync(iceberg.path, "--repair=all")
    orphan = iceberg.path / "data/orphan.parquet"
    orphan.touch()
    for file in (orphan, *report.copies):
        os.utime(file, (0, 0))

    iceberg.sql("CALL $system.remove_orphan_files('db.source')")

    assert (orphan.exists(), len(report.copies)) == (False, 1)


def test_verify_finds_a_value_that_differs_in_a_copy(lakemirror, mixed):
    (copy,) = lakemirror.sync(mixed.path, "--repair").copies
    copy.write_bytes(copy.read_bytes().replace(b"person 4", b"person 9"))

    difference = lakemirror.verify(mixed.path, expect="differs").difference("copy")

    assert "name" in str(difference)
    assert copy.name in str(difference)


def damage_pages(content):
    footer = int.from_bytes(content[-8:-4], "little") + 8
    return content[:4] + b"\xff" * (len(content) - footer - 4) + content[-footer:]


@pytest.mark.parametrize("damage", [*DAMAGE.values(), damage_pages], ids=[*DAMAGE, "pages"])
def test_a_damaged_file_is_named_and_the_mirror_stays(lakemirror, quick_readers, mixed, damage):
    report, rows = lakemirror.sync(mixed.path, "--repair"), mixed.rows()
    mixed.append(needs_copy=True)
    file = mixed.file(2)
    file.write_bytes(damage(file.read_bytes()))

    assert file.name in lakemirror.sync(mixed.path, expect="failed")["error"]

    assert len(list((report.mirror / "_copies").iterdir())) == 1
    quick_readers.assert_rows(report.mirror, rows)


@pytest.mark.parametrize("is_source_remote", [False, True])
@pytest.mark.parametrize("unit", ["us", "ms"])
def test_a_large_file_is_copied_to_s3(lakemirror, handwritten, minio, unit, is_source_remote):
    """Milliseconds make a new file, and microseconds only a new footer."""
    times = pa.array(range(0, 1_500_000_000, 1000), pa.timestamp(unit, "UTC"))
    add = handwritten.file(pa.table({"c": times}), compression="none", use_dictionary=False)
    handwritten.commit(protocol(), handwritten.metadata(column("c", "timestamp")), add)
    source, target = Prefix(minio), Prefix(minio)
    flags = ["--target", target.uri, *repeated("--target-storage-option", minio.storage_options())]
    if is_source_remote:
        for name, content in contents(handwritten.path).items():
            source.put(name, content)
        flags += source.flags()
    uri = source.uri if is_source_remote else handwritten.path

    lakemirror.sync(uri, "--repair=all", *flags)

    (name,) = (name for name in target.names() if name.startswith("_copies/"))
    found = pq.read_table(pa.BufferReader(target.get(name)))["c"]
    assert found.combine_chunks() == times.cast(pa.timestamp("us", "UTC"))
    assert "Uploads" not in minio.client.list_multipart_uploads(Bucket=BUCKET)
    lakemirror.verify(uri, *flags)


def test_a_column_that_the_table_shows_later_reaches_the_copies(
    lakemirror, quick_readers, handwritten
):
    rows = pa.table({"id": [1], "x": [7]})
    handwritten.commit(
        protocol(), handwritten.metadata(column("id", "long")), handwritten.file(rows)
    )
    lakemirror.sync(handwritten.path, "--repair=all")
    handwritten.commit(handwritten.metadata(column("id", "long"), column("x", "long")))

    quick_readers.assert_rows(lakemirror.sync(handwritten.path).mirror, rows)


def test_an_added_column_makes_no_new_copy(lakemirror, mixed):
    lakemirror.sync(mixed.path, "--repair")
    mixed.log.commit(mixed.log.metadata(*COLUMNS, column("added", "long")))

    assert lakemirror.sync(mixed.path)["copies"]["files_written"] == 0


def test_a_value_that_no_copy_can_hold_stops_only_its_versions(lakemirror, mixed):
    lakemirror.sync(mixed.path, "--repair")
    add = mixed.log.file(pa.table({"at": pa.array([2**62], pa.timestamp("ms", "UTC"))}))
    mixed.log.commit(add)
    assert add["add"]["path"] in lakemirror.sync(mixed.path, expect="refused").refusal()

    mixed.log.commit(removal(add))

    assert lakemirror.sync(mixed.path)["files"] == 2
