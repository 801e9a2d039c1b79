"""The nodes that the calendar and the reservations leave open to each job, as the programme sees them."""

from __future__ import annotations

from collections.abc import Hashable, Sequence

from gpuplan.models.problem import Problem
from gpuplan.models.problem.calendar import outlasts
from gpuplan.models.problem.jobs import PlannedJob
from gpuplan.models.problem.reservations import Reservations
from gpuplan.models.problem.topology import NodeSet


class Access:
    """A job that starts before its date frees its reserved nodes, so those are closed only by a row."""

    def __init__(self, problem: Problem, arriving: Sequence[PlannedJob]) -> None:
        self._problem = problem
        self.holders = [job for job in arriving if job in problem.promised] if problem.promised else []
        """The jobs that may start before their dates."""
        self.holder_of = {node: job for job in self.holders for node in problem.promised[job].nodes}
        self._all, self._firm = Reservations(problem), Reservations(problem)
        for job, reservation in problem.promised.items():
            self._all.make(job, reservation)
            if job not in self.holders:
                self._firm.make(job, reservation)
        self._sets: dict[Hashable, NodeSet] = {}
        self._outlasted: dict[Hashable, tuple[PlannedJob, ...]] = {}

    def strict(self, job: PlannedJob) -> NodeSet:
        """Those that are open to it in every plan."""
        return self._open(self._all, job)

    def loose(self, job: PlannedJob) -> NodeSet:
        """Those that are open to it in some plan."""
        return self._open(self._firm, job)

    def outlasted(self, job: PlannedJob) -> tuple[PlannedJob, ...]:
        """The `holders` whose nodes it may take only if they start."""
        dates = self._problem.promised
        key = job.tier, job.times, job if job in dates else None
        if key not in self._outlasted:
            others = (other for other in self.holders if other is not job)
            self._outlasted[key] = tuple([other for other in others if outlasts(job, other, dates[other][0])])
        return self._outlasted[key]

    def _open(self, reservations: Reservations, job: PlannedJob) -> NodeSet:
        if not (reservations.of or job.only_on or self._problem.first_claims):
            return self._problem.calendar.open_to(job)
        key, mask = reservations.access(job)
        if (reservations, key) not in self._sets:
            self._sets[reservations, key] = self._problem.topology.subset(mask)
        return self._sets[reservations, key]
