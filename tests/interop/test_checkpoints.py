"""A first sync from each kind of checkpoint, with the commits before it gone."""

import pytest

from harness.delta_rs import people
from harness.files import copy_table, expire_log
from harness.spark import SparkTable, configured

V2 = "'delta.checkpointPolicy' = 'v2'"
STRUCT_STATISTICS = (
    "'delta.checkpoint.writeStatsAsJson' = false, 'delta.checkpoint.writeStatsAsStruct' = true"
)
PART_SIZE = "spark.databricks.delta.checkpoint.partSize"
V2_FORMAT = "spark.databricks.delta.checkpointV2.topLevelFileFormat"


@pytest.fixture(scope="module")
def base(spark, tmp_path_factory):
    """Three files with ids 0-3, 4-7 and 8-11, a deletion vector and a tombstone."""
    table = SparkTable(spark, tmp_path_factory.mktemp("checkpoints") / "table")
    table.sql(
        "CREATE TABLE $t USING delta PARTITIONED BY (block) "
        "TBLPROPERTIES ('delta.enableDeletionVectors' = true) AS "
        "SELECT id, timestamp_micros(id * 1001) ts, int(id / 4) block FROM range(12)",
        "DELETE FROM $t WHERE id = 5",
    )
    return table.path, table.rows()


@pytest.mark.parametrize(
    ("properties", "settings", "pattern"),
    [
        pytest.param("", {}, "*.checkpoint.parquet", id="classic"),
        pytest.param("", {PART_SIZE: "2"}, "*.checkpoint.0000000002.*.parquet", id="multi-part"),
        pytest.param(STRUCT_STATISTICS, {}, "*.checkpoint.parquet", id="struct-statistics"),
        pytest.param(V2, {V2_FORMAT: "json"}, "*.checkpoint.*-*.json", id="v2-json"),
        pytest.param(
            V2, {V2_FORMAT: "parquet", PART_SIZE: "2"}, "*.checkpoint.*-*.parquet", id="v2-parquet"
        ),
    ],
)
def test_checkpoints_from_spark(
    lakemirror, readers, base, spark_table, properties, settings, pattern
):
    path, rows = base
    copy_table(path, spark_table.path)
    if properties:
        spark_table.sql(f"ALTER TABLE $t SET TBLPROPERTIES ({properties})")
    with configured(spark_table.spark, settings):
        spark_table.checkpoint()
    expire_log(spark_table.path)
    assert list(spark_table.path.glob(f"_delta_log/{pattern}"))

    mirror = lakemirror.sync(spark_table.path).mirror

    readers.assert_rows(mirror, rows, ["block = 1", "ts = '1970-01-01T00:00:00.003003+00:00'"])
    for file in spark_table.path.glob("block=[01]/*.parquet"):
        file.unlink()
    readers.assert_matching(mirror, rows, "id > 8")


@pytest.fixture
def checkpointed(delta_rs_table):
    """Versions 0 and 1, a checkpoint, then a commit that removes one of the checkpoint's files."""
    delta_rs_table.append(people(0, 6), partition_by=["region"])
    delta_rs_table.append(people(6, 9))
    delta_rs_table.checkpoint()
    delta_rs_table.delete("region = 'r2'")
    return delta_rs_table


def test_a_checkpoint_from_delta_rs_and_later_commits(lakemirror, readers, checkpointed):
    expire_log(checkpointed.path)

    report = lakemirror.sync(checkpointed.path)

    assert report["position"] == "2"
    readers.assert_rows(report.mirror, checkpointed.rows(), ["region = 'r1'"])


@pytest.mark.parametrize("hint", [None, "", '{"version": 0, "size": 1}'], ids=str)
def test_last_checkpoint_is_only_a_hint(lakemirror, quick_readers, checkpointed, hint):
    expected = checkpointed.rows()
    expire_log(checkpointed.path)
    file = checkpointed.path / "_delta_log/_last_checkpoint"
    file.unlink()
    if hint is not None:
        file.write_text(hint)

    quick_readers.assert_rows(lakemirror.sync(checkpointed.path).mirror, expected)


def test_an_unfinished_multi_part_checkpoint_is_passed_over(
    lakemirror, quick_readers, checkpointed
):
    expected = checkpointed.rows()
    log = checkpointed.path / "_delta_log"
    (older,) = log.glob("*.checkpoint.parquet")
    (log / f"{2:020}.checkpoint.{1:010}.{2:010}.parquet").write_bytes(older.read_bytes())

    quick_readers.assert_rows(lakemirror.sync(checkpointed.path).mirror, expected)
