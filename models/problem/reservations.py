"""The reservations of a plan that is being made, and the nodes that they and the calendar leave open to each job."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Hashable, Iterator
from typing import NamedTuple

import numpy as np

from gpuplan.models.problem import Problem
from gpuplan.models.problem.budgets import Cap, PlannedBudget
from gpuplan.models.problem.calendar import PromisedDate, gone_by
from gpuplan.models.problem.jobs import PlannedJob, Tier
from gpuplan.models.problem.resources import Mask


class Access(NamedTuple):
    """The nodes that a job may be put on. As long as the `key` is the same, the nodes only get fewer."""

    key: Hashable
    mask: Mask

    def only(self, name: Hashable, mask: Mask) -> Access:
        return Access((self.key, name), self.mask & mask)


class Reservations:
    """A reservation is kept while its job starts early, until `drop`, so that undoing the start brings it back."""

    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        self.of: dict[PlannedJob, PromisedDate] = {}
        self.by_leaf: dict[PlannedBudget | None, list[PlannedJob]] = {}
        self.capped: Counter[Cap] = Counter()
        """How much is promised under each cap."""
        count = len(problem.topology.nodes)
        self.reserved: Mask = np.zeros(count, dtype=bool)
        self._protected_by = np.full(count, math.inf)
        self._ended_by = np.full(count, math.inf)
        """For each node, the date by which a new job must be ready to stop, and the one by which its run must end."""
        self._open_to_funded: Mask = np.zeros(count, dtype=bool)
        self._claimed = problem.topology.mask_of(node for each in problem.first_claims.values() for node in each.nodes)
        """Kept for broken gangs from all but the jobs that are due."""
        self._drops = 0
        self._access: dict[Hashable, Access] = {}

    def __iter__(self) -> Iterator[PlannedJob]:
        return iter(self.of)

    def make(self, job: PlannedJob, reservation: PromisedDate) -> None:
        if job in self.of:
            self.drop(job)
        self.of[job] = reservation
        self.by_leaf.setdefault(job.budget, []).append(job)
        self._mark(job, reservation.start_by, 1)

    def drop(self, job: PlannedJob) -> None:
        self._mark(job, math.inf, -1)
        self.by_leaf[job.budget].remove(job)
        del self.of[job]
        self._drops += 1

    def _mark(self, job: PlannedJob, date: float, sign: int) -> None:
        nodes = list(self.of[job].nodes)
        (self._protected_by if job.preempts else self._ended_by)[nodes] = date
        self.reserved[nodes] = sign > 0
        self._open_to_funded[nodes] = sign > 0 and job.tier is not Tier.FUNDED
        for cap, amount in job.caps:
            self.capped[cap] += sign * amount
        self._access.clear()

    def date_of(self, job: PlannedJob) -> PromisedDate | None:
        """None too if its nodes are only kept for its turn."""
        reservation = self.of.get(job)
        return reservation if reservation and reservation.start_by > self._problem.now else None

    def access(self, job: PlannedJob) -> Access:
        """Where the calendar and the other jobs' reservations let a job arrive now."""
        windows = self._problem.calendar.open_to(job)
        if job.only_on:
            windows = self._problem.topology.subset(windows.mask & job.only_on.mask)
        if self._problem.first_claims and job not in self._problem.due:
            windows = self._problem.topology.subset(windows.mask & ~self._claimed)
        if not self.of:
            return self._access.get(windows) or self._access.setdefault(
                windows, Access((windows, self._drops), windows.mask)
            )
        until, ends = max(self._problem.now, gone_by(job, stoppable=True)), gone_by(job, stoppable=False)
        key = windows, self._drops, until, ends, job.tier is Tier.FUNDED, job if job in self.of else None
        if key not in self._access:
            in_time = (self._protected_by >= until) & (self._ended_by >= ends)
            if job.tier is Tier.FUNDED:
                in_time |= self._open_to_funded
            if job in self.of:
                in_time[list(self.of[job].nodes)] = True
            self._access[key] = Access(key, windows.mask & in_time)
        return self._access[key]

    def access_at(self, job: PlannedJob, date: float, closed: Mask | None = None) -> Access:
        """The nodes that could be reserved for a job to start on at that date, but for the `closed` ones."""
        windows = self._problem.calendar.open_to(job, date)
        if closed is not None:
            windows = self._problem.topology.subset(windows.mask & ~closed)
        return Access((windows, self._drops, "reserve"), windows.mask & ~self.reserved & ~self._claimed)
