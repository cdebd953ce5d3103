"""Iceberg's types, manifests and deletion vectors, written without a table library."""

import json
import struct
import zlib
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import fastavro
from pyiceberg.schema import Schema
from pyiceberg.utils.schema_conversion import AvroSchemaConversion
from pyroaring import BitMap64

from harness.handwritten import Json
from histories.schema import Field, Kind, List, Map, Struct

TYPES = {"bigint": "long", "timestamp": "timestamptz", "timestamp_ntz": "timestamp"}
MANIFEST_FILE = Struct(
    (
        Field(500, "manifest_path", "string", required=True),
        Field(501, "manifest_length", "bigint", required=True),
        Field(502, "partition_spec_id", "int", required=True),
        Field(517, "content", "int", required=True),
        Field(515, "sequence_number", "bigint", required=True),
        Field(516, "min_sequence_number", "bigint", required=True),
        Field(503, "added_snapshot_id", "bigint", required=True),
        Field(504, "added_files_count", "int", required=True),
        Field(505, "existing_files_count", "int", required=True),
        Field(506, "deleted_files_count", "int", required=True),
        Field(512, "added_rows_count", "bigint", required=True),
        Field(513, "existing_rows_count", "bigint", required=True),
        Field(514, "deleted_rows_count", "bigint", required=True),
    )
)


def iceberg_type(kind: Kind) -> Any:
    match kind:
        case Struct(fields):
            members = [
                {"id": f.id, "name": f.name, "required": f.required, "type": iceberg_type(f.kind)}
                | ({} if f.default is None else {"initial-default": f.default})
                for f in fields
            ]
            return {"type": "struct", "fields": members}
        case List(element):
            return {"type": "list"} | _part(element)
        case Map(key, value):
            return {"type": "map"} | _part(key) | _part(value)
        case _:
            return TYPES.get(kind, kind)


def manifest_entry(partition: Struct) -> Struct:
    def by_column(field_id: int, name: str, key_id: int, kind: str) -> Field:
        pair = Field(key_id, "key", "int", True), Field(key_id + 1, "value", kind, True)
        return Field(field_id, name, Map(*pair))

    file = (
        Field(134, "content", "int", required=True),
        Field(100, "file_path", "string", required=True),
        Field(101, "file_format", "string", required=True),
        Field(102, "partition", partition, required=True),
        Field(103, "record_count", "bigint", required=True),
        Field(104, "file_size_in_bytes", "bigint", required=True),
        by_column(109, "value_counts", 119, "bigint"),
        by_column(110, "null_value_counts", 121, "bigint"),
        by_column(137, "nan_value_counts", 138, "bigint"),
        by_column(125, "lower_bounds", 126, "binary"),
        by_column(128, "upper_bounds", 129, "binary"),
        Field(135, "equality_ids", List(Field(136, "element", "int", required=True))),
        Field(143, "referenced_data_file", "string"),
        Field(144, "content_offset", "bigint"),
        Field(145, "content_size_in_bytes", "bigint"),
    )
    return Struct(
        (
            Field(0, "status", "int", required=True),
            Field(1, "snapshot_id", "bigint"),
            Field(3, "sequence_number", "bigint"),
            Field(4, "file_sequence_number", "bigint"),
            Field(2, "data_file", Struct(file), required=True),
        )
    )


def write_avro(
    path: Path, kind: Struct, records: Sequence[Json], metadata: Mapping[str, str]
) -> None:
    schema = Schema.model_validate(iceberg_type(kind))
    avro = AvroSchemaConversion().iceberg_to_avro(schema, "record_of_file")
    with path.open("wb") as file:
        fastavro.writer(file, avro, records, metadata=dict(metadata))


def write_vector(path: Path, data_file: str, positions: Iterable[int]) -> Json:
    """Write a Puffin file with one deletion vector, and return its fields in a manifest."""
    bitmap = BitMap64(positions)
    data = bytes.fromhex("d1d33964") + bitmap.serialize()
    blob = struct.pack(">I", len(data)) + data + struct.pack(">I", zlib.crc32(data))
    described = {
        "type": "deletion-vector-v1",
        "fields": [2147483645],
        "snapshot-id": -1,
        "sequence-number": -1,
        "offset": 4,
        "length": len(blob),
        "properties": {"referenced-data-file": data_file, "cardinality": str(len(bitmap))},
    }
    footer = json.dumps({"blobs": [described]}).encode()
    path.write_bytes(b"PFA1".join([b"", blob, footer + struct.pack("<II", len(footer), 0), b""]))
    return {
        "file_format": "PUFFIN",
        "referenced_data_file": data_file,
        "content_offset": 4,
        "content_size_in_bytes": len(blob),
    }


def _part(field: Field) -> Json:
    required = {} if field.name == "key" else {f"{field.name}-required": field.required}
    return {f"{field.name}-id": field.id, field.name: iceberg_type(field.kind)} | required
