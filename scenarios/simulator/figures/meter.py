"""Adds up what happens during a run, in the same way for every policy."""

from __future__ import annotations

import heapq
import itertools
from array import array
from collections import Counter, defaultdict
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from gpuplan.scenarios.simulator.figures.lines import Line
from gpuplan.scenarios.simulator.figures.shares import Shares
from gpuplan.scenarios.simulator.workload.hardware import Hardware
from gpuplan.scenarios.simulator.workload.jobs import DAY, HOUR, JobSpec
from gpuplan.scenarios.simulator.workload.task import Task
from gpuplan.scenarios.simulator.workload.teams import Teams

MAX_SAMPLES = 1000
SIZES = {"1": 1, "2-7": 7, "8": 8, "9-64": 64, "65-256": 256, "257+": float("inf")}


@dataclass(frozen=True, slots=True)
class Packing:
    """How well the cluster is packed after a plan."""

    sif: float = 0.0
    wcc: bool = True
    breach: bool = False  # a pool meets WCC and still has more than two avoidable partial nodes


@dataclass(frozen=True)
class Sample:
    """The totals so far, for charts."""

    at: float
    totals: dict[str, float]
    teams: NDArray[np.float64]


@dataclass
class TeamLog:
    """What became of one team's jobs."""

    waits: array[float] = field(default_factory=lambda: array("d"))
    completions: array[float] = field(default_factory=lambda: array("d"))
    preemptions: int = 0
    refused: int = 0
    unfinished: int = 0
    seconds_by_user: dict[str, float] = field(default_factory=lambda: defaultdict(float))  # priced


class Meter:
    """Time is added up from `begin` to `end`. Actions count from `begin` until the run stops.

    A job counts if it arrives from `begin` on, so that every policy is judged by the same jobs. One that does not get
    done counts as if it were still there when the run stops, so that dropping it improves nothing.

    A job costs 24 bytes here, for the percentiles. The samples thin out as a run grows.
    """

    def __init__(self, teams: Teams, hardware: Hardware, begin: float, end: float) -> None:
        self.begin, self.end = begin, end
        self.capacity = int(hardware.gpus.sum())
        self.busy = self.half_started = self.queued = self.plans = 0
        self.packing: Packing | None = None
        self.counts: Counter[str] = Counter()
        self.statuses: Counter[str] = Counter()
        self.totals: dict[str, float] = defaultdict(float)
        self.series: dict[str, array[float]] = defaultdict(lambda: array("d"))
        self.shares = Shares(teams, hardware)
        self.lines = {team: Line(cap) for team, cap in teams.max_gpus.items()}
        self.logs: dict[str | None, TeamLog] = defaultdict(TeamLog)
        self.samples = [Sample(begin, {}, self.shares.seconds.copy())]
        self._hardware = hardware
        self._step = HOUR
        self._midnight = begin + DAY
        self._refusals = itertools.count()
        self._dropped: list[Task] = []
        self._owed_until: list[tuple[float, int, Task]] = []  # a heap of refused jobs, by when each could have ended

    @property
    def idle(self) -> int:
        """The GPUs of the nodes that are not down which no job holds."""
        return self.capacity - self.busy - self.half_started

    def elapse(self, start: float, stop: float) -> None:
        """Let time pass with nothing changed."""
        start, stop = max(start, self.begin), min(stop, self.end)
        while start < stop:
            next_sample = self.samples[-1].at + self._step
            while self._owed_until and self._owed_until[0][0] <= start:
                self.shares.ask(heapq.heappop(self._owed_until)[2], -1)
            until = min(stop, next_sample, self._midnight, self._owed_until[0][0] if self._owed_until else stop)
            self._add(until - start)
            if until == next_sample:
                self._sample(until)
            if until == self._midnight:
                self.shares.close_day()
                self._midnight += DAY
            start = until

    def count(self, name: str, now: float) -> None:
        """Count an event, unless it is in the warm-up."""
        if now >= self.begin:
            self.counts[name] += 1

    def count_job(self, name: str, task: Task) -> None:
        """Count what happens to a job, unless it arrived in the warm-up."""
        if self._counts(task):
            self.counts[name] += 1

    def refused(self, spec: JobSpec) -> None:
        """A job is turned away. Its team is owed it for as long as it would have run."""
        task = Task(spec, spec, next(self._refusals), spec.duration, spec.submit)
        task.demand = self._hardware.least_price(spec)
        self.shares.ask(task, 1)
        heapq.heappush(self._owed_until, (spec.submit + spec.duration, task.number, task))
        self.count_job("refused", task)
        self.logs[spec.team].refused += self._counts(task)
        self._dropped.append(task)

    def planned(self, now: float, packing: Packing | None, status: str | None) -> None:
        """A policy has acted. One that puts jobs on no node in particular has no packing."""
        self.packing = packing
        if packing and packing.breach:
            self.count("sif_breaches", now)
        if status and now >= self.begin:
            self.statuses[status] += 1

    def in_service(self, node: int, change: int) -> None:
        """A node has come back, or with -1 has gone down."""
        self.capacity += change * int(self._hardware.gpus[node])
        self.shares.worth += change * self._hardware.worth[node]

    def drained(self, since: float, now: float) -> None:
        """A node's drain has ended."""
        if now >= self.begin:
            self.series["drain"].append(now - since)

    def arrived(self, task: Task, now: float) -> None:
        """A job has been submitted."""
        task.plans_seen = self.plans
        self._enter(task, now)

    def resized(self, task: Task, spec: JobSpec, now: float) -> None:
        """A waiting job takes another size."""
        self._exit(task, now)
        task.asked = task.spec = spec
        self._enter(task, now)

    def started(self, task: Task, price: float, now: float) -> None:
        """A run begins, at so many priced hours an hour."""
        if line := self._line(task, now):
            line.start(task)
        self._reprice(task, price)
        self._hold(task, 1, now)
        if not task.restarts:
            self._waited(task, now)
            if task.spec.debug and task.plans_seen + 1 == self.plans:
                self.count_job("debug_first_epoch", task)

    def changed(self, task: Task, spec: JobSpec, price: float, now: float) -> None:
        """A running job has other nodes, and perhaps another size or price."""
        self.lose(task, now, task.working_since, sign=-1)
        self._hold(task, -1, now)
        task.spec = spec
        self._reprice(task, price)
        self._hold(task, 1, now)
        self.lose(task, now, task.working_since)

    def interrupted(self, task: Task, now: float, lost: float, failure: bool) -> None:
        """A run is cut short, and its last `lost` seconds were in vain."""
        self.count_job("failed_runs" if failure else "preemptions", task)
        self.logs[task.spec.team].preemptions += not failure and self._counts(task)
        self.lose(task, now - lost, now)

    def lose(self, task: Task, start: float, stop: float, sign: int = 1) -> None:
        """Between these times a job's GPUs do no useful work. With -1: it does not hold them then after all."""
        seconds = sign * self._measured(start, stop)
        self.totals["lost"] += task.spec.gpus * seconds
        self.shares.lose(task, seconds)

    def stopped(self, task: Task, now: float) -> None:
        """A run has ended, for whatever reason."""
        if line := self._line(task, now):
            line.join(task)
        # If it was still getting going, the rest of that time is not lost after all.
        self.lose(task, now, task.working_since, sign=-1)
        self._hold(task, -1, now)
        task.spec, task.ran = task.asked, task.ran + now - task.started_at
        self._reprice(task, self._hardware.least_price(task.spec))

    def left(self, task: Task, now: float, finished: bool) -> None:
        """A job whose run has ended is gone for good."""
        self._exit(task, now)
        self._rate_resizes(task, task.ran, now)
        self.count_job("finished" if finished else "killed", task)
        if not finished:
            task.remaining = task.spec.duration
            self._dropped.append(task)
        elif self._counts(task):
            self.logs[task.spec.team].completions.append(now - task.spec.submit)

    def close(self, pending: list[Task], running: list[Task], now: float) -> None:
        """Waits that have not ended count as they stand, so that starving a job hides nothing."""
        for task in pending:
            self._line(task, now)
            if not task.restarts:
                self.count_job("unstarted", task)
                self._waited(task, now)
        for task in self._dropped:
            if task.first_started_at > now:
                self._waited(task, now)
        for task in filter(self._counts, (*pending, *running, *self._dropped)):
            log = self.logs[task.spec.team]
            log.unfinished += 1
            log.completions.append(now + task.work_left(now) - task.spec.submit)
        for task in running:
            self._hold(task, -1, now)
        for task in (*pending, *running):
            self._rate_resizes(task, task.ran + (now - task.started_at if task.running else 0), now)
        self.shares.close_day()
        self._sample(min(now, self.end))

    def _rate_resizes(self, task: Task, ran: float, now: float) -> None:
        """A job that has run for less than an hour counts as having had one."""
        if task.asked.min_instances and now >= self.begin:
            self.series["resizes an hour"].append(task.resizes * HOUR / max(HOUR, ran))

    def _sample(self, at: float) -> None:
        self.samples.append(Sample(at, dict(self.totals), self.shares.seconds.copy()))
        if len(self.samples) > MAX_SAMPLES and len(self.samples) % 2:
            self.samples, self._step = self.samples[::2], self._step * 2

    def _add(self, seconds: float) -> None:
        self.shares.elapse(seconds)
        totals, held, packing = self.totals, self.busy + self.half_started, self.packing or Packing()
        totals["seconds"] += seconds
        totals["capacity"] += self.capacity * seconds
        totals["held"] += held * seconds
        totals["half_started"] += self.half_started * seconds
        totals["queued"] += self.queued * seconds
        totals["sif"] += packing.sif * seconds
        totals["wcc"] += packing.wcc * seconds
        if self.queued:
            totals["queued_seconds"] += seconds
            totals["queued_capacity"] += self.capacity * seconds
            totals["queued_held"] += held * seconds
            totals["queued_sif"] += packing.sif * seconds

    def _counts(self, task: Task) -> bool:
        return task.spec.submit >= self.begin

    def _measured(self, start: float, stop: float) -> float:
        return max(0.0, min(stop, self.end) - max(start, self.begin))

    def _line(self, task: Task, now: float) -> Line | None:
        """The line that a job stands in, read before it changes. Spare work stands in none."""
        if task.spec.team is None or task.spec.spare:
            return None
        line = self.lines[task.spec.team]
        line.read(now, self.capacity, measuring=now >= self.begin)
        return line

    def _enter(self, task: Task, now: float) -> None:
        if line := self._line(task, now):
            line.join(task)
        self.queued += task.asked.gpus
        task.demand = task.price = self._hardware.least_price(task.spec)
        self.shares.ask(task, 1)

    def _exit(self, task: Task, now: float) -> None:
        if line := self._line(task, now):
            line.leave(task)
        self.queued -= task.asked.gpus
        self.shares.ask(task, -1)

    def _reprice(self, task: Task, price: float) -> None:
        if price != task.price or task.spec is not task.asked:
            self.shares.ask(task, -1)
            task.price, task.demand = price, price / task.fraction
            self.shares.ask(task, 1)

    def _hold(self, task: Task, sign: int, now: float) -> None:
        spec = task.spec
        self.busy += sign * spec.gpus
        self.queued -= sign * task.asked.gpus
        self.shares.hold(task, sign)
        if spec.user is not None:
            # A run adds its end and takes away its start, which leaves its length.
            self.logs[spec.team].seconds_by_user[spec.user] -= sign * task.price * self._measured(self.begin, now)

    def _waited(self, task: Task, now: float) -> None:
        """A job's first wait has ended, or the run has."""
        if not self._counts(task):
            return
        spec = task.asked
        kind = "debug" if spec.debug else next(name for name, largest in SIZES.items() if spec.gpus <= largest)
        self.series[f"spare {kind}" if spec.spare else kind].append(now - spec.submit)
        self.logs[spec.team].waits.append(now - spec.submit)
