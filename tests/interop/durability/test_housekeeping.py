"""What housekeeping deletes, and what it must leave."""

import re
import threading
import time
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.readers import Readers

GRACE = ["--grace-period", "1s"]
KEEP_THREE = ["--keep-versions", 3]
COMMITS = 14
"""Enough to leave three versions after a Delta log's first checkpoint."""


def outwait_grace():
    time.sleep(1.2)


def tidy(table):
    """Housekeeping, when every file is older than the grace period."""
    outwait_grace()
    table.sync(expect="up-to-date")


def grow(table, *flags):
    """Later syncs inherit the flags of the first."""
    table.change(1)
    table.sync(*flags)
    for commits in (3, COMMITS - 4):
        table.change(commits)
        table.sync()


def delete_files(table):
    return {name for name in table.place.names() if re.fullmatch(table.DELETES, name)}


def test_versions_beyond_the_count_go_with_their_files(table, direction):
    table.change(1)
    table.sync(*GRACE, *KEEP_THREE)
    table.change(1)
    table.sync()
    first_commit, first_deletes = table.numbers()[0], delete_files(table)
    assert first_deletes
    # The delete at version 3 supersedes that at version 1.
    table.change(COMMITS - 2)
    table.sync()

    tidy(table)

    assert min(table.kept()) == {"to-iceberg": COMMITS - 3, "to-delta": 10}[direction]
    assert first_commit not in table.numbers()
    assert not first_deletes & table.place.names()
    table.assert_kept_versions_read()
    table.assert_source_is_intact()
    table.change(2)
    table.assert_next_sync_completes()


def test_versions_beyond_the_age_go(on_disk, direction, duckdb, quick_delta_readers):
    grow(on_disk, *GRACE, "--keep-for", "1s")
    outwait_grace()
    on_disk.change(1)
    on_disk.sync()

    tidy(on_disk)

    assert min(on_disk.kept()) == {"to-iceberg": COMMITS, "to-delta": 10}[direction]
    on_disk.assert_kept_versions_read()
    readers = Readers([duckdb]) if direction == "to-iceberg" else quick_delta_readers.only("duckdb")
    for version, snapshot in on_disk.kept().items():
        readers.assert_rows(on_disk.mirror, on_disk.history[version], snapshot=snapshot)


def test_versions_within_the_limits_stay(on_disk):
    grow(on_disk, *GRACE)

    tidy(on_disk)

    assert min(on_disk.kept()) == 0
    on_disk.assert_kept_versions_read()


def test_strangers_files_stay(on_disk, direction):
    """They have the names that other engines give, and nothing refers to them."""
    name = uuid.uuid4()
    strangers = {
        "to-iceberg": [
            "_iceberg/README.md",
            "_iceberg/metadata/notes.txt",
            "_iceberg/metadata/v1.metadata.json.bak",
            f"_iceberg/metadata/{name}-m0.avro",
            f"_iceberg/metadata/snap-12-1-{name}.avro",
            f"_iceberg/metadata/backup/{name}-m.avro",
            f"_iceberg/deletes/00000-0-{name}-00001-deletes.parquet",
        ],
        "to-delta": [
            "_delta_log/notes.txt",
            f"_delta_log/{1:020}.json.bak",
            f"_delta_log/backup/{1:020}.json",
            "_dv/notes.txt",
            "_dv/deletion_vector_notes.txt",
            f"_dv/backup/deletion_vector_{name}.bin",
        ],
    }[direction] + [f"deletion_vector_{name}.bin", f"data/{name}.parquet"]
    grow(on_disk, *GRACE, *KEEP_THREE)
    for stranger in strangers:
        on_disk.place.put(stranger, b"not the mirror's")
    before = on_disk.mirror_files()

    tidy(on_disk)

    deleted = before - on_disk.mirror_files()
    assert deleted
    assert not deleted & set(strangers)
    on_disk.assert_source_is_intact()


def test_nothing_younger_than_the_grace_period_goes(on_disk):
    """Housekeeping is due after half of the grace period, when no file is yet a whole one old."""
    grace = 4
    on_disk.change(1)
    start = time.monotonic()
    on_disk.sync("--grace-period", f"{grace}s", "--keep-versions", 1)
    due = time.monotonic() + grace / 2
    on_disk.change(COMMITS - 1)
    on_disk.sync()
    before, written = on_disk.mirror_files(), time.monotonic()

    time.sleep(max(0, due - time.monotonic()) + 0.1)
    on_disk.sync(expect="up-to-date")

    assert time.monotonic() - start < grace, "the machine is too slow for this test"
    assert on_disk.mirror_files() == before
    time.sleep(max(0, written + grace - time.monotonic()) + 0.1)
    on_disk.sync(expect="up-to-date")
    assert on_disk.mirror_files() < before


def test_an_old_file_that_has_just_fallen_out_of_use_stays(on_disk):
    """A reader that opened the mirror before the last sync may still need it."""
    on_disk.change(1)
    on_disk.sync("--grace-period", "2s", "--keep-versions", 1)
    on_disk.change(1)
    on_disk.sync()
    in_use = delete_files(on_disk)
    assert in_use
    on_disk.change(COMMITS - 2)
    time.sleep(2.2)

    on_disk.sync()

    assert in_use <= on_disk.place.names()


@pytest.mark.parametrize("direction", ["to-iceberg"])
def test_small_manifests_are_merged(on_disk):
    """Each of 21 appends writes a manifest of its own."""
    on_disk.append()
    on_disk.sync(*GRACE, *KEEP_THREE)
    for _ in range(4):
        on_disk.change(10)
        on_disk.sync()

    tidy(on_disk)

    mirror = on_disk.open()
    assert len(mirror.current_snapshot().manifests(mirror.io)) <= 16
    in_use = {
        manifest.manifest_path.rpartition("/")[2]
        for snapshot in mirror.snapshots()
        for manifest in snapshot.manifests(mirror.io)
    }
    assert {path.name for path in on_disk.mirror.glob("metadata/*-m.avro")} == in_use
    on_disk.assert_kept_versions_read()


@pytest.mark.parametrize("held_at", ["DELETES", "COMMIT"])
def test_a_sync_that_is_held_up_resurrects_nothing(on_minio, storage_proxy, held_at):
    """One of its writes waits, while other syncs commit its version and then delete it."""
    table, release = on_minio, threading.Event()
    table.change(1)
    table.sync(*GRACE, *KEEP_THREE)
    contested = table.numbers()[-1] + 1
    table.change(1)

    def is_held(request):
        return request.method == "PUT" and re.search(getattr(table, held_at), request.path)

    def hold(request):
        assert release.wait(25)
        return storage_proxy.forward(request)

    arrived = storage_proxy.inject(is_held, hold)
    with ThreadPoolExecutor() as pool:
        slow = pool.submit(table.try_sync, *table.place.flags(storage_proxy))
        try:
            assert arrived.wait(10)
            for commits in (1, 1, COMMITS - 4):
                table.change(commits)
                table.sync()
            tidy(table)
            numbers = table.numbers()
            assert numbers[0] > contested + 1
        finally:
            release.set()
        assert slow.result() != "failed"

    assert table.held() == table.newest
    assert table.numbers() == numbers
    table.assert_kept_versions_read()
