"""Each case of the storage matrix, repaired. Without `--all`, no reader with a JVM reads it."""

import pytest

from histories.judge import Outcome, judge
from storage_matrix.cases import CASES
from storage_matrix.tables import filters, routes, write_source

READERS = "duckdb,pyiceberg,delta-rs,spark,trino,clickhouse,polars"
INCURABLE = {
    "binary as binary BSON",
    "date as int32",
    "float as fixed_len_byte_array(2) FLOAT16",
    "int as int64",
    "string as binary BSON",
    "timestamp as int64",
    "timestamp_ntz as int64",
}
"""The file does not say that its values are of the column's type, so a copy would be a guess."""

ROUTES = [
    pytest.param(case, *route, id=f"{case.name}, {route[0]} to {route[1]}")
    for case in CASES
    for route in routes(case)
]


@pytest.mark.external
@pytest.mark.parametrize(("case", "source_format", "mirror_format"), ROUTES)
def test_only_the_faults_of_a_type_are_left(
    case, source_format, mirror_format, lakemirror, spark, tmp_path, request
):
    source, table = write_source(case, source_format, tmp_path, spark)
    if request.config.getoption("all"):
        readers = request.getfixturevalue("all_readers")[mirror_format]
    else:
        name = "quick_delta_readers" if mirror_format == "delta" else "quick_readers"
        readers = request.getfixturevalue(name)
    # Naming a reader refuses a table for its own faults too, so such cases name only DuckDB.
    has_native_fault = case.kind == "uuid" or case.name.endswith(" null")
    flags = "--to", mirror_format, "--readers", "duckdb" if has_native_fault else READERS
    if case.name in INCURABLE:
        refusal = lakemirror.sync(source, *flags, "--repair=all", expect="refused")
        assert "incompatible-file-type" in refusal.codes
        return

    outcome = Outcome()
    for mode, tolerated in (("needed", {"timestamp-zone-mismatch"}), ("all", set())):
        report = lakemirror.sync(source, *flags, f"--repair={mode}", "--rebuild")
        faults = [f for f in report["findings"] if f["effect"] != "note" and not f.get("native")]
        if mode == "all" or not has_native_fault:
            assert {finding["code"] for finding in faults} <= tolerated
        lakemirror.verify(source, *flags)
        for reader in readers:
            judge(reader, report, table, filters(table, mirror_format), outcome)
    assert outcome.faults == []
