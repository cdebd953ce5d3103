"""Each reader rule that only an Iceberg source raises, against the real reader.

A test here that fails after a reader's upgrade marks a rule to narrow or retire.
"""

import json
import struct
from datetime import UTC, datetime

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from harness.cli import repeated
from harness.delta_rs import people
from harness.iceberg_readers import DuckDB, Spark
from harness.readers import Readers

POINT = struct.pack("<BIdd", 1, 1, 1.0, 2.0)


@pytest.fixture
def duckdb():
    """One of its own for each test: an internal error invalidates the database."""
    return DuckDB()


@pytest.fixture
def assert_finding(lakemirror, delta_readers, iceberg):
    """Assert that the table has just this finding, and that every reader does as it says."""

    def check(code, expected, where="true"):
        planned = lakemirror.run("sync", iceberg.path, "--dry-run")
        report = lakemirror.sync(iceberg.path, "--readers", "spec")
        assert report.codes == {code}
        assert planned.returncode == (3 if report.finding(code)["effect"] == "wrong-rows" else 0)
        delta_readers.assert_as_reported(report, report.mirror, expected, where)

    return check


def test_column_name_differs(assert_finding, iceberg):
    renamed = people(0, 6).rename_columns({"name": "title"})
    iceberg.create()
    iceberg.append(people(0, 3))
    iceberg.sql("ALTER TABLE $t RENAME COLUMN name TO title")
    iceberg.append(renamed.slice(3))

    assert_finding("column-name-differs", renamed)


def test_float_as_double(assert_finding, iceberg):
    """The float nearest to 0.1 is above the double nearest to it."""
    floats = pa.array([0.1, 0.5], pa.float32())
    iceberg.create("c float")
    iceberg.append(pa.table({"c": floats}))
    iceberg.sql("ALTER TABLE $t ALTER COLUMN c TYPE double")

    assert_finding("float-as-double", pa.table({"c": floats.cast(pa.float64())}), "c > 1e-1")


def test_partition_after_mapped_column(assert_finding, iceberg):
    iceberg.create(partition_by="region")
    for number in range(2):
        iceberg.append(people(number, number + 1).drop_columns("region"), f"region=r{number}")
    iceberg.sql("ALTER TABLE $t RENAME COLUMN name TO title")

    assert_finding("partition-after-mapped-column", people(0, 2).rename_columns({"name": "title"}))


def test_nanoseconds_as_microseconds(assert_finding, iceberg):
    rows = pa.table({"c": [datetime(2024, 2, 29, 1, 2, 3, 456789, UTC)]})
    iceberg.create("c timestamp")
    iceberg.append(rows.cast(pa.schema({"c": pa.timestamp("ns", "UTC")})), with_bounds=False)

    assert_finding("nanoseconds-as-microseconds", rows)


def test_shredded_variant(lakemirror, delta_readers, iceberg):
    iceberg.create("c variant", version=3, properties={"write.parquet.shred-variants": "true"})
    iceberg.sql("INSERT INTO $t SELECT parse_json('{\"n\":' || id || '}') FROM range(3)")
    (file,) = iceberg.path.glob("data/*.parquet")
    assert "typed_value" in str(pq.read_metadata(file).schema)

    report = lakemirror.sync(iceberg.path)

    assert report.codes == {"shredded-variant"}
    assert report.finding("shredded-variant")["readers"] == ["delta-rs"]
    with pytest.raises(Exception, match=r"(?i)variantShredding"):
        delta_readers["delta-rs"].read(iceberg.path)
    for found in (
        delta_readers["duckdb"].query("SELECT c::JSON c FROM delta_scan(?)", str(iceberg.path)),
        iceberg.spark.sql(f"SELECT to_json(c) c FROM delta.`{iceberg.path}`").toArrow(),
    ):
        assert [*map(json.loads, found["c"].to_pylist())] == [{"n": n} for n in range(3)]


def test_absolute_path(lakemirror, s3_delta_readers, minio, catalog):
    catalog.table("apart.people").create(people(0, 3), minio.uri("apart/people"))
    flags = ["--source-catalog", catalog.url, "--target", minio.uri("apart/mirror")]

    report = lakemirror.sync(
        "apart.people", *flags, *repeated("--storage-option", minio.storage_options())
    )

    assert report.codes == {"absolute-path"}
    s3_delta_readers.assert_as_reported(report, report["mirror"], people(0, 3))


def test_uuid_and_fixed_as_binary(assert_finding, iceberg):
    rows = pa.table({"u": [bytes(range(16)), None], "f": [b"\x00\xff\x01", None]})
    iceberg.create("u binary, f binary")
    iceberg.redeclare("u", {"type": "uuid"})
    iceberg.redeclare("f", {"type": "fixed[3]"})
    uuids = pa.ExtensionArray.from_storage(
        pa.uuid(), pa.array(rows["u"].to_pylist(), pa.binary(16))
    )
    iceberg.append(pa.table({"u": uuids, "f": rows["f"].cast(pa.binary(3))}))

    assert_finding("binary-column", rows)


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


@pytest.mark.parametrize(("kind", "edges"), [("geometry", "planar"), ("geography", "spherical")])
def test_shapes_in_an_iceberg_mirror(lakemirror, quick_readers, iceberg, tmp_path, kind, edges):
    rows = pa.table({"id": [1], "c": [POINT]})
    shapes = Shapes(json.dumps({"crs": "OGC:CRS84", "edges": edges}).encode())
    iceberg.create("id bigint, c binary", version=3)
    iceberg.redeclare("c", {"type": kind})
    stored = rows.set_column(1, "c", pa.ExtensionArray.from_storage(shapes, pa.array([POINT])))
    iceberg.append(stored, with_bounds=False)
    (file,) = iceberg.path.glob("data/*.parquet")
    assert kind in str(pq.read_metadata(file).schema.column(1).logical_type).lower()

    report = lakemirror.sync(iceberg.path, "--to", "iceberg", "--target", tmp_path / "mirror")

    assert report.codes == {f"{kind}-column"}
    readers = Readers([*quick_readers, SparkShapes(iceberg.spark)])
    readers.assert_as_reported(report, report.mirror, rows)
