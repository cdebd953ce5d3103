"""What the README's install commands and scripts/install rely on."""

import json
import os
import signal
import subprocess
from pathlib import Path

import pytest

from harness.environment import ROOT
from harness.process import wait_until

# Records each run, then holds the install open until the test creates the file `proceed`.
FAKE_NPM = """#!/bin/sh
cd "$XDG_CACHE_HOME"
mkdir -p "$3"
echo "$3" >>runs
until [ -e proceed ]; do sleep 0.05; done
"""


def test_only_one_package_has_a_binary():
    """`cargo install --git URL` looks at every package in the repository, and fails on two."""
    manifests = []
    for directory, subdirectories, files in os.walk(ROOT):
        subdirectories[:] = [name for name in subdirectories if name != "target" and name[0] != "."]
        if "Cargo.toml" in files:
            manifests.append(Path(directory, "Cargo.toml"))

    with_binaries = set()
    for manifest in manifests:
        command = ["cargo", "metadata", "--no-deps", "--format-version=1", "--manifest-path"]
        for package in json.loads(subprocess.check_output([*command, manifest]))["packages"]:
            if any("bin" in target["kind"] for target in package["targets"]):
                with_binaries.add(package["name"])

    assert len(manifests) > 1
    assert with_binaries == {"lakemirror"}


@pytest.fixture
def start_install(tmp_path):
    """Starts `scripts/install azurite` with a fake npm, and waits until it prints a message."""
    npm = tmp_path / "bin/npm"
    npm.parent.mkdir()
    npm.write_text(FAKE_NPM)
    npm.chmod(0o755)
    env = os.environ | {
        "XDG_CACHE_HOME": str(tmp_path),
        "PATH": f"{npm.parent}{os.pathsep}{os.environ['PATH']}",
    }
    processes = []

    def start(message):
        log = tmp_path / f"{len(processes)}.log"
        with log.open("w") as output:
            command = [ROOT / "scripts/install", "azurite"]
            processes.append(
                subprocess.Popen(command, env=env, stdout=output, stderr=output, process_group=0)
            )
        wait_until(lambda: message in log.read_text(), f"the install to print {message!r}")
        return processes[-1]

    yield start
    (tmp_path / "proceed").touch()
    for process in processes:
        process.wait(timeout=30)


def test_a_second_install_waits_for_the_first(start_install, tmp_path):
    first = start_install("installing")
    second = start_install("waiting for another install")

    (tmp_path / "proceed").touch()

    assert (first.wait(timeout=30), second.wait(timeout=30)) == (0, 0)
    assert len((tmp_path / "runs").read_text().splitlines()) == 1


def test_a_killed_install_is_done_again(start_install, tmp_path):
    first = start_install("installing")
    wait_until((tmp_path / "runs").exists, "npm to start")
    second = start_install("waiting for another install")

    os.killpg(first.pid, signal.SIGKILL)
    (tmp_path / "proceed").touch()

    assert second.wait(timeout=30) == 0
    assert len((tmp_path / "runs").read_text().splitlines()) == 2
