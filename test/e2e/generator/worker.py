"""Calls functions in another process, since XLA ends the process on some programs."""

import multiprocessing
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from typing import Any, Self, TypeVar

Result = TypeVar("Result")


def _start() -> ProcessPoolExecutor:
    # JAX has threads, so it does not survive a fork.
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))


class Worker:
    def __enter__(self) -> Self:
        self._pool = _start()
        return self

    def __exit__(self, *_: object) -> None:
        self._pool.shutdown()

    def call(self, function: Callable[..., Result], *arguments: Any) -> Result:
        """If the process dies, this raises `BrokenProcessPool`, and the next call gets a new one."""
        try:
            return self._pool.submit(function, *arguments).result()
        except BrokenProcessPool:
            self._pool.shutdown()
            self._pool = _start()
            raise
