"""The snapshot that a plan leaves."""

from __future__ import annotations

from gpuplan.models.schema import Job, Plan, Run, Snapshot, Wait
from gpuplan.planner.carry.handover import Handover


def advance(snapshot: Snapshot, plan: Plan) -> Snapshot:
    """With every step taken and the stopping jobs gone. The clock stays, so a run that waits for a notice lies ahead.

    A job that the plan leaves as it was is the same object in the result, so a caller can tell what changed.
    """
    handover = Handover(plan)
    ending = {name for arrival in handover.arrivals for name in arrival.after}
    ending -= {victim.job for victim in plan.preempt} | {arrival.job for arrival in handover.arrivals}
    jobs = {job.id: job for job in snapshot.jobs if not (job.exiting(snapshot.now) or job.id in ending)}
    for name in handover.warnings:
        job = jobs[name]
        if job.run and not snapshot.policy.warning_stands(job.run.notified_at, snapshot.now):
            jobs[name] = job.model_copy(update={"run": job.run.model_copy(update={"notified_at": snapshot.now})})
    for victim in plan.preempt:
        job = jobs.pop(victim.job)
        if victim.requeue:
            queued = {"run": None, "restarts": job.restarts + 1, "queued_at": handover.due_at(job.id)}
            jobs[job.id] = job.model_copy(update=queued | {"reservation": victim.reservation})
    for move in plan.migrate:
        jobs[move.job] = _moved(jobs[move.job], nodes=list(move.nodes), notified_at=None)
    still_warned = {notice.job for notice in plan.notify}
    for resize in plan.resize:
        job = jobs[resize.job]
        counted = {"resizes": job.run.resizes + 1 if job.run else 0}
        spent = {} if job.id in still_warned else {"notified_at": None}
        jobs[job.id] = _moved(job, nodes=list(resize.nodes), role_sizes=resize.role_sizes, **counted, **spent)
    for start in plan.start:
        run = Run.model_construct(
            started_at=handover.due_at(start.job),
            nodes=list(start.nodes),
            protected_until=start.protected_until,
            role_sizes=start.role_sizes,
        )
        jobs[start.job] = jobs[start.job].model_copy(update={"run": run, "reservation": None})
    for wait in plan.wait:
        if jobs[wait.job].reservation != wait.reservation:
            jobs[wait.job] = jobs[wait.job].model_copy(update={"reservation": wait.reservation})
    return snapshot.model_copy(update={"jobs": [jobs[job.id] for job in snapshot.jobs if job.id in jobs]})


def due_now(snapshot: Snapshot, plan: Plan) -> Plan:
    """The plan without the steps that wait for a notice. Their jobs are only warned, or wait with a claim."""
    handover = Handover(plan)
    later, held = handover.put_off, {job.id: job.reservation for job in snapshot.jobs}
    parts = ("start", "preempt", "migrate", "resize")
    steps = {part: [step for step in getattr(plan, part) if step.job not in later] for part in parts}
    waiting = [
        Wait(job=start.job, reason="notice", reservation=handover.claim(start, held[start.job]))
        for start in plan.start
        if start.job in later
    ]
    return plan.model_copy(update=steps | {"notify": list(handover.warnings.values()), "wait": [*plan.wait, *waiting]})


def _moved(job: Job, **changes: object) -> Job:
    """A move or a resize keeps the run, and with it the start time and the protection."""
    if job.run is None:
        raise ValueError(f"the plan moves {job.id}, which is not running: it belongs to another snapshot")
    return job.model_copy(update={"run": job.run.model_copy(update=changes)})
