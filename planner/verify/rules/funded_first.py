"""The rule `funded_first`: no funded job waits that would fit with the unprotected unfunded work gone."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from gpuplan.planner.verify.checkpoints import is_about_to_save
from gpuplan.planner.verify.jobs import CheckedJob
from gpuplan.planner.verify.outcome import Outcome
from gpuplan.planner.verify.room import RoomLeft


class Taker(NamedTuple):
    """All that decides which unfunded work gives way to a funded job."""

    preempts: bool
    at_the_line: bool
    is_debug: bool

    @classmethod
    def of(cls, job: CheckedJob) -> Taker:
        """A job that runs is asked about only as a victim, which others could have left in its place."""
        return cls(job.preempts or job.running, _is_at_the_line(job), job.debug and not job.running)


def funded_first(out: Outcome) -> Iterator[str]:
    @cache
    def room_for(taker: Taker) -> RoomLeft:
        return out.room_beside(lambda other: other in out.funded or not gives_way(out, other, taker))

    for ask, jobs in out.ready_by_ask.items():
        hopeless = set()
        for job in jobs:
            if job not in out.funded or (taker := Taker.of(job)) in hopeless:
                continue
            room = room_for(taker)
            if not room.might_fit(ask):
                hopeless.add(taker)
                continue
            usable = out.open_to(job, displacing=True)
            if room.fits(job, usable) and room.within_caps(job):
                yield f"{job.id} is funded and waits, though only unfunded work is in its way"


def _is_at_the_line(job: CheckedJob) -> bool:
    return job.leaf is not None and job.leaf.at_the_line


def gives_way(out: Outcome, unfunded: CheckedJob, taker: Taker) -> bool:
    """Work may stay that is at the line with the taker, or about to save unless that would delay a debug job."""
    if out.is_pinned(unfunded, taker.preempts) or (not taker.is_debug and is_about_to_save(out.cluster, unfunded)):
        return False
    return not (taker.at_the_line and unfunded.running and not unfunded.spare and _is_at_the_line(unfunded))
