"""Partition values, transforms and their evolution, and the statistics that filters use."""

import pyarrow as pa

from harness.delta_rs import people
from harness.files import actions
from harness.rows import canonical

# A column's type, and two values. A third row is null throughout.
COLUMNS = {
    "b": ("boolean", "true", "false"),
    "i": ("int", "-2147483648", "7"),
    "l": ("bigint", "9223372036854775807", "-1"),
    "f": ("float", "1.5", "-0.25"),
    "d": ("double", "0.1", "-1e100"),
    "n": ("decimal(9, 2)", "-0.05", "1234567.80"),
    "s": ("string", "'a/b %=é'", "'null'"),
    "dt": ("date", "date '1969-12-31'", "date '2024-02-29'"),
    "ts": ("timestamp", "timestamp '1969-12-31 23:59:59.999999'", "timestamp '2024-02-29 12:00'"),
    "ntz": ("timestamp_ntz", "'1969-12-31 23:59:59.000001'", "'2024-02-29 12:00:00'"),
    "bin": ("binary", "x'00ff'", "x'6162'"),
}
FILTERS = [
    "b = true",
    "i = 7",
    "l > 0",
    "f = 1.5",
    "d > 0",
    "n = -0.05",
    "s = 'a/b %=é'",
    "s = 'null'",
    "s IS NULL",
    "dt < '1970-01-01'",
    "ts = '1969-12-31 23:59:59.999999+00:00'",
    "ts > '1970-01-01 00:00:00+00:00'",
    "ntz = '1969-12-31 23:59:59.000001'",
    "bin IS NULL",
]
FIRST_ROW = " AND ".join(FILTERS[i] for i in (0, 2, 3, 4, 5, 6, 9, 10, 12))


def create(iceberg, partition_by):
    declared = ", ".join(f"{name} {kind}" for name, (kind, *_) in COLUMNS.items())
    iceberg.create(f"id int, {declared}", partition_by)


def insert(iceberg):
    rows = [[f"CAST({c[row]} AS {c[0]})" for c in COLUMNS.values()] for row in (1, 2)]
    rows.append(["NULL"] * len(COLUMNS))
    values = ", ".join(f"({number}, {', '.join(row)})" for number, row in enumerate(rows))
    iceberg.sql(f"INSERT INTO $t VALUES {values}")


def test_identity_of_every_type(assert_mirrored, delta_readers, iceberg):
    create(iceberg, ", ".join(COLUMNS))
    insert(iceberg)

    assert_mirrored(*FILTERS, ids=[0, 1, 2])

    delta_readers.only("spark").assert_rows(iceberg.path, iceberg.rows(), [FIRST_ROW])
    (metadata,) = actions(iceberg.path, 0, "metaData")
    assert set(metadata["partitionColumns"]) == set(COLUMNS) - {"bin"}


def test_every_transform(assert_mirrored, delta_readers, iceberg):
    """Each spec in turn gets files, and then gives way to the next."""
    specs = [
        ["years(dt)", "months(ts)", "days(ntz)", "bucket(4, i)", "truncate(2, s)"],
        ["months(dt)", "hours(ts)", "years(ntz)", "bucket(3, s)", "truncate(10, n)"],
        ["days(dt)", "bucket(2, ts)", "bucket(5, n)", "truncate(10, l)", "truncate(1, bin)"],
    ]
    create(iceberg, "")
    for spec in specs:
        iceberg.sql(*(f"ALTER TABLE $t ADD PARTITION FIELD {field}" for field in spec))
        insert(iceberg)
        iceberg.sql(*(f"ALTER TABLE $t DROP PARTITION FIELD {field}" for field in spec))

    assert_mirrored(*FILTERS, ids=[0, 0, 0, 1, 1, 1, 2, 2, 2])

    delta_readers.only("spark").assert_rows(iceberg.path, iceberg.rows(), [FIRST_ROW])


def test_an_empty_string_is_not_null(assert_mirrored, iceberg):
    iceberg.create(partition_by="region")
    iceberg.insert(0, 2)
    assert_mirrored("region = 'r0'")

    iceberg.sql("INSERT INTO $t VALUES (2, 'a', ''), (3, 'b', NULL)")
    assert_mirrored("region = ''", "region IS NULL", "region = 'r0'")


def test_evolution(assert_mirrored, delta_readers, iceberg):
    """In version 1, a dropped field stays in the spec with the void transform."""
    iceberg.create(partition_by="region", version=1)
    iceberg.insert(0, 4)
    assert_mirrored("region = 'r1'")

    changes = ["ADD PARTITION FIELD name", "DROP PARTITION FIELD region"]
    for step, change in enumerate(changes, start=1):
        iceberg.sql(f"ALTER TABLE $t {change}")
        iceberg.insert(4 * step, 4 * step + 4)
        assert_mirrored("region = 'r1'", "name = 'n1'", "name = 'n5'")

    assert '"void"' in iceberg.metadata_file().read_text()
    delta_readers.assert_rows(iceberg.path, people(0, 12), ["region = 'r1'"])


def test_sparks_min_and_max(lakemirror, delta_readers, iceberg):
    """Spark answers these from the log if it can: bounds must be exact, deletes or not."""
    columns = ["id", "i", "l", "f", "d", "n", "s", "dt", "ts", "ntz"]
    extremes = ", ".join(f"min({c}) min_{c}, max({c}) max_{c}" for c in columns)
    from_log = "min(id) a, max(id) b, min(l) c, max(l) d, min(f) e, max(d) f, min(dt) g, count(*) h"

    def assert_aggregates():
        lakemirror.sync(iceberg.path)
        for query in (extremes, from_log):
            found, expected = (
                canonical(iceberg.spark.sql(f"SELECT {query} FROM {table}").toArrow())
                for table in (f"delta.`{iceberg.path}`", iceberg.name)
            )
            assert found == expected

    create(iceberg, "")
    insert(iceberg)
    iceberg.sql(f"INSERT INTO $t (id, s) VALUES (3, '{'z' * 40}')")
    assert_aggregates()
    delta_readers.assert_matching(iceberg.path, iceberg.rows(), f"s = '{'z' * 40}'")

    iceberg.delete_keys(pa.table({"id": pa.array([0], pa.int32())}))
    assert_aggregates()
