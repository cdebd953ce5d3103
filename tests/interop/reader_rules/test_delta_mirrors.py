"""Rules about the readers of a Delta mirror."""

from datetime import UTC, datetime

import pyarrow as pa
import pytest

from harness.cli import repeated
from harness.delta_rs import people
from harness.files import contents
from harness.trial import shows

STRUCT = "named_struct('x', 1, 'y', 2)"
IN_MAP = f"map('k', {STRUCT})"
FIELDS_DIFFER = shows("struct-fields-differ", "delta-rs", error="Cannot cast column 'c' from")


@pytest.fixture
def assert_finding(lakemirror, trial, delta_readers, iceberg):
    """Put `iceberg` on trial. By default it is refused exactly if a reader would be wrong."""

    def check(expected, where="true", notes=()):
        planned = lakemirror.run("sync", iceberg.path, "--dry-run")
        report = lakemirror.sync(iceberg.path, "--readers", "spec")
        of_mirroring = [finding for finding in report.usual_findings if not finding.get("native")]
        is_misread = any(finding["effect"] == "wrong-rows" for finding in of_mirroring)
        assert planned.returncode == (3 if is_misread else 0)
        trial.run(delta_readers, report, report.mirror, expected, where, notes)

    return check


@shows("column-name-differs", "duckdb")
def test_column_name_differs(assert_finding, iceberg):
    renamed = people(0, 6).rename_columns({"name": "title"})
    iceberg.create()
    iceberg.append(people(0, 3))
    iceberg.sql("ALTER TABLE $t RENAME COLUMN name TO title")
    iceberg.append(renamed.slice(3))

    assert_finding(renamed)


@shows("dot-in-delta-name", "duckdb", error=r"Predicate references unknown column: a\.b")
def test_dot_in_name(assert_finding, iceberg):
    iceberg.create("`a.b` int")
    iceberg.sql("INSERT INTO $t VALUES (1), (2)")

    assert_finding(iceberg.rows(), '"a.b" = 1')


@shows("float-as-double", "duckdb")
def test_float_as_double(assert_finding, iceberg):
    """The float nearest to 0.1 is above the double nearest to it."""
    floats = pa.array([0.1, 0.5], pa.float32())
    iceberg.create("c float")
    iceberg.append(pa.table({"c": floats}))
    iceberg.sql("ALTER TABLE $t ALTER COLUMN c TYPE double")

    assert_finding(pa.table({"c": floats.cast(pa.float64())}), "c > 1e-1")


@shows("partition-after-mapped-column", "duckdb")
def test_partition_after_mapped_column(assert_finding, iceberg):
    iceberg.create(partition_by="region")
    for number in range(2):
        iceberg.append(people(number, number + 1).drop_columns("region"), f"region=r{number}")
    iceberg.sql("ALTER TABLE $t RENAME COLUMN name TO title")

    assert_finding(people(0, 2).rename_columns({"name": "title"}))


@shows(
    "nanoseconds-as-microseconds",
    "spark",
    error=r"column: \[c\], physicalType: INT64, logicalType: timestamp",
)
def test_nanoseconds_as_microseconds(assert_finding, iceberg):
    rows = pa.table({"c": [datetime(2024, 2, 29, 1, 2, 3, 456789, UTC)]})
    iceberg.create("c timestamp")
    iceberg.append(rows.cast(pa.schema({"c": pa.timestamp("ns", "UTC")})), with_bounds=False)

    assert_finding(rows)


@pytest.mark.parametrize(
    ("value", "changes"),
    [
        pytest.param(
            IN_MAP,
            ["DROP COLUMN c.value.x", "ADD COLUMN c.value.z int"],
            marks=shows("map-struct-fields-replaced", "delta-rs"),
            id="replaced-in-map",
        ),
        pytest.param(IN_MAP, ["ADD COLUMN c.value.z int"], marks=FIELDS_DIFFER, id="added-in-map"),
        pytest.param(IN_MAP, ["DROP COLUMN c.value.x"], marks=FIELDS_DIFFER, id="dropped-in-map"),
        pytest.param(
            STRUCT,
            ["ADD COLUMN c.z int", "DROP COLUMNS c.x, c.y"],
            marks=FIELDS_DIFFER,
            id="all-replaced",
        ),
        pytest.param(STRUCT, ["DROP COLUMN c.x", "ADD COLUMN c.z int"], id="one-replaced"),
    ],
)
def test_struct_fields_changed(assert_finding, iceberg, value, changes):
    iceberg.sql(
        f"CREATE TABLE $t USING iceberg AS SELECT 1 id, {value} c",
        *(f"ALTER TABLE $t {change}" for change in changes),
    )

    assert_finding(iceberg.rows())


@shows("unknown-column", "duckdb", error="Unsupported Delta table type: 'void'")
def test_unknown_column(assert_finding, iceberg):
    iceberg.create("id bigint, c string", version=3)
    iceberg.append(pa.table({"id": [1]}))
    iceberg.redeclare("c", {"type": "unknown"})

    assert_finding(pa.table({"id": [1], "c": [None]}))


@shows("object-key-question-mark", "duckdb", error="Invalid query parameters found")
def test_object_key_question_mark(lakemirror, trial, s3_delta_readers, minio, iceberg):
    iceberg.create(properties={"write.data.path": f"{iceberg.path}/a?b"})
    iceberg.insert(0, 3)
    for key, content in contents(iceberg.path).items():
        minio.put(f"keys/iceberg/{key}", content)
    source = minio.uri("keys/iceberg")
    options = repeated("--storage-option", minio.storage_options())

    report = lakemirror.sync(source, "--relocate", f"{iceberg.path}={source}", *options)

    trial.run(s3_delta_readers, report, report["mirror"], people(0, 3))


@shows(
    "absolute-path", "duckdb", error=r"error reading '\S+/apart/mirror/s3%3A//lake/apart/people/"
)
def test_absolute_path(lakemirror, trial, s3_delta_readers, minio, catalog):
    catalog.table("apart.people").create(people(0, 3), minio.uri("apart/people"))
    flags = ["--source-catalog", catalog.url, "--target", minio.uri("apart/mirror")]

    report = lakemirror.sync(
        "apart.people", *flags, *repeated("--storage-option", minio.storage_options())
    )

    trial.run(s3_delta_readers, report, report["mirror"], people(0, 3))


def test_uuid_and_fixed_as_binary(assert_finding, iceberg):
    rows = pa.table({"u": [bytes(range(16)), None], "f": [b"\x00\xff\x01", None]})
    iceberg.create("u binary, f binary")
    iceberg.redeclare("u", {"type": "uuid"})
    iceberg.redeclare("f", {"type": "fixed[3]"})
    uuids = pa.ExtensionArray.from_storage(
        pa.uuid(), pa.array(rows["u"].to_pylist(), pa.binary(16))
    )
    iceberg.append(pa.table({"u": uuids, "f": rows["f"].cast(pa.binary(3))}))

    assert_finding(rows, notes=["binary-column"])
