"""The cache of generated tables."""

import hashlib
import os
import shutil
import sys
from pathlib import Path

from lakebench import generator
from lakebench.errors import BenchError
from lakebench.generator.table import DeltaTable
from lakebench.iceberg_mirror import remove_mirror


def delta_table(work: Path, files: int) -> DeltaTable:
    """A table of `files` files, as it was generated: with no later commit and no mirror."""
    root = work / f"delta-{files}"
    stamp = root.with_suffix(".stamp")
    fingerprint = _generator_fingerprint()
    if root.exists():
        if not stamp.exists():
            raise BenchError(f"{root} is not from this cache: move it, or choose another --work")
        if stamp.read_text() == fingerprint:
            table = DeltaTable.open(root)
            table.reset()
            remove_mirror(table)
            return table
        shutil.rmtree(root)

    print(f"generating {root}", file=sys.stderr)
    work.mkdir(parents=True, exist_ok=True)
    stamp.write_text("unfinished")
    table = DeltaTable.create(root, files)
    # Otherwise the first fsync that is measured would pay for writing the table.
    os.sync()
    stamp.write_text(fingerprint)
    return table


def _generator_fingerprint() -> str:
    sources = sorted(Path(generator.__file__).parent.glob("*.py"))
    return hashlib.sha256(b"".join(source.read_bytes() for source in sources)).hexdigest()
