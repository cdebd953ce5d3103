"""Each reader rule for Iceberg mirrors, against the real reader.

A test here that fails after a reader's upgrade marks a rule to narrow or retire.
"""

from datetime import UTC, date, datetime

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from harness.cli import repeated
from harness.delta_rs import DeltaRsTable, people
from harness.files import contents
from harness.handwritten import array_of, column, field_with_id, mapped, protocol, removal
from harness.iceberg_readers import DuckDB
from harness.spark import SparkTable, configured

NAME_MODE = {"delta.columnMapping.mode": "name"}
POINT = {"type": "struct", "fields": [column("x", "long")]}


@pytest.fixture
def duckdb():
    """One of its own for each test: an internal error invalidates the database."""
    return DuckDB()


@pytest.fixture
def assert_findings(lakemirror, readers):
    """Assert that a table has just these findings, and that every reader does as they say."""

    def check(source, expected, *codes, where="true", flags=("--readers", "spec"), read=None):
        report = lakemirror.sync(source, *flags)
        assert report.codes == set(codes)
        readers.assert_as_reported(report, read or report.mirror, expected, where)

    return check


def with_column(table, kind, values, *features, **file_options):
    """Commit one file in which the column `c`, of the Delta type `kind`, holds `values`."""
    add = table.file(pa.table({"c": values}), **file_options)
    table.commit(protocol(*features), table.metadata(column("c", kind)), add)
    return table.path


@pytest.mark.parametrize(
    ("value", "codes"),
    [
        ("array(1, 2)", ["list-without-element-ids", "primitives-without-ids"]),
        ("array(array(1), array(2))", ["list-without-element-ids", "primitives-without-ids"]),
        ("array(named_struct('n', 1))", ["list-without-element-ids"]),
        (
            "array(named_struct('l', array(1)))",
            ["list-without-element-ids", "primitives-without-ids"],
        ),
        ("map('k', 1)", ["collection-without-ids", "primitives-without-ids"]),
        ("map('k', named_struct('n', 1))", ["collection-without-ids"]),
        ("named_struct('l', array(1))", ["collection-without-ids", "primitives-without-ids"]),
        ("named_struct('s', named_struct('l', array(1)))", ["collection-without-ids"]),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_column_mapped_collections(assert_findings, spark_table, value, codes):
    query = f"SELECT 1 id, {value} c"
    mode = "'delta.columnMapping.mode' = 'name'"
    spark_table.sql(f"CREATE TABLE $t USING delta TBLPROPERTIES ({mode}) AS {query}")

    assert_findings(spark_table.path, spark_table.spark.sql(query).toArrow(), *codes)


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
    unsigned = table.file(pa.table({"c": pa.array([1], pa.uint8())}))
    table.commit(protocol(), table.metadata(column("c", "integer")), unsigned)
    assert_findings(table.path, pa.table({"c": [1]}), "unsigned-integers")

    table.commit(removal(unsigned), table.file(pa.table({"c": pa.array([2], pa.int32())})))

    assert_findings(table.path, pa.table({"c": [2]}))


def test_nested_field_renamed(assert_findings, spark_table):
    query = "SELECT array(array(named_struct('n', 1))) c"
    spark_table.sql(
        "CREATE TABLE $t USING delta TBLPROPERTIES ('delta.columnMapping.mode' = 'name', "
        f"'delta.enableIcebergCompatV2' = true) AS {query}"
    )

    expected = spark_table.spark.sql(query).toArrow()
    assert_findings(spark_table.path, expected, "nested-field-renamed")


@pytest.mark.parametrize(
    ("flags", "code"),
    [([], "map-group-name"), (["--readers", "duckdb,pyiceberg"], "map-group-mapped")],
)
def test_maps_from_delta_rs(assert_findings, delta_rs_table, flags, code):
    rows = pa.table({"c": pa.array([{"k": 1}], pa.map_(pa.string(), pa.int64()))})
    delta_rs_table.append(rows)

    assert_findings(delta_rs_table.path, rows, code, flags=flags)


def test_int96_out_of_range(assert_findings, spark_table):
    with configured(spark_table.spark, {"spark.sql.parquet.outputTimestampType": "INT96"}):
        spark_table.sql("CREATE TABLE $t USING delta AS SELECT TIMESTAMP '9999-12-31' c")

    expected = pa.table({"c": [datetime(9999, 12, 31, tzinfo=UTC)]})
    assert_findings(spark_table.path, expected, "int96-out-of-range")


def test_int96_in_format_version_3(assert_findings, orders):
    flags = ["--format-version", "3"]

    assert_findings(orders.path, orders.rows(), "int96-in-version-3", flags=flags)


def test_arrow_view_types(assert_findings, delta_rs_table):
    """The file that delta-rs rewrites asks, in its footer, to be read as Arrow string views."""
    delta_rs_table.append(people(0, 4))
    delta_rs_table.delete("id = 0")

    assert_findings(delta_rs_table.path, people(1, 4), "arrow-view-types", where="id > 1")


def test_double_partition_value(assert_findings, delta_rs_table):
    """PyIceberg decodes a manifest's doubles at single precision."""
    rows = pa.table({"id": [1], "c": [0.1]})
    delta_rs_table.append(rows, partition_by=["c"])

    assert_findings(delta_rs_table.path, rows, "double-partition-value")


@pytest.mark.parametrize(
    ("value", "code"),
    [
        ("map(1, array(1, NULL))", "legacy-list-with-map"),
        ("array(map(1, 2), NULL)", "legacy-list-with-map"),
        ("array(array(1), NULL)", "nested-two-level-list"),
    ],
)
def test_legacy_lists(assert_findings, spark_table, value, code):
    query = f"SELECT {value} c"
    with configured(spark_table.spark, {"spark.sql.parquet.writeLegacyFormat": "true"}):
        spark_table.sql(f"CREATE TABLE $t USING delta AS {query}")

    assert_findings(spark_table.path, spark_table.spark.sql(query).toArrow(), code)


@pytest.mark.parametrize(
    ("value", "codes"),
    [(None, ["null-collection-of-structs"]), ([], []), ([None], []), ([{"x": None}], [])],
    ids=["null-list", "empty-list", "null-element", "null-field"],
)
def test_null_list_of_structs(assert_findings, handwritten, value, codes):
    values = pa.array([value, [{"x": 1}]], pa.list_(pa.struct({"x": pa.int64()})))
    path = with_column(handwritten, array_of(POINT), values)

    assert_findings(path, pa.table({"c": values}), *codes)


def test_null_map_of_structs(assert_findings, spark_table):
    query = "SELECT if(id = 0, NULL, map('k', named_struct('x', id))) c FROM range(2)"
    spark_table.sql(f"CREATE TABLE $t USING delta AS {query}")

    expected = spark_table.spark.sql(query).toArrow()
    assert_findings(spark_table.path, expected, "null-collection-of-structs")


def test_variant_without_annotation(lakemirror, duckdb, spark, spark_table):
    with configured(spark, {"spark.sql.parquet.variant.annotateLogicalType.enabled": "false"}):
        spark_table.sql("CREATE TABLE $t USING delta AS SELECT parse_json('[1]') v")

    report = lakemirror.sync(spark_table.path, "--readers", "spec")

    finding = report.finding("variant-without-annotation")
    assert (finding["effect"], finding["readers"]) == ("wrong-rows", ["duckdb"])
    by_duckdb = duckdb.query("SELECT variant_typeof(v) v FROM iceberg_scan(?)", str(report.mirror))
    assert by_duckdb["v"].to_pylist() == ["OBJECT(value, metadata)"]
    by_spark = spark.read.format("iceberg").load(str(report.mirror)).selectExpr("to_json(v) v")
    assert by_spark.toArrow()["v"].to_pylist() == ["[1]"]


@pytest.mark.parametrize(
    ("unit", "code"), [("ms", "millisecond-timestamps"), ("ns", "nanosecond-timestamps")]
)
def test_timestamp_units(assert_findings, handwritten, unit, code):
    instants = [datetime(2024, 1, day, tzinfo=UTC) for day in (1, 2)]
    path = with_column(handwritten, "timestamp", pa.array(instants, pa.timestamp(unit, "UTC")))

    assert_findings(path, pa.table({"c": instants}), code, where="c > '2024-01-01T12:00:00+00:00'")


@pytest.mark.parametrize(
    ("value", "codes"),
    [(7, ["unsigned-integers"]), (3_000_000_000, ["unsigned-integers", "large-uint32"])],
)
def test_unsigned_integers(assert_findings, handwritten, value, codes):
    path = with_column(handwritten, "long", pa.array([1, value], pa.uint32()))

    assert_findings(path, pa.table({"c": [1, value]}), *codes, where=f"c = {value}")


def test_date_as_timestamp(assert_findings, handwritten):
    features = "typeWidening", "timestampNtz"
    path = with_column(handwritten, "timestamp_ntz", [date(2024, 1, 2)], *features)

    expected = pa.table({"c": [datetime(2024, 1, 2)]})
    assert_findings(path, expected, "date-as-timestamp", flags=["--format-version", "3"])


def test_unknown_column(assert_findings, handwritten):
    schema = handwritten.metadata(column("id", "long"), column("c", "void"))
    handwritten.commit(protocol(), schema, handwritten.file(pa.table({"id": [1]})))

    assert_findings(handwritten.path, pa.table({"id": [1], "c": [None]}), "unknown-column")


@pytest.mark.parametrize("character", "#?")
def test_path_character(assert_findings, handwritten, character):
    path = with_column(handwritten, "long", [1], name=f"a{character}b.parquet")

    assert_findings(path, pa.table({"c": [1]}), "path-character")


@pytest.mark.parametrize(
    ("character", "name", "codes"),
    [
        ("#", "hash", ["path-character", "object-key-character"]),
        ("?", "question", ["path-character", "object-key-character", "object-key-question-mark"]),
    ],
)
def test_object_key_character(assert_findings, handwritten, minio, catalog, character, name, codes):
    path = with_column(handwritten, "long", [1], name=f"a{character}b.parquet")
    for key, content in contents(path).items():
        minio.put(f"keys/{name}/{key}", content)
    published = catalog.table(f"keys.{name}")
    flags = [*published.flags, *repeated("--storage-option", minio.storage_options())]

    source = minio.uri(f"keys/{name}")
    assert_findings(source, pa.table({"c": [1]}), *codes, flags=flags, read=published)


def test_variant_column(lakemirror, readers, spark_table):
    """test_types.py has the readers that succeed."""
    spark_table.sql("CREATE TABLE $t USING delta AS SELECT 1 id, parse_json('[1]') v")

    report = lakemirror.sync(spark_table.path)

    finding = report.finding("variant-column")
    assert (finding["effect"], finding["readers"]) == ("read-error", ["pyiceberg"])
    with pytest.raises(Exception, match="variant"):
        readers["pyiceberg"].read(report.mirror)

    lakemirror.sync(spark_table.path, "--exclude-column", "v", "--rebuild")
    readers.assert_rows(report.mirror, pa.table({"id": [1]}))


def test_exists_default(lakemirror, readers, spark, handwritten):
    table = handwritten
    columns = column("id", "long"), column("c", "long", EXISTS_DEFAULT="7", CURRENT_DEFAULT="7")
    add = table.file(pa.table({"id": [1]}))
    table.commit(protocol(writer_only=["allowColumnDefaults"]), table.metadata(*columns), add)

    report = lakemirror.sync(table.path, "--readers", "spec")

    finding = report.finding("exists-default")
    assert (finding["effect"], finding["readers"]) == ("wrong-rows", ["spark"])
    assert SparkTable(spark, table.path).rows()["c"].to_pylist() == [7]
    readers.assert_rows(report.mirror, DeltaRsTable(table.path).rows())
    assert readers["spark"].read(report.mirror)["c"].to_pylist() == [None]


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


def test_foreign_field_ids_are_refused(lakemirror, handwritten):
    """Delta goes by name here, and every Iceberg reader would go by these ids."""
    swapped = pa.schema([field_with_id("a", pa.int64(), 2), field_with_id("b", pa.int64(), 1)])
    schema = handwritten.metadata(column("a", "long"), column("b", "long"))
    handwritten.commit(protocol(), schema, handwritten.file(pa.table([[1], [2]], schema=swapped)))

    report = lakemirror.sync(handwritten.path, "--readers", "spec", expect="refused")

    assert report.finding("field-id-mismatch")["effect"] == "untranslatable"


def test_a_required_field_of_a_null_struct(assert_findings, handwritten):
    kind = pa.struct([pa.field("x", pa.int64(), nullable=False)])
    rows = pa.table({"s": pa.array([{"x": 1}, None], kind)})
    point = {"type": "struct", "fields": [column("x", "long", nullable=False)]}
    handwritten.commit(protocol(), handwritten.metadata(column("s", point)), handwritten.file(rows))

    assert_findings(handwritten.path, rows, "required-field-of-null-struct", where="s.x is null")


def test_a_name_that_is_also_a_path(assert_findings, handwritten):
    rows = pa.table({"a.x": [1], "a": [{"x": 2}]})
    schema = handwritten.metadata(column("a.x", "long"), column("a", POINT))
    handwritten.commit(protocol(), schema, handwritten.file(rows))

    assert_findings(handwritten.path, rows, "ambiguous-dotted-name")
