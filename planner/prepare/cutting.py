"""Cutting a run that may be resized into the job itself, which holds its minimum, and its extras."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import chain

import numpy as np

from gpuplan.models.problem import Problem
from gpuplan.models.problem.elastic import LOST, Pieces, Segment
from gpuplan.models.problem.jobs import PlannedJob, PlannedRole, Shape, Tier
from gpuplan.models.problem.topology import DOMAIN, Nodes, Topology
from gpuplan.planner.prepare.jobs import JobReader
from gpuplan.planner.prepare.shapes import ShapeReader


def living(nodes: Sequence[int]) -> Nodes:
    return tuple([node for node in nodes if node != LOST])


@dataclass(slots=True)
class HeldRole:
    """What a run has of one role."""

    role: PlannedRole
    segments: list[Nodes]
    minimum: list[int] = field(default_factory=list)
    """The numbers of the segments that the job itself is to hold."""

    @property
    def needed(self) -> int:
        """The segments that it cannot do without."""
        return -(-(self.role.fewest or self.role.instances) // self.role.segment)

    @property
    def is_short(self) -> bool:
        return sum(LOST not in nodes for nodes in self.segments) < self.needed

    @property
    def kept(self) -> list[int]:
        """The nodes of its minimum."""
        return [node for number in self.minimum for node in living(self.segments[number])]

    def keep(self, order: Callable[[Nodes], tuple[object, ...]]) -> None:
        """The first segments in some order hold the minimum, and of equals the first in the run."""
        self.minimum = sorted(sorted(range(len(self.segments)), key=lambda n: order(self.segments[n]))[: self.needed])


def _segments(topology: Topology, role: PlannedRole, listed: Sequence[int]) -> list[Nodes]:
    """A list that is short of part of a segment, or of the minimum, shows its segments only by their domains."""
    size = role.segment
    marked = [LOST if topology.nodes[node].state == "down" else node for node in listed]
    groups: defaultdict[int, list[int]] = defaultdict(list)
    if size == 1 or (not len(listed) % size and len(listed) >= (role.fewest or role.instances)):
        groups[0] = marked
    else:
        for node in living(marked):
            groups[topology.level(DOMAIN)[node]].append(node)
    chunks = (nodes[first : first + size] for nodes in groups.values() for first in range(0, len(nodes), size))
    return [(*chunk, *[LOST] * (size - len(chunk))) for chunk in chunks]


def piece_of(job: PlannedJob, index: int, shape: Shape, position: int | None = None) -> PlannedJob:
    """It has the job's budget and times, the class that the budget gives, and no right. An extra has a `position`."""
    leaf = job.budget
    tier = (Tier.FUNDED if leaf.solvent else Tier.OVER_BUDGET) if leaf and job.min_runtime else Tier.SPARE
    piece = PlannedJob(index, job.spec, job.id, leaf, shape, shape.gpus, job.priority, job.min_runtime, tier, job.until)
    piece.ends, piece.stoppable_at, piece.only_on = job.ends, job.stoppable_at, job.only_on
    piece.user, piece.standing, piece.preempts = job.user, job.standing, job.preempts
    piece.core, piece.extra, piece.position = job, position is not None, position or 0
    return piece


class Cutter:
    """It adds the extras to the problem."""

    def __init__(self, problem: Problem, reader: JobReader, shapes: ShapeReader) -> None:
        self._problem, self._topology, self._reader, self._shapes = problem, problem.topology, reader, shapes
        waiting = [job for job in problem.jobs if not job.running]
        self._needed_at = problem.calendar.next_window.copy()
        """When a window or another job's date first needs each node."""
        for date in filter(None, (job.spec.reservation for job in waiting)):
            nodes = [self._topology.index[name] for name in date.nodes if name in self._topology.index]
            self._needed_at[nodes] = np.minimum(self._needed_at[nodes], date.start_by.timestamp())
        self._askers = np.zeros(len(self._needed_at))
        """How many waiting jobs may use each node."""
        for usable, jobs in Counter(job.shape.share.nodes for job in waiting).items():
            self._askers += jobs * usable.mask
        self._domain: list[int] = self._topology.level(DOMAIN).tolist()
        self._protected = Counter(self._domain[node] for job in problem.running if job.protected for node in job.home)

    def read(self, job: PlannedJob) -> list[HeldRole]:
        """Until it is cut, a run counts as rigid at the size that it lists, and as broken below its minimum."""
        assert job.spec.run
        job.whole = whole = job.shape
        sizes, rest, held = job.spec.sizes(job.spec.run), job.home, []
        for role, size in zip(whole.roles, sizes, strict=True):
            held.append(HeldRole(role, _segments(self._topology, role, rest[:size])))
            rest = rest[size:]
        listed = self._shapes.resized(whole, sizes) if job.home else whole
        self._reader.settle(job, listed, job.home, broken=any(own.is_short for own in held))
        return held

    def cut_unless_leaving(self, job: PlannedJob, held: list[HeldRole]) -> None:
        """For a run that is not broken. If its minimum must leave a draining node, it leaves whole."""
        for own in held:
            own.keep(self._use_to_others(job))
        if job.stopping or (not job.protected and any(self._is_draining(own.kept) for own in held)):
            job.movable &= not any(LOST in nodes for own in held for nodes in own.segments)
        else:
            self.cut(job, held)

    def cut(self, job: PlannedJob, held: list[HeldRole]) -> Pieces:
        """Once each role's `minimum` is chosen."""
        assert job.whole
        down = tuple(node for node in dict.fromkeys(job.home) if self._topology.nodes[node].state == "down")
        pieces = Pieces([[] for _ in held], down)
        for position, own in enumerate(held):
            minimum = set(own.minimum)
            for number, nodes in enumerate(own.segments):
                holder = job if number in minimum else self._extra(job, job.whole, position, nodes)
                pieces.segments[position].append(Segment(nodes, holder))
                if holder and holder.extra:
                    (pieces.leaving if holder.must_leave else pieces.extras).append(holder)
        kept = [own.kept for own in held]
        self._reader.settle(job, self._shapes.resized(job.whole, list(map(len, kept))), tuple(chain(*kept)))
        job.pieces, job.movable = pieces, False
        return pieces

    def _extra(self, job: PlannedJob, whole: Shape, position: int, nodes: Nodes) -> PlannedJob | None:
        """None if nothing is left of the segment."""
        problem, home = self._problem, living(nodes)
        if not home:
            return None
        shape = self._shapes.resized(whole, [len(home) * (each == position) for each in range(len(whole.roles))])
        extra = piece_of(job, len(problem.jobs), shape, position)
        extra.running, extra.until = True, min(job.until, problem.now)
        self._reader.settle(extra, shape, home, broken=LOST in nodes)
        extra.movable = False
        problem.jobs.append(extra)
        problem.running.append(extra)
        return extra

    def _is_draining(self, nodes: Sequence[int]) -> bool:
        return any(self._topology.nodes[node].state == "draining" for node in nodes)

    def _use_to_others(self, job: PlannedJob) -> Callable[[Nodes], tuple[object, ...]]:
        """The order of a run's segments, from the one that others have the least use for."""
        needed_at = self._needed_at
        for claim in self._problem.calendar.claims:
            if claim.holder and not (job.budget and claim.holder in job.budget.path):
                needed_at = np.where(self._topology.mask_of(claim.nodes), np.minimum(needed_at, claim.start), needed_at)
        own = Counter(self._domain[node] for node in job.home if job.protected)

        def use(nodes: Nodes) -> tuple[object, ...]:
            if LOST in nodes:
                return (True,)
            needed, domain = min([needed_at[node] for node in nodes]), self._domain[nodes[0]]
            is_promised = job.protected and needed < job.until
            hemmed_in = self._protected[domain] - own[domain]
            return False, is_promised, self._is_draining(nodes), needed < np.inf, self._askers[nodes[0]], -hemmed_in

        return use
