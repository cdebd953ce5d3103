"""This version continues the mirrors that releases wrote. See fixtures/make_released.py."""

import json
import tarfile
from dataclasses import dataclass
from io import BytesIO

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from harness.cli import Report
from harness.delta_rs import DeltaRsTable
from harness.files import actions, contents, writer_into
from harness.iceberg_metadata import head
from harness.readers import Readers
from harness.released import RELEASES, TABLE, stored_state, workspace

RECORDS = sorted(RELEASES.glob("*/*.json"))
assert RECORDS, f"{RELEASES} holds no mirror"


@dataclass
class Case:
    record: dict
    files: dict[str, bytes]
    readers: Readers

    @property
    def arguments(self):
        """None of the options that the mirror stores is among them."""
        return [TABLE, *self.record["flags"]]

    def unpack(self, stage):
        put = writer_into(TABLE)
        for name, content in self.files.items():
            if name.startswith(f"{stage}/"):
                put(name.removeprefix(f"{stage}/"), content)

    def rows(self, stage) -> pa.Table:
        return pq.read_table(BytesIO(self.files[f"{stage}.parquet"]))


@pytest.fixture(params=RECORDS, ids=lambda path: f"{path.parent.name}/{path.stem}")
def case(request, quick_readers, quick_delta_readers):
    """A source at `TABLE`, and the mirror that the release left there."""
    record = json.loads(request.param.read_text())
    with tarfile.open(request.param.with_suffix(".tar.gz")) as archive:
        files = {member.name: archive.extractfile(member).read() for member in archive}
    is_delta = record["frozen"]["report"]["format"] == "delta"
    readers = (quick_delta_readers if is_delta else quick_readers).only(*record["readers"])
    case = Case(record, files, readers)
    with workspace():
        case.unpack("frozen")
        yield case


def lasting_findings(findings):
    """Without their wording, and without those that later rules add or no longer raise."""
    codes = {"binary-column", "char-column", "exists-default", "map-group-mapped", "not-mirrored"}
    return sorted(
        (f["code"], f["effect"], f["readers"], f.get("column", ""), sorted(f.get("files", [])))
        for f in findings
        if f["code"] in {*codes, "shredded-variant"}
    )


def essence(report):
    """What a report says of the mirror."""
    keys = ("source", "mirror", "format", "position", "files")
    return {key: report[key] for key in keys} | {"findings": lasting_findings(report["findings"])}


def versions(report):
    """The ids by which readers know the versions of a mirror, oldest first."""
    if report["format"] == "delta":
        return list(range(DeltaRsTable(report.mirror).open().version() + 1))
    snapshots = sorted(head(report.mirror)["snapshots"], key=lambda s: s["sequence-number"])
    return [snapshot["snapshot-id"] for snapshot in snapshots]


def added(mirror, delta_versions):
    """The path and the count of deleted rows of each file that these commits add."""
    adds = [add for version in delta_versions for add in actions(mirror, version, "add")]
    return {(add["path"], add.get("deletionVector", {}).get("cardinality")) for add in adds}


def identity(report):
    if report["format"] == "delta":
        return DeltaRsTable(report.mirror).open().metadata().id
    return head(report.mirror)["table-uuid"]


def test_a_released_mirror_is_checked_again_once(lakemirror, case):
    assert lakemirror.sync(*case.arguments)["commits"] == 1
    before = contents(TABLE)

    report = lakemirror.sync(*case.arguments, expect="up-to-date")

    assert essence(report) == essence(case.record["frozen"]["report"])
    assert contents(TABLE).items() <= before.items(), "it wrote a file"
    assert lakemirror.verify(*case.arguments)["rows"] == case.rows("frozen").num_rows
    case.readers.assert_rows(report.mirror, case.rows("frozen"))


def test_a_released_mirror_follows_later_commits(lakemirror, case):
    released = case.record["later"]["report"]
    case.unpack("later")
    status = lakemirror.run("status", *case.arguments, "--json")
    assert json.loads(status.stdout)["lag"]["versions"] > 1

    report = lakemirror.sync(*case.arguments)

    assert essence(report) == essence(released)
    assert report["commits"] == released["commits"]
    assert lakemirror.verify(*case.arguments)["rows"] == case.rows("later").num_rows
    case.readers.assert_rows(report.mirror, case.rows("later"), ["id > 4"])


def test_a_released_mirror_keeps_its_history(lakemirror, case):
    frozen = Report(case.record["frozen"]["report"])
    old_versions, old_identity = versions(frozen), identity(frozen)
    case.unpack("later")

    report = lakemirror.sync(*case.arguments)

    new_versions = versions(report)[-case.record["later"]["report"]["commits"] :]
    kept = case.record["frozen"]["state"]["shaping"].get("keep-versions", 100)
    assert versions(report) == (old_versions + new_versions)[-kept:]
    assert identity(report) == old_identity
    case.readers.assert_rows(report.mirror, case.rows("frozen"), snapshot=old_versions[-1])
    if report["format"] == "delta":
        # A Delta mirror keeps its log when it restarts, but adds the unchanged files again.
        assert not added(report.mirror, old_versions) & added(report.mirror, new_versions)


def test_the_stored_state_goes_on_as_in_the_release(lakemirror, case):
    """So the options are inherited, ids are kept, and the release can still sync the mirror."""

    def lasting(state):
        """Without what differs from run to run, keys added since, and the wording of findings."""
        ignored = ("nonce", "timestamp-ms", "enables-vectors")
        own = {k: v for k, v in state.get("own", {}).items() if k not in ignored}
        findings = lasting_findings(state.get("findings", []))
        added = dict.fromkeys(("rules", "surprised", "wrong-metadata", "tidied-ms"))
        return state | added | {"own": own, "findings": findings}

    case.unpack("later")

    report = lakemirror.sync(*case.arguments)

    assert lasting(stored_state(report.mirror)) == lasting(case.record["later"]["state"])


def test_a_released_mirror_with_vectors_gains_their_property(lakemirror, case):
    case.unpack("later")

    report = lakemirror.sync(*case.arguments)

    features, properties = [], {}
    if report["format"] == "delta":
        mirror = DeltaRsTable(report.mirror).open()
        features = mirror.protocol().reader_features or []
        properties = mirror.metadata().configuration
    assert ("deletionVectors" in features) == ("delta.enableDeletionVectors" in properties)
