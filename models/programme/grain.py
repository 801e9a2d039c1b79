"""How finely the programme tells jobs and nodes apart. Every grain allows every legal plan, so its bound is true."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from enum import IntEnum

from gpuplan.models import tuning
from gpuplan.models.problem import Problem
from gpuplan.models.problem.jobs import PlannedJob, PlannedRole
from gpuplan.models.problem.resources import Vector
from gpuplan.models.problem.topology import NodeSet


class Grain(IntEnum):
    COARSE = 0
    """Each instance needs only the least that any of its size does, `distinct_nodes` is forgotten, and jobs may use
    somewhat more nodes than are open to them. Many more jobs can then be counted together."""
    EXACT = 1
    BY_OWNER = 2
    """Exact, and every node has variables for every class. Only then can rows say whose job takes whose room."""


class Rounding:
    """What a grain makes of some jobs' needs and nodes."""

    def __init__(
        self, problem: Problem, jobs: Sequence[PlannedJob], grain: Grain, open_to: Callable[[PlannedJob], NodeSet]
    ) -> None:
        self.exact, self.by_owner = grain >= Grain.EXACT, grain is Grain.BY_OWNER
        self._nodes = {} if self.exact else _round_up(problem, jobs, open_to)
        self._least: dict[int, Vector] = {}
        for role in () if self.exact else {role for shape in {job.shape for job in jobs} for role in shape.roles}:
            self._least[role.gpus] = tuple(map(min, self._least.get(role.gpus, role.need), role.need))

    @property
    def rounds_nodes(self) -> bool:
        return bool(self._nodes)

    def usable(self, nodes: NodeSet) -> NodeSet:
        """For a job that may lie on these."""
        return self._nodes.get(nodes, nodes)

    def need(self, role: PlannedRole) -> Vector:
        """Instances with no GPU are nothing but their other needs, so they keep them."""
        return role.need if self.exact or not role.gpus else self._least[role.gpus]


def _round_up(
    problem: Problem, jobs: Sequence[PlannedJob], open_to: Callable[[PlannedJob], NodeSet]
) -> dict[NodeSet, NodeSet]:
    """Rolling windows leave each job other nodes. It gets the least of a few sets that has them all."""
    sets = sorted(dict.fromkeys(open_to(job) for job in jobs if not job.only_on), key=lambda nodes: nodes.count)
    if len(sets) <= tuning.NODE_SETS:
        return {}
    steps = [sets[len(sets) * step // tuning.NODE_STEPS] for step in range(1, tuning.NODE_STEPS)]
    steps.append(problem.topology.up)
    return {nodes: next(step for step in steps if not (nodes.mask & ~step.mask).any()) for nodes in sets}
