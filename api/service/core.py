"""The service's parts, and the two things that it does with them: plan a snapshot, and take an epoch."""

from __future__ import annotations

import asyncio
from dataclasses import dataclass, field, replace
from weakref import WeakValueDictionary

from starlette.concurrency import run_in_threadpool

from gpuplan.api.service import logs
from gpuplan.api.service.access import Tokens
from gpuplan.api.service.clusters import settings
from gpuplan.api.service.clusters.reports import Reader
from gpuplan.api.service.clusters.storing import Outcome, store
from gpuplan.api.service.errors import Refusal, unavailable
from gpuplan.api.service.metrics import Metrics
from gpuplan.api.service.workers.forecaster import Forecaster
from gpuplan.api.service.workers.orders import Order, Planned
from gpuplan.api.service.workers.pool import Pool
from gpuplan.api.store.clusters import StoredCluster
from gpuplan.api.store.database import Absent, Database
from gpuplan.api.store.tables import moment

_ATTEMPTS = 8


@dataclass(frozen=True)
class Options:
    """What `gpuplan serve` was told."""

    workers: int
    queue: int
    max_time_limit: float
    max_body_bytes: int
    keep_epochs: int
    tokens: Tokens = field(default_factory=Tokens)
    keep_runs: int = 1_000_000
    clock_tolerance: float = 600.0
    host_names: frozenset[str] = frozenset({"localhost"})
    """With no tokens, the only names by which it may be called, beside addresses."""
    any_host: bool = False
    """Those names bind only what a browser sends to change something."""


class Service:
    """What every request shares."""

    def __init__(self, options: Options, database: Database) -> None:
        self.options = options
        self.database = database
        self.metrics = Metrics()
        self.pool = Pool(options.workers, options.queue, self.metrics, database.address)
        self.forecaster = Forecaster(database.address, options.queue)
        self._turns: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    def cluster(self, name: str) -> StoredCluster:
        """The cluster of this name as it is now, or a refusal."""
        with self.database.reading() as connection:
            return settings.existing(connection, name)

    async def plan(self, order: Order) -> Planned:
        """The plan of a snapshot, or the one that an epoch would get. Nothing is stored."""
        if order.cluster is not None:
            await run_in_threadpool(self._look_for, order.cluster, order)
        if order.time_limit > (cap := self.options.max_time_limit):
            cut = f"The time limit of {order.time_limit:g} s was cut to this service's {cap:g} s."
            order = replace(order, time_limit=cap, warnings=(cut,))
        return await self.pool.plan(order)

    async def take_epoch(self, name: str, order: Order) -> Planned:
        """Plan and store an epoch; and again, if the cluster changed meanwhile."""
        order = replace(order, clock_tolerance=self.options.clock_tolerance)
        # The lock only saves wasted solves. Between replicas, the cluster's revision keeps epochs in line.
        async with self._turns.setdefault(name, asyncio.Lock()):
            for _ in range(_ATTEMPTS):
                planned = await self.plan(order)
                if planned.outcome is None:
                    return planned
                if await run_in_threadpool(self.store, planned.outcome):
                    now = moment(planned.outcome.window.now)
                    logs.info("epoch", cluster=name, number=planned.number, now=now.isoformat())
                    self.metrics.epoch_stored.labels(name).set_to_current_time()
                    return planned
        raise unavailable(f"{name} changed during each of {_ATTEMPTS} attempts to plan it. Try again shortly.")

    def _look_for(self, name: str, order: Order) -> None:
        """Only the server opens the database and watches over its file. A faulty body is the first thing to tell."""
        try:
            self.cluster(name)
        except (Refusal, Absent):
            Reader().read(order.body, order.dry_run)
            raise

    def store(self, outcome: Outcome) -> bool:
        """Whether the epoch was stored, which it is not if the cluster has changed since it was drafted."""
        return store(self.database, outcome, self.options.keep_epochs, self.options.keep_runs)
