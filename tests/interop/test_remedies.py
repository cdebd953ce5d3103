"""What a message tells the user to run works as it is pasted."""

import re
import shlex

import pyarrow as pa
import pytest

from harness.delta_rs import people
from harness.handwritten import array_of, column, field_with_id, mapped, protocol, with_column
from harness.rows import canonical


def pasted(report, pattern):
    """The words of the first remedy that the pattern's group matches, as a shell splits them."""
    remedy = report["findings"][0]["remedy"]
    found = re.search(pattern, remedy)
    assert found, remedy
    return shlex.split(found[1])


@pytest.mark.parametrize("name", ["c", "my col", "it's", "-x", "$HOME"])
def test_leaving_columns_out_one_after_another(lakemirror, handwritten, name):
    names = ["id", name, "later"]
    metadata = handwritten.metadata(*(column(it, "long") for it in names))
    handwritten.commit(protocol(), metadata)
    for bad in names[1:]:
        handwritten.commit(handwritten.file(pa.table({"id": [1], bad: ["text"]})))
        refused = lakemirror.sync(handwritten.path, expect="refused")

        lakemirror.sync(handwritten.path, *pasted(refused, r"(--exclude-column.*) \("))


def test_naming_the_readers_that_are_left(lakemirror, handwritten):
    point = {"type": "struct", "fields": [column("x", "long")]}
    values = pa.array([None, [{"x": 1}]], pa.list_(pa.struct({"x": pa.int64()})))
    path = with_column(handwritten, array_of(point), values)
    refused = lakemirror.sync(path, "--readers", "duckdb,pyiceberg,spark", expect="refused")

    flags = pasted(refused, r"Pass (--readers \S+)")
    assert flags == ["--readers", "duckdb,spark"]
    lakemirror.sync(path, *flags)


def test_the_printed_query_reads_the_mirror(lakemirror, duckdb, delta_rs_table):
    delta_rs_table.append(people(0, 3))
    path = delta_rs_table.path.rename(delta_rs_table.path.with_name("it's"))

    query = lakemirror.run("sync", path).stdout.partition("To query it in DuckDB:")[2]

    assert canonical(duckdb.query(query)) == canonical(people(0, 3))


def test_no_query_is_printed_that_would_fail(lakemirror, handwritten):
    kind = {"type": "map", "keyType": "long", "valueType": "long", "valueContainsNull": True}
    field = field_with_id("c", pa.map_(pa.int64(), pa.int64()), 1)
    add = handwritten.file(pa.table([[[(1, 2)]]], pa.schema([field])))
    properties = {"delta.columnMapping.mode": "name", "delta.columnMapping.maxColumnId": "1"}
    metadata = handwritten.metadata(mapped("c", kind, 1), properties=properties)
    handwritten.commit(protocol("columnMapping"), metadata, add)
    path = handwritten.path
    report = lakemirror.sync(path)
    assert "duckdb" in report.finding("collection-without-ids")["readers"]

    assert "SELECT" not in lakemirror.run("sync", path).stdout
    done = lakemirror.run("sql", path, "--for", "duckdb")
    assert (done.returncode, done.stdout) == (1, "")
    assert "collection-without-ids" in done.stderr


def test_values_are_taken_in_any_letter_case(lakemirror, delta_rs_table):
    delta_rs_table.append(people(0, 3))

    flags = ["--to", "ICEBERG", "--readers", "DuckDB,Spark", "--history", "All"]
    lakemirror.sync(delta_rs_table.path, *flags)

    assert lakemirror.run("sql", delta_rs_table.path, "--for", "DuckDB").returncode == 0
