"""A table that crashes DuckDB must not take the tests with it."""

import multiprocessing
import os
import signal
from concurrent.futures.process import BrokenProcessPool

import pytest

from harness.duckdb_session import DuckDBSession


def test_a_crash_fails_one_query():
    others = set(multiprocessing.active_children())
    session = DuckDBSession()
    session.query("SELECT 1")
    (child,) = set(multiprocessing.active_children()) - others

    os.kill(child.pid, signal.SIGKILL)

    with pytest.raises(BrokenProcessPool):
        session.query("SELECT 2")
    assert session.query("SELECT 3 n").to_pylist() == [{"n": 3}]
