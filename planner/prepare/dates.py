"""Which of a snapshot's reservations still stand, and on which nodes."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property

import numpy as np

from gpuplan.models import schema
from gpuplan.models.problem import Problem, fitting
from gpuplan.models.problem.calendar import Reservation, out_of_the_way_at, outlasts
from gpuplan.models.problem.jobs import Job, Right, Tier
from gpuplan.models.problem.resources import Floats
from gpuplan.models.problem.room import Room, keeps_its_shape
from gpuplan.models.words import clock, listed
from gpuplan.planner.prepare.jobs import fund


def examine_reservations(problem: Problem, special: Iterable[Job]) -> None:
    """Keep those that are not void, and fund their jobs: future ones first, then due ones, each by date and id.

    Last come those that have lost a node, which get other nodes if any can keep the date.
    """
    asked = [(job, job.spec.reservation) for job in special if job.spec.reservation and not job.running]
    if not asked:
        return
    asked.sort(key=lambda pair: (pair[1].start_by.timestamp() <= problem.now, pair[1].start_by, pair[0].id))
    examiner = _Examiner(problem)
    for job, given in sorted(asked, key=lambda pair: bool(examiner.lost_nodes(*pair))):
        tier, until = job.tier, job.until
        if tier:
            fund(job, problem.now)
        if flaw := examiner.keep(job, given):
            job.tier, job.until = tier, until
            when = clock(given.start_by.timestamp(), problem.now)
            problem.warnings.append(f"The reservation of {job.id} for {when} is void: {flaw}.")
        else:
            job.right = Right.DATE
    _wait_for_no_notice(problem, any(examiner.lost_nodes(job, given) for job, given in asked if job in problem.due))


def _wait_for_no_notice(problem: Problem, uprooted: bool) -> None:
    """A job whose date has come keeps off other nodes where a notice would have to run.

    On its own nodes, the jobs that were not warned in time stay if it fits beside them.
    """
    due, topology = problem.due, problem.topology
    slow = [job for job in problem.running if job.notice_left and not job.must_leave] if due else []
    if not slow or uprooted:
        return
    slow_nodes = topology.mask_of(node for job in slow for node in job.home)
    staying = [(job, job.home) for job in problem.running if not job.must_leave and (job.protected or job.notice_left)]
    room = Room(topology, [*staying, *((job, problem.due[job].nodes) for job in due)])
    roomy, needed = set[int](), set[int]()
    for job, (_, own) in problem.due.items():
        job.only_on = topology.subset(topology.mask_of(own) | ~slow_nodes)
        (roomy if all(min(room.left[node]) >= 0 for node in own) else needed).update(own)
    capped = {cap for job in due for cap, _ in job.caps}
    for job in slow:
        if not roomy.isdisjoint(job.home) and needed.isdisjoint(job.home) and capped.isdisjoint(dict(job.caps)):
            job.reclaimable = job.movable = False


class _Examiner:
    """Takes the reservations one by one, each beside those that it has kept."""

    def __init__(self, problem: Problem) -> None:
        self._problem, self._topology = problem, problem.topology
        self._holders: dict[int, Job] = {}
        """The job that each node is reserved for, by a date that lies ahead."""
        self._staying = [job for job in problem.running if not job.must_leave]
        self._no_dates = not problem.policy.reclaim and not any(job.spec.time_limit for job in problem.jobs)
        self._due = Room(self._topology)
        """What is left beside the reservations whose date has come."""

    def lost_nodes(self, job: Job, given: schema.Reservation) -> list[str]:
        """The listed nodes that are no longer `up`, or that a window or a booking now takes."""
        usable = self._problem.calendar.open_to(job, max(self._problem.now, given.start_by.timestamp()))
        index = self._topology.index
        return [name for name in dict.fromkeys(given.nodes) if name in index and not usable.flags[index[name]]]

    def keep(self, job: Job, given: schema.Reservation) -> str | None:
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
        if lost := self.lost_nodes(job, given):
            if (others := self._other_nodes(job, date, nodes)) is None:
                return f"it has lost {listed(lost)}, and no other nodes can keep the date"
            nodes = others
        record = self._keep_future if date > problem.now else self._keep_due
        flaw = record(job, Reservation(date, nodes))
        if lost and not flaw:
            problem.warnings.append(
                f"The reservation of {job.id} has lost {listed(lost)}, and keeps its date on other nodes."
            )
        return flaw

    def _room(self, job: Job, date: float, nodes: set[int]) -> Room:
        """What these nodes have left beside the jobs that cannot be stopped by the date, and the due ones."""
        room, now = Room(self._topology), self._problem.now
        if date <= now:
            room.left = list(self._due.left)
        for other in {other for node in nodes for other in self._on.get(node, ())}:
            if out_of_the_way_at(other, job) > max(date, now):
                room.charge(other, other.home)
        return room

    @cached_property
    def _on(self) -> dict[int, list[Job]]:
        """The running jobs that may stay, by node."""
        on: defaultdict[int, list[Job]] = defaultdict(list)
        for job in self._staying:
            for node in job.home if len(job.home) == 1 else set(job.home):
                on[node].append(job)
        return on

    def _other_nodes(self, job: Job, date: float, nodes: tuple[int, ...]) -> tuple[int, ...] | None:
        """Its own nodes that are left come first, then those with the least work on them."""
        problem = self._problem
        usable = problem.calendar.open_to(job, max(problem.now, date)).mask & ~self._topology.mask_of(self._holders)
        if date > problem.now:
            usable &= ~self._topology.mask_of(node for due in problem.due.values() for node in due.nodes)
        costs: Floats = np.full(len(usable), 4.0)
        for node, jobs in self._on.items():
            costs[node] += sum(other.shape.weight * (1 + other.tier + 100 * other.within_share) for other in jobs)
        costs[list(nodes)] = 0
        room = self._room(job, date, set(range(len(usable))))
        return fitting.find(self._topology, job.shape, room.as_array(), usable, costs)

    def _keep_future(self, job: Job, reservation: Reservation) -> str | None:
        if not self._holders.keys().isdisjoint(reservation.nodes):
            return "it shares a node with an earlier reservation"
        self._holders.update(dict.fromkeys(reservation.nodes, job))
        self._problem.promised[job] = reservation
        return None

    def _keep_due(self, job: Job, reservation: Reservation) -> str | None:
        now = self._problem.now
        for cap, amount in job.caps:
            pinned = (other for other in self._staying if other.caps and out_of_the_way_at(other, job) > now)
            held = self._due.capped[cap] + sum(dict(other.caps).get(cap, 0) for other in pinned)
            if held + amount > cap.most:
                return f"the job would go past the {'limit' if cap.of_limit else 'max_gpus of'} {cap.id}"
        holders = {self._holders[node] for node in reservation.nodes if node in self._holders}
        if any(outlasts(job, holder, self._problem.promised[holder].start_by) for holder in holders):
            return "the job would be protected past another reservation on its nodes"
        self._due.charge(job, reservation.nodes)
        self._problem.due[job] = reservation
        return None
