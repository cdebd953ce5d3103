"""What scenarios do with a linked table of either format."""

import shutil
from collections.abc import Callable
from pathlib import Path

from lakebench.jobs import Programs
from lakebench.linked.delta import LinkedDelta
from lakebench.linked.iceberg import LinkedIceberg
from lakebench.measure import Job

Linked = LinkedDelta | LinkedIceberg
LinkedKind = type[LinkedDelta] | type[LinkedIceberg]


def remove_mirrors(table: Linked) -> None:
    for name in {table.ours, table.peers, "_dv"}:
        if (table.root / name).exists():
            shutil.rmtree(table.root / name)


def first_sync(programs: Programs, table: Linked) -> Job:
    return programs.sync(table.root, len(table.files), lambda: remove_mirrors(table))


def next_sync(programs: Programs, table: Linked, commit: Callable[[], None]) -> Job:
    return programs.sync_after(commit, table.root, lambda: len(table.files))


def stored_mib(directory: Path) -> float:
    return sum(file.stat().st_size for file in directory.rglob("*") if file.is_file()) / 2**20
