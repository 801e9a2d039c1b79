"""Which debug jobs have a head start: the oldest, while their budgets' allowances and the cheap room last."""

from __future__ import annotations

from collections import Counter

from gpuplan.models.collector import remembered
from gpuplan.models.problem import Problem, fitting
from gpuplan.models.problem.budgets import PlannedBudget
from gpuplan.models.problem.jobs import DEBUG_JOB_GPUS, PlannedJob, PlannedRole, Right, Tier
from gpuplan.models.problem.loads import room_beside
from gpuplan.models.problem.resources import Mask, instances_on
from gpuplan.models.problem.room import Room
from gpuplan.models.problem.topology import NodeSet

_PART_OF_A_SHARE = 1 / 8
"""A large division has so much of its share as its allowance, so that its teams seldom wait for each other."""


def give_head_starts(problem: Problem) -> None:
    """Only a job whose leaf has an assurance gets one."""
    waiting = [job for job in problem.startable if job.debug and job.budget and job.budget.assurance]
    if not waiting:
        return
    room, allowance = _CheapRoom(problem), _allowances(problem)
    paths: dict[PlannedBudget | None, list[PlannedBudget]] = {
        leaf: [budget for budget in leaf.path if budget in allowance] for leaf in problem.budgets
    }
    for job in waiting:
        path, gpus = paths[job.budget], max(1, job.gpus)
        if gpus <= min(map(allowance.__getitem__, path)) and room.take(job):
            job.head_start, job.right = True, max(job.right, Right.DEBUG)
            for budget in path:
                allowance[budget] -= gpus


def _allowances(problem: Problem) -> dict[PlannedBudget, int]:
    """Each budget has one for all the leaves under it, except a root that is the whole cluster."""
    debugging: Counter[PlannedBudget | None] = Counter()
    for job in problem.running:
        if job.debug and not job.must_leave:
            debugging[job.budget] += job.gpus
    for budget in reversed(problem.budgets):
        debugging[budget.parent] += debugging[budget]
    limited = (budget for budget in problem.budgets if budget.fraction < 1 or not budget.children)
    part = _PART_OF_A_SHARE * problem.topology.gpus_in(problem.topology.up.mask)
    of_parents = {budget: int(part * budget.fraction + 1e-9) for budget in problem.budgets if budget.children}
    return {budget: max(problem.policy.debug_gpus, of_parents.get(budget, 0)) - debugging[budget] for budget in limited}


class _CheapRoom:
    """The free room, and that of the jobs which a head start is worth stopping."""

    def __init__(self, problem: Problem) -> None:
        self._problem, topology, weights = problem, problem.topology, problem.policy.weights
        self._largest_victim = weights.debug * DEBUG_JOB_GPUS / (weights.second_half + weights.preempt)
        staying = [job for job in problem.running if not job.must_leave and not self._is_cheap(job)]
        self._left = room_beside(topology, staying)
        self._caps = Room(topology, [(job, ()) for job in staying if job.caps])
        self._dates = [job.spec.reservation for job in problem.jobs if job.spec.reservation and not job.running]
        self._taken: Counter[int] = Counter()
        """The instances of the head starts so far, by their GPUs."""
        self._places = remembered(self._count_places)
        self._unpromised = remembered(self._unpromised_until)

    def _is_cheap(self, job: PlannedJob) -> bool:
        if job.protected or not self._problem.policy.reclaim:
            return False
        if job.gpus > DEBUG_JOB_GPUS and any(floor.held - job.shape.amount < floor.amount for floor in job.floors):
            return False
        dear = job.tier is Tier.FUNDED or (job.tier and job.budget and job.budget.at_the_line)
        return not dear or job.spec.gpus <= self._largest_victim

    def take(self, job: PlannedJob) -> bool:
        """Count a job in, if it fits however badly those before it lie."""
        if self._caps.cap_in_the_way(job):
            return False
        taken, open_nodes = self._taken.copy(), self._problem.calendar.open_to(job)
        for role in job.shape.roles:
            lost = sum([count * max(1, -(-gpus // role.gpus) if role.gpus else 1) for gpus, count in taken.items()])
            if self._places(role, open_nodes, job.until) < lost + role.instances:
                return False
            taken[role.gpus] += role.instances
        self._taken = taken
        self._caps.charge(job, ())
        return True

    def _count_places(self, role: PlannedRole, open_nodes: NodeSet, until: float) -> int:
        """For single instances, or none if the role would not fit whole."""
        usable = open_nodes.mask & self._unpromised(until)
        if role.instances > 1 and not fitting.role_fits(self._problem.topology, role, self._left, usable):
            return 0
        places = instances_on(role.need, self._left)
        return int(places[usable & role.nodes.mask].sum())

    def _unpromised_until(self, until: float) -> Mask:
        topology = self._problem.topology
        names = (name for date in self._dates if date.start_by.timestamp() < until for name in date.nodes)
        return ~topology.mask_of(topology.index[name] for name in names if name in topology.index)
