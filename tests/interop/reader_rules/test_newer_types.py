"""Rules about the types that Iceberg's format version 3 added."""

import json
import struct
from datetime import time

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyiceberg.schema import Schema
from pyiceberg.types import ListType, LongType, NestedField, TimeType

from harness.delta_readers import DeltaRs, DuckDBDelta
from harness.duckdb_session import DuckDBSession
from harness.handwritten import (
    column,
    protocol,
)
from harness.iceberg_readers import PyIceberg, Spark
from harness.readers import Readers
from harness.spark import configured
from harness.trial import shows
from operation.plain_iceberg import PlainIceberg

WKB_POINT = struct.pack("<BIdd", 1, 1, 1.0, 2.0)


@shows("unknown-column", "duckdb", error="Unrecognized primitive type: unknown")
def test_unknown_column(assert_findings, handwritten):
    schema = handwritten.metadata(column("id", "long"), column("c", "void"))
    handwritten.commit(protocol(), schema, handwritten.file(pa.table({"id": [1]})))

    assert_findings(handwritten.path, pa.table({"id": [1], "c": [None]}))


class DuckDBVariants:
    """Arrow cannot carry DuckDB's variants, so the column `v` is read as JSON text."""

    name = "duckdb"

    def __init__(self, session, scan):
        self.session, self.scan = session, scan

    def read(self, table, where="true"):
        query = f"SELECT v::JSON::VARCHAR v FROM {self.scan}(?) WHERE {where}"
        return self.session.query(query, str(table))


class SparkVariants:
    name = "spark"

    def __init__(self, session, table_format):
        self.session, self.table_format = session, table_format

    def read(self, table, where="true"):
        rows = self.session.read.format(self.table_format).load(str(table))
        return rows.where(where).selectExpr("to_json(v) v").toArrow()


@pytest.fixture
def variant_readers(duckdb, spark):
    return Readers(
        [DuckDBVariants(duckdb, "iceberg_scan"), PyIceberg(), SparkVariants(spark, "iceberg")]
    )


@shows("variant-column", "pyiceberg", error="Unsupported field type: 'variant'")
def test_variant_column(lakemirror, trial, readers, variant_readers, spark_table):
    spark_table.sql("CREATE TABLE $t USING delta AS SELECT 1 id, parse_json('[1]') v")

    report = lakemirror.sync(spark_table.path)

    trial.run(variant_readers, report, report.mirror, pa.table({"v": ["[1]"]}))
    lakemirror.sync(spark_table.path, "--exclude-column", "v", "--rebuild")
    readers.assert_rows(report.mirror, pa.table({"id": [1]}))


@shows("variant-column", "pyiceberg", error="Unsupported field type: 'variant'")
@shows("variant-without-annotation", "duckdb")
def test_variant_without_annotation(lakemirror, trial, variant_readers, spark, spark_table):
    with configured(spark, {"spark.sql.parquet.variant.annotateLogicalType.enabled": "false"}):
        spark_table.sql("CREATE TABLE $t USING delta AS SELECT parse_json('[1]') v")

    report = lakemirror.sync(spark_table.path, "--readers", "spec")

    expected = pa.table({"v": ["[1]"]})
    trial.run(variant_readers, report, report.mirror, expected)
    # Merely loading the `delta` extension hides the fault.
    with_delta = DuckDBVariants(DuckDBSession("avro", "iceberg", "delta"), "iceberg_scan")
    assert with_delta.read(report.mirror).to_pylist() == expected.to_pylist()


@shows(
    "shredded-variant", "delta-rs", error=r"Unsupported table features .*VariantShreddingPreview"
)
def test_shredded_variant(lakemirror, trial, iceberg):
    iceberg.create("v variant", version=3, properties={"write.parquet.shred-variants": "true"})
    iceberg.sql("INSERT INTO $t SELECT parse_json('{\"n\":' || id || '}') FROM range(2)")
    (file,) = iceberg.path.glob("data/*.parquet")
    assert "typed_value" in str(pq.read_metadata(file).schema)

    report = lakemirror.sync(iceberg.path)

    duckdb, spark = (
        DuckDBVariants(DuckDBDelta(), "delta_scan"),
        SparkVariants(iceberg.spark, "delta"),
    )
    expected = pa.table({"v": ['{"n":0}', '{"n":1}']})
    trial.run(Readers([duckdb, DeltaRs(), spark]), report, report.mirror, expected)


class Shapes(pa.ExtensionType):
    """What makes Arrow write Parquet's geometry type or, with spherical edges, geography."""

    def __init__(self, metadata):
        self.metadata = metadata
        super().__init__(pa.binary(), "geoarrow.wkb")

    def __arrow_ext_serialize__(self):
        return self.metadata

    @classmethod
    def __arrow_ext_deserialize__(cls, storage_type, serialized):
        return cls(serialized)


class SparkShapes(Spark):
    """Spark hands a shape to Arrow as a struct of its reference system and its bytes."""

    def read(self, table, where="true", snapshot=None):
        found = super().read(table, where, snapshot).flatten()
        return found.drop_columns("c.srid").rename_columns({"c.wkb": "c"})


@pytest.mark.parametrize(
    ("kind", "edges"),
    [
        pytest.param(
            "geometry",
            "planar",
            marks=shows("geometry-column", "pyiceberg", error="Could not parse geometry"),
        ),
        pytest.param(
            "geography",
            "spherical",
            marks=[
                shows(
                    "geography-column", "duckdb", error="Not implemented Error: Geography support"
                ),
                shows("geography-column", "pyiceberg", error="Could not parse geography"),
            ],
        ),
    ],
)
def test_shapes_in_an_iceberg_mirror(
    lakemirror, trial, quick_readers, iceberg, tmp_path, kind, edges
):
    rows = pa.table({"id": [1], "c": [WKB_POINT]})
    shapes = Shapes(json.dumps({"crs": "OGC:CRS84", "edges": edges}).encode())
    iceberg.create("id bigint, c binary", version=3)
    iceberg.redeclare("c", {"type": kind})
    stored = rows.set_column(1, "c", pa.ExtensionArray.from_storage(shapes, pa.array([WKB_POINT])))
    iceberg.append(stored, with_bounds=False)
    (file,) = iceberg.path.glob("data/*.parquet")
    assert kind in str(pq.read_metadata(file).schema.column(1).logical_type).lower()

    report = lakemirror.sync(iceberg.path, "--to", "iceberg", "--target", tmp_path / "mirror")

    readers = Readers([*quick_readers, SparkShapes(iceberg.spark)])
    trial.run(readers, report, report.mirror, rows)


@pytest.mark.parametrize(
    ("kind", "value"),
    [
        (LongType(), 1),
        pytest.param(
            ListType(3, LongType(), element_required=False),
            [1],
            marks=shows("time-column", "spark", error="Unsupported logical type: TIME"),
        ),
    ],
    ids=["flat", "nested"],
)
def test_an_excluded_time_column(lakemirror, trial, readers, tmp_path, kind, value):
    schema = Schema(NestedField(1, "c", kind), NestedField(2, "t", TimeType()))
    PlainIceberg(tmp_path, schema).table.append(pa.table({"c": [value], "t": [time(1)]}))

    report = lakemirror.sync(tmp_path, "--to", "iceberg", "--exclude-column", "t")

    trial.run(readers, report, report.mirror, pa.table({"c": [value]}))
