"""A watcher gets over whatever stopped a table, by itself."""

import json
import shutil
import sys
import time

import pytest
from lakes import LISTEN, QUICK_POLL, backdate, curable_table, delta_table
from plain_iceberg import PlainIceberg

from harness.delta_rs import people
from harness.files import commit_file
from harness.handwritten import column, protocol, removal
from harness.iceberg_metadata import snapshots


def test_it_picks_up_a_cure_by_another_process(lakemirror, watch, tmp_path):
    path = curable_table(tmp_path / "t")
    service = watch(path, *LISTEN, *QUICK_POLL, verb="serve")
    service.reaches("t", "refused")
    assert "was refused" in service.load("default", "t").json()["error"]["message"]

    lakemirror.sync(path, "--repair")

    service.reaches("t", "up-to-date")
    assert service.load("default", "t").ok


def test_it_does_not_take_the_mirror_for_a_source_that_is_away(watch, tmp_path):
    source = PlainIceberg(tmp_path / "t")
    source.table.append(people(0, 3))
    service = watch(source.path, *QUICK_POLL)
    service.reaches("t", "synced")

    away = (source.path / "metadata").rename(tmp_path / "away")
    service.reaches("t", "failed")
    away.rename(source.path / "metadata")
    source.table.append(people(3, 6))

    service.reaches("t", "synced", source.table.current_snapshot().snapshot_id)


def test_it_writes_a_deleted_mirror_again(watch, tmp_path):
    table = delta_table(tmp_path / "t")
    service = watch(table.path, *QUICK_POLL)
    service.reaches("t", "synced")

    (table.path / "_iceberg").rename(tmp_path / "gone")

    service.until((table.path / "_iceberg/metadata/v1.metadata.json").exists, "a new mirror")


def test_it_serves_the_table_that_has_replaced_another(watch, tmp_path):
    table = delta_table(tmp_path / "t")
    service = watch(table.path, *LISTEN, *QUICK_POLL, verb="serve")
    service.reaches("t", "synced")
    assert service.load("default", "t").ok

    shutil.rmtree(table.path.rename(tmp_path / "old"))
    source = PlainIceberg(table.path)
    source.table.append(people(0, 3))

    service.reaches("t", "synced", source.table.current_snapshot().snapshot_id)
    served = service.load("default", "t").json()
    assert served["metadata-location"] == source.table.metadata_location


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux reports that a file was closed")
def test_it_waits_for_a_commit_that_is_written_in_place(watch, handwritten):
    old, new = (handwritten.file(people(n, n + 1).select(["id"])) for n in (0, 1))
    handwritten.commit(protocol(), handwritten.metadata(column("id", "long")), old)
    service = watch(handwritten.path, *QUICK_POLL)
    service.reaches("table", "synced", 0)

    with commit_file(handwritten.path, 1).open("w") as commit:
        print(json.dumps(removal(old)), file=commit, flush=True)
        service.reaches("table", "failed", 0)
        print(json.dumps(new), file=commit)

    service.reaches("table", "synced", 1)
    kept = snapshots(handwritten.path / "_iceberg").values()
    assert [snapshot["summary"]["total-records"] for snapshot in kept] == ["1", "1"]


def test_a_commit_that_has_grown_is_mirrored_again(lakemirror, quick_readers, handwritten):
    first, second = (handwritten.file(people(n, n + 1).select(["id"])) for n in (0, 1))
    handwritten.commit(protocol(), handwritten.metadata(column("id", "long")), first)
    lakemirror.sync(handwritten.path)

    with commit_file(handwritten.path, 0).open("a") as commit:
        print(json.dumps(second), file=commit)

    quick_readers.assert_rows(lakemirror.sync(handwritten.path).mirror, people(0, 2).select(["id"]))


def test_an_idle_sync_deletes_our_old_staging_files_and_no_others(lakemirror, tmp_path):
    source = PlainIceberg(tmp_path / "t")
    source.table.append(people(0, 3))
    lakemirror.sync(source.path, "--grace-period=1s")
    time.sleep(0.6)
    ours = [source.path / f"_delta_log/{0:020}.json#1", source.path / "_dv/deletion_vector_a.bin#2"]
    theirs = source.path / "dv/report#1"
    for file in [*ours, theirs]:
        file.parent.mkdir(exist_ok=True)
        file.touch()
        backdate(file, days=1)

    lakemirror.sync(source.path, expect="up-to-date")

    assert [file for file in [*ours, theirs] if file.exists()] == [theirs]
