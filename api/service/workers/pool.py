"""Warm worker processes behind a bounded queue. One that hangs or dies is replaced, and greedy stands in."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import replace
from weakref import WeakValueDictionary

from gpuplan.api.service import logs
from gpuplan.api.service.errors import Refusal, unavailable
from gpuplan.api.service.metrics import Metrics
from gpuplan.api.service.workers import plan_process
from gpuplan.api.service.workers.orders import Failed, Order, Planned
from gpuplan.api.service.workers.processes import Lost, Process
from gpuplan.api.store.database import DatabaseError
from gpuplan.models.reading import InputError

# Seconds allowed for what has no time limit of its own: waiting for a worker, reading a snapshot, greedy.
_PATIENCE = 90.0
_GRACE = 5.0
_GRACE_PER_ITEM = 0.001
_RESCUES = 2


class Pool:
    """Each worker makes one plan at a time."""

    def __init__(self, workers: int, queue: int, metrics: Metrics, database: str) -> None:
        self._size = workers
        self._places = workers + queue
        self._taken = 0
        self._idle: list[Process] = []
        self._idle_count = asyncio.Semaphore(0)
        self._served: WeakValueDictionary[str | None, Process] = WeakValueDictionary()
        """The worker that last planned each cluster, and so has most of it at hand."""
        self._database = database
        self._metrics = metrics

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Keeps the workers for as long as this lasts."""
        keepers = [asyncio.create_task(self._keep_one_worker()) for _ in range(self._size)]
        try:
            yield
        finally:
            for keeper in keepers:
                keeper.cancel()
            await asyncio.gather(*keepers, return_exceptions=True)

    @contextmanager
    def place(self) -> Iterator[None]:
        """Hold a place in the queue. It is taken once the body has arrived, so a stalled upload holds none."""
        if self._taken >= self._places:
            raise unavailable(f"The queue is full: {self._taken} plans are in hand. Try again shortly.")
        self._taken += 1
        try:
            with self._metrics.in_flight.track_inprogress():
                yield
        finally:
            self._taken -= 1

    async def plan(self, order: Order) -> Planned:
        """Raises what is wrong with the order or with the database."""
        for _ in range(1 + _RESCUES):
            reply = await self._attempt(order)
            if isinstance(reply, Exception):
                raise reply
            if isinstance(reply, Planned):
                if reply.status:
                    self._metrics.plans.labels(order.engine, reply.status).inc()
                    self._metrics.plan_seconds.labels(order.engine).observe(reply.seconds)
                return reply
            logs.warning("solve failed", engine=order.engine_to_run, reason=reply.reason)
            if not order.rescue:
                order = replace(order, rescue=reply.reason, timed_out=reply.timed_out)
            elif reply.timed_out:
                break
        raise unavailable(f"No plan could be made: the {order.engine} engine {order.rescue}, and greedy failed too.")

    async def _attempt(self, order: Order) -> Planned | Exception | Failed:
        """A worker that fails, or whose caller has gone, is not used again."""
        process, reply = await self._take(order.cluster), None
        try:
            reply = await _ask(process, order, self._database)
            return reply
        finally:
            if isinstance(reply, Planned | Exception):
                self._put(process)
            else:
                process.stop()

    def _put(self, process: Process) -> None:
        self._idle.append(process)
        self._idle_count.release()

    async def _take(self, cluster: str | None) -> Process:
        """The cluster's own if that is idle, and else the one that the fewest clusters would miss."""
        try:
            async with asyncio.timeout(_PATIENCE):
                while await self._idle_count.acquire():
                    own, served = self._served.get(cluster), list(self._served.values())
                    process = min(self._idle, key=lambda each: (each is not own, served.count(each)))
                    self._idle.remove(process)
                    if process.alive:
                        break
        except TimeoutError:
            raise unavailable(f"No worker came free in {_PATIENCE:.0f} s. Try again shortly.") from None
        self._served[cluster] = process
        return process

    async def _keep_one_worker(self) -> None:
        while True:
            try:
                await self._one_life()
            except Exception:
                logs.exception("worker could not be started")
                await asyncio.sleep(1)

    async def _one_life(self) -> None:
        """Runs a worker until it ends."""
        process = Process()
        try:
            pid = await process.call(_PATIENCE, plan_process.warm_up)
            logs.info("worker ready", pid=pid)
            self._put(process)
            with self._metrics.workers.track_inprogress():
                while process.alive:
                    await asyncio.sleep(0.1)
        finally:
            await process.close()
        self._metrics.worker_exits.inc()
        logs.warning("worker ended", pid=pid)


async def _ask(process: Process, order: Order, database: str) -> Planned | Exception | Failed:
    seconds = _PATIENCE
    try:
        size = await process.call(seconds, plan_process.read, order, database)
        if isinstance(size, Planned):
            return size
        if order.engine_to_run != "greedy":
            seconds = 1.2 * order.time_limit + _GRACE + _GRACE_PER_ITEM * size
        return await process.call(seconds, plan_process.solve)
    except (Refusal, InputError, DatabaseError) as error:
        return error
    except TimeoutError:
        return Failed(f"gave no answer in {seconds:.0f} s and was stopped", timed_out=True)
    except Lost:
        return Failed("lost its worker process")
    except Exception as error:
        logs.exception("planner raised", engine=order.engine)
        return Failed(f"raised {type(error).__name__}")
