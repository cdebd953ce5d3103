"""The commands that scenarios measure."""

import json
import sys
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from lakebench.errors import BenchError
from lakebench.measure import Earlier, Job
from lakebench.subjects import Subject

_COLUMN_READER = Path(__file__).with_name("read_column.py")


@dataclass(frozen=True)
class Programs:
    lakemirror: Path
    baseline: Path
    peer: Sequence[str]
    earlier: Earlier | None = None

    def first_sync(self, subject: Subject) -> Job:
        return self.sync(subject.root, subject.files, partial(subject.remove, subject.ours))

    def peers_first_sync(self, subject: Subject) -> Job:
        return self.peers_sync(subject.format, subject.root, partial(subject.remove, subject.peers))

    def peers_sync(self, source_format: str, table: Path, prepare: Callable[[], None]) -> Job:
        """Of its result, only the exit status is checked here."""
        return Job([*self.peer, source_format.upper(), table], lambda _: None, prepare)

    def one_append(self, subject: Subject) -> Job:
        return self.sync_after(subject.append, subject.root, lambda: subject.files)

    def sync_after(self, commit: Callable[[], None], table: Path, files: Callable[[], int]) -> Job:
        """A sync of one more `commit` at each run. `files` counts the table's files after it."""
        sync = partial(self.sync, table)
        return replace(sync(0, commit), check=lambda stdout: sync(files()).check(stdout))

    def sync(
        self,
        table: Path | str,
        files: int,
        prepare: Callable[[], None] = lambda: None,
        flags: Sequence[str] = (),
        commits: int = 1,
    ) -> Job:
        """`lakemirror sync`, which must report these commits, and that there are `files` files."""

        def check(stdout: str) -> None:
            try:
                report = json.loads(stdout)
            except json.JSONDecodeError as error:
                raise BenchError(f"sync printed no JSON: {stdout!r}") from error
            if [report.get(k) for k in ("status", "files", "commits")] != [
                "synced",
                files,
                commits,
            ]:
                raise BenchError(f"expected {commits} commits and {files} files, but got {stdout}")

        command: list[str | Path] = [self.lakemirror, "sync", table, "--json", *flags]
        return Job(command, check, prepare, earlier=self.earlier)

    def idle_sync(self, table: Path) -> Job:
        """`lakemirror sync`, which must find nothing to commit."""

        def check(stdout: str) -> None:
            if json.loads(stdout)["status"] != "up-to-date":
                raise BenchError(f"expected the mirror to be up to date, but got {stdout}")

        return Job([self.lakemirror, "sync", table, "--json"], check)

    def sync_all(self, lake: Path, tables: int) -> Job:
        """`lakemirror sync --recursive`, which must report that it synced `tables` tables."""

        def check(stdout: str) -> None:
            statuses = Counter(json.loads(line)["status"] for line in stdout.splitlines())
            if statuses != {"synced": tables}:
                raise BenchError(f"expected a sync of {tables} tables, but got {dict(statuses)}")

        return Job([self.lakemirror, "sync", lake, "--recursive", "--json"], check)

    def kernel_listing(self, table: Path, files: int, *flags: str) -> Job:
        """The baseline, which must count `files` files."""

        def check(stdout: str) -> None:
            if stdout.strip() != str(files):
                raise BenchError(f"expected the baseline to list {files} files, but got {stdout}")

        return Job([self.baseline, *flags, table], check)


def column_read(files: Sequence[Path], column: str, rows: int) -> Job:
    """A plain read of one column, which must decode `rows` values."""
    return _self_timed("the plain read", ["-I", _COLUMN_READER, column, *files], rows)


def query_plan(scan: str, where: str) -> Job:
    """A query that no file can answer, so that DuckDB only plans it."""
    query = f"FROM {scan} WHERE {where}"
    return _self_timed(query, ["-m", "lakebench.plan_query", query], rows=0)


def _self_timed(name: str, arguments: Sequence[str | Path], rows: int) -> Job:
    """A Python program that prints its count of rows and its own time."""

    def check(stdout: str) -> None:
        if json.loads(stdout)["rows"] != rows:
            raise BenchError(f"expected {rows} rows of {name}, but got {stdout}")

    command = [sys.executable, *arguments]
    return Job(command, check, own_seconds=lambda stdout: json.loads(stdout)["seconds"])
