"""Who may take whose room. The engines choose among what this allows."""

from __future__ import annotations

from enum import IntEnum

from gpuplan.models.problem.jobs import DEBUG_JOB_GPUS, Job, Tier


class Right(IntEnum):
    """Why a job starts whatever the objective says. A start keeps its room against the rights below its own."""

    SPARE_SHARE = 1
    TARGET = 2
    PRIORITY = 3
    FUNDED_FIRST = 4
    SHARE = 5
    DEBUG = 6
    TURN = 7
    BOOKING = 8
    DATE = 9


def outranks(job: Job, other: Job) -> bool:
    """Whether a job's priority puts it before another of its own budget, class and user."""
    return (
        job.priority > other.priority
        and job.budget is other.budget
        and job.tier == other.tier
        and job.user == other.user
    )


def may_stop(job: Job, victim: Job, head_start: bool = False) -> bool:
    """Whether an unprotected running job may be reclaimed for a job that has no date and no booking.

    `head_start` says that the job starts as a debug job.
    """
    if not job.preempts or job.tier is Tier.SPARE or job.tier < victim.tier:
        return False
    if job.turn is not None and turn_takes(job, victim):
        return True
    if head_start and (not victim.within_share or victim.gpus <= DEBUG_JOB_GPUS):
        return True
    if job.budget is not victim.budget:
        return not victim.within_share
    if job.tier > victim.tier:
        return True
    # An over-budget start earns no protection, so only its first run displaces: otherwise the jobs could take turns.
    return outranks(job, victim) and not job.running and (job.tier is Tier.FUNDED or not job.spec.restarts)


def turn_takes(job: Job, other: Job) -> bool:
    """Whether a job whose turn has come may have the room of another, once that is unprotected."""
    if job.tier is not Tier.FUNDED and other.tier is Tier.FUNDED:
        return False
    if job.spec.expedite and other.spec.expedite:
        return False
    return other.tier is Tier.SPARE or job.budget is None or job.budget is not other.budget or job.ahead_of(other)


def gives_way_to_funded(other: Job, funded: Job) -> bool:
    """The rule `funded_first`: unfunded work gives way, but between two leaves at the line running work stays."""
    if other.tier is Tier.FUNDED:
        return False
    if other.tier is Tier.SPARE or not other.running:
        return True
    return not (other.budget and other.budget.at_the_line and funded.budget and funded.budget.at_the_line)
