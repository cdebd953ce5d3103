"""Rules about lists, maps and structs in an Iceberg mirror."""

import pyarrow as pa
import pytest

from harness.handwritten import array_of, column, protocol, with_column
from harness.iceberg_readers import PyIceberg
from harness.readers import Readers
from harness.spark import configured
from harness.trial import shows

POINT = {"type": "struct", "fields": [column("x", "long")]}
LIST_WITHOUT_IDS = shows("list-without-element-ids", "duckdb")
NO_MAP_KEY = "'key' of MAP did not map to a value"
MAP_WITHOUT_IDS = shows("collection-without-ids", "duckdb", error=NO_MAP_KEY)
# DuckDB takes one type of vector for another, so the way that it crashes differs from run to run.
INNER_LIST_WITHOUT_IDS = shows(
    "collection-without-ids",
    "duckdb",
    error="INTERNAL Error|Out of Memory Error|^BrokenProcessPool",
)
LEGACY_LIST_WITH_MAP = shows("legacy-list-with-map", "duckdb", error="Source value bag not found")
PRIMITIVES_WITHOUT_IDS = shows(
    "primitives-without-ids", "spark", error=r"(element|key \(STRING\)) is not in the store"
)


@pytest.mark.parametrize(
    "value",
    [
        pytest.param("array(1, 2)", marks=[LIST_WITHOUT_IDS, PRIMITIVES_WITHOUT_IDS]),
        pytest.param("array(array(1), array(2))", marks=[LIST_WITHOUT_IDS, PRIMITIVES_WITHOUT_IDS]),
        pytest.param("array(named_struct('n', 1))", marks=LIST_WITHOUT_IDS),
        pytest.param(
            "array(named_struct('l', array(1)))", marks=[LIST_WITHOUT_IDS, PRIMITIVES_WITHOUT_IDS]
        ),
        pytest.param("map('k', 1)", marks=[MAP_WITHOUT_IDS, PRIMITIVES_WITHOUT_IDS]),
        pytest.param("map('k', named_struct('n', 1))", marks=MAP_WITHOUT_IDS),
        pytest.param(
            "named_struct('l', array(1))", marks=[INNER_LIST_WITHOUT_IDS, PRIMITIVES_WITHOUT_IDS]
        ),
        pytest.param(
            "named_struct('s', named_struct('l', array(1)))", marks=INNER_LIST_WITHOUT_IDS
        ),
    ],
)
def test_column_mapped_collections(assert_findings, spark_table, value):
    query = f"SELECT 1 id, {value} c"
    mode = "'delta.columnMapping.mode' = 'name'"
    spark_table.sql(f"CREATE TABLE $t USING delta TBLPROPERTIES ({mode}) AS {query}")

    assert_findings(spark_table.path, spark_table.spark.sql(query).toArrow())


@shows("nested-field-renamed", "pyiceberg")
def test_nested_field_renamed(assert_findings, spark_table):
    query = "SELECT array(array(named_struct('n', 1))) c"
    spark_table.sql(
        "CREATE TABLE $t USING delta TBLPROPERTIES ('delta.columnMapping.mode' = 'name', "
        f"'delta.enableIcebergCompatV2' = true) AS {query}"
    )

    expected = spark_table.spark.sql(query).toArrow()
    assert_findings(spark_table.path, expected)


@pytest.mark.parametrize(
    "flags",
    [
        pytest.param([], marks=shows("map-group-name", "duckdb", error=NO_MAP_KEY)),
        pytest.param(
            ["--readers", "duckdb,pyiceberg"],
            marks=shows(
                "map-group-mapped", "spark", error=r"Invalid mapping: ID \d+ is not unique"
            ),
        ),
    ],
)
def test_maps_from_delta_rs(assert_findings, delta_rs_table, flags):
    rows = pa.table({"c": pa.array([{"k": 1}], pa.map_(pa.string(), pa.int64()))})
    delta_rs_table.append(rows)

    assert_findings(delta_rs_table.path, rows, flags=flags)


@pytest.mark.parametrize(
    "value",
    [
        pytest.param("map(1, array(1, NULL))", marks=LEGACY_LIST_WITH_MAP),
        pytest.param("array(map(1, 2), NULL)", marks=LEGACY_LIST_WITH_MAP),
        pytest.param("array(array(1), NULL)", marks=shows("nested-two-level-list", "spark")),
    ],
)
def test_legacy_lists(assert_findings, spark_table, value):
    query = f"SELECT {value} c"
    with configured(spark_table.spark, {"spark.sql.parquet.writeLegacyFormat": "true"}):
        spark_table.sql(f"CREATE TABLE $t USING delta AS {query}")

    assert_findings(spark_table.path, spark_table.spark.sql(query).toArrow())


@pytest.mark.parametrize(
    "value",
    [
        pytest.param(None, marks=shows("null-collection-of-structs", "pyiceberg")),
        [],
        [None],
        [{"x": None}],
    ],
    ids=["null-list", "empty-list", "null-element", "null-field"],
)
def test_null_list_of_structs(assert_findings, handwritten, value):
    values = pa.array([value, [{"x": 1}]], pa.list_(pa.struct({"x": pa.int64()})))
    path = with_column(handwritten, array_of(POINT), values)

    assert_findings(path, pa.table({"c": values}))


@shows("null-collection-of-structs", "pyiceberg")
def test_null_map_of_structs(assert_findings, spark_table):
    query = "SELECT if(id = 0, NULL, map('k', named_struct('x', id))) c FROM range(2)"
    spark_table.sql(f"CREATE TABLE $t USING delta AS {query}")

    expected = spark_table.spark.sql(query).toArrow()
    assert_findings(spark_table.path, expected)


@shows("required-field-of-null-struct", "pyiceberg")
def test_a_required_field_of_a_null_struct(assert_findings, handwritten):
    kind = pa.struct([pa.field("x", pa.int64(), nullable=False)])
    rows = pa.table({"s": pa.array([{"x": 1}, None], kind)})
    point = {"type": "struct", "fields": [column("x", "long", nullable=False)]}
    handwritten.commit(protocol(), handwritten.metadata(column("s", point)), handwritten.file(rows))

    assert_findings(handwritten.path, rows, where="s.x is null")


@shows("ambiguous-dotted-name", "pyiceberg", "spark", error=r"multiple fields for name a\.x")
def test_a_name_that_is_also_a_path(assert_findings, handwritten):
    rows = pa.table({"a.x": [1], "a": [{"x": 2}]})
    schema = handwritten.metadata(column("a.x", "long"), column("a", POINT))
    handwritten.commit(protocol(), schema, handwritten.file(rows))

    assert_findings(handwritten.path, rows)


class PyIcebergUnquoted(PyIceberg):
    """PyIceberg's filter parser rejects a quoted name with a dot, whatever the table is."""

    def read(self, table, where="true", snapshot=None):
        return super().read(table, where.replace('"', ""), snapshot)


@shows("dot-in-iceberg-name", "pyiceberg", error=r"No match for FieldRef\.Nested")
def test_a_filter_on_a_name_with_a_dot(lakemirror, trial, readers, handwritten):
    rows = pa.table({"a.b": [1, 2]})
    schema = handwritten.metadata(column("a.b", "long"))
    handwritten.commit(protocol(), schema, handwritten.file(rows))

    report = lakemirror.sync(handwritten.path, "--readers", "spec")

    readers = Readers([*readers.only("duckdb", "spark"), PyIcebergUnquoted()])
    trial.run(readers, report, report.mirror, rows, where='"a.b" = 1')
