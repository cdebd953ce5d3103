"""Commits of a whole large table, whose checkpoints are written along with them."""

import os

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyiceberg.types import LongType

from harness.delta_rs import people
from harness.files import actions, commit_file, expire_log
from operation.plain_iceberg import PlainIceberg

FILES = 1000


def checkpoint_file(table, version):
    return commit_file(table, version).with_suffix(".checkpoint.parquet")


def assert_checkpoint_has_the_commits_files(table, version):
    rows = pq.read_table(checkpoint_file(table, version))["add"].drop_null()
    held = rows.combine_chunks().to_pylist(maps_as_pydicts="strict")
    added = actions(table, version, "add")
    absent = {"dataChange": False, "tags": None, "deletionVector": None}
    assert len(held) == len(added) >= FILES
    assert {add["path"]: add for add in held} == {
        add["path"]: absent | add | {"dataChange": False} for add in added
    }


@pytest.fixture
def source(tmp_path):
    table = PlainIceberg(tmp_path / "t")
    pq.write_table(people(0, 1), tmp_path / "row.parquet")
    paths = [table.path / f"{number}-{'x' * 100}.parquet" for number in range(FILES)]
    for path in paths:
        os.link(tmp_path / "row.parquet", path)
    table.table.add_files([path.as_uri() for path in paths])
    return table


def test_a_first_sync_leaves_a_checkpoint(lakemirror, delta_readers, source):
    lakemirror.sync(source.path)

    assert_checkpoint_has_the_commits_files(source.path, 0)
    assert len(list(source.path.glob("_delta_log/*"))) == 3
    assert [reader.read(source.path).num_rows for reader in delta_readers] == [FILES] * 3
    lakemirror.verify(source.path)

    source.table.update_schema().add_column("score", LongType()).commit()
    lakemirror.sync(source.path)
    for reader in delta_readers:
        assert reader.read(source.path)["score"].null_count == FILES


@pytest.mark.parametrize("version", [0, 1], ids=["first", "restart"])
def test_the_next_sync_makes_up_for_a_kill_before_the_checkpoint(lakemirror, source, version):
    pointer = source.path / "_delta_log/_last_checkpoint"
    lakemirror.sync(source.path)
    if version:
        before = pointer.read_bytes()
        lakemirror.sync(source.path, "--rebuild")
        pointer.write_bytes(before)
    else:
        pointer.unlink()
    checkpoint_file(source.path, version).unlink()

    lakemirror.sync(source.path, expect="up-to-date")

    assert_checkpoint_has_the_commits_files(source.path, version)


def test_verify_reads_the_commit_behind_it(lakemirror, source):
    lakemirror.sync(source.path)
    info, _lost, *rest = commit_file(source.path, 0).read_text().splitlines(keepends=True)
    commit_file(source.path, 0).write_text("".join([info, *rest]))

    report = lakemirror.verify(source.path, expect="differs")

    assert report.difference("metadata")["file"] == checkpoint_file(source.path, 0).as_uri()


def test_it_keeps_partitions_and_deleted_rows_through_a_restart(lakemirror, delta_readers, iceberg):
    iceberg.create("id BIGINT, part STRING", "part")
    parts = [None if number == 0 else f'"{number}\\' for number in range(FILES)]
    rows = pa.table({"id": range(2 * FILES), "part": parts * 2})
    iceberg.spark.createDataFrame(rows).createOrReplaceTempView("many_parts")
    iceberg.sql("INSERT INTO $t SELECT * FROM many_parts", "DELETE FROM $t WHERE id < 2")

    lakemirror.sync(iceberg.path)
    lakemirror.sync(iceberg.path, "--rebuild")

    for version in (0, 1):
        assert_checkpoint_has_the_commits_files(iceberg.path, version)
        assert sum("deletionVector" in add for add in actions(iceberg.path, version, "add")) == 2
    expire_log(iceberg.path)
    delta_readers.assert_rows(iceberg.path, rows.slice(2), ["id < 3", "part IS NULL"])
