"""What a plan reports, recomputed."""

from __future__ import annotations

import math
from collections.abc import Iterator

from gpuplan.models.objective import OPTIMAL_GAP, relative_gap, score
from gpuplan.models.problem import Tier
from gpuplan.planner.fairshare import held_under
from gpuplan.planner.verify.outcome import Outcome
from gpuplan.planner.words import listed


def waits(out: Outcome) -> Iterator[str]:
    for job, wait in out.waits.items():
        if (wait.reason == "impossible") == job.possible:
            yield f"{job.id} {'could run one day' if job.possible else 'can never run'}, but waits as {wait.reason}"


def charged(out: Outcome) -> Iterator[str]:
    due = {job.id for job in out.placed if job.account and (job.tier is Tier.FUNDED or job.protected)}
    if wrong := due.symmetric_difference(out.plan.charged):
        yield f"the list is wrong for {listed(sorted(wrong))}"


def budgets(out: Outcome) -> Iterator[str]:
    rows = {row.id: row for row in out.plan.budgets}
    if sorted(row.id for row in out.plan.budgets) != sorted(account.id for account in out.problem.accounts):
        yield "each budget must have one row"
        return
    held = held_under(out.problem.accounts, out.placed)
    for account in out.problem.accounts:
        row = rows[account.id]
        pairs = (
            (row.entitled_gpu_hours, account.entitled_gpu_hours),
            (row.used_gpu_hours, account.used_gpu_hours),
            (row.deficit_gpu_hours, account.deficit_gpu_hours),
            (row.target_gpus, account.target_gpus),
            (row.planned_gpus, held[account]),
        )
        if not all(math.isclose(given, right, abs_tol=0.01) for given, right in pairs):
            yield f"the figures of {account.id} are wrong"


def objective(out: Outcome) -> Iterator[str]:
    solver = out.plan.solver
    if (worth := score(out.problem, out.placed)) != solver.objective:
        yield f"the plan is worth {worth}, and says {solver.objective}"
    if solver.objective < solver.greedy_objective:
        yield f"{solver.objective} is below greedy's {solver.greedy_objective}"
    gap = None if solver.bound is None else relative_gap(solver.objective, solver.bound)
    if gap is not None and gap < 0:
        yield f"{solver.objective} is above the bound, {solver.bound}"
    if (gap is None) != (solver.gap is None) or abs((gap or 0) - (solver.gap or 0)) > 1e-6:
        yield f"the gap is {gap}, and the plan says {solver.gap}"
    if solver.status == "optimal" and (gap is None or gap > OPTIMAL_GAP):
        yield "the plan is called optimal without a proof"
