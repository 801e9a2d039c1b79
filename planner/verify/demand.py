"""How many GPUs each budget could put to work, and how many there are to share. Targets are checked against these."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from functools import cached_property

import networkx as nx
import numpy as np

from gpuplan.planner.verify.asks import Share
from gpuplan.planner.verify.budgets import CheckedBudget
from gpuplan.planner.verify.cluster import Facts
from gpuplan.planner.verify.nodes import GPUS

Asked = dict[Share | None, int]
"""GPUs, by the share whose nodes may serve them. Those under None are at work on other nodes."""


def wanted_gpus(cluster: Facts) -> dict[CheckedBudget | None, float] | None:
    """Those of each budget's jobs with a `min_runtime` that could run at once, and under None of all budgets'.

    None if that is not sure.
    """
    asked = _asked_by_leaf(cluster)
    if asked is None:
        return None
    supply = _Supply(cluster, [share for share in set().union(*asked.values()) if share])
    wanted: dict[CheckedBudget | None, float] = {}
    for budget in reversed(cluster.budgets):
        gpus = supply.could_run(asked[budget]) if budget.fraction > 0 else 0
        if budget.caps and budget.given.max_gpus is not None:
            gpus = min(gpus, budget.given.max_gpus)
        if budget.children:
            gpus = min(gpus, sum(wanted[child] for child in budget.children))
        wanted[budget] = gpus
        if gpus:
            above = asked[budget.parent]
            for share, amount in asked[budget].items():
                above[share] = above.get(share, 0) + amount
    wanted[None] = supply.could_run(asked[None])
    return wanted


def _asked_by_leaf(cluster: Facts) -> defaultdict[CheckedBudget | None, Asked] | None:
    """The jobs that run, and those that are ready and would fit the `up` nodes. None if a fit is not sure."""
    asked: defaultdict[CheckedBudget | None, Asked] = defaultdict(dict)
    up, fits = cluster.nodes.up, {}
    for job in cluster.jobs:
        whole = job.whole or job.ask
        if job.spare or job.stopping or job.extra or not (job.leaf and whole.gpus and job.ready):
            continue
        ask = whole.least
        share: Share | None = ask.share
        if job.may_stay:
            share = share if ask.share.nodes.is_all or ask.share.nodes.holds(job.home) else None
        elif job.caps and not job.running and job.too_large_for_a_cap:
            continue
        else:
            if ask not in fits:
                fits[ask] = cluster.empty.fits(ask, up)
            if fits[ask] is None:
                return None
            if not fits[ask]:
                continue
        own = asked[job.leaf]
        own[share] = own.get(share, 0) + job.gpus
        if job.whole:
            own[ask.share] = own.get(ask.share, 0) + whole.gpus - job.gpus
    return asked


class _Supply:
    """The GPUs of the `up` nodes, in *cells*: nodes that lie in the same shares."""

    def __init__(self, cluster: Facts, shares: list[Share]) -> None:
        self._gpus, self._shares = cluster.nodes.has[GPUS], shares

    @cached_property
    def _cells(self) -> dict[frozenset[Share], int]:
        cell_of = np.zeros(len(self._gpus), dtype=np.int64)
        # Each share cuts every cell in two. `members` has one node of each cell.
        for share in self._shares:
            _, members, cell_of = np.unique(2 * cell_of + share.nodes.mask, return_index=True, return_inverse=True)
        gpus = np.bincount(cell_of, self._gpus).tolist()
        return {
            frozenset(share for share in self._shares if share.nodes.flags[member]): int(gpus[cell])
            for cell, member in enumerate(members.tolist())
        }

    def could_run(self, asked: Asked) -> float:
        """The most of these GPUs that could be at work at once, if jobs could be cut up."""
        if len(asked) == 1:
            ((only, gpus),) = asked.items()
            return min(gpus, only.total) if only else gpus
        elsewhere = asked.get(None, 0)
        alone = {share: min(gpus, share.total) for share, gpus in asked.items() if share}
        total = sum(alone.values())
        if all(total <= share.total for share in alone):
            return elsewhere + total
        return elsewhere + self._beside_each_other(alone)

    def _beside_each_other(self, asked: Mapping[Share, float]) -> float:
        """Serving the narrowest shares first mostly meets all demand or uses all GPUs. Otherwise it takes a flow."""
        cells: defaultdict[frozenset[Share], float] = defaultdict(float)
        for shares, gpus in self._cells.items():
            if inside := shares.intersection(asked):
                cells[inside] += gpus
        left, served = dict(cells), 0.0
        for share in sorted(asked, key=lambda share: share.total):
            unmet = asked[share]
            for cell in left:
                if share in cell:
                    taken = min(unmet, left[cell])
                    left[cell] -= taken
                    unmet -= taken
            served += asked[share] - unmet
        if served in (sum(asked.values()), sum(cells.values())):
            return served
        network: nx.DiGraph[object] = nx.DiGraph()
        network.add_weighted_edges_from([("asked", share, gpus) for share, gpus in asked.items()], "capacity")
        network.add_weighted_edges_from([(cell, "run", gpus) for cell, gpus in cells.items()], "capacity")
        network.add_edges_from((share, cell) for cell in cells for share in cell)
        return float(nx.maximum_flow_value(network, "asked", "run", flow_func=nx.flow.edmonds_karp))


def shared_gpus(cluster: Facts) -> float:
    """Those of `up` nodes and those at work on cordoned ones, less work with no budget that is protected for long."""
    nodes, horizon = cluster.nodes, cluster.now + cluster.policy.max_min_runtime
    gpus = nodes.up_gpus
    for job in cluster.running:
        if job.leaf is None and job.until > horizon:
            state, sign = "up", -1
        elif nodes.not_up and not job.spare and not nodes.not_up.isdisjoint(job.home):
            state, sign = "cordoned", 1
        else:
            continue
        if job.may_stay:
            instances = zip(job.home, job.ask.needs, strict=False)
            gpus += sign * sum(need[GPUS] for node, need in instances if nodes.states[node] == state)
    return max(0, gpus)
