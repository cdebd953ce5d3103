"""What every scenario is given."""

from dataclasses import dataclass
from pathlib import Path

from lakebench.jobs import Programs


@dataclass(frozen=True)
class Context:
    programs: Programs
    work: Path
    runs: int
