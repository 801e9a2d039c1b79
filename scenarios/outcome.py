"""What a plan comes to, in the figures that summaries and comparisons show."""

from __future__ import annotations

from gpuplan.models.schema import Plan, Snapshot


def decisions(snapshot: Snapshot, plan: Plan) -> dict[str, str]:
    """For each job: start, wait, reserve, stay, move, preempt, or stopping if it was already told to exit."""
    decided = {job.id: "stopping" if job.exiting(snapshot.now) else "stay" for job in snapshot.jobs}
    decided.update((wait.job, "reserve" if wait.reservation else "wait") for wait in plan.wait)
    decided.update((start.job, "start") for start in plan.start)
    decided.update((victim.job, "preempt") for victim in plan.preempt)
    decided.update((move.job, "move") for move in plan.migrate)
    return decided


def busy_gpus(snapshot: Snapshot, plan: Plan) -> int:
    """GPUs at work once the plan is carried out."""
    decided = decisions(snapshot, plan)
    working = (job for job in snapshot.jobs if decided[job.id] in ("start", "stay", "move"))
    return sum(job.gpus for job in working)


def shortfall_gpus(snapshot: Snapshot, plan: Plan) -> int:
    """GPUs by which the leaves of the budget tree stay below their targets."""
    parents = {budget.parent for budget in snapshot.budgets}
    return sum(max(0, row.target_gpus - row.planned_gpus) for row in plan.budgets if row.id not in parents)
