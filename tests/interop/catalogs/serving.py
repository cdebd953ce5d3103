"""`lakemirror serve` on a loopback port of its own choice."""

import re
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import requests
from pyiceberg.catalog.rest import RestCatalog

from harness.cli import Lakemirror, Watcher
from harness.process import wait_until

TOKEN = "dummy-serve-token"
CLIENT_ID = "reader"
CLIENT_SECRET = "dummy+client/secret"
LOGINS = ["--login", f"token={TOKEN}", "--login", f"credential={CLIENT_ID}:{CLIENT_SECRET}"]


@dataclass(frozen=True)
class Server:
    url: str
    watcher: Watcher
    log: Path

    def call(
        self, method: str, path: str, token: str | None = TOKEN, **options: Any
    ) -> requests.Response:
        login = {} if token is None else {"Authorization": f"Bearer {token}"}
        headers = login | options.pop("headers", {})
        url = f"{self.url}/v1/{path}"
        return requests.request(method, url, headers=headers, timeout=30, **options)

    def get(self, path: str, **query: object) -> Any:
        reply = self.call("GET", path, params=query)
        assert reply.status_code == 200, reply.text
        return reply.json()

    def client(self) -> RestCatalog:
        return RestCatalog("served", uri=self.url, token=TOKEN)

    def output(self) -> str:
        return self.watcher.output.read_text() + self.log.read_text()


@contextmanager
def serve(
    lakemirror: Lakemirror, scratch: Path, sources: list[Path], *flags: object, verb: str = "serve"
) -> Iterator[Server]:
    """The block begins when every source has been synced."""
    results, log = scratch / "serve.json", scratch / "serve.log"
    command = lakemirror._command(verb, *sources, "--json", "--listen", "127.0.0.1:0", *flags)
    with results.open("w") as stdout, log.open("w") as stderr:
        process = subprocess.Popen(command, env=lakemirror._env(), stdout=stdout, stderr=stderr)
    watcher = Watcher(process, results)

    def urls() -> list[str]:
        assert process.poll() is None, log.read_text()
        return re.findall(r"listening on (https?://[\d.:]+)\s", log.read_text())

    try:
        wait_until(lambda: urls() and len(watcher.reports()) >= len(sources), "the first syncs")
        yield Server(urls()[0], watcher, log)
    finally:
        process.kill()
        process.wait()
