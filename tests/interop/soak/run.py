"""The writer, the reader and the troubles of a soak, and the checks that go with each."""

import json
import random
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Callable
from pathlib import Path

from pyiceberg.catalog.rest import RestCatalog
from pyiceberg.exceptions import ServiceUnavailableError

from harness.cli import Lakemirror, repeated
from harness.minio import BUCKET, Minio
from harness.process import wait_until
from soak.link import Link, State
from soak.server import Scrape, Server
from soak.tables import DeltaSource, IcebergSource, Source

POLL_SECONDS = 5
TWO_POLLS = 2 * POLL_SECONDS
OUTAGE_SECONDS = 25
MIRROR_DIRECTORIES = {
    "delta": ("_iceberg",),
    "repaired": ("_iceberg",),
    "iceberg": ("_delta_log", "_dv", "_copies"),
}
"""By the lake's top directory."""


class Soak:
    def __init__(self, store: Minio, scratch: Path, tables: int) -> None:
        self.store, self.lakemirror, self.link = store, Lakemirror.find(), Link(store.address)
        self.random = random.Random(15)
        self.counts: Counter[str] = Counter()
        self.delays: dict[str, list[float]] = defaultdict(list)
        self.faults: list[str] = []
        self.sources = [self._create(number) for number in range(tables)]
        self._writing = threading.Lock()
        self._is_restarting = False
        self._newest_read: dict[str, int] = {}
        self.server = Server(self.lakemirror, self._write_config(scratch), scratch / "serve.log")
        self.wait_until_healthy()
        properties = store.iceberg_properties()
        self._served = RestCatalog("served", uri=self.server.url, **properties)

    def _create(self, number: int) -> Source:
        directory = ("delta", "delta", "repaired", "iceberg")[number % 4]
        kind = IcebergSource if directory == "iceberg" else DeltaSource
        source = kind(self.store, f"{directory}/t{number}")
        source.write()
        return source

    def _write_config(self, scratch: Path) -> Path:
        tables = [
            {"source": self.store.uri(directory), "name": f"{directory}.*"}
            | ({"repair": "all"} if directory == "repaired" else {})
            for directory in MIRROR_DIRECTORIES
        ]
        config = {
            "recursive": True,
            "poll-interval": f"{POLL_SECONDS}s",
            "grace-period": "1m",
            "keep-versions": 3,
            "storage-option": self.store.storage_options() | {"aws_endpoint": self.link.url},
            "tables": tables,
        }
        file = scratch / "lake.json"
        file.write_text(json.dumps(config))
        return file

    def fault(self, message: str) -> None:
        print(time.strftime("%X"), "FAULT", message, flush=True)
        self.faults.append(message)

    def wait_until_healthy(self) -> None:
        def is_healthy() -> bool:
            scrape = self.server.scrape()
            return all(scrape.looks_healthy(source.uri) for source in self.sources)

        wait_until(is_healthy, "every table to be up to date", seconds=180)

    def write_once(self) -> None:
        source = self.random.choice(self.sources)
        with self._writing:
            if source.is_spoiled:
                return
            source.write()
            self.counts["commits"] += 1
            if isinstance(source, DeltaSource) and self.random.random() < 0.2:
                source.vacuum()
                self.counts["vacuums"] += 1

    def read_once(self) -> None:
        self.read(self.random.choice(self.sources))

    def read(self, source: Source) -> None:
        """A mirror must hold a real version, and one that looks healthy must not be stale."""
        kills, was_restarting = self.counts["kills"], self._is_restarting
        link, oldest_possible = self.link.state, self._newest_read.get(source.uri, 0)
        try:
            scrape = self.server.scrape()
            if scrape.looks_healthy(source.uri):
                times = [version.committed for version in source.versions]
                due = sum(committed < scrape.taken - TWO_POLLS for committed in times)
                oldest_possible = max(oldest_possible, due - 1)
            ids = sorted(source.read_mirror(self._served)["id"].to_pylist())
        except Exception as error:
            if isinstance(error, FileNotFoundError) and oldest_possible < source.oldest_whole:
                self.counts["reads that VACUUM overtook"] += 1
            elif was_restarting or kills != self.counts["kills"] or self._is_restarting:
                self.counts["reads that met a restart"] += 1
            elif isinstance(error, ServiceUnavailableError) and "dropping" in (
                link,
                self.link.state,
            ):
                self.counts["reads that met an outage"] += 1
            else:
                self.fault(f"cannot read {source.uri}: {error!r}")
            return
        self.counts["reads"] += 1
        real = [list(version.ids) for version in source.versions]
        if ids not in real:
            self.fault(f"{source.uri} has rows that its source never had: {ids}")
        elif real.index(ids) < oldest_possible:
            self.fault(f"{source.uri} is stale in silence, or has gone back")
        else:
            self._newest_read[source.uri] = real.index(ids)

    def kill(self) -> None:
        self._is_restarting = True
        self.server.kill()
        self.server.start()
        wait_until(self._has_tried_every_table, "the restart", seconds=180)
        self.counts["kills"] += 1
        self._is_restarting = False

    def _has_tried_every_table(self) -> bool:
        scrape = self.server.scrape()
        return all(scrape.value("table_up", source.uri) is not None for source in self.sources)

    def refuse_and_cure(self) -> None:
        scrape = self.server.scrape()
        healthy = [it for it in self.sources if scrape.looks_healthy(it.uri)]
        source = self.random.choice([it for it in healthy if isinstance(it, DeltaSource)])
        with self._writing:
            source.spoil()
        self._expect("refusal", lambda scrape: scrape.value("table_refused", source.uri) == 1)
        self._expect_status(source, "refused")
        self.read(source)
        with self._writing:
            source.write()
        self._expect("cure", lambda scrape: scrape.looks_healthy(source.uri))

    def cut_link(self, state: State) -> None:
        began, self.link.state = time.time(), state
        self._expect(
            f"outage ({state})",
            lambda scrape: not any(scrape.looks_healthy(source.uri) for source in self.sources),
        )
        source = self.random.choice(self.sources)
        with self._writing:
            source.write()
        self._expect_status(source, "failed", "--max-lag", "0s")
        time.sleep(max(0, began + OUTAGE_SECONDS - time.time()))
        self.link.state = "up"

        def has_recovered() -> bool:
            scrape, metric = self.server.scrape(), "last_success_timestamp_seconds"
            return all((scrape.value(metric, it.uri) or 0) > ended for it in self.sources)

        ended = time.time()
        wait_until(has_recovered, "recovery", seconds=180)
        self.delays["recovery from an outage"].append(time.time() - ended)

    def _expect(self, what: str, shows: Callable[[Scrape], bool]) -> None:
        began = time.time()
        while not shows(scrape := self.server.scrape()):
            if scrape.taken > began + TWO_POLLS:
                self.fault(f"the metrics did not show the {what} within two polls")
                break
            time.sleep(0.25)
        self.delays[what].append(scrape.taken - began)

    def _expect_status(self, source: Source, status: str, *flags: str) -> None:
        storage = repeated("--storage-option", self.store.storage_options())
        done = self.lakemirror.run("status", source.uri, "--json", *storage, *flags)
        if json.loads(done.stdout)["status"] != status or done.returncode == 0:
            self.fault(f"status should have said {status}: {done.stdout}")

    def mirror_bytes(self) -> int:
        total = 0
        for page in self.store.client.get_paginator("list_objects_v2").paginate(Bucket=BUCKET):
            for file in page["Contents"]:
                top, _table, directory, *_ = file["Key"].split("/")
                if directory in MIRROR_DIRECTORIES[top]:
                    total += file["Size"]
        return total
