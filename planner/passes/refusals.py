"""What has found no room worth having, so that the search is not repeated for its like or for anything larger."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable

from gpuplan.models.problem.jobs import PlannedJob
from gpuplan.models.problem.resources import Vector, fits


class Refusals:
    """`how` names a way of seeking room. Larger means no fewer instances and no less of any resource."""

    def __init__(self) -> None:
        self._sizes: defaultdict[Hashable, list[Vector]] = defaultdict(list)

    def add(self, how: Hashable, job: PlannedJob) -> None:
        kind, size = _measured(job)
        self._sizes[how, kind].append(size)

    def cover(self, how: Hashable, job: PlannedJob) -> bool:
        kind, size = _measured(job)
        return any(fits(refused, size) for refused in self._sizes.get((how, kind), ()))


def _measured(job: PlannedJob) -> tuple[Hashable, Vector]:
    if not job.shape.simple:
        return job.shape, ()
    role = job.shape.roles[0]
    kind = role.gpus, role.segment, role.distinct_nodes, role.distinct_domains, role.within, job.shape.share.nodes
    return kind, (role.instances, *role.need)
