"""The README's command for fixtures/iceberg/shipments. None of this needs a JVM."""

import re
import shlex

import pytest

from harness.environment import ROOT
from harness.files import actions, contents, copy_fixture

TABLE = "fixtures/iceberg/shipments"


@pytest.fixture
def shipments(tmp_path, monkeypatch):
    """A copy of the table, at the same place below the working directory as in a clone."""
    monkeypatch.chdir(tmp_path)
    return copy_fixture("iceberg/shipments", tmp_path / TABLE)


@pytest.fixture
def flags():
    """Those that the README gives."""
    readme = (ROOT / "README.md").read_text()
    (given,) = re.findall(rf"^cargo run -- sync {TABLE} (.*)", readme, re.MULTILINE)
    return shlex.split(given)


def assert_shipments(readers, mirror):
    rows = readers["duckdb"].read(mirror).sort_by("shipment_id")
    assert rows["shipment_id"].to_pylist() == [1, 3, 4, 5, 6, 8, 9, 11, 12]
    assert rows["note"].drop_null().to_pylist() == ["fragile", "keep dry"]
    readers.assert_rows(mirror, rows, ["carrier = 'road'", "note IS NULL", "kg > 100.00"])


def test_the_delta_mirror(lakemirror, quick_delta_readers, shipments, flags):
    report = lakemirror.sync(TABLE, *flags)

    assert (report.mirror, report["files"], report.usual_findings) == (shipments, 6, [])
    assert_shipments(quick_delta_readers, shipments)
    assert actions(shipments, 0, "metaData")[0]["partitionColumns"] == ["carrier"]
    assert sum("deletionVector" in add for add in actions(shipments, 0, "add")) == 3
    assert lakemirror.verify(TABLE)["rows"] == 9


def test_an_iceberg_mirror(lakemirror, quick_readers, shipments, flags):
    report = lakemirror.sync(TABLE, *flags, "--to", "iceberg")

    assert report.mirror == shipments / "_iceberg"
    assert_shipments(quick_readers, report.mirror)


def test_each_snapshot_becomes_a_version(lakemirror, quick_delta_readers, shipments, flags):
    lakemirror.sync(TABLE, *flags, "--history", "all")

    for reader in quick_delta_readers:
        counts = [reader.read(shipments, snapshot=version).num_rows for version in range(3)]
        assert counts == [8, 12, 9], reader.name


def test_the_printed_query_runs_in_duckdb(lakemirror, quick_delta_readers, shipments, flags):
    done = lakemirror.run("sync", TABLE, *flags)

    assert done.returncode == 0, done.stderr
    assert f"delta_scan('{shipments}')" in done.stdout
    query = done.stdout.partition("To query it in DuckDB:")[2]
    assert quick_delta_readers["duckdb"].query(query).num_rows == 9


def test_the_mirror_adds_only_what_git_ignores(lakemirror, shipments, flags):
    before = contents(shipments)

    lakemirror.sync(TABLE, *flags)

    changed = {name.partition("/")[0] for name, _ in contents(shipments).items() - before.items()}
    assert changed == {"_delta_log", "_dv"}
    ignored = (ROOT / ".gitignore").read_text().split()
    assert all(f"/fixtures/iceberg/*/{name}/" in ignored for name in changed)
