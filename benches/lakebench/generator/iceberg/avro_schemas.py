"""The Avro schemas of v2 manifests and manifest lists, with Java's names and order."""

from collections.abc import Sequence
from typing import Any

Json = dict[str, Any]


def _required(field_id: int, name: str, avro_type: str | Json) -> Json:
    return {"name": name, "type": avro_type, "field-id": field_id}


def _optional(field_id: int, name: str, avro_type: str | Json) -> Json:
    return {"name": name, "type": ["null", avro_type], "default": None, "field-id": field_id}


def _record(name: str, *fields: Json) -> Json:
    return {"type": "record", "name": name, "fields": list(fields)}


def _list(element_id: int, items: str | Json) -> Json:
    return {"type": "array", "items": items, "element-id": element_id}


def _map(key_id: int, values: str) -> Json:
    key, value = _required(key_id, "key", "int"), _required(key_id + 1, "value", values)
    items = _record(f"k{key_id}_v{key_id + 1}", key, value)
    return {"type": "array", "items": items, "logicalType": "map"}


def manifest_entry(spec_fields: Sequence[Json]) -> Json:
    """For a partition spec whose fields are all dates."""
    date = {"type": "int", "logicalType": "date"}
    partition = [_optional(field["field-id"], field["name"], date) for field in spec_fields]
    data_file = _record(
        "r2",
        _required(134, "content", "int"),
        _required(100, "file_path", "string"),
        _required(101, "file_format", "string"),
        _required(102, "partition", _record("r102", *partition)),
        _required(103, "record_count", "long"),
        _required(104, "file_size_in_bytes", "long"),
        _optional(108, "column_sizes", _map(117, "long")),
        _optional(109, "value_counts", _map(119, "long")),
        _optional(110, "null_value_counts", _map(121, "long")),
        _optional(137, "nan_value_counts", _map(138, "long")),
        _optional(125, "lower_bounds", _map(126, "bytes")),
        _optional(128, "upper_bounds", _map(129, "bytes")),
        _optional(131, "key_metadata", "bytes"),
        _optional(132, "split_offsets", _list(133, "long")),
        _optional(135, "equality_ids", _list(136, "int")),
        _optional(140, "sort_order_id", "int"),
        _optional(143, "referenced_data_file", "string"),
    )
    return _record(
        "manifest_entry",
        _required(0, "status", "int"),
        _optional(1, "snapshot_id", "long"),
        _optional(3, "sequence_number", "long"),
        _optional(4, "file_sequence_number", "long"),
        _required(2, "data_file", data_file),
    )


_FIELD_SUMMARY = _record(
    "r508",
    _required(509, "contains_null", "boolean"),
    _optional(518, "contains_nan", "boolean"),
    _optional(510, "lower_bound", "bytes"),
    _optional(511, "upper_bound", "bytes"),
)
MANIFEST_FILE = _record(
    "manifest_file",
    _required(500, "manifest_path", "string"),
    _required(501, "manifest_length", "long"),
    _required(502, "partition_spec_id", "int"),
    _required(517, "content", "int"),
    _required(515, "sequence_number", "long"),
    _required(516, "min_sequence_number", "long"),
    _required(503, "added_snapshot_id", "long"),
    _required(504, "added_files_count", "int"),
    _required(505, "existing_files_count", "int"),
    _required(506, "deleted_files_count", "int"),
    _required(512, "added_rows_count", "long"),
    _required(513, "existing_rows_count", "long"),
    _required(514, "deleted_rows_count", "long"),
    _optional(507, "partitions", _list(508, _FIELD_SUMMARY)),
    _optional(519, "key_metadata", "bytes"),
)
