"""The rule `capacity`: a node that receives an instance ends within its means, and keeps to them as jobs leave."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from gpuplan.planner.verify.jobs import Job
from gpuplan.planner.verify.nodes import OVER
from gpuplan.planner.verify.outcome import Outcome
from gpuplan.planner.verify.shapes import overflows


def capacity(out: Outcome) -> Iterator[str]:
    """A job that takes the room of others names enough of them in `after`."""
    leaving = [*out.victims, *out.moves, *[job for job in out.cluster.running if job.stopping]]
    names = {job.id for job in leaving}
    leavers: defaultdict[int, list[Job]] = defaultdict(list)
    for job in leaving:
        for node in out.receiving.intersection(job.home):
            leavers[node].append(job)
    overbooked = set((out.room.left.min(axis=0) < -OVER).nonzero()[0].tolist())
    for job, action in out.arrivals.items():
        awaited = set(action.after)
        if not awaited <= names:
            yield f"{job.id} waits for a job that does not leave"
        for node in dict.fromkeys(out.gained(job)):
            if node in overbooked:
                yield f"{job.id} overbooks {out.name(node)}"
            elif node in leavers:
                lingering = [other for other in leavers[node] if other.id not in awaited and other is not job]
                if lingering and _too_early(out, job, node, lingering):
                    yield f"{job.id} takes {out.name(node)} without waiting for the jobs that leave it"


def _too_early(out: Outcome, job: Job, node: int, lingering: list[Job]) -> bool:
    """Whether the node is overbooked while the jobs that this one does not wait for are still on it."""
    names = {other.id for other in lingering}

    def comes_later(other: Job) -> bool:
        if other is job or other not in out.arrivals:
            return False
        return other.id in names or not names.isdisjoint(out.arrivals[other].after)

    still_there = [need for other in lingering for need in other.ask.needs_on(node, other.home)]
    return overflows(out.left_of[node], still_there, out.needs_on(node, comes_later), OVER)
