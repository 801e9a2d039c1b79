"""The rule `no_idle_room`: no waiting job fits the room that is left free."""

from __future__ import annotations

from collections.abc import Iterator

from gpuplan.planner.verify.outcome import Outcome
from gpuplan.planner.verify.rules.sif import could_start_within_bound


def no_idle_room(out: Outcome) -> Iterator[str]:
    room = out.room
    for job in out.waits:
        if (
            job.gpus <= room.idle_gpus
            and job.ready
            and room.fits(job, usable := out.open_to(job))
            and room.within_caps(job)
            and could_start_within_bound(out, job, room.left, usable)
        ):
            yield f"{job.id} waits, though it fits the free GPUs"
