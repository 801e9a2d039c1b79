"""The rule `share`: a job within its leaf's share starts at once, or gets a date if only protection is in its way."""

from __future__ import annotations

from collections import Counter, defaultdict

from gpuplan.models.problem.budgets import Budget, Share
from gpuplan.models.problem.jobs import Job, Tier
from gpuplan.models.problem.precedence import Right
from gpuplan.planner.passes.context import Context
from gpuplan.planner.passes.dates import find_date, later_terms, within_caps
from gpuplan.planner.search.terms import narrowed
from gpuplan.planner.state.placement import Placement


def serve_shares(context: Context) -> None:
    state = context.state
    if not any(job.has_share for job in context.problem.startable):
        return
    _mark_starts(state)
    debugging = _running_debug_jobs(context)
    for job in context.queue(lambda job: not job.running and is_within_share(state, job)):
        if not is_within_share(state, job) or context.start_in_free_room(job, Right.SHARE):
            continue

        def gives_way(other: Job, leaf: Budget | None = job.budget) -> bool:
            if other.tier is Tier.FUNDED and state.rights.get(other, 0) >= Right.SHARE:
                return False
            return other.tier is Tier.SPARE or (other.budget is not leaf and other not in debugging)

        basis = context.bases.outside_shares if job.preempts else context.bases.starts
        if context.start(job, narrowed(basis, gives_way), Right.SHARE):
            continue
        if (
            job not in state.reservations.of
            and within_caps(state, job)
            and (
                offer := find_date(
                    context, job, later_terms(context, job, context.bases.later_outside_shares, gives_way)
                )
            )
        ):
            state.reservations.make(job, offer.reservation)


def is_within_share(state: Placement, job: Job) -> bool:
    """For a waiting job, which counts all that its leaf holds or is promised."""
    leaf, share = job.budget, job.shape.share
    if leaf is None or not job.tier or not 0 < job.shape.amount <= (assured := share.assured(leaf)):
        return False
    taken = state.share_held(leaf, share) + job.shape.amount
    for other in state.reservations.by_leaf.get(leaf, ()):
        if other is not job:
            taken += other.shape.taken_of(share, state.reservations.of[other].nodes)
    return taken <= assured


def _mark_starts(state: Placement) -> None:
    """A start that is within its share keeps its room against other shares, however it came to start."""
    unmarked: defaultdict[Budget, list[Job]] = defaultdict(list)
    for job in state.arrivals:
        if not job.running and job.budget and job.has_share and state.rights.get(job, 0) < Right.SHARE:
            unmarked[job.budget].append(job)
    for leaf, jobs in unmarked.items():
        taken: dict[Share, int] = {}
        for share in {job.shape.share for job in jobs}:
            taken[share] = state.share_held(leaf, share) - sum(
                job.shape.taken_of(share, state.where[job]) for job in jobs
            )
        for job in sorted(jobs, key=lambda job: (job.standing, -job.priority, job.index)):
            if taken[job.shape.share] + job.shape.amount <= job.shape.share.assured(leaf):
                state.grant(job, Right.SHARE)
                for share in taken:
                    taken[share] += job.shape.taken_of(share, state.where[job])


def _running_debug_jobs(context: Context) -> set[Job]:
    """They stay, up to `debug_gpus` a leaf: the youngest first."""
    held: Counter[Budget | None] = Counter()
    staying = set()
    for job in reversed(context.problem.running):
        if job.debug and job.tier is Tier.FUNDED and held[job.budget] + job.gpus <= context.problem.policy.debug_gpus:
            held[job.budget] += job.gpus
            staying.add(job)
    return staying
