"""Fixtures for the tests of running lakemirror over a whole lake."""

import itertools
import subprocess

import pytest

pytest.register_assert_rewrite("lakes")

from azurite import start_azurite
from lakes import Service


@pytest.fixture(scope="session")
def azurite(tmp_path_factory):
    with start_azurite(tmp_path_factory.mktemp("azurite")) as store:
        yield store


@pytest.fixture
def watch(lakemirror, tmp_path_factory):
    """Start `watch --json`, or `serve`, with these arguments. It is killed when the test ends."""
    scratch, numbers, processes = tmp_path_factory.mktemp("watch"), itertools.count(), []

    def start(*arguments, verb="watch", program=lakemirror):
        number = next(numbers)
        output, log = scratch / f"{number}.out", scratch / f"{number}.log"
        command = program._command(verb, "--json", *arguments)
        with output.open("w") as stdout, log.open("w") as stderr:
            process = subprocess.Popen(command, env=lakemirror._env(), stdout=stdout, stderr=stderr)
        processes.append(process)
        return Service(process, output, log)

    yield start
    for process in processes:
        process.kill()
        process.wait()
