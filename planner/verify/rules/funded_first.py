"""The rule `funded_first`: no funded job waits that would fit with the unprotected unfunded work gone."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache

from gpuplan.planner.verify.checkpoints import is_about_to_save
from gpuplan.planner.verify.jobs import Job
from gpuplan.planner.verify.outcome import Outcome
from gpuplan.planner.verify.room import Room


def funded_first(out: Outcome) -> Iterator[str]:
    """The room that a job may have depends only on whether it preempts, and whether its leaf is at the line."""

    @cache
    def room_for(preempts: bool, at_the_line: bool) -> Room:
        return out.room_beside(lambda other: other in out.funded or not gives_way(out, other, preempts, at_the_line))

    for ask, jobs in out.ready_by_ask.items():
        hopeless = set()
        for job in jobs:
            if job not in out.funded or (case := (job.preempts, is_at_the_line(job))) in hopeless:
                continue
            room = room_for(*case)
            if not room.might_fit(ask):
                hopeless.add(case)
                continue
            usable = out.open_to(job, displacing=True)
            if room.fits(job, usable) and room.within_caps(job):
                yield f"{job.id} is funded and waits, though only unfunded work is in its way"


def is_at_the_line(job: Job) -> bool:
    """Whether its leaf's deficit, either way, is within the margin."""
    return job.leaf is not None and job.leaf.at_the_line


def gives_way(out: Outcome, unfunded: Job, preempts: bool, at_the_line: bool) -> bool:
    """To a funded job that `preempts` or not. Work may stay that is about to save, or at the line with it."""
    if out.is_pinned(unfunded, preempts) or is_about_to_save(out.cluster, unfunded):
        return False
    return not (at_the_line and unfunded.running and not unfunded.spare and is_at_the_line(unfunded))
