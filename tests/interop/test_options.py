"""The flags that shape a mirror, or say where it goes."""

import json

import pyarrow as pa
import pytest

from harness.cli import repeated
from harness.delta_rs import DeltaRsTable, people
from harness.files import contents
from harness.handwritten import changed, column, protocol
from harness.iceberg_metadata import head


def test_dry_run_writes_nothing(lakemirror, delta_rs_table):
    table = delta_rs_table
    for version in (0, 1):
        table.append(people(0, 3))
        before = contents(table.path)

        report = lakemirror.sync(table.path, "--dry-run", expect="planned")

        assert (report["position"], report["commits"]) == (str(version), 1)
        assert contents(table.path) == before
        lakemirror.sync(table.path)


def test_dry_run_reports_a_refusal(lakemirror, handwritten):
    handwritten.commit(protocol("teleportation"), handwritten.metadata(column("id", "long")))

    report = lakemirror.sync(handwritten.path, "--dry-run", expect="refused")

    assert "teleportation" in report.refusal()


def test_target_leaves_the_source_directory_alone(lakemirror, readers, delta_rs_table, tmp_path):
    target = tmp_path / "other place" / "mirror"
    for start in (0, 3):
        delta_rs_table.append(people(start, start + 3))
        before = contents(delta_rs_table.path)

        assert lakemirror.sync(delta_rs_table.path, "--target", target).mirror == target

        assert contents(delta_rs_table.path) == before
        readers.assert_rows(target, people(0, start + 3))


def test_a_target_that_mirrors_another_table_is_refused(lakemirror, tmp_path):
    first, second = DeltaRsTable(tmp_path / "first"), DeltaRsTable(tmp_path / "second")
    first.append(people(0, 3))
    second.append(people(3, 6))
    mirror = lakemirror.sync(first.path).mirror
    before = contents(mirror)

    report = lakemirror.sync(second.path, "--target", mirror, expect="refused")

    assert "--rebuild" in report.refusal()
    assert contents(mirror) == before


def test_several_sources_and_one_that_fails(lakemirror, quick_readers, tmp_path):
    sources = [tmp_path / name for name in ("first", "missing", "last")]
    for path in sources[::2]:
        DeltaRsTable(path).append(people(0, 3))

    done = lakemirror.run("sync", *sources, "--target", tmp_path / "mirrors", "--json")

    assert done.returncode == 1
    statuses = {r["source"]: r["status"] for r in map(json.loads, done.stdout.splitlines())}
    assert [statuses[path.as_uri()] for path in sources] == ["synced", "failed", "synced"]
    for name in ("first", "last"):
        quick_readers.assert_rows(tmp_path / "mirrors" / name, people(0, 3))


def test_excluded_columns_are_left_out_from_then_on(lakemirror, readers, delta_rs_table):
    rows = pa.table({"secret": ["s"], "id": [1], "point": [{"hidden": 1, "x": 2}]})
    delta_rs_table.append(rows)
    flags = ["--exclude-column", "secret", "--exclude-column", "point.hidden"]
    lakemirror.sync(delta_rs_table.path, *flags)
    delta_rs_table.append(rows)

    mirror = lakemirror.sync(delta_rs_table.path).mirror

    readers.assert_rows(mirror, pa.table({"id": [1, 1], "point": [{"x": 2}] * 2}), ["id = 1"])


def test_excluding_a_column_lifts_its_refusal(lakemirror, readers, handwritten):
    table = handwritten
    columns = column("wait", "interval day to second"), column("id", "long")
    table.commit(
        protocol(), table.metadata(*columns), table.file(pa.table({"wait": [5], "id": [1]}))
    )
    assert "--exclude-column" in lakemirror.sync(table.path, expect="refused").refusal()

    mirror = lakemirror.sync(table.path, "--exclude-column", "wait").mirror

    readers.assert_rows(mirror, pa.table({"id": [1]}))


@pytest.mark.parametrize(
    ("flags", "columns", "format_version"),
    [
        (["--exclude-column", "name"], ["id", "region"], 2),
        (["--format-version", "3"], ["id", "name", "region"], 3),
    ],
    ids=["exclusion", "format-version"],
)
def test_a_changed_option_needs_rebuild(
    lakemirror, readers, delta_rs_table, flags, columns, format_version
):
    delta_rs_table.append(people(0, 3))
    mirror = lakemirror.sync(delta_rs_table.path).mirror

    assert "--rebuild" in lakemirror.sync(delta_rs_table.path, *flags, expect="refused").refusal()
    readers.assert_rows(mirror, people(0, 3))

    lakemirror.sync(delta_rs_table.path, *flags, "--rebuild")
    readers.assert_rows(mirror, people(0, 3).select(columns))
    assert head(mirror)["format-version"] == format_version


def test_relocate_takes_the_longest_prefix(lakemirror, readers, handwritten, tmp_path):
    table = handwritten
    old = tmp_path / "gone"
    places = {"a": "x/a", "sub/b": "y/b", "subway/c": "x/subway/c"}
    adds = [
        changed(table.file(pa.table({"id": [i]}), name=now), path=(old / then).as_uri())
        for i, (then, now) in enumerate(places.items())
    ]
    table.commit(protocol(), table.metadata(column("id", "long")), *adds)
    moves = {old: table.path / "x", old / "sub": table.path / "y"}

    flags = repeated("--relocate", {then.as_uri(): now.as_uri() for then, now in moves.items()})
    mirror = lakemirror.sync(table.path, *flags).mirror

    readers.assert_rows(mirror, pa.table({"id": [0, 1, 2]}))


def test_footers_are_sampled_unless_all_are_asked_for(lakemirror, handwritten):
    table = handwritten
    adds = [table.file(pa.table({"id": [i]})) for i in range(200)]
    table.commit(protocol(), table.metadata(column("id", "long")), *adds)

    sampled = lakemirror.sync(table.path, "--dry-run", expect="planned")
    complete = lakemirror.sync(table.path, "--footers", "all")

    assert 32 <= sampled["footers_read"] < 200
    assert complete["footers_read"] == 200


@pytest.mark.parametrize(
    "flags", [["--readers", "excel"], ["--format-version", "4"], ["--partition-timezone", "Mars"]]
)
def test_a_bad_value_is_a_usage_error(lakemirror, delta_rs_table, flags):
    delta_rs_table.append(people(0, 3))

    done = lakemirror.run("sync", delta_rs_table.path, *flags)

    assert done.returncode == 2
    assert flags[1] in done.stderr
    assert not (delta_rs_table.path / "_iceberg").exists()
