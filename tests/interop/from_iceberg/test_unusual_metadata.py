"""Iceberg metadata that is unusual or contradicts its files, and that real readers read."""

import uuid
from pathlib import Path
from datetime import datetime

import fastavro
import pyarrow as pa
import pyarrow.parquet as pq
from pyiceberg.schema import Schema
from pyiceberg.transforms import IdentityTransform
from pyiceberg.types import LongType, NestedField, TimestampType, UUIDType

from harness.iceberg_metadata import head
from operation.plain_iceberg import PlainIceberg

NOON = datetime(2020, 1, 1, 12)


def partitioned_by_timestamp(path):
    schema = Schema(NestedField(1, "id", LongType()), NestedField(2, "p", TimestampType()))
    table = PlainIceberg(path, schema).table
    with table.update_spec() as spec:
        spec.add_field("p", IdentityTransform(), "p")
    rows = pa.table({"id": [1], "p": [NOON]})
    table.append(rows)
    return rows


def rewrite_partition(path, logical_type, value):
    """Gives the one entry of the one manifest another partition value."""
    (manifest,) = path.glob("metadata/*-m0.avro")
    with manifest.open("rb") as file:
        reader = fastavro.reader(file)
        (entry,), schema, metadata = list(reader), reader.writer_schema, reader.metadata
    data_file = next(f for f in schema["fields"] if f["name"] == "data_file")["type"]
    partition = next(f for f in data_file["fields"] if f["name"] == "partition")["type"]
    partition["fields"][0]["type"] = ["null", {"type": "long", "logicalType": logical_type}]
    entry["data_file"]["partition"]["p"] = value
    with manifest.open("wb") as file:
        own = {key: text for key, text in metadata.items() if not key.startswith("avro.")}
        fastavro.writer(file, schema, [entry], metadata=own)


def test_a_partition_value_in_milliseconds(lakemirror, quick_delta_readers, tmp_path):
    rows = partitioned_by_timestamp(tmp_path)
    rewrite_partition(tmp_path, "timestamp-millis", 1_577_880_000_000)

    quick_delta_readers.assert_rows(lakemirror.sync(tmp_path).mirror, rows)


def test_verify_holds_a_partition_value_against_its_file(lakemirror, tmp_path):
    partitioned_by_timestamp(tmp_path)
    rewrite_partition(tmp_path, "timestamp-micros", 0)
    lakemirror.sync(tmp_path)

    report = lakemirror.verify(tmp_path, expect="differs")

    assert report.difference("partition-value")["column"] == "p"


def test_field_ids_may_start_at_zero(lakemirror, quick_delta_readers, duckdb, tmp_path):
    schema = Schema(NestedField(0, "id", LongType()), NestedField(1, "n", LongType()))
    rows = pa.table({"id": [1], "n": [2]})
    PlainIceberg(tmp_path, schema).table.append(rows)
    (file,) = tmp_path.glob("data/*.parquet")
    assert pq.read_schema(file).field("id").metadata[b"PARQUET:field_id"] == b"0"

    mirror = lakemirror.sync(tmp_path, "--to", "iceberg").mirror
    assert duckdb.read(mirror).to_pylist() == rows.to_pylist()
    quick_delta_readers.assert_rows(lakemirror.sync(tmp_path, "--to", "delta").mirror, rows)


def test_the_bounds_of_a_uuid_are_not_believed(lakemirror, tmp_path):
    schema = Schema(NestedField(1, "id", LongType()), NestedField(2, "u", UUIDType()))
    keys = pa.array([uuid.UUID(int=1).bytes], pa.uuid())
    PlainIceberg(tmp_path, schema).table.append(pa.table({"id": [1], "u": keys}))

    mirror = lakemirror.sync(tmp_path, "--to", "iceberg").mirror

    def bounded_columns(table):
        def records(location):
            with Path(location.removeprefix("file://")).open("rb") as file:
                return list(fastavro.reader(file))

        (manifest,) = records(head(table)["snapshots"][-1]["manifest-list"])
        (entry,) = records(manifest["manifest_path"])
        return {bound["key"] for bound in entry["data_file"]["lower_bounds"]}

    assert (bounded_columns(tmp_path), bounded_columns(mirror)) == ({1, 2}, {1})
