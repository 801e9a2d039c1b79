"""Hierarchical fair share: the GPUs that each budget should hold now, and how far each leaf lags."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import cache

import networkx as nx
import numpy as np

from gpuplan.models.collector import remembered
from gpuplan.models.costs import PriceList
from gpuplan.models.problem import Problem
from gpuplan.models.problem.budgets import PlannedBudget
from gpuplan.models.problem.jobs import Shape
from gpuplan.models.problem.resources import GPUS
from gpuplan.models.problem.topology import NodeSet, Topology

_HALF_LAG = 0.15
"""A budget this far behind its entitlement gets half of the most that lagging can add."""
_LEVEL_WEIGHT = 0.75
"""How much of a leaf's lag is decided at each level, from the top; the rest is left to the levels below."""
_LAG_STEP = 1 / 32
"""The least difference between two lags, where there is room: one point of over-budget work."""

_Demand = defaultdict[NodeSet | None, int]
"""GPUs asked for, by the nodes that may give them. Under None are those at work on nodes that are not `up`."""


def set_targets(problem: Problem, fits_the_up_nodes: Callable[[Shape], bool]) -> None:
    """Split the GPUs down the tree.

    Targets follow demand and not what runs, so that carrying out a plan leaves them where they were.
    """
    budgets, demand, supply = problem.budgets, _demand(problem, fits_the_up_nodes), _Supply(problem.topology)
    wanted: dict[PlannedBudget, float] = {}
    for budget in reversed(budgets):
        asked: float = supply.could_run(demand[budget])
        if budget.children:
            asked = min(asked, sum(wanted[child] for child in budget.children))
        wanted[budget] = min(asked, asked if budget.max_gpus is None else budget.max_gpus) if budget.fraction else 0
        for nodes, gpus in demand[budget].items() if wanted[budget] else ():
            demand[budget.parent][nodes] += gpus
    levelling = _Levelling(wanted, problem.policy.weights.horizon_hours * _mean_price(problem))
    shared = min(_shared_gpus(problem), supply.could_run(demand[None]))
    levelling.split([budget for budget in budgets if budget.parent is None], shared)
    for budget in budgets:
        budget.target_gpus = int(levelling.targets[budget] + 0.5 + 1e-6)
        if budget.children:
            levelling.split(budget.children, levelling.targets[budget])
    _set_lags(budgets, problem.policy.weights.behind)


def _demand(problem: Problem, fits_the_up_nodes: Callable[[Shape], bool]) -> defaultdict[PlannedBudget | None, _Demand]:
    """The full size of the jobs with a `min_runtime` that run, or that are ready and would fit the `up` nodes."""
    everywhere = problem.topology.everywhere
    demand: defaultdict[PlannedBudget | None, _Demand] = defaultdict(lambda: defaultdict(int))
    for job in (*problem.running, *problem.startable):
        whole = job.whole or job.shape
        if job.budget and job.tier and whole.gpus and not (job.stopping or job.extra):
            nodes = job.shape.share.nodes
            if job.running and not job.must_leave:
                demand[job.budget][nodes if nodes is everywhere or nodes.holds(job.home) else None] += job.gpus
                if job.whole:
                    demand[job.budget][nodes] += whole.gpus - job.gpus
            elif fits_the_up_nodes(whole):
                demand[job.budget][nodes] += whole.gpus
    return demand


class _Supply:
    """How much of some demand the `up` nodes could run at once."""

    def __init__(self, topology: Topology) -> None:
        self._topology = topology
        self._gpus = cache(lambda nodes: topology.gpus_in(nodes.mask))
        self._groups = remembered(self._group)

    def could_run(self, demand: _Demand) -> int:
        """Where sets of nodes overlap, this is a maximum flow from the demand to the nodes."""
        sets = [nodes for nodes in demand if nodes]
        each_alone = {nodes: min(demand[nodes], self._gpus(nodes)) for nodes in sets}
        if len(sets) < 2 or sum(each_alone.values()) <= min(map(self._gpus, sets)):
            return demand[None] + sum(each_alone.values())
        groups = self._groups(tuple(sorted(sets, key=lambda nodes: nodes.flags)))
        if all(len(members) == 1 for members in groups):
            return demand[None] + sum(each_alone.values())
        network: nx.DiGraph[object] = nx.DiGraph()
        network.add_weighted_edges_from((("asked", nodes, gpus) for nodes, gpus in each_alone.items()), "capacity")
        network.add_edges_from((nodes, members) for members in groups for nodes in members)
        network.add_weighted_edges_from(((members, "run", gpus) for members, gpus in groups.items()), "capacity")
        return demand[None] + int(nx.maximum_flow_value(network, "asked", "run"))

    def _group(self, sets: tuple[NodeSet, ...]) -> dict[tuple[NodeSet, ...], int]:
        """The GPUs of the nodes that lie in exactly each choice of these sets."""
        memberships, group_of = np.unique([nodes.mask for nodes in sets], axis=1, return_inverse=True)
        gpus = np.bincount(group_of.ravel(), self._topology.has[GPUS])
        choices = (
            tuple(nodes for nodes, inside in zip(sets, column, strict=True) if inside) for column in memberships.T
        )
        return {members: int(total) for members, total in zip(choices, gpus, strict=True) if members}


def _shared_gpus(problem: Problem) -> int:
    """The GPUs that targets divide: those of `up` nodes and those at work on cordoned ones, less unmanaged work."""
    topology, horizon = problem.topology, problem.now + problem.policy.max_min_runtime
    gpus, all_up = topology.gpus_in(topology.up.mask), topology.up is topology.everywhere
    for job in problem.running:
        unmanaged = job.budget is None and job.until > horizon
        if not job.must_leave and (unmanaged or (job.tier and not all_up and not topology.up.holds(job.home))):
            counted = "up" if unmanaged else "cordoned"
            loads = job.shape.loads(job.home).items()
            held = sum([load[GPUS] for node, load in loads if topology.nodes[node].state == counted])
            gpus += -held if unmanaged else held
    return max(0, gpus)


def _mean_price(problem: Problem) -> float:
    """What an hour of the average `up` GPU costs."""
    if not problem.policy.prices:
        return 1.0
    prices, pools = PriceList(problem.policy.prices), problem.topology.pools
    gpus = {pool: pool.size * len(nodes) for pool, nodes in pools.items()}
    cost = sum(prices.of_gpu(pool.gpu_type) * count for pool, count in gpus.items())
    return cost / sum(gpus.values()) if cost else 1.0


class _Levelling:
    """Shares out GPUs so as to level `(used + horizon x gpus) / fraction`, nobody getting more than they want."""

    def __init__(self, wanted: Mapping[PlannedBudget, float], hours_a_gpu: float) -> None:
        self._wanted, self._hours_a_gpu = wanted, hours_a_gpu
        self.targets: dict[PlannedBudget, float] = {}

    def split(self, siblings: Sequence[PlannedBudget], gpus: float) -> None:
        """Divide a parent's target among its children."""
        plenty = sum(self._wanted[sibling] for sibling in siblings) <= gpus
        # A sibling too slight to divide by is as good as one with no share.
        rising = [sibling for sibling in siblings if self._wanted[sibling] and sibling.fraction > 1e-100]
        level = self._level(rising, gpus)
        for sibling in siblings:
            levelled = max(0.0, level * sibling.fraction - sibling.used_gpu_hours / self._hours_a_gpu)
            self.targets[sibling] = self._wanted[sibling] if plenty else min(levelled, self._wanted[sibling])

    def _level(self, rising: Sequence[PlannedBudget], gpus: float) -> float:
        """The level at which so many GPUs are given out. It bends where a budget begins, and where it is content."""
        bends = []
        for budget in rising:
            begins = budget.used_gpu_hours / self._hours_a_gpu / budget.fraction
            bends += [(begins, budget.fraction), (begins + self._wanted[budget] / budget.fraction, -budget.fraction)]
        level = given = rate = 0.0
        for bend, change in sorted(bends):
            if rate > 0 and given + rate * (bend - level) >= gpus:
                return level + (gpus - given) / rate
            given, level, rate = given + rate * (bend - level), bend, rate + change
        return level


def _set_lags(budgets: Sequence[PlannedBudget], most: int) -> None:
    """From 0 to about `most` for each leaf. One that is further behind gets more, however slight the difference."""
    behind = _behind(budgets)
    standings = sorted(set(behind.values()))
    step = min(_LAG_STEP, most / max(1, len(standings)))
    lags: dict[float, float] = {}
    last = -step
    for standing in standings:
        last = lags[standing] = round(max(most * (standing + 1) / 2, last + step), 6)
    for leaf, standing in behind.items():
        leaf.lag = lags[standing]


def _behind(budgets: Sequence[PlannedBudget]) -> dict[PlannedBudget, float]:
    """For each leaf, from -1 (far ahead) to 1 (far behind), the upper levels counting most."""
    above: dict[PlannedBudget | None, tuple[float, float]] = {None: (0.0, 1.0)}
    behind = {}
    for budget in budgets:
        decided, left = above[budget.parent]
        deficit, entitled = budget.deficit_gpu_hours, budget.entitled_gpu_hours
        own = deficit / (abs(deficit) + _HALF_LAG * entitled) if deficit else 0.0
        if not budget.children:
            behind[budget] = round(decided + left * own, 9) if entitled else -1.0
        elif budget.fraction < 1:
            above[budget] = decided + left * _LEVEL_WEIGHT * own, left * (1 - _LEVEL_WEIGHT)
        else:
            above[budget] = decided, left
    return behind
