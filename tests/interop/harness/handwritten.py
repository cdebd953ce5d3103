"""Delta logs written action by action, for what no writer at hand produces on request."""

import json
import struct
import uuid
import zlib
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

import pyarrow as pa
import pyarrow.parquet as pq
from pyroaring import BitMap64

from harness.files import commit_file

Json = dict[str, Any]

_Z85 = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#"
_VECTOR_MAGIC = bytes.fromhex("d1d33964")


def column(name: str, kind: str | Json, *, nullable: bool = True, **metadata: object) -> Json:
    return {"name": name, "type": kind, "nullable": nullable, "metadata": metadata}


def mapped(name: str, kind: str | Json, field_id: int, physical_name: str | None = None) -> Json:
    """A column of a table with column mapping."""
    return column(name, kind) | {
        "metadata": {
            "delta.columnMapping.id": field_id,
            "delta.columnMapping.physicalName": physical_name or name,
        }
    }


def array_of(element: str | Json) -> Json:
    return {"type": "array", "elementType": element, "containsNull": True}


def field_with_id(name: str, kind: pa.DataType, field_id: int) -> pa.Field:
    """An Arrow field that is written to Parquet with a field id."""
    return pa.field(name, kind, metadata={"PARQUET:field_id": str(field_id)})


def protocol(*features: str, writer_only: Sequence[str] = ()) -> Json:
    reader: Json = {"minReaderVersion": 3, "readerFeatures": features} if features else {}
    writer = {"minWriterVersion": 7, "writerFeatures": [*features, *writer_only]}
    return {"protocol": {"minReaderVersion": 1} | reader | writer}


def changed(add: Json, **fields: object) -> Json:
    """An `add` action with some fields replaced."""
    return {"add": add["add"] | fields}


def removal(add: Json) -> Json:
    """The action that undoes an `add`."""
    same = {key: value for key, value in add["add"].items() if key in ("path", "deletionVector")}
    return {"remove": same | {"dataChange": True, "deletionTimestamp": 0}}


class HandwrittenTable:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.id = str(uuid.uuid4())
        self.version = -1
        (path / "_delta_log").mkdir(parents=True)

    def metadata(
        self,
        *columns: Json,
        partition_by: Sequence[str] = (),
        properties: Mapping[str, str] | None = None,
    ) -> Json:
        return {
            "metaData": {
                "id": self.id,
                "format": {"provider": "parquet", "options": {}},
                "schemaString": json.dumps({"type": "struct", "fields": columns}),
                "partitionColumns": partition_by,
                "configuration": properties or {},
                "createdTime": 0,
            }
        }

    def file(
        self,
        rows: pa.Table,
        *,
        name: str | None = None,
        partition: Mapping[str, str | None] | None = None,
        stats: Json | None = None,
        **parquet_options: Any,
    ) -> Json:
        """Write a data file, and return its `add` action. `stats` go beside the row count."""
        name = name or f"{uuid.uuid4()}.parquet"
        path = self.path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        pq.write_table(rows, path, **{"store_schema": False} | parquet_options)
        return {
            "add": {
                "path": quote(name),
                "partitionValues": partition or {},
                "size": path.stat().st_size,
                "modificationTime": 0,
                "dataChange": True,
                "stats": json.dumps({"numRecords": rows.num_rows} | (stats or {})),
            }
        }

    def vector(self, positions: Iterable[int], *, inline: bool = False) -> Json:
        """Write a deletion vector, and return its descriptor."""
        bitmap = BitMap64(positions)
        bitmap.run_optimize()
        data = _VECTOR_MAGIC + bitmap.serialize()
        sizes = {"sizeInBytes": len(data), "cardinality": len(bitmap)}
        if inline:
            return {"storageType": "i", "pathOrInlineDv": _z85(data)} | sizes
        name = uuid.uuid4()
        frame = struct.pack(">I", len(data)) + data + struct.pack(">I", zlib.crc32(data))
        (self.path / f"deletion_vector_{name}.bin").write_bytes(b"\x01" + frame)
        return {"storageType": "u", "pathOrInlineDv": _z85(name.bytes), "offset": 1} | sizes

    def commit(self, *actions: Json) -> None:
        self.version += 1
        lines = "".join(json.dumps(action) + "\n" for action in actions)
        commit_file(self.path, self.version).write_text(lines)


def with_column(
    table: HandwrittenTable, kind: str | Json, values: object, *features: str, **file_options: Any
) -> Path:
    """Commit one file in which the column `c`, of the Delta type `kind`, holds `values`."""
    add = table.file(pa.table({"c": values}), **file_options)
    table.commit(protocol(*features), table.metadata(column("c", kind)), add)
    return table.path


def _z85(data: bytes) -> str:
    words = struct.iter_unpack(">I", data + bytes(-len(data) % 4))
    return "".join(_Z85[word // 85**place % 85] for (word,) in words for place in range(4, -1, -1))
