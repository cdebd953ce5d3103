"""A sync runs out of space at each of its writes.

The disk is a small tmpfs in a private mount namespace, where this file runs as a program.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from durability.places import Directory
from durability.tables import DIRECTIONS, with_repair_too
from harness.cli import Lakemirror

PAGE = os.sysconf("SC_PAGE_SIZE")


@with_repair_too
def test_a_full_disk(direction, tmp_path, unshare):
    command = ["unshare", "-rm", sys.executable, __file__, direction, tmp_path]
    env = os.environ | {"PYTHONPATH": str(Path(__file__).parents[1])}

    done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=120)

    assert done.returncode == 0, done.stdout + done.stderr
    statuses = done.stdout.split()
    assert statuses[:2] == ["failed", "failed"]
    assert statuses[-1] == "synced"


def sync_with_ever_more_room(direction, scratch):
    """Prints the status of each sync, until one has room enough."""
    disk = scratch / "disk"
    disk.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={1024 * PAGE}", "tmpfs", disk], check=True)
    table = DIRECTIONS[direction](Lakemirror.find(), Directory(disk / "table"), scratch / "log")
    table.append()
    table.sync()
    table.change_once()
    saved, ballast = shutil.copytree(table.place.path, scratch / "saved"), disk / "ballast"

    for pages in range(64):
        shutil.rmtree(table.place.path)
        shutil.copytree(saved, table.place.path)
        ballast.write_bytes(bytes(shutil.disk_usage(disk).free - pages * PAGE))
        status = table.try_sync()
        print(status, flush=True)
        held = table.held()
        assert status == "failed" or held == table.newest
        ballast.unlink()
        table.assert_next_sync_completes()
        table.assert_source_is_intact()
        if status != "failed":
            return


if __name__ == "__main__":
    sync_with_ever_more_room(sys.argv[1], Path(sys.argv[2]))
