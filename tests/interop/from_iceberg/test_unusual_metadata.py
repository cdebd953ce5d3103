"""Iceberg metadata that is unusual or contradicts its files, and that real readers read."""

import json
import uuid
from datetime import datetime
from pathlib import Path

import fastavro
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyiceberg.schema import Schema
from pyiceberg.transforms import IdentityTransform
from pyiceberg.types import LongType, NestedField, TimestampType, UUIDType

from durability.iceberg_source import IcebergSource
from harness.delta_rs import people
from harness.files import writer_into
from harness.iceberg_metadata import head
from histories.model import Append, EqualityDelete, Step, Table, applied
from histories.schema import ID, Field, Struct
from histories.small_iceberg import SmallIcebergWriter
from operation.plain_iceberg import PlainIceberg
from verify.tamper import DeltaMirror, edit_avro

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


def test_java_finds_every_uuid_partition(lakemirror, readers, tmp_path):
    """Java orders uuids as signed numbers, so it could skip a manifest that spans 0x80."""
    uuids = Field(2, "u", "uuid")
    empty = Table("iceberg", Struct((ID, uuids)), ((uuids.id, "identity"),), {})
    keys = [uuid.UUID(int=top << 120) for top in (0x10, 0x90)]
    append = Append(tuple({ID.id: n, uuids.id: key} for n, key in enumerate(keys)))
    source = SmallIcebergWriter(tmp_path, empty)
    source.write(Step(append, applied(append, empty, []), is_synced=True))

    mirror = lakemirror.sync(source.path, "--to", "iceberg").mirror

    for number, key in enumerate(keys):
        for reader in readers.only("duckdb", "spark"):
            assert reader.read(mirror, f"u = '{key}'")["id"].to_pylist() == [number]


@pytest.fixture
def wrong_key_bounds(tmp_path):
    """An equality delete of the id 1, in a data file whose bounds in the manifest exclude it."""
    empty = Table("iceberg", Struct((ID, Field(2, "n", "int"))), (), {})
    source = SmallIcebergWriter(tmp_path, empty)
    append = Append(({ID.id: 1, 2: 0}, {ID.id: 2, 2: 0}))
    steps = [Step(append, applied(append, empty, []), is_synced=True)]
    source.write(steps[0])
    (manifest,) = source.path.glob("metadata/*-m0.avro")
    raised = {"key": ID.id, "value": (2).to_bytes(8, "little")}
    edit_avro(manifest, lambda entries: entries[0]["data_file"].update(lower_bounds=[raised]))
    delete = EqualityDelete((ID,), ({ID.id: 1},))
    return source, Step(delete, applied(delete, steps[0].table, steps), is_synced=True)


@pytest.mark.parametrize("is_synced_before", [False, True])
def test_bounds_that_a_footer_contradicts_hide_no_deleted_key(
    lakemirror, quick_delta_readers, wrong_key_bounds, is_synced_before
):
    source, delete = wrong_key_bounds
    if is_synced_before:
        lakemirror.sync(source.path)
    source.write(delete)

    mirror = lakemirror.sync(source.path).mirror

    quick_delta_readers.assert_rows(mirror, pa.table({"id": [2], "n": [0]}))


def test_verify_matches_equality_deletes_without_bounds(lakemirror, wrong_key_bounds):
    source, delete = wrong_key_bounds
    source.write(delete)
    DeltaMirror(lakemirror.sync(source.path).mirror).lose_vector()

    report = lakemirror.verify(source.path, expect="differs")

    assert "Only the source deletes row 0" in report.difference("deleted-rows")["message"]


def test_a_watcher_notices_a_catalogs_file_beside_the_hint(lakemirror, tmp_path):
    source = PlainIceberg(tmp_path / "table")
    source.table.append(people(0, 2))
    metadata = source.path / "metadata"
    with lakemirror.watch(
        source.path, "--poll-interval", "100ms", output=tmp_path / "out"
    ) as watcher:
        watcher.wait_for("synced")
        source._write = lambda _: "unused"
        source.table.append(people(2, 4))
        staged = tmp_path / "staged"
        staged.write_text(source.table.metadata.model_dump_json())
        staged.rename(metadata / f"00000-{uuid.uuid4()}.metadata.json")

        watcher.wait_for("synced", str(source.table.current_snapshot().snapshot_id))


def test_wrong_bounds_of_a_delete_file_hide_no_key(lakemirror, quick_delta_readers, tmp_path):
    empty = Table("iceberg", Struct((ID,)), (), {})
    source = SmallIcebergWriter(tmp_path, empty)
    append, delete = Append(({ID.id: 1}, {ID.id: 2})), EqualityDelete((ID,), ({ID.id: 1},))
    first = Step(append, applied(append, empty, []), is_synced=True)
    source.write(first)
    earlier = set(source.path.glob("metadata/*-m*.avro"))
    source.write(Step(delete, applied(delete, first.table, [first]), is_synced=True))
    (manifest,) = set(source.path.glob("metadata/*-m*.avro")) - earlier
    far = [{"key": ID.id, "value": (3000).to_bytes(8, "little")}]
    bounds = {"lower_bounds": far, "upper_bounds": far}
    edit_avro(manifest, lambda entries: entries[0]["data_file"].update(bounds))

    quick_delta_readers.assert_rows(lakemirror.sync(source.path).mirror, pa.table({"id": [2]}))


@pytest.mark.parametrize(
    ("hint", "newer_name"),
    [
        ("v1", "v2"),
        ("v1.metadata.json", "v2"),
        ("1", "v3"),
        ("1", f"v2-{uuid.UUID(int=7)}"),
        ("1", f"00002-{uuid.UUID(int=7)}"),
    ],
)
def test_no_hint_hides_a_newer_file(lakemirror, tmp_path, hint, newer_name):
    source, metadata = IcebergSource(str(tmp_path), writer_into(tmp_path)), tmp_path / "metadata"
    source.append()
    source.append()
    with_a_slow_clock = head(tmp_path) | {"last-updated-ms": 1}
    (metadata / "v2.metadata.json").unlink()
    (metadata / f"{newer_name}.metadata.json").write_text(json.dumps(with_a_slow_clock))
    (metadata / "version-hint.text").write_text(hint)

    assert lakemirror.sync(tmp_path)["position"] == "2"


def test_an_expired_schema_makes_every_footer_count(lakemirror, tmp_path):
    source = IcebergSource(str(tmp_path), writer_into(tmp_path))
    for _ in range(40):
        source.append()
    table = head(tmp_path) | {"current-schema-id": 1}
    for with_schema in (*table["schemas"], *table["snapshots"]):
        with_schema["schema-id"] = 1
    (tmp_path / "metadata/v40.metadata.json").write_text(json.dumps(table))

    assert lakemirror.sync(tmp_path)["footers_read"] == 40


def test_overstated_counts_are_only_advice(lakemirror, quick_delta_readers, tmp_path):
    source = IcebergSource(str(tmp_path), writer_into(tmp_path))
    source.append()
    table = head(tmp_path)
    table["snapshots"][0]["summary"]["added-data-files"] = "2"
    (tmp_path / "metadata/v1.metadata.json").write_text(json.dumps(table))
    (manifest_list,) = tmp_path.glob("metadata/snap-*")
    edit_avro(manifest_list, lambda manifests: manifests[0].update(existing_files_count=5))

    quick_delta_readers.assert_rows(lakemirror.sync(tmp_path).mirror, source.rows())
