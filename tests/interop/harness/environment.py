"""Where the project and the installed tools are."""

import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]


def installed(part: str) -> Path:
    """The place of a part of the test environment, which scripts/install fetches if need be."""
    command = [str(ROOT / "scripts/install"), part]
    return Path(subprocess.check_output(command, text=True).strip())
