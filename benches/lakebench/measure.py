"""Time, peak memory, and bytes read and written, of whole processes."""

import os
import shlex
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from lakebench.errors import BenchError

_LAUNCHER = Path(__file__).with_name("launch.py")


@dataclass(frozen=True)
class Earlier:
    """Another build of lakemirror, and the median seconds of each job by ours and by it."""

    binary: Path
    seconds: list[tuple[float, float]] = field(default_factory=list)


@dataclass(frozen=True)
class Job:
    """A command, with what must happen before each run and the check of each run's stdout.

    A command that times itself has `own_seconds`, which finds that time in its stdout.
    With `earlier`, `measure` also runs the command with that build in place of its program.
    """

    command: Sequence[str | Path]
    check: Callable[[str], None]
    prepare: Callable[[], None] = lambda: None
    own_seconds: Callable[[str], float] | None = None
    earlier: Earlier | None = None


@dataclass(frozen=True)
class Cost:
    seconds: float
    peak_mib: float
    slowest_seconds: float
    cpu_seconds: float
    read_mib: float
    """This and `written_mib` are counted on Linux only."""
    written_mib: float


def measure(jobs: Sequence[Job], runs: int) -> list[Cost]:
    """Each job's median time and highest peak RSS over `runs` runs, after one to warm the caches.

    The jobs take turns, so that a busy spell of the machine falls on all of them.
    """
    for job in jobs:
        run_once(job)
    ours: list[list[Cost]] = [[] for _ in jobs]
    earliers: list[list[Cost]] = [[] for _ in jobs]
    for run in range(runs):
        for job, our_costs, earlier_costs in zip(jobs, ours, earliers, strict=True):
            turns = [(job, our_costs)]
            if job.earlier:
                twin = replace(job, command=[job.earlier.binary, *job.command[1:]])
                # The build that runs second finds warmer caches, so the order alternates.
                turns.insert(run % 2, (twin, earlier_costs))
            for each, costs in turns:
                costs.append(run_once(each))
    for job, our_costs, earlier_costs in zip(jobs, ours, earliers, strict=True):
        if job.earlier:
            pair = (_summary(our_costs).seconds, _summary(earlier_costs).seconds)
            job.earlier.seconds.append(pair)
    return [_summary(costs) for costs in ours]


def _summary(costs: Sequence[Cost]) -> Cost:
    return Cost(
        statistics.median(cost.seconds for cost in costs),
        max(cost.peak_mib for cost in costs),
        max(cost.seconds for cost in costs),
        statistics.median(cost.cpu_seconds for cost in costs),
        statistics.mean(cost.read_mib for cost in costs),
        statistics.mean(cost.written_mib for cost in costs),
    )


def run_once(job: Job) -> Cost:
    job.prepare()
    # Otherwise the job's first fsync would pay for what was written or deleted before it.
    os.sync()
    command = [str(word) for word in job.command]
    with tempfile.NamedTemporaryFile("r") as report:
        launcher = subprocess.run(
            [sys.executable, "-I", "-S", _LAUNCHER, report.name, *command],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            check=False,
        )
        if launcher.returncode != 0:
            raise BenchError(f"could not start {command[0]}:\n{launcher.stderr}")
        status, seconds, cpu_seconds, *sizes = report.read().split()
    if status != "0":
        output = launcher.stdout + launcher.stderr
        raise BenchError(f"{shlex.join(command)} exited with {status}:\n{output}")
    job.check(launcher.stdout)
    elapsed = job.own_seconds(launcher.stdout) if job.own_seconds else float(seconds)
    peak_mib, read_mib, written_mib = (int(size) / 2**20 for size in sizes)
    return Cost(elapsed, peak_mib, elapsed, float(cpu_seconds), read_mib, written_mib)
