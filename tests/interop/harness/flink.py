"""A local Flink with Iceberg's connector."""

import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from harness.environment import installed


class Flink:
    def __init__(self, process: subprocess.Popen[str]) -> None:
        self.process = process

    def run(self, statement: str) -> None:
        """Wait until a statement of one line has finished."""
        assert self.process.stdout
        print(statement, file=self.process.stdin, flush=True)
        answers = (line.strip() for line in self.process.stdout)
        answer = next((a for a in answers if a.startswith(("done", "failed: "))), "Flink exited")
        if answer != "done":
            raise RuntimeError(f"{answer}, in {statement[:200]}")


@contextmanager
def start_flink(scratch: Path) -> Iterator[Flink]:
    command = ["java", "-Xmx2g", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"]
    command += [
        f"--add-opens=java.base/java.{part}=ALL-UNNAMED" for part in ("util", "lang", "nio")
    ]
    command += ["-cp", f"{installed('flink')}/*", str(Path(__file__).parent / "Flink.java")]
    with (scratch / "flink.log").open("w") as log:
        pipe = subprocess.PIPE
        process = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=log, encoding="utf-8")
    try:
        yield Flink(process)
    finally:
        process.kill()
        process.wait()
