"""Random schemas, partitionings, properties and rows."""

from collections.abc import Collection
from dataclasses import replace
from itertools import count
from random import Random
from typing import Any

from histories.abilities import Abilities
from histories.model import Partitioning, Table
from histories.schema import ID, Field, Kind, List, Map, Struct
from histories.values import Row, draw

PLAIN_NAMES = ["a", "b", "c", "d", "e", "f", "g", "h", "i", "j", "k", "l", "m", "n", "o", "p"]
NAMES = [*PLAIN_NAMES[:5], "Mixed", "select", "value", "element", "_x", "é", "名前", "1st"]
NAMES += ["a-b", "a.b", "50%"]
MAPPED_NAMES = ["a b", "x,y", "k=(v)"]
"""Delta allows these only under column mapping."""
TRANSFORMS = {
    "int": ["bucket[3]"],
    "bigint": ["bucket[3]"],
    "string": ["bucket[3]", "truncate[2]"],
    "date": ["year", "month"],
    "timestamp": ["day", "hour"],
    "timestamp_ntz": ["day", "month"],
}
DELTA_PROPERTIES = [
    ("delta.enableChangeDataFeed", "true"),
    ("delta.enableRowTracking", "true"),
    ("delta.checkpointPolicy", "v2"),
    ("delta.checkpoint.writeStatsAsJson", "false"),
    ("delta.dataSkippingNumIndexedCols", "2"),
    ("delta.writePartitionColumnsToParquet", "true"),
]
ICEBERG_PROPERTIES = [
    ("write.metadata.metrics.default", "full"),
    ("write.metadata.metrics.default", "none"),
    ("write.delete.granularity", "partition"),
    ("write.metadata.compression-codec", "gzip"),
    ("commit.manifest.min-count-to-merge", "2"),
]


class RandomTables:
    """Never gives a field id or a row id twice."""

    def __init__(self, random: Random, abilities: Abilities) -> None:
        self.random = random
        self.abilities = abilities
        self.field_ids = count(ID.id + 1)
        self.row_ids = count()

    def table(self) -> Table:
        table = Table(self.abilities.format, Struct(()), (), self._properties())
        columns = [ID]
        for _ in range(self.random.randint(3, 6)):
            column = self.field(table, [other.name for other in columns], depth=0)
            is_required = isinstance(column.kind, str) and self.random.random() < 0.1
            columns.append(replace(column, required=is_required))
        if kind := self._column_type(table):
            name = self.name(table, [other.name for other in columns])
            columns.append(Field(next(self.field_ids), name, kind))
        self.random.shuffle(columns)
        table = replace(table, schema=Struct(tuple(columns)))
        if self.random.random() < 0.5:
            return table
        return replace(table, partitioning=self.partitioning(table))

    def name(self, table: Table, taken: Collection[str]) -> str:
        names = NAMES + MAPPED_NAMES * (table.format == "iceberg" or table.is_mapped)
        if not self.abilities.is_versatile:
            names = PLAIN_NAMES
        return self.random.choice([name for name in names if name not in taken] or ["spare"])

    def field(self, table: Table, taken: Collection[str], depth: int) -> Field:
        kind = self._kind(table, depth)
        partitionable = depth == 0 and isinstance(kind, str) and self.random.random() < 0.6
        allowed = self.abilities.partition_types
        partitionable = partitionable and (allowed is None or kind in allowed)
        return Field(next(self.field_ids), self.name(table, taken), kind, False, partitionable)

    def partitioning(self, table: Table) -> Partitioning:
        columns = [column for column in table.schema.fields if column.partitionable]
        if "delta.enableIcebergCompatV2" in table.properties:
            # Delta refuses to create such a table with a decimal partition column.
            columns = [column for column in columns if not str(column.kind).startswith("decimal")]
        chosen = self.random.sample(columns, min(len(columns), self.random.choice([0, 1, 1, 1, 2])))
        return tuple((column.id, self._transform(table, column)) for column in chosen)

    def rows(self, table: Table) -> tuple[Row, ...]:
        """Rows share partitions, so that a delete seldom empties a file."""
        partitions = [
            {key: self.value(table, table.column(key)) for key, _ in table.partitioning}
            for _ in range(3)
        ]
        return tuple(
            {column.id: self.value(table, column) for column in table.schema.fields}
            | self.random.choice(partitions)
            | {ID.id: next(self.row_ids)}
            for _ in range(self.random.randint(3, 9))
        )

    def value(self, table: Table, column: Field) -> Any:
        value = draw(self.random, column)
        # Spark writes an empty Delta partition value to the source as null.
        if table.format == "delta" and column.id in dict(table.partitioning) and value in ("", b""):
            return self.value(table, column)
        return value

    def _transform(self, table: Table, column: Field) -> str:
        others = TRANSFORMS.get(str(column.kind), []) if table.format == "iceberg" else []
        others = others if self.abilities.is_versatile else []
        return self.random.choice(["identity", "identity", *others])

    def _kind(self, table: Table, depth: int) -> Kind:
        if depth > 2 or not self.abilities.nests or self.random.random() < 0.72:
            return self.random.choice(self.abilities.primitives)
        shape = self.random.choice([Struct, Struct, List, Map])
        if shape is Struct:
            fields: list[Field] = []
            for _ in range(self.random.randint(1, 3)):
                fields.append(self.field(table, [field.name for field in fields], depth + 1))
            return Struct(tuple(fields))
        inner = self._kind(table, depth + 1)
        if shape is List:
            return List(Field(next(self.field_ids), "element", inner))
        key = Field(next(self.field_ids), "key", self.random.choice(["string", "int"]), True)
        return Map(key, Field(next(self.field_ids), "value", inner))

    def _column_type(self, table: Table) -> str | None:
        kinds = self.abilities.column_types
        if "delta.enableIcebergCompatV2" in table.properties or 0 < table.format_version < 3:
            kinds = tuple(kind for kind in kinds if kind != "variant")
        return self.random.choice(kinds) if kinds and self.random.random() < 0.4 else None

    def _properties(self) -> dict[str, str]:
        is_delta = self.abilities.format == "delta"
        if self.abilities.is_versatile:
            return self._delta() if is_delta else self._iceberg()
        return {} if is_delta else {"format-version": "2"}

    def _delta(self) -> dict[str, str]:
        properties = {"delta.enableTypeWidening": "true"} | self._some(DELTA_PROPERTIES)
        mapping = self.random.choice(["", "", "name", "name", "id"])
        if mapping:
            properties["delta.columnMapping.mode"] = mapping
        if mapping and self.random.random() < 0.25:
            return properties | {"delta.enableIcebergCompatV2": "true"}
        return properties | {"delta.enableDeletionVectors": "true"}

    def _iceberg(self) -> dict[str, str]:
        return {"format-version": self.random.choice("12222333")} | self._some(ICEBERG_PROPERTIES)

    def _some(self, properties: list[tuple[str, str]]) -> dict[str, str]:
        return dict(pair for pair in properties if self.random.random() < 0.15)
