"""Mirrors that list the right files, and say something else by which readers lose or gain rows."""

import json

import pytest

from verify.sources import from_delta, from_iceberg


def protocol(**changes):
    def change(mirror):
        mirror.edit_commit(
            lambda all: next(a for a in all if "protocol" in a)["protocol"].update(changes)
        )

    return change


def bound_on_the_partition_column(mirror):
    mirror.edit_file(lambda file: file["lower_bounds"].append({"key": 3, "value": b"zz"}))


def deletes_in_another_partition(mirror):
    mirror.edit_entries(lambda entries: entries[0]["data_file"]["partition"].update(region="r1"), 1)
    mirror.edit_list(lambda all: all[1]["partitions"][0].update(upper_bound=b"r1"))


def narrow_summary(mirror):
    mirror.edit_list(lambda manifests: manifests[0]["partitions"][0].update(upper_bound=b"r1"))


def late_sequence_number(mirror):
    mirror.edit_list(lambda manifests: manifests[0].update(min_sequence_number=9))


def other_transform(mirror):
    mirror.edit_metadata(lambda t: t["partition-specs"][0]["fields"][0].update(transform="void"))


def no_values(mirror):
    mirror.edit_file(lambda file: file["value_counts"][0].update(value=0))


def other_format_version(mirror):
    mirror.edit_metadata(lambda table: table.update({"format-version": 3}))


def hint_to_nowhere(mirror):
    (mirror.path / "metadata/version-hint.text").write_text("99")


@pytest.mark.parametrize(
    ("fault", "said"),
    [
        (bound_on_the_partition_column, 'beyond the mirror\'s lower bound "zz"'),
        (deletes_in_another_partition, "deletes are in another partition"),
        (narrow_summary, "region lies outside"),
        (late_sequence_number, "sequence number lies outside"),
        (other_transform, "the void of region"),
        (no_values, "the mirror says 0 in 0"),
        (other_format_version, "wrong kind of delete file for format version 3"),
        (hint_to_nowhere, "does not name the newest version"),
    ],
)
def test_an_iceberg_mirror(lakemirror, handwritten, fault, said):
    fault(from_delta(lakemirror, handwritten))

    report = lakemirror.verify(handwritten.path, expect="differs")

    assert any(said in difference["message"] for difference in report["differences"]), report


def removed_and_added(mirror):
    mirror.edit_file(lambda add, actions: actions.insert(1, {"remove": add}))


def pointer_to_nowhere(mirror):
    (mirror.path / "_delta_log/_last_checkpoint").write_text(json.dumps({"version": 0, "size": 1}))


def narrow_integer(mirror):
    mirror.edit_columns(lambda columns: columns[0].update(type="byte"))


@pytest.mark.parametrize(
    ("fault", "said"),
    [
        (protocol(readerFeatures=[]), "lacks the feature deletionVectors"),
        (protocol(readerFeatures=["deletionVectors", "new"]), "has the feature new"),
        (protocol(minReaderVersion=1), "has the reader version 1"),
        (removed_and_added, "has two actions"),
        (pointer_to_nowhere, "names a checkpoint that does not exist"),
        (narrow_integer, "byte or short"),
    ],
)
def test_a_delta_mirror(lakemirror, handwritten, tmp_path, fault, said):
    fault(from_iceberg(lakemirror, handwritten, tmp_path / "ice"))

    report = lakemirror.verify(tmp_path / "ice", expect="differs")

    assert said in report.difference("metadata")["message"]
