"""Faults that random histories found, each reduced to one table."""

import pytest

from histories.filters import Filter
from histories.judge import Outcome, judge, misread
from histories.model import Append, Step, Table, applied
from histories.schema import ID, Field, Struct
from histories.small_delta import SmallDeltaWriter
from histories.small_iceberg import SmallIcebergWriter

DOTTED = Field(2, "a.b", "int")


@pytest.mark.parametrize(
    ("source_format", "writer", "readers", "failing", "message"),
    [
        ("delta", SmallDeltaWriter, "quick_readers", "pyiceberg", "No match for FieldRef.Nested"),
        (
            "iceberg",
            SmallIcebergWriter,
            "quick_delta_readers",
            "duckdb",
            "Predicate references unknown column: a.b",
        ),
    ],
)
def test_a_finding_predicts_that_a_filter_on_a_dotted_name_fails(
    source_format, writer, readers, failing, message, tmp_path, lakemirror, request
):
    empty = Table(source_format, Struct((ID, DOTTED)), (), {})
    append = Append(({ID.id: 1, DOTTED.id: 7}, {ID.id: 2, DOTTED.id: 8}))
    table = applied(append, empty, [])
    source = writer(tmp_path, empty)
    source.write(Step(append, table, is_synced=True))
    report = lakemirror.sync(source.path)

    readers, where = request.getfixturevalue(readers), Filter((DOTTED,), "=", 7)
    outcome = Outcome()
    for reader in readers:
        judge(reader, report, table, [where], outcome)
    assert outcome.faults == []
    assert outcome.counts[f"exact reads: {failing}"] == 1, "only the full scan works"
    effect, detail = misread(readers[failing], report.mirror, table, where)
    assert effect == "read-error"
    assert message in detail
