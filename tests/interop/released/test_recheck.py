"""A mirror from before the current rules is checked again, and mended by an ordinary commit.

Each test gives a new mirror a fault that the first release had, and that release's state.
"""

import json

import pyarrow as pa

from harness.files import actions
from harness.handwritten import with_column
from harness.iceberg_metadata import head
from verify.sources import from_delta, from_iceberg
from verify.tamper import IcebergMirror


def without_rules_version(text):
    state = json.loads(text)
    del state["rules"]
    state.get("own", {}).pop("enables-vectors", None)
    return json.dumps(state)


def make_iceberg_old(mirror):
    def edit(metadata):
        properties = metadata["properties"]
        properties["lakemirror.state"] = without_rules_version(properties["lakemirror.state"])

    mirror.edit_metadata(edit)


def make_delta_old(mirror):
    def edit(lines):
        domain = lines[-1]["domainMetadata"]
        domain["configuration"] = without_rules_version(domain["configuration"])
        del lines[-2]["metaData"]["configuration"]["delta.enableDeletionVectors"]

    mirror.edit_commit(edit)


def test_an_append_with_deletes_gets_its_true_operation(lakemirror, handwritten):
    mirror = from_delta(lakemirror, handwritten)
    mirror.edit_metadata(lambda table: table["snapshots"][0]["summary"].update(operation="append"))
    mirror.narrow_bound()
    make_iceberg_old(mirror)
    before = lakemirror.verify(handwritten.path, expect="differs")
    assert "an append" in before.difference("metadata")["message"]

    lakemirror.sync(handwritten.path)

    assert head(mirror.path)["snapshots"][0]["summary"]["operation"] == "overwrite"
    lakemirror.verify(handwritten.path)


def test_only_a_wrong_add_is_written_again(lakemirror, handwritten, tmp_path):
    mirror = from_iceberg(lakemirror, handwritten, tmp_path / "ice")
    wrong = mirror.narrow_bound()
    make_delta_old(mirror)
    before = lakemirror.verify(mirror.path, expect="differs")
    assert "delta.enableDeletionVectors" in before.difference("metadata")["message"]

    lakemirror.sync(mirror.path)

    (add,) = actions(mirror.path, 1, "add")
    assert add["path"].endswith(wrong)
    assert not add["dataChange"]
    lakemirror.verify(mirror.path)


def test_a_row_that_was_not_deleted_is_deleted(lakemirror, handwritten, tmp_path):
    mirror = from_iceberg(lakemirror, handwritten, tmp_path / "ice")
    mirror.lose_vector()
    make_delta_old(mirror)

    lakemirror.sync(mirror.path)

    assert lakemirror.verify(mirror.path)["rows"] == 8


def test_a_new_rule_refuses_an_old_mirror_at_every_sync(lakemirror, handwritten):
    path = with_column(handwritten, "string", pa.array([b"it's"]))
    mirror = IcebergMirror(lakemirror.sync(path, "--readers", "spec").mirror)

    def store_default_readers(metadata):
        state = json.loads(metadata["properties"]["lakemirror.state"])
        state["shaping"]["readers"] = "duckdb,pyiceberg,delta-rs,spark"
        metadata["properties"]["lakemirror.state"] = json.dumps(state | {"findings": []})

    mirror.edit_metadata(store_default_readers)
    make_iceberg_old(mirror)

    for _ in range(2):
        assert "string-without-annotation" in lakemirror.sync(path, expect="refused").codes
