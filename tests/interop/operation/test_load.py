"""`serve` with many clients."""

import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from urllib.parse import urlsplit

from lakes import LISTEN, delta_table

from harness.cli import Lakemirror
from harness.delta_rs import people
from harness.handwritten import column, protocol


def test_64_clients_need_at_most_twice_the_memory_of_one(watch, handwritten):
    columns = [column(f"c{number}", "long", comment="x" * 5000) for number in range(1000)]
    handwritten.commit(protocol(), handwritten.metadata(*columns))
    service = watch(handwritten.path, *LISTEN, verb="serve")
    service.reaches("table", "synced")

    def peak_with(clients):
        def load(_):
            assert len(service.load("default", "table").content) > 5_000_000
            return int(subprocess.check_output(["ps", "-o", "rss=", str(service.process.pid)]))

        with ThreadPoolExecutor(clients) as threads:
            return max(threads.map(load, range(2 * clients)))

    with_one = peak_with(1)
    assert peak_with(64) <= 2 * with_one


def test_idle_clients_leave_descriptors_for_syncs(lakemirror, watch, tmp_path):
    table, limited = delta_table(tmp_path / "t"), tmp_path / "limited"
    limited.write_text(f'#!/bin/sh\nulimit -n 128\nexec "{lakemirror.binary}" "$@"\n')
    limited.chmod(0o755)
    service = watch(table.path, *LISTEN, verb="serve", program=Lakemirror(limited))
    service.reaches("t", "synced", 0)
    address = "127.0.0.1", urlsplit(service.url).port

    with ExitStack() as clients:
        for _ in range(140):
            clients.enter_context(socket.create_connection(address, timeout=10))
        table.append(people(3, 6))

        service.reaches("t", "synced", 1)
        assert service.request("GET", "/healthz").ok
