"""Which of a leaf's jobs are within their share, as the rule `share` defines it."""

from __future__ import annotations

from collections.abc import Mapping
from operator import attrgetter

from gpuplan.planner.verify.asks import Share
from gpuplan.planner.verify.budgets import Budget
from gpuplan.planner.verify.jobs import Job
from gpuplan.planner.verify.nodes import NodeList

by_place = attrgetter("place")


def assured(leaf: Budget, share: Share) -> float:
    """Assurance times share."""
    return leaf.assurance * leaf.fraction * share.total + 1e-9


def takes_part(job: Job) -> bool:
    """Spare jobs take no part in the rule, nor those that ask for nothing that a share is reckoned in."""
    return not job.spare and job.ask.amount > 0


def running_within_share(leaf: Budget, running: list[Job]) -> set[Job]:
    """Protected ones are taken first, then the others in order."""
    if not leaf.assurance:
        return set()
    jobs = sorted([job for job in running if job.may_stay and takes_part(job)], key=by_place)
    jobs.sort(key=attrgetter("protected"), reverse=True)
    return first_within_share(leaf, {job: job.home for job in jobs}, beside={})


def first_within_share(leaf: Budget, candidates: Mapping[Job, NodeList], beside: Mapping[Job, NodeList]) -> set[Job]:
    """Each candidate counts the jobs `beside`, and those candidates before it that are within their share."""
    headroom = {share: assured(leaf, share) for share in {job.ask.share for job in candidates}}
    for job, nodes in beside.items():
        for share in headroom:
            headroom[share] -= share.taken_by(job.ask, nodes)
    within = set()
    for job, nodes in candidates.items():
        ask = job.ask
        if ask.amount <= headroom[ask.share]:
            within.add(job)
            for share in headroom:
                headroom[share] -= share.taken_by(ask, nodes)
    return within
