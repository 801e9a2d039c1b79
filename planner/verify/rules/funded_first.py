"""The rule `funded_first`: no funded job waits that would fit with the unprotected unfunded work gone."""

from __future__ import annotations

from collections.abc import Iterator

from gpuplan.planner.verify.cluster import Job
from gpuplan.planner.verify.outcome import Outcome, Room
from gpuplan.planner.verify.rules.sif import could_start_within_bound


def funded_first(out: Outcome) -> Iterator[str]:
    rooms: dict[tuple[bool, bool], Room] = {}
    for job in out.waits:
        if job in out.funded and job.ready:
            case = job.preempts, job.leaf is not None and job.leaf.at_the_line
            if case not in rooms:
                rooms[case] = out.room_beside(lambda other, job=job: not gives_way(out, other, job, job))  # type: ignore[misc]
            room = rooms[case]
            if (
                job.gpus <= room.idle_gpus
                and room.fits(job, usable := out.open_to(job, displacing=True))
                and room.within_caps(job)
                and could_start_within_bound(out, job, room.left, usable)
            ):
                yield f"{job.id} is funded and waits, though only unfunded work is in its way"


def gives_way(out: Outcome, other: Job, funded: Job, taker: Job | None = None) -> bool:
    """Between two leaves that are both at the line, running work stays."""
    if other in out.funded or out.is_pinned(other, taker):
        return False
    both_at_the_line = other.leaf and other.leaf.at_the_line and funded.leaf and funded.leaf.at_the_line
    return not (other.home and not other.spare and both_at_the_line)
