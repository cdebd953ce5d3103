"""Faults that random histories found, each reduced to one table."""

import pytest

from histories.filters import Filter
from histories.judge import Outcome, judge
from histories.model import Append, Step, Table, applied
from histories.schema import ID, Field, Struct
from histories.small_delta import SmallDeltaWriter
from histories.small_iceberg import SmallIcebergWriter

DOTTED = Field(2, "a.b", "int")


@pytest.mark.parametrize(
    ("source_format", "writer", "readers", "failing"),
    [
        ("delta", SmallDeltaWriter, "quick_readers", "pyiceberg"),
        ("iceberg", SmallIcebergWriter, "quick_delta_readers", "duckdb"),
    ],
)
def test_a_finding_predicts_that_a_filter_on_a_dotted_name_fails(
    source_format, writer, readers, failing, tmp_path, lakemirror, request
):
    empty = Table(source_format, Struct((ID, DOTTED)), (), {})
    append = Append(({ID.id: 1, DOTTED.id: 7}, {ID.id: 2, DOTTED.id: 8}))
    table = applied(append, empty, [])
    source = writer(tmp_path, empty)
    source.write(Step(append, table, is_synced=True))
    report = lakemirror.sync(source.path)

    outcome = Outcome()
    for reader in request.getfixturevalue(readers):
        judge(reader, report, table, [Filter((DOTTED,), "=", 7)], outcome)
    assert outcome.faults == []
    assert outcome.counts[f"exact reads: {failing}"] == 1, "only the full scan works"
