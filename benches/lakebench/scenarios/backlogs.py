"""Syncs of many commits at once."""

import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

from lakebench import iceberg_mirror
from lakebench.context import Context
from lakebench.figures import Figure
from lakebench.linked.delta import LinkedDelta
from lakebench.linked.files import Shape
from lakebench.linked.iceberg import LinkedIceberg
from lakebench.linked.tables import Linked
from lakebench.measure import measure, run_once
from lakebench.small_table import SmallTable
from lakebench.tables import scratch
from lakebench.upserted import UpsertedTable


def bytes_read(context: Context, commits: int, files: int) -> list[Figure]:
    """Compares a backlog of each kind of commit with a first sync of its last version."""

    def compare(
        name: str, root: Path, commit: Callable[[], object], count: Callable[[], int]
    ) -> Figure:
        programs = context.programs
        run_once(programs.sync(root, count(), flags=["--rebuild"]))
        for _ in range(commits):
            commit()
        backlog = run_once(programs.sync(root, count(), commits=commits))
        fresh = run_once(programs.sync(root, count(), flags=["--target", f"{root}-{name}"]))
        title = f"{name}: {backlog.read_mib:.0f} MiB in {backlog.seconds:.2f} s / a first sync"
        return Figure(title, backlog.read_mib / fresh.read_mib, "x")

    with scratch(context.work) as directory:
        delta = LinkedDelta(directory / "delta", Shape(files))
        iceberg = LinkedIceberg(directory / "iceberg", Shape(files))
        kinds: list[tuple[str, Linked, Callable[[], None]]] = [
            ("rewrites", delta, partial(delta.rewrite, 10)),
            ("vectors", delta, partial(delta.merge, 50)),
            ("position deletes", iceberg, partial(iceberg.merge, 20)),
        ]
        figures = []
        for name, table, commit in kinds:
            figures.append(compare(name, table.root, commit, partial(len, table.files)))
            table.check()
        upserted = UpsertedTable(directory / "upserted", files=200, rows_per_file=5_000)
        upsert = partial(upserted.upsert, 100)
        figures.append(compare("upserts", upserted.root, upsert, lambda: upserted.files))
        upserted.check(upserted.root)
    return figures


def whole_history(context: Context, short: int, long: int) -> list[Figure]:
    """A first sync with `--history all`."""
    with scratch(context.work) as directory:
        tables = [SmallTable(directory / str(commits)) for commits in (short, long)]
        jobs = []
        for table, commits in zip(tables, (short, long), strict=True):
            for _ in range(commits - 1):
                table.append_file()
            set_aside = partial(_set_mirror_aside, table.root, directory)
            flags = ["--history", "all"]
            jobs.append(context.programs.sync(table.root, commits, set_aside, flags, commits))
        few, many = measure(jobs, context.runs)
        for table in tables:
            iceberg_mirror.check_complete(table)
    return [
        Figure(f"{short:,} commits", few.seconds, "s"),
        Figure(f"{long:,} commits", many.seconds, "s"),
        Figure("their ratio", many.seconds / few.seconds, "x", at_most=15),
    ]


def _set_mirror_aside(root: Path, directory: Path) -> None:
    """ext4 is slow to create a file for some seconds after many were deleted."""
    if (mirror := root / "_iceberg").exists():
        mirror.rename(tempfile.mkdtemp(dir=directory))
