"""The cache of generated tables."""

import hashlib
import os
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from lakebench import delta_mirror, generator, iceberg_mirror
from lakebench.errors import BenchError
from lakebench.generator.iceberg.keyed import create_keyed_table
from lakebench.generator.iceberg.partitioned import create_partitioned_table
from lakebench.generator.table import DeltaTable


def delta_table(work: Path, files: int) -> DeltaTable:
    """A table of `files` files, as it was generated: with no later commit and no mirror."""
    root = work / f"delta-{files}"
    _ensure(root, lambda: DeltaTable.create(root, files))
    table = DeltaTable.open(root)
    table.reset()
    iceberg_mirror.remove_mirror(table)
    return table


def iceberg_table(work: Path, files: int) -> Path:
    """The directory of the same table as Iceberg, with no mirror."""
    root = work / f"iceberg-{files}"
    _ensure(root, lambda: create_partitioned_table(root, files))
    delta_mirror.remove_mirror(root)
    return root


def keyed_table(work: Path, rows: int, files: int, deletes: int) -> Path:
    """The directory of an Iceberg table with equality deletes, with no mirror."""
    root = work / f"keyed-{rows}-{files}-{deletes}"
    _ensure(root, lambda: create_keyed_table(root, rows, files, deletes))
    delta_mirror.remove_mirror(root)
    return root


@contextmanager
def scratch(work: Path) -> Iterator[Path]:
    """A directory on the cache's file system, for tables that are not kept."""
    work.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="scratch-", dir=work) as directory:
        yield Path(directory)


def _ensure(root: Path, create: Callable[[], object]) -> None:
    """Calls `create`, unless `root` holds what the generator would write there."""
    stamp = root.with_suffix(".stamp")
    fingerprint = _fingerprint(root)
    if root.exists():
        if not stamp.exists():
            raise BenchError(f"{root} is not from this cache: move it, or choose another --work")
        if stamp.read_text() == fingerprint:
            return
        shutil.rmtree(root)

    print(f"generating {root}", file=sys.stderr)
    root.parent.mkdir(parents=True, exist_ok=True)
    stamp.write_text("unfinished")
    create()
    # Otherwise the first fsync that is measured would pay for writing the table.
    os.sync()
    stamp.write_text(fingerprint)


def _fingerprint(root: Path) -> str:
    """Covers the generator's code, and `root` because Iceberg's paths are absolute."""
    sources = sorted(Path(generator.__file__).parent.rglob("*.py"))
    code = b"".join(source.read_bytes() for source in sources)
    return hashlib.sha256(code + bytes(root.resolve())).hexdigest()
