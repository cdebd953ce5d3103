"""A reader's failure counts as the predicted read error only if it has the expected message."""

import pytest

from harness.cli import Report
from harness.delta_rs import people
from harness.readers import Readers

REPORT = Report(findings=[{"effect": "read-error", "readers": ["duckdb"]}])


class Failing:
    name = "duckdb"

    def read(self, table, where):
        raise OSError("the disk is full")


def test_the_expected_message_passes():
    errors = {"duckdb": "^OSError: the disk"}

    Readers([Failing()]).assert_as_reported(REPORT, None, people(0, 1), errors=errors)


@pytest.mark.parametrize("errors", [{}, {"duckdb": "unknown column"}, {"spark": "disk is full"}])
def test_any_other_failure_fails(errors):
    with pytest.raises(AssertionError, match="from duckdb, but got OSError: the disk is full"):
        Readers([Failing()]).assert_as_reported(REPORT, None, people(0, 1), errors=errors)
