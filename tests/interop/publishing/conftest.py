"""Tests that publish a mirror to each catalog server that `--catalogs` names."""

import uuid
from contextlib import ExitStack
from functools import cache

import pytest

pytest.register_assert_rewrite("publishing.publication")

from harness.iceberg_readers import DuckDB, PyIceberg
from harness.readers import Readers
from publishing.options import chosen_servers
from publishing.proxy import start_proxy
from publishing.publication import Publication
from publishing.servers import STARTERS
from publishing.source import Source


def pytest_generate_tests(metafunc):
    if "server_name" in metafunc.fixturenames:
        metafunc.parametrize("server_name", chosen_servers(metafunc.config))


@pytest.fixture(scope="session")
def running_servers(tmp_path_factory, minio):
    """Gives a server by its name, and starts it the first time."""
    with ExitStack() as stack:

        @cache
        def server(name):
            return stack.enter_context(STARTERS[name](tmp_path_factory.mktemp(name), minio))

        yield server


@pytest.fixture
def server(request, server_name, running_servers):
    is_shared = server_name not in STARTERS
    return request.getfixturevalue("catalog") if is_shared else running_servers(server_name)


@pytest.fixture(scope="session")
def readers_of():
    """Readers for each server: a DuckDB connection that has read one may miss the next's tables."""
    return cache(lambda _server: Readers([DuckDB(), PyIceberg()]))


@pytest.fixture
def new_source(server_name, minio, tmp_path):
    """Makes a source that has no commit yet, in a place that the server takes."""

    def make():
        name = uuid.uuid4().hex
        if server_name != "nessie":
            return Source.on_disk(tmp_path / name)
        return Source(
            tmp_path / name, minio.uri(name), lambda key, data: minio.put(f"{name}/{key}", data)
        )

    return make


@pytest.fixture
def source(new_source):
    return new_source()


@pytest.fixture
def publication(lakemirror, readers_of, source, server, server_name):
    """Under a name in a namespace that does not exist yet."""
    table = server.table(f"ns_{uuid.uuid4().hex}.events")
    return Publication(lakemirror, readers_of(server), source, table, server_name == "nessie")


@pytest.fixture
def proxy(server):
    with start_proxy(server.url) as proxy:
        yield proxy


@pytest.fixture
def proxied(publication, proxy):
    return publication.through(proxy)
