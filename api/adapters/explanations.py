"""The last step of an epoch: each waiting job's reason, date and expected start, as marks to write on it."""

from __future__ import annotations

from collections.abc import Mapping
from datetime import datetime, timedelta

from gpuplan.api.adapters.cluster import Observation
from gpuplan.api.adapters.marks import Mark
from gpuplan.models.schema import Job, Plan, Wait

# Each rewrite is a call to the cluster, and messages hold counts that change all the time.
REASONS_PER_EPOCH = 300
MESSAGES_PER_EPOCH = 50
# A forecast moves a little each time that it is made.
LEAST_SHIFT = timedelta(minutes=1)
LEAST_SHIFT_OF_WAIT = 0.1


def explanations(
    plan: Plan, seen: Observation, expected: Mapping[str, datetime | None] | None = None
) -> dict[str, Mark]:
    """The marks of waiting jobs that differ from those stored. `expected` holds the forecast's starts."""
    marks = {}
    for job_id, why in seen.unplannable.items():
        old = seen.mark(job_id)
        pause = old.not_before if old.phase == "waiting" else None
        marks[job_id] = old.afresh(reason=seen.wait_reasons.get(job_id, "unplannable"), message=why, not_before=pause)
    for wait in plan.wait:
        job = seen.by_id.get(wait.job)
        if job is not None and job.run is None and (wait.reservation or wait.job not in seen.grouped):
            marks[wait.job] = _waiting(seen, job, wait, expected or {})
    return _rationed({job_id: mark for job_id, mark in marks.items() if not _same(mark, seen.mark(job_id))}, seen)


def _waiting(seen: Observation, job: Job, wait: Wait, expected: Mapping[str, datetime | None]) -> Mark:
    old = seen.mark(job.id)
    mark = old.afresh(reason=wait.reason, message=wait.message)
    if old.phase == "waiting" and old.not_before and old.not_before > seen.now:
        mark = mark.but(reason=old.reason, message=old.message, not_before=old.not_before)
    if wait.reservation:
        mark = mark.but(start_by=wait.reservation.start_by, nodes=tuple(wait.reservation.nodes))
    if job.restarts and not (job.queued_at or mark.queued_at):
        # Its wait would otherwise begin anew in every epoch, and its turn never come.
        mark = mark.but(queued_at=seen.now)
    guesses = expected.get(job.id, old.expected_start), mark.start_by
    start = min((guess for guess in guesses if guess and guess > seen.now), default=None)
    return mark.but(expected_start=old.expected_start if _close(start, old.expected_start, seen.now) else start)


def _close(new: datetime | None, old: datetime | None, now: datetime) -> bool:
    if new is None or old is None or old <= now:
        return False
    return abs(new - old) <= max(LEAST_SHIFT, (new - now) * LEAST_SHIFT_OF_WAIT)


def _rationed(changed: Mapping[str, Mark], seen: Observation) -> dict[str, Mark]:
    """Every change of substance, and some of those that only inform. Which ones turns with the clock."""
    substance, reasons, messages = [], [], []
    for job_id in sorted(changed, key=lambda job_id: hash((job_id, seen.now))):
        new, old = changed[job_id], seen.mark(job_id)
        reworded = old.but(message=new.message)
        if _same(new, reworded):
            messages.append(job_id)
        elif _same(new, reworded.but(reason=new.reason, expected_start=new.expected_start)):
            reasons.append(job_id)
        else:
            substance.append(job_id)
    chosen = *substance, *reasons[:REASONS_PER_EPOCH], *messages[:MESSAGES_PER_EPOCH]
    return {job_id: changed[job_id] for job_id in chosen}


def _same(one: Mark, other: Mark) -> bool:
    return vars(one) == vars(other)
