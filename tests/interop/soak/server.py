"""The `serve` process under test, and what an operator sees of it."""

import re
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

import requests

from harness.cli import Lakemirror
from harness.process import free_port, wait_until

SAMPLE = re.compile(r'^lakemirror_(\w+)\{table="([^"]*)"\} (\S+)$', re.MULTILINE)


@dataclass(frozen=True)
class Scrape:
    taken: float
    samples: dict[tuple[str, str], float]

    def value(self, metric: str, source: str) -> float | None:
        return self.samples.get((metric, source))

    def looks_healthy(self, source: str) -> bool:
        return self.value("table_up", source) == 1 and self.value("lag_seconds", source) == 0


class Server:
    def __init__(self, lakemirror: Lakemirror, config: Path, log: Path) -> None:
        address = f"127.0.0.1:{free_port()}"
        self.url = f"http://{address}"
        self._command = lakemirror._command("serve", "--config", config, "--listen", address)
        self._env, self._log = lakemirror._env(), log
        self.start()

    def start(self) -> None:
        with self._log.open("a") as log:
            self._process = subprocess.Popen(self._command, env=self._env, stdout=log, stderr=log)
        wait_until(self._is_alive, "serve to listen")

    def kill(self) -> None:
        self._process.kill()
        self._process.wait()

    def _is_alive(self) -> bool:
        try:
            return requests.get(f"{self.url}/healthz", timeout=10).ok
        except requests.ConnectionError:
            return False

    def scrape(self) -> Scrape:
        taken = time.time()
        found = SAMPLE.findall(requests.get(f"{self.url}/metrics", timeout=10).text)
        return Scrape(taken, {(metric, table): float(value) for metric, table, value in found})

    def resident_bytes(self) -> int:
        """0 during a restart."""
        command = ["ps", "-o", "rss=", "-p", str(self._process.pid)]
        return int(subprocess.run(command, capture_output=True).stdout or 0) * 1024
