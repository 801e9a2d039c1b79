"""Carrying a plan's protection, dates and warnings into the next snapshot, without assuming that it was carried out."""

from __future__ import annotations

import zlib
from collections.abc import Container, Iterable, Iterator, Mapping
from datetime import datetime

from gpuplan.api.service.clusters import checkpoints
from gpuplan.api.service.clusters.reports import Written, written
from gpuplan.api.store.holdings import hosts_text, request_text
from gpuplan.api.store.ledger import Entry, Stretch, protection_seconds
from gpuplan.api.store.memory import Grant, Memory, Promise, Sized, Waiting, Warned
from gpuplan.api.store.tables import HOUR, SECOND, micros, moment
from gpuplan.models.schema import Job, Plan, Reservation, Run, Snapshot
from gpuplan.planner.carry.handover import Handover

_GRANT_OUTLIVES_JOB = HOUR
"""How long the end of a run that no snapshot showed may take to be reported."""


class Completer:
    """Adds the records' part to each job. Most jobs are as they were in the last epoch, and so is the outcome."""

    def __init__(self) -> None:
        self._last: dict[str, tuple[object, Written[Job]]] = {}

    def completed(self, jobs: Iterable[Job], entry: Entry, memory: Memory, now: datetime) -> list[Written[Job]]:
        """The jobs as they are planned."""
        last, runs, waiting = self._last, entry.runs, memory.waiting
        self._last = present = {}
        unsteady = {*memory.promises, *memory.warned, *memory.sized, *memory.grants}
        unsteady |= entry.timelines.keys() - runs.keys()
        for job in jobs:
            name = job.id
            stretch = runs.get(name)
            added = (stretch.budget, stretch.protected_until, memory.saved.get(name)) if stretch else waiting.get(name)
            grounds = None if added is None or name in unsteady else (job, added)
            known = last.get(name)
            if known is None or grounds is None or known[0] != grounds:
                known = grounds, written(_completed(job, entry, memory, now))
            present[name] = known
        return [each for _, each in present.values()]


def _completed(job: Job, entry: Entry, memory: Memory, now: datetime) -> Job:
    """The job with what the records add to it. What the caller says itself stands."""
    if job.run is not None:
        # A run that lies ahead is not in the ledger yet.
        terms = entry.runs.get(job.id) or memory.grants.get(job.id)
        run = _completed_run(job, job.run, terms.protected_until if terms else None, memory)
        known = {"run": run, "budget": terms.budget if isinstance(terms, Stretch) else job.budget}
        if job.run.stopping and (promise := memory.promises.get(job.id)) and promise.while_exiting:
            job = _with_promise(job, promise)
        if job.checkpoint_every is None and (period := checkpoints.period_of(job, memory)):
            return job.model_copy(update=known | {"checkpoint_every": period})
        return job.model_copy(update=known)
    added: dict[str, object] = {}
    if job.queued_at is None:
        added["queued_at"] = moment(_queued_at(job, entry, memory, micros(now)))
    return _with_promise(job, memory.promises.get(job.id)).model_copy(update=added)


def _with_promise(job: Job, promise: Promise | None) -> Job:
    if job.reservation or promise is None or promise.shape != _shape(job) or not promise.is_for(job.budget):
        return job
    date = Reservation.model_construct(
        start_by=moment(promise.start_by), nodes=promise.nodes, role_sizes=promise.role_sizes
    )
    return job.model_copy(update={"reservation": date})


def _completed_run(job: Job, run: Run, granted_until: int | None, memory: Memory) -> Run:
    added: dict[str, object] = {}
    if run.protected_until is None and granted_until is not None:
        added["protected_until"] = moment(granted_until)
    if (last := memory.sized.get(job.id)) and last.started_at == micros(run.started_at) and not run.resizes:
        added["resizes"] = last.resizes + (last.told_to_shrink and len(run.nodes) < last.instances)
    warned = memory.warned.get(job.id)
    if run.notified_at is None and warned is not None and warned == _warning(run, warned.notified_at):
        added["notified_at"] = moment(warned.notified_at)
    return run.model_copy(update=added) if added else run


def _queued_at(job: Job, entry: Entry, memory: Memory, now: int) -> int:
    """When a waiting job last joined the queue: at its submission, or at the end of its last run."""
    submitted_at = _submitted_at(job)
    last = entry.timelines[job.id][-1] if job.id in entry.timelines else None
    ran_until, just_ran = None, False
    # A run from before its submission was another job's, under the same id.
    if last is not None and (submitted_at is None or submitted_at <= last.started_at):
        just_ran = last.id is None or last.id in entry.were_open
        ran_until = now if just_ran and last.outcome is None else last.until
    waiting = memory.waiting.get(job.id)
    if waiting is not None and (waiting.submitted_at, waiting.restarts) == (submitted_at, job.restarts):
        return max(waiting.queued_at, ran_until or waiting.queued_at)
    if job.restarts == 0 and submitted_at is not None:
        return ran_until or submitted_at
    # A run that ended some epochs ago is this job's only if the job says that it has run.
    return ran_until if ran_until and (just_ran or (job.restarts and waiting is None)) else now


def remember(snapshot: Snapshot, plan: Plan, entry: Entry, before: Memory) -> Memory:
    """What the next epoch needs of this plan."""
    jobs = {job.id: job for job in snapshot.jobs}
    charged = sorted(_charged(snapshot, plan, {job for job, stretch in entry.runs.items() if stretch.charged}))
    # A job pays for what it holds, and the plan's cost is that of a size which it may not get for some time.
    new_sizes = {resize.job: len(resize.nodes) for resize in plan.resize}
    priced = plan.costs.keys() - new_sizes.keys()
    return Memory.model_construct(
        prices=snapshot.policy.prices,
        spent=sorted(budget.id for budget in plan.budgets if budget.solvent is False),
        charged=charged,
        costs={job: plan.costs[job] for job in charged if job in priced},
        grants=dict(_grants(snapshot, jobs, plan, entry, before)),
        promises=dict(_promises(jobs, plan)),
        waiting={job.id: _waiting(job, snapshot.now) for job in snapshot.jobs if job.run is None},
        sized={job.id: _sized(job.run, new_sizes.get(job.id)) for job in snapshot.jobs if job.run and job.elastic},
        warned=dict(_warned(snapshot, plan)),
        saved={job.id: saved for job in snapshot.jobs if (saved := checkpoints.seen(job, before))},
    )


def protected_until(job: Job, snapshot: Snapshot) -> int:
    """The end of a run's protection, as the snapshot gives it or by default."""
    assert job.run is not None
    if job.run.protected_until is not None:
        return micros(job.run.protected_until)
    return micros(job.run.started_at) + round(protection_seconds(job, snapshot.policy.max_min_runtime) * SECOND)


def _submitted_at(job: Job) -> int | None:
    return None if job.submitted_at is None else micros(job.submitted_at)


def _shape(job: Job) -> tuple[int, int, int | None]:
    return job.instance_count, job.gpus if job.roles else job.gpus_per_instance, _submitted_at(job)


def _waiting(job: Job, now: datetime) -> Waiting:
    return Waiting(micros(job.queued_at or now), _submitted_at(job), job.restarts)


def _sized(run: Run, new_size: int | None) -> Sized:
    """Only a plan's shrinks make a run restless. Its owner may add instances, or lose some, as often as it likes."""
    told_to_shrink = new_size is not None and new_size < len(run.nodes)
    return Sized(micros(run.started_at), len(run.nodes), run.resizes, told_to_shrink)


def _warning(run: Run, notified_at: int) -> Warned:
    return Warned(notified_at, micros(run.started_at), zlib.crc32(" ".join(sorted(run.nodes)).encode()))


def _warned(snapshot: Snapshot, plan: Plan) -> Iterator[tuple[str, Warned]]:
    """A warning that stands keeps its time, so that a job's notice runs out."""
    warned_now = Handover(plan).warnings
    for job in snapshot.jobs:
        if job.run is None:
            continue
        if job.run.notified_at and snapshot.policy.warning_stands(job.run.notified_at, plan.now):
            yield job.id, _warning(job.run, micros(job.run.notified_at))
        elif job.id in warned_now:
            yield job.id, _warning(job.run, micros(plan.now))


def _promises(jobs: Mapping[str, Job], plan: Plan) -> Iterator[tuple[str, Promise]]:
    handover = Handover(plan)
    dates = {job.id: job.reservation for job in jobs.values() if job.reservation and job.run and job.run.stopping}
    dates |= {victim.job: victim.reservation for victim in plan.preempt if victim.reservation}
    dates |= {wait.job: wait.reservation for wait in plan.wait if wait.reservation}
    dates |= {start.job: claim for start in plan.start if (claim := handover.claim(start, jobs[start.job].reservation))}
    for name, date in dates.items():
        job = jobs[name]
        yield (
            name,
            Promise(
                budget=job.budget,
                shape=_shape(job),
                start_by=micros(date.start_by),
                nodes=date.nodes,
                role_sizes=date.role_sizes,
                while_exiting=job.run is not None,
            ),
        )


def _grants(
    snapshot: Snapshot, jobs: Mapping[str, Job], plan: Plan, entry: Entry, before: Memory
) -> Iterator[tuple[str, Grant]]:
    now, charged = micros(plan.now), set(plan.charged)

    def granted(job: Job, nodes: list[str], gpus: int, until: int) -> Grant:
        return Grant(
            budget=job.budget,
            protected_until=until,
            charged=job.id in charged,
            started_at=None if job.run else now,
            user=job.user,
            gpus=gpus,
            cost=plan.costs.get(job.id),
            hosts=hosts_text(nodes),
            request=request_text(job),
        )

    # A snapshot may lag behind a start, and a report behind an end. So a grant that no run has used outlives its plan.
    seen = {stretch.job for stretch in entry.unsettled if stretch.id is None}
    for name, grant in before.grants.items():
        withdrawn_at = grant.withdrawn_at or now
        still_wanted = jobs[name].run is None if name in jobs else now - withdrawn_at < _GRANT_OUTLIVES_JOB
        if name in jobs and jobs[name].run is not None and name not in entry.runs:
            yield name, grant
        elif still_wanted and name not in seen:
            yield name, grant.model_copy(update={"withdrawn_at": withdrawn_at})
    for start in plan.start:
        yield (
            start.job,
            granted(jobs[start.job], start.nodes, jobs[start.job].gpus_in(start), micros(start.protected_until)),
        )
    # A move may show as a new start, which must not earn new protection.
    for move in plan.migrate:
        job = jobs[move.job]
        yield job.id, granted(job, move.nodes, job.gpus_in(job.run) if job.run else 0, protected_until(job, snapshot))


def _charged(snapshot: Snapshot, plan: Plan, paid: Container[str]) -> Iterator[str]:
    """The running jobs that pay for the time until the next epoch, for as long as they run."""
    charged, victims = set(plan.charged), {victim.job for victim in plan.preempt}
    divisions = {budget.parent for budget in snapshot.budgets if budget.parent}
    for job in snapshot.jobs:
        if job.run is None:
            continue
        if job.id in charged:
            yield job.id
        elif job.id in victims or job.exiting(snapshot.now) or (job.budget in divisions and job.id in paid):
            # The plan takes these as gone, or their leaf has been divided. They pay as their class and protection say.
            protected = protected_until(job, snapshot) > micros(snapshot.now)
            if protected or plan.classes.get(job.id) == "funded" or not snapshot.policy.reclaim:
                yield job.id
