"""The rule `gang`: a job starts and moves whole."""

from __future__ import annotations

from collections.abc import Iterator

from gpuplan.planner.verify.outcome import Outcome


def gang(out: Outcome) -> Iterator[str]:
    """A list with too few or too many nodes is found earlier, as `misnamed`. What is left is a move that is none."""
    for job in out.moves:
        if not out.gained(job):
            yield f"{job.id} moves to where it is"
