"""Turn a plan into marks, leaving out whatever the cluster has overtaken since it was read."""

from __future__ import annotations

import logging
from collections import defaultdict
from collections.abc import Mapping, Sequence

from gpuplan.api.adapters.cluster import Observation
from gpuplan.api.adapters.marks import Mark, with_mark
from gpuplan.models.schema import Job, Node, Plan

log = logging.getLogger(__name__)

# Each rewrite is a call to the cluster, and messages hold counts that change all the time.
REASONS_PER_EPOCH = 300
MESSAGES_PER_EPOCH = 50


def intents(plan: Plan, planned: Observation, seen: Observation) -> dict[str, Mark]:
    """The starting and stopping marks of a plan made from `planned` that still hold for `seen`."""
    marks = _arrivals(plan, planned) | {
        victim.job: _leaving(planned, victim.job).but(
            reason=victim.reason, message=victim.message, requeue=victim.requeue
        )
        for victim in plan.preempt
    }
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


def explanations(plan: Plan, seen: Observation) -> dict[str, Mark]:
    """The marks of waiting jobs that differ from those stored."""
    marks = {}
    for job_id, why in seen.unplannable.items():
        old = seen.mark(job_id)
        pause = old.not_before if old.phase == "waiting" else None
        marks[job_id] = Mark(reason="unplannable", message=why, failures=old.failures, not_before=pause)
    for wait in plan.wait:
        old = seen.mark(wait.job)
        job = seen.by_id.get(wait.job)
        if job is None or job.run is not None:
            continue
        mark = Mark(reason=wait.reason, message=wait.message, failures=old.failures)
        if old.phase == "waiting" and old.not_before and old.not_before > seen.now:
            mark = mark.but(reason=old.reason, message=old.message, not_before=old.not_before)
        if wait.reservation:
            mark = mark.but(start_by=wait.reservation.start_by, nodes=tuple(wait.reservation.nodes))
        marks[wait.job] = mark
    return _rationed({job_id: mark for job_id, mark in marks.items() if not _same(mark, seen.mark(job_id))}, seen)


def _rationed(changed: Mapping[str, Mark], seen: Observation) -> dict[str, Mark]:
    """Every change of substance, and some of those in words alone. Which ones turns with the clock."""
    substance, reasons, messages = [], [], []
    for job_id in sorted(changed, key=lambda job_id: hash((job_id, seen.now))):
        new, old = changed[job_id], seen.mark(job_id)
        if _same(new, old.but(message=new.message)):
            messages.append(job_id)
        elif _same(new, old.but(message=new.message, reason=new.reason)):
            reasons.append(job_id)
        else:
            substance.append(job_id)
    chosen = *substance, *reasons[:REASONS_PER_EPOCH], *messages[:MESSAGES_PER_EPOCH]
    return {job_id: changed[job_id] for job_id in chosen}


def _same(one: Mark, other: Mark) -> bool:
    return vars(one) == vars(other)


def _arrivals(plan: Plan, planned: Observation) -> dict[str, Mark]:
    marks = {
        start.job: Mark(
            phase="starting",
            reason="starting",
            message=f"Starts once {', '.join(start.after)} exit." if start.after else "",
            since=plan.now,
            nodes=tuple(start.nodes),
            after=tuple(start.after),
            protected_until=start.protected_until,
            failures=planned.mark(start.job).failures,
        )
        for start in plan.start
    }
    for move in plan.migrate:
        marks[move.job] = _leaving(planned, move.job).but(
            reason="moving",
            message="Moves to other nodes.",
            moving=True,
            nodes=tuple(move.nodes),
            after=tuple(move.after),
        )
    return marks


def _leaving(planned: Observation, job_id: str) -> Mark:
    old, job = planned.mark(job_id), planned.by_id.get(job_id)
    run = with_mark(job, old, planned.now).run if job else None
    return Mark(
        phase="stopping",
        # The cluster's clock may be ahead of ours, and the mark must still be known as this run's.
        since=max(planned.now, run.started_at) if run else planned.now,
        protected_until=run.protected_until if run else None,
        failures=old.failures if old.not_before else 0,
    )


def changed_nodes(planned: Observation, seen: Observation) -> set[str]:
    """Nodes that may have less to offer than the plan thought: altered, or holding work that no plan put there."""
    now = {node.id: node for node in seen.nodes}
    changed = {node.id for node in planned.nodes if node.id not in now or _offers_less(now[node.id], node)}
    before = _tenants([*planned.jobs, *planned.foreign])
    unplanned = [job for job in seen.jobs if seen.mark(job.id).phase not in ("starting", "running")]
    return changed | {node for node, jobs in _tenants([*unplanned, *seen.foreign]).items() if jobs - before[node]}


def _offers_less(now: Node, before: Node) -> bool:
    """Labels come and go with the jobs that select them, and a job's own change is noticed by itself."""
    if any(getattr(now, name) != getattr(before, name) for name in ("state", "gpus", "gpu_type", "domain")):
        return True
    amounts = (now.cpus, before.cpus), (now.memory_gib, before.memory_gib)
    return any(left is not None and (had is None or left < had) for left, had in amounts)


def _tenants(jobs: Sequence[Job]) -> defaultdict[str, set[str]]:
    tenants = defaultdict(set)
    for job in jobs:
        for node in job.run.nodes if job.run else ():
            tenants[node].add(job.id)
    return tenants
