"""What the two specifications demand of a writer, checked on a mirror's newest version.

`Lakemirror.sync` runs this on every mirror that it makes on local disk. It shares no code with
`lakemirror verify`, which checks such rules too.
"""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import fastavro
from deltalake import DeltaTable

Json = dict[str, Any]

FEATURES_OF_TYPES = {"timestamp_ntz": "timestampNtz", "variant": "variantType"}
VERSION_3_TYPES = re.compile("variant|unknown|timestamp(tz)?_ns|geometry|geography")


def check_mirror(mirror: Path, table_format: str) -> None:
    (_check_delta if table_format == "delta" else _check_iceberg)(mirror)


def _check_iceberg(mirror: Path) -> None:
    names = (
        re.fullmatch(r"v(\d+).metadata.json", file.name) for file in mirror.glob("metadata/v*")
    )
    newest = max(int(name[1]) for name in names if name)
    table = json.loads((mirror / f"metadata/v{newest}.metadata.json").read_text())
    (schema,) = (s for s in table["schemas"] if s["schema-id"] == table["current-schema-id"])
    _check_iceberg_schema(table, schema)

    snapshots = table["snapshots"]
    numbers = [snapshot["sequence-number"] for snapshot in snapshots]
    assert numbers == sorted(set(numbers)), "sequence numbers rise"
    assert numbers[-1] == table["last-sequence-number"]
    times = [entry["timestamp-ms"] for entry in table["snapshot-log"]]
    assert times == sorted(times), "the snapshot log is in order"
    assert times[-1] <= table["last-updated-ms"]
    snapshot = snapshots[-1]
    main = table["refs"]["main"]["snapshot-id"]
    assert main == table["current-snapshot-id"] == snapshot["snapshot-id"]

    with Path(snapshot["manifest-list"].removeprefix("file://")).open("rb") as file:
        manifests = list(fastavro.reader(file))
    _check_operation(snapshot, manifests)
    if table["format-version"] == 3:
        _check_row_lineage(table, snapshot, manifests)


def _check_iceberg_schema(table: Json, schema: Json) -> None:
    objects = list(_objects(schema["fields"]))
    keys = ("id", "element-id", "key-id", "value-id")
    ids = [each[key] for each in objects for key in keys if key in each]
    assert len(ids) == len(set(ids)), "field ids are unique"
    assert max(ids, default=0) <= table["last-column-id"] <= 2**31 - 201
    if table["format-version"] < 3:
        kinds = [each.get(key) for each in objects for key in ("type", "element", "key", "value")]
        assert not any(VERSION_3_TYPES.match(kind) for kind in kinds if isinstance(kind, str))
        assert not any("initial-default" in each for each in objects)

    columns = {column["name"]: column["id"] for column in schema["fields"]}
    for fields in (spec["fields"] for spec in table["partition-specs"]):
        assert len({field["name"] for field in fields}) == len(fields)
        for field in fields:
            assert field["field-id"] <= table["last-partition-id"]
            assert columns.get(field["name"], field["source-id"]) == field["source-id"]

    mapping = json.loads(table["properties"]["schema.name-mapping.default"])
    for level in [mapping, *(each.get("fields", []) for each in _objects(mapping))]:
        mapped = [name for field in level for name in field["names"]]
        assert len(mapped) == len(set(mapped)), "a name leads to one field"


def _check_operation(snapshot: Json, manifests: list[Json]) -> None:
    own = [each for each in manifests if each["added_snapshot_id"] == snapshot["snapshot-id"]]
    adds = {each["content"] for each in own if each["added_files_count"]}
    removes = any(each["deleted_files_count"] for each in own)
    summary = snapshot["summary"]
    is_true = {"append": adds <= {0} and not removes, "delete": 0 not in adds}
    assert (is_true | {"overwrite": True, "replace": True})[summary["operation"]], summary
    for content, key in enumerate(("total-data-files", "total-delete-files")):
        live = (m for m in manifests if m["content"] == content)
        assert int(summary[key]) == sum(
            each["added_files_count"] + each["existing_files_count"] for each in live
        )
    assert all(m["min_sequence_number"] <= m["sequence_number"] for m in manifests)


def _check_row_lineage(table: Json, snapshot: Json, manifests: list[Json]) -> None:
    assert snapshot["first-row-id"] + snapshot["added-rows"] == table["next-row-id"]
    assert all((each["first_row_id"] is None) == bool(each["content"]) for each in manifests)
    data = (each for each in manifests if each["content"] == 0)
    end = 0
    for first, rows in sorted((each["first_row_id"], each["added_rows_count"]) for each in data):
        assert first >= end, "no two rows get the same id"
        end = first + rows
    assert end <= table["next-row-id"]


def _check_delta(mirror: Path) -> None:
    table = DeltaTable(mirror)
    protocol, metadata = table.protocol(), table.metadata()
    properties = metadata.configuration
    readers, writers = set(protocol.reader_features or ()), set(protocol.writer_features or ())
    assert (protocol.min_reader_version, protocol.min_writer_version) == (3 if readers else 1, 7)
    assert readers | {"domainMetadata", "inCommitTimestamp"} <= writers
    assert properties["delta.enableInCommitTimestamps"] == "true"
    assert ("deletionVectors" in readers) == ("delta.enableDeletionVectors" in properties)

    schema = json.loads(table.schema().to_json())
    for each in _objects(schema):
        kinds = (each.get(key) for key in ("type", "elementType", "keyType", "valueType"))
        assert {FEATURES_OF_TYPES.get(str(kind)) for kind in kinds} - {None} <= readers
    structs = [each["fields"] for each in _objects(schema) if "fields" in each]
    assert all(len({f["name"].lower() for f in fields}) == len(fields) for fields in structs)
    if "delta.columnMapping.mode" in properties:
        assert "columnMapping" in readers
        ids = [f["metadata"]["delta.columnMapping.id"] for fields in structs for f in fields]
        assert len(ids) == len(set(ids))
        assert max(ids) <= int(properties["delta.columnMapping.maxColumnId"])

    physical = {
        field["name"]: field["metadata"].get("delta.columnMapping.physicalName", field["name"])
        for field in schema["fields"]
    }
    commit = mirror / f"_delta_log/{table.version():020}.json"
    partition_keys = {physical[name] for name in metadata.partition_columns}
    _check_commit(commit, partition_keys, has_vectors="deletionVectors" in readers)


def _check_commit(file: Path, partition_keys: set[str], *, has_vectors: bool) -> None:
    actions = [json.loads(line) for line in file.read_bytes().splitlines()]
    assert "inCommitTimestamp" in actions[0]["commitInfo"]
    for kind in ("commitInfo", "protocol", "metaData", "domainMetadata"):
        assert sum(kind in action for action in actions) <= 1
    files = [each for a in actions for kind, each in a.items() if kind in ("add", "remove")]
    keys = [(each["path"], json.dumps(each.get("deletionVector"))) for each in files]
    assert len(keys) == len(set(keys)), "a file has one action"
    for add in (action["add"] for action in actions if "add" in action):
        assert set(add["partitionValues"]) == partition_keys
        if vector := add.get("deletionVector"):
            assert has_vectors
            assert json.loads(add["stats"])["numRecords"] >= vector["cardinality"]


def _objects(value: Any) -> Iterator[Json]:
    """Every JSON object in a value, apart from those in defaults and in columns' metadata."""
    if isinstance(value, dict):
        yield value
        value = [each for key, each in value.items() if key not in ("metadata", "initial-default")]
    if isinstance(value, list):
        for each in value:
            yield from _objects(each)
