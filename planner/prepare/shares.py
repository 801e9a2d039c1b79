"""Each leaf's floors and headroom, and the jobs that can hold the one or fill the other."""

from __future__ import annotations

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from functools import cache
from itertools import accumulate

from gpuplan.models.problem import Problem
from gpuplan.models.problem.budgets import PlannedBudget, Share
from gpuplan.models.problem.jobs import PlannedJob, Right, Tier
from gpuplan.models.problem.shares import Floor, Headroom, Part

_FINEST_PART = 1 << 20
"""A resource of which there is more, such as bytes of scratch space, fills headroom in as many steps as this."""

_Relation = Callable[[Share, Share], bool]


def mark_running_jobs(problem: Problem) -> None:
    """Set `within_share`. Protected jobs are taken first, then the others in order, each beside those marked before."""
    for leaf, jobs in _by_leaf(problem.running).items():
        left = {share: share.assured(leaf) for share in {job.shape.share for job in jobs}}
        for job in sorted(jobs, key=lambda job: (not job.protected, job.standing, -job.priority)):
            if not (job.must_leave or job.extra) and 0 < job.shape.amount <= left[job.shape.share]:
                job.within_share = True
                for share in left:
                    left[share] -= job.shape.taken_of(share, job.home)


def set_shares(problem: Problem) -> None:
    """For the leaves that have an assurance."""
    lies_in, overlaps = cache(_lies_in), cache(_overlaps)
    for leaf, jobs in _by_leaf(problem.jobs).items():
        running = [job for job in jobs if job.running and not job.must_leave]
        waiting = [job for job in jobs if not job.running]
        lower = _LowerWork([job for job in running if not job.protected] if leaf.ranked else [])
        problem.floors += _floors(running, [job for job in waiting if lower.outranked_by(job)], lies_in)
        _headroom(leaf, running, [job for job in jobs if not job.running or _may_move_off(job)], lower, overlaps)


def _by_leaf(jobs: Sequence[PlannedJob]) -> dict[PlannedBudget, list[PlannedJob]]:
    """Spare work takes no part in shares."""
    by_leaf: defaultdict[PlannedBudget, list[PlannedJob]] = defaultdict(list)
    for job in jobs:
        if (leaf := job.budget) and leaf.assurance and job.tier:
            by_leaf[leaf].append(job)
    return by_leaf


def _may_move_off(job: PlannedJob) -> bool:
    """A job that must leave a draining node, and may move, keeps its part of the share as if it were promised."""
    return job.must_leave and job.spec.migratable and not (job.stopping or job.broken)


def _lies_in(one: Share, other: Share) -> bool:
    return one.resource == other.resource and not (one.nodes.mask & ~other.nodes.mask).any()


def _overlaps(one: Share, other: Share) -> bool:
    return one.resource == other.resource and bool((one.nodes.mask & other.nodes.mask).any())


class _LowerWork:
    """A leaf's unprotected jobs, as far as its waiting jobs could displace them by priority."""

    def __init__(self, jobs: list[PlannedJob]) -> None:
        self._of_user: defaultdict[str | None, list[PlannedJob]] = defaultdict(list)
        for job in sorted(jobs, key=lambda job: job.priority):
            self._of_user[job.user].append(job)
        self._taken: dict[Hashable, list[int]] = {}

    def outranked_by(self, job: PlannedJob) -> int:
        """How many they are."""
        if not (self._of_user and job.preempts and job.tier is Tier.FUNDED):
            return 0
        return bisect_left(self._of_user[job.user], job.priority, key=lambda other: other.priority)

    def below(self, job: PlannedJob) -> int:
        """How much of the job's share they take."""
        share = job.shape.share
        if (job.user, share) not in self._taken:
            each = (other.shape.taken_of(share, other.home) for other in self._of_user.get(job.user, ()))
            self._taken[job.user, share] = list(accumulate(each, initial=0))
        return self._taken[job.user, share][self.outranked_by(job)]


def _floors(running: list[PlannedJob], successors: list[PlannedJob], lies_in: _Relation) -> list[Floor]:
    """One for each share that a job is within. Only a start that outranks running work can take over holding it."""
    floors = {job.shape.share: Floor(0, 0) for job in running if job.within_share}
    held_by: dict[Share, tuple[Floor, ...]] = {}
    for job in (*running, *successors) if floors else ():
        own, amount = job.shape.share, job.shape.amount
        if own not in held_by:
            held_by[own] = tuple([floor for share, floor in floors.items() if lies_in(own, share)])
        job.floors = held_by[own] if amount and not job.extra else ()
        for floor in job.floors if job.running else ():
            floor.amount += amount * job.within_share
            floor.held += amount
    return list(floors.values())


def _headroom(
    leaf: PlannedBudget, running: list[PlannedJob], unplaced: list[PlannedJob], lower: _LowerWork, overlaps: _Relation
) -> None:
    """A job that is larger than the headroom fills it, if it could displace the rest from its own leaf."""
    promised = [job for job in unplaced if job.running or job.spec.reservation]
    asking = [job for job in unplaced if job.ready and job.shape.amount and not (job.running or job.spec.reservation)]
    left: dict[Share, int] = {}
    for share in dict.fromkeys([job.shape.share for job in asking]):
        held = sum([job.shape.taken_of(share, job.home) for job in running])
        held += sum([job.shape.amount for job in promised if overlaps(job.shape.share, share)])
        if (amount := int(share.assured(leaf)) - held) > 0:
            left[share] = amount
    headrooms = {share: Headroom(_in_steps(amount, share)) for share, amount in left.items()}
    _join(headrooms, overlaps)
    for job in asking if left else ():
        share, amount = job.shape.share, job.shape.amount
        if share in left and (amount <= left[share] or amount <= left[share] + lower.below(job)):
            job.part = Part(headrooms[share], _in_steps(min(amount, left[share]), share))
            job.right = max(job.right, Right.SHARE)


def _in_steps(amount: int, share: Share) -> int:
    return -(-amount // (1 + share.total // _FINEST_PART))


def _join(headrooms: dict[Share, Headroom], overlaps: _Relation) -> None:
    """Shares that overlap have only the largest headroom between them, so a leaf gains nothing by varying selectors."""
    unjoined = list(headrooms)
    while unjoined:
        group = [unjoined.pop()]
        for member in group:
            group += [share for share in unjoined if overlaps(member, share)]
            unjoined = [share for share in unjoined if not overlaps(member, share)]
        if len(group) > 1:
            joint = Headroom(max(headrooms[share].amount for share in group))
            for share in group:
                headrooms[share].joint = joint
