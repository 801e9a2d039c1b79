"""The rule `no_idle_room`: no waiting job fits the room that is left free."""

from __future__ import annotations

from collections.abc import Iterator

from gpuplan.planner.verify.outcome import Outcome
from gpuplan.planner.verify.rules.resize import left_short


def no_idle_room(out: Outcome) -> Iterator[str]:
    """Unless its start would break another rule."""
    room = out.room
    for ask, jobs in out.ready_by_ask.items():
        for job in jobs if room.might_fit(ask) else ():
            usable = out.open_to(job)
            if room.fits(job, usable) and room.within_caps(job):
                yield f"{job.id} waits, though it fits the free GPUs"
    yield from left_short(out)
