"""The work that a stop undoes, and the moments at which that is none."""

from __future__ import annotations

import math
from typing import NamedTuple

from gpuplan.models import schema

LONGEST_WAIT = 3600.0
"""How much later than it could a job may start, so that its victims can save their work."""
_HAIR = 1e-3
"""A date is rounded to the microsecond, and must not then fall just short of its checkpoint."""


class Saves(NamedTuple):
    """When a run saves its work."""

    since: float
    """Its last known checkpoint, or else when it got going."""
    every: float | None

    def unsaved(self, at: float) -> float:
        """The seconds of work that a stop at this time undoes."""
        ran = max(0.0, at - self.since)
        return max(0.0, (ran + _HAIR) % self.every - _HAIR) if self.every else ran

    def next_from(self, at: float) -> float:
        """The first time from then on at which nothing is unsaved."""
        if not (unsaved := self.unsaved(at)):
            return at
        return round(at - unsaved + self.every, 6) if self.every else math.inf


def saves_of(job: schema.Job, policy: schema.Policy) -> Saves | None:
    """None for a job that does not run, or that is resumable and says nothing of its checkpoints."""
    run, every = job.run, job.checkpoint_every or policy.checkpoint_every
    if run is None or (job.resumable and not (every or run.checkpointed_at)):
        return None
    started = run.started_at.timestamp()
    if not job.resumable:
        return Saves(started, None)
    if run.checkpointed_at and run.checkpointed_at > run.started_at:
        return Saves(run.checkpointed_at.timestamp(), every)
    return Saves(started + (job.restart_cost if every and job.restarts else 0.0), every)
