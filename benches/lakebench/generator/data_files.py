"""Puts data files on disk, and describes them as `add` actions."""

import errno
import os
import random
import uuid
from collections.abc import Callable, Sequence
from pathlib import Path

import pyarrow as pa

from lakebench.generator.checkpoint import STRING_MAP
from lakebench.generator.columns import DAY_MS, PARTITION_COLUMN, START_MS, partition_value
from lakebench.generator.stats import stats_json
from lakebench.generator.template import Template


class DataFiles:
    """Writes each template once, and makes its further copies hard links."""

    def __init__(self, root: Path, templates: Sequence[Template]) -> None:
        self._root = root
        self._templates = templates
        self._originals: dict[int, str] = {}

    def place(
        self, rng: random.Random, count: int, file_name: Callable[[random.Random], str]
    ) -> tuple[list[int], list[str]]:
        """Creates `count` files, spread evenly over the templates, in shuffled order.

        Returns the index of each one's template, and its path from the root.
        """
        picks = [index % len(self._templates) for index in range(count)]
        rng.shuffle(picks)
        paths = []
        for pick in picks:
            template = self._templates[pick]
            path = f"{PARTITION_COLUMN}={partition_value(template.partition)}/{file_name(rng)}"
            self._copy(template, f"{self._root}/{path}")
            paths.append(path)
        return picks, paths

    def create(self, rng: random.Random, count: int) -> pa.RecordBatch:
        """Places `count` files under Spark's names, and returns their `add` actions."""
        picks, paths = self.place(rng, count, _file_name)
        chosen = [self._templates[pick] for pick in picks]
        days = [partition_value(template.partition) for template in chosen]
        return pa.record_batch(
            {
                "path": paths,
                "partitionValues": pa.array([{PARTITION_COLUMN: day} for day in days], STRING_MAP),
                "size": [len(template.content) for template in chosen],
                "modificationTime": [
                    START_MS + (template.partition + 1) * DAY_MS + rng.randrange(DAY_MS)
                    for template in chosen
                ],
                "stats": stats_json(rng, self._templates, pa.array(picks)),
            }
        )

    def _copy(self, template: Template, path: str) -> None:
        if original := self._originals.get(template.number):
            try:
                os.link(original, path)
                return
            except OSError as error:
                # An inode takes only so many links: go on with a fresh one.
                if error.errno != errno.EMLINK:
                    raise
        Path(path).parent.mkdir(exist_ok=True)
        Path(path).write_bytes(template.content)
        self._originals[template.number] = path


def random_uuid(rng: random.Random) -> str:
    return str(uuid.UUID(int=rng.getrandbits(128), version=4))


def _file_name(rng: random.Random) -> str:
    return f"part-{rng.randrange(200):05}-{random_uuid(rng)}.c000.snappy.parquet"
