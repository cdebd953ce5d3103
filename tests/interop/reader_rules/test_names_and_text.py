"""Rules about the names of columns, and about text that a file stores as plain bytes."""

import pyarrow as pa
import pytest

from harness.handwritten import column, protocol, with_column
from harness.trial import shows

TEXT = ["Zürich", "it's"]


@shows("reserved-column-name", "spark", error="conflict with names reserved")
@pytest.mark.parametrize(
    "name",
    [
        "_deleted",
        "_file",
        "_last_updated_sequence_number",
        "_partition",
        "_pos",
        "_row_id",
        "_spec_id",
    ],
)
def test_a_reserved_name(assert_findings, handwritten, name):
    rows = pa.table({name: [77]})
    schema = handwritten.metadata(column(name, "long"))
    handwritten.commit(protocol(), schema, handwritten.file(rows))

    assert_findings(handwritten.path, rows)


@shows("file-names-differ-in-case", "duckdb")
@shows("iceberg-names-differ-in-case", "spark", error="(?i)ambiguous|already exists|collide|dupl")
def test_names_that_differ_in_case(assert_findings, handwritten):
    rows = pa.table({"ab": ["x"], "AB": ["p"]})
    schema = handwritten.metadata(column("ab", "string"), column("AB", "string"))
    handwritten.commit(protocol(), schema, handwritten.file(rows))

    assert_findings(handwritten.path, rows)


@shows("string-without-annotation", "duckdb")
@shows("string-without-annotation-in-spark", "spark", error="require 16 bytes|cannot be cast")
@shows("string-without-annotation-in-filter", "pyiceberg", error="binary")
def test_a_string_without_its_annotation(assert_findings, handwritten):
    path = with_column(handwritten, "string", [text.encode() for text in TEXT])

    assert_findings(path, pa.table({"c": TEXT}), where="c = 'Zürich'")
