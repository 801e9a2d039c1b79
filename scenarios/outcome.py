"""What a plan comes to, in the figures that summaries and comparisons show."""

from __future__ import annotations

from gpuplan.models.schema import Place, Plan, Snapshot


def decisions(snapshot: Snapshot, plan: Plan) -> dict[str, str]:
    """For each job: start, wait, reserve, stay, move, resize, preempt, or stopping if it was told to exit."""
    decided = {job.id: "stopping" if job.exiting(snapshot.now) else "stay" for job in snapshot.jobs}
    decided.update((wait.job, "reserve" if wait.reservation else "wait") for wait in plan.wait)
    decided.update((start.job, "start") for start in plan.start)
    decided.update((victim.job, "preempt") for victim in plan.preempt)
    decided.update((move.job, "move") for move in plan.migrate)
    decided.update((resize.job, f"resize to {len(resize.nodes)}") for resize in plan.resize)
    elastic = {job.id for job in snapshot.jobs if job.elastic}
    decided.update((start.job, f"start with {len(start.nodes)}") for start in plan.start if start.job in elastic)
    return decided


def gpus_by_job(snapshot: Snapshot, plan: Plan) -> dict[str, int]:
    """What each job holds after the plan, or else held before it, or else asks for."""
    places: dict[str, Place] = {job.id: job.run for job in snapshot.jobs if job.run}
    places |= {action.job: action for actions in (plan.start, plan.resize) for action in actions}
    return {job.id: job.gpus_in(places[job.id]) if job.id in places else job.gpus for job in snapshot.jobs}


def busy_gpus(snapshot: Snapshot, plan: Plan) -> int:
    """GPUs at work once the plan is carried out."""
    decided = decisions(snapshot, plan)
    idle = "wait", "reserve", "preempt", "stopping"
    return sum(gpus for job, gpus in gpus_by_job(snapshot, plan).items() if decided[job] not in idle)


def shortfall_gpus(snapshot: Snapshot, plan: Plan) -> int:
    """GPUs by which the leaves of the budget tree stay below their targets."""
    parents = {budget.parent for budget in snapshot.budgets}
    return sum(max(0, row.target_gpus - row.planned_gpus) for row in plan.budgets if row.id not in parents)
