"""What an idle table on an object store costs under `watch`."""

import time
from functools import partial

import pytest

from durability.places import Prefix
from durability.tables import ToDelta, ToIceberg
from harness.process import wait_until

INTERVAL_MS = 200
POLLS = 6
SOURCES = {
    "delta": ToIceberg,
    "iceberg-with-hint": ToDelta,
    "iceberg-without-hint": partial(ToDelta, has_hint=False),
}


@pytest.mark.parametrize("source", SOURCES)
def test_a_poll_costs_at_most_two_requests(lakemirror, minio, storage_proxy, tmp_path, source):
    table = SOURCES[source](lakemirror, Prefix(minio), tmp_path / "scratch")
    table.append()
    flags = [*table.place.flags(storage_proxy), "--poll-interval", f"{INTERVAL_MS}ms"]

    with lakemirror.watch(table.place.uri, *flags, output=tmp_path / "results") as watcher:
        watcher.wait_for("synced")
        start = time.monotonic()
        storage_proxy.heal()
        time.sleep(POLLS * INTERVAL_MS / 1000)
        requests = [(request.method, request.path) for request in storage_proxy.requests]
        polls = (time.monotonic() - start) * 1000 // INTERVAL_MS + 1

        assert 2 < len(requests) <= 2 * polls, requests
        # This holds even where a busy machine makes the polls fewer.
        assert len(set(requests)) <= 2, requests

        table.delete_a_row()
        wait_until(lambda: len(watcher.reports()) > 1, "watch to see the commit", seconds=10)
        assert [report["status"] for report in watcher.reports()] == ["synced", "synced"]
        assert table.held() == table.newest
        assert watcher.stop() == 0
