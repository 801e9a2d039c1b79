"""Carry a plan into the next snapshot."""

from __future__ import annotations

from gpuplan.models.schema import Job, Plan, Run, Snapshot


def advance(snapshot: Snapshot, plan: Plan) -> Snapshot:
    """The snapshot once the plan is carried out and the stopping jobs have gone, at the same instant.

    A job that the plan leaves as it was is the same object in the result, so a caller can tell what changed.
    """
    jobs = {job.id: job for job in snapshot.jobs if not job.exiting(snapshot.now)}
    for victim in plan.preempt:
        if victim.requeue:
            job = jobs[victim.job]
            jobs[job.id] = job.model_copy(update={"run": None, "restarts": job.restarts + 1, "queued_at": snapshot.now})
        else:
            del jobs[victim.job]
    for move in plan.migrate:
        jobs[move.job] = _moved(jobs[move.job], list(move.nodes))
    for notice in plan.notify:
        job = jobs[notice.job]
        if job.run and not snapshot.policy.warning_stands(job.run.notified_at, snapshot.now):
            jobs[job.id] = job.model_copy(update={"run": job.run.model_copy(update={"notified_at": snapshot.now})})
    for start in plan.start:
        run = Run.model_construct(
            started_at=snapshot.now, nodes=list(start.nodes), protected_until=start.protected_until
        )
        jobs[start.job] = jobs[start.job].model_copy(update={"run": run, "reservation": None})
    for wait in plan.wait:
        if jobs[wait.job].reservation != wait.reservation:
            jobs[wait.job] = jobs[wait.job].model_copy(update={"reservation": wait.reservation})
    return snapshot.model_copy(update={"jobs": list(jobs.values())})


def _moved(job: Job, nodes: list[str]) -> Job:
    """A move keeps the run, and with it the start time and the protection."""
    if job.run is None:
        raise ValueError(f"the plan moves {job.id}, which is not running: it belongs to another snapshot")
    return job.model_copy(update={"run": job.run.model_copy(update={"nodes": nodes, "notified_at": None})})
