"""Which of a snapshot's reservations still stand, and on which nodes."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property

import numpy as np

from gpuplan.models import schema
from gpuplan.models.problem import Problem, fitting
from gpuplan.models.problem.calendar import GRACE, PromisedDate, out_of_the_way_at
from gpuplan.models.problem.jobs import PlannedJob, Right, Tier
from gpuplan.models.problem.resources import Floats
from gpuplan.models.problem.room import Room, keeps_its_shape
from gpuplan.models.words import clock, listed
from gpuplan.planner.prepare.jobs import fund
from gpuplan.planner.prepare.punctual import tight_caps, wait_for_no_notice

_SLOWEST_EXIT = 25 * 60
"""With the `GRACE`, how far a claim that is renewed in each epoch may have drifted into the next date."""


def examine_reservations(problem: Problem, special: Iterable[PlannedJob], bookings: Sequence[schema.Booking]) -> None:
    """Keep those that are not void, and fund their jobs: future ones first, then due ones, each by date and id.

    Last come those that have lost a node, which get other nodes if any can keep the date.
    """
    asked = [(job, given) for job in special if not job.running and (given := job.spec.promise)]
    if not asked:
        return
    asked.sort(key=lambda pair: (pair[1].start_by.timestamp() <= problem.now, pair[1].start_by, pair[0].id))
    examiner, undated = _Examiner(problem, asked), {job: (job.tier, job.times) for job, _ in asked}
    for job, given in asked:
        if job.tier or any(_was_planned_on(booking, job, given, problem) for booking in bookings):
            fund(job, problem.now)
            examiner.allow_for_lateness(job, given)
    uprooted = {job: lost for job, given in asked if (lost := examiner.lost_nodes(job, given))}
    for job, given in sorted(asked, key=lambda pair: pair[0] in uprooted):
        if job in uprooted and job.tier:
            fund(job, problem.now)
        if flaw := examiner.keep(job, given, uprooted.get(job, [])):
            job.tier, (job.until, job.ends, job.stoppable_at, job.delay) = undated[job]
            when = clock(given.start_by.timestamp(), problem.now)
            problem.warnings.append(f"The reservation of {job.id} for {when} is void: {flaw}.")
        else:
            job.right = Right.DATE
    if uprooted.keys().isdisjoint(problem.due):
        wait_for_no_notice(problem)
    for job, (_, nodes) in problem.due.items():
        if undated[job][0] is Tier.SPARE:
            # It takes no part in targets, shares and turns, so `make_twins` funds it once those are settled.
            job.tier, job.only_on = Tier.SPARE, problem.topology.subset(problem.topology.mask_of(nodes))


def work_to_lose(problem: Problem) -> Floats:
    """How gladly each node is left alone, by the work on it. A job's own nodes can be set below all others with 0."""
    costs = np.full(len(problem.topology.nodes), 4.0)
    for job in problem.running:
        if not job.must_leave:
            costs[list(job.home)] += job.shape.weight * (1 + job.tier + 100 * job.within_share)
    return costs


def _was_planned_on(booking: schema.Booking, job: PlannedJob, given: schema.Reservation, problem: Problem) -> bool:
    """Whether it is the claim of a job that only its budget's booking funds."""
    is_its_own = job.budget is not None and any(budget.id == booking.budget for budget in job.budget.path)
    began, over = max(booking.start, given.start_by).timestamp(), booking.end.timestamp() + problem.policy.max_notice
    return is_its_own and began <= problem.now < over + GRACE and {*given.nodes} <= {*booking.nodes}


class _Examiner:
    """Takes the reservations one by one, each beside those that it has kept."""

    def __init__(self, problem: Problem, asked: Sequence[tuple[PlannedJob, schema.Reservation]]) -> None:
        self._problem, self._topology, self._asked = problem, problem.topology, asked
        self._tight = tight_caps(problem, (job for job, _ in asked))
        self._holders: dict[int, PlannedJob] = {}
        """The job that each node is reserved for, by a date that lies ahead."""
        self._staying = [job for job in problem.running if not job.must_leave]
        self._no_dates = not problem.policy.reclaim and not any(job.spec.time_limit for job in problem.jobs)
        self._due = Room(self._topology)
        """What is left beside the reservations whose date has come."""

    def allow_for_lateness(self, job: PlannedJob, given: schema.Reservation) -> None:
        """A due job that is a little late has its protection cut, where that would now outlast what it had to clear.

        That is a window or a booking on its nodes, or a date under a cap that has no room for both.
        """
        problem, now = self._problem, self._problem.now
        if given.start_by.timestamp() > now:
            return
        own, stay = {self._topology.index.get(name) for name in given.nodes}, problem.calendar.stay(job)
        edges = [claim.start for claim in problem.calendar.claims if claim.bars(stay) and own & {*claim.nodes}]
        caps = self._tight.intersection(dict(job.caps))
        rivals = [date.start_by.timestamp() for other, date in self._asked if not caps.isdisjoint(dict(other.caps))]
        most_late = problem.policy.max_notice + GRACE
        job.until = min([job.until, *(edge for edge in edges + rivals if now < edge >= job.until - most_late)])

    def lost_nodes(self, job: PlannedJob, given: schema.Reservation) -> list[str]:
        """The listed nodes that are no longer `up`, or that a window or a booking now takes."""
        usable = self._problem.calendar.open_to(job, max(self._problem.now, given.start_by.timestamp()))
        index = self._topology.index
        return [name for name in dict.fromkeys(given.nodes) if name in index and not usable.flags[index[name]]]

    def keep(self, job: PlannedJob, given: schema.Reservation, lost: list[str]) -> str | None:
        """Record the reservation, or say why it is void."""
        problem, index, date = self._problem, self._topology.index, given.start_by.timestamp()
        if job.tier is Tier.SPARE:
            return "the job is spare work"
        if job.spec.not_before and job.spec.not_before.timestamp() > max(date, problem.now):
            return "the job's not_before lies after it"
        if date > problem.now and self._no_dates:
            return "policy.reclaim is false, and no job has a time_limit"
        if not all(name in index for name in given.nodes):
            return "it names a node that is not listed"
        nodes = tuple(index[name] for name in given.nodes)
        in_shape = keeps_its_shape(self._topology, job.shape, nodes)
        if not in_shape or not self._room(job, date, set(nodes)).has_room(job.shape, nodes):
            return "its nodes cannot hold the job by then"
        if lost:
            if (others := self._other_nodes(job, date, nodes)) is None:
                return f"it has lost {listed(lost)}, and no other nodes can keep the date"
            nodes = others
        record = self._keep_future if date > problem.now else self._keep_due
        flaw = record(job, PromisedDate(date, nodes))
        if lost and not flaw:
            problem.warnings.append(
                f"The reservation of {job.id} has lost {listed(lost)}, and keeps its date on other nodes."
            )
        return flaw

    def _room(self, job: PlannedJob, date: float, nodes: set[int]) -> Room:
        """What these nodes have left beside the jobs that cannot be stopped by the date, and the due ones."""
        room, now = Room(self._topology), self._problem.now
        if date <= now:
            room.left = list(self._due.left)
        for other in {other for node in nodes for other in self._on.get(node, ())}:
            if out_of_the_way_at(other, job) > max(date, now):
                room.charge(other, other.home)
        return room

    @cached_property
    def _on(self) -> dict[int, list[PlannedJob]]:
        """The running jobs that may stay, by node."""
        on: defaultdict[int, list[PlannedJob]] = defaultdict(list)
        for job in self._staying:
            for node in job.home if len(job.home) == 1 else set(job.home):
                on[node].append(job)
        return on

    def _other_nodes(self, job: PlannedJob, date: float, nodes: tuple[int, ...]) -> tuple[int, ...] | None:
        """Its own nodes that are left come first, then those with the least work on them."""
        problem = self._problem
        usable = problem.calendar.open_to(job, max(problem.now, date)).mask & ~self._topology.mask_of(self._holders)
        if date > problem.now:
            usable &= ~self._topology.mask_of(node for due in problem.due.values() for node in due.nodes)
        for piece, (_, own) in problem.replacements.items():
            usable[[*own, *(piece.core.home if piece.core else ())]] = False
        costs = work_to_lose(problem)
        costs[list(nodes)] = 0
        room = self._room(job, date, set(range(len(usable))))
        return fitting.find(self._topology, job.shape, room.as_array(), usable, costs)

    def _keep_future(self, job: PlannedJob, reservation: PromisedDate) -> str | None:
        if not self._holders.keys().isdisjoint(reservation.nodes):
            return "it shares a node with an earlier reservation"
        self._holders.update(dict.fromkeys(reservation.nodes, job))
        self._problem.promised[job] = reservation
        return None

    def _keep_due(self, job: PlannedJob, reservation: PromisedDate) -> str | None:
        """If it is only late, and so would run into the next date on its nodes, its protection is cut."""
        now = self._problem.now
        for cap, amount in job.caps:
            pinned = (other for other in self._staying if other.caps and out_of_the_way_at(other, job) > now)
            held = self._due.capped[cap] + sum(dict(other.caps).get(cap, 0) for other in pinned)
            if held + amount > cap.most:
                return f"the job would go past the {'limit' if cap.of_limit else 'max_gpus of'} {cap.id}"
        holders = {self._holders[node] for node in reservation.nodes if node in self._holders}
        dates = {holder: self._problem.promised[holder].start_by for holder in holders}
        on_time = reservation.start_by + job.min_runtime - _SLOWEST_EXIT
        if any((on_time if holder.preempts else job.ends) > date + GRACE for holder, date in dates.items()):
            return "the job would be in the way of another reservation on its nodes"
        for holder, date in dates.items():
            job.until, job.stoppable_at = min(job.until, date), min(job.stoppable_at, date)
            job.ends = job.ends if holder.preempts else min(job.ends, date)
        self._due.charge(job, reservation.nodes)
        self._problem.due[job] = reservation
        return None
