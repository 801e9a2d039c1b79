"""The verifier's reading of gangs that bend: a job stands for its minimum, and each further segment is a piece."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Container, Sequence
from copy import copy
from dataclasses import dataclass
from itertools import accumulate, chain, pairwise

import numpy as np

from gpuplan.planner.verify.asks import Ask, CheckedRole
from gpuplan.planner.verify.jobs import CheckedJob, Setting
from gpuplan.planner.verify.nodes import DOMAIN, NodeList
from gpuplan.planner.verify.times import NEVER
from gpuplan.planner.verify.windows import Windows


@dataclass(slots=True, eq=False)
class ResizableRun:
    """One that may be resized."""

    minimum: list[list[NodeList]]
    """Role by role, the instances that are left of each segment which the job itself stands for."""
    extras: list[tuple[int, CheckedJob]]
    """Each with its role's position. What is left of a torn segment is a broken one."""
    names_a_down_node: bool
    mended: bool

    @property
    def must_change(self) -> bool:
        return self.names_a_down_node or self.mended or not all(extra.may_stay for _, extra in self.extras)


def by_role(nodes: NodeList, sizes: Sequence[int]) -> list[NodeList]:
    return [nodes[first:end] for first, end in pairwise(accumulate(sizes, initial=0))]


def in_segments(nodes: NodeList, size: int) -> list[NodeList]:
    return [nodes[first : first + size] for first in range(0, len(nodes), size)]


def piece_of(job: CheckedJob, ask: Ask, setting: Setting, extra: bool = True) -> CheckedJob:
    """One that is yet to arrive. An extra has the class that its budget gives, and no protection or right."""
    piece = copy(job)
    piece.core, piece.extra, piece.whole, piece.home, piece.started = job, extra, None, (), NEVER
    piece.running = piece.protected = piece.draining = piece.may_stay = piece.broken = False
    piece.expedite = piece.debug = piece.booked = False
    piece.caps = setting.caps(job.leaf, job.given.limits, ask.gpus) if extra else ()
    piece.reshape(ask)
    if extra:
        piece.spare, piece.until = not (job.leaf and job.min_runtime), -NEVER
        piece.funded = not piece.spare and job.leaf is not None and job.leaf.solvent
    else:
        piece.preempts = job.preempts and not job.spare
    return piece


def one_role(whole: Ask, position: int, instances: int) -> Ask:
    return whole.resized([instances * (each == position) for each in range(len(whole.roles))])


class Cutter:
    """It changes the jobs that it is given."""

    def __init__(self, jobs: Sequence[CheckedJob], setting: Setting, windows: Windows) -> None:
        self._setting, self._nodes, self._windows = setting, setting.nodes, windows
        self._domains = setting.nodes.level(DOMAIN)
        self._pinned = Counter(self._domains[node] for job in jobs if job.protected for node in job.home)
        self._askers, self._needed_at = np.zeros(self._nodes.count), windows.next_window.copy()
        for share, count in Counter(job.ask.share for job in jobs if not job.running).items():
            self._askers += count * share.nodes.mask
        for date in (job.given.reservation for job in jobs if job.given.reservation and not job.running):
            for node in (self._nodes.index[name] for name in date.nodes if name in self._nodes.index):
                self._needed_at[node] = min(self._needed_at[node], date.start_by.timestamp())

    def cut(self, job: CheckedJob, mended: Container[str]) -> ResizableRun | None:
        """None if the job has no pieces: it waits, or it leaves whole."""
        whole = job.whole = job.ask
        if not job.given.run:
            job.reshape(whole.least)
            return None
        sizes = job.given.sizes(job.given.run)
        segments = [self._segments(*pair) for pair in zip(whole.roles, by_role(job.home, sizes), strict=True)]
        sound = [
            [one for one in own if len(one) == role.segment] for role, own in zip(whole.roles, segments, strict=True)
        ]
        is_short = any(len(own) * role.segment < role.fewest for role, own in zip(whole.roles, sound, strict=True))
        self._lay(job, whole.resized(sizes) if job.home else whole, job.home, is_short)
        if job.stopping or (is_short and not (job.given.replace_lost and job.id in mended)):
            return None
        minimum = [self._minimum(job, role, own, is_short) for role, own in zip(whole.roles, segments, strict=True)]
        kept = [[own[number] for number in sorted(numbers)] for own, numbers in zip(segments, minimum, strict=True)]
        if not job.protected and any(self._is_draining(one) for own in kept for one in own):
            return None
        run = ResizableRun(kept, [], any(self._nodes.states[node] == "down" for node in job.home), is_short)
        for position, (own, numbers) in enumerate(zip(segments, minimum, strict=True)):
            others = (one for number, one in enumerate(own) if one and number not in numbers)
            run.extras += [(position, self._extra(job, whole, position, one)) for one in others]
        held = [tuple(chain(*own)) for own in kept]
        self._lay(job, whole.resized(list(map(len, held))), tuple(chain(*held)), broken=False)
        if is_short:
            # It holds its place, and its room under its caps, while it is made whole.
            job.protected, job.caps = True, self._setting.caps(job.leaf, job.given.limits, whole.least.gpus)
        return run

    def _segments(self, role: CheckedRole, listed: NodeList) -> list[NodeList]:
        """Each without its instances on down nodes. A list with too few shows them only by their domains."""
        states = self._nodes.states
        if role.segment == 1 or (len(listed) >= role.fewest and len(listed) % role.segment == 0):
            return [tuple(node for node in one if states[node] != "down") for one in in_segments(listed, role.segment)]
        domains: defaultdict[int, NodeList] = defaultdict(tuple)
        for node in listed:
            domains[self._domains[node]] += (node,) * (states[node] != "down")
        return [one for own in domains.values() for one in in_segments(own, role.segment)]

    def _minimum(self, job: CheckedJob, role: CheckedRole, segments: list[NodeList], is_short: bool) -> set[int]:
        """The fullest segments, and of sound ones those that others have the least use for."""
        needed_at, own = self._needed_at, Counter(self._domains[node] for node in job.home if job.protected)
        for booking in self._windows.bookings:
            if not job.is_under(booking.budget):
                needed_at = np.minimum(needed_at, np.where(booking.nodes.mask, booking.start, NEVER))

        def order(number: int) -> tuple[object, ...]:
            nodes = segments[number]
            if is_short or len(nodes) < role.segment:
                return (role.segment - len(nodes),)
            needed, domain = min(needed_at[node] for node in nodes), self._domains[nodes[0]]
            is_promised, others = job.protected and needed < job.until, self._pinned[domain] - own[domain]
            return 0, is_promised, self._is_draining(nodes), needed < NEVER, self._askers[nodes[0]], -others

        return set(sorted(range(len(segments)), key=order)[: role.fewest // role.segment])

    def _is_draining(self, nodes: NodeList) -> bool:
        return any(self._nodes.states[node] == "draining" for node in nodes)

    def _extra(self, job: CheckedJob, whole: Ask, position: int, nodes: NodeList) -> CheckedJob:
        extra = piece_of(job, one_role(whole, position, len(nodes)), self._setting)
        extra.running, extra.started, extra.until = True, job.started, min(job.until, self._setting.now)
        self._lay(extra, extra.ask, nodes, broken=len(nodes) < whole.roles[position].segment)
        return extra

    def _lay(self, job: CheckedJob, ask: Ask, nodes: NodeList, broken: bool) -> None:
        job.caps = self._setting.caps(job.leaf, job.given.limits, ask.gpus)
        job.reshape(ask)
        job.home, job.broken, job.draining = nodes, broken, self._is_draining(nodes)
        job.may_stay = not (job.stopping or broken or (job.draining and not job.protected))
