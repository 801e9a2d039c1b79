"""The rule `drain`: broken gangs leave at once, and jobs on draining nodes once they are unprotected."""

from __future__ import annotations

from collections.abc import Iterator

from gpuplan.planner.verify.outcome import Outcome
from gpuplan.planner.verify.rules.resize import left_broken
from gpuplan.planner.verify.shapes import flaws


def drain(out: Outcome) -> Iterator[str]:
    """Each victim bears its true reason, and a protected gang that is broken keeps its room."""
    yield from _first_claims(out)
    yield from left_broken(out)
    for job, victim in out.victims.items():
        reason = "broken_gang" if job.broken else "drain" if job.draining else "reclaimed"
        if victim.reason != reason and not job.core:
            yield f"{job.id} is preempted as {victim.reason}, which should be {reason}"
    for job in out.cluster.running:
        if (job.broken or job.draining) and job in out.placed:
            if job.broken:
                yield f"{job.id} has lost an instance, and must be preempted"
            elif not job.protected and job not in out.moves:
                yield f"{job.id} is unprotected on a draining node, and must leave"


def _first_claims(out: Outcome) -> Iterator[str]:
    """Only what is due may arrive there, and the nodes that it is promised must hold it."""
    nodes, due = out.cluster.nodes, {job for job, date in out.dated.items() if date.start_by <= out.now}
    for job, kept in out.first_claims.items():
        ask = (job.whole or job.ask).least
        takers = (out.arrivals.keys() & out.jobs_on(kept)) - due - out.replacements
        if takers and out.cluster.empty.fits(ask, nodes.up):
            yield f"{min(taker.id for taker in takers)} takes room that is kept for the broken gang {job.id}"
        date = out.victims[job].reservation if job in out.victims else None
        if date and (any(flaws(nodes, ask, promised := kept[len(job.home) :])) or not nodes.up.holds(promised)):
            yield f"the nodes promised to {job.id} would not hold it"
