"""The rule `gang`: a job starts and moves whole."""

from __future__ import annotations

from collections.abc import Iterator

from gpuplan.planner.verify.outcome import Outcome


def gang(out: Outcome) -> Iterator[str]:
    yield from (message for rule, message in out.shape_faults if rule == "gang")
    for job in out.moves:
        if len(out.placed[job]) == len(job.home) and not out.gained(job):
            yield f"{job.id} moves to where it is"
