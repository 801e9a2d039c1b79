"""What many jobs take of the nodes, as arrays: for summing over a whole cluster at once."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import chain

import numpy as np

from gpuplan.models.problem.jobs import PlannedJob
from gpuplan.models.problem.resources import Floats, Vector
from gpuplan.models.problem.topology import Nodes, Topology


class Loads:
    """An entry for each instance of these jobs, which lie on these nodes."""

    def __init__(self, topology: Topology, jobs: Sequence[PlannedJob], places: Sequence[Nodes]) -> None:
        self._resources, self._node_count = topology.has.shape
        sizes = list(map(len, places))
        self._nodes = np.fromiter(chain.from_iterable(places), np.int64, sum(sizes))
        self._owners = np.repeat(np.arange(len(jobs)), sizes)
        needs: list[Vector] = []
        counts: list[int] = []
        for job, nodes in zip(jobs, places, strict=True):
            roles = job.shape.roles
            for role, part in ((roles[0], nodes),) if len(roles) == 1 else job.shape.by_role(nodes):
                needs.append(role.need)
                counts.append(len(part))
        by_role = np.fromiter(chain.from_iterable(needs), float).reshape(len(needs), self._resources)
        self._needs = np.repeat(by_role.T, counts, axis=1)

    def total(self, chosen: Sequence[bool] | None = None) -> Floats:
        """A row for each resource and a column for each node. `chosen` says, job by job, which of them count."""
        needs = self._needs if chosen is None else self._needs * np.array(chosen, dtype=bool)[self._owners]
        return np.array([np.bincount(self._nodes, row, self._node_count) for row in needs], dtype=float)


def room_beside(topology: Topology, jobs: Sequence[PlannedJob]) -> Floats:
    """What is left of each node if only these running jobs stay."""
    return topology.has - Loads(topology, jobs, [job.home for job in jobs]).total()
