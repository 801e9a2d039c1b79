"""The plan's figures: where each budget stands, and fragmentation."""

from __future__ import annotations

from collections import Counter

from gpuplan.models.problem.budgets import PlannedBudget
from gpuplan.models.schema import BudgetReport, Fragmentation, PoolReport, Snapshot
from gpuplan.planner.report.records import record
from gpuplan.planner.state.placement import Placement


def budget_reports(state: Placement) -> list[BudgetReport]:
    """Each budget is followed by those under it."""
    budgets, up_gpus = state.problem.budgets, state.topology.gpus_in(state.topology.up.mask)
    held: dict[PlannedBudget, int] = {}
    assured: dict[PlannedBudget, float] = {}
    for budget in reversed(budgets):
        if budget.children:
            held[budget] = sum([held[child] for child in budget.children])
            assured[budget] = sum([assured[child] for child in budget.children])
        else:
            held[budget] = sum([job.gpus for job in state.of_leaf[budget]])
            assured[budget] = budget.assurance * budget.fraction * up_gpus
    rows, stack = [], [budget for budget in reversed(budgets) if budget.parent is None]
    while stack:
        rows.append(stack.pop())
        stack += reversed(rows[-1].children)
    return [
        record(
            BudgetReport,
            id=budget.id,
            entitled_gpu_hours=round(budget.entitled_gpu_hours, 3),
            used_gpu_hours=round(budget.used_gpu_hours, 3),
            deficit_gpu_hours=round(budget.deficit_gpu_hours, 3),
            target_gpus=budget.target_gpus,
            planned_gpus=held[budget],
            solvent=budget.solvent,
            assured_gpus=round(assured[budget], 3),
            used_by_user=budget.user_hours,
            lag=None if budget.children else budget.lag,
        )
        for budget in rows
    ]


def held_with_runtime(state: Placement) -> Counter[PlannedBudget | None]:
    """The GPUs that count against each leaf's target."""
    return Counter({leaf: sum([job.gpus for job in jobs if job.tier]) for leaf, jobs in state.of_leaf.items()})


def fragmentation(snapshot: Snapshot, state: Placement) -> Fragmentation:
    """After the plan. GPU types are spelled as the snapshot spells them."""
    pools, bound = state.topology.pools, snapshot.policy.max_avoidable_partial_nodes
    counts = {pool: state.pools.count(pool) for pool in pools}
    spelling = {name.lower(): name for name in sorted({node.gpu_type for node in snapshot.nodes}, reverse=True)}
    partial = sum(count.partial for count in counts.values())
    inherent = sum(count.inherent for count in counts.values())
    return Fragmentation(
        partial_nodes=partial,
        inherent_partial_nodes=inherent,
        sif=(partial - inherent) / max(1, state.topology.up.count),
        bound_met=bound is None or all(count.avoidable <= bound for count in counts.values()),
        pools=[
            PoolReport(
                gpu_type=spelling[pool.gpu_type],
                gpus_per_node=pool.size,
                nodes=len(pools[pool]),
                partial_nodes=count.partial,
                inherent_partial_nodes=count.inherent,
                allowed=None if bound is None else max(bound, count.avoidable),
            )
            for pool, count in counts.items()
        ],
    )
