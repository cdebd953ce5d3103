"""A Delta mirror shares its source's directory, and neither format's tools harm the other."""

import os

import pytest

from harness.delta_rs import DeltaRsTable, people
from harness.files import actions, contents
from harness.spark import SparkTable, configured


@pytest.fixture
def mirrored(lakemirror, iceberg):
    """A table and its mirror, with a deletion vector. Every file is old enough to be cleaned up."""
    iceberg.create()
    iceberg.append(people(0, 6))
    iceberg.delete_keys(people(0, 1).select(["id"]))
    lakemirror.sync(iceberg.path)
    for path in iceberg.path.rglob("*"):
        os.utime(path, (0, 0))
    return iceberg


def test_writes_and_vacuum_are_refused(lakemirror, delta_readers, mirrored):
    path = mirrored.path
    before = contents(path)
    (protocol,) = actions(path, 0, "protocol")
    (guard,) = (name for name in protocol["writerFeatures"] if "lakemirror" in name.lower())
    spark, delta_rs = SparkTable(mirrored.spark, path), DeltaRsTable(path)
    duckdb = delta_readers["duckdb"]

    with configured(
        spark.spark, {"spark.databricks.delta.retentionDurationCheck.enabled": "false"}
    ):
        for statement in ("VACUUM $t RETAIN 0 HOURS", "INSERT INTO $t VALUES (9, 'a', 'b')"):
            with pytest.raises(Exception, match=guard):
                spark.sql(statement)
    with pytest.raises(Exception, match=guard):
        delta_rs.append(people(9, 10))
    with pytest.raises(Exception, match=guard):
        delta_rs.open().vacuum(0, dry_run=False, enforce_retention_duration=False, full=True)
    duckdb.query(f"ATTACH '{path}' AS guarded (TYPE delta)")
    try:
        with pytest.raises(Exception, match=guard):
            duckdb.query("INSERT INTO guarded VALUES (9, 'a', 'b')")
    finally:
        duckdb.query("DETACH guarded")

    # A refused write can leave a stray data file.
    assert before.items() <= contents(path).items()
    lakemirror.sync(path, expect="up-to-date")
    delta_readers.assert_rows(path, people(1, 6))


def test_orphan_removal_spares_the_mirror(lakemirror, delta_readers, mirrored):
    path = mirrored.path
    before = contents(path)
    assert any(name.endswith(".bin") for name in before)
    orphan = path / "data/orphan.parquet"
    orphan.write_bytes(b"orphan")
    os.utime(orphan, (0, 0))

    mirrored.sql("CALL $system.remove_orphan_files('db.source')")

    assert not orphan.exists()
    ours = {name: content for name, content in before.items() if name.startswith("_")}
    assert ours.items() <= contents(path).items()
    delta_readers.assert_rows(path, people(1, 6), ["id < 3"])
    lakemirror.sync(path, expect="up-to-date")
