"""`--takeover`, on stale mirrors that are laid out and marked as XTable's and UniForm's are."""

import json
import uuid

import pyarrow as pa
import pytest
from plain_iceberg import PlainIceberg
from pyiceberg.schema import Schema
from pyiceberg.types import LongType, NestedField, StringType, StructType

from harness.delta_rs import DeltaRsTable, people
from harness.files import commit_file, contents
from harness.handwritten import HandwrittenTable, changed, column, protocol, removal
from harness.iceberg_metadata import head

HOME = {"type": "struct", "fields": [column("city", "string")]}
COLUMNS = [column("home", HOME), column("id", "long"), column("name", "string")]
# Neither depth first nor breadth first, so that numbering the columns afresh cannot give these.
NUMBERED = Schema(
    NestedField(4, "home", StructType(NestedField(9, "city", StringType()))),
    NestedField(2, "id", LongType()),
    NestedField(7, "name", StringType()),
)
UNIFORM = "delta.universalFormat.enabledFormats"

both_places = pytest.mark.parametrize("in_place", [False, True], ids=["default", "in-place"])


def xtable_mark(source_format, position):
    state = {
        "lastInstantSynced": "2025-01-01T00:00:00Z",
        "version": 0,
        "sourceTableFormat": source_format,
        "sourceIdentifier": str(position),
    }
    return {"XTABLE_METADATA": json.dumps(state)}


def residents(start, stop):
    homes = pa.array([{"city": f"c{i}"} for i in range(start, stop)])
    return people(start, stop).drop_columns("region").add_column(0, "home", homes)


def mirrored_delta(source, mark, properties=None):
    """Leave rows 2 to 5 in `source`, beside an Iceberg table that still has rows 0 and 1 too."""
    add = source.file(residents(0, 6), name="first.parquet")
    metadata = source.metadata(*COLUMNS, properties=properties)
    source.commit(protocol("deletionVectors"), metadata, add)
    source.commit(removal(add), changed(add, deletionVector=source.vector([0, 1])))
    old = PlainIceberg(source.path, NUMBERED)
    with old.table.transaction() as change:
        change.set_properties(mark)
        change.add_files([f"file://{source.path}/first.parquet"])
    return old


def as_uniform_names_it(old):
    directory = old.path / "metadata"
    (directory / "version-hint.text").unlink()
    for version in range(1, old.version + 1):
        name = f"{version - 1:05}-{uuid.uuid4()}.metadata.json"
        (directory / f"v{version}.metadata.json").rename(directory / name)


def assert_continues(mirror, old):
    metadata = head(mirror)
    (schema,) = (s for s in metadata["schemas"] if s["schema-id"] == metadata["current-schema-id"])
    assert metadata["table-uuid"] == str(old.table.metadata.table_uuid)
    assert Schema.model_validate(schema).as_struct() == NUMBERED.as_struct()


@both_places
@pytest.mark.parametrize("tool", ["xtable", "uniform"])
def test_an_iceberg_mirror(lakemirror, quick_readers, handwritten, tool, in_place):
    source = handwritten
    mark = xtable_mark("DELTA", 1) if tool == "xtable" else {"delta-version": "1"}
    old = mirrored_delta(source, mark)
    if tool == "uniform":
        as_uniform_names_it(old)
    target = ["--target", source.path] if in_place else []
    before = contents(source.path)
    before.pop("metadata/version-hint.text", None)

    report = lakemirror.sync(source.path, "--takeover", *target)
    assert report.mirror == (source.path if in_place else source.path / "_iceberg")
    assert ("mirror-in-table-root" in report.codes) == in_place
    assert_continues(report.mirror, old)
    quick_readers.assert_rows(report.mirror, residents(2, 6), ["id > 3"])

    lakemirror.sync(source.path, "--takeover", *target, expect="up-to-date")
    source.commit(source.file(residents(6, 8)))
    lakemirror.sync(source.path, *target)
    assert_continues(report.mirror, old)
    quick_readers.assert_rows(report.mirror, residents(2, 8))
    assert before.items() <= contents(source.path).items()


@both_places
def test_a_live_uniform_is_refused(lakemirror, handwritten, in_place):
    old = mirrored_delta(handwritten, {"delta-version": "1"}, {UNIFORM: "hudi,iceberg"})
    as_uniform_names_it(old)
    target = ["--target", handwritten.path] if in_place else []
    before = contents(handwritten.path)

    report = lakemirror.sync(handwritten.path, "--takeover", *target, expect="refused")

    assert "UniForm still writes" in report.finding("cannot-take-over")["message"]
    assert contents(handwritten.path) == before


def test_a_table_that_is_no_mirror_is_refused(lakemirror, handwritten):
    mirrored_delta(handwritten, {"owner": "sales"})
    before = contents(handwritten.path)

    flags = ["--takeover", "--to", "iceberg", "--target", handwritten.path]
    report = lakemirror.sync(handwritten.path, *flags, expect="refused")

    assert "cannot-take-over" in report.codes
    assert contents(handwritten.path) == before


def test_an_iceberg_mirror_is_not_taken_unasked(lakemirror, handwritten):
    mirrored_delta(handwritten, xtable_mark("DELTA", 1))
    before = contents(handwritten.path)

    report = lakemirror.sync(handwritten.path, "--target", handwritten.path, expect="refused")

    assert "--takeover" in report.refusal()
    assert contents(handwritten.path) == before


@pytest.fixture
def mirrored_iceberg(tmp_path):
    """A source with rows 3 to 5, and a Delta table that has 0 to 5 and counts none of them."""
    source = PlainIceberg(tmp_path / "table")
    source.table.append(people(0, 3))
    source.table.append(people(3, 6))
    old = HandwrittenTable(source.path)
    columns = [column("id", "long"), column("name", "string"), column("region", "string")]
    mark = xtable_mark("ICEBERG", source.table.current_snapshot().snapshot_id)
    common = {"partitionValues": {}, "modificationTime": 0, "dataChange": True}
    common["stats"] = json.dumps({"numRecords": 0})
    old.commit(
        {"protocol": {"minReaderVersion": 1, "minWriterVersion": 4}},
        old.metadata(*columns, properties=mark),
        *(
            {"add": common | {"path": f"data/{file.name}", "size": file.stat().st_size}}
            for file in source.path.glob("data/*.parquet")
        ),
    )
    source.table.delete("id < 3")
    return source, old


@both_places
def test_a_delta_mirror(lakemirror, quick_delta_readers, mirrored_iceberg, in_place):
    source, old = mirrored_iceberg
    target = ["--target", source.path] if in_place else []
    before = contents(source.path)

    report = lakemirror.sync(source.path, "--takeover", *target)
    assert report.mirror == source.path
    assert before.items() <= contents(source.path).items()
    quick_delta_readers.assert_rows(report.mirror, people(3, 6), ["id > 4"])
    assert DeltaRsTable(report.mirror).open().count() == 3

    lakemirror.sync(source.path, "--takeover", *target, expect="up-to-date")
    source.table.append(people(6, 8))
    lakemirror.sync(source.path, *target)
    quick_delta_readers.assert_rows(report.mirror, people(3, 8))
    assert DeltaRsTable(report.mirror).open().metadata().id == old.id


@pytest.mark.parametrize("version", [0, 1], ids=["one commit", "two commits"])
def test_a_file_under_two_spellings(lakemirror, quick_delta_readers, mirrored_iceberg, version):
    source, _ = mirrored_iceberg
    [live] = source.table.inspect.files()["file_path"].to_pylist()
    add = {"path": live, "partitionValues": {}, "size": 1, "modificationTime": 1}
    with commit_file(source.path, version).open("a") as commit:
        commit.write(json.dumps({"add": add | {"dataChange": True}}) + "\n")

    lakemirror.sync(source.path, "--takeover")

    assert len(DeltaRsTable(source.path).open().file_uris()) == 1
    quick_delta_readers.assert_rows(source.path, people(3, 6))
    lakemirror.verify(source.path)


def test_a_delta_mirror_is_not_taken_unasked(lakemirror, mirrored_iceberg):
    source, _ = mirrored_iceberg
    before = contents(source.path)

    report = lakemirror.sync(source.path, expect="refused")

    assert "--takeover" in report.refusal()
    assert contents(source.path) == before
