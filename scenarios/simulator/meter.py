"""Adds up what happens during a run, in the same way for every policy."""

from __future__ import annotations

from array import array
from collections import Counter, defaultdict
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gpuplan.scenarios.simulator.task import Task
from gpuplan.scenarios.simulator.teams import Teams
from gpuplan.scenarios.simulator.workload import HOUR, JobSpec

MAX_SAMPLES = 1000
SIZES = {"1": 1, "2-7": 7, "8": 8, "9-64": 64, "65-256": 256, "257+": float("inf")}

# The rows of a team's GPU seconds.
OWED, DELIVERED, SPARE = range(3)


@dataclass(frozen=True, slots=True)
class Packing:
    sif: float = 0.0
    wcc: bool = True
    breach: bool = False  # a pool meets WCC and still has more than two avoidable partial nodes


@dataclass(frozen=True)
class Sample:
    """The totals so far, for charts."""

    at: float
    totals: dict[str, float]
    teams: NDArray[np.float64]


class Meter:
    """Time is added up from `begin` to `end`. Jobs and actions count from `begin` until the run stops.

    A job costs 16 bytes here, for the percentiles. The samples thin out as a run grows.
    """

    def __init__(self, teams: Teams, begin: float, end: float) -> None:
        self.begin, self.end = begin, end
        self.teams = {team: index for index, team in enumerate(teams.fraction)}
        self.fractions = np.array([*teams.fraction.values(), 0.0])  # the last is for jobs with no team
        self.capacity = self.busy = self.half_started = self.queued = self.plans = 0
        self.packing = Packing()
        self.counts: Counter[str] = Counter()
        self.statuses: Counter[str] = Counter()
        self.totals: dict[str, float] = defaultdict(float)
        self.team_seconds = np.zeros((3, len(self.fractions)))
        self.series: dict[str, array[float]] = defaultdict(lambda: array("d"))
        self.samples = [Sample(begin, {}, self.team_seconds.copy())]
        self._levels = np.zeros_like(self.team_seconds)
        self._demand = np.zeros_like(self.fractions)
        self._step = HOUR

    def elapse(self, start: float, stop: float) -> None:
        start, stop = max(start, self.begin), min(stop, self.end)
        while start < stop:
            next_sample = self.samples[-1].at + self._step
            until = min(stop, next_sample)
            self._add(until - start)
            if until == next_sample:
                self.sample(until)
            start = until

    def sample(self, at: float) -> None:
        self.samples.append(Sample(at, dict(self.totals), self.team_seconds.copy()))
        if len(self.samples) > MAX_SAMPLES and len(self.samples) % 2:
            self.samples, self._step = self.samples[::2], self._step * 2

    def _add(self, seconds: float) -> None:
        np.minimum(self.fractions * self.capacity, self._demand, out=self._levels[OWED])
        self.team_seconds += self._levels * seconds
        totals, held = self.totals, self.busy + self.half_started
        totals["seconds"] += seconds
        totals["capacity"] += self.capacity * seconds
        totals["held"] += held * seconds
        totals["half_started"] += self.half_started * seconds
        totals["queued"] += self.queued * seconds
        totals["sif"] += self.packing.sif * seconds
        totals["wcc"] += self.packing.wcc * seconds
        if self.queued:
            totals["queued_seconds"] += seconds
            totals["queued_capacity"] += self.capacity * seconds
            totals["queued_held"] += held * seconds
            totals["queued_sif"] += self.packing.sif * seconds

    def count(self, name: str, now: float) -> None:
        if now >= self.begin:
            self.counts[name] += 1

    def planned(self, now: float, packing: Packing, status: str | None) -> None:
        self.plans += 1
        self.packing = packing
        if packing.breach:
            self.count("sif_breaches", now)
        if status and now >= self.begin:
            self.statuses[status] += 1

    def arrived(self, task: Task, now: float) -> None:
        task.plans_seen = self.plans
        self.queued += task.spec.gpus
        self._ask(task.spec, 1)

    def started(self, task: Task, now: float) -> None:
        self._run(task.spec, 1)
        if not task.restarts:
            self.waited(task, now)

    def waited(self, task: Task, now: float) -> None:
        """A job's first wait has ended, or the run has."""
        if now < self.begin:
            return
        spec = task.spec
        kind = "debug" if spec.debug else next(name for name, largest in SIZES.items() if spec.gpus <= largest)
        self.series[f"spare {kind}" if spec.spare else kind].append(now - spec.submit)
        if spec.debug and task.running and task.plans_seen == self.plans:
            self.counts["debug_first_epoch"] += 1

    def stopped(self, task: Task) -> None:
        self._run(task.spec, -1)

    def interrupted(self, task: Task, now: float, lost: float, failure: bool) -> None:
        self.count("failed_runs" if failure else "preemptions", now)
        self._lose(task.spec, now - lost, now)

    def moved(self, task: Task, now: float, pause: float) -> None:
        self.count("moves", now)
        self._lose(task.spec, now, now + pause)

    def left(self, task: Task, now: float, finished: bool) -> None:
        self.queued -= task.spec.gpus
        self._ask(task.spec, -1)
        self.count("finished" if finished else "killed", now)
        if finished and now >= self.begin:
            self.series["completion"].append(now - task.spec.submit)

    def drained(self, since: float, now: float) -> None:
        if now >= self.begin:
            self.series["drain"].append(now - since)

    def _team(self, spec: JobSpec) -> int:
        return -1 if spec.team is None else self.teams[spec.team]

    def _ask(self, spec: JobSpec, sign: int) -> None:
        if not spec.spare:
            self._demand[self._team(spec)] += sign * spec.gpus

    def _run(self, spec: JobSpec, sign: int) -> None:
        self.busy += sign * spec.gpus
        self.queued -= sign * spec.gpus
        self._levels[SPARE if spec.spare else DELIVERED, self._team(spec)] += sign * spec.gpus

    def _lose(self, spec: JobSpec, start: float, stop: float) -> None:
        self.totals["lost"] += spec.gpus * max(0.0, min(stop, self.end) - max(start, self.begin))
