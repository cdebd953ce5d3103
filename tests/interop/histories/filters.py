"""Filters at the bounds of a table's values, as the model and each reader understand them."""

import operator
from dataclasses import dataclass
from decimal import Decimal
from math import isfinite, isnan
from random import Random
from typing import Any

from pyiceberg import expressions

from histories import spark_sql
from histories.model import Table
from histories.schema import ID, Lineage, Struct, walk
from histories.values import Row, widened

COMPARISONS: dict[str, tuple[Any, Any]] = {
    "=": (operator.eq, expressions.EqualTo),
    "<=": (operator.le, expressions.LessThanOrEqual),
    ">=": (operator.ge, expressions.GreaterThanOrEqual),
}
STANDARD_TYPES = {"string": "varchar", "timestamp": "timestamptz", "timestamp_ntz": "timestamp"}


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
        return value is not None and bool(COMPARISONS[self.test][0](value, self.bound))

    def undecided(self, table: Table) -> set[int]:
        """The ids of rows that may be kept or not: engines order NaN and the zeros differently."""
        if not isinstance(self.bound, float):
            return set()
        values = {row[ID.id]: _leaf(row, self.lineage) for row in table.rows}
        return {key for key, value in values.items() if _is_nan(value) or value == self.bound == 0}

    def spelled_for(self, reader: str) -> Any:
        if reader == "pyiceberg":
            return self._expression()
        kind, bound = str(self.lineage[-1].kind), self.bound
        if reader == "spark":
            column, literal = spark_sql.path(self.lineage), spark_sql.literal(kind, bound)
        else:
            first, *inner = (field.name for field in self.lineage)
            column = f'"{first}"' + "".join(f"['{name}']" for name in inner)
            text = format(bound, "f") if isinstance(bound, Decimal) else str(bound)
            text = text.replace("'", "''").replace("\0", "' || chr(0) || '")
            literal = f"CAST('{text}' AS {STANDARD_TYPES.get(kind, kind)})"
            if isinstance(bound, bytes):
                literal = f"unhex('{bound.hex()}')" if reader == "duckdb" else f"X'{bound.hex()}'"
            if kind == "timestamp" and reader == "delta-rs":
                literal = f"arrow_cast('{text}', 'Timestamp(Microsecond, Some(\"UTC\"))')"
            if kind == "timestamp_ntz" and reader == "delta-rs":
                literal = f"arrow_cast('{text}', 'Timestamp(Microsecond, None)')"
        return f"{column} {self.test} {'' if bound is None else literal}"

    def _expression(self) -> Any:
        name = ".".join(field.name for field in self.lineage)
        if self.bound is not None:
            return COMPARISONS[self.test][1](name, self.bound)
        test: Any = expressions.IsNull if self.test == "IS NULL" else expressions.NotNull
        return test(name)


def at_bounds(random: Random, table: Table, count: int) -> list[Filter]:
    """Filters that wrong statistics or partition values would make lose rows."""
    leaves = [
        lineage
        for lineage in walk(table.schema)
        if isinstance(lineage[-1].kind, str)
        and all(isinstance(field.kind, Struct) for field in lineage[:-1])
    ]
    leaves += [(table.column(key),) for key, _ in table.partitioning]
    return [_filter(random, table, random.choice(leaves)) for _ in range(count)]


def _filter(random: Random, table: Table, lineage: Lineage) -> Filter:
    values = [_leaf(row, lineage) for row in table.rows]
    ordered = sorted(value for value in values if value is not None and not _is_nan(value))
    if lineage[-1].kind == "float":
        # On any table, PyIceberg takes an infinite literal for one that no float can equal.
        ordered = list(filter(isfinite, ordered))
    choices = [Filter(lineage, "IS NULL" if None in values else "IS NOT NULL")]
    if ordered:
        choices += [Filter(lineage, "<=", ordered[0]), Filter(lineage, ">=", ordered[-1])]
        choices += [Filter(lineage, "=", random.choice(ordered))]
    return random.choice(choices)


def _leaf(row: Row, lineage: Lineage) -> Any:
    value: Any = row
    for field in lineage:
        value = None if value is None else value.get(field.id)
    return widened(value, lineage[-1].kind)


def _is_nan(value: Any) -> bool:
    return isinstance(value, float) and isnan(value)
