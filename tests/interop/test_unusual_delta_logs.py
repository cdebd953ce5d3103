"""Delta logs that are unusual or contradict their files, and that real readers read."""

import pyarrow as pa
import pytest

from harness.delta_rs import people
from harness.files import DAMAGE
from harness.handwritten import array_of, changed, column, mapped, protocol, removal
from harness.iceberg_metadata import head


def ids(*values):
    return pa.table({"id": pa.array(values, pa.int64())})


@pytest.fixture
def table(handwritten):
    handwritten.commit(protocol("deletionVectors"), handwritten.metadata(column("id", "long")))
    return handwritten


@pytest.mark.parametrize(
    "stats",
    [{"minValues": {"id": 10}}, {"maxValues": {"id": 2}}, {"nullCount": {"id": 2}}],
    ids=["minimum", "maximum", "nulls"],
)
def test_the_footer_wins_over_the_log(lakemirror, quick_readers, table, stats):
    table.commit(table.file(ids(3, 10), stats=stats))

    quick_readers.assert_rows(lakemirror.sync(table.path).mirror, ids(3, 10), ["id = 3"])
    lakemirror.verify(table.path)


@pytest.mark.parametrize("padding", [0, 3 << 20])
def test_the_same_add_twice_is_one_file(lakemirror, quick_readers, table, padding):
    add = table.file(ids(1))
    table.commit(add, {"commitInfo": {"note": "x" * padding}}, add)

    quick_readers.assert_rows(lakemirror.sync(table.path).mirror, ids(1))


def test_a_file_that_one_commit_adds_and_removes_is_noted(lakemirror, quick_readers, table):
    add = table.file(ids(1))
    table.commit(add)
    lakemirror.sync(table.path)
    table.commit(removal(add), add)

    for flags in ([], ["--rebuild"]):
        report = lakemirror.sync(table.path, *flags)
        assert report.codes == {"added-and-removed"}
        quick_readers.assert_rows(report.mirror, ids(1))


@pytest.mark.parametrize(
    ("added", "removed"), [("é", "%C3%A9"), ("p=1/a", "p%3D1/a"), ("a+b", "a%2Bb"), ("a", "./a")]
)
def test_a_remove_in_another_spelling_removes_nothing(
    lakemirror, quick_readers, quick_delta_readers, table, added, removed
):
    add = table.file(ids(1), name=added)
    table.commit(changed(add, path=added))
    lakemirror.sync(table.path)
    table.commit(removal(changed(add, path=removed)), table.file(ids(2)))

    quick_delta_readers.assert_rows(table.path, ids(1, 2))
    for flags in ([], ["--rebuild"]):
        quick_readers.assert_rows(lakemirror.sync(table.path, *flags).mirror, ids(1, 2))


def test_a_vector_without_an_offset_is_the_first(lakemirror, quick_readers, table):
    add = table.file(ids(1, 2))
    vector = table.vector([0])
    del vector["offset"]
    table.commit({"add": add["add"] | {"deletionVector": vector}})

    quick_readers.assert_rows(lakemirror.sync(table.path).mirror, ids(2))


def test_a_new_file_with_deleted_rows_is_no_append(lakemirror, table):
    """Incremental readers take the files of an append without any deletes."""
    lakemirror.sync(table.path)
    add = table.file(ids(1, 2))
    table.commit({"add": add["add"] | {"deletionVector": table.vector([0])}})

    mirror = lakemirror.sync(table.path).mirror

    assert head(mirror)["snapshots"][-1]["summary"]["operation"] == "overwrite"


@pytest.mark.parametrize("feature", ["liquid", "timestampWithoutTimezone", "AppendOnly"])
def test_other_names_of_features(lakemirror, quick_readers, handwritten, feature):
    schema = handwritten.metadata(column("id", "long"))
    handwritten.commit(protocol(writer_only=[feature]), schema, handwritten.file(ids(1)))

    quick_readers.assert_rows(lakemirror.sync(handwritten.path).mirror, ids(1))


@pytest.mark.parametrize("damage", DAMAGE.values(), ids=DAMAGE)
def test_a_damaged_checkpoint_is_passed_over(lakemirror, quick_readers, delta_rs_table, damage):
    delta_rs_table.append(people(0, 3))
    delta_rs_table.checkpoint()
    delta_rs_table.append(people(3, 6))
    (file,) = delta_rs_table.path.glob("_delta_log/*.checkpoint.parquet")
    file.write_bytes(damage(file.read_bytes()))

    quick_readers.assert_rows(lakemirror.sync(delta_rs_table.path).mirror, people(0, 6))


def test_the_footer_wins_beside_a_deletion_vector(lakemirror, quick_readers, table):
    add = table.file(ids(3, 10, 12), stats={"minValues": {"id": 10}, "tightBounds": False})
    table.commit(changed(add, deletionVector=table.vector([2])))

    quick_readers.assert_rows(lakemirror.sync(table.path).mirror, ids(3, 10), ["id = 3"])


def test_the_footer_wins_inside_a_struct(lakemirror, quick_readers, handwritten):
    rows = pa.table({"s": [{"x": 1}, {"x": None}]})
    schema = handwritten.metadata(column("s", {"type": "struct", "fields": [column("x", "long")]}))
    add = handwritten.file(rows, stats={"nullCount": {"s": {"x": 0}}})
    handwritten.commit(protocol(), schema, add)

    quick_readers.assert_rows(lakemirror.sync(handwritten.path).mirror, rows, ["s.x IS NULL"])


def test_column_mapping_ids_may_start_at_zero(lakemirror, quick_readers, handwritten):
    properties = {"delta.columnMapping.mode": "name", "delta.columnMapping.maxColumnId": "0"}
    schema = handwritten.metadata(mapped("id", "long", 0), properties=properties)
    handwritten.commit(protocol("columnMapping"), schema, handwritten.file(ids(1)))

    quick_readers.assert_rows(lakemirror.sync(handwritten.path).mirror, ids(1))


def test_a_char_inside_a_list_is_noted(lakemirror, handwritten):
    padded = column("c", array_of("string"), __CHAR_VARCHAR_TYPE_STRING="array<char(3)>")
    add = handwritten.file(pa.table({"c": [["a"]]}))
    handwritten.commit(protocol(), handwritten.metadata(padded), add)

    assert lakemirror.sync(handwritten.path).codes == {"char-column"}
