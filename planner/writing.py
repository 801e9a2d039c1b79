"""From a finished placement to the plan that a caller reads."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from operator import attrgetter
from typing import cast

from gpuplan.models.problem import Gang, Pool, Tier
from gpuplan.models.schema import (
    BudgetReport,
    Fragmentation,
    Migrate,
    Plan,
    PoolReport,
    Preempt,
    Reservation,
    Snapshot,
    SolverReport,
    Start,
    Wait,
)
from gpuplan.models.schema.plan import JobClass
from gpuplan.planner.explain import Explainer
from gpuplan.planner.fairshare import held_under
from gpuplan.planner.handover import waits_for
from gpuplan.planner.placement import Placement
from gpuplan.planner.words import moment

_BY_ID = attrgetter("id")


def write_plan(
    snapshot: Snapshot, state: Placement, allowed: Mapping[Pool, int], solver: SolverReport, warnings: Sequence[str]
) -> Plan:
    problem, explainer, after = state.problem, Explainer(state), waits_for(state)
    starts, victims, moves, waits, charged = [], [], [], [], []

    def names(gang: Gang, nodes: Sequence[int]) -> list[str]:
        return [problem.hosts[node].id for node in (sorted(nodes) if gang.shape.segment == 1 else nodes)]

    for gang in sorted(problem.gangs, key=_BY_ID):
        nodes = state.where.get(gang)
        if nodes and gang.account and (gang.tier is Tier.FUNDED or gang.protected):
            charged.append(gang.id)
        if nodes and gang in after:
            first = sorted(map(_BY_ID, after[gang]))
            if gang.running:
                moves.append(Migrate(job=gang.id, nodes=names(gang, nodes), after=first))
            else:
                until = moment(gang.until) if gang.until > problem.now else snapshot.now
                starts.append(
                    Start.model_construct(job=gang.id, nodes=names(gang, nodes), protected_until=until, after=first)
                )
        elif not gang.running:
            reason, message = explainer.wait(gang)
            promise = state.promises.get(gang)
            kept = promise and Reservation.model_construct(
                start_by=moment(promise.start_by), nodes=names(gang, promise.nodes)
            )
            waits.append(Wait(job=gang.id, reason=reason, message=message, reservation=kept or None))
        elif not nodes and not gang.stopping:
            victims.append(
                Preempt(
                    job=gang.id,
                    reason="broken_gang" if gang.broken else "drain" if gang.draining else "reclaimed",
                    requeue=gang.job.resumable,
                    message=explainer.preemption(gang),
                )
            )
    return Plan.model_construct(
        version=1,
        now=snapshot.now,
        start=starts,
        preempt=victims,
        migrate=moves,
        wait=waits,
        charged=charged,
        costs={
            gang.id: float(gang.gpus)
            for gang in state.where
            if gang.account and (gang.tier is Tier.FUNDED or gang.protected)
        },
        classes={gang.id: cast("JobClass", gang.tier.name.lower()) for gang in sorted(problem.gangs, key=_BY_ID)},
        budgets=_budgets(state),
        fragmentation=_fragmentation(snapshot, state, allowed),
        solver=solver,
        warnings=[*problem.warnings, *warnings],
    )


def _budgets(state: Placement) -> list[BudgetReport]:
    """Each budget is followed by those under it."""
    held, rows = held_under(state.problem.accounts, state.where), []
    stack = [account for account in reversed(state.problem.accounts) if account.parent is None]
    while stack:
        rows.append(stack.pop())
        stack += reversed(rows[-1].children)
    return [
        BudgetReport(
            id=account.id,
            entitled_gpu_hours=round(account.entitled_gpu_hours, 3),
            used_gpu_hours=round(account.used_gpu_hours, 3),
            deficit_gpu_hours=round(account.deficit_gpu_hours, 3),
            target_gpus=account.target_gpus,
            planned_gpus=held[account],
            solvent=account.solvent,
        )
        for account in rows
    ]


def _fragmentation(snapshot: Snapshot, state: Placement, allowed: Mapping[Pool, int]) -> Fragmentation:
    problem, bound = state.problem, snapshot.policy.max_avoidable_partial_nodes
    counts = {pool: state.count(pool) for pool in problem.pools}
    spelling = {name.lower(): name for name in sorted({node.gpu_type for node in snapshot.nodes}, reverse=True)}
    partial, inherent = (
        sum(count.partial for count in counts.values()),
        sum(count.inherent for count in counts.values()),
    )
    return Fragmentation(
        partial_nodes=partial,
        inherent_partial_nodes=inherent,
        sif=(partial - inherent) / max(1, len(problem.up)),
        bound_met=bound is None or all(count.avoidable <= bound for count in counts.values()),
        pools=[
            PoolReport(
                gpu_type=spelling[pool[0]],
                gpus_per_node=pool[1],
                nodes=len(problem.pools[pool]),
                partial_nodes=count.partial,
                inherent_partial_nodes=count.inherent,
                allowed=allowed.get(pool),
            )
            for pool, count in counts.items()
        ],
    )
