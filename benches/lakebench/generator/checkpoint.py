"""A classic one-file checkpoint, with the columns and the layout that Spark gives it."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

Action = dict[str, Any]

# Spark closes a row group at 128 MiB of compressed pages, which is about this many files.
_FILES_PER_ROW_GROUP = 240_000

STRING_MAP = pa.map_(pa.string(), pa.string())
_STRINGS = pa.list_(pa.string())
PLAIN_ADD = pa.schema(
    {
        "path": pa.string(),
        "partitionValues": STRING_MAP,
        "size": pa.int64(),
        "modificationTime": pa.int64(),
        "stats": pa.string(),
    }
)
"""The fields of an `add` that every table has."""


def _struct(**fields: pa.DataType) -> pa.DataType:
    return pa.struct(fields.items())


_DELETION_VECTOR = _struct(
    storageType=pa.string(),
    pathOrInlineDv=pa.string(),
    offset=pa.int32(),
    sizeInBytes=pa.int32(),
    cardinality=pa.int64(),
    maxRowIndex=pa.int64(),
)
_ADD = _struct(
    path=pa.string(),
    partitionValues=STRING_MAP,
    size=pa.int64(),
    modificationTime=pa.int64(),
    dataChange=pa.bool_(),
    tags=STRING_MAP,
    deletionVector=_DELETION_VECTOR,
    baseRowId=pa.int64(),
    defaultRowCommitVersion=pa.int64(),
    clusteringProvider=pa.string(),
    stats=pa.string(),
)
_ROW = _struct(
    txn=_struct(appId=pa.string(), version=pa.int64(), lastUpdated=pa.int64()),
    add=_ADD,
    remove=_struct(
        path=pa.string(),
        deletionTimestamp=pa.int64(),
        dataChange=pa.bool_(),
        extendedFileMetadata=pa.bool_(),
        partitionValues=STRING_MAP,
        size=pa.int64(),
        deletionVector=_DELETION_VECTOR,
        baseRowId=pa.int64(),
        defaultRowCommitVersion=pa.int64(),
    ),
    metaData=_struct(
        id=pa.string(),
        name=pa.string(),
        description=pa.string(),
        format=_struct(provider=pa.string(), options=STRING_MAP),
        schemaString=pa.string(),
        partitionColumns=_STRINGS,
        configuration=STRING_MAP,
        createdTime=pa.int64(),
    ),
    protocol=_struct(
        minReaderVersion=pa.int32(),
        minWriterVersion=pa.int32(),
        readerFeatures=_STRINGS,
        writerFeatures=_STRINGS,
    ),
    domainMetadata=_struct(domain=pa.string(), configuration=pa.string(), removed=pa.bool_()),
)


def write_checkpoint(path: Path, header: list[Action], adds: Iterable[pa.RecordBatch]) -> None:
    """Writes the `header` actions and then the `adds`, holding one row group at a time."""
    with pq.ParquetWriter(
        path,
        pa.schema(_ROW),
        compression="snappy",
        store_schema=False,
        write_page_index=True,
        write_page_checksum=True,
    ) as writer:
        group = [pa.array(header, _ROW)]
        for batch in adds:
            if sum(map(len, group)) >= _FILES_PER_ROW_GROUP:
                writer.write_table(pa.Table.from_struct_array(pa.chunked_array(group)))
                group.clear()
            fields = dict(zip(batch.schema.names, batch.columns, strict=True))
            add = _fill(_ADD, len(batch), dataChange=pa.repeat(False, len(batch)), **fields)
            group.append(_fill(_ROW, len(batch), add=add))
        writer.write_table(pa.Table.from_struct_array(pa.chunked_array(group)))


def read_adds(path: Path, *fields: str, skip: int = 0) -> Iterator[Action]:
    """The named fields of each `add` action after the first `skip`, in order."""
    with pq.ParquetFile(path) as file:
        for batch in file.iter_batches(columns=[f"add.{field}" for field in fields]):
            adds = batch.column("add").drop_null()
            yield from adds[skip:].to_pylist(maps_as_pydicts="strict")
            skip = max(0, skip - len(adds))


def _fill(struct: pa.DataType, rows: int, **given: pa.Array) -> pa.Array:
    """An array of `struct` in which the fields that are not `given` are null."""
    children = [given[f.name] if f.name in given else pa.nulls(rows, f.type) for f in struct]
    return pa.StructArray.from_arrays(children, fields=list(struct))
