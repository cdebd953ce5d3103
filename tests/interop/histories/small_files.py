"""Which files and deleted rows each operation leaves, for the writers that need no JVM."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import count
from math import isnan
from typing import Any

from histories import model
from histories.model import Step, Table
from histories.schema import ID, Field
from histories.values import Row, widened


@dataclass(frozen=True)
class File:
    number: int
    """Files are numbered as they are written."""
    table: Table
    """The table when the file was written, with only the file's rows."""
    deleted: tuple[int, ...] = ()
    """The positions that a vector or a position delete names."""
    hidden: tuple[int, ...] = ()
    """The positions that an equality delete matches."""

    def positions(self, test: Callable[[Row], bool]) -> tuple[int, ...]:
        """Of the live rows that pass a test."""
        gone = self.deleted + self.hidden
        return tuple(at for at, row in enumerate(self.table.rows) if at not in gone and test(row))

    def values(self, column: Field) -> list[Any]:
        return [widened(row.get(column.id, column.default), column.kind) for row in self.table.rows]

    def ordered(self, column: Field) -> list[Any]:
        """A primitive column's values from least to greatest, without null and NaN."""
        present = [value for value in self.values(column) if value is not None]
        if column.kind in ("float", "double"):
            return sorted((x for x in present if not isnan(x)), key=lambda x: (x, str(x)[0] != "-"))
        return sorted(present)


class Layout:
    def __init__(self, partition_of: Callable[[Table, Row], object]) -> None:
        self.partition_of = partition_of
        self.numbers = count()
        self.files: list[File] = []
        self.past: list[list[File]] = []

    def apply(self, step: Step) -> None:
        table = step.table
        match step.operation:
            case model.Append(rows):
                self.files = self.files + self._written(table, rows)
            case model.Overwrite() | model.Compact():
                self.files = self._written(table, table.rows)
            case model.Repartition() if table.format == "delta":
                self.files = self._written(table, table.rows)
            case model.Restore(earlier):
                self.files = self.past[earlier]
            case model.Delete(ids, by) | model.Update(ids, by):
                self._change(table, ids, by)
            case model.Merge() as merge:
                self._change(table, merge.ids, merge.by)
            case model.EqualityDelete() as delete:
                self.files = [
                    replace(file, hidden=file.hidden + file.positions(delete.matches))
                    for file in self.files
                ]
        self.past.append(self.files)

    def _change(self, table: Table, ids: Sequence[int], by: str) -> None:
        kept, rewritten = [], set(ids)
        for file in self.files:
            positions = file.positions(lambda row: row[ID.id] in ids)
            if positions and by == "rewrite":
                rewritten |= {file.table.rows[at][ID.id] for at in file.positions(bool)}
            else:
                kept.append(replace(file, deleted=file.deleted + positions))
        self.files = kept + self._written(table, (r for r in table.rows if r[ID.id] in rewritten))

    def _written(self, table: Table, rows: Iterable[Row]) -> list[File]:
        partitions = defaultdict(list)
        for row in rows:
            partitions[repr(self.partition_of(table, row))].append(row)
        return [
            File(next(self.numbers), replace(table, rows=tuple(together)))
            for together in partitions.values()
        ]
