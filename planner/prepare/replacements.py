"""Runs that may be resized: all are cut into pieces, and those below their minimum are made whole if they can be."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain

import numpy as np

from gpuplan.models.problem import Problem, fitting
from gpuplan.models.problem.calendar import PromisedDate, gone_by
from gpuplan.models.problem.elastic import LOST, Slot, agreeing, filled, open_to_a_segment
from gpuplan.models.problem.jobs import PlannedJob, PlannedRole, Right, Shape, Tier
from gpuplan.models.problem.loads import Loads, room_beside
from gpuplan.models.problem.precedence import shares_a_cap
from gpuplan.models.problem.resources import Floats, Mask
from gpuplan.models.problem.room import lies_soundly
from gpuplan.models.problem.topology import DOMAIN, GPU_TYPE, Nodes
from gpuplan.planner.prepare.cutting import Cutter, HeldRole, living, piece_of
from gpuplan.planner.prepare.dates import work_to_lose
from gpuplan.planner.prepare.jobs import JobReader
from gpuplan.planner.prepare.shapes import ShapeReader


def cut_and_mend(problem: Problem, reader: JobReader, shapes: ShapeReader) -> None:
    """Where replacements vie for room, the better class goes first, then the protected, then the larger."""
    runs = [job for job in reader.special if job.running]
    runs = [job for job in runs if job.shape.elastic or (job.broken and job.spec.replace_lost)]
    if not runs:
        return
    cutter = Cutter(problem, reader, shapes)
    held = {job: cutter.read(job) for job in runs}
    for job in runs:
        if not job.broken:
            cutter.cut_unless_leaving(job, held[job])
    damaged = [job for job in runs if job.broken and job.spec.replace_lost and not job.stopping]
    if damaged:
        _Mender(problem, cutter, reader, shapes).mend_all(
            {job: held[job] for job in sorted(damaged, key=lambda job: (-job.tier, not job.protected, -job.gpus))}
        )


class _Mender:
    """A replacement is due, so it comes after the snapshot's dates and before all else."""

    def __init__(self, problem: Problem, cutter: Cutter, reader: JobReader, shapes: ShapeReader) -> None:
        self._problem, self._topology = problem, problem.topology
        self._cutter, self._reader, self._shapes = cutter, reader, shapes
        index, self._dates = problem.topology.index, dict[PlannedJob, PromisedDate]()
        for job in problem.jobs:
            if (given := job.spec.reservation) and not job.running:
                nodes = tuple(index[name] for name in given.nodes if name in index)
                self._dates[job] = PromisedDate(given.start_by.timestamp(), nodes)
        self._due = [job for job, date in self._dates.items() if date.start_by <= problem.now]
        self._due_nodes = {node for job in self._due for node in self._dates[job].nodes}
        self._costs = work_to_lose(problem)

    def mend_all(self, damaged: dict[PlannedJob, list[HeldRole]]) -> None:
        """In their order. Each leaves the others' room alone, until it is known that they cannot be mended."""
        hopeful = [job for job, held in damaged.items() if self._could_stay(job) and self._choose_minimum(held)]
        for place, job in enumerate(hopeful):
            self._mend(job, damaged[job], hopeful[place:])
        for index, piece in enumerate(self._problem.replacements, len(self._problem.jobs)):
            piece.index = index

    def _mend(self, job: PlannedJob, held: list[HeldRole], hopeful: list[PlannedJob]) -> None:
        assert job.whole
        problem, wanted = self._problem, list(self._wanted(job, job.whole, held))
        shape = self._shapes.made_of(job.whole, [role for role, _ in wanted])
        piece = piece_of(job, job.index, shape)
        # Spare work gets a replacement only in free room.
        piece.tier, piece.right, piece.preempts = Tier.FUNDED, Right.DATE, job.preempts and job.tier is not Tier.SPARE
        nodes = fitting.find(self._topology, shape, self._room(piece, hopeful), self._usable(piece), self._costs)
        slots = [slot for _, empty in wanted for slot in empty]
        if nodes and self._would_keep_its_shape(job.whole, held, slots, nodes):
            pieces = self._cutter.cut(job, held)
            pieces.replacement, pieces.slots = piece, slots
            job.caps = self._reader.caps(replace(job, gpus=job.gpus + piece.gpus))
            job.protected, job.reclaimable = True, False
            problem.replacements[piece] = PromisedDate(problem.now, nodes)

    def _would_keep_its_shape(self, whole: Shape, held: list[HeldRole], slots: list[Slot], nodes: Nodes) -> bool:
        """A run that others have placed may not."""
        segments = filled([own.segments for own in held], slots, nodes)
        sound = [[node for one in own if LOST not in one for node in one] for own in segments]
        return lies_soundly(self._topology, self._shapes.resized(whole, list(map(len, sound))), list(chain(*sound)))

    def _could_stay(self, job: PlannedJob) -> bool:
        """Not if it is unclear which role is short, or if it is unprotected and its room is needed now."""
        spec, fewest = job.spec, sum(part.fewest for part in job.spec.parts)
        if len(spec.roles) > 1 and len(job.home) < fewest and not (spec.run and spec.run.role_sizes):
            return False
        return job.protected or not (job.draining or self._is_needed_now(job))

    def _is_needed_now(self, job: PlannedJob) -> bool:
        return not self._due_nodes.isdisjoint(job.home) or shares_a_cap(job, self._due)

    def _choose_minimum(self, held: list[HeldRole]) -> bool:
        """The fullest segments. Says whether any instance is left, and no rigid role has too many segments."""
        for own in held:
            own.segments += [(LOST,) * own.role.segment] * (own.needed - len(own.segments))
            own.keep(lambda nodes: (nodes.count(LOST),))
            if not own.role.fewest and len(own.segments) * own.role.segment != own.role.instances:
                return False
        return any(own.kept for own in held)

    def _wanted(self, job: PlannedJob, whole: Shape, held: list[HeldRole]) -> Iterator[tuple[PlannedRole, list[Slot]]]:
        """A role for what each domain's segments lack, and one for the segments that are gone."""
        topology, domains, kept = self._topology, self._topology.level(DOMAIN), [own.kept for own in held]
        for position, own in enumerate(held):
            slots: defaultdict[int | None, list[Slot]] = defaultdict(list)
            for number in (number for number in own.minimum if LOST in own.segments[number]):
                left = living(own.segments[number])
                slots[domains[left[0]] if left else None] += [(position, number)] * (own.role.segment - len(left))
            for domain, empty in slots.items():
                role = replace(own.role, instances=len(empty))
                if domain is None:
                    mask = open_to_a_segment(topology, whole, position, kept) & self._of_its_type(job, position)
                    mask &= ~np.isin(domains, [each for each in slots if each is not None and role.distinct_nodes])
                else:
                    mask = agreeing(topology, whole, position, kept) & (domains == domain)
                    role.segment, role.distinct_domains = 1, False
                yield replace(role, nodes=topology.subset(mask)), empty

    def _of_its_type(self, job: PlannedJob, position: int) -> Mask:
        """A role that is lost whole keeps the GPU type of the down nodes that the run names for it."""
        assert job.spec.run
        sizes, types = job.spec.sizes(job.spec.run), self._topology.level(GPU_TYPE)
        if not (sizes[position] and job.spec.parts[position].gpus_per_instance):
            return self._topology.everywhere.mask
        same: Mask = types == types[job.home[sum(sizes[:position])]]
        return same

    def _room(self, piece: PlannedJob, hopeful: list[PlannedJob]) -> Floats:
        """Beside the other replacements and the jobs that it may not stop.

        Nor does it count on a notice that a due job could then have to wait for.
        """
        problem = self._problem

        def stays(other: PlannedJob) -> bool:
            return not (piece.preempts and other.reclaimable) or bool(other.notice_left and self._is_needed_now(other))

        staying = [other for other in problem.running if not other.must_leave and stays(other)]
        others = Loads(
            self._topology, list(problem.replacements), [date.nodes for date in problem.replacements.values()]
        )
        return room_beside(self._topology, [*staying, *hopeful]) - others.total()

    def _usable(self, piece: PlannedJob) -> Mask:
        """No node that it would hold at another job's date."""
        dates = (date for job, date in self._dates.items() if gone_by(piece, job.preempts) > date.start_by)
        closed = self._topology.mask_of([*self._due_nodes, *(node for date in dates for node in date.nodes)])
        return self._problem.calendar.open_to(piece).mask & ~closed
