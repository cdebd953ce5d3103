"""Mirrors that a release wrote, as fixtures/make_released.py stores them."""

import fcntl
import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from harness.environment import ROOT
from harness.iceberg_metadata import head

RELEASES = ROOT / "fixtures/released"

WORKSPACE = Path("/tmp/lakemirror-released")
"""A mirror holds absolute paths and restarts if it is moved, so it is tested where it was made."""

TABLE = WORKSPACE / "table"


@contextmanager
def workspace() -> Iterator[None]:
    """Give this process an empty `WORKSPACE` for the length of a block. Others wait for it."""
    with WORKSPACE.with_suffix(".lock").open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        shutil.rmtree(WORKSPACE, ignore_errors=True)
        WORKSPACE.mkdir(mode=0o700)
        try:
            yield
        finally:
            shutil.rmtree(WORKSPACE)


def stored_state(mirror: Path) -> dict[str, Any]:
    """The state in the newest version of a mirror of either format."""
    if commits := sorted(mirror.glob(f"_delta_log/{'[0-9]' * 20}.json")):
        lines = map(json.loads, commits[-1].read_text().splitlines())
        domains = (line["domainMetadata"] for line in lines if "domainMetadata" in line)
        (text,) = (d["configuration"] for d in domains if d["domain"] == "lakemirror")
    else:
        text = head(mirror)["properties"]["lakemirror.state"]
    state: dict[str, Any] = json.loads(text)
    return state
