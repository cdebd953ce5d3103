"""Child processes that end with the test, and waiting for what they do."""

import socket
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import requests


def free_port() -> int:
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return int(listener.getsockname()[1])


def wait_until(condition: Callable[[], object], what: str, seconds: float = 30) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {seconds} s for {what}")
        time.sleep(0.05)


@contextmanager
def serving(
    command: Sequence[str], ready_url: str, log: Path, env: Mapping[str, str] | None = None
) -> Iterator[None]:
    """Run a server, from the moment that `ready_url` answers until the block ends."""

    def is_ready() -> bool:
        if server.poll() is not None:
            raise RuntimeError(f"{command[0]} exited with {server.returncode}:\n{log.read_text()}")
        try:
            return requests.get(ready_url, timeout=5).ok
        except requests.RequestException:
            return False

    with log.open("w") as output:
        server = subprocess.Popen(command, stdout=output, stderr=subprocess.STDOUT, env=env)
    try:
        wait_until(is_ready, ready_url, seconds=120)
        yield
    finally:
        server.kill()
        server.wait()
