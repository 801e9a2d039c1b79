"""Forecasts, made in one process of their own at the lowest priority, so that none delays an epoch."""

from __future__ import annotations

import asyncio
import multiprocessing
import os
import signal
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

from pebble import ProcessExpired, ProcessPool

from gpuplan.api.service import forecasting, logs
from gpuplan.api.service.errors import Error, Refusal, unavailable
from gpuplan.api.store.clusters import Cluster
from gpuplan.models.schema.forecast import BudgetForecast, Forecast, JobForecast

T = TypeVar("T")
_LONGEST_SECONDS = 110.0
_REST = 4
"""Unless somebody waits for it, a cluster's next forecast begins after this many times what the last one took."""


@dataclass(frozen=True)
class Made:
    """The forecast of one epoch of a cluster."""

    epoch: int
    document: bytes
    seconds: float
    finished: float
    """On the monotonic clock."""

    @cached_property
    def forecast(self) -> Forecast:
        """The document, read."""
        return Forecast.model_validate_json(self.document)

    @cached_property
    def jobs(self) -> dict[str, JobForecast]:
        """By id."""
        return {job.job: job for job in self.forecast.jobs}

    @cached_property
    def budgets(self) -> dict[str, BudgetForecast]:
        """By id."""
        return {budget.id: budget for budget in self.forecast.budgets}


class Forecaster:
    """Makes forecasts when they are asked for, and keeps each cluster's newest. The process starts with the first."""

    def __init__(self, database_address: str, queue: int) -> None:
        self._address = database_address
        self._places = 1 + queue
        self._taken = 0
        self._pool: ProcessPool | None = None
        self._newest: dict[int, Made] = {}
        self._under_way: dict[int, asyncio.Task[Made | Refusal]] = {}

    def close(self) -> None:
        """End the process, and whatever forecast it is making."""
        for task in self._under_way.values():
            task.cancel()
        if self._pool is not None:
            self._pool.stop()  # type: ignore[no-untyped-call]
            self._pool.join()

    def forget(self, cluster: Cluster) -> None:
        """For a cluster that has been deleted."""
        self._newest.pop(cluster.id, None)

    async def of_snapshot(self, body: bytes, horizon: float) -> bytes:
        """The forecast as JSON."""
        answer = await self._call(forecasting.of_snapshot, body, horizon)
        if isinstance(answer, Error):
            raise Refusal(422, answer.message, answer.faults)
        return answer

    async def of_trial(self, name: str, snapshot: bytes, plan: bytes) -> Forecast | None:
        """The forecast of a dry run, helped by the cluster's history. None if it cannot be had just now."""
        with suppress(Refusal):
            if answer := await self._call(forecasting.of_cluster, self._address, name, (snapshot, plan)):
                return Forecast.model_validate_json(answer[1])
        return None

    async def of_cluster(self, cluster: Cluster) -> Made:
        """The forecast of the cluster's last epoch or of a later one, however long it takes."""
        while (made := self._newest.get(cluster.id)) is None or made.epoch < cluster.last_epoch:
            outcome = await asyncio.shield(self._begin(cluster))
            if isinstance(outcome, Refusal):
                raise outcome
        return made

    async def newest(self, cluster: Cluster, patience: float = 0.0) -> Made | None:
        """The newest forecast that is ready within `patience` seconds, which may be an earlier epoch's."""
        made = self._newest.get(cluster.id)
        if made is not None and made.epoch >= cluster.last_epoch:
            return made
        if made is None or made.seconds < patience:
            await asyncio.wait([self._begin(cluster)], timeout=patience)
        elif time.monotonic() > made.finished + _REST * made.seconds:
            self._begin(cluster)
        return self._newest.get(cluster.id)

    def _begin(self, cluster: Cluster) -> asyncio.Task[Made | Refusal]:
        """Callers who ask at the same time share one forecast."""
        if cluster.id not in self._under_way:
            self._under_way[cluster.id] = asyncio.create_task(self._make(cluster))
        return self._under_way[cluster.id]

    async def _make(self, cluster: Cluster) -> Made | Refusal:
        began = time.monotonic()
        try:
            answer = await self._call(forecasting.of_cluster, self._address, cluster.name)
        except Refusal as refusal:
            return refusal
        finally:
            del self._under_way[cluster.id]
        if answer is None or answer[0] < cluster.last_epoch:
            return Refusal(404, f"{cluster.name} was deleted while its forecast waited.")
        finished = time.monotonic()
        made = self._newest[cluster.id] = Made(*answer, finished - began, finished)
        return made

    async def _call(self, function: Callable[..., T], *arguments: object) -> T:
        if self._taken >= self._places:
            raise unavailable(f"The queue is full: {self._taken} forecasts are in hand. Try again shortly.")
        if self._pool is None:
            spawning = multiprocessing.get_context("spawn")
            self._pool = ProcessPool(1, initializer=_stand_back, initargs=[os.getpid()], context=spawning)
        self._taken += 1
        try:
            answer: T = await asyncio.wrap_future(self._pool.schedule(function, [*arguments], timeout=_LONGEST_SECONDS))
        except TimeoutError:
            raise unavailable(f"The forecast was stopped after {_LONGEST_SECONDS:.0f} s.") from None
        except Exception as error:
            logs.exception("forecast failed")
            if not isinstance(error, ProcessExpired) and not self._pool.active:
                self._pool = None
            raise unavailable("No forecast could be made. The service's log says why.") from None
        finally:
            self._taken -= 1
        return answer


def _stand_back(server: int) -> None:
    """Runs first in the forecasts' process, which gives way to all other work and ends when its server does."""

    def end_with_the_server() -> None:
        while os.getppid() == server:
            time.sleep(0.5)
        os._exit(0)

    os.nice(19)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=end_with_the_server, daemon=True).start()
    logs.configure()
