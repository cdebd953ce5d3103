"""`verify` without an engine."""

import json
import uuid
from xml.etree import ElementTree

import pyarrow as pa
import pytest
from pyiceberg.types import StringType

from harness.delta_rs import people
from harness.files import actions, commit_file, contents, expire_log
from harness.handwritten import column, field_with_id, protocol
from operation.plain_iceberg import PlainIceberg
from verify.sources import from_delta, from_iceberg
from verify.tamper import DeltaMirror, IcebergMirror

NAME_MAPPING = "schema.name-mapping.default"
FAULTS = {
    "lose_file": "missing-file",
    "add_file": "extra-file",
    "double_file": "doubled-file",
    "lose_vector": "deleted-rows",
    "lose_vector_file": "metadata",
    "change_partition": "partition-value",
    "change_row_count": "row-count",
    "narrow_bound": "statistics",
    "change_null_count": "statistics",
    "change_type": "schema",
    "lose_column": "schema",
}


@pytest.fixture(params=["iceberg-v2", "iceberg-v3", "delta"])
def mirrored(request, lakemirror, handwritten, tmp_path):
    """A source's directory, and its mirror."""
    if request.param == "delta":
        return tmp_path / "ice", from_iceberg(lakemirror, handwritten, tmp_path / "ice")
    version = request.param[-1]
    return handwritten.path, from_delta(lakemirror, handwritten, "--format-version", version)


def test_a_sound_mirror_passes_and_nothing_is_written(lakemirror, mirrored, tmp_path):
    before = contents(tmp_path)

    report = lakemirror.verify(mirrored[0])

    assert (report["files"], report["footers_read"], report["rows"]) == (3, 3, 8)
    assert report["differences"] == []
    assert contents(tmp_path) == before


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_is_found_and_named(lakemirror, mirrored, fault):
    source, mirror = mirrored
    name = getattr(mirror, fault)()

    report = lakemirror.verify(source, expect="differs")

    assert name in report.difference(FAULTS[fault])["message"]


def test_a_data_file_that_is_gone(lakemirror, mirrored, handwritten):
    file = next(handwritten.path.glob("*.parquet"))
    file.unlink()

    report = lakemirror.verify(mirrored[0], expect="differs")

    assert report.difference("missing-file")["file"] == file.as_uri()


@pytest.mark.parametrize(
    ("mapping", "named"),
    [
        (None, NAME_MAPPING),
        ([{"field-id": 1, "names": ["id"]}], "column name"),
        ([{"field-id": 1, "names": ["name"]}, {"field-id": 2, "names": ["id"]}], "column id"),
    ],
)
def test_a_lost_or_wrong_name_mapping(lakemirror, handwritten, mapping, named):
    def change(metadata):
        metadata["properties"].pop(NAME_MAPPING)
        metadata["properties"] |= {NAME_MAPPING: json.dumps(mapping)} if mapping else {}

    from_delta(lakemirror, handwritten).edit_metadata(change)

    report = lakemirror.verify(handwritten.path, expect="differs")

    assert named in report.difference("mapping")["message"]


def test_a_wrong_physical_name(lakemirror, tmp_path):
    source = PlainIceberg(tmp_path)
    source.table.append(people(0, 3))
    source.table.update_schema().rename_column("name", "title").commit()
    lakemirror.sync(tmp_path)
    lakemirror.verify(tmp_path)

    DeltaMirror(tmp_path).edit_columns(
        lambda columns: columns[1]["metadata"].update({"delta.columnMapping.physicalName": "title"})
    )

    assert lakemirror.verify(tmp_path, expect="differs")["differences"][0]["column"] == "title"


def test_a_widened_bound_that_spark_would_return_as_the_maximum(lakemirror, handwritten, tmp_path):
    mirror = from_iceberg(lakemirror, handwritten, tmp_path / "ice")
    mirror.edit_stats(lambda stats: stats["maxValues"].update(id=99))

    report = lakemirror.verify(mirror.path, expect="differs")

    assert report.difference("statistics")["column"] == "id"


def test_an_iceberg_mirror_of_an_iceberg_table_from_its_empty_start(lakemirror, tmp_path):
    source = PlainIceberg(tmp_path)
    for rows in (0, 3):
        lakemirror.sync(tmp_path, "--to", "iceberg")

        assert lakemirror.verify(tmp_path, "--to", "iceberg")["rows"] == rows
        source.table.append(people(0, 3))


def test_a_stale_hint(lakemirror, delta_rs_table):
    for start in (0, 3):
        delta_rs_table.append(people(start, start + 3))
        hint = lakemirror.sync(delta_rs_table.path).mirror / "metadata/version-hint.text"
    hint.write_text("1")

    report = lakemirror.verify(delta_rs_table.path, expect="differs")

    assert report.difference("metadata")["file"] == hint.as_uri()


def test_another_writers_commit(lakemirror, handwritten, tmp_path):
    mirror = from_iceberg(lakemirror, handwritten, tmp_path / "ice")
    commit_file(mirror.path, 1).write_text('{"commitInfo": {}}\n')

    assert "foreign-commit" in lakemirror.verify(mirror.path, expect="differs").codes


@pytest.mark.parametrize("version", [0, 1], ids=["one commit", "two commits"])
def test_a_file_under_two_spellings(lakemirror, tmp_path, version):
    source = PlainIceberg(tmp_path / "t")
    source.table.append(people(0, 3))
    source.table.append(people(3, 6))
    lakemirror.sync(source.path, "--history", "all")
    [add] = actions(source.path, 0, "add")
    file = f"file://{source.path}/{add['path']}"
    info, *rest = commit_file(source.path, version).read_text().splitlines()
    again = json.dumps({"add": add | {"path": file}})
    commit_file(source.path, version).write_text("\n".join([info, again, *rest]))

    report = lakemirror.verify(source.path, expect="differs")

    assert file in report.difference("metadata")["message"]


def test_the_stored_state_is_not_believed(lakemirror, handwritten):
    def forget(metadata):
        state = json.loads(metadata["properties"]["lakemirror.state"])
        state |= {"files": 99, "encoding": {}, "table": state["table"] | {"fields": []}}
        metadata["properties"]["lakemirror.state"] = json.dumps(state)

    from_delta(lakemirror, handwritten).edit_metadata(forget)

    assert lakemirror.verify(handwritten.path)["files"] == 3


def test_a_bound_that_the_source_has_wrong(lakemirror, handwritten):
    add = handwritten.file(people(0, 3), stats={"maxValues": {"id": 1}}, write_statistics=False)
    handwritten.commit(protocol(), handwritten.metadata(column("id", "long")), add)
    lakemirror.sync(handwritten.path)

    report = lakemirror.verify(handwritten.path, expect="differs")

    assert "holds 2, beyond the mirror's upper bound 1" in report["differences"][0]["message"]


@pytest.mark.parametrize(
    ("odd", "aspect"),
    [
        (pa.table({"id": [1], "extra": [2]}), "mapping"),
        (pa.table([[1]], pa.schema([field_with_id("id", pa.int64(), 7)])), "finding"),
    ],
)
def test_a_footer_that_the_sample_missed(lakemirror, handwritten, odd, aspect):
    add = handwritten.file(odd)
    path = handwritten.path / add["add"]["path"]
    content = path.read_bytes()
    plain = handwritten.file(pa.table({"id": [1]}), name=path.name)
    handwritten.commit(protocol(), handwritten.metadata(column("id", "long")), plain)
    lakemirror.sync(handwritten.path)
    path.write_bytes(content)

    report = lakemirror.verify(handwritten.path, expect="differs")

    assert report.difference(aspect)["file"] == path.as_uri()


def test_excluded_columns_are_no_difference(lakemirror, handwritten):
    from_delta(lakemirror, handwritten, "--exclude-column", "name")

    assert lakemirror.verify(handwritten.path)["rows"] == 8


def test_a_delta_source_that_has_moved_on(lakemirror, delta_rs_table):
    table = delta_rs_table
    table.append(people(0, 3))
    mirror = IcebergMirror(lakemirror.sync(table.path).mirror)
    table.append(people(3, 6))
    table.overwrite(pa.table({"other": [1]}), schema_mode="overwrite")

    report = lakemirror.verify(table.path, expect="behind")
    assert (report["position"], report["lag"]["versions"], report["rows"]) == ("0", 2, 3)

    mirror.narrow_bound()
    lakemirror.verify(table.path, expect="differs")

    table.checkpoint()
    expire_log(table.path)
    assert "no longer has version 0" in lakemirror.verify(table.path, expect="failed")["error"]


def test_an_iceberg_source_that_has_moved_on(lakemirror, tmp_path):
    source = PlainIceberg(tmp_path)
    source.table.append(people(0, 3))
    position = lakemirror.sync(tmp_path)["position"]
    source.table.append(people(3, 6))
    source.table.update_schema().delete_column("name").commit()

    report = lakemirror.verify(tmp_path, expect="behind")

    assert (report["position"], report["lag"]["versions"], report["rows"]) == (position, 1, 3)


def test_a_catalog_that_is_stale_or_lacks_the_table(lakemirror, catalog, delta_rs_table):
    table, flags = delta_rs_table, catalog.table(f"ns_{uuid.uuid4().hex}.people").flags
    table.append(people(0, 3))
    lakemirror.sync(table.path)
    report = lakemirror.verify(table.path, *flags, expect="differs")
    assert "has no table" in report.difference("catalog")["message"]

    lakemirror.sync(table.path, *flags, expect="up-to-date")
    assert lakemirror.verify(table.path, *flags)["published"] == flags[-1]

    table.append(people(3, 6))
    lakemirror.sync(table.path)
    report = lakemirror.verify(table.path, *flags, expect="differs")
    assert "at version 0, behind" in report.difference("catalog")["message"]


def test_junit_has_a_case_for_each_table(lakemirror, handwritten, orders, tmp_path):
    name = from_delta(lakemirror, handwritten).lose_file()
    lakemirror.sync(orders.path)
    absent, file = tmp_path / '<a&\x01">', tmp_path / "results/verify.xml"

    done = lakemirror.run("verify", handwritten.path, orders.path, absent, "--junit", file)

    suite = ElementTree.parse(file).find("testsuite")
    assert [suite.get(count) for count in ("tests", "failures", "errors")] == ["3", "1", "1"]
    assert [case[0].tag for case in suite] == ["failure", "system-out", "error"]
    assert name in suite[0][0].text
    assert suite[2].get("name").endswith('<a&\ufffd">')
    assert done.returncode == 1


def test_a_table_without_a_mirror(lakemirror, orders):
    assert "has no mirror yet" in lakemirror.verify(orders.path, expect="failed")["error"]


def test_an_excluded_column_whose_name_is_used_again(lakemirror, tmp_path):
    source = PlainIceberg(tmp_path)
    source.table.append(people(0, 3))
    lakemirror.sync(tmp_path, "--exclude-column", "name")
    source.table.update_schema().rename_column("name", "old").commit()
    source.table.update_schema().add_column("name", StringType()).commit()
    lakemirror.sync(tmp_path)

    assert lakemirror.verify(tmp_path)["rows"] == 3
