"""What each writer can do. A history for it is drawn from that alone."""

from dataclasses import dataclass

from histories import model

ALL_TYPES = (
    *("boolean", "int", "int", "bigint", "float", "double", "string", "string", "string"),
    *("binary", "date", "timestamp", "timestamp_ntz"),
    *("decimal(5,2)", "decimal(15,0)", "decimal(18,6)", "decimal(38,9)"),
)


@dataclass(frozen=True)
class Abilities:
    format: str
    operations: frozenset[type]
    primitives: tuple[str, ...]
    column_types: tuple[str, ...] = ()
    """Further types, which only a table's first top-level columns have."""
    is_versatile: bool = False
    """It takes table properties, odd names, partition transforms and changes to nested fields."""
    nests: bool = True
    partition_types: tuple[str, ...] | None = None
    """`None` for every type."""
    means: str | None = None
    """The only way in which it deletes rows."""


_ROW_CHANGES = frozenset({model.Append, model.Delete, model.Update, model.Merge})
_TABLE_CHANGES = frozenset({model.Overwrite, model.Restore, model.Expire, model.Repartition})
_SCHEMA_CHANGES = frozenset({model.AddField, model.RenameField, model.DropField, model.WidenField})
_IN_BOTH = _ROW_CHANGES | _TABLE_CHANGES | _SCHEMA_CHANGES | {model.Compact, model.Upgrade}
_DELTA_TYPES = (*ALL_TYPES, "tinyint", "smallint")
_SIMPLE_PARTITIONS = ("int", "bigint", "boolean", "date")

SMALL_DELTA = Abilities("delta", _IN_BOTH | {model.Vacuum}, _DELTA_TYPES, is_versatile=True)
SMALL_ICEBERG = Abilities(
    "iceberg",
    _IN_BOTH | {model.EqualityDelete},
    ALL_TYPES,
    ("uuid", "uuid", "time"),
    is_versatile=True,
)
SPARK_DELTA = Abilities(
    "delta", _IN_BOTH | {model.Vacuum}, _DELTA_TYPES, ("variant",), is_versatile=True
)
SPARK_ICEBERG = Abilities(
    "iceberg",
    _IN_BOTH | {model.EqualityDelete, model.Vacuum},
    ALL_TYPES,
    ("variant",),
    is_versatile=True,
)
DELTA_RS = Abilities(
    "delta",
    _ROW_CHANGES | _TABLE_CHANGES | {model.AddField, model.Compact, model.Vacuum},
    _DELTA_TYPES,
    partition_types=_SIMPLE_PARTITIONS,
    means="rewrite",
)
PYICEBERG = Abilities(
    "iceberg",
    _ROW_CHANGES | _TABLE_CHANGES - {model.Restore} | _SCHEMA_CHANGES,
    ALL_TYPES,
    ("uuid", "uuid", "time"),
    nests=False,
    partition_types=_SIMPLE_PARTITIONS,
    means="rewrite",
)
DUCKDB = Abilities(
    "iceberg",
    _ROW_CHANGES,
    ALL_TYPES,
    ("uuid", "uuid", "time"),
    partition_types=(),
    means="positions",
)
FLINK = Abilities(
    "iceberg",
    frozenset({model.Append, model.Merge}),
    # Its SQL has no exact literal for every float.
    ("boolean", "int", "bigint", "string", "string", "decimal(5,2)", "decimal(38,9)"),
    nests=False,
    partition_types=(),
    means="equality",
)
