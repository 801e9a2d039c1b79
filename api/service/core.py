"""The service's parts, and the two things that it does with them: plan a snapshot, and take an epoch."""

from __future__ import annotations

import asyncio
from dataclasses import dataclass, field
from weakref import WeakValueDictionary

from starlette.concurrency import run_in_threadpool

from gpuplan.api.service import logs
from gpuplan.api.service.access import Tokens
from gpuplan.api.service.bodies import ClusterState, Question
from gpuplan.api.service.bookkeeper import Bookkeeper, Stored
from gpuplan.api.service.errors import unavailable
from gpuplan.api.service.metrics import Metrics
from gpuplan.api.service.orders import Order
from gpuplan.api.service.pool import Pool
from gpuplan.api.store.database import Database

_ATTEMPTS = 8


@dataclass(frozen=True)
class Options:
    workers: int
    queue: int
    max_time_limit: float
    max_body_bytes: int
    keep_epochs: int
    tokens: Tokens = field(default_factory=Tokens)


class Service:
    def __init__(self, options: Options, database: Database) -> None:
        self.options = options
        self.database = database
        self.metrics = Metrics()
        self.pool = Pool(options.workers, options.queue, self.metrics)
        self.bookkeeper = Bookkeeper(database, options.keep_epochs)
        self._turns: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    async def plan(self, snapshot: bytes, engine: str, time_limit: float) -> bytes:
        cap = self.options.max_time_limit
        cut = (f"The time limit of {time_limit:g} s was cut to this service's {cap:g} s.",) if time_limit > cap else ()
        return await self.pool.plan(Order(snapshot, engine, min(time_limit, cap), cut))

    async def dry_run(self, name: str, asked: ClusterState | Question, engine: str, time_limit: float) -> bytes:
        draft = await run_in_threadpool(self.bookkeeper.draft, name, asked, engine)
        return draft.plan if isinstance(draft, Stored) else await self.plan(draft.document, engine, time_limit)

    async def take_epoch(self, name: str, state: ClusterState, engine: str, time_limit: float) -> Stored:
        # The lock only saves wasted solves. Between replicas, the cluster's revision keeps epochs in line.
        async with self._turns.setdefault(name, asyncio.Lock()):
            for _ in range(_ATTEMPTS):
                draft = await run_in_threadpool(self.bookkeeper.draft, name, state, engine)
                if isinstance(draft, Stored):
                    return draft
                plan = await self.plan(draft.document, engine, time_limit)
                granted = min(time_limit, self.options.max_time_limit)
                if stored := await run_in_threadpool(self.bookkeeper.store, draft, plan, granted):
                    logs.info("epoch", cluster=name, number=stored.number, now=state.now.isoformat())
                    self.metrics.epoch_stored.labels(name).set_to_current_time()
                    return stored
        raise unavailable(f"{name} changed during each of {_ATTEMPTS} attempts to plan it. Try again shortly.")
