"""A path in a table's metadata does not lead to a kind of store that the user has not named."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from harness.cli import repeated
from harness.delta_rs import people
from harness.handwritten import changed, column, protocol


@pytest.fixture
def empty_store():
    """A server that has no file: the flags that send every store there, and what it was asked."""
    asked = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_error(404)

        do_HEAD = do_GET

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        options = {
            "allow_http": "true",
            "aws_endpoint": url,
            "aws_access_key_id": "dummy",
            "aws_secret_access_key": "dummy",
            "azure_endpoint": url,
            "azure_storage_account_key": "ZHVtbXk=",
        }
        yield repeated("--storage-option", options), asked
        server.shutdown()


def first_commit(table, path):
    add = table.file(people(0, 3).select(["id"]))
    return protocol(), table.metadata(column("id", "long")), changed(add, path=path)


@pytest.mark.parametrize("place", ["s3://lake/d", "abfss://lake@dummyacct.dfs.core.windows.net/d"])
def test_a_local_table_names_a_cloud(lakemirror, handwritten, empty_store, place):
    flags, asked = empty_store
    handwritten.commit(*first_commit(handwritten, f"{place}/f.parquet"))

    report = lakemirror.sync(handwritten.path, *flags, expect="failed")
    assert "a store that no option names" in report["error"]
    assert asked == []

    lakemirror.run("sync", handwritten.path, *flags, "--relocate", f"{place}={place}")
    assert any(path.endswith("/d/f.parquet") for path in asked)


def test_a_table_on_s3_names_a_local_file(lakemirror, handwritten, minio):
    handwritten.file(people(0, 3).select(["id"]), name="f.parquet")
    handwritten.commit(*first_commit(handwritten, f"file://{handwritten.path}/f.parquet"))
    commit = f"_delta_log/{0:020}.json"
    minio.put(f"foreign/{commit}", (handwritten.path / commit).read_bytes())
    flags = repeated("--storage-option", minio.storage_options())

    report = lakemirror.sync(minio.uri("foreign"), *flags, expect="failed")

    assert "a store that no option names" in report["error"]
