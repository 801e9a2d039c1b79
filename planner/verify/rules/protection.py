"""The rule `protection`: protected jobs stay, only movable jobs move, and a start gets the window that it earns."""

from __future__ import annotations

from collections.abc import Iterator

from gpuplan.models.words import clock
from gpuplan.planner.verify.outcome import Outcome


def protection(out: Outcome) -> Iterator[str]:
    """A broken gang has none."""
    for job, victim in out.victims.items():
        if job.protected and not job.broken:
            yield f"{job.id} is preempted, though protected until {clock(job.until, out.now)}"
        if victim.requeue != job.given.resumable:
            yield f"{job.id} has requeue {victim.requeue}, but resumable {job.given.resumable}"
    for job in out.moves:
        pinned = job.broken or (job.protected and not out.policy.migrate_protected)
        if pinned or not (job.given.migratable and job.given.resumable):
            yield f"{job.id} moves, but is not migratable, not resumable, broken or protected"
        elif job in out.cluster.resizable or any(out.cluster.nodes.states[node] == "down" for node in job.home):
            yield f"{job.id} is elastic, and moves though it has lost an instance or need not leave a draining node"
        elif out.cluster.shares_in_overbooking(job):
            yield f"{job.id} moves, but shares in overbooking a node"
    for job, start in out.starts.items():
        if not job.core and abs(start.protected_until.timestamp() - out.until(job)) > 1:
            yield f"{job.id} should be protected until {clock(out.until(job), out.now)}"
