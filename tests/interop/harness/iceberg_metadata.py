"""Look inside an Iceberg mirror on local disk."""

import json
from pathlib import Path
from typing import Any

from pyiceberg.manifest import DataFile
from pyiceberg.table import StaticTable


def head(mirror: Path) -> dict[str, Any]:
    """The metadata file that the version hint names."""
    version = (mirror / "metadata/version-hint.text").read_text()
    metadata: dict[str, Any] = json.loads(
        (mirror / f"metadata/v{version}.metadata.json").read_text()
    )
    return metadata


def snapshots(mirror: Path) -> dict[int, dict[str, Any]]:
    """The snapshots, oldest first, by the Delta version that each mirrors."""
    ordered = sorted(head(mirror)["snapshots"], key=lambda snapshot: snapshot["sequence-number"])
    by_version = {int(s["summary"]["lakemirror.position"]): s for s in ordered}
    assert len(by_version) == len(ordered), "a version has two snapshots"
    return by_version


def delete_files(mirror: Path) -> list[DataFile]:
    """The delete files that apply to the current snapshot."""
    tasks = StaticTable.from_metadata(str(mirror)).scan().plan_files()
    return [file for task in tasks for file in task.delete_files]
