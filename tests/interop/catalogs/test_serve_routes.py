"""What `serve` answers to a client that is logged in."""

from urllib.parse import quote

import pytest

from catalogs.serving import LOGINS
from harness.delta_rs import DeltaRsTable, people
from harness.files import contents

TABLE = "namespaces/sales/tables/people"


@pytest.fixture
def serve_named(start_server, tmp_path):
    """Serve a table for each name. The nth holds the one id n."""

    def start(namespace, names):
        for index, name in enumerate(names):
            DeltaRsTable(tmp_path / "made").append(people(index, index + 1))
            (tmp_path / "made").rename(tmp_path / name)
        sources = [tmp_path / name for name in names]
        return start_server(sources, "--name", f"{namespace}.*", *LOGINS)

    return start


def error(reply):
    return reply.status_code, reply.json()["error"]["type"]


def test_etags(server, table):
    tag = server.call("GET", TABLE).headers["ETag"]

    for held in (tag, f'"other", W/{tag}'):
        same = server.call("GET", TABLE, headers={"If-None-Match": held})
        assert (same.status_code, same.content, same.headers["ETag"]) == (304, b"", tag)

    table.append(people(6, 9))
    server.watcher.wait_for("synced", "1")
    changed = server.call("GET", TABLE, headers={"If-None-Match": tag})
    assert (changed.status_code, len(changed.json()["metadata"]["snapshots"])) == (200, 2)
    assert changed.headers["ETag"] != tag


def test_paging(serve_named):
    server = serve_named("sales", ["e", "d", "c", "b", "a"])
    pages, token = [], ""

    while token is not None and len(pages) < 5:
        page = server.get("namespaces/sales/tables", pageToken=token, pageSize=2)
        pages.append([identifier["name"] for identifier in page["identifiers"]])
        token = page["next-page-token"]

    assert pages == [["a", "b"], ["c", "d"], ["e"]]
    # By the specification, a client that sends no token gets everything.
    assert len(server.get("namespaces/sales/tables", pageSize=2)["identifiers"]) == 5
    for query in ("pageToken=!", "pageToken=&pageSize=0", "pageSize=many"):
        reply = server.call("GET", f"namespaces/sales/tables?{query}")
        assert error(reply) == (400, "BadRequestException")


def test_nested_namespaces(serve_named):
    client = serve_named("corp.eu.sales", ["people"]).client()

    assert client.list_namespaces() == [("corp",)]
    assert client.list_namespaces("corp.eu") == [("corp", "eu", "sales")]
    assert client.list_namespaces("corp.eu.sales") == []
    assert [client.namespace_exists(name) for name in ("corp.eu", "eu")] == [True, False]
    assert client.list_tables("corp.eu") == []
    assert client.list_tables("corp.eu.sales") == [("corp", "eu", "sales", "people")]
    assert client.load_table("corp.eu.sales.people").scan().to_arrow().num_rows == 1


def test_odd_names(serve_named):
    names = ['it\'s "odd"', "größe 表", "a+b&c=d", "v1.2", "50%25", "People", "people"]
    server = serve_named("my sales/eu", names)
    tables = f"namespaces/{quote('my sales/eu', safe='')}/tables"

    assert [entry["name"] for entry in server.get(tables)["identifiers"]] == sorted(names)
    for name in names:
        loaded = server.get(f"{tables}/{quote(name, safe='')}")
        assert loaded["metadata"]["location"].endswith(f"/{name}/_iceberg")


def test_a_name_is_never_a_path(lakemirror, server, table, tmp_path):
    DeltaRsTable(tmp_path / "unserved").append(people(0, 1))
    lakemirror.sync(tmp_path / "unserved")

    for name in ("unserved", "../unserved", str(tmp_path / "unserved"), table.uri, "people\0"):
        reply = server.call("GET", f"namespaces/sales/tables/{quote(name, safe='')}")
        assert error(reply) == (404, "NoSuchTableException")
    assert error(server.call("GET", "namespaces/other")) == (404, "NoSuchNamespaceException")
    assert error(server.call("GET", "namespaces/%FF/tables")) == (400, "BadRequestException")


def test_writes_are_refused(server, table):
    before = contents(table.path)
    posts = ["namespaces", "namespaces/sales/properties", "namespaces/sales/tables", TABLE]
    posts += ["namespaces/sales/register", "tables/rename", "transactions/commit"]
    deletes = ["namespaces/sales", TABLE, f"{TABLE}?purgeRequested=true"]

    for method, paths in (("POST", posts), ("DELETE", deletes)):
        for path in paths:
            assert error(server.call(method, path, json={})) == (403, "ForbiddenException"), path

    assert contents(table.path) == before
    assert server.call("HEAD", TABLE).status_code == 204


@pytest.mark.parametrize(("path", "status"), [(f"{TABLE}/metrics", 204), ("oauth/tokens", 400)])
def test_the_size_limit(server, path, status):
    assert server.call("POST", path, data=b" " * 2**20).status_code == status
    assert server.call("POST", path, data=b" " * (2**20 + 1)).status_code == 413
    assert server.call("GET", TABLE).status_code == 200
