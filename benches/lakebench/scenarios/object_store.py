"""Syncs in an S3 bucket, which is MinIO behind a relay."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from urllib.parse import unquote

from harness.cli import repeated
from harness.minio import BUCKET, Minio, start_minio
from lakebench.context import Context
from lakebench.errors import BenchError
from lakebench.figures import Figure
from lakebench.measure import Job, measure, run_once
from lakebench.slow_link import SlowLink, slow_link
from lakebench.subjects import Open, Subject
from lakebench.tables import scratch


@dataclass
class _Copy:
    """A table in the bucket. Of its data files, it has only those that a sync has asked for."""

    context: Context
    store: Minio
    link: SlowLink
    subject: Subject
    uploaded: set[Path] = field(default_factory=set)

    def job(self, *, relayed: bool = True) -> Job:
        root = self.subject.root
        options = self.store.storage_options() | (
            {"aws_endpoint": self.link.url} if relayed else {}
        )
        uri = self.store.uri(root.name)
        given = [*repeated("--storage-option", options), "--relocate", f"{root}={uri}"]
        return self.context.programs.sync(uri, self.subject.files, flags=given)

    def sync(self) -> None:
        """Uploads what the table has gained, and syncs until no data file is missed."""
        for path in (self.subject.root / self.subject.own).iterdir():
            if path not in self.uploaded or path.name == "version-hint.text":
                self._upload(path)
        while True:
            self.link.requests.clear()
            with suppress(BenchError):
                run_once(self.job())
                return
            keys = (unquote(each).partition(f" /{BUCKET}/")[2] for each in self.link.requests)
            asked = {self.subject.root.parent / key for key in keys if key.endswith(".parquet")}
            missed = {path for path in asked - self.uploaded if path.exists()}
            if not missed:
                run_once(self.job())
            for path in missed:
                self._upload(path)

    def remove_mirror(self) -> None:
        prefix = f"{self.subject.root.name}/{self.subject.ours}/"
        listing = self.store.client.list_objects_v2(Bucket=BUCKET, Prefix=prefix)
        for each in listing.get("Contents", []):
            self.store.client.delete_object(Bucket=BUCKET, Key=each["Key"])

    def _upload(self, path: Path) -> None:
        self.store.put(str(path.relative_to(self.subject.root.parent)), path.read_bytes())
        self.uploaded.add(path)


@contextmanager
def _bucket(context: Context) -> Iterator[partial[_Copy]]:
    with (
        scratch(context.work) as directory,
        start_minio(directory) as store,
        slow_link(store.address) as link,
    ):
        yield partial(_Copy, context, store, link)


def append_requests(context: Context, source: Open, sizes: list[int], most: int) -> list[Figure]:
    figures = []
    with _bucket(context) as copy_of:
        for files in sizes:
            copy = copy_of(source(context.work, files))
            copy.sync()
            copy.subject.append()
            copy.sync()
            figures.append(
                Figure(f"requests on {files:,} files", len(copy.link.requests), "", most)
            )
    return figures


def added_latency(context: Context, source: Open, files: int, seconds: float) -> list[Figure]:
    """Only the slow side goes through the relay, whose own cost thus counts against us."""
    with _bucket(context) as copy_of:
        copy = copy_of(source(context.work, files))
        copy.sync()
        copy.link.delay_seconds = seconds

        def prepare() -> None:
            copy.remove_mirror()
            copy.link.requests.clear()

        jobs = [replace(copy.job(relayed=relayed), prepare=prepare) for relayed in (False, True)]
        near, far = measure(jobs, context.runs)
        return [
            Figure("requests", len(copy.link.requests), ""),
            Figure("first sync", near.seconds, "s"),
            Figure(f"with {seconds * 1000:g} ms added to each request", far.seconds, "s"),
            Figure("their ratio", far.seconds / near.seconds, "x", at_most=2),
        ]
