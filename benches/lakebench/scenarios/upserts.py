"""Commits with equality deletes, as Flink makes them."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from harness.cli import repeated
from harness.minio import Minio, start_minio
from lakebench.context import Context
from lakebench.delta_mirror import remove_mirror
from lakebench.figures import Figure
from lakebench.measure import measure, run_once
from lakebench.slow_link import SlowLink, slow_link
from lakebench.tables import scratch
from lakebench.upserted import UpsertedTable
from lakebench.watcher import watching

_KEYS = 100
_DELAY_SECONDS = 0.2


class _Copy:
    """A table's copy in a bucket, which lakemirror reaches through a relay."""

    def __init__(self, table: UpsertedTable, store: Minio, link: SlowLink) -> None:
        self.table, self.link, self._store = table, link, store
        self.uri = store.uri(table.root.name)
        options = store.storage_options() | {"aws_endpoint": link.url}
        self.flags = [*repeated("--storage-option", options)]
        self.flags += ["--relocate", f"{table.root}={self.uri}"]
        self._uploaded: set[Path] = set()

    def upload(self) -> None:
        """Uploads the files that are new, and last those that make a commit."""
        root = self.table.root
        new = {path for path in root.rglob("*") if path.is_file()} - self._uploaded
        for path in sorted(new, key=lambda path: (path.suffix == ".text", path.suffix == ".json")):
            self._store.put(str(path.relative_to(root.parent)), path.read_bytes())
        self._uploaded |= {path for path in new if path.suffix != ".text"}

    def check(self) -> None:
        self.table.check(self.uri, self._store.storage_options())


@contextmanager
def _in_bucket(context: Context, files: int, rows_per_file: int) -> Iterator[_Copy]:
    with (
        scratch(context.work) as directory,
        start_minio(directory) as store,
        slow_link(store.address) as link,
    ):
        yield _Copy(UpsertedTable(directory / "upserted", files, rows_per_file), store, link)


def round_trips(context: Context, earlier_upserts: list[int]) -> list[Figure]:
    figures = []
    for count in earlier_upserts:
        with _in_bucket(context, files=1, rows_per_file=_KEYS * count) as copy:
            for _ in range(count):
                copy.table.upsert(_KEYS)
            copy.upload()
            run_once(context.programs.sync(copy.uri, copy.table.files, flags=copy.flags))
            copy.table.upsert(_KEYS)
            copy.upload()
            copy.link.requests.clear()
            copy.link.delays.clear()
            copy.link.delay_seconds = _DELAY_SECONDS
            run_once(context.programs.sync(copy.uri, copy.table.files, flags=copy.flags))
            figures += [
                Figure(f"round trips after {count}", copy.link.take_round_trips(), "", at_most=20),
                Figure("  requests", len(copy.link.requests), ""),
            ]
            copy.check()
    return figures


def files_read(context: Context, files: int, rows_per_file: int) -> list[Figure]:
    """The watcher's first upsert reads every file, and is not counted."""
    needless = others = 0
    with _in_bucket(context, files, rows_per_file) as copy:
        names = {path.name for path in copy.table.root.glob("data/*")}
        copy.upload()
        flags = [*copy.flags, "--poll-interval", "200ms"]
        with watching(context.programs.lakemirror, copy.uri, *flags) as watcher:
            watcher.report("synced")
            for run in range(context.runs + 1):
                copy.link.requests.clear()
                keys = copy.table.sample_keys(_KEYS)
                holders = {Path(path).name for path in copy.table.holders_of(keys)}
                copy.table.upsert_keys(keys)
                copy.upload()
                watcher.report("synced")
                read = names & {request.rpartition("/")[2] for request in copy.link.requests}
                if run > 0:
                    needless += len(read - holders)
                    others += len(names - holders)
        copy.check()
    return [Figure("files read, of those without a key", 100 * needless / others, "%", at_most=2)]


def many_keys(context: Context, millions: list[int]) -> list[Figure]:
    """First syncs. They count as linear if the time per key at most doubles."""
    figures, per_key = [], []
    for count in millions:
        with scratch(context.work) as directory:
            table = UpsertedTable(directory, files=10, rows_per_file=10_000)
            table.delete_among_strangers(count * 1_000_000)
            job = context.programs.sync(directory, table.files, partial(remove_mirror, directory))
            [cost] = measure([job], 1)
            table.check(directory)
        per_key.append(cost.seconds / count)
        figures += [
            Figure(f"{count} million keys", cost.seconds, "s"),
            Figure("  peak RSS", cost.peak_mib, "MiB", at_most=1024),
        ]
    return [*figures, Figure("time per key, largest / smallest", per_key[-1] / per_key[0], "x", 2)]
