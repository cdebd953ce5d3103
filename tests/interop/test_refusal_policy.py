"""Which findings stop a sync: `native` ones, and all of them under `--strict`."""

import pyarrow as pa
import pytest

from harness.handwritten import array_of, column, protocol, with_column


@pytest.fixture
def null_list(handwritten):
    """PyIceberg misreads it, as it does in its own tables."""
    point = {"type": "struct", "fields": [column("x", "long")]}
    values = pa.array([None, [{"x": 1}]], pa.list_(pa.struct({"x": pa.int64()})))
    return with_column(handwritten, array_of(point), values)


def test_a_native_fault_does_not_refuse_by_default(lakemirror, null_list):
    for expect in ("synced", "up-to-date"):
        report = lakemirror.sync(null_list, expect=expect)
        assert report.finding("null-collection-of-structs")["native"] is True


@pytest.mark.parametrize("names", ["pyiceberg", "duckdb,pyiceberg,delta-rs,spark"])
def test_a_native_fault_refuses_for_a_named_reader(lakemirror, null_list, names):
    lakemirror.sync(null_list, "--readers", names, expect="refused")


def test_strict_refuses_on_a_read_error_of_a_chosen_reader(lakemirror, handwritten):
    path = with_column(handwritten, "long", pa.array([1], pa.uint32()))
    assert lakemirror.sync(path, "--strict", expect="refused").codes == {"unsigned-integers"}

    lakemirror.sync(path)
    lakemirror.sync(path, "--strict", expect="refused")
    lakemirror.sync(path, "--strict", "--readers", "duckdb")


def test_a_time_zone_refuses_only_under_strict_and_sql_sets_it(lakemirror, orders):
    assert lakemirror.sync(orders.path, "--strict", expect="refused")["position"] is None

    report = lakemirror.sync(orders.path, "--readers", "duckdb")

    assert report.finding("timestamp-zone-mismatch")["condition"] == "time-zone"
    assert "SET TimeZone = 'UTC';" in lakemirror.run("sql", orders.path, "--for", "duckdb").stdout


def test_int96_does_not_widen_the_sample_of_footers(lakemirror, handwritten):
    rows = pa.table({"c": pa.array([0], pa.timestamp("us", "UTC"))})
    files = [handwritten.file(rows, use_deprecated_int96_timestamps=True) for _ in range(40)]
    handwritten.commit(protocol(), handwritten.metadata(column("c", "timestamp")), *files)

    assert lakemirror.sync(handwritten.path)["footers_read"] == 32
