"""What a sync has learned of a table must outlast a sample, a restart and a stale pointer."""

import json

import pyarrow as pa
import pytest

from harness.files import commit_file
from harness.handwritten import column, field_with_id, mapped, protocol
from harness.iceberg_metadata import snapshots

SWAPPED = pa.schema([field_with_id("a", pa.int64(), 2), field_with_id("b", pa.int64(), 1)])


def row(table, a=0, b=0):
    return table.file(pa.table({"a": [a], "b": [b]}))


def create(table, files):
    schema = table.metadata(column("a", "long"), column("b", "long"))
    table.commit(protocol(), schema, *(row(table) for _ in range(files)))


def test_a_refused_file_is_not_admitted_by_a_later_commit(lakemirror, handwritten):
    create(handwritten, 400)
    lakemirror.sync(handwritten.path)
    handwritten.commit(handwritten.file(pa.table([[1], [2]], schema=SWAPPED)))
    handwritten.commit(row(handwritten))

    report = lakemirror.sync(handwritten.path, expect="refused")

    assert (report["position"], report["findings"][0]["code"]) == ("0", "field-id-mismatch")


def test_a_good_version_between_refused_ones_is_reached(lakemirror, handwritten):
    create(handwritten, 1)
    lakemirror.sync(handwritten.path)
    for actions in (protocol("unheardOf"), row(handwritten), protocol(), protocol("unheardOf")):
        handwritten.commit(actions)

    assert lakemirror.sync(handwritten.path, expect="refused")["position"] == "3"


def test_a_rebuild_reads_all_footers_if_one_has_surprised(lakemirror, quick_readers, handwritten):
    create(handwritten, 400)
    lakemirror.sync(handwritten.path)
    handwritten.commit(handwritten.file(pa.table({"A": [7], "b": [7]})))
    lakemirror.sync(handwritten.path)

    report = lakemirror.sync(handwritten.path, "--rebuild")

    assert report["footers_read"] == 401
    assert quick_readers["duckdb"].read(report.mirror, "a = 7").num_rows == 1


def test_an_excluded_column_stays_hidden_after_a_rename(lakemirror, quick_readers, handwritten):
    def schema(name):
        columns = mapped("a", "long", 1), mapped(name, "long", 2, "b")
        return handwritten.metadata(*columns, properties={"delta.columnMapping.mode": "name"})

    handwritten.commit(protocol("columnMapping"), schema("b"), row(handwritten))
    lakemirror.sync(handwritten.path, "--exclude-column", "b")
    handwritten.commit(schema("renamed"))
    lakemirror.sync(handwritten.path)

    report = lakemirror.sync(handwritten.path, "--rebuild")

    quick_readers.assert_rows(report.mirror, pa.table({"a": [0]}))


def test_a_symbolic_link_is_the_same_table(lakemirror, handwritten, tmp_path):
    create(handwritten, 1)
    mirror = lakemirror.sync(handwritten.path).mirror
    handwritten.commit(row(handwritten))
    (tmp_path / "link").symlink_to(handwritten.path)

    assert lakemirror.sync(tmp_path / "link").mirror == mirror
    assert list(snapshots(mirror)) == [0, 1]


def test_the_head_is_the_highest_version_whatever_the_hint_says(lakemirror, handwritten):
    create(handwritten, 1)
    for _ in range(3):
        handwritten.commit(row(handwritten))
        metadata = lakemirror.sync(handwritten.path).mirror / "metadata"
    (metadata / "v2.metadata.json").unlink()
    (metadata / "version-hint.text").write_text("1")

    lakemirror.sync(handwritten.path, expect="up-to-date")

    assert (metadata / "version-hint.text").read_text() == "3"


def test_an_add_without_partition_values_is_corrupt(lakemirror, handwritten):
    add = handwritten.file(pa.table({"a": [1]}))
    del add["add"]["partitionValues"]
    schema = handwritten.metadata(column("a", "long"), column("b", "long"), partition_by=["b"])
    handwritten.commit(protocol(), schema, add)

    report = lakemirror.sync(handwritten.path, expect="failed")

    assert commit_file(handwritten.path, 0).name in report["error"]


def test_a_json_checkpoint_that_has_lost_lines_is_never_believed(lakemirror, handwritten):
    create(handwritten, 3)
    text = commit_file(handwritten.path, 0).read_text()
    log, name = handwritten.path / "_delta_log", f"{0:020}.checkpoint.{handwritten.id}.json"
    (log / name).write_text("".join(text.splitlines(keepends=True)[:-1]))
    pointer = {"version": 0, "v2Checkpoint": {"path": name, "sizeInBytes": len(text)}}
    (log / "_last_checkpoint").write_text(json.dumps(pointer))
    assert lakemirror.sync(handwritten.path, "--dry-run", expect="planned")["files"] == 3

    commit_file(handwritten.path, 0).unlink()

    assert name in lakemirror.sync(handwritten.path, expect="failed")["error"]


@pytest.mark.parametrize(
    "arguments",
    [
        ["s3://key:hunter2@bucket/t"],
        ["/t", "--storage-option", "aws_endpoint=http://user:hunter2@127.0.0.1:1"],
        ["/t", "--storage-option", "aws_secret_access_key:hunter2=="],
        ["/t", "--storage-option", "aws_session_token=hunter2\n"],
        ["/t", "--storage-option", "hunter2"],
    ],
)
def test_a_misplaced_secret_is_not_echoed(lakemirror, arguments):
    done = lakemirror.run("sync", *arguments)

    assert done.returncode == 2
    assert "hunter2" not in done.stdout + done.stderr
