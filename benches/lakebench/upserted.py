"""An Iceberg table that is fed as Flink feeds one: by upserts of random keys."""

import random
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
from deltalake import DeltaTable, QueryBuilder

from harness.handwritten import field_with_id
from lakebench.errors import BenchError
from lakebench.generator.iceberg.deletes import (
    write_equality_deletes,
    write_position_deletes,
    write_rows,
)
from lakebench.generator.iceberg.writer import TableWriter

_SCHEMA = pa.schema([field_with_id("id", pa.int64(), 1)])
_KEY_BITS = 52


class UpsertedTable:
    """A new table in `root`. Its files have no bounds, as if their keys were spread evenly."""

    def __init__(self, root: Path, files: int, rows_per_file: int) -> None:
        self.root, self.files = root, files
        self._rng = random.Random("upserted table")
        self._writer = TableWriter(root, self._rng, _SCHEMA)
        self._holders: dict[int, str] = {}
        """The data file with each key's live row."""
        described = []
        for _ in range(files):
            keys = [self._rng.getrandbits(_KEY_BITS) for _ in range(rows_per_file)]
            described.append(write_rows(self._writer, _rows(keys)))
            self._holders |= dict.fromkeys(keys, str(described[-1]["file_path"]))
        self._keys = list(self._holders)
        self._writer.commit("append", [described])

    def sample_keys(self, count: int) -> list[int]:
        return self._rng.sample(self._keys, count)

    def holders_of(self, keys: list[int]) -> set[str]:
        return {self._holders[key] for key in keys}

    def upsert(self, count: int) -> None:
        self.upsert_keys(self.sample_keys(count))

    def upsert_keys(self, keys: list[int]) -> None:
        """Writes these keys again, the first of them twice."""
        data = write_rows(self._writer, _rows([*keys, keys[0]]))
        deletes = [
            write_equality_deletes(self._writer, _rows(keys)),
            write_position_deletes(self._writer, [(data["file_path"], 0)]),
        ]
        self._writer.commit("overwrite", [[data], deletes])
        self._holders |= dict.fromkeys(keys, str(data["file_path"]))
        self.files += 1

    def delete_among_strangers(self, count: int) -> None:
        """Deletes `count` keys in files of a million. The table has 100 of each file's keys."""
        deletes = []
        for _ in range(count // 1_000_000):
            own = [self._keys.pop() for _ in range(100)]
            draws = pc.random(1_000_000 - len(own), initializer=self._rng.getrandbits(31))
            strangers = pc.floor(pc.multiply(draws, -(2.0**_KEY_BITS))).cast(pa.int64())
            keys = pa.concat_tables([_rows(own), _rows(strangers)])
            deletes.append(write_equality_deletes(self._writer, keys))
        self._writer.commit("delete", [deletes])

    def check(self, mirror: Path | str, options: dict[str, str] | None = None) -> None:
        """Fails unless delta-rs finds each live key once in the mirror."""
        query = QueryBuilder().register("mirror", DeltaTable(mirror, storage_options=options))
        found = pa.table(query.execute("SELECT id FROM mirror").read_all())["id"]
        if sorted(found.to_pylist()) != sorted(self._keys):
            raise BenchError(
                f"the mirror's {len(found)} rows are not the table's {len(self._keys)}"
            )


def _rows(keys: list[int] | pa.Array) -> pa.Table:
    return pa.table([keys], schema=_SCHEMA)
