"""Rules about Trino, ClickHouse and Polars that do not follow from how one column is stored."""

from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa
import pytest

from harness.delta_rs import people
from harness.files import actions
from harness.handwritten import column, mapped, protocol, with_column
from harness.readers import Readers
from harness.spark import configured
from harness.trial import shows

BY_NAME = {"delta.columnMapping.mode": "name", "delta.columnMapping.maxColumnId": "9"}
NO_VARIANT_FEATURE = "(?i)variant|TABLE_NOT_FOUND"
FOR_TRINO = "--readers", "trino"
NO_VARIANTS = shows("variant-column", "polars", error="Unsupported field type: 'variant'")


@pytest.fixture
def on_trial(lakemirror, trial, further_readers, further_delta_readers):
    """Sync a source of either format, and have these readers read its mirror."""

    def check(source, expected, where="true", flags=("--readers", "spec"), only=(), errors=None):
        report = lakemirror.sync(source, *flags)
        readers = further_delta_readers if report["format"] == "delta" else further_readers
        readers = readers.only(*only) if only else readers
        trial.read(readers, report, report.mirror, expected, where, errors)
        return report

    return check


@shows("unknown-column", "trino", "clickhouse", error="Iceberg type:? '?unknown")
def test_an_unknown_column(on_trial, handwritten):
    schema = handwritten.metadata(column("id", "long"), column("c", "void"))
    handwritten.commit(protocol(), schema, handwritten.file(pa.table({"id": [1]})))

    on_trial(handwritten.path, pa.table({"id": [1], "c": [None]}))


@shows("column-absent-from-file", "clickhouse")
@pytest.mark.parametrize("mirror_format", ["iceberg", "delta"])
def test_a_column_that_was_dropped_and_added_again(on_trial, lakemirror, iceberg, mirror_format):
    flags = "--readers", "spec", "--to", mirror_format
    iceberg.create("id bigint, c bigint")
    iceberg.append(pa.table({"id": [1, 2], "c": [5, 6]}))
    lakemirror.sync(iceberg.path, *flags)
    iceberg.sql("ALTER TABLE $t DROP COLUMN c", "ALTER TABLE $t ADD COLUMN c bigint")

    on_trial(iceberg.path, iceberg.rows(), "c IS NULL", flags, only=["clickhouse"])


@shows("partition-value-differs", "duckdb", "pyiceberg", "polars")
def test_a_file_that_contradicts_its_partition_value(lakemirror, trial, all_readers, handwritten):
    schema = handwritten.metadata(column("id", "long"), column("p", "long"), partition_by=["p"])
    add = handwritten.file(pa.table({"id": [1], "p": [5]}), partition={"p": "6"})
    handwritten.commit(protocol(), schema, add)

    report = lakemirror.sync(handwritten.path, "--readers", "spec")

    trial.run(
        Readers(all_readers["iceberg"]), report, report.mirror, pa.table({"id": [1], "p": [6]})
    )


@shows("time-as-long", "duckdb", "polars", error="Conversion Error|data type mismatch")
@shows("time-as-long-in-clickhouse", "clickhouse")
@pytest.mark.parametrize(
    ("kind", "stored"), [("time", pa.time64("us")), ("timestamp_ns", pa.timestamp("ns"))]
)
def test_a_cast_column_that_is_not_copied(lakemirror, trial, all_readers, iceberg, kind, stored):
    numbers = pa.array([1_000_001, 86_399_999_999])
    iceberg.create("c bigint", version=3)
    iceberg.append(pa.table({"c": numbers.cast(stored)}))
    iceberg.redeclare("c", {"type": kind})

    report = lakemirror.sync(iceberg.path, "--cast", "--readers", "spec")

    trial.read(Readers(all_readers["delta"]), report, report.mirror, pa.table({"c": numbers}))


@shows("repeated-physical-name", "clickhouse", error="Duplicate `delta.columnMapping.physicalName`")
@pytest.mark.parametrize("other", ["t struct<x: int>", "x int"])
def test_a_name_that_repeats_under_column_mapping(on_trial, iceberg, other):
    iceberg.create(f"old int, s struct<x: int>, {other}")
    held = "named_struct('x', 2)" if "struct" in other else "2"
    iceberg.sql(f"INSERT INTO $t SELECT 1, named_struct('x', 1), {held}")
    iceberg.sql("ALTER TABLE $t RENAME COLUMN old TO id")

    on_trial(iceberg.path, iceberg.rows(), only=["clickhouse"])


@shows("date-as-timestamp", "trino", error="Unsupported Trino column type")
@shows("date-as-timestamp", "polars", error="incoming: Date")
def test_a_date_that_was_widened(on_trial, handwritten):
    features = "typeWidening", "timestampNtz"
    path = with_column(handwritten, "timestamp_ntz", [date(2024, 1, 2)], *features)

    on_trial(path, pa.table({"c": [datetime(2024, 1, 2)]}), flags=["--format-version", "3"])


@shows("struct-in-partitioned-table", "clickhouse", error="Unknown column")
def test_a_filter_in_a_struct_of_a_partitioned_table(on_trial, iceberg):
    iceberg.create("s struct<x: int>, p int", partition_by="p")
    iceberg.sql("INSERT INTO $t SELECT named_struct('x', 1), 1")

    on_trial(iceberg.path, iceberg.rows(), "s.x IS NOT NULL")


@shows("dot-in-delta-name", "clickhouse", error="Predicate references unknown column")
def test_a_filter_on_a_name_with_a_dot(on_trial, iceberg):
    iceberg.create("`a.b` int")
    iceberg.append(pa.table({"a.b": pa.array([1, 2], pa.int32())}))

    on_trial(iceberg.path, iceberg.rows(), '"a.b" = 1', only=["clickhouse"])


@shows("double-partition-value", "polars")
def test_a_double_partition_value(on_trial, delta_rs_table):
    rows = pa.table({"id": [1], "c": [0.1]})
    delta_rs_table.append(rows, partition_by=["c"])

    on_trial(delta_rs_table.path, rows)


@pytest.mark.parametrize(
    "is_shredded",
    [
        pytest.param(False, marks=NO_VARIANTS),
        pytest.param(
            True,
            marks=[
                NO_VARIANTS,
                shows("shredded-variant-in-iceberg", "trino", error="Invalid VARIANT column"),
                shows("shredded-variant-in-iceberg", "clickhouse", error="is a shredded variant"),
            ],
        ),
    ],
)
def test_variants_in_an_iceberg_mirror(on_trial, spark_table, is_shredded):
    shredding = f"TBLPROPERTIES ('delta.enableVariantShredding' = '{str(is_shredded).lower()}')"
    settings = {"spark.sql.variant.inferShreddingSchema": str(is_shredded)}
    with configured(spark_table.spark, settings):
        spark_table.sql(f"CREATE TABLE $t USING delta {shredding} AS SELECT parse_json('[1]') v")

    on_trial(spark_table.path, pa.table({"v": ["[1]"]}))


@shows("name-mapping-ignored", "clickhouse")
def test_a_physical_name_in_a_file_without_ids(on_trial, handwritten):
    schema = handwritten.metadata(mapped("c", "long", 1, "col-1"), properties=BY_NAME)
    handwritten.commit(
        protocol("columnMapping"), schema, handwritten.file(pa.table({"col-1": [7]}))
    )

    on_trial(handwritten.path, pa.table({"c": [7]}))


@shows("structs-without-ids", "clickhouse")
def test_a_list_of_structs_without_an_element_id(on_trial, spark_table):
    query = "SELECT 1 id, array(named_struct('x', 1)) c"
    mapping = "TBLPROPERTIES ('delta.columnMapping.mode' = 'name')"
    spark_table.sql(f"CREATE TABLE $t USING delta {mapping} AS {query}")

    on_trial(spark_table.path, spark_table.rows())


@shows("map-without-ids", "polars", error="data type mismatch for column")
def test_a_map_without_key_and_value_ids(on_trial, spark_table):
    mapping = "TBLPROPERTIES ('delta.columnMapping.mode' = 'name')"
    spark_table.sql(f"CREATE TABLE $t USING delta {mapping} AS SELECT map('k', 1) c")

    on_trial(spark_table.path, spark_table.rows())


@shows("column-name-differs", "clickhouse")
@shows("column-mapping", "polars", error="requires reader features .*columnMapping")
def test_a_renamed_column(on_trial, iceberg):
    renamed = people(0, 6).rename_columns({"name": "title"})
    iceberg.create()
    iceberg.append(people(0, 3))
    iceberg.sql("ALTER TABLE $t RENAME COLUMN name TO title")
    iceberg.append(renamed.slice(3))

    on_trial(iceberg.path, renamed)


@shows("vector-directory", "trino", error="Random prefix must be alphanumeric")
def test_naming_trino_moves_the_vectors(on_trial, lakemirror, quick_delta_readers, iceberg):
    iceberg.create()
    iceberg.append(people(0, 6))
    iceberg.sql("DELETE FROM $t WHERE id = 0")
    on_trial(iceberg.path, people(1, 6), flags=())

    report = on_trial(iceberg.path, people(1, 6), flags=FOR_TRINO)

    assert "orphan removal" in report.finding("vectors-outside-hidden-directory")["message"]
    assert [add["dataChange"] for add in actions(report.mirror, 1, "add")] == [False]
    quick_delta_readers.assert_rows(report.mirror, people(1, 6))
    lakemirror.verify(iceberg.path)


@shows("vector-beside-absent-column", "trino", error="out of bounds")
@pytest.mark.parametrize("partition_by", ["region", ""])
def test_a_vector_beside_a_column_that_is_not_read(on_trial, iceberg, partition_by):
    iceberg.create(partition_by=partition_by)
    iceberg.insert(0, 9)
    if not partition_by:
        iceberg.sql("ALTER TABLE $t ADD COLUMN c int", "ALTER TABLE $t RENAME COLUMN name TO title")
    iceberg.sql("DELETE FROM $t WHERE id = 0")

    on_trial(iceberg.path, iceberg.rows(), flags=FOR_TRINO, only=["trino"])


@shows("partition-type-in-trino", "trino", error="Unable to parse value")
def test_naming_trino_makes_a_timestamp_an_ordinary_column(on_trial, iceberg):
    iceberg.create("id int, c timestamp", partition_by="c")
    iceberg.sql("INSERT INTO $t VALUES (1, TIMESTAMP '2024-06-01 12:00:00')")
    on_trial(iceberg.path, iceberg.rows(), flags=())

    report = on_trial(iceberg.path, iceberg.rows(), flags=FOR_TRINO)

    assert "unpartitioned-for-trino" in report.codes


@shows("microseconds", "trino")
def test_microseconds_between_bounds_of_whole_seconds(on_trial, lakemirror, iceberg):
    instants = [datetime(2024, 6, 1, 12, 0, s, us, UTC) for s, us in ((0, 0), (1, 1), (2, 0))]
    iceberg.create("c timestamp")
    iceberg.append(pa.table({"c": instants}))
    lakemirror.sync(iceberg.path, *FOR_TRINO, expect="refused")

    on_trial(iceberg.path, pa.table({"c": instants}))


@shows("variant-in-delta", "trino", "clickhouse", "polars", error=NO_VARIANT_FEATURE)
@shows("variant-feature", "trino", "polars", error=NO_VARIANT_FEATURE)
def test_variants_in_a_delta_mirror(on_trial, iceberg):
    iceberg.create("id int, v variant", version=3)
    iceberg.sql("INSERT INTO $t SELECT 1, parse_json('[1]')")
    on_trial(iceberg.path, pa.table({"id": [1], "v": ["[1]"]}))

    iceberg.sql("ALTER TABLE $t DROP COLUMN v")

    on_trial(iceberg.path, pa.table({"id": [1]}))


@shows("path-above-mirror", "clickhouse", "polars", error="inside the table directory|No such file")
def test_a_mirror_beside_its_files(on_trial, iceberg, tmp_path):
    iceberg.create()
    iceberg.append(people(0, 3))

    on_trial(iceberg.path, people(0, 3), flags=["--target", tmp_path / "mirror"])


@shows("default-ignored", "clickhouse")
def test_an_initial_default(on_trial, iceberg):
    iceberg.create("id bigint", version=3)
    iceberg.append(pa.table({"id": [1]}))
    iceberg.sql("ALTER TABLE $t ADD COLUMN c bigint")
    iceberg.redeclare("c", {"initial-default": 7})
    flags = "--readers", "spec", "--to", "iceberg"

    on_trial(iceberg.path, pa.table({"id": [1], "c": [7]}), flags=flags)


@shows("int96-out-of-range", "polars")
@shows("int96-out-of-range-in-clickhouse", "clickhouse", error="INT96 timestamp out of range")
@pytest.mark.parametrize("year", [1600, 2300])
def test_far_int96(lakemirror, trial, clickhouse_and_polars, handwritten, year):
    times = [datetime(year, 1, 1, tzinfo=UTC)]
    path = with_column(handwritten, "timestamp", times, use_deprecated_int96_timestamps=True)

    report = lakemirror.sync(path, "--readers", "spec")

    trial.read(clickhouse_and_polars, report, report.mirror, pa.table({"c": times}))


@shows("field-name-differs", "trino")
def test_a_renamed_field(on_trial, iceberg):
    iceberg.create("s struct<old: int, y: int>")
    iceberg.sql(
        "INSERT INTO $t SELECT named_struct('old', 1, 'y', 2)",
        "ALTER TABLE $t RENAME COLUMN s.old TO x",
        "INSERT INTO $t SELECT named_struct('x', 3, 'y', 4)",
    )

    on_trial(iceberg.path, iceberg.rows(), only=["trino"])


def test_a_null_partition_is_not_less_than_a_value(on_trial, handwritten):
    schema = handwritten.metadata(column("id", "long"), column("p", "long"), partition_by=["p"])
    files = [handwritten.file(pa.table({"id": [1]}), partition={"p": p}) for p in (None, "1")]
    handwritten.commit(protocol(), schema, *files)

    on_trial(handwritten.path, pa.table({"id": [1, 1], "p": [None, 1]}), "p <= 1")


def test_a_decimal_bound_that_no_double_holds(on_trial, iceberg):
    rows = pa.table({"c": pa.array([Decimal("9" * 38), None], pa.decimal128(38, 0))})
    iceberg.create("c decimal(38, 0)")
    iceberg.append(rows)

    on_trial(iceberg.path, rows, "c IS NULL", only=["trino"])
