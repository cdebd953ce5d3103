"""The README's first command, on fixtures/delta/orders."""

import re

import pytest

from harness.files import contents
from harness.iceberg_metadata import head, snapshots


@pytest.mark.usefixtures("pyiceberg_reads_int96")
@pytest.mark.parametrize("format_version", [2, 3])
def test_every_reader_sees_the_orders(lakemirror, readers, orders, format_version):
    report = lakemirror.sync(orders.path, "--format-version", format_version)

    expected = orders.rows()
    assert sorted(expected["order_id"].to_pylist()) == [1, 3, 4, 5, 6, 8, 9, 11, 12]
    filters = ["region = 'eu'", "coupon IS NULL", "amount > 100.00", "order_id >= 7"]
    readers.assert_rows(report.mirror, expected, filters)
    assert head(report.mirror)["format-version"] == format_version


def test_the_report_describes_the_mirror(lakemirror, orders):
    report = lakemirror.sync(orders.path)

    assert report["source"] == orders.path.as_uri()
    assert report["mirror"] == (orders.path / "_iceberg").as_uri()
    assert (report["format"], report["position"]) == ("iceberg", "3")
    assert (report["commits"], report["files"], report.usual_findings) == (1, 6, [])
    assert head(report.mirror)["format-version"] == 2
    assert list(snapshots(report.mirror)) == [3]


def test_the_printed_query_runs_in_duckdb(lakemirror, duckdb, orders):
    done = lakemirror.run("sync", orders.path)

    assert done.returncode == 0, done.stderr
    scan = re.search(r"iceberg_scan\('.*'\)", done.stdout)
    assert scan, done.stdout
    assert duckdb.query(f"FROM {scan[0]}").num_rows == 9


def test_the_source_is_untouched(lakemirror, orders):
    before = contents(orders.path)

    lakemirror.sync(orders.path)

    after = contents(orders.path)
    assert {name: after[name] for name in after if not name.startswith("_iceberg/")} == before


def test_a_second_sync_writes_nothing(lakemirror, orders):
    mirror = lakemirror.sync(orders.path).mirror
    before = contents(mirror)

    report = lakemirror.sync(orders.path, expect="up-to-date")

    assert (report["position"], report["commits"]) == ("3", 0)
    assert contents(mirror) == before
