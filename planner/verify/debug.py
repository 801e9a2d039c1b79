"""The verifier's reading of which debug jobs have a head start."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Iterator
from functools import cache

from gpuplan.planner.verify.asks import CheckedRole, Share
from gpuplan.planner.verify.budgets import CheckedBudget
from gpuplan.planner.verify.cluster import Facts
from gpuplan.planner.verify.fitting import Space
from gpuplan.planner.verify.jobs import DEBUG_GPUS, CheckedJob, held_under_caps
from gpuplan.planner.verify.nodes import NodeSet
from gpuplan.planner.verify.table import Table


def head_starts(
    cluster: Facts, impossible: set[CheckedJob], protected_until: Callable[[CheckedJob], float]
) -> set[CheckedJob]:
    """The oldest first, each within every allowance above it, and sure of cheap room beside those before it."""
    waiting = [job for job in cluster.waiting if job.debug and job.ready and job.leaf and job.leaf.assurance]
    if not waiting:
        return set()
    used: Counter[CheckedBudget] = Counter()
    for job in cluster.running:
        if job.debug and job.may_stay:
            used.update(dict.fromkeys(_with_allowances(job), job.gpus))
    dear = _too_dear(cluster)
    space = Space(cluster.nodes, Table(cluster.nodes, cluster.role_needs, {job: job.home for job in dear}).left())
    places, held, given = cache(space.places), Counter(held_under_caps(dear)), list[CheckedJob]()
    dates = [job.given.reservation for job in cluster.waiting if job.given.reservation]
    instances: Counter[int] = Counter()
    spent: set[tuple[CheckedBudget | None, int]] = set()

    def open_to(job: CheckedJob) -> NodeSet:
        nodes, until = cluster.nodes, protected_until(job)
        names = [name for date in dates if date.start_by.timestamp() < until for name in date.nodes]
        promised = nodes.mask_of(nodes.index[name] for name in names if name in nodes.index)
        return nodes.subset(cluster.windows.clear(job, until, job.ends) & ~promised)

    def has_room(job: CheckedJob, role: CheckedRole, before: Counter[int]) -> bool:
        lost = sum(count * max(1, math.ceil(gpus / (role.gpus or math.inf))) for gpus, count in before.items())
        before[role.gpus] += role.instances
        return places(role, job.ask.within, open_to(job)) >= lost + role.instances

    for job in sorted(waiting, key=lambda job: job.place[-2:]):
        gpus = job.gpus or 1
        if (job.leaf, gpus) in spent or job in impossible:
            continue
        if any(used[budget] + gpus > _allowance(cluster, budget) for budget in _with_allowances(job)):
            spent.add((job.leaf, gpus))
            continue
        before = instances.copy()
        if job.fits_under_caps(held) and all(has_room(job, role, before) for role in job.ask.roles):
            used.update(dict.fromkeys(_with_allowances(job), gpus))
            held.update(dict(job.caps))
            given.append(job)
            instances = before
    return set(given)


def _allowance(cluster: Facts, budget: CheckedBudget) -> int:
    """A parent's is an eighth of its share, if that is more than a leaf's."""
    by_share = int(budget.fraction * cluster.nodes.up_gpus / 8 + 1e-9) if budget.children else 0
    return max(cluster.policy.debug_gpus, by_share)


def _with_allowances(job: CheckedJob) -> Iterator[CheckedBudget]:
    """Its leaf and the budgets above it, but for one that is the whole cluster."""
    budget = job.leaf
    while budget:
        if budget.fraction < 1 or not budget.children:
            yield budget
        budget = budget.parent


def _too_dear(cluster: Facts) -> list[CheckedJob]:
    """The running jobs that no head start is worth: protected, large and funded, or needed for a floor."""
    weights, shares = cluster.policy.weights, cluster.shares
    largest = weights.debug * DEBUG_GPUS / (weights.second_half + weights.preempt)

    @cache
    def surplus(leaf: CheckedBudget, floor: Share) -> float:
        held = sum([job.ask.amount for job in cluster.running_of[leaf] if job.may_stay and shares.holds(job, floor)])
        return held - shares.floors[leaf][floor]

    def is_dear(job: CheckedJob) -> bool:
        if job.protected or not cluster.policy.reclaim:
            return True
        leaf = job.leaf
        if job.given.gpus > largest and (job.funded or (leaf and leaf.at_the_line and not job.spare)):
            return True
        floors = shares.floors.get(leaf, ()) if leaf and job.gpus > DEBUG_GPUS else ()
        return any(shares.holds(job, floor) and surplus(leaf, floor) < job.ask.amount for floor in floors)

    return [job for job in cluster.running if job.may_stay and is_dear(job)]
