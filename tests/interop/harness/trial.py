"""Tie the tests of reader rules to the rules that they show."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa
import pytest

from harness.cli import Report
from harness.readers import Readers, applies

Claim = tuple[str, str]
"""A rule's code, and one reader that fails or misreads as the rule says."""


def shows(code: str, *readers: str, error: str | None = None) -> pytest.MarkDecorator:
    """Mark a test, or one of its cases. It then fails unless its `Trial` bears this out.

    A rule about a read error needs `error`, a regular expression for the readers' message.
    """
    return pytest.mark.shows(code, *readers, error=error)


def claims(marks: Iterable[pytest.Mark | pytest.MarkDecorator]) -> set[Claim]:
    return {(m.args[0], reader) for m in marks if m.name == "shows" for reader in m.args[1:]}


def expected_errors(marks: Iterable[pytest.Mark]) -> dict[str, str]:
    """The pattern of each failing reader's message, by the reader's name."""
    failures = [mark for mark in marks if mark.name == "shows" and mark.kwargs["error"]]
    return {reader: mark.kwargs["error"] for mark in failures for reader in mark.args[1:]}


@dataclass
class Trial:
    """What one test claims of readers, and what they have been seen to do."""

    claimed: set[Claim]
    errors: Mapping[str, str]
    shown: set[Claim] = field(default_factory=set)

    def run(
        self,
        readers: Readers,
        report: Report,
        table: Any,
        expected: pa.Table,
        where: str = "true",
        others: Iterable[str] = (),
        other_errors: Mapping[str, str] | None = None,
    ) -> None:
        """The findings are the claimed ones and `others`, and every reader does as they say.

        `other_errors` has the message of each reader that one of `others` makes fail.
        """
        assert report.codes == {code for code, _ in self.claimed} | set(others)
        self.read(readers, report, table, expected, where, other_errors)

    def read(
        self,
        readers: Readers,
        report: Report,
        table: Any,
        expected: pa.Table,
        where: str = "true",
        other_errors: Mapping[str, str] | None = None,
    ) -> None:
        """Every reader does as the findings say, whichever those are."""
        errors = {**self.errors, **(other_errors or {})}
        readers.assert_as_reported(report, table, expected, where, errors)
        for reader in readers:
            about = [f for f in report["findings"] if reader.name in f["readers"]]
            about = [f for f in about if applies(f, is_filtered=where != "true")]
            if where != "true" and all("condition" in finding for finding in about):
                readers.only(reader.name).assert_rows(table, expected)
            worst = [f for f in about if f["effect"] == "wrong-rows"] or about
            # Where two rules predict the same of a reader, either could be obsolete.
            if len({finding["code"] for finding in worst}) == 1:
                self.shown.add((worst[0]["code"], reader.name))
