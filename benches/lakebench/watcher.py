"""A running `lakemirror watch`: what it reports, and what Linux says that it uses."""

import json
import os
import queue
import subprocess
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from lakebench.errors import BenchError

PATIENCE_SECONDS = 120


class Watcher:
    def __init__(self, process: subprocess.Popen[str]) -> None:
        self._process = process
        self._proc = Path(f"/proc/{process.pid}")
        self._lines: queue.SimpleQueue[str | None] = queue.SimpleQueue()
        threading.Thread(target=self._read, daemon=True).start()

    def report(self, status: str) -> dict[str, Any]:
        """Waits for the next report, which must have this status."""
        try:
            line = self._lines.get(timeout=PATIENCE_SECONDS)
        except queue.Empty:
            raise BenchError(f"watch reported nothing for {PATIENCE_SECONDS} s") from None
        if line is None:
            raise BenchError(f"watch exited with {self._process.wait()}")
        report: dict[str, Any] = json.loads(line)
        if report["status"] != status:
            raise BenchError(f"expected watch to report {status}, but got {line}")
        return report

    def reach(self, version: int) -> int:
        """Waits until this version is mirrored, and returns how many commits that took."""
        commits = 0
        while True:
            report = self.report("synced")
            commits += int(report["commits"])
            if report["position"] == str(version):
                return commits

    def has_news(self) -> bool:
        """Whether it has exited, or made a report that nobody has read."""
        return not self._lines.empty()

    def rss_mib(self) -> float:
        resident_pages = int((self._proc / "statm").read_text().split()[1])
        return resident_pages * os.sysconf("SC_PAGE_SIZE") / 2**20

    def cpu_seconds(self) -> float:
        """User and system time so far, of all its threads."""
        after_name = (self._proc / "stat").read_text().rpartition(")")[2].split()
        return (int(after_name[11]) + int(after_name[12])) / os.sysconf("SC_CLK_TCK")

    def _read(self) -> None:
        assert self._process.stdout is not None
        with self._process.stdout as stdout:
            for line in stdout:
                self._lines.put(line)
        self._lines.put(None)


@contextmanager
def watching(lakemirror: Path, source: Path | str, *flags: str) -> Iterator[Watcher]:
    """Runs `watch` for the length of a block, after which it must stop cleanly on SIGTERM."""
    command = [str(lakemirror), "watch", str(source), "--json", *flags]
    process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True)
    try:
        yield Watcher(process)
        process.terminate()
        if (status := process.wait(PATIENCE_SECONDS)) != 0:
            raise BenchError(f"watch exited with {status}")
    except subprocess.TimeoutExpired:
        raise BenchError("watch did not stop on SIGTERM") from None
    finally:
        process.kill()
        process.wait()
