"""The commands that scenarios measure."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from lakebench.errors import BenchError
from lakebench.measure import Job


@dataclass(frozen=True)
class Programs:
    lakemirror: Path
    baseline: Path

    def sync(self, table: Path, files: int, prepare: Callable[[], None]) -> Job:
        """`lakemirror sync`, which must report that it synced and that there are `files` files."""

        def check(stdout: str) -> None:
            try:
                report = json.loads(stdout)
            except json.JSONDecodeError as error:
                raise BenchError(f"sync printed no JSON: {stdout!r}") from error
            if (report.get("status"), report.get("files")) != ("synced", files):
                raise BenchError(f"expected a sync of {files} files, but got {stdout}")

        return Job([self.lakemirror, "sync", table, "--json"], check, prepare)

    def kernel_listing(self, table: Path, files: int, *flags: str) -> Job:
        """The baseline, which must count `files` files."""

        def check(stdout: str) -> None:
            if stdout.strip() != str(files):
                raise BenchError(f"expected the baseline to list {files} files, but got {stdout}")

        return Job([self.baseline, *flags, table], check)
