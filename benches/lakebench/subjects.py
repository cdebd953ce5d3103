"""The generated table in either format, behind what scenarios do with it."""

import shutil
from abc import ABC, abstractmethod
from pathlib import Path

from lakebench import delta_mirror, iceberg_mirror
from lakebench.iceberg_appends import Appender
from lakebench.tables import delta_table, iceberg_table


class Subject(ABC):
    """A table as it was generated, with no later commit and no mirror."""

    format: str
    # The directories, below the table's, of its own metadata, our mirror's and a peer's.
    own: str
    ours: str
    peers: str

    def __init__(self, root: Path, files: int) -> None:
        self.root, self.files = root, files
        self.remove_mirrors()

    def remove_mirrors(self) -> None:
        for name in {self.ours, self.peers}:
            self.remove(name)

    def remove(self, name: str) -> None:
        if (self.root / name).exists():
            shutil.rmtree(self.root / name)

    @abstractmethod
    def append(self, commits: int = 1) -> None:
        """Each commit adds one file."""

    @abstractmethod
    def check(self, *, peers: bool = False) -> None:
        """Fails unless our mirror, or the peer's, holds each live file once, with statistics."""

    @abstractmethod
    def scan(self, *, peers: bool = False) -> str:
        """How DuckDB reads that mirror."""


class FromDelta(Subject):
    format, own, ours, peers = "delta", "_delta_log", "_iceberg", "metadata"

    def __init__(self, work: Path, files: int) -> None:
        self.table = delta_table(work, files)
        super().__init__(self.table.root, files)

    def append(self, commits: int = 1) -> None:
        for _ in range(commits):
            self.table.append_file()
        self.files += commits

    def check(self, *, peers: bool = False) -> None:
        iceberg_mirror.check_complete(self.table, self.root if peers else None)

    def scan(self, *, peers: bool = False) -> str:
        return f"iceberg_scan({_quoted(self.root if peers else self.root / self.ours)})"


class FromIceberg(Subject):
    format, own, ours, peers = "iceberg", "metadata", "_delta_log", "_delta_log"

    def __init__(self, work: Path, files: int) -> None:
        super().__init__(iceberg_table(work, files), files)
        self._appender = Appender(self.root)

    def append(self, commits: int = 1) -> None:
        self._appender.append(commits)
        self.files += commits

    def check(self, *, peers: bool = False) -> None:
        delta_mirror.check_complete(self.root)

    def scan(self, *, peers: bool = False) -> str:
        return f"delta_scan({_quoted(self.root)})"


Open = type[FromDelta] | type[FromIceberg]


def _quoted(path: Path) -> str:
    return "'" + str(path).replace("'", "''") + "'"
