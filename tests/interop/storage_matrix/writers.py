"""Two ways to write the one data file of a case. Each is given the plain file to replace."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.sql import SparkSession


@dataclass(frozen=True)
class WithArrow:
    """PyArrow writes the same values, with these options, or as another Arrow type."""

    options: dict[str, Any] = field(default_factory=dict)
    arrow_type: pa.DataType | None = None

    def write(self, file: Path, spark: SparkSession) -> None:
        rows = pq.read_table(file)
        if self.arrow_type is not None:
            kind = self.arrow_type
            if pa.types.is_nested(kind) and not rows.schema[0].metadata:
                element = kind.value_field.remove_metadata()
                is_large = pa.types.is_large_list(kind)
                kind = pa.large_list(element) if is_large else pa.list_(element, kind.list_size)
            rows = rows.cast(rows.schema.set(1, rows.schema[1].with_type(kind)))
        options = {"store_schema": False, "store_decimal_as_integer": True} | self.options
        pq.write_table(rows, file, **options)


@dataclass(frozen=True)
class WithJava:
    """Parquet's Java library writes any schema. A group's value is a dict by the names of its
    fields, and a repeated field's is a list."""

    declaration: str
    """The column `c` in Parquet's schema language, with the field ids of the table."""
    values: Sequence[Any]
    codec: str = "UNCOMPRESSED"

    def write(self, file: Path, spark: SparkSession) -> None:
        jvm: Any = spark._jvm
        parquet = jvm.org.apache.parquet
        text = f"message row {{ required int64 id = 1; {self.declaration} }}"
        if not pq.read_schema(file).field("id").metadata:
            text = re.sub(r" = \d+", "", text)
        schema = parquet.schema.MessageTypeParser.parseMessageType(text)
        file.unlink()
        output = parquet.io.LocalOutputFile(jvm.java.io.File(str(file)).toPath())
        builder = parquet.hadoop.example.ExampleParquetWriter.builder(output)
        codec = parquet.hadoop.metadata.CompressionCodecName.valueOf(self.codec)
        writer = builder.withType(schema).withCompressionCodec(codec).build()
        for number, value in enumerate(self.values):
            row = parquet.example.data.simple.SimpleGroup(schema)
            _fill(parquet, row, {"id": number, "c": value})
            writer.write(row)
        writer.close()


_CLASSES = {"INT32": "IntegerValue", "INT64": "LongValue", "FLOAT": "FloatValue"}


def _fill(parquet: Any, group: Any, members: dict[str, Any]) -> None:
    for name, member in members.items():
        kind = group.getType().getType(name)
        for value in member if isinstance(member, list) else [member]:
            if isinstance(value, dict):
                _fill(parquet, group.addGroup(name), value)
            elif value is not None:
                index = group.getType().getFieldIndex(name)
                group.add(index, _primitive(parquet, kind, value))


def _primitive(parquet: Any, kind: Any, value: Any) -> Any:
    simple = parquet.example.data.simple
    if isinstance(value, bytes):
        return simple.BinaryValue(parquet.io.api.Binary.fromConstantByteArray(value))
    return getattr(simple, _CLASSES[kind.getPrimitiveTypeName().name()])(value)
