"""Many tables at once: making them, and reading the results of a command that covers them."""

import json
import os
import re
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import requests

from harness.cli import Lakemirror, Report, Watcher
from harness.delta_rs import DeltaRsTable, people
from harness.files import commit_file
from harness.handwritten import HandwrittenTable, column, field_with_id, protocol
from harness.process import wait_until

LISTEN = ["--listen", "127.0.0.1:0"]
QUICK_POLL = ["--poll-interval", "200ms"]
PLAIN_IDS = [("a", pa.int64(), 1), ("b", pa.int64(), 2)]
SWAPPED_IDS = [("a", pa.int64(), 2), ("b", pa.int64(), 1)]
SAMPLE = re.compile(r'lakemirror_(\w+)(?:\{((?:\w+="(?:[^"\\]|\\[\\"n])*",?)+)\})? (\S+)')
LABEL = re.compile(r'\w+=("(?:[^"\\]|\\.)*")')


def delta_table(path: Path | str, rows: int = 3, storage_options=None) -> DeltaRsTable:
    table = DeltaRsTable(path, storage_options)
    table.append(people(0, rows))
    return table


def add_bad_file(table: DeltaRsTable) -> None:
    """Commits a file with text in the column `id`, for which the table is refused."""
    file = table.path / "bad.parquet"
    pq.write_table(pa.table({"id": ["text"]}), file)
    add = {"path": file.name, "size": file.stat().st_size, "partitionValues": {}}
    add |= {"modificationTime": 0, "dataChange": True}
    commit_file(table.path, table.open().version() + 1).write_text(json.dumps({"add": add}))


def curable_table(path: Path) -> Path:
    """It is refused without --repair, since its file is read by name and has a misleading id."""
    table = HandwrittenTable(path)
    rows = pa.table([[1], [2]], pa.schema([field_with_id(*it) for it in SWAPPED_IDS]))
    other = pa.table([[3], [4]], pa.schema([field_with_id(*it) for it in PLAIN_IDS]))
    columns = column("a", "long"), column("b", "long")
    table.commit(protocol(), table.metadata(*columns), table.file(rows), table.file(other))
    return path


def backdate(path: Path, days: float) -> None:
    os.utime(path, (time.time() - days * 86_400,) * 2)


def results(lakemirror: Lakemirror, *arguments: object, exit_code: int = 0) -> dict[str, Report]:
    """Each table's result, by the last name in its source."""
    done = lakemirror.run(*arguments, "--json")
    assert done.returncode == exit_code, done.stdout + done.stderr
    reports = [Report(json.loads(line)) for line in done.stdout.splitlines()]
    by_name = {report["source"].rsplit("/", 1)[1]: report for report in reports}
    assert len(by_name) == len(reports), f"a table has two results in {reports}"
    return by_name


def statuses(reports: dict[str, Report]) -> dict[str, str]:
    return {name: report["status"] for name, report in reports.items()}


@dataclass(frozen=True)
class Service(Watcher):
    """A watcher of any number of tables, whose logs are in the file `log`."""

    log: Path

    def until(self, condition: Callable[[], object], what: str) -> None:
        def holds() -> object:
            assert self.process.poll() is None, f"watch exited:\n{self.log.read_text()}"
            return condition()

        wait_until(holds, what, seconds=15)

    def latest(self, name: str) -> Report:
        """The last result of the table whose source ends in this name, or an empty one."""
        own = [report for report in self.reports() if report["source"].endswith(f"/{name}")]
        return own[-1] if own else Report()

    def reaches(self, name: str, status: str, position: object = None) -> None:
        def reported() -> bool:
            report = self.latest(name)
            is_there = position is None or report.get("position") == str(position)
            return report.get("status") == status and is_there

        self.until(reported, f"{name} to be {status} at position {position}")

    @property
    def url(self) -> str:
        def address() -> re.Match[str] | None:
            return re.search(r'listening on (http://127\.0\.0\.1:\d+)["\n]', self.log.read_text())

        self.until(address, "the address to be logged")
        return address()[1]

    def request(self, method: str, route: str, **options) -> requests.Response:
        return requests.request(method, self.url + route, timeout=10, **options)

    def load(self, namespace: str, name: str) -> requests.Response:
        return self.request("GET", f"/v1/namespaces/{namespace}/tables/{name}")

    def metrics(self) -> dict[tuple[str, ...], float]:
        """Each sample, by its name and its labels' values. Every line must be well formed."""
        response = self.request("GET", "/metrics")
        assert response.status_code == 200
        assert response.headers["Content-Type"].startswith("text/plain; version=0.0.4")
        samples = {}
        for line in response.text.splitlines():
            if not line.startswith(("# HELP ", "# TYPE ")):
                sample = SAMPLE.fullmatch(line)
                assert sample, f"not in Prometheus' format: {line}"
                name, labels, value = sample.groups("")
                assert f"# TYPE lakemirror_{name} " in response.text
                samples[name, *map(json.loads, LABEL.findall(labels))] = float(value)
        return samples
