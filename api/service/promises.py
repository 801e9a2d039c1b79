"""Carrying a plan's protection and reservations into the next snapshot, without assuming that it was carried out."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from datetime import datetime

from gpuplan.api.store.ledger import Stretch
from gpuplan.api.store.memory import Grant, Memory, Promise
from gpuplan.api.store.tables import micros, moment
from gpuplan.models.schema import Job, Plan, Reservation, Snapshot


def completed(job: Job, stretch: Stretch | None, memory: Memory) -> Job:
    """The job with what the records add to it. The caller's own protection or reservation stands."""
    if job.run is not None and stretch is not None:
        run = job.run
        if run.protected_until is None and stretch.protected_until is not None:
            run = run.model_copy(update={"protected_until": moment(stretch.protected_until)})
        return job.model_copy(update={"run": run, "budget": stretch.budget})
    promise = memory.promises.get(job.id)
    if job.reservation is None and promise is not None and (promise.budget, promise.shape) == (job.budget, _shape(job)):
        reservation = Reservation.model_construct(start_by=moment(promise.start_by), nodes=promise.nodes)
        return job.model_copy(update={"reservation": reservation})
    return job


def remember(snapshot: Snapshot, plan: Plan, before: Memory) -> Memory:
    jobs = {job.id: job for job in snapshot.jobs}
    spent = {budget.id for budget in plan.budgets if budget.solvent is False}
    return Memory(
        charged=sorted(_charged(snapshot, plan, spent)),
        spent=sorted(spent),
        grants=dict(_grants(snapshot, jobs, plan, before)),
        promises=dict(_promises(jobs, plan)),
    )


def _shape(job: Job) -> tuple[int, int, int | None]:
    return job.instances, job.gpus_per_instance, None if job.submitted_at is None else micros(job.submitted_at)


def _promises(jobs: Mapping[str, Job], plan: Plan) -> Iterator[tuple[str, Promise]]:
    def promise(job: Job, start_by: datetime, nodes: list[str]) -> tuple[str, Promise]:
        return job.id, Promise(budget=job.budget, shape=_shape(job), start_by=micros(start_by), nodes=nodes)

    for wait in plan.wait:
        if wait.reservation is not None:
            yield promise(jobs[wait.job], wait.reservation.start_by, wait.reservation.nodes)
    # Should a funded start not have happened by the next epoch, nobody else may take its room.
    for start in plan.start:
        if start.protected_until > plan.now:
            job = jobs[start.job]
            yield promise(job, min(plan.now, job.reservation.start_by) if job.reservation else plan.now, start.nodes)


def _grants(snapshot: Snapshot, jobs: Mapping[str, Job], plan: Plan, before: Memory) -> Iterator[tuple[str, Grant]]:
    now, charged = micros(plan.now), set(plan.charged)
    # A snapshot may lag behind a start, so an earlier plan's grant outlives a plan in which the job waits.
    for wait in plan.wait:
        if grant := before.grants.get(wait.job):
            yield wait.job, grant.model_copy(update={"withdrawn_at": grant.withdrawn_at or now})
    for start in plan.start:
        until = micros(start.protected_until)
        yield start.job, Grant(budget=jobs[start.job].budget, protected_until=until, charged=until > now)
    # A move may show as a new start, which must not earn new protection.
    for move in plan.migrate:
        job = jobs[move.job]
        yield (
            job.id,
            Grant(budget=job.budget, protected_until=_protected_until(job, snapshot), charged=job.id in charged),
        )


def _charged(snapshot: Snapshot, plan: Plan, spent: Collection[str]) -> Iterator[str]:
    """The running jobs that pay for the time until the next epoch, if it shows them still running."""
    charged, victims = set(plan.charged), {victim.job for victim in plan.preempt}
    for job in snapshot.jobs:
        if job.run is None:
            continue
        # The plan takes these as gone. If they are not, they go on paying as before.
        leaving = job.id in victims or job.run.stopping
        funded = min(job.min_runtime, snapshot.policy.max_min_runtime) > 0 and job.budget not in spent
        if job.id in charged or (leaving and (funded or _protected_until(job, snapshot) > micros(snapshot.now))):
            yield job.id


def _protected_until(job: Job, snapshot: Snapshot) -> int:
    assert job.run is not None
    if job.run.protected_until is not None:
        return micros(job.run.protected_until)
    return micros(job.run.started_at) + round(min(job.min_runtime, snapshot.policy.max_min_runtime) * 1e6)
