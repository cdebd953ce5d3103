"""A source and its mirror, in either direction. Versions are the source's commits, from 0."""

import json
import re
from pathlib import Path

import pytest
from pyiceberg.table import StaticTable

from durability.iceberg_source import IcebergSource
from harness.delta_rs import DeltaRsTable
from harness.rows import canonical
from publishing.source import Source


class DeltaSource(Source):
    def delete_a_row(self):
        """Each file keeps its last row."""
        self._files.sort(key=lambda file: len(file.deleted) == len(file.rows) - 1)
        super().delete_a_row()


class Mirrored:
    """Knows the rows of each of the source's versions, which all differ, and the source's files."""

    FLAGS = ()
    COPIES = r"_copies/[^/]+\.parquet"

    def __init__(self, lakemirror, place):
        self.lakemirror = lakemirror
        self.place = place
        self.history = []
        self.source_files = {}

    @property
    def newest(self):
        return len(self.history) - 1

    def append(self):
        self._commit(self.source.append if self.history else self.source.create)

    def delete_a_row(self):
        self._commit(self.source.delete_a_row)

    def change_once(self):
        """Makes the next sync write more than its commit. Returns the pattern of those files."""
        if self.FLAGS:
            self.append()
            return self.COPIES
        self.delete_a_row()
        return self.DELETES

    def change(self, commits):
        """Deletes at odd versions, and appends at even ones."""
        for _ in range(commits):
            (self.delete_a_row if len(self.history) % 2 else self.append)()

    def sync(self, *flags, expect="synced"):
        flags = *self.place.flags(), *self.FLAGS, *flags
        return self.lakemirror.sync(self.place.uri, *flags, expect=expect)

    def try_sync(self, *flags):
        """The status of a sync that may fail, which must not crash or be refused."""
        done = self.lakemirror.run("sync", self.place.uri, "--json", *flags)
        output = f"exit code {done.returncode}\n{done.stdout}{done.stderr}"
        assert done.stdout, output
        status = json.loads(done.stdout)["status"]
        assert (status, done.returncode) in [("synced", 0), ("up-to-date", 0), ("failed", 1)], (
            output
        )
        return status

    def held(self):
        """The version of the source whose rows a reader finds in the mirror."""
        found = canonical(self.read())
        versions = [at for at, rows in enumerate(self.history) if canonical(rows) == found]
        assert versions, f"the mirror's rows are those of no version of the source: {found}"
        return versions[0]

    def assert_next_sync_completes(self):
        assert self.try_sync(*self.place.flags()) != "failed"
        assert self.held() == self.newest

    def assert_kept_versions_read(self):
        kept = self.kept()
        assert list(kept) == list(range(min(kept), self.newest + 1))
        for version, snapshot in kept.items():
            assert canonical(self.read(snapshot)) == canonical(self.history[version]), version

    def assert_source_is_intact(self):
        assert {name: self.place.get(name) for name in self.source_files} == self.source_files

    def mirror_files(self):
        """Without the note of when housekeeping last ran."""
        names = self.place.names() - set(self.source_files)
        return {name for name in names if not name.endswith("/_last_housekeeping")}

    def numbers(self):
        """Of the files that commit the mirror's versions, in order."""
        matches = (re.fullmatch(self.COMMIT, name) for name in self.place.names())
        return sorted(int(match[1]) for match in matches if match)

    def _commit(self, change):
        change()
        self.history.append(self.source.rows())

    def _put(self, name, content):
        self.source_files[name] = content
        self.place.put(name, content)


class ToIceberg(Mirrored):
    COMMIT = r"_iceberg/metadata/v(\d+)\.metadata\.json"
    DELETES = r"_iceberg/deletes/[^/]+"

    def __init__(self, lakemirror, place, scratch):
        super().__init__(lakemirror, place)
        self.source = DeltaSource(scratch, place.uri, self._put)
        self.mirror = Path(place.uri) / "_iceberg"

    def open(self):
        """By the version hint."""
        properties = self.place.store.iceberg_properties() if self.place.store else {}
        return StaticTable.from_metadata(f"{self.place.uri}/_iceberg", properties)

    def read(self, snapshot=None):
        return self.open().scan(snapshot_id=snapshot).to_arrow()

    def kept(self):
        """Snapshot ids, by version."""
        snapshots = sorted(self.open().snapshots(), key=lambda snapshot: snapshot.sequence_number)
        kept = {int(s.summary["lakemirror.position"]): s.snapshot_id for s in snapshots}
        assert len(kept) == len(snapshots), "a version has two snapshots"
        return kept


class ToDelta(Mirrored):
    """The first sync must follow the source's first commit, so that both count alike."""

    COMMIT = r"_delta_log/(\d{20})\.json"
    DELETES = r"_dv/[^/]+"

    def __init__(self, lakemirror, place, _scratch, **options):
        super().__init__(lakemirror, place)
        self.source = IcebergSource(place.uri, self._put, **options)
        self.mirror = Path(place.uri)

    def read(self, snapshot=None):
        options = self.place.store.storage_options() if self.place.store else None
        return DeltaRsTable(self.place.uri, options).rows(snapshot)

    def kept(self):
        return {number: number for number in self.numbers()}


class RepairedToIceberg(ToIceberg):
    """Every file is copied, since none has field ids."""

    FLAGS = ("--repair=all",)


class RepairedToDelta(ToDelta):
    FLAGS = ("--repair=all",)

    def __init__(self, lakemirror, place, scratch):
        super().__init__(lakemirror, place, scratch, is_narrow=True)


SHARING = {"to-iceberg": ToIceberg, "to-delta": ToDelta}
DIRECTIONS = SHARING | {
    "repaired-to-iceberg": RepairedToIceberg,
    "repaired-to-delta": RepairedToDelta,
}
with_repair_too = pytest.mark.parametrize("direction", DIRECTIONS)
