"""A process of the service's own, in which functions are called. Pebble starts it, talks to it and ends it."""

from __future__ import annotations

import asyncio
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable
from concurrent.futures import BrokenExecutor
from typing import TypeVar

import pebble

from gpuplan.api.service import logs

T = TypeVar("T")

# The processes ignore SIGTERM, so there is nothing to wait for before SIGKILL.
pebble.CONSTS.term_timeout = 0


class Lost(Exception):
    """The process died."""


class Process:
    """Takes one call at a time. After `Lost` or `TimeoutError`, close it and make another.

    It is a pool of one. The workers of a larger pool share a pipe and its lock, so one that is killed while it
    writes would hold up the rest.
    """

    def __init__(self) -> None:
        # Keeps the working directory's files from shadowing modules while the process starts.
        os.environ["PYTHONSAFEPATH"] = "1"
        # After a `kill -9`, Python's tracker of semaphores would write a line that is not JSON into the log.
        os.environ.setdefault("PYTHONWARNINGS", "ignore:resource_tracker")
        self._pool = pebble.ProcessPool(1, initializer=_settle_in, context=multiprocessing.get_context("spawn"))

    @property
    def alive(self) -> bool:
        """Whether it can take a call. Asking starts it."""
        return self._pool.active

    async def call(self, seconds: float, function: Callable[..., T], *arguments: object) -> T:
        """What the function returns or raises there. The seconds count from now, as a hung process never begins."""
        if not self.alive:
            raise Lost
        try:
            return await asyncio.wait_for(asyncio.wrap_future(self._pool.schedule(function, arguments)), seconds)
        except (pebble.ProcessExpired, BrokenExecutor):
            raise Lost from None

    def stop(self) -> None:
        """It takes no more calls."""
        self._pool.stop()

    async def close(self) -> None:
        """Kills the process, whatever it is doing."""
        self.stop()
        await asyncio.to_thread(self._pool.join)


def _settle_in() -> None:
    """Runs first in the new process."""
    # A service manager signals every process at once, and the plans in hand should still be finished.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    threading.Thread(target=_end_with_the_server, daemon=True).start()
    logs.configure()
    # Solvers print to descriptor 1, where the server announces its address.
    os.dup2(2, 1)


def _end_with_the_server() -> None:
    if server := multiprocessing.parent_process():
        server.join()
        os._exit(0)
