"""A child process for an engine that can crash, or that leaves itself unsound after an error."""

import multiprocessing
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from typing import Any, TypeVar

T = TypeVar("T")


class Child:
    """A crash raises like any other failure. The next call then gets a new process."""

    def __init__(self, *fatal_errors: type[Exception]) -> None:
        self._fatal_errors: tuple[type[Exception], ...] = (BrokenProcessPool, *fatal_errors)
        self._pool: ProcessPoolExecutor | None = None

    def call(self, function: Callable[..., T], *arguments: Any) -> T:
        if not self._pool:
            self._pool = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
        try:
            return self._pool.submit(function, *arguments).result()
        except self._fatal_errors:
            self._pool.shutdown(wait=False)
            self._pool = None
            raise
