"""Readers of either format, and what must hold of the rows that they return."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Protocol

import pyarrow as pa

from harness.cli import Report
from harness.rows import canonical, matching

SLOW_READERS = {"spark", "trino"}
"""Without `--all`, these read only a sample of the generated tables."""


class Reader(Protocol):
    name: str
    """As `--readers` and findings spell it."""
    zone: str
    """The time zone of its session."""

    def read(self, table: Any, where: str = "true", snapshot: int | None = None) -> pa.Table:
        """`where` is in the SQL that all readers share: comparisons with literals, IS NULL, AND.

        `snapshot` is an Iceberg snapshot id or a Delta version.
        """


@dataclass(frozen=True)
class Readers:
    """Several readers that must all agree."""

    members: Sequence[Reader]

    def __iter__(self) -> Iterator[Reader]:
        return iter(self.members)

    def __getitem__(self, name: str) -> Reader:
        return {reader.name: reader for reader in self}[name]

    def only(self, *names: str) -> "Readers":
        return Readers([self[name] for name in names])

    def assert_rows(
        self,
        table: Any,
        expected: pa.Table,
        filters: Sequence[str] = (),
        snapshot: int | None = None,
    ) -> None:
        """Each reader returns `expected` in full, and its matching rows by each filter."""
        for where in ("true", *filters):
            self.assert_matching(table, expected, where, snapshot)

    def assert_matching(
        self, table: Any, expected: pa.Table, where: str, snapshot: int | None = None
    ) -> None:
        """Each reader returns the part of `expected` that satisfies `where`."""
        wanted = canonical(matching(expected, where))
        assert len(wanted) > 1 or where == "true", f"no row tests the filter {where}"
        for reader in self:
            found = canonical(reader.read(table, where, snapshot))
            assert found == wanted, f"{reader.name} read other rows where {where}"

    def assert_as_reported(
        self,
        report: Report,
        table: Any,
        expected: pa.Table,
        where: str = "true",
        errors: Mapping[str, str] | None = None,
    ) -> None:
        """Each reader fails or misreads as the findings say, and is otherwise exact.

        `errors` has, for each reader that is to fail, a regular expression for its message.
        """
        errors = errors or {}
        predicted = {reader.name: "exact" for reader in self}
        # Wrong rows come last: they are the worse of two findings about one reader.
        findings = [f for f in report["findings"] if applies(f, is_filtered=where != "true")]
        for finding in sorted(findings, key=lambda f: f["effect"] == "wrong-rows"):
            predicted |= dict.fromkeys(predicted.keys() & finding["readers"], finding["effect"])
        found = {r.name: behaviour(r, table, expected, where, errors.get(r.name)) for r in self}
        assert found == predicted


def applies(finding: Mapping[str, Any], *, is_filtered: bool, zone: str = "UTC") -> bool:
    """Whether a read meets the finding's condition, if it has one."""
    met = {None: True, "filter": is_filtered, "time-zone": zone != "UTC"}
    return met[finding.get("condition")]


@contextmanager
def reading_in(zone: str, reader: Reader) -> Iterator[None]:
    reader.zone = zone
    try:
        yield
    finally:
        reader.zone = "UTC"


def behaviour(
    reader: Reader, table: Any, expected: pa.Table, where: str, message: str | None
) -> str:
    """What a reader does with a table, in the words of a finding's effect.

    Only an exception that matches `message` is a read error. Any other fails the test.
    """
    try:
        found = reader.read(table, where)
    except Exception as error:
        text = f"{type(error).__name__}: {error}"
        if message and re.search(message, text):
            return "read-error"
        wanted = repr(message) if message else "no error"
        raise AssertionError(f"expected {wanted} from {reader.name}, but got {text}") from error
    try:
        is_exact = canonical(found) == canonical(matching(expected, where))
    except OverflowError:  # a timestamp far beyond any that a test writes
        is_exact = False
    return "exact" if is_exact else "wrong-rows"
