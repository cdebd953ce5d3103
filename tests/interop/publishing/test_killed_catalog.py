"""Iceberg's Java catalog is killed, and started again on its database."""

from contextlib import ExitStack
from dataclasses import replace

from harness.catalog import start_catalog
from harness.process import wait_until
from publishing.proxy import start_proxy
from publishing.publication import Publication
from publishing.source import Source


def test_killed_between_a_commit_and_its_reply(lakemirror, readers_of, minio, tmp_path):
    def commit_and_die(request):
        proxy.forward(request)
        first_life.close()

    source = Source.on_disk(tmp_path)
    source.create()
    with ExitStack() as first_life, ExitStack() as stack:
        catalog = first_life.enter_context(start_catalog(tmp_path, minio))
        proxy = stack.enter_context(start_proxy(catalog.url))
        table = catalog.table("sales.events")
        readers = readers_of(catalog)
        publication = Publication(lakemirror, readers, source, table).through(proxy)
        watcher = stack.enter_context(publication.watch(tmp_path / "results"))
        watcher.wait_for("synced", "0")

        proxy.inject("commit", commit_and_die)
        source.append()
        watcher.wait_for("failed", "1")
        assert proxy.accepted("commit") == 1
        source.delete_a_row()
        source.add_column("score")
        wait_until(lambda: publication.mirrored_versions() == [0, 1, 2, 3], "the mirror to advance")
        readers.assert_rows(tmp_path / "table/_iceberg", source.rows())

        catalog = stack.enter_context(start_catalog(tmp_path, minio))
        publication = replace(publication, table=catalog.table(table.name))
        assert publication.table.position() == "1"
        proxy.upstream = catalog.url
        wait_until(lambda: publication.table.position() == "3", "the catalog to catch up")
        assert watcher.stop() == 0

        publication.assert_in_step()
