"""Azurite on loopback, and as much of a Blob Storage client as the tests need."""

import base64
import hmac
import os
from collections.abc import Iterator
from contextlib import contextmanager
from email.utils import formatdate
from pathlib import Path
from subprocess import STDOUT, Popen
from urllib.parse import quote
from xml.etree import ElementTree

import requests

from harness.environment import installed
from harness.files import contents, writer_into
from harness.process import free_port, wait_until

ACCOUNT = "dummyacct"
CONTAINER = "lake"
KEY = base64.b64encode(b"dummykey").decode()


class Azurite:
    def __init__(self, port: int) -> None:
        self.url = f"http://127.0.0.1:{port}"

    def storage_options(self) -> dict[str, str]:
        return {
            "azure_endpoint": f"{self.url}/{ACCOUNT}",
            "azure_allow_http": "true",
            "azure_storage_account_name": ACCOUNT,
            "azure_storage_account_key": KEY,
        }

    def upload(self, directory: Path, prefix: str) -> None:
        for name, content in contents(directory).items():
            self.request("PUT", f"/{prefix}/{name}", content)

    def download(self, prefix: str, directory: Path) -> Path:
        listing = self.request("GET", restype="container", comp="list", prefix=f"{prefix}/")
        for name in ElementTree.fromstring(listing).iterfind("Blobs/Blob/Name"):
            content = self.request("GET", f"/{name.text}")
            writer_into(directory)(name.text.removeprefix(f"{prefix}/"), content)
        return directory

    def request(self, method: str, blob: str = "", body: bytes = b"", **query: str) -> bytes:
        """A request about the container or one of its blobs, signed with the shared key."""
        path = quote(f"/{ACCOUNT}/{CONTAINER}{blob}")
        headers = {
            "x-ms-blob-type": "BlockBlob",
            "x-ms-date": formatdate(usegmt=True),
            "x-ms-version": "2023-11-03",
        }
        lines = [method, "", "", str(len(body) or ""), *[""] * 8]
        lines += [f"{name}:{value}" for name, value in headers.items()]
        lines += [f"/{ACCOUNT}{path}", *(f"{name}:{query[name]}" for name in sorted(query))]
        signature = hmac.digest(base64.b64decode(KEY), "\n".join(lines).encode(), "sha256")
        headers["Authorization"] = f"SharedKey {ACCOUNT}:{base64.b64encode(signature).decode()}"
        response = requests.request(
            method, self.url + path, params=query, data=body, headers=headers, timeout=30
        )
        assert response.ok, response.text
        return response.content


@contextmanager
def start_azurite(scratch: Path) -> Iterator[Azurite]:
    """A server with one empty container."""
    port, log = free_port(), scratch / "azurite.log"
    command = [installed("azurite"), "--blobHost", "127.0.0.1", "--blobPort", str(port)]
    command += ["--disableTelemetry", "--skipApiVersionCheck", "--inMemoryPersistence"]
    env = os.environ | {"AZURITE_ACCOUNTS": f"{ACCOUNT}:{KEY}"}

    # It has no route that answers without a signature, so its log says when it is ready.
    def is_ready() -> bool:
        assert server.poll() is None, log.read_text()
        return "successfully listens" in log.read_text()

    with log.open("w") as output:
        server = Popen(command, stdout=output, stderr=STDOUT, env=env, cwd=scratch)
    try:
        wait_until(is_ready, "Azurite", seconds=120)
        store = Azurite(port)
        store.request("PUT", restype="container")
        yield store
    finally:
        server.kill()
        server.wait()
