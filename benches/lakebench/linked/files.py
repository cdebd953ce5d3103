"""The data files of a linked table, and the model of which of their rows are live.

All files are links to one Parquet file. Beyond 100,000, symbolic links to their directory give each
of them further paths.
"""

import os
import random
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from lakebench.generator.data_files import random_uuid
from lakebench.generator.iceberg.schema import with_field_ids
from lakebench.generator.template import parquet_bytes

ROWS = 100
FIRST_DIRECTORY = "data/d000/"

_FILES_PER_DIRECTORY = 100_000
# ext4 allows 65,000 links to a file.
_LINKS_PER_ORIGINAL = 50_000
_TYPES = [pa.int64()] * 10 + [pa.float64()] * 4 + [pa.string()] * 6

Bound = int | float | str


@dataclass(frozen=True)
class Shape:
    files: int
    columns: int = len(_TYPES)
    """The first ten are longs, the next four doubles, and the rest strings."""
    partitions: int = 0
    """By a further column, `day`."""


class LinkedFiles:
    """Paths are relative to the table's directory."""

    def __init__(self, root: Path, shape: Shape, *, with_ids: bool) -> None:
        self.root, self.shape = root, shape
        self.rng = random.Random(f"linked table {shape}")
        values = {pa.int64(): range(ROWS), pa.float64(): [0.0] * ROWS, pa.string(): ["m"] * ROWS}
        types = _TYPES[: shape.columns]
        rows = pa.table({f"c{n}": pa.array(values[kind], kind) for n, kind in enumerate(types)})
        rows = with_field_ids(rows) if with_ids else rows
        self.schema = rows.schema
        self._content = parquet_bytes(rows)
        self.size = len(self._content)
        self._links = 0

        for directory in (FIRST_DIRECTORY, "data/new/"):
            (root / directory).mkdir(parents=True)
        count = min(shape.files, _FILES_PER_DIRECTORY)
        self.first = [self._link(FIRST_DIRECTORY) for _ in range(count)]
        self.aliases = [f"data/d{n:03}/" for n in range(1, shape.files // count)]
        for alias in self.aliases:
            (root / alias).symlink_to(root / FIRST_DIRECTORY)

        self._added: list[str] = []
        self._removed: set[str] = set()
        self.deleted_rows: dict[str, set[int]] = {}

    def __len__(self) -> int:
        return len(self.first) * (1 + len(self.aliases)) + len(self._added) - len(self._removed)

    def add(self) -> str:
        self._added.append(self._link("data/new/"))
        return self._added[-1]

    def remove(self, path: str) -> None:
        self._removed.add(path)
        self.deleted_rows.pop(path, None)

    def delete_row(self, path: str) -> int:
        """Deletes a random row that is still live, and returns its position."""
        deleted = self.deleted_rows.setdefault(path, set())
        position = self.rng.choice([row for row in range(ROWS) if row not in deleted])
        deleted.add(position)
        return position

    def sample(self, count: int) -> list[str]:
        """Random live files of those that the table began with."""
        picked: dict[str, None] = {}
        while len(picked) < count:
            directory = self.rng.choice([FIRST_DIRECTORY, *self.aliases])
            path = self.rng.choice(self.first).replace(FIRST_DIRECTORY, directory)
            if path not in self._removed:
                picked[path] = None
        return list(picked)

    def live_paths(self) -> pa.ChunkedArray:
        first = pa.array(self.first)
        others = (pc.replace_substring(first, FIRST_DIRECTORY, alias) for alias in self.aliases)
        paths = pa.chunked_array([first, *others, pa.array(self._added, pa.string())])
        return paths.filter(pc.invert(pc.is_in(paths, pa.array(self._removed, pa.string()))))

    def draw_bounds(self) -> Iterator[tuple[Bound, Bound]]:
        """For each column, random bounds that enclose its values."""
        for kind in _TYPES[: self.shape.columns]:
            low, high = self.rng.getrandbits(29) + 1, self.rng.getrandbits(29) + ROWS
            if kind == pa.string():
                yield f"a{low:09}", f"z{high:09}"
            else:
                yield (-low, high) if kind == pa.int64() else (-low / 8, high / 8)

    def _link(self, directory: str) -> str:
        original = self.root / f"_original-{self._links // _LINKS_PER_ORIGINAL}"
        if self._links % _LINKS_PER_ORIGINAL == 0:
            original.write_bytes(self._content)
        path = f"{directory}part-{self._links:08}-{random_uuid(self.rng)}.parquet"
        os.link(original, f"{self.root}/{path}")
        self._links += 1
        return path
