"""The generated table in either format, behind what scenarios do with it."""

import re
import shutil
from abc import ABC, abstractmethod
from pathlib import Path

from lakebench import delta_mirror, iceberg_mirror
from lakebench.iceberg_appends import Appender
from lakebench.tables import delta_table, iceberg_table

_STRAY_ID = re.compile(rb'\\"delta\.columnMapping\.id\\":\d+')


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
    def scan(self) -> str:
        """How DuckDB reads our mirror."""

    @abstractmethod
    def set_peers_aside(self, directory: Path) -> str:
        """Makes room for our mirror, and says how DuckDB can then plan a scan of the peer's."""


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

    def scan(self) -> str:
        return f"iceberg_scan({_quoted(self.root / self.ours)})"

    def set_peers_aside(self, directory: Path) -> str:
        return f"iceberg_scan({_quoted(self.root)})"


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

    def scan(self) -> str:
        return f"delta_scan({_quoted(self.root)})"

    def set_peers_aside(self, directory: Path) -> str:
        """DuckDB rejects XTable's schema, for its ids without column mapping, so those go."""
        for file in (self.root / self.peers).rename(directory / self.peers).glob("[0-9]*"):
            file.write_bytes(_STRAY_ID.sub(b"", file.read_bytes()))
        return f"delta_scan({_quoted(directory)})"


Open = type[FromDelta] | type[FromIceberg]


def _quoted(path: Path) -> str:
    return "'" + str(path).replace("'", "''") + "'"
