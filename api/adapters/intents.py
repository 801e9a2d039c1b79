"""Turn a plan into marks, leaving out whatever the cluster has overtaken since it was read."""

from __future__ import annotations

import logging
from collections import defaultdict
from collections.abc import Mapping, Sequence, Set

from gpuplan.api.adapters.cluster import Observation
from gpuplan.api.adapters.marks import Mark, with_mark
from gpuplan.models.schema import Job, Node, Plan, Resize, Start
from gpuplan.planner.carry.handover import Handover

log = logging.getLogger(__name__)

STAND_IN = "@moving"
"""Ends the name under which the planner sees what a moving job still holds on its old nodes."""


def intents(
    plan: Plan, planned: Observation, seen: Observation, not_arrived: Set[str] = frozenset()
) -> dict[str, Mark]:
    """The marks of the steps of a plan made from `planned` that still hold for `seen`.

    A victim that has `not_arrived` has no run to stop. A resize has the phase `running`, and is never stored.
    """
    marks = _arrivals(plan, planned) | {
        victim.job: _leaving(planned, victim.job).but(
            reason=victim.reason, message=victim.message, requeue=victim.requeue, stop_at=victim.stop_at
        )
        for victim in plan.preempt
        if victim.job not in not_arrived
    }
    if not marks:
        return marks
    changed = changed_nodes(planned, seen)
    stale = set()
    for job_id, mark in marks.items():
        if job_id not in seen.by_id or seen.by_id[job_id] != planned.by_id.get(job_id):
            stale.add(job_id)
        elif touched := changed.intersection(mark.nodes):
            log.info("the plan for %s is stale, and is dropped: %s has changed", job_id, min(touched))
            stale.add(job_id)
    return without(marks, stale, seen)


def without(marks: Mapping[str, Mark], dropped: set[str], seen: Observation) -> dict[str, Mark]:
    """Leave out some steps, the starts that need them, and the victims that then make room for nobody."""
    holding = {job.id for job in (*seen.jobs, *seen.foreign) if job.run and not job.run.stopping}
    dropped = set(dropped)
    while stuck := {i for i, mark in marks.items() if i not in dropped and dropped & holding & set(mark.after)}:
        log.info("not started, because the room would not be freed: %s", ", ".join(sorted(stuck)))
        dropped |= stuck
    kept = {job_id: mark for job_id, mark in marks.items() if job_id not in dropped}
    if not any(marks[job_id].nodes for job_id in dropped):
        return kept
    needed = {other for mark in kept.values() for other in mark.after}
    return {job_id: mark for job_id, mark in kept.items() if mark.reason != "reclaimed" or job_id in needed}


def _arrivals(plan: Plan, planned: Observation) -> dict[str, Mark]:
    handover = Handover(plan)
    marks = {
        start.job: planned.mark(start.job).afresh(
            phase="starting",
            reason="starting",
            message=f"Starts once {', '.join(_names(start.after))} exit." if start.after else "",
            expected_start=handover.put_off.get(start.job),
            start_by=claim.start_by if (claim := handover.claim(start)) else None,
            since=plan.now,
            nodes=tuple(start.nodes),
            sizes=_sizes(planned, start),
            after=_names(start.after),
            protected_until=start.protected_until,
        )
        for start in plan.start
    }
    for move in plan.migrate:
        marks[move.job] = _leaving(planned, move.job).but(
            reason="moving",
            message="Moves to other nodes.",
            moving=True,
            nodes=tuple(move.nodes),
            after=_names(move.after),
            stop_at=move.stop_at,
        )
    for resize in plan.resize:
        marks[resize.job] = _leaving(planned, resize.job).but(
            phase="running",
            reason=resize.reason,
            message=resize.message,
            nodes=tuple(resize.nodes),
            sizes=_sizes(planned, resize),
            after=_names(resize.after),
        )
    return marks


def _sizes(planned: Observation, step: Start | Resize) -> tuple[int, ...]:
    job = planned.by_id.get(step.job)
    return tuple(job.sizes(step)) if job and job.roles and len(step.nodes) < job.instance_count else ()


def _names(after: Sequence[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(name.removesuffix(STAND_IN) for name in after))


def _leaving(planned: Observation, job_id: str) -> Mark:
    old, job = planned.mark(job_id), planned.by_id.get(job_id)
    run = with_mark(job, old, planned.now).run if job else None
    return Mark(
        phase="stopping",
        # The cluster's clock may be ahead of ours, and the mark must still be known as this run's.
        since=max(planned.now, run.started_at) if run else planned.now,
        protected_until=run.protected_until if run else None,
        notified_at=run.notified_at if run else None,
        queued_at=planned.now,
        failures=old.failures if old.not_before else 0,
    )


def changed_nodes(planned: Observation, seen: Observation) -> set[str]:
    """Nodes that may have less to offer than the plan thought: altered, or holding work that no plan put there."""
    if seen.nodes is planned.nodes and seen.jobs is planned.jobs:
        return set()
    now = {node.id: node for node in seen.nodes}
    changed = {node.id for node in planned.nodes if node.id not in now or _offers_less(now[node.id], node)}
    before = _tenants([*planned.jobs, *planned.foreign])
    unplanned = [job for job in seen.jobs if seen.mark(job.id).phase not in ("starting", "running")]
    return changed | {node for node, jobs in _tenants([*unplanned, *seen.foreign]).items() if jobs - before[node]}


def _offers_less(now: Node, before: Node) -> bool:
    """Labels come and go with the jobs that select them, and a job's own change is noticed by itself."""
    if any(getattr(now, name) != getattr(before, name) for name in ("state", "gpus", "gpu_type", "domain")):
        return True
    if any(window not in before.maintenance for window in now.maintenance):
        return True
    if any(now.resources[name] < had for name, had in before.resources.items() if name in now.resources):
        return True
    amounts = (now.cpus, before.cpus), (now.memory_gib, before.memory_gib)
    return any(left is not None and (had is None or left < had) for left, had in amounts)


def _tenants(jobs: Sequence[Job]) -> defaultdict[str, set[str]]:
    tenants = defaultdict(set)
    for job in jobs:
        for node in job.run.nodes if job.run else ():
            tenants[node].add(job.id)
    return tenants
