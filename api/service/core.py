"""The service's parts, and the two things that it does with them: plan a snapshot, and take an epoch."""

from __future__ import annotations

import asyncio
from dataclasses import dataclass, field
from weakref import WeakValueDictionary

from starlette.concurrency import run_in_threadpool

from gpuplan.api.service import logs, settings
from gpuplan.api.service.access import Tokens
from gpuplan.api.service.bodies import ClusterState, Question
from gpuplan.api.service.bookkeeper import Bookkeeper, Draft, Stored
from gpuplan.api.service.errors import unavailable
from gpuplan.api.service.forecasts import Forecaster
from gpuplan.api.service.metrics import Metrics
from gpuplan.api.service.orders import Order
from gpuplan.api.service.pool import Pool
from gpuplan.api.store.clusters import Cluster
from gpuplan.api.store.database import Database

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


class Service:
    """What every request shares."""

    def __init__(self, options: Options, database: Database) -> None:
        self.options = options
        self.database = database
        self.metrics = Metrics()
        self.pool = Pool(options.workers, options.queue, self.metrics)
        self.bookkeeper = Bookkeeper(database, options.keep_epochs, options.keep_runs)
        self.forecaster = Forecaster(database.address, options.queue)
        self._turns: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    def cluster(self, name: str) -> Cluster:
        """The cluster of this name as it is now, or a refusal."""
        with self.database.reading() as connection:
            return settings.existing(connection, name)

    async def plan(self, snapshot: bytes, engine: str, time_limit: float, warnings: tuple[str, ...] = ()) -> bytes:
        """The plan as JSON, with these warnings added to its own."""
        cap = self.options.max_time_limit
        cut = (f"The time limit of {time_limit:g} s was cut to this service's {cap:g} s.",) if time_limit > cap else ()
        return await self.pool.plan(Order(snapshot, engine, min(time_limit, cap), warnings + cut))

    async def dry_run(self, name: str, asked: ClusterState | Question, engine: str, time_limit: float) -> bytes:
        """The plan that an epoch would get. Nothing is stored."""
        draft: Draft | Stored
        if isinstance(asked, Question):
            draft = await run_in_threadpool(self.bookkeeper.draft_question, name, asked)
        else:
            draft = await run_in_threadpool(self.bookkeeper.draft, name, asked, engine)
        if isinstance(draft, Stored):
            return draft.plan
        return await self.plan(draft.document, engine, time_limit, draft.warnings)

    async def take_epoch(self, name: str, state: ClusterState, engine: str, time_limit: float) -> Stored:
        """Draft, plan and store an epoch; and again, if the cluster changed meanwhile."""
        # The lock only saves wasted solves. Between replicas, the cluster's revision keeps epochs in line.
        async with self._turns.setdefault(name, asyncio.Lock()):
            for _ in range(_ATTEMPTS):
                draft = await run_in_threadpool(self.bookkeeper.draft, name, state, engine)
                if isinstance(draft, Stored):
                    return draft
                plan = await self.plan(draft.document, engine, time_limit, draft.warnings)
                granted = min(time_limit, self.options.max_time_limit)
                if stored := await run_in_threadpool(self.bookkeeper.store, draft, plan, granted):
                    logs.info("epoch", cluster=name, number=stored.number, now=state.now.isoformat())
                    self.metrics.epoch_stored.labels(name).set_to_current_time()
                    return stored
        raise unavailable(f"{name} changed during each of {_ATTEMPTS} attempts to plan it. Try again shortly.")
