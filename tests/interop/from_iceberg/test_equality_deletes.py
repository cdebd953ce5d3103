"""Equality deletes become deletion vectors."""

from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa
import pytest

from harness.delta_rs import people

LONG = "x" * 40
INSTANTS = [datetime(1969, 12, 31, 23, 59, 59, 999_997 + n) for n in range(3)]
KEYS = {
    # These differ only beyond the 16 characters that Iceberg keeps in bounds.
    "string": pa.array([f"{LONG}a", f"{LONG}é", f"{LONG}😀"]),
    "decimal(9, 2)": pa.array(map(Decimal, ["-1.51", "-1.50", "1.50"]), pa.decimal128(9, 2)),
    "decimal(38, 10)": pa.array([Decimal(10**25 + n) for n in range(3)], pa.decimal128(38, 10)),
    "timestamp": pa.array([instant.replace(tzinfo=UTC) for instant in INSTANTS]),
    "timestamp_ntz": pa.array(INSTANTS),
    "date": pa.array([date(1969, 12, 30), date(1969, 12, 31), date(1970, 1, 1)]),
}


def ids(*values):
    return pa.table({"id": values})


@pytest.mark.parametrize("kind", KEYS)
def test_key_types(assert_mirrored, iceberg, kind):
    iceberg.create(f"id bigint, k {kind}")
    iceberg.append(ids(0, 1, 2).append_column("k", KEYS[kind]))
    iceberg.delete_keys(pa.table({"k": KEYS[kind][1:2]}))

    assert_mirrored("id > 0", ids=[0, 2])


def test_several_key_columns_with_nulls(assert_mirrored, delta_readers, iceberg):
    """A null matches a null, and nothing else."""
    names, regions = ["a", "a", None, None, "", "b", "ab"], ["b", None, "b", None, "b", "a", ""]
    iceberg.create()
    iceberg.append(pa.table({"id": range(7), "name": names, "region": regions}))
    iceberg.delete_keys(pa.table({"name": ["a", None], "region": ["b", "b"]}))
    assert_mirrored("name IS NULL", "region = 'b'", ids=[1, 3, 4, 5, 6])

    iceberg.delete_keys(pa.table({"name": pa.nulls(1, pa.string())}))
    assert_mirrored("region IS NULL", readers=delta_readers, ids=[1, 4, 5, 6])


def test_a_delete_in_one_partition_and_one_in_all(assert_mirrored, iceberg):
    iceberg.create()
    iceberg.sql("ALTER TABLE $t ADD PARTITION FIELD region")
    for region in ("eu", "us"):
        rows = people(0, 3).set_column(2, "region", [[region] * 3])
        iceberg.append(rows, f"region={region}")

    iceberg.delete_keys(ids(1), "region=eu")
    assert_mirrored("region = 'eu'", "id = 1", ids=[0, 0, 1, 2, 2])

    iceberg.delete_keys(ids(2))
    assert_mirrored("region = 'us'", ids=[0, 0, 1])


@pytest.mark.parametrize("version", [2, 3])
def test_later_syncs_add_to_earlier_deletes(assert_mirrored, delta_readers, iceberg, version):
    iceberg.create(version=version)
    iceberg.append(people(0, 8))
    iceberg.delete_keys(ids(1))
    assert_mirrored("id < 3", ids=[0, 2, 3, 4, 5, 6, 7])

    iceberg.sql("DELETE FROM $t WHERE id = 2")
    assert_mirrored("id < 4", ids=[0, 3, 4, 5, 6, 7])

    iceberg.delete_keys(ids(3, 99))
    iceberg.upsert(people(4, 6).set_column(1, "name", [["new", "new"]]), "id")
    iceberg.append(people(1, 2))
    assert_mirrored("name = 'new'", readers=delta_readers, ids=[0, 1, 4, 5, 6, 7])


def test_more_upserts_than_one_batch_of_manifests_holds(assert_mirrored, iceberg):
    """Each batch has older data files than the last, and so needs more of the keys."""
    iceberg.create()
    for commit in range(80):
        start = commit * 7 % 50
        iceberg.upsert(people(start, start + 2).set_column(1, "name", [[f"v{commit}"] * 2]), "id")
    assert_mirrored("id < 3", ids=list(range(51)))

    iceberg.upsert(people(0, 51), "id")
    assert_mirrored("id < 3", ids=list(range(51)))


def test_a_delete_spares_rows_that_are_not_older(assert_mirrored, iceberg):
    iceberg.create()
    iceberg.append(people(0, 3))
    iceberg.upsert(people(0, 3).set_column(1, "name", [["new"] * 3]), "id")
    iceberg.delete_keys(ids(2, 3))
    iceberg.append(people(3, 4))

    assert_mirrored("name = 'new'", ids=[0, 1, 3])


def test_a_key_that_was_promoted_and_renamed(assert_mirrored, iceberg):
    iceberg.create("id bigint, k int")
    iceberg.append(ids(0, 1, 2).append_column("k", pa.array([-1, -2, -3], pa.int32())))
    iceberg.sql("ALTER TABLE $t ALTER COLUMN k TYPE bigint", "ALTER TABLE $t RENAME COLUMN k TO n")
    iceberg.delete_keys(pa.table({"n": [-2]}))

    assert_mirrored("n < -1", ids=[0, 2])


def test_an_iceberg_mirror_opens_them_to_pyiceberg(lakemirror, readers, iceberg, tmp_path):
    target = tmp_path / "mirror"
    flags = ["--to", "iceberg", "--target", target]
    iceberg.create()
    iceberg.append(people(0, 6))
    iceberg.delete_keys(ids(1, 4))
    with pytest.raises(ValueError, match="equality deletes"):
        readers["pyiceberg"].read(iceberg.metadata_file())

    assert lakemirror.sync(iceberg.path, *flags).mirror == target
    readers.assert_rows(target, people(0, 6).take([0, 2, 3, 5]), ["id > 2"])

    iceberg.upsert(people(5, 7).set_column(1, "name", [["new", "new"]]), "id")
    iceberg.delete_keys(ids(0))
    assert lakemirror.sync(iceberg.path, *flags)["commits"] == 2
    readers.assert_rows(target, iceberg.rows(), ["name = 'new'"])
    assert not (iceberg.path / "_delta_log").exists()
