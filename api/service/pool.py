"""Warm worker processes behind a bounded queue. One that hangs or dies is replaced, and greedy stands in."""

from __future__ import annotations

import asyncio
import os
import pickle
import signal
import sys
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from dataclasses import replace

from gpuplan.api.service import logs
from gpuplan.api.service.errors import Error, Refusal, unavailable
from gpuplan.api.service.metrics import Metrics
from gpuplan.api.service.orders import LENGTH, Failed, Order, Planned, Ready, Reply, Solving, framed

# Seconds allowed for what has no time limit of its own: waiting for a worker, reading a snapshot, greedy.
_PATIENCE = 90.0
_GRACE = 5.0
_GRACE_PER_ITEM = 0.001
_RESCUES = 2


class _Worker:
    def __init__(self, process: asyncio.subprocess.Process) -> None:
        self.process = process

    @classmethod
    async def spawn(cls) -> _Worker:
        # -P keeps the working directory's files from shadowing modules. Its own session keeps Ctrl-C away.
        arguments = ["-P", "-m", "gpuplan.api.service.worker", str(os.getpid())]
        pipe = asyncio.subprocess.PIPE
        return cls(
            await asyncio.create_subprocess_exec(
                sys.executable, *arguments, stdin=pipe, stdout=pipe, start_new_session=True
            )
        )

    async def ask(self, order: Order) -> Reply:
        assert self.process.stdin is not None
        self.process.stdin.write(framed(order))
        reply = await self.hear(_PATIENCE)
        if not isinstance(reply, Solving):
            return reply
        if order.rescue or order.engine == "greedy":
            return await self.hear(_PATIENCE)
        return await self.hear(1.2 * order.time_limit + _GRACE + _GRACE_PER_ITEM * reply.size)

    async def hear(self, seconds: float) -> Reply:
        assert self.process.stdout is not None
        try:
            async with asyncio.timeout(seconds):
                (length,) = LENGTH.unpack(await self.process.stdout.readexactly(LENGTH.size))
                reply: Reply = pickle.loads(await self.process.stdout.readexactly(length))
                return reply
        except TimeoutError:
            return Failed(f"gave no answer in {seconds:.0f} s and was stopped", timed_out=True)
        except (asyncio.IncompleteReadError, ConnectionError):
            return Failed("lost its worker process")

    def kill(self) -> None:
        if self.process.returncode is None:
            # Process.kill() would reap a worker that is already dead from under asyncio's own watcher.
            with suppress(ProcessLookupError):
                os.kill(self.process.pid, signal.SIGKILL)


class Pool:
    def __init__(self, workers: int, queue: int, metrics: Metrics) -> None:
        self._size = workers
        self._places = workers + queue
        self._taken = 0
        self._idle: asyncio.Queue[_Worker] = asyncio.Queue()
        self._metrics = metrics

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        keepers = [asyncio.create_task(self._keep_one_worker()) for _ in range(self._size)]
        try:
            yield
        finally:
            for keeper in keepers:
                keeper.cancel()
            await asyncio.gather(*keepers, return_exceptions=True)

    @contextmanager
    def place(self) -> Iterator[None]:
        """Hold a place in the queue. It is taken before the body is read, so it bounds memory too."""
        if self._taken >= self._places:
            raise unavailable(f"The queue is full: {self._taken} plans are in hand. Try again shortly.")
        self._taken += 1
        try:
            with self._metrics.in_flight.track_inprogress():
                yield
        finally:
            self._taken -= 1

    async def plan(self, order: Order) -> bytes:
        """The plan as JSON."""
        for _ in range(1 + _RESCUES):
            reply = await self._attempt(order)
            if isinstance(reply, Error):
                raise Refusal(422, reply.message, reply.faults)
            if isinstance(reply, Planned):
                self._metrics.plans.labels(order.engine, reply.status).inc()
                self._metrics.plan_seconds.labels(order.engine).observe(reply.seconds)
                return reply.plan
            assert isinstance(reply, Failed)
            logs.warning("solve failed", engine="greedy" if order.rescue else order.engine, reason=reply.reason)
            if not order.rescue:
                order = replace(order, rescue=reply.reason, timed_out=reply.timed_out)
            elif reply.timed_out:
                break
        raise unavailable(f"No plan could be made: the {order.engine} engine {order.rescue}, and greedy failed too.")

    async def _attempt(self, order: Order) -> Reply:
        worker = await self._take()
        sound = False
        try:
            reply = await worker.ask(order)
            sound = not isinstance(reply, Failed)
            return reply
        finally:
            if sound:
                self._idle.put_nowait(worker)
            else:
                worker.kill()

    async def _take(self) -> _Worker:
        try:
            async with asyncio.timeout(_PATIENCE):
                while (worker := await self._idle.get()).process.returncode is not None:
                    pass
                return worker
        except TimeoutError:
            raise unavailable(f"No worker came free in {_PATIENCE:.0f} s. Try again shortly.") from None

    async def _keep_one_worker(self) -> None:
        while True:
            try:
                if await self._one_life():
                    continue
            except OSError:
                logs.exception("worker could not be started")
            await asyncio.sleep(1)

    async def _one_life(self) -> bool:
        """Run a worker until it ends. Says whether it ever became ready."""
        worker = await _Worker.spawn()
        try:
            if ready := isinstance(await worker.hear(_PATIENCE), Ready):
                logs.info("worker ready", pid=worker.process.pid)
                self._idle.put_nowait(worker)
                with self._metrics.workers.track_inprogress():
                    await worker.process.wait()
        finally:
            worker.kill()
            await worker.process.wait()
        self._metrics.worker_exits.inc()
        logs.warning("worker ended", pid=worker.process.pid, code=worker.process.returncode)
        return ready
