"""Filters at the bounds of a table's values, as the model and each reader understand them."""

import operator
from dataclasses import dataclass, replace
from math import isfinite, isnan
from random import Random
from typing import Any
from uuid import UUID

import polars as pl
from pyiceberg import expressions

from histories import sql_dialects
from histories.model import Table
from histories.schema import ID, Lineage, Struct, walk
from histories.values import Row, widened

COMPARISONS: dict[str, tuple[Any, Any]] = {
    "=": (operator.eq, expressions.EqualTo),
    "<=": (operator.le, expressions.LessThanOrEqual),
    ">=": (operator.ge, expressions.GreaterThanOrEqual),
}
UNFILTERED = ("variant",)


@dataclass(frozen=True)
class Filter:
    lineage: Lineage
    test: str
    """A comparison with `bound`, or `IS NULL` or `IS NOT NULL`."""
    bound: Any = None

    def keeps(self, row: Row) -> bool:
        value = _leaf(row, self.lineage)
        if self.bound is None:
            return (value is None) == (self.test == "IS NULL")
        if isinstance(value, UUID) and isinstance(self.bound, bytes):
            value = value.bytes
        return value is not None and bool(COMPARISONS[self.test][0](value, self.bound))

    def undecided(self, table: Table) -> set[int]:
        """The ids of rows that may be kept or not: engines order NaN and the zeros differently."""
        if not isinstance(self.bound, float):
            return set()
        values = {row[ID.id]: _leaf(row, self.lineage) for row in table.rows}
        return {key for key, value in values.items() if _is_nan(value) or value == self.bound == 0}

    def on_mirror(self, mirror_format: str) -> "Filter":
        """A Delta mirror has a uuid as its bytes."""
        if isinstance(self.bound, UUID) and mirror_format == "delta":
            return replace(self, bound=self.bound.bytes)
        return self

    def spelled_for(self, reader: str) -> Any:
        if reader == "pyiceberg":
            return self._pyiceberg_expression()
        if reader == "polars":
            return self._polars_expression()
        column = sql_dialects.column(reader, self.lineage)
        if self.bound is None:
            return f"{column} {self.test}"
        literal = sql_dialects.literal(reader, str(self.lineage[-1].kind), self.bound)
        return f"{column} {self.test} {literal}"

    def _pyiceberg_expression(self) -> Any:
        name = ".".join(field.name for field in self.lineage)
        if self.bound is not None:
            return COMPARISONS[self.test][1](name, self.bound)
        test: Any = expressions.IsNull if self.test == "IS NULL" else expressions.NotNull
        return test(name)

    def _polars_expression(self) -> Any:
        first, *inner = self.lineage
        column = pl.col(first.name)
        for field in inner:
            column = column.struct.field(field.name)
        if self.bound is not None:
            bound = self.bound.bytes if isinstance(self.bound, UUID) else self.bound
            return COMPARISONS[self.test][0](column, pl.lit(bound))
        return column.is_null() if self.test == "IS NULL" else column.is_not_null()


def at_bounds(random: Random, table: Table, count: int) -> list[Filter]:
    """Filters that wrong statistics or partition values would make lose rows."""
    leaves = [
        lineage
        for lineage in walk(table.schema)
        if isinstance(lineage[-1].kind, str)
        and lineage[-1].kind not in UNFILTERED
        and all(isinstance(field.kind, Struct) for field in lineage[:-1])
    ]
    partition_columns = [table.column(key) for key, _ in table.partitioning]
    leaves += [(column,) for column in partition_columns if column.kind not in UNFILTERED]
    return [_filter(random, table, random.choice(leaves)) for _ in range(count)]


def _filter(random: Random, table: Table, lineage: Lineage) -> Filter:
    values = [_leaf(row, lineage) for row in table.rows]
    ordered = sorted(value for value in values if value is not None and not _is_nan(value))
    if lineage[-1].kind == "float":
        # On any table, PyIceberg takes an infinite literal for one that no float can equal.
        ordered = list(filter(isfinite, ordered))
    choices = [Filter(lineage, "IS NULL" if None in values else "IS NOT NULL")]
    if ordered and lineage[-1].kind == "uuid":
        # Engines order uuids differently.
        choices += [Filter(lineage, "=", random.choice(ordered))]
    elif ordered:
        choices += [Filter(lineage, "<=", ordered[0]), Filter(lineage, ">=", ordered[-1])]
        choices += [Filter(lineage, "=", random.choice(ordered))]
    return random.choice(choices)


def _leaf(row: Row, lineage: Lineage) -> Any:
    value: Any = row
    for field in lineage:
        value = None if value is None else value.get(field.id, field.default)
    return widened(value, lineage[-1].kind)


def _is_nan(value: Any) -> bool:
    return isinstance(value, float) and isnan(value)
