"""Forecasts, made in one process of their own at a low priority, so that none delays an epoch."""

from __future__ import annotations

import asyncio
import os
import sys
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

from gpuplan.api.service import logs
from gpuplan.api.service.errors import Error, Refusal, unavailable
from gpuplan.api.service.workers import forecast_process
from gpuplan.api.service.workers.processes import Lost, Process
from gpuplan.api.store.clusters import StoredCluster
from gpuplan.models.schema import Snapshot
from gpuplan.models.schema.forecast import BudgetForecast, Forecast, JobForecast

T = TypeVar("T")
_LONGEST_SECONDS = 110.0
_NICER_BY = 10
"""On a core that a plan wants too, the forecast then gets a tenth: little, but enough to finish."""
_REST = 4
"""Unless somebody waits for it, a cluster's next forecast begins after this many times what the last one took."""
_FEW_RECORDS = 1000


def is_soon_forecast(snapshot: Snapshot) -> bool:
    """Whether it is so small that a page can wait for its forecast."""
    return len(snapshot.nodes) + len(snapshot.jobs) <= _FEW_RECORDS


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
        self._process: Process | None = None
        self._one_at_a_time = asyncio.Lock()
        self._newest: dict[int, Made] = {}
        self._under_way: dict[int, asyncio.Task[Made | Refusal]] = {}

    async def close(self) -> None:
        """End the process, and whatever forecast it is making."""
        tasks = list(self._under_way.values())
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        if self._process is not None:
            await self._process.close()

    def forget(self, cluster: StoredCluster) -> None:
        """For a cluster that has been deleted."""
        self._newest.pop(cluster.id, None)

    async def of_snapshot(self, body: bytes, horizon: float) -> bytes:
        """The forecast as JSON."""
        answer = await self._call(forecast_process.of_snapshot, body, horizon)
        if isinstance(answer, Error):
            raise Refusal(422, answer.message, answer.faults)
        return answer

    async def of_trial(
        self, name: str, snapshot: bytes, plan: bytes, new_ids: Mapping[str, str] | None = None
    ) -> Forecast | None:
        """The forecast of a dry run, helped by the cluster's history. None if it cannot be had just now."""
        with suppress(Refusal):
            if answer := await self._call(forecast_process.of_cluster, self._address, name, (snapshot, plan), new_ids):
                return await asyncio.to_thread(Forecast.model_validate_json, answer.document)
        return None

    async def of_cluster(self, cluster: StoredCluster) -> Made:
        """The forecast of the cluster's last epoch or of a later one, however long it takes."""
        while (made := self._newest.get(cluster.id)) is None or made.epoch < cluster.last_epoch:
            outcome = await asyncio.shield(self._begin(cluster))
            if isinstance(outcome, Refusal):
                raise outcome
        return made

    async def newest(self, cluster: StoredCluster, patience: float = 0.0) -> Made | None:
        """The newest forecast that is ready within `patience` seconds, which may be an earlier epoch's."""
        made = self._newest.get(cluster.id)
        if made is not None and made.epoch >= cluster.last_epoch:
            return made
        if made is None or made.seconds < patience:
            await asyncio.wait([self._begin(cluster)], timeout=patience)
        elif time.monotonic() > made.finished + _REST * made.seconds:
            self._begin(cluster)
        return self._newest.get(cluster.id)

    def is_coming(self, cluster: StoredCluster) -> bool:
        """Whether a forecast of the cluster is being made."""
        return cluster.id in self._under_way

    def _begin(self, cluster: StoredCluster) -> asyncio.Task[Made | Refusal]:
        """Callers who ask at the same time share one forecast."""
        if cluster.id not in self._under_way:
            self._under_way[cluster.id] = asyncio.create_task(self._make(cluster))
        return self._under_way[cluster.id]

    async def _make(self, cluster: StoredCluster) -> Made | Refusal:
        try:
            answer = await self._call(forecast_process.of_cluster, self._address, cluster.name)
        except Refusal as refusal:
            return refusal
        finally:
            del self._under_way[cluster.id]
        if answer is None or answer.epoch < cluster.last_epoch:
            return Refusal(404, f"{cluster.name} was deleted while its forecast waited.")
        made = self._newest[cluster.id] = Made(*answer, finished=time.monotonic())
        return made

    async def _call(self, function: Callable[..., T], *arguments: object) -> T:
        """Wait for the process, and call a function there."""
        if self._taken >= self._places:
            raise unavailable(f"The queue is full: {self._taken} forecasts are in hand. Try again shortly.")
        self._taken += 1
        try:
            async with self._one_at_a_time:
                with suppress(Lost):
                    return await self._attempt(function, *arguments)
                return await self._attempt(function, *arguments)
        except TimeoutError:
            raise unavailable(f"The forecast was stopped after {_LONGEST_SECONDS:.0f} s.") from None
        except Exception:
            logs.exception("forecast failed")
            raise unavailable("No forecast could be made. The service's log says why.") from None
        finally:
            self._taken -= 1

    async def _attempt(self, function: Callable[..., T], *arguments: object) -> T:
        process = self._process = self._process or Process()
        try:
            if sys.platform != "win32":
                await process.call(_LONGEST_SECONDS, os.setpriority, os.PRIO_PROCESS, 0, os.nice(0) + _NICER_BY)
            return await process.call(_LONGEST_SECONDS, function, *arguments)
        except (Lost, TimeoutError, asyncio.CancelledError):
            self._process = None
            await process.close()
            raise
