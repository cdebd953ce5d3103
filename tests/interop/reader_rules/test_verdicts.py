"""When a table is refused, noted or let through, and how a finding ends."""

from datetime import date

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from harness.handwritten import array_of, column, field_with_id, mapped, protocol, removal
from harness.spark import configured

NAME_MODE = {"delta.columnMapping.mode": "name"}


@pytest.fixture
def mapped_list(handwritten):
    """A list that has a field id, as Spark writes it, while its element has none."""
    tags = field_with_id("tags", pa.list_(pa.string()), 2)
    rows = pa.table([[1], [["a"]]], schema=pa.schema([field_with_id("id", pa.int64(), 1), tags]))
    columns = mapped("id", "long", 1), mapped("tags", array_of("string"), 2)
    schema = handwritten.metadata(*columns, properties=NAME_MODE)
    handwritten.commit(protocol("columnMapping"), schema, handwritten.file(rows))
    return handwritten.path, rows


def test_wrong_rows_refuse_only_for_the_named_readers(lakemirror, readers, mapped_list):
    path, rows = mapped_list
    for flags in ([], ["--readers", "duckdb"]):
        report = lakemirror.sync(path, *flags, expect="refused")
        assert "--readers" in report.finding("list-without-element-ids")["remedy"]
        assert not list(path.glob("_iceberg/metadata/*.json"))

    lakemirror.sync(path, "--readers", "pyiceberg,spark")

    report = lakemirror.sync(path, expect="up-to-date")
    assert report.finding("list-without-element-ids")["column"] == "tags"
    readers.only("pyiceberg").assert_rows(report.mirror, rows)


def test_excluding_the_list_suits_every_reader(assert_findings, mapped_list):
    path, rows = mapped_list

    assert_findings(path, rows.select(["id"]), flags=["--exclude-column", "tags"])


def test_a_finding_ends_with_the_files_that_showed_it(assert_findings, handwritten):
    table = handwritten
    unsigned = table.file(pa.table({"c": pa.array([1], pa.uint32())}))
    table.commit(protocol(), table.metadata(column("c", "long")), unsigned)
    assert_findings(
        table.path,
        pa.table({"c": [1]}),
        others=["unsigned-integers"],
        other_errors={"spark": "Unsupported logical type: UINT_32"},
    )

    table.commit(removal(unsigned), table.file(pa.table({"c": [2]})))

    assert_findings(table.path, pa.table({"c": [2]}))


def test_char_column(lakemirror, readers, spark_table):
    spark_table.sql("CREATE TABLE $t (c CHAR(4)) USING delta", "INSERT INTO $t VALUES ('ab')")

    report = lakemirror.sync(spark_table.path)

    assert report.finding("char-column")["effect"] == "note"
    assert spark_table.rows()["c"].to_pylist() == ["ab  "]
    readers.assert_rows(report.mirror, pa.table({"c": ["ab"]}))


def test_empty_partition_value(lakemirror, readers, delta_rs_table):
    rows = pa.table({"id": [1, 2], "p": ["", None]})
    delta_rs_table.append(rows, partition_by=["p"])

    report = lakemirror.sync(delta_rs_table.path)

    assert report.finding("empty-partition-value")["effect"] == "note"
    readers.assert_rows(report.mirror, rows, ["p = ''", "p IS NULL"])


def test_legacy_calendar(lakemirror, spark_table):
    """Spark rebases these dates when it reads the source. Nothing else does."""
    with configured(spark_table.spark, {"spark.sql.parquet.datetimeRebaseModeInWrite": "LEGACY"}):
        spark_table.sql("CREATE TABLE $t USING delta AS SELECT DATE '1500-01-01' c")

    report = lakemirror.sync(spark_table.path, "--readers", "spec", expect="refused")

    assert report.finding("legacy-calendar")["column"] == "c"
    (file,) = spark_table.path.glob("*.parquet")
    assert spark_table.rows()["c"].to_pylist() == [date(1500, 1, 1)]
    assert pq.read_table(file)["c"].to_pylist() != [date(1500, 1, 1)]


def test_foreign_field_ids_are_refused(lakemirror, handwritten):
    """Delta goes by name here, and every Iceberg reader would go by these ids."""
    swapped = pa.schema([field_with_id("a", pa.int64(), 2), field_with_id("b", pa.int64(), 1)])
    schema = handwritten.metadata(column("a", "long"), column("b", "long"))
    handwritten.commit(protocol(), schema, handwritten.file(pa.table([[1], [2]], schema=swapped)))

    report = lakemirror.sync(handwritten.path, "--readers", "spec", expect="refused")

    assert report.finding("field-id-mismatch")["effect"] == "untranslatable"


def test_a_column_spelled_in_another_case(assert_findings, handwritten):
    """No finding is needed: the name mapping has each spelling."""
    adds = [handwritten.file(pa.table({name: [1]})) for name in ("total", "TOTAL")]
    handwritten.commit(protocol(), handwritten.metadata(column("total", "long")), *adds)

    assert_findings(handwritten.path, pa.table({"total": [1, 1]}))


def test_a_file_column_that_the_schema_lacks(assert_findings, handwritten):
    """No finding is needed: the name mapping gives it a spare id."""
    add = handwritten.file(pa.table({"extra": [{"n": 5}], "id": [1]}))
    handwritten.commit(protocol(), handwritten.metadata(column("id", "long")), add)

    assert_findings(handwritten.path, pa.table({"id": [1]}))
