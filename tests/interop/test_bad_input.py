"""A damaged source gives exit code 1 and an error that names the file. The mirror stays."""

import pyarrow as pa
import pytest

from harness.delta_rs import people
from harness.files import DAMAGE, commit_file, expire_log
from harness.handwritten import changed, column, protocol, removal

every_damage = pytest.mark.parametrize("damage", DAMAGE.values(), ids=DAMAGE)


@pytest.fixture
def mirrored(lakemirror, delta_rs_table):
    """A table at version 2, and its mirror at version 0."""
    delta_rs_table.append(people(0, 3))
    mirror = lakemirror.sync(delta_rs_table.path).mirror
    delta_rs_table.append(people(3, 6))
    delta_rs_table.append(people(6, 9))
    return delta_rs_table, mirror


@every_damage
def test_a_damaged_commit(lakemirror, quick_readers, mirrored, damage):
    table, mirror = mirrored
    file = commit_file(table.path, 1)
    intact = file.read_bytes()
    file.write_bytes(damage(intact))

    assert file.name in lakemirror.sync(table.path, expect="failed")["error"]
    quick_readers.assert_rows(mirror, people(0, 3))

    file.write_bytes(intact)
    quick_readers.assert_rows(lakemirror.sync(table.path).mirror, people(0, 9))


def test_a_missing_commit(lakemirror, quick_readers, mirrored, tmp_path):
    table, mirror = mirrored
    file = commit_file(table.path, 1)
    file.unlink()

    for flags in ([], ["--target", tmp_path / "fresh"]):
        assert file.name in lakemirror.sync(table.path, *flags, expect="failed")["error"]

    quick_readers.assert_rows(mirror, people(0, 3))


@every_damage
def test_a_damaged_checkpoint(lakemirror, quick_readers, mirrored, damage):
    table, mirror = mirrored
    table.checkpoint()
    expire_log(table.path)
    (file,) = table.path.glob("_delta_log/*.checkpoint.parquet")
    file.write_bytes(damage(file.read_bytes()))

    assert file.name in lakemirror.sync(table.path, expect="failed")["error"]
    quick_readers.assert_rows(mirror, people(0, 3))


@pytest.mark.parametrize("format_version", [2, 3])
@pytest.mark.parametrize(
    "damage",
    [*DAMAGE.values(), lambda content: content[:-5] + b"\x01" + content[-4:], None],
    ids=[*DAMAGE, "one-bit", "missing"],
)
def test_a_damaged_deletion_vector(lakemirror, quick_readers, handwritten, damage, format_version):
    table = handwritten
    rows = pa.table({"id": [0, 1, 2]})
    add = table.file(rows)
    table.commit(protocol("deletionVectors"), table.metadata(column("id", "long")), add)
    mirror = lakemirror.sync(table.path, "--format-version", format_version).mirror
    table.commit(removal(add), changed(add, deletionVector=table.vector([1])))
    (file,) = table.path.glob("*.bin")
    if damage:
        file.write_bytes(damage(file.read_bytes()))
    else:
        file.unlink()

    assert file.name in lakemirror.sync(table.path, expect="failed")["error"]
    quick_readers.assert_rows(mirror, rows)


def test_a_data_file_that_is_not_parquet(lakemirror, handwritten):
    table = handwritten
    add = table.file(pa.table({"id": [1]}), name="broken.parquet")
    (table.path / "broken.parquet").write_bytes(b"x" * add["add"]["size"])
    table.commit(protocol(), table.metadata(column("id", "long")), add)

    assert "broken.parquet" in lakemirror.sync(table.path, expect="failed")["error"]


def test_a_damaged_mirror_is_not_written_over(lakemirror, mirrored):
    table, mirror = mirrored
    (file,) = mirror.glob("metadata/*.metadata.json")
    file.write_text("{")

    assert file.name in lakemirror.sync(table.path, expect="failed")["error"]
    assert list(mirror.glob("metadata/*.metadata.json")) == [file]


@pytest.mark.parametrize("name", ["absent", "empty", "empty-log", "notes.txt"])
def test_a_path_that_is_no_table(lakemirror, tmp_path, name):
    (tmp_path / "empty").mkdir()
    (tmp_path / "empty-log/_delta_log").mkdir(parents=True)
    (tmp_path / "notes.txt").write_text("no table")
    before = sorted(tmp_path.rglob("*"))

    assert name in lakemirror.sync(tmp_path / name, expect="failed")["error"]
    assert sorted(tmp_path.rglob("*")) == before
