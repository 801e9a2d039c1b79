"""A Dask client, of a scheduler that is given or of a cluster on this machine."""

from __future__ import annotations

import logging
import signal
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from dask.system import CPU_COUNT
from distributed import Client, LocalCluster

from gpuplan.models.reading import InputError

_CONNECT_SECONDS = 15


@contextmanager
def dask_client(scheduler: str | None, workers: int | None, runs: int) -> Iterator[Client]:
    """With no `scheduler`, it starts local workers, and never more than there are runs."""
    with ExitStack() as stack:
        address = scheduler or stack.enter_context(_local_cluster(min(workers or CPU_COUNT, runs)))
        try:
            client = stack.enter_context(Client(address, timeout=_CONNECT_SECONDS, set_as_default=False))
        except (OSError, ValueError):
            raise InputError(f"no Dask scheduler answers at {scheduler}; start one with `dask scheduler`") from None
        yield client


def _local_cluster(workers: int) -> LocalCluster:
    """One thread a process: a run holds the GIL, and two Pyomo solves cannot share a process."""
    with _deaf_to_interrupts():
        return LocalCluster(
            n_workers=workers,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
            silence_logs=logging.CRITICAL,
        )


@contextmanager
def _deaf_to_interrupts() -> Iterator[None]:
    """Workers inherit this, so that Ctrl-C has the command close them, and not each print a traceback."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    before = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, before)
