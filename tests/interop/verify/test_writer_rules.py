"""`verify`, and the tests' own checker, each notice a mirror that breaks a writer's rule."""

import json

import pytest

from harness.writer_rules import check_mirror
from verify.sources import from_delta, from_iceberg


def newest(table):
    return table["snapshots"][-1]


IN_ICEBERG = {
    "last-column-id": lambda table: table.update({"last-column-id": 1}),
    "last-partition-id": lambda table: table.update({"last-partition-id": 999}),
    "last-sequence-number": lambda table: table.update({"last-sequence-number": 0}),
    "next-row-id": lambda table: table.update({"next-row-id": 1}),
    "added-rows": lambda table: newest(table).pop("added-rows"),
    "clashes": lambda table: table["partition-specs"][0]["fields"][0].update(name="id"),
    "operation": lambda table: newest(table)["summary"].update(operation="delete"),
    "an append": lambda table: newest(table)["summary"].update(operation="append"),
}


def action(lines, kind):
    return next(line[kind] for line in lines if kind in line)


def lose_row_count(lines):
    add = next(line["add"] for line in lines if "deletionVector" in line.get("add", {}))
    add["stats"] = json.dumps({"numRecords": 0})


IN_DELTA = {
    "delta.enableDeletionVectors": lambda lines: action(lines, "metaData")["configuration"].pop(
        "delta.enableDeletionVectors"
    ),
    "delta.enableInCommitTimestamps": lambda lines: action(lines, "metaData")["configuration"].pop(
        "delta.enableInCommitTimestamps"
    ),
    "domainMetadata": lambda lines: action(lines, "protocol")["writerFeatures"].remove(
        "domainMetadata"
    ),
    "numRecords": lose_row_count,
}


def assert_noticed(lakemirror, source, mirror, mirror_format, words):
    report = lakemirror.verify(source, expect="differs")
    about_metadata = [d["message"] for d in report["differences"] if d["aspect"] == "metadata"]
    assert any(words in message for message in about_metadata), about_metadata
    with pytest.raises((AssertionError, KeyError)):
        check_mirror(mirror.path, mirror_format)


@pytest.mark.parametrize("words", IN_ICEBERG)
def test_a_broken_rule_of_iceberg(lakemirror, handwritten, words):
    mirror = from_delta(lakemirror, handwritten, "--format-version", "3")

    mirror.edit_metadata(IN_ICEBERG[words])

    assert_noticed(lakemirror, handwritten.path, mirror, "iceberg", words)


@pytest.mark.parametrize("words", IN_DELTA)
def test_a_broken_rule_of_delta(lakemirror, handwritten, tmp_path, words):
    mirror = from_iceberg(lakemirror, handwritten, tmp_path / "ice")

    mirror.edit_commit(IN_DELTA[words])

    assert_noticed(lakemirror, mirror.path, mirror, "delta", words)
