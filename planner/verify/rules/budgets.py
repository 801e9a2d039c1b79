"""Each budget's figures. Targets and lags are held to what defines them, and not worked out a second time."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise

from gpuplan.models.schema import BudgetReport
from gpuplan.planner.verify.budgets import CheckedBudget, Prices
from gpuplan.planner.verify.demand import shared_gpus, wanted_gpus
from gpuplan.planner.verify.nodes import GPUS
from gpuplan.planner.verify.outcome import Outcome

_Rows = Mapping[CheckedBudget, BudgetReport]
_ROUNDED = 0.5 + 1e-3
"""How far a target, a whole number of GPUs, may lie from the true level."""
_ROUNDED_HOURS = 0.01
_LEVEL_DECIDES = 0.75
_HALF_WAY = 0.15
"""A budget whose deficit is this part of its entitlement stands half way to the furthest behind."""


def budgets(out: Outcome) -> Iterator[str]:
    """Each budget has one row, which says what is so."""
    tree, by_id = out.cluster.budgets, {row.id: row for row in out.plan.budgets}
    rows = {budget: by_id[budget.id] for budget in tree if budget.id in by_id}
    if not len(rows) == len(tree) == len(out.plan.budgets):
        yield "each budget must have one row"
        return
    yield from _figures(out, rows)
    yield from _targets(out, rows)
    yield from _lags(out, rows)


def _figures(out: Outcome, rows: _Rows) -> Iterator[str]:
    """A parent's GPUs are its leaves'. A plan of a release that did not say `solvent` or `assured_gpus` has None."""
    tree = out.cluster.budgets
    held, assured_gpus = [0] * len(tree), [0.0] * len(tree)
    for job in out.placed:
        if job.leaf:
            held[job.leaf.number] += job.gpus
    for budget in reversed(tree):
        row, number = rows[budget], budget.number
        if not budget.children:
            assured_gpus[number] = budget.assurance * budget.fraction * out.cluster.nodes.up_gpus
        if budget.parent:
            held[budget.parent.number] += held[number]
            assured_gpus[budget.parent.number] += assured_gpus[number]
        hours = _ROUNDED_HOURS + 1e-9 * (budget.entitled + budget.used)
        if not (
            row.planned_gpus == held[number]
            and row.solvent in (None, budget.solvent)
            and abs(row.entitled_gpu_hours - budget.entitled) <= hours
            and abs(row.used_gpu_hours - budget.used) <= hours
            and abs(row.deficit_gpu_hours - (budget.entitled - budget.used)) <= hours
            and (row.assured_gpus is None or abs(row.assured_gpus - assured_gpus[number]) <= _ROUNDED_HOURS)
        ):
            yield f"the figures of {budget.id} are wrong"


def _targets(out: Outcome, rows: _Rows) -> Iterator[str]:
    """Siblings' targets add up to their parent's, within what each wants, and level their use."""
    cluster = out.cluster
    wanted = wanted_gpus(cluster)
    if wanted is None:
        return
    hours = out.policy.weights.horizon_hours * _mean_price(out)
    top = {budget: rows[budget].target_gpus for budget in cluster.budgets if not budget.parent}
    if not _are_level(top, min(wanted[None], shared_gpus(cluster)), wanted, hours):
        yield "the targets at the top do not level the budgets' use"
    for parent in cluster.budgets:
        if parent.children:
            targets = {child: rows[child].target_gpus for child in parent.children}
            if not _are_level(targets, rows[parent].target_gpus, wanted, hours):
                yield f"the targets under {parent.id} do not level the budgets' use"


def _mean_price(out: Outcome) -> float:
    """Of an hour of a GPU on an `up` node."""
    if not out.policy.prices:
        return 1
    nodes, prices = out.cluster.nodes, Prices(out.policy)
    price_of = {gpu_type: prices.of_gpu(gpu_type) for gpu_type in set(nodes.types)}
    cost = float((nodes.has[GPUS] * nodes.up.mask) @ [price_of[gpu_type] for gpu_type in nodes.types])
    return cost / nodes.up_gpus if cost else 1


def _are_level(
    targets: dict[CheckedBudget, int], gpus: float, wanted: Mapping[CheckedBudget | None, float], hours: float
) -> bool:
    """Whether some GPUs are shared out so that no budget has any while another that wants more stands lower.

    A budget stands at the hours that it will have used for its fraction, if each GPU of its target costs `hours`.
    """
    highest, lowest, all_have_fractions = -math.inf, math.inf, True
    for budget, target in targets.items():
        if target > wanted[budget]:
            return False
        if budget.fraction <= 1e-100:
            all_have_fractions = False
            continue
        if target:
            highest = max(highest, (budget.used + hours * (target - _ROUNDED)) / budget.fraction)
        if target < wanted[budget]:
            lowest = min(lowest, (budget.used + hours * (target + _ROUNDED)) / budget.fraction)
    total = min(gpus, sum(map(wanted.__getitem__, targets)))
    adds_up = abs(sum(targets.values()) - total) <= _ROUNDED * (len(targets) + 1)
    return highest <= lowest * (1 + 1e-9) and (adds_up or not all_have_fractions)


def _lags(out: Outcome, rows: _Rows) -> Iterator[str]:
    """A lag follows how far a leaf is behind, and is raised by a hair where that tells two leaves apart."""
    most = out.policy.weights.behind
    standings = _standings(out.cluster.budgets)
    said = sorted((standing, lag) for leaf, standing in standings.items() if (lag := rows[leaf].lag) is not None)
    hairs = min(len(said) / 32, most) + 1e-3
    if any(not -1e-3 <= lag - most * (standing + 1) / 2 <= hairs for standing, lag in said):
        yield "a lag does not follow from how far its leaf is behind"
    if most and any(more > less + 1e-8 and higher <= lower for (less, lower), (more, higher) in pairwise(said)):
        yield "a leaf that is further behind has no more lag"


def _standings(tree: Sequence[CheckedBudget]) -> dict[CheckedBudget, float]:
    """From -1 to 1 for each leaf. Each level above it decides three quarters of what those above left open."""
    decided: dict[CheckedBudget | None, float] = {None: 0}
    still_open: dict[CheckedBudget | None, float] = {None: 1}
    standings = {}
    for budget in tree:
        above, weight = decided[budget.parent], still_open[budget.parent]
        deficit = budget.entitled - budget.used
        own = deficit / (abs(deficit) + _HALF_WAY * budget.entitled) if deficit else 0
        if budget.children:
            decides = weight * _LEVEL_DECIDES if budget.fraction < 1 else 0
            decided[budget], still_open[budget] = above + decides * own, weight - decides
        else:
            standings[budget] = above + weight * own if budget.entitled else -1
    return standings
