"""Spark's streaming reads, which take a mirror's commits one by one."""

import uuid
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from pyspark.errors import PySparkException
from pyspark.sql import SparkSession

from histories.judge import Outcome
from histories.model import Step
from histories.schema import ID

ONLY_APPENDS = {
    "iceberg": {
        "streaming-skip-delete-snapshots": "true",
        "streaming-skip-overwrite-snapshots": "true",
    },
    "delta": {"startingVersion": "0", "skipChangeCommits": "true"},
}


def streamed_ids(spark: SparkSession, mirror: Path, mirror_format: str) -> set[int]:
    """The rows of every commit that the mirror presents as a plain append."""
    name = f"stream_{uuid.uuid4().hex}"
    rows = spark.readStream.format(mirror_format).options(**ONLY_APPENDS[mirror_format])
    with TemporaryDirectory() as checkpoints:
        sink = rows.load(str(mirror)).select(ID.name).writeStream.format("memory").queryName(name)
        query = sink.option("checkpointLocation", checkpoints).trigger(availableNow=True).start()
        query.awaitTermination()
    return {row[0] for row in spark.table(name).collect()}


def judge_stream(
    spark: SparkSession,
    mirror: Path,
    mirror_format: str,
    mirrored: Sequence[Step],
    outcome: Outcome,
) -> None:
    """A stream must have no row that was deleted in all of the `mirrored` versions."""
    try:
        found = streamed_ids(spark, mirror, mirror_format)
    except PySparkException:
        # Spark stops at many changes of schema, and at files that have been vacuumed.
        outcome.counts["streams: stopped by Spark"] += 1
        return
    outcome.counts["streams: read"] += 1
    if dead := found - {row[ID.id] for step in mirrored for row in step.table.rows}:
        outcome.faults.append(f"spark streams the deleted rows {sorted(dead)}")
