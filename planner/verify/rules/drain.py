"""The rule `drain`: broken gangs leave at once, and jobs on draining nodes once they are unprotected."""

from __future__ import annotations

from collections.abc import Iterator

from gpuplan.planner.verify.outcome import Outcome


def drain(out: Outcome) -> Iterator[str]:
    """Each victim bears its true reason, too."""
    for job, victim in out.victims.items():
        reason = "broken_gang" if job.broken else "drain" if job.draining else "reclaimed"
        if victim.reason != reason:
            yield f"{job.id} is preempted as {victim.reason}, which should be {reason}"
    for job in out.cluster.running:
        if (job.broken or job.draining) and job in out.placed:
            if job.broken:
                yield f"{job.id} has lost an instance, and must be preempted"
            elif not job.protected and job not in out.moves:
                yield f"{job.id} is unprotected on a draining node, and must leave"
