"""Each budget's figures. Targets and lags are held to what defines them, and not worked out a second time."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise

import networkx as nx
import numpy as np

from gpuplan.models.schema import BudgetReport
from gpuplan.planner.verify.budgets import Budget, price
from gpuplan.planner.verify.outcome import Outcome

_Rows = Mapping[str, BudgetReport]
_ROUNDED = 0.5 + 1e-3


def budgets(out: Outcome) -> Iterator[str]:
    tree, rows = out.cluster.budgets, {row.id: row for row in out.plan.budgets}
    if len(rows) < len(out.plan.budgets) or rows.keys() != {budget.id for budget in tree}:
        yield "each budget must have one row"
        return
    up_gpus = float(out.cluster.nodes.has[0] @ out.cluster.nodes.up)
    held: Counter[Budget | None] = Counter()
    assured: defaultdict[Budget | None, float] = defaultdict(float)
    for budget in reversed(tree):
        if not budget.children:
            held[budget], assured[budget] = (
                sum([job.gpus for job in out.of_leaf[budget]]),
                budget.assurance * budget.fraction * up_gpus,
            )
        held[budget.parent] += held[budget]
        assured[budget.parent] += assured[budget]
        row = rows[budget.id]
        said = (
            row.entitled_gpu_hours,
            row.used_gpu_hours,
            row.deficit_gpu_hours,
            row.planned_gpus,
            assured[budget] if row.assured_gpus is None else row.assured_gpus,
        )
        right = budget.entitled, budget.used, budget.entitled - budget.used, held[budget], assured[budget]
        if row.solvent is (not budget.solvent) or not all(
            math.isclose(one, other, abs_tol=0.01) for one, other in zip(said, right, strict=True)
        ):
            yield f"the figures of {budget.id} are wrong"
    yield from _targets(out, rows)
    yield from _lags(out, rows)


def _targets(out: Outcome, rows: _Rows) -> Iterator[str]:
    """Siblings' targets add up to their parent's, within what each wants, and level their use."""
    wanted = _wanted(out)
    if wanted is None:
        return
    nodes, tree = out.cluster.nodes, out.cluster.budgets
    gpus: Counter[str] = Counter()
    for gpu_type, node, state in zip(nodes.types, nodes.given, nodes.states, strict=True) if out.policy.prices else ():
        gpus[gpu_type] += node.gpus * (state == "up")
    cost = sum(count * price(out.policy, gpu_type, 1) for gpu_type, count in gpus.items())
    hours = out.policy.weights.horizon_hours * (cost / gpus.total() if cost else 1)
    families = [
        (None, [budget for budget in tree if not budget.parent]),
        *((budget, budget.children) for budget in tree if budget.children),
    ]
    for parent, siblings in families:
        targets = [(budget, rows[budget.id].target_gpus) for budget in siblings]
        total = min(
            rows[parent.id].target_gpus if parent else min(wanted[None], _shared_gpus(out)),
            sum(wanted[budget] for budget in siblings),
        )
        divisible = [(budget, target) for budget, target in targets if budget.fraction > 1e-100]
        highest = max(
            ((budget.used + hours * (target - _ROUNDED)) / budget.fraction for budget, target in divisible if target),
            default=0,
        )
        lowest = min(
            (
                (budget.used + hours * (target + _ROUNDED)) / budget.fraction
                for budget, target in divisible
                if target < wanted[budget]
            ),
            default=math.inf,
        )
        adds_up = len(divisible) < len(targets) or abs(sum(target for _, target in targets) - total) <= _ROUNDED * (
            len(targets) + 1
        )
        if not adds_up or highest > lowest * (1 + 1e-9) or any(target > wanted[budget] for budget, target in targets):
            yield f"the targets {f'under {parent.id}' if parent else 'at the top'} do not level the budgets' use"


def _wanted(out: Outcome) -> dict[Budget | None, float] | None:
    """The GPUs of each budget's jobs with a `min_runtime` that could run at once. None if that is not sure."""
    cluster = out.cluster
    asked: defaultdict[Budget | None, Counter[bytes]] = defaultdict(Counter)
    for job in cluster.jobs:
        if job.leaf and job.gpus and not (job.spare or job.stopping) and job.ready:
            usable = job.ask.share_nodes
            if job.may_stay:
                asked[job.leaf][usable if all(map(usable.__getitem__, job.home)) else b""] += job.gpus
            elif job.home or not any(amount > most for (kind, _, most), amount in job.caps if kind != "max_jobs"):
                if (fits := cluster.fits_empty(job, only_up=True)) is None:
                    return None
                asked[job.leaf][usable] += job.gpus * fits
    supply = _Supply(out)
    wanted: dict[Budget | None, float] = {}
    for budget in reversed(cluster.budgets):
        limits = [supply.could_run(asked[budget]) * (budget.fraction > 0), budget.given.max_gpus]
        wanted[budget] = min(
            [limit for limit in limits if limit is not None]
            + [sum(map(wanted.__getitem__, budget.children))] * bool(budget.children)
        )
        if wanted[budget]:
            asked[budget.parent].update(asked[budget])
    return wanted | {None: supply.could_run(asked[None])}


class _Supply:
    """Demand is by the mask of the nodes that may serve it. That under no mask is at work on other nodes."""

    def __init__(self, out: Outcome) -> None:
        self._gpus = out.cluster.nodes.has[0]
        self._cells: dict[tuple[bytes, ...], dict[tuple[bool, ...], float]] = {}

    def could_run(self, asked: Counter[bytes]) -> float:
        masks = tuple(sorted(filter(None, asked)))
        if masks not in self._cells:
            cells: defaultdict[tuple[bool, ...], float] = defaultdict(float)
            memberships, cell_of = (
                np.unique([np.frombuffer(mask, dtype=bool) for mask in masks], axis=1, return_inverse=True)
                if masks
                else (np.zeros((0, 0)), np.zeros(0, int))
            )
            for column, gpus in zip(
                memberships.T.tolist(), np.bincount(cell_of.ravel(), self._gpus).tolist() if masks else (), strict=True
            ):
                cells[tuple(map(bool, column))] += gpus
            self._cells[masks] = {cell: gpus for cell, gpus in cells.items() if any(cell) and gpus}
        cells_of = self._cells[masks]
        supplies = [sum(gpus for cell, gpus in cells_of.items() if cell[number]) for number in range(len(masks))]
        alone = sum(min(asked[mask], supply) for mask, supply in zip(masks, supplies, strict=True))
        if alone <= min(supplies, default=0) or all(sum(cell) == 1 for cell in cells_of):
            return asked[b""] + alone
        network: nx.DiGraph[object] = nx.DiGraph()
        network.add_weighted_edges_from(
            [("asked", mask, asked[mask]) for mask in masks]
            + [(cell, "run", int(gpus)) for cell, gpus in cells_of.items()],
            "capacity",
        )
        network.add_edges_from(
            (mask, cell) for cell in cells_of for mask, inside in zip(masks, cell, strict=True) if inside
        )
        return asked[b""] + float(nx.minimum_cut_value(network, "asked", "run"))


def _shared_gpus(out: Outcome) -> float:
    """Those of `up` nodes and those at work on cordoned ones, less unmanaged work."""
    nodes, horizon = out.cluster.nodes, out.now + out.policy.max_min_runtime
    gpus, cordons = float(nodes.has[0] @ nodes.up), "cordoned" in nodes.states
    for job in out.cluster.running:
        unmanaged = job.leaf is None and job.until > horizon
        if (unmanaged or (cordons and not job.spare)) and job.may_stay:
            state = "up" if unmanaged else "cordoned"
            held = sum(
                part.gpus
                for node, part in zip(job.home, job.ask.of_instance, strict=False)
                if nodes.states[node] == state
            )
            gpus += -held if unmanaged else held
    return max(0, gpus)


def _lags(out: Outcome, rows: _Rows) -> Iterator[str]:
    """A lag follows how far a leaf is behind, and is raised by a hair where that tells two leaves apart."""
    behind = standings(out.cluster.budgets)
    most = out.policy.weights.behind
    said = sorted((standing, lag) for leaf, standing in behind.items() if (lag := rows[leaf.id].lag) is not None)
    hairs = min(len(said) / 32, most) + 1e-3
    if any(not -1e-3 <= lag - most * (standing + 1) / 2 <= hairs for standing, lag in said):
        yield "a lag does not follow from how far its leaf is behind"
    if most and any(more > less + 1e-8 and higher <= lower for (less, lower), (more, higher) in pairwise(said)):
        yield "a leaf that is further behind has no more lag"


def standings(tree: Sequence[Budget]) -> dict[Budget, float]:
    """From -1 to 1 for each leaf. Each level above it decides three quarters of what those above left open."""
    so_far: dict[Budget | None, tuple[float, float]] = {None: (0, 1)}
    for budget in tree:
        standing, still_open = so_far[budget.parent]
        deficit = budget.entitled - budget.used
        decides = still_open * (1 if not budget.children else 0.75 if budget.fraction < 1 else 0)
        so_far[budget] = (
            standing + decides * (deficit and deficit / (abs(deficit) + 0.15 * budget.entitled)),
            still_open - decides,
        )
    return {budget: so_far[budget][0] if budget.entitled else -1 for budget in tree if not budget.children}
