"""The verifier's reading of shares: the floor under what each leaf runs, and the headroom for what it has waiting."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from functools import cache
from operator import attrgetter

from gpuplan.planner.verify.asks import Share
from gpuplan.planner.verify.budgets import CheckedBudget
from gpuplan.planner.verify.jobs import CheckedJob

_FINEST_PART = 1 << 20


def assured(leaf: CheckedBudget, share: Share) -> float:
    """Assurance times share."""
    return leaf.assurance * leaf.fraction * share.total + 1e-9


class Shares:
    """Those of all the leaves that have an assurance. Spare work takes no part."""

    def __init__(self, jobs: Iterable[CheckedJob]) -> None:
        self._lies_in, self._overlap = cache(_lies_in), cache(_overlap)
        self.within: set[CheckedJob] = set()
        """The running jobs by which the floors are reckoned."""
        self.floors: dict[CheckedBudget, dict[Share, float]] = {}
        self._successors: set[CheckedJob] = set()
        self.headroom: dict[CheckedBudget, dict[Share, int]] = {}
        self.part: dict[CheckedJob, int] = {}
        """For each job that waits within its share, how much of the headroom its start would fill."""
        of_leaf: defaultdict[CheckedBudget, list[CheckedJob]] = defaultdict(list)
        for job in jobs:
            if job.leaf and job.leaf.assurance and not job.spare:
                of_leaf[job.leaf].append(job)
        for leaf, own in of_leaf.items():
            running = [job for job in own if job.may_stay]
            self._read_floors(leaf, running)
            self._read_queue(leaf, own)

    def _read_floors(self, leaf: CheckedBudget, running: list[CheckedJob]) -> None:
        """Protected jobs are taken first, then the others in order. Each counts those before it that are within."""
        left = {share: assured(leaf, share) for share in {job.ask.share for job in running}}
        amounts: defaultdict[Share, float] = defaultdict(float)
        for job in sorted(sorted(running, key=attrgetter("place")), key=attrgetter("protected"), reverse=True):
            if not job.extra and 0 < job.ask.amount <= left[job.ask.share]:
                self.within.add(job)
                amounts[job.ask.share] += job.ask.amount
                for share in left:
                    left[share] -= share.taken_by(job.ask, job.home)
        self.floors[leaf] = {
            share: sum(amount for inner, amount in amounts.items() if self._lies_in(inner, share)) for share in amounts
        }

    def _read_queue(self, leaf: CheckedBudget, own: list[CheckedJob]) -> None:
        """A job that must leave a draining node, and may move, counts as promised."""
        waiting = [job for job in own if not job.running]
        running = [job for job in own if job.may_stay]
        drained = (job for job in own if job.running and not (job.may_stay or job.stopping or job.broken))
        promised = [job for job in waiting if job.given.reservation] + [job for job in drained if job.given.migratable]
        unprotected = [job for job in running if not job.protected]
        lowest: dict[str | None, int] = {}
        for job in unprotected:
            lowest[job.user] = min(job.priority, lowest.get(job.user, job.priority))

        @cache
        def left_of(share: Share) -> int:
            held = sum([share.taken_by(job.ask, job.home) for job in running])
            held += sum([job.ask.amount for job in promised if self._overlap(job.ask.share, share)])
            return int(assured(leaf, share)) - int(held)

        @cache
        def below(share: Share, user: str | None, priority: int) -> float:
            lower = (job for job in unprotected if job.user == user and job.priority < priority)
            return sum([share.taken_by(job.ask, job.home) for job in lower])

        headroom = self.headroom[leaf] = {}
        for job in waiting:
            share, amount = job.ask.share, job.ask.amount
            if displaces := job.preempts and job.priority > lowest.get(job.user, job.priority):
                self._successors.add(job)
            if job.ready and amount and not job.given.reservation and (left := left_of(share)) > 0:
                step = 1 + int(share.total) // _FINEST_PART
                headroom[share] = -(-left // step)
                if amount <= left or (displaces and amount <= left + below(share, job.user, job.priority)):
                    self.part[job] = -(-int(min(amount, left)) // step)

    def holds(self, job: CheckedJob, floor: Share) -> bool:
        """Whether a job counts towards a floor of its leaf. A start does only if it outranks running work."""
        could = not (job.spare or job.extra) and (job.may_stay or job in self._successors)
        return could and self._lies_in(job.ask.share, floor)

    def shortfalls(self, leaf: CheckedBudget, placed: list[CheckedJob]) -> dict[Share, float]:
        """How far a leaf is below each floor, if these are its jobs."""
        floors = self.floors.get(leaf, {})
        held = {floor: sum([job.ask.amount for job in placed if self.holds(job, floor)]) for floor in floors}
        return {floor: amount - held[floor] for floor, amount in floors.items() if held[floor] < amount}

    def filled(self, leaf: CheckedBudget, starts: list[CheckedJob]) -> int:
        """The most headroom that some of a leaf's starts fill. Shares that overlap have the largest between them."""
        headroom, total = self.headroom[leaf], 0
        for group in self._groups(list(headroom)):
            sums, most = {0}, max(map(headroom.__getitem__, group))
            for share in group:
                own = 1
                for job in starts:
                    own |= own << self.part[job] if job.ask.share is share else 0
                fitting = [amount for amount in range(min(headroom[share] + 1, own.bit_length())) if own >> amount & 1]
                sums = {before + amount for before in sums for amount in fitting if before + amount <= most}
            total += max(sums)
        return total

    def is_joined(self, job: CheckedJob, share: Share) -> bool:
        """Whether a job's share is one that has its headroom in common with this one."""
        groups = self._groups(list(self.headroom[job.leaf])) if job.leaf else []
        return any(share in group and job.ask.share in group for group in groups)

    def _groups(self, shares: list[Share]) -> list[list[Share]]:
        groups: list[list[Share]] = []
        for share in shares:
            touching = [group for group in groups if any(self._overlap(share, other) for other in group)]
            groups = [group for group in groups if group not in touching]
            groups.append([share, *(other for group in touching for other in group)])
        return groups


def _lies_in(one: Share, other: Share) -> bool:
    return one.resource == other.resource and bool((other.nodes.mask >= one.nodes.mask).all())


def _overlap(one: Share, other: Share) -> bool:
    return one.resource == other.resource and bool((one.nodes.mask & other.nodes.mask).any())
