"""Tables as directories of files."""

import json
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from harness.environment import ROOT

DAMAGE: dict[str, Callable[[bytes], bytes]] = {
    "truncated": lambda content: content[:-7],
    "halved": lambda content: content[: len(content) // 2],
    "garbage": lambda content: b"\xff" * len(content),
    "empty": lambda content: b"",
}


def contents(directory: Path) -> dict[str, bytes]:
    """Every file under a directory, by relative path."""
    files = (path for path in sorted(directory.rglob("*")) if path.is_file())
    return {path.relative_to(directory).as_posix(): path.read_bytes() for path in files}


def copy_table(source: Path, destination: Path) -> Path:
    """Copy a table without its mirrors and Hadoop's hidden checksums."""
    is_iceberg = (source / "metadata/version-hint.text").exists()
    mirrors = ["_iceberg", "_delta_log", "_dv", "dv", "_copies"] if is_iceberg else ["_iceberg"]
    shutil.copytree(source, destination, ignore=shutil.ignore_patterns(*mirrors, ".*.crc"))
    return destination


def copy_fixture(name: str, destination: Path) -> Path:
    return copy_table(ROOT / "fixtures" / name, destination)


def commit_file(table: Path, version: int) -> Path:
    return table / f"_delta_log/{version:020}.json"


def actions(table: Path, version: int, kind: str) -> list[dict[str, Any]]:
    """A Delta commit's actions of one kind, such as `add`."""
    lines = map(json.loads, commit_file(table, version).read_text().splitlines())
    return [line[kind] for line in lines if kind in line]


def expire_log(table: Path) -> None:
    """Remove what precedes the last checkpoint, as log retention does."""
    version = json.loads((table / "_delta_log/_last_checkpoint").read_text())["version"]
    for path in table.glob("_delta_log/0*"):
        if int(path.name[:20]) < version:
            path.unlink()


def replay(table: Path, put: Callable[[str, bytes], None]) -> Iterator[int]:
    """Write a finished Delta table again through `put`, yielding each version once committed."""
    for name, content in contents(table).items():
        if not name.startswith(("_delta_log/", "_iceberg/")) and not name.endswith(".crc"):
            put(name, content)
    for commit in sorted(table.glob(f"_delta_log/{'[0-9]' * 20}.json")):
        put(f"_delta_log/{commit.name}", commit.read_bytes())
        yield int(commit.stem)


def writer_into(directory: Path) -> Callable[[str, bytes], None]:
    """A `put` for `replay` on local disk. Each file appears whole."""

    def put(name: str, content: bytes) -> None:
        path = directory / name
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_name(f".{path.name}.tmp")
        partial.write_bytes(content)
        partial.replace(path)

    return put
