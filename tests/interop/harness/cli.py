"""Run the lakemirror binary, and hold it to its contract of statuses and exit codes."""

import json
import os
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from harness.environment import ROOT
from harness.process import wait_until
from harness.writer_rules import check_mirror

EXIT_CODES = {"synced": 0, "up-to-date": 0, "planned": 0, "failed": 1, "refused": 3}
EXIT_CODES |= {"verified": 0, "behind": 0, "differs": 4}
FURTHER_READERS = {"trino", "clickhouse", "polars"}
"""The readers that are tested, but are not among the defaults of `--readers`."""


class Report(dict[str, Any]):
    """One table's JSON result."""

    @property
    def mirror(self) -> Path:
        """The directory of a mirror on local disk."""
        return Path(unquote(self["mirror"].removeprefix("file://")))

    @property
    def codes(self) -> set[str]:
        """Of the findings about a session in UTC, but for those only about `FURTHER_READERS`."""
        return {finding["code"] for finding in self.usual_findings}

    @property
    def usual_findings(self) -> list[dict[str, Any]]:
        return [
            finding
            for finding in self["findings"]
            if finding.get("condition") != "time-zone"
            and (not finding["readers"] or set(finding["readers"]) - FURTHER_READERS)
        ]

    @property
    def copies(self) -> list[Path]:
        """The copies that lie in a mirror on local disk, whether or not a version has them."""
        return sorted(self.mirror.glob("_copies/*.parquet"))

    def check_writer_rules(self) -> None:
        if self["mirror"].startswith("file://"):
            check_mirror(self.mirror, self["format"])

    def finding(self, code: str) -> dict[str, Any]:
        found: list[dict[str, Any]] = [f for f in self["findings"] if f["code"] == code]
        assert found, f"no finding {code} in {self}"
        return found[0]

    def difference(self, aspect: str) -> dict[str, Any]:
        found: list[dict[str, Any]] = [d for d in self["differences"] if d["aspect"] == aspect]
        assert found, f"no difference in {aspect} in {self}"
        return found[0]

    def refusal(self) -> str:
        """The messages and remedies of the findings that no reader could overcome."""
        found = [f for f in self["findings"] if f["effect"] == "untranslatable"]
        assert found, f"nothing is untranslatable in {self}"
        return "\n".join(f"{f['message']}\n{f['remedy']}" for f in found)


@dataclass(frozen=True)
class Watcher:
    process: subprocess.Popen[bytes]
    output: Path

    def reports(self) -> list[Report]:
        """The complete lines printed so far."""
        return [Report(json.loads(line)) for line in self.output.read_text().split("\n")[:-1]]

    def wait_for(self, status: str, position: str | None = None) -> None:
        """Wait until the latest result has this status, and this position if one is given."""

        def reported() -> bool:
            assert self.process.poll() is None, "watch exited"
            return any(
                report["status"] == status and position in (None, report.get("position"))
                for report in self.reports()[-1:]
            )

        wait_until(reported, f"watch to report {status} at position {position}")

    def stop(self) -> int:
        """Send SIGTERM, and return the exit code."""
        self.process.terminate()
        return self.process.wait(timeout=30)


@dataclass(frozen=True)
class Lakemirror:
    binary: Path
    env: Mapping[str, str] = field(default_factory=dict)

    @staticmethod
    def find() -> "Lakemirror":
        """The binary that LAKEMIRROR_BIN names, else this tree's debug build."""
        target = ROOT / os.environ.get("CARGO_TARGET_DIR", "target")
        binary = Path(os.environ.get("LAKEMIRROR_BIN", target / "debug/lakemirror"))
        if not binary.is_file():
            raise FileNotFoundError(f"{binary}: run `cargo build`, or set LAKEMIRROR_BIN")
        return Lakemirror(binary.resolve())

    def with_env(self, env: Mapping[str, str]) -> "Lakemirror":
        return Lakemirror(self.binary, {**self.env, **env})

    def run(self, *arguments: object) -> subprocess.CompletedProcess[str]:
        command = self._command(*arguments)
        return subprocess.run(command, env=self._env(), capture_output=True, text=True, timeout=60)

    def sync(self, source: Path | str, *flags: object, expect: str = "synced") -> Report:
        """Sync one table, and assert that the status and the exit code are those of `expect`."""
        report = self._report("sync", source, flags, expect)
        if expect == "synced":
            report.check_writer_rules()
        return report

    def verify(self, source: Path | str, *flags: object, expect: str = "verified") -> Report:
        """The same, for a verification."""
        return self._report("verify", source, flags, expect)

    def _report(self, verb: str, source: object, flags: tuple[object, ...], expect: str) -> Report:
        done = self.run(verb, source, "--json", *flags)
        output = f"exit code {done.returncode}\n{done.stdout}{done.stderr}"
        assert done.stdout, output
        report = Report(json.loads(done.stdout))
        assert (report["status"], done.returncode) == (expect, EXIT_CODES[expect]), output
        return report

    @contextmanager
    def watch(self, source: Path | str, *flags: object, output: Path) -> Iterator[Watcher]:
        """Run `watch --json` for the length of a block. Its results go to the file `output`."""
        command = self._command("watch", source, "--json", *flags)
        with output.open("w") as stdout:
            process = subprocess.Popen(command, env=self._env(), stdout=stdout)
        try:
            yield Watcher(process, output)
        finally:
            process.kill()
            process.wait()

    def _command(self, *arguments: object) -> list[str]:
        return [str(argument) for argument in (self.binary, *arguments)]

    def _env(self) -> dict[str, str]:
        """Without the developer's own cloud settings, so that no test reaches a real account."""
        clouds = ("AWS_", "SNOWFLAKE_")
        inherited = {key: value for key, value in os.environ.items() if not key.startswith(clouds)}
        return {**inherited, "AWS_EC2_METADATA_DISABLED": "true", **self.env}


def repeated(flag: str, options: Mapping[str, str]) -> list[str]:
    """`flag KEY=VALUE` for each option."""
    return [word for key, value in options.items() for word in (flag, f"{key}={value}")]
