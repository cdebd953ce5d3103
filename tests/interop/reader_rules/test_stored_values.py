"""Rules about how the files of an Iceberg mirror store plain values, and under which paths."""

from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa
import pytest

from harness.cli import repeated
from harness.delta_rs import DeltaRsTable, people
from harness.files import contents
from harness.handwritten import column, protocol, with_column
from harness.spark import SparkTable, configured
from harness.trial import shows


@shows("int96-out-of-range", "pyiceberg")
def test_int96_out_of_range(assert_findings, spark_table):
    with configured(spark_table.spark, {"spark.sql.parquet.outputTimestampType": "INT96"}):
        spark_table.sql("CREATE TABLE $t USING delta AS SELECT TIMESTAMP '9999-12-31' c")

    expected = pa.table({"c": [datetime(9999, 12, 31, tzinfo=UTC)]})
    assert_findings(spark_table.path, expected)


def test_int96_in_a_map_is_read_for_its_range(lakemirror, handwritten):
    kind = {"type": "map", "keyType": "string", "valueType": "timestamp", "valueContainsNull": True}
    far = [[("k", datetime(9999, 12, 31, tzinfo=UTC))]]
    rows = pa.table({"m": pa.array(far, pa.map_(pa.string(), pa.timestamp("us", "UTC")))})
    add = handwritten.file(rows, use_deprecated_int96_timestamps=True)
    handwritten.commit(protocol(), handwritten.metadata(column("m", kind)), add)

    report = lakemirror.sync(handwritten.path, expect="refused")

    assert report.finding("int96-out-of-range")["column"] == "m.value"


@shows("narrow-decimal", "pyiceberg", error="precision 10 does not fit into precision")
def test_a_filter_beyond_a_narrow_decimal(assert_findings, handwritten):
    rows = pa.table({"c": pa.array([Decimal("1.50")], pa.decimal128(5, 2))})
    schema = handwritten.metadata(column("c", "decimal(22,2)"))
    handwritten.commit(protocol(), schema, handwritten.file(rows))

    expected = rows.cast(pa.schema({"c": pa.decimal128(22, 2)}))
    assert_findings(handwritten.path, expected, where="c < 99999999.99")


@shows(
    "int96-in-version-3", "pyiceberg", error=r"Unsupported schema projection from timestamp\[ns\]"
)
def test_int96_in_format_version_3(assert_findings, orders):
    flags = ["--format-version", "3"]

    assert_findings(orders.path, orders.rows(), flags=flags)


@pytest.mark.parametrize(
    "unit",
    [
        pytest.param("ms", marks=shows("millisecond-timestamps", "spark")),
        pytest.param("ns", marks=shows("nanosecond-timestamps", "spark")),
    ],
)
def test_timestamp_units(assert_findings, handwritten, unit):
    instants = [datetime(2024, 1, day, tzinfo=UTC) for day in (1, 2)]
    path = with_column(handwritten, "timestamp", pa.array(instants, pa.timestamp(unit, "UTC")))

    assert_findings(path, pa.table({"c": instants}), where="c > '2024-01-01T12:00:00+00:00'")


@shows("date-as-timestamp", "pyiceberg", error="has no attribute 'tz'")
@shows("date-as-timestamp", "spark", error="cannot be cast to .*DateDayVector")
def test_date_as_timestamp(assert_findings, handwritten):
    features = "typeWidening", "timestampNtz"
    path = with_column(handwritten, "timestamp_ntz", [date(2024, 1, 2)], *features)

    expected = pa.table({"c": [datetime(2024, 1, 2)]})
    assert_findings(path, expected, flags=["--format-version", "3"])


@shows("unsigned-integers", "spark", error="Unsupported logical type: UINT_32")
def test_unsigned_integers(assert_findings, handwritten):
    path = with_column(handwritten, "long", pa.array([1, 7], pa.uint32()))

    assert_findings(path, pa.table({"c": [1, 7]}), where="c = 7")


@shows("large-uint32", "pyiceberg", "spark")
def test_large_uint32(assert_findings, handwritten):
    values = [1, 3_000_000_000]
    path = with_column(handwritten, "long", pa.array(values, pa.uint32()))

    assert_findings(
        path, pa.table({"c": values}), others=["unsigned-integers"], where="c = 3000000000"
    )


@shows("arrow-view-types", "pyiceberg", error=r"no kernel matching input types \(string_view")
def test_arrow_view_types(assert_findings, delta_rs_table):
    """The file that delta-rs rewrites asks, in its footer, to be read as Arrow string views."""
    delta_rs_table.append(people(0, 4))
    delta_rs_table.delete("id = 0")

    assert_findings(delta_rs_table.path, people(1, 4), where="id > 1")


@shows("double-partition-value", "pyiceberg")
def test_double_partition_value(assert_findings, delta_rs_table):
    """PyIceberg decodes a manifest's doubles at single precision."""
    rows = pa.table({"id": [1], "c": [0.1]})
    delta_rs_table.append(rows, partition_by=["c"])

    assert_findings(delta_rs_table.path, rows)


@shows("exists-default", "spark")
def test_exists_default(lakemirror, trial, readers, quick_readers, spark, handwritten):
    """Each engine is held to what it, or its kind, reads from the source."""
    table = handwritten
    columns = column("id", "long"), column("c", "long", EXISTS_DEFAULT="7", CURRENT_DEFAULT="7")
    add = table.file(pa.table({"id": [1]}))
    table.commit(protocol(writer_only=["allowColumnDefaults"]), table.metadata(*columns), add)

    report = lakemirror.sync(table.path, "--readers", "spec")

    by_spark = SparkTable(spark, table.path).rows()
    assert by_spark["c"].to_pylist() == [7]
    trial.run(readers.only("spark"), report, report.mirror, by_spark)
    quick_readers.assert_rows(report.mirror, DeltaRsTable(table.path).rows())


@shows("path-character", "pyiceberg", error=r"Failed to open local file '.*/table/a'")
@pytest.mark.parametrize("character", "#?")
def test_path_character(assert_findings, handwritten, character):
    path = with_column(handwritten, "long", [1], name=f"a{character}b.parquet")

    assert_findings(path, pa.table({"c": [1]}))


@shows("path-character", "pyiceberg", error=r"Path does not exist 'lake/keys/\w+/a'")
@shows("object-key-character", "spark", error=r"Location does not exist: s3://.*/a[#?]b")
@pytest.mark.parametrize(
    ("character", "name"),
    [
        ("#", "hash"),
        pytest.param(
            "?",
            "question",
            marks=shows(
                "object-key-question-mark", "duckdb", error="Invalid query parameters found"
            ),
        ),
    ],
)
def test_object_key_character(assert_findings, handwritten, minio, catalog, character, name):
    path = with_column(handwritten, "long", [1], name=f"a{character}b.parquet")
    for key, content in contents(path).items():
        minio.put(f"keys/{name}/{key}", content)
    published = catalog.table(f"keys.{name}")
    flags = [*published.flags, *repeated("--storage-option", minio.storage_options())]

    source = minio.uri(f"keys/{name}")
    assert_findings(source, pa.table({"c": [1]}), flags=flags, read=published)


def test_a_nan_partition_value_is_not_pruned(lakemirror, trial, readers, handwritten):
    """SQL engines take NaN for the greatest number. PyIceberg does not, in any table."""
    schema = handwritten.metadata(column("id", "long"), column("p", "double"), partition_by=["p"])
    files = [
        handwritten.file(pa.table({"id": [key]}), partition={"p": value})
        for key, value in ((1, "NaN"), (2, "1.0"))
    ]
    handwritten.commit(protocol(), schema, *files)

    report = lakemirror.sync(handwritten.path)

    expected = pa.table({"id": [1, 2], "p": [float("nan"), 1.0]})
    trial.run(
        readers.only("spark"), report, report.mirror, expected, "p > 5", ["nan-partition-value"]
    )


def test_a_vector_in_a_nan_partition_is_found(lakemirror, quick_readers, handwritten):
    schema = handwritten.metadata(column("id", "long"), column("p", "double"), partition_by=["p"])
    add = handwritten.file(pa.table({"id": [1, 2]}), partition={"p": "NaN"})
    add["add"]["deletionVector"] = handwritten.vector([0])
    handwritten.commit(protocol("deletionVectors"), schema, add)

    report = lakemirror.sync(handwritten.path, "--format-version", "3")

    quick_readers.assert_rows(report.mirror, pa.table({"id": [2], "p": [float("nan")]}))


def test_rle_booleans_turn_vectorized_reads_off(assert_findings, handwritten):
    path = with_column(handwritten, "boolean", [True, False], data_page_version="2.0")

    assert_findings(path, pa.table({"c": [True, False]}), others=["row-based-reads"])
