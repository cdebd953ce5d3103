"""Each case of the storage matrix, repaired. Without `--all`, no reader with a JVM reads it."""

import json

import pytest

from harness.cli import Report
from histories.judge import Outcome, judge
from storage_matrix.cases import CASES
from storage_matrix.tables import filters, routes, write_source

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
    names = "duckdb,pyiceberg,delta-rs,spark,trino,clickhouse,polars"
    outcome = Outcome()
    for mode in ("needed", "all"):
        flags = "--to", mirror_format, "--readers", "spec", f"--repair={mode}", "--strict"
        done = lakemirror.run("sync", source, "--json", *flags)
        report = Report(json.loads(done.stdout))
        print("\nXX", request.node.callspec.id, "|", mode, report["status"], report.get("copies", {}).get("files"), [f["code"] for f in report["findings"] if f["effect"]!="note" and not f.get("native")], report.get("error"))
        if report["status"] == "refused":
            continue
        lakemirror.verify(source, *flags)
        for reader in readers:
            judge(reader, report, table, filters(table, mirror_format), outcome)
    assert outcome.faults == []
