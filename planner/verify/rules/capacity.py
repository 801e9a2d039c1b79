"""The rule `capacity`: a node that receives an instance ends within its means, and keeps to them as jobs leave."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from gpuplan.planner.verify.jobs import CheckedJob, held_under_caps
from gpuplan.planner.verify.nodes import OVER
from gpuplan.planner.verify.outcome import Outcome
from gpuplan.planner.verify.shapes import overflows


def capacity(out: Outcome) -> Iterator[str]:
    """A job that takes the room of others names enough of them in `after`."""
    leaving = [*out.victims, *out.moves, *[job for job in out.cluster.running if job.stopping]]
    names = {job.id for job in leaving}
    leavers: defaultdict[int, list[CheckedJob]] = defaultdict(list)
    for job in leaving:
        for node in out.receiving.intersection(job.home):
            leavers[node].append(job)
    overbooked = set((out.room.left.min(axis=0) < -OVER).nonzero()[0].tolist())
    doubtful = overbooked.union(leavers)
    for job, action in out.arrivals.items():
        after = action.after
        if not names.issuperset(after):
            yield f"{job.id} waits for a job that does not leave"
        if doubtful.isdisjoint(out.placed[job]):
            continue
        awaited = set(after)
        for node in doubtful.intersection(out.gained(job)):
            lingering = [other for other in leavers[node] if other.id not in awaited and other.id != job.id]
            if node in overbooked:
                yield f"{job.id} overbooks {out.name(node)}"
            elif lingering and _too_early(out, job, node, lingering):
                yield f"{job.id} takes {out.name(node)} without waiting for the jobs that leave it"
    yield from _past_caps(out, [job for job in leaving if job.caps and job not in out.moves])


def _past_caps(out: Outcome, leaving: list[CheckedJob]) -> Iterator[str]:
    """A cap holds while the jobs that a start does not wait for still count. Starts that do wait for one do not yet."""
    capped = [job for job in out.starts if job.caps] if leaving else []
    with_all = held_under_caps([*leaving, *out.placed]) if capped else {}
    for job in (job for job in capped if any(with_all[cap] > cap.most for cap, _ in job.caps)):
        lingering = [other for other in leaving if other.id not in (job.id, *out.starts[job].after)]
        names = {other.id for other in lingering}
        later = [other for other in capped if not names.isdisjoint((other.id, *out.starts[other].after))]
        more, fewer = held_under_caps(lingering), held_under_caps(later)
        for cap, _ in job.caps:
            if cap in more and out.room.held[cap] + more[cap] - fewer.get(cap, 0) > cap.most:
                yield f"{job.id} takes room under {cap.owner} without waiting for the jobs that leave it"


def _too_early(out: Outcome, job: CheckedJob, node: int, lingering: list[CheckedJob]) -> bool:
    """Whether the node is overbooked while the jobs that this one does not wait for are still on it.

    The arrivals that do wait for one of them, or that are one of them, are not there yet.
    """
    names, arrivals = {other.id for other in lingering}, out.arrivals
    others = [other for other in out.on[node] if other in arrivals and other is not job]
    later = [other for other in others if other.id in names or not names.isdisjoint(arrivals[other].after)]
    still_there = [need for other in lingering for need in other.ask.needs_on(node, other.home)]
    return overflows(out.left_of[node], still_there, out.needs_on(node, later), OVER)
