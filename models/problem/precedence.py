"""Who may take whose room. The engines choose among what this allows."""

from __future__ import annotations

from collections.abc import Iterable

from gpuplan.models.problem.jobs import DEBUG_JOB_GPUS, PlannedJob, Right, Tier


def outranks(job: PlannedJob, other: PlannedJob) -> bool:
    """Whether a job's priority puts it before another of its own budget, class and user."""
    return (
        job.priority > other.priority
        and job.budget is other.budget
        and job.tier == other.tier
        and job.user == other.user
    )


def displaces_by_priority(job: PlannedJob, other: PlannedJob) -> bool:
    """The rule `priority`: whether a waiting job takes the room of another of its budget, which runs or would start."""
    # An over-budget start earns no protection, so only its first run displaces: otherwise the jobs could take turns.
    if not outranks(job, other) or job.running or job.extra or (job.tier is Tier.OVER_BUDGET and job.spec.restarts):
        return False
    if other.running:
        return job.preempts and job.tier is not Tier.SPARE and job.budget is not None
    return other.right < Right.DEBUG and other.turn is None


def may_stop(job: PlannedJob, victim: PlannedJob) -> bool:
    """Whether an unprotected running job may be reclaimed for a job, floors aside."""
    if not job.preempts or job.tier is Tier.SPARE or job.tier < victim.tier or (job.booked and outranks(victim, job)):
        return False
    if job.extra and victim.spec.expedite and not victim.extra:
        return False  # Its turn would take the room straight back.
    if job.budget is not victim.budget or job.tier > victim.tier or job.head_start:
        return True
    return overrides_floor(job, victim) or goes_before_extra(job, victim)


def goes_before_extra(job: PlannedJob, other: PlannedJob) -> bool:
    """Within a budget a job's minimum may have the room of others' extras, but for those of a higher priority."""
    return other.extra and not job.extra and not outranks(other, job)


def overrides_floor(job: PlannedJob, victim: PlannedJob) -> bool:
    """Whether it may be reclaimed even if that takes its leaf below its floor."""
    return (
        job.right >= Right.BOOKING
        or (job.turn is not None and turn_takes(job, victim))
        or (job.head_start and victim.gpus <= DEBUG_JOB_GPUS)
        or displaces_by_priority(job, victim)
    )


def turn_takes(job: PlannedJob, other: PlannedJob) -> bool:
    """Whether a job whose turn has come may have the room of another, once that is unprotected."""
    return (job.tier is Tier.FUNDED or other.tier is not Tier.FUNDED) and not is_ahead_of_turn(other, job)


def is_ahead_of_turn(other: PlannedJob, job: PlannedJob) -> bool:
    """Whether it is before that job in their leaf, or both are expedited."""
    if other.extra:
        return False
    in_its_leaf = other.budget is job.budget and job.budget is not None and other.tier is not Tier.SPARE
    return (in_its_leaf and other.ahead_of(job)) or (job.spec.expedite and other.spec.expedite)


def gives_way_to_funded(other: PlannedJob, funded: PlannedJob) -> bool:
    """The rule `funded_first`: unfunded work gives way.

    Running work need not between two leaves that are at the line, or if it is about to save and no debug job waits.
    """
    if other.tier is Tier.FUNDED or (other.about_to_save and (funded.running or not funded.debug)):
        return False
    if other.tier is Tier.SPARE or not other.running:
        return True
    return not (other.budget and other.budget.at_the_line and funded.budget and funded.budget.at_the_line)


def is_of_a_lower_class(other: PlannedJob, job: PlannedJob) -> bool:
    """Whether a job that holds room gives it up for a waiting one on the ground of their classes alone."""
    if other.running and not job.preempts:
        return False
    return gives_way_to_funded(other, job) if job.tier is Tier.FUNDED else other.tier < job.tier


def closes_its_nodes(other: PlannedJob, job: PlannedJob) -> bool:
    """Whether a job has no claim to the nodes of a running one, should that leave them."""
    may_leave = other.must_leave or other.movable or other.reclaimable
    return may_leave and (not job.preempts or (job.turn is not None and is_ahead_of_turn(other, job)))


def shares_a_cap(job: PlannedJob, others: Iterable[PlannedJob]) -> bool:
    caps = dict(job.caps)
    return any(cap in caps for other in others for cap, _ in other.caps)
