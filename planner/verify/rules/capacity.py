"""The rule `capacity`: a node that receives an instance ends within its means, and keeps to them as jobs leave."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from gpuplan.planner.verify.cluster import Job
from gpuplan.planner.verify.nodes import OVER
from gpuplan.planner.verify.outcome import Outcome

_Instances = list[tuple[Job, tuple[float, ...]]]


def capacity(out: Outcome) -> Iterator[str]:
    leaving = [job for job in out.cluster.running if job not in out.placed or job in out.moves]
    names = {job.id for job in leaving}
    goes: defaultdict[int, _Instances] = defaultdict(list)
    for job in leaving:
        for node, part in zip(job.home, job.ask.of_instance, strict=False):
            goes[node].append((job, part.need))
    after = {job: set(action.after) for job, action in out.arrivals.items()}
    left = out.room.left.T.tolist() if after else []
    for job in out.arrivals:
        if not after[job] <= names:
            yield f"{job.id} waits for a job that does not leave"
        for node in out.gained(job):
            if min(left[node]) < -OVER:
                yield f"{job.id} overbooks {out.name(node)}"
            elif node in goes and _too_early(job, left[node], goes[node], out.on[node], after):
                yield f"{job.id} takes {out.name(node)} without waiting for the jobs that leave it"


def _too_early(job: Job, left: list[float], goes: _Instances, there: _Instances, after: dict[Job, set[str]]) -> bool:
    """Whether the node is overbooked while those that the job does not wait for are still on it."""
    lingering = [(other, need) for other, need in goes if other is not job and other.id not in after[job]]
    if not lingering:
        return False
    names = {other.id for other, _ in lingering}
    not_yet = [
        need
        for other, need in there
        if other is not job and other in after and (other.id in names or not names.isdisjoint(after[other]))
    ]
    return any(
        sum(need[resource] for _, need in lingering) - sum(need[resource] for need in not_yet) > free + OVER
        for resource, free in enumerate(left)
    )
