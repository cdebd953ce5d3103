"""The judge notices a misread, and accepts only the right finding as its excuse."""

import pytest

from harness.cli import Report
from histories.arrow import to_arrow
from histories.judge import Outcome, judge
from histories.model import Table
from histories.schema import ID, Field, Struct

ROWS = ({1: 1, 2: "a"}, {1: 2, 2: ""})
TABLE = Table("delta", Struct((ID, Field(2, "name", "string"))), (), {}, ROWS)


class Returning:
    name = "duckdb"
    zone = "UTC"

    def __init__(self, rows):
        self.rows = rows

    def read(self, table, where):
        return to_arrow(TABLE.schema, self.rows)


def judged(rows, *findings):
    outcome = Outcome()
    judge(Returning(rows), Report(mirror="file:///t", findings=findings), TABLE, [], outcome)
    return outcome


def finding(effect, reader):
    return {"code": "some-rule", "effect": effect, "readers": [reader]}


@pytest.mark.parametrize("rows", [ROWS[:1], ROWS + ROWS[:1], (ROWS[0], {1: 2, 2: None})])
def test_a_lost_repeated_or_changed_row_is_a_fault(rows):
    assert judged(rows).faults


@pytest.mark.parametrize(
    ("effect", "reader", "faults"),
    [("wrong-rows", "duckdb", 0), ("read-error", "duckdb", 1), ("wrong-rows", "spark", 1)],
)
def test_wrong_rows_need_that_effect_for_that_reader(effect, reader, faults):
    assert len(judged(ROWS[:1], finding(effect, reader)).faults) == faults


def test_a_finding_about_an_exact_reader_is_a_false_alarm():
    outcome = judged(ROWS[::-1], finding("wrong-rows", "duckdb"))
    assert (outcome.faults, outcome.counts["false alarms: some-rule"]) == ([], 1)
