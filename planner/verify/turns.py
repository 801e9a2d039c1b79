"""Each leaf's first in line and when its turn comes, as the rule `turn` defines it."""

from __future__ import annotations

from collections.abc import Callable

from gpuplan.models import schema
from gpuplan.planner.verify.budgets import CheckedBudget
from gpuplan.planner.verify.jobs import CheckedJob, held_under_caps
from gpuplan.planner.verify.times import NEVER, after

Fits = Callable[[CheckedJob], bool]
"""Whether a job would fit the `up` nodes if these were empty."""


def turn_times(
    snapshot: schema.Snapshot, running: list[CheckedJob], waiting: list[CheckedJob], fits: Fits
) -> dict[CheckedJob, float]:
    """A wait counts from the later of `queued_at` and the last start of a running job that is ahead."""
    first = _first_in_line(running, waiting, fits)
    since = {job: _queued_at(job, snapshot) for job in first.values()}
    for other in running:
        job = first.get(other.leaf)
        if job and other.started > since[job] and not (other.spare or other.stopping) and other.place < job.place:
            since[job] = other.started
    turns = {job: after(since[job], _patience(job, snapshot.policy)) for job in since}
    for job in waiting:
        if job.expedite and job.ready:
            turns[job] = min(snapshot.now.timestamp(), _queued_at(job, snapshot))
    return turns


def _first_in_line(
    running: list[CheckedJob], waiting: list[CheckedJob], fits: Fits
) -> dict[CheckedBudget | None, CheckedJob]:
    """Among the jobs that are ready, within their caps, and would fit."""
    held = held_under_caps([job for job in running if job.caps and job.may_stay])
    first: dict[CheckedBudget | None, CheckedJob] = {}
    for job in waiting:
        if job.leaf and job.ready and not job.spare:
            is_ahead = job.leaf not in first or job.place < first[job.leaf].place
            if is_ahead and job.fits_under_caps(held) and fits(job):
                first[job.leaf] = job
    return first


def _queued_at(job: CheckedJob, snapshot: schema.Snapshot) -> float:
    given = job.given
    by_default = None if given.restarts else given.submitted_at
    return (given.queued_at or by_default or snapshot.now).timestamp()


def _patience(job: CheckedJob, policy: schema.Policy) -> float:
    """`patience` or, if that is longer, the time in which its share earns its `min_runtime`."""
    share = job.leaf.fraction * job.ask.share.total if job.leaf else 0
    asked = job.ask.amount * job.min_runtime
    if not asked:
        return policy.patience
    earned_in = asked / share if share else NEVER
    return max(policy.patience, min(earned_in, policy.lookback))
