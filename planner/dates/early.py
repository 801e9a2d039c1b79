"""Which jobs get their dates before the plan is made. It follows from the snapshot alone."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from functools import cached_property
from itertools import filterfalse

from gpuplan.models.collector import remembered
from gpuplan.models.problem import Problem, fitting
from gpuplan.models.problem.budgets import PlannedBudget
from gpuplan.models.problem.calendar import PromisedDate, outlasts
from gpuplan.models.problem.jobs import PlannedJob, Right, Tier
from gpuplan.models.problem.loads import room_beside
from gpuplan.models.problem.precedence import displaces_by_priority, outranks
from gpuplan.models.problem.reservations import Reservations
from gpuplan.models.problem.resources import Floats
from gpuplan.models.problem.topology import NodeSet


class Early:
    def __init__(self, problem: Problem) -> None:
        self._problem, self._topology = problem, problem.topology
        self._reservations = Reservations(problem)
        for job, reservation in problem.promised.items():
            self._reservations.make(job, reservation)
        self._room = remembered(self._room_for)
        self._fitting: dict[Hashable, bool] = {}
        undated = (job for job in problem.startable if job.right is not Right.DATE and job not in problem.twins)
        self._waiting = [job for job in undated if job.tier is Tier.FUNDED]
        some_are_closed = problem.promised or problem.calendar.claims or problem.first_claims
        samples = (
            self._waiting if some_are_closed else {(job.shape, job.preempts): job for job in self._waiting}.values()
        )
        self.shut_out = set() if all(map(self._fits, samples)) else set(filterfalse(self._fits, self._waiting))
        """The jobs that would not fit now, whoever was stopped or moved for them."""
        self.overtaken = self._overtaken()
        """The first in line of each leaf that has lower priorities both running and waiting, with those that wait."""
        self.by_limits = [job for job in problem.promised if not job.preempts]
        """Those with dates from time limits, whose nodes are chosen afresh as other jobs end and start."""
        self.could_wait = self._could_wait()
        """Those that a turn or a share may start now, at the cost of work that a checkpoint would save."""

    def _could_wait(self) -> list[PlannedJob]:
        if not any(job.untimely_cost and job.reclaimable for job in self._problem.running):
            return []
        dated = [job for job in self._problem.promised if job.turn is not None and not job.awaits_checkpoint]
        by_right = [job for job in (*dated, *self._waiting) if job.preempts and not job.debug and job.right]
        return sorted(filter(self._fits, by_right), key=lambda job: (-job.right, -job.gpus))

    def _room_for(self, preempts: bool) -> Floats:
        running = [job for job in self._problem.running if not (job.must_leave or job.movable)]
        staying = [job for job in running if not (preempts and job.reclaimable)]
        return room_beside(self._topology, staying)

    def _fits(self, job: PlannedJob, closed: NodeSet | None = None) -> bool:
        access = self._reservations.access(job)
        key = job.shape, job.preempts, access.key, closed
        if key not in self._fitting:
            usable = access.mask if closed is None else access.mask & ~closed.mask
            self._fitting[key] = fitting.might_fit(self._topology, job.shape, self._room(job.preempts), usable)
        return self._fitting[key]

    def _overtaken(self) -> dict[PlannedJob, list[PlannedJob]]:
        first: dict[PlannedBudget | None, PlannedJob] = {
            job.budget: job for job in self._waiting if job.turn_at is not None and job.budget and job.budget.ranked
        }
        lower: dict[PlannedJob, list[PlannedJob]] = {}
        for job in self._waiting if first else ():
            if job.budget in first and outranks(first[job.budget], job):
                lower.setdefault(first[job.budget], []).append(job)
        lasting = (job for job in self._problem.running if job.budget in first and not job.reclaimable) if lower else ()
        behind = {first[job.budget] for job in lasting if outranks(first[job.budget], job)}
        return {job: waiting for job, waiting in lower.items() if job in behind}

    def leaves_room_for_rights(
        self, holder: PlannedJob, date: PromisedDate, weakest: Right, dated: Iterable[PromisedDate]
    ) -> bool:
        """Whether each job with so strong a right that could start now still could, off the nodes of the new dates."""
        closed = self._topology.subset(self._topology.mask_of(node for each in (date, *dated) for node in each.nodes))
        return all(
            self._fits(job, closed)
            for job in self._claimants
            if job.right >= weakest and job is not holder and outlasts(job, holder, date.start_by)
            if not displaces_by_priority(holder, job) and not _is_a_later_turn(job, holder)
        )

    @cached_property
    def _claimants(self) -> list[PlannedJob]:
        twins = (twin for each in self._problem.twins.values() for twin in each)
        jobs = (job for job in (*self._problem.startable, *twins) if job.right and job not in self._problem.promised)
        alike = {
            (job.shape, job.right, job.times, job.preempts, job.only_on, job.budget, job.priority): job for job in jobs
        }
        return [job for job in alike.values() if self._fits(job)]


def _is_a_later_turn(job: PlannedJob, holder: PlannedJob) -> bool:
    return job.right is Right.TURN and holder.right is Right.TURN and (job.turn or 0) > (holder.turn or 0)
