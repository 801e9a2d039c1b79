"""Freeing GPUs that nobody can use because the CPUs or memory beside them are taken, by swapping starts."""

from __future__ import annotations

from collections import defaultdict

import numpy as np

from gpuplan.models import tuning
from gpuplan.models.problem.jobs import PlannedJob, Tier
from gpuplan.models.problem.resources import Floats, as_array
from gpuplan.planner.passes.context import Context
from gpuplan.planner.state.placement import Placement


def balance(context: Context) -> bool:
    """A start that needs much beside its GPUs changes nodes with one of its size that needs less.

    What counts is the room that funded work could still take. Says whether anything changed.
    """
    state, packing = context.state, context.placer.tables.packing
    if not packing.can_strand:
        return False
    room, mark = context.placer.tables[context.bases.unfunded].most.copy(), state.mark()
    stranded = (packing.stranded(room) >= tuning.LEAST_SWAP_GAIN).nonzero()[0].tolist()
    by_size: defaultdict[int, list[PlannedJob]] = defaultdict(list)
    for job in state.arrivals if stranded else ():
        if job.shape.instances == 1 and job.gpus and job.rigid and not job.running and job.tier is Tier.FUNDED:
            by_size[job.gpus].append(job)
    sizes = {gpus: _OfOneSize(context, jobs, room) for gpus, jobs in by_size.items()}
    for node in stranded:
        for _ in range(tuning.SWAPS_A_NODE):
            starts = sorted(
                (job for job in state.on[node] if job.gpus in sizes and job in sizes[job.gpus].place), key=_greed
            )
            if not any(sizes[job.gpus].swap(job, node) for job in starts[-2:][::-1]):
                break
    return state.mark() > mark


def _greed(job: PlannedJob) -> tuple[float, ...]:
    return *(amount / job.gpus for amount in job.shape.roles[0].need[1:]), job.index


class _OfOneSize:
    """The starts of one instance of some GPUs."""

    def __init__(self, context: Context, jobs: list[PlannedJob], room: Floats) -> None:
        self._state, self._packing, self._jobs, self._room = context.state, context.placer.tables.packing, jobs, room
        self.place = {job: place for place, job in enumerate(jobs)}
        self._needs = as_array([job.shape.roles[0].need for job in jobs], len(room))
        self._nodes = np.array([context.state.where[job][0] for job in jobs])

    def swap(self, job: PlannedJob, node: int) -> bool:
        """With the start that leaves the fewest GPUs stranded on the two nodes."""
        room, stranded, place = self._room, self._packing.stranded, self.place[job]
        eased = self._needs[:, [place]] - self._needs
        here, there = room[:, [node]], room[:, self._nodes]
        gains = stranded(here) + stranded(there) - stranded(here + eased) - stranded(there - eased)
        usable = job.shape.roles[0].nodes.mask & self._state.reservations.access(job).mask
        gains *= (
            usable[self._nodes] & (self._nodes != node) & (there >= eased).all(axis=0) & (here >= -eased).all(axis=0)
        )
        for other in np.argsort(-gains, kind="stable")[: tuning.TRIES].tolist():
            if gains[other] >= tuning.LEAST_SWAP_GAIN and _change_places(self._state, job, self._jobs[other]):
                room[:, node] += eased[:, other]
                room[:, self._nodes[other]] -= eased[:, other]
                self._nodes[[place, other]] = self._nodes[[other, place]]
                return True
        return False


def _change_places(state: Placement, one: PlannedJob, other: PlannedJob) -> bool:
    mark, swapped = state.mark(), {one: state.where[other], other: state.where[one]}
    for job in swapped:
        state.lift(job)
    for job, nodes in swapped.items():
        if not state.accepts(job, nodes):
            state.undo(mark)
            return False
        state.put(job, nodes)
    return True
