"""Which files are copied, how, and what the user is told."""

import re
from datetime import UTC, datetime

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from harness.files import contents
from harness.handwritten import column, protocol, with_column
from harness.spark import configured

BY_NAME = "TBLPROPERTIES ('delta.columnMapping.mode' = 'name')"


def test_a_refusal_names_the_price_and_repair_costs_just_that(lakemirror, readers, mixed):
    before = contents(mixed.path)
    refusal = lakemirror.sync(mixed.path, expect="refused").finding("millisecond-timestamps")
    assert re.match(r"Pass --repair, which copies 1 of 2 files \(.*B\)", refusal["remedy"])
    plan = lakemirror.sync(mixed.path, "--repair", "--dry-run", expect="planned")
    assert plan["copies"]["files"] == 1
    assert contents(mixed.path) == before

    report = lakemirror.sync(mixed.path, "--repair")

    (copy,) = report.copies
    size = copy.stat().st_size
    assert report["copies"] == {
        "files": 1,
        "bytes": size,
        "files_written": 1,
        "bytes_written": size,
    }
    assert report.codes == set()
    readers.assert_rows(report.mirror, mixed.rows(), ["id > 3"])
    assert contents(mixed.path).items() >= before.items()
    lakemirror.verify(mixed.path)


def test_a_table_that_needs_no_copy_gets_none(lakemirror, orders):
    report = lakemirror.sync(orders.path, "--repair")

    assert (report["copies"]["files"], report.copies) == (0, [])


def test_repair_is_turned_on_for_a_mirror_and_then_stays_on(lakemirror, quick_readers, mixed):
    lakemirror.sync(mixed.path, "--readers", "duckdb")
    assert lakemirror.sync(mixed.path, "--repair", "--readers", "spark")["copies"]["files"] == 1
    mixed.append(needs_copy=True)

    report = lakemirror.sync(mixed.path)

    assert (report["copies"]["files"], report["copies"]["files_written"]) == (2, 1)
    quick_readers.assert_rows(report.mirror, mixed.rows())


def test_turning_repair_off_shares_the_files_again(lakemirror, quick_readers, mixed):
    lakemirror.sync(mixed.path, "--repair")
    mixed.delete_first_row(1)
    lakemirror.sync(mixed.path)

    report = lakemirror.sync(mixed.path, "--repair=off", "--readers", "duckdb")

    assert "millisecond-timestamps" in report.codes
    quick_readers.assert_rows(report.mirror, mixed.rows())
    lakemirror.verify(mixed.path)


def test_only_the_chosen_readers_are_a_reason_to_copy(lakemirror, mixed):
    assert lakemirror.sync(mixed.path, "--repair", "--readers", "duckdb").copies == []


@pytest.mark.parametrize(
    ("flags", "copies"), [(["--repair"], 0), (["--repair", "--strict"], 1), (["--repair=all"], 1)]
)
def test_what_a_setting_cures_is_copied_only_on_request(lakemirror, handwritten, flags, copies):
    times = [datetime(2024, 1, 1, tzinfo=UTC)]
    path = with_column(handwritten, "timestamp", times, use_deprecated_int96_timestamps=True)

    assert len(lakemirror.sync(path, *flags).copies) == copies


def test_missing_ids_take_only_a_new_footer(lakemirror, readers, spark_table):
    query = "SELECT 1 id, array(1, 2) tags, map('k', 1) counts"
    spark_table.sql(f"CREATE TABLE $t USING delta {BY_NAME} AS {query}")
    (original,) = spark_table.path.rglob("*.parquet")

    report = lakemirror.sync(spark_table.path, "--repair")

    assert report.copies[0].read_bytes().startswith(original.read_bytes())
    readers.assert_rows(report.mirror, spark_table.rows())


def test_the_other_columns_keep_their_bytes(lakemirror, mixed):
    (copy,) = lakemirror.sync(mixed.path, "--repair").copies

    chunk = pq.read_metadata(mixed.file(1)).row_group(0).column(2)
    start = chunk.data_page_offset
    assert mixed.file(1).read_bytes()[start:][: chunk.total_compressed_size] in copy.read_bytes()


def test_a_copy_lacks_the_bytes_of_an_excluded_column(lakemirror, quick_readers, mixed):
    report = lakemirror.sync(mixed.path, "--repair=all", "--exclude-column", "name")

    assert [b"person" in copy.read_bytes() for copy in report.copies] == [False, False]
    quick_readers.assert_rows(report.mirror, mixed.rows().drop_columns("name"))


@pytest.mark.parametrize("timestamps", ["INT96", "TIMESTAMP_MICROS"])
def test_the_legacy_calendar_is_converted(lakemirror, readers, spark_table, timestamps):
    settings = {
        "spark.sql.parquet.datetimeRebaseModeInWrite": "LEGACY",
        "spark.sql.parquet.int96RebaseModeInWrite": "LEGACY",
        "spark.sql.parquet.outputTimestampType": timestamps,
    }
    values = "('0001-01-01'), ('1000-03-01'), ('1582-10-04'), ('1899-12-31'), ('2024-02-29')"
    query = f"SELECT date(col1) day, array(timestamp(col1)) times FROM VALUES {values}"
    with configured(spark_table.spark, settings):
        spark_table.sql(f"CREATE TABLE $t USING delta AS {query}")

    report = lakemirror.sync(spark_table.path, "--repair")

    readers.assert_rows(report.mirror, spark_table.rows(), ["day < '1500-01-01'"])
    lakemirror.verify(spark_table.path)


def test_a_default_is_written_into_the_files_that_lack_it(lakemirror, delta_readers, iceberg):
    iceberg.create("id bigint", version=3)
    iceberg.append(pa.table({"id": [1, 2]}))
    iceberg.sql("ALTER TABLE $t ADD COLUMN plan string")
    iceberg.append(pa.table({"id": [3], "plan": ["gold"]}))
    iceberg.redeclare("plan", {"initial-default": "free"})

    report = lakemirror.sync(iceberg.path, "--repair")

    assert len(report.copies) == 1
    rows = pa.table({"id": [1, 2, 3], "plan": ["free", "free", "gold"]})
    delta_readers.assert_rows(report.mirror, rows, ["plan = 'free'"])
    lakemirror.verify(iceberg.path)


def test_a_struct_gets_the_defaults_of_its_fields(lakemirror, quick_delta_readers, iceberg):
    iceberg.create("id bigint, s struct<a: int>", version=3)
    iceberg.append(pa.table({"id": [1]}))
    member = {"id": 3, "name": "a", "type": "int", "required": False, "initial-default": 5}
    iceberg.redeclare("s", {"type": {"type": "struct", "fields": [member]}, "initial-default": {}})

    report = lakemirror.sync(iceberg.path, "--repair")

    quick_delta_readers.assert_rows(report.mirror, pa.table({"id": [1], "s": [{"a": 5}]}))


@pytest.mark.parametrize(
    ("kind", "held", "value"), [("string", "old", "new"), ("double", 7.0, 0.1)]
)
def test_a_partition_value_comes_before_the_files_own(
    lakemirror, quick_readers, handwritten, kind, held, value
):
    schema = handwritten.metadata(column("id", "long"), column("p", kind), partition_by=["p"])
    add = handwritten.file(pa.table({"id": [1], "p": [held]}), partition={"p": str(value)})
    handwritten.commit(protocol(), schema, add)
    lakemirror.sync(handwritten.path, expect="refused")

    report = lakemirror.sync(handwritten.path, "--repair")

    quick_readers.assert_rows(report.mirror, pa.table({"id": [1], "p": [value]}))
    lakemirror.verify(handwritten.path)
