"""What keeps a date on time: no notice, no slow start and no cap may come between it and its job."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import numpy as np

from gpuplan.models.problem import Problem
from gpuplan.models.problem.budgets import Cap
from gpuplan.models.problem.calendar import GRACE, out_of_the_way_at, outlasts
from gpuplan.models.problem.jobs import PlannedJob, Tier
from gpuplan.models.problem.loads import room_beside
from gpuplan.models.problem.precedence import shares_a_cap
from gpuplan.models.problem.resources import Mask
from gpuplan.models.problem.room import Room, under_caps


def round_time_limits(problem: Problem, special: Iterable[PlannedJob]) -> None:
    """A run begins a little after its plan. One that so ends just after a date on its nodes is a slow victim of it."""
    dates: dict[str, float] = {}
    for job in special:
        if (given := job.spec.reservation) and not (job.running or job.preempts):
            date = max(given.start_by.timestamp(), problem.now)
            dates |= {name: min(date, dates.get(name, date)) for name in given.nodes}
    for job in problem.running if dates else ():
        for date in sorted({dates[name] for name in job.spec.run.nodes if name in dates}) if job.spec.run else ():
            if date < job.ends <= date + GRACE:
                job.ends = date
        if job.ends <= problem.now:
            job.stopping = job.must_leave = True
            job.reclaimable = job.movable = False


def allow_for_notices(problem: Problem) -> None:
    """Any protected start or move may have to wait for the longest notice, and is then in the way so much longer."""
    if delay := max((job.notice_left for job in slow_to_leave(problem)), default=0.0):
        for job in problem.jobs:
            if job.movable if job.running else job not in problem.due:
                job.delay = delay


def slow_to_leave(problem: Problem) -> list[PlannedJob]:
    """The jobs that a plan might stop or move, and only after a notice."""
    reclaim, slow = problem.policy.reclaim, (job for job in problem.running if job.notice_left and not job.stopping)
    return [job for job in slow if job.spec.migratable or (not job.protected and (reclaim or job.draining))]


def wait_for_no_notice(problem: Problem) -> None:
    """A job with a date keeps off the room of those whose notice would make it late."""
    slow = slow_to_leave(problem) if problem.due or problem.promised else []
    if not slow:
        return
    topology, unclaimed = problem.topology, _unclaimed(problem)
    for job, (date, own) in (*problem.due.items(), *problem.promised.items()):
        late = [other for other in slow if problem.now + other.notice_left > date]
        usable = ~topology.mask_of(node for other in late for node in other.home)
        if job.shape.instances == 1:
            usable |= unclaimed
        if job in problem.due:
            usable[list(own)] = True
        elif shares_a_cap(job, late):
            usable[:] = False
        job.only_on = topology.subset(usable) if late else None
    _spare_the_slowest(problem, [job for job in slow if not job.must_leave])


def _unclaimed(problem: Problem) -> Mask:
    """The nodes where no due job has a call on the free room, and that holds all dated jobs of one instance at once."""
    free = room_beside(problem.topology, problem.running)
    for job in (*problem.due, *problem.promised):
        if job.shape.instances == 1:
            free -= np.array(job.shape.roles[0].need, dtype=float)[:, None]
    claimed = problem.topology.mask_of(node for date in problem.due.values() for node in date.nodes)
    unclaimed: Mask = (free >= 0).all(axis=0) & ~claimed
    return unclaimed


def _spare_the_slowest(problem: Problem, slow: Sequence[PlannedJob]) -> None:
    """On a due job's own nodes and under its caps, the longest notices stay as far as it fits beside them."""
    pinned = [(job, job.home) for job in problem.running if job.protected and not job.must_leave]
    room = Room(problem.topology, [*pinned, *((job, date.nodes) for job, date in problem.due.items())])
    spared, needed = set[PlannedJob](), set[PlannedJob]()
    for job, (_, own) in problem.due.items():
        near = [other for other in slow if not set(own).isdisjoint(other.home) or shares_a_cap(job, [other])]
        spared.update(other for other in near if other.protected)
        near, longest_needed = [other for other in near if not other.protected], 0.0
        for other in sorted(near, key=lambda other: -other.notice_left):
            room.charge(other, other.home)
            over_a_cap = any(room.capped[cap] > cap.most for cap, _ in job.caps)
            if over_a_cap or any(min(room.left[node]) < 0 for node in own):
                longest_needed = max(longest_needed, other.notice_left)
        for other in near:
            room.charge(other, other.home, -1)
            (spared if other.notice_left > longest_needed else needed).add(other)
    for job in sorted(spared - needed, key=lambda job: job.extra):
        if not (job.core and job.core.reclaimable):
            job.reclaimable = job.movable = False


def tight_caps(problem: Problem, waiting: Iterable[PlannedJob]) -> set[Cap]:
    """Those that have no room for these jobs beside all that run."""
    capped = [job for job in waiting if job.caps]
    held = under_caps([*capped, *problem.running]) if capped else {}
    return {cap for cap, amount in held.items() if amount > cap.most}


def keep_room_under_caps(problem: Problem) -> None:
    """The starts that would outlast a date under one of its caps get a tighter cap, which leaves room for it."""
    dates = {job: date for job, (date, _) in problem.promised.items() if job.caps and job.tier is Tier.FUNDED}
    dates = {job: date for job, date in dates.items() if date > problem.now}
    for cap, promised in under_caps(dates).items():
        holders = {job: date for job, date in dates.items() if cap in dict(job.caps)}

        def lasts(job: PlannedJob, holders: dict[PlannedJob, float] = holders) -> bool:
            if job.running:
                warned_by = min(problem.now + job.notice_left, job.ends)
                return any(max(out_of_the_way_at(job, holder), warned_by) > date for holder, date in holders.items())
            return any(outlasts(job, holder, date) for holder, date in holders.items())

        staying = (job for job in (*problem.running, *problem.due) if job.caps and not job.must_leave and lasts(job))
        left = max(0, cap.most - promised - under_caps(staying)[cap])
        tighter = Cap(cap.id, left, cap.of_limit, cap.counts_jobs, promised_to=min(job.id for job in holders))
        twins = (twin for twins in problem.twins.values() for twin in twins)
        for job in (*problem.startable, *twins, *(growth.sample for growth in problem.growth)):
            amount = dict(job.caps).get(cap) if job.caps else None
            if amount and job not in holders and job not in problem.due and lasts(job):
                job.caps += ((tighter, amount),)
