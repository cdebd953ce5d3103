"""A source, its mirror and its name in a catalog, and what must hold between the three."""

import json
from dataclasses import dataclass, replace

from pyiceberg.io import load_file_io

from harness.catalog import CatalogTable
from harness.cli import Lakemirror, repeated
from harness.readers import Readers
from publishing.source import Source


@dataclass(frozen=True)
class Publication:
    lakemirror: Lakemirror
    readers: Readers
    source: Source
    table: CatalogTable
    is_nessie: bool = False
    """Nessie shows only a table's newest snapshot, and has no format version 3."""
    url: str | None = None
    """Where lakemirror is sent, if not straight to the catalog, which readers always use."""

    def through(self, proxy):
        return replace(self, url=proxy.url)

    @property
    def flags(self):
        url = self.url or self.table.catalog.url
        return [*self._storage_flags, "--catalog", url, "--name", self.table.name]

    @property
    def _storage_flags(self):
        return repeated("--storage-option", self.table.catalog.store.storage_options())

    def publish(self, *flags, expect="synced"):
        return self.lakemirror.sync(self.source.uri, *self.flags, *flags, expect=expect)

    def mirror_only(self, *flags):
        return self.lakemirror.sync(self.source.uri, *self._storage_flags, *flags)

    def watch(self, output, *flags):
        flags = [*self.flags, "--poll-interval", "200ms", *flags]
        return self.lakemirror.watch(self.source.uri, *flags, output=output)

    def mirror(self):
        """The mirror's own metadata, wherever it is stored."""
        version = self._read_metadata("version-hint.text")
        return json.loads(self._read_metadata(f"v{version}.metadata.json"))

    def mirrored_versions(self):
        return [int(s["summary"]["lakemirror.position"]) for s in self.mirror()["snapshots"]]

    def assert_in_step(self, versions=None):
        """The catalog has the mirror's snapshots, each once, and readers get the source's rows.

        `versions` are the Delta versions that have a snapshot. By default, all do.
        """
        versions = range(self.source.version + 1) if versions is None else versions
        assert self.mirrored_versions() == list(versions)
        ours = self.mirror()
        theirs = self.table.load().metadata.model_dump()
        for key in ("table-uuid", "current-snapshot-id", "last-sequence-number"):
            assert str(theirs[key]) == str(ours[key]), key
        assert _history(theirs) == _history(ours)[-1 if self.is_nessie else 0 :]
        if not self.is_nessie:
            assert _parents(theirs) == _parents(ours)
        self.readers.assert_rows(self.table, self.source.rows(), self.source.filters())

    def _read_metadata(self, name):
        uri = f"{self.source.uri}/_iceberg/metadata/{name}"
        store = self.table.catalog.store
        with load_file_io(store.iceberg_properties(), uri).new_input(uri).open() as file:
            return file.read().decode()


def _history(metadata):
    return sorted(
        (s["sequence-number"], s["snapshot-id"], s["manifest-list"]) for s in metadata["snapshots"]
    )


def _parents(metadata):
    return {s["snapshot-id"]: s.get("parent-snapshot-id") for s in metadata["snapshots"]}
