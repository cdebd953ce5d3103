"""One Delta commit for each snapshot, checkpoints, and histories that do not run straight."""

import json

import pytest

from harness.delta_rs import people
from harness.files import commit_file, expire_log


def test_all_history_and_a_checkpoint(lakemirror, delta_readers, iceberg):
    iceberg.create()
    iceberg.append(people(0, 3))
    iceberg.delete_keys(people(0, 1).select(["id"]))
    for number in range(3, 13):
        iceberg.append(people(number, number + 1))

    assert lakemirror.sync(iceberg.path, "--history", "all")["commits"] == 12

    delta_readers.assert_rows(iceberg.path, people(0, 3), snapshot=0)
    delta_readers.assert_rows(iceberg.path, people(1, 5), ["id < 3"], snapshot=3)

    # Without the earlier commits, a reader has only the checkpoint to start from.
    version = json.loads((iceberg.path / "_delta_log/_last_checkpoint").read_text())["version"]
    assert version == 10
    expire_log(iceberg.path)
    assert not commit_file(iceberg.path, 9).exists()
    iceberg.spark._jvm.org.apache.spark.sql.delta.DeltaLog.clearCache()
    delta_readers.assert_rows(iceberg.path, people(1, 13), ["id < 3"])
    delta_readers.assert_rows(iceberg.path, people(1, 12), snapshot=version)

    iceberg.delete_keys(people(1, 2).select(["id"]))
    assert lakemirror.sync(iceberg.path)["commits"] == 1
    delta_readers.assert_rows(iceberg.path, people(2, 13))


def test_a_rollback_brings_rows_back(assert_mirrored, iceberg):
    iceberg.create()
    iceberg.append(people(0, 4))
    first = iceberg.position()
    iceberg.delete_keys(people(1, 2).select(["id"]))
    iceberg.append(people(4, 6))
    assert_mirrored(ids=[0, 2, 3, 4, 5])

    iceberg.sql(f"CALL $system.rollback_to_snapshot('db.source', {first})")
    assert_mirrored("id = 1", ids=[0, 1, 2, 3])

    iceberg.delete_keys(people(2, 3).select(["id"]))
    assert_mirrored("id > 0", ids=[0, 1, 3])


def test_a_branch_is_not_mirrored_until_it_is_main(assert_mirrored, iceberg):
    iceberg.create()
    iceberg.append(people(0, 2))
    iceberg.sql(
        "ALTER TABLE $t CREATE BRANCH audit", "INSERT INTO $t.branch_audit VALUES (2, 'a', 'b')"
    )
    assert_mirrored(ids=[0, 1])

    iceberg.sql("CALL $system.fast_forward('db.source', 'main', 'audit')")
    assert_mirrored("id > 0", ids=[0, 1, 2])


@pytest.mark.parametrize("history", ["latest", "all"])
def test_the_mirrored_snapshot_has_expired(assert_mirrored, iceberg, history):
    iceberg.create()
    iceberg.append(people(0, 3))
    iceberg.append(people(3, 6))
    assert_mirrored(flags=["--history", history])
    iceberg.sql("DELETE FROM $t WHERE id < 3")
    iceberg.delete_keys(people(4, 5).select(["id"]))
    iceberg.append(people(6, 8))

    iceberg.java().expireSnapshots().expireOlderThan(2**62).retainLast(1).commit()

    assert len(json.loads(iceberg.metadata_file().read_text())["snapshots"]) == 1
    assert assert_mirrored("id < 6", ids=[3, 5, 6, 7])["commits"] == 1
