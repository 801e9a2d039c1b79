"""One reading of the cluster, as the loop's Observation."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import cached_property
from typing import Any

from gpuplan.api.adapters.cluster import FAR_OFF, Observation
from gpuplan.api.adapters.k8s import demands, nodes
from gpuplan.api.adapters.k8s.eligibility import Eligibility
from gpuplan.api.adapters.k8s.gangs import Gang, find_gangs
from gpuplan.api.adapters.k8s.groups import Unplannable
from gpuplan.api.adapters.k8s.objects import MALFORMED, Objects, Pod, fault
from gpuplan.api.adapters.k8s.records import Record
from gpuplan.api.adapters.k8s.resources import GIB, ONE
from gpuplan.api.adapters.k8s.room import Room
from gpuplan.api.adapters.marks import Mark
from gpuplan.models.schema import Budget, Job, Node, Run, limits

CLAIM = "gpuplan/start"
"""Put on a pod when it is bound: which start of its job bound it."""

# A pod still there this long after its grace period is stuck, and no plan may count on its GPUs.
_STUCK = timedelta(minutes=5)


@dataclass(frozen=True)
class Scope:
    """Which pods are the adapter's, and the `min_runtime` of those that set none."""

    scheduler: str = "gpuplan"
    min_runtime: float = 0.0


class Reading:
    def __init__(self, objects: Objects, scope: Scope, now: datetime, stored: Mapping[str, Record]) -> None:
        self.objects, self.now, self._scope = objects, now, scope
        self._states = {node.name: nodes.state(node, now) for node in objects.nodes}
        self._gpu_nodes = [node for node in objects.nodes if node.has_gpus]
        self.tenants = [pod for pod in objects.pods if pod.holds_room]
        self.gangs = find_gangs(filter(self._is_managed, objects.pods), objects)
        self.records = _records_in_force(self.gangs, stored)
        self._managed = {pod for gang in self.gangs.values() for pod in gang.holders}
        self.room = Room(objects, now, self.tenants)

    @cached_property
    def observation(self) -> Observation:
        bare = Room(self.objects, self.now, (pod for pod in self.tenants if pod not in self._managed))
        eligibility = Eligibility(self._gpu_nodes, self.room, bare)
        jobs: list[Job] = []
        unplannable = {}
        for gang in sorted(self.gangs.values(), key=lambda gang: gang.id):
            try:
                jobs += filter(None, [self._job(gang, eligibility)])
            except MALFORMED as error:
                unplannable[gang.id] = fault(error)
        half_bound = frozenset(gang.id for gang in self.gangs.values() if self.half_bound(gang))
        return Observation(
            now=self.now,
            nodes=self._nodes(eligibility),
            jobs=jobs,
            foreign=[self._foreign(pod) for pod in self.tenants if self._is_foreign(pod)],
            marks={job_id: record.mark for job_id, record in self.records.items()},
            launching=half_bound,
            half_started=half_bound,
            unplannable=unplannable,
            warnings=self._warnings(),
        )

    def mark(self, job_id: str) -> Mark:
        return record.mark if (record := self.records.get(job_id)) else Mark()

    def claimed(self, gang: Gang) -> list[Pod]:
        """The pods that the gang's latest start has bound."""
        claim = record.claim if (record := self.records.get(gang.id)) else None
        return [pod for pod in gang.pods if pod.node and claim and pod.annotations.get(CLAIM) == claim]

    def half_bound(self, gang: Gang) -> bool:
        """Helpers are bound first, so a start is complete with its last GPU pod."""
        if (mark := self.mark(gang.id)).phase != "starting" or not any(pod.gpus for pod in gang.pending):
            return False
        claimed = self.claimed(gang)
        return any(pod.running for pod in claimed) and sum(pod.gpus > 0 for pod in claimed) < len(mark.nodes)

    def broken(self, gang: Gang) -> bool:
        """After a stop has been announced, a pod that has vanished was evicted."""
        record = self.records.get(gang.id)
        return gang.broken or bool(gang.short and record and (record.broken or record.mark.phase == "stopping"))

    def started_at(self, gang: Gang) -> datetime:
        if (record := self.records.get(gang.id)) and record.started_at:
            return record.started_at
        return min(filter(None, (pod.started_at for pod in gang.holders)), default=self.now)

    def submitted_at(self, gang: Gang) -> datetime | None:
        """An evicted gang keeps its age, though its pods are new."""
        if (record := self.records.get(gang.id)) and record.submitted_at:
            return record.submitted_at
        return min(filter(None, (pod.created_at for pod in gang.pods if not pod.finished)), default=None)

    def _is_managed(self, pod: Pod) -> bool:
        if pod.scheduler != self._scope.scheduler:
            return False
        if self.objects.saved or not pod.holds_room or pod.gone_by is None:
            return True
        # No kubelet will ever confirm the end of a pod on a dead node, and its gang must be able to start again.
        dead = self._states.get(pod.node or "", "down") == "down"
        return self.now < pod.gone_by + (timedelta() if dead else _STUCK)

    def _is_foreign(self, pod: Pod) -> bool:
        return bool(pod.gpus) and pod not in self._managed and self._states.get(pod.node or "", "down") != "down"

    def _job(self, gang: Gang, eligibility: Eligibility) -> Job | None:
        """None for a gang that is over, is held, or needs no GPU."""
        settings, faults = demands.settings(gang)
        if gang.holders:
            return self._running(gang, settings, eligibility)
        if gang.held or not gang.pending:
            return None
        mark = self.mark(gang.id)
        # Its pods are being replaced, and a new reason would overwrite the back-off or the move.
        if gang.missing and (mark.moving or (mark.not_before or self.now) > self.now):
            return None
        if why := gang.fault or "; ".join(faults):
            raise Unplannable(why)
        if gang.missing:
            raise Unplannable(f"only {gang.needs - gang.missing} of its {gang.needs} pods exist")
        if not gang.workers:
            demands.check_pods(gang.helpers, self.objects)
            if not any(self.room.best_for_helper(pod, ()) is None for pod in gang.helpers):
                return None
            raise Unplannable("it needs no GPU, and no node that it may use has room for it")
        placement = demands.placement(gang, self.objects, eligibility, "segment" in settings)
        return self._described(gang, gang.workers, settings | placement | {"instances": len(gang.workers)})

    def _running(self, gang: Gang, settings: dict[str, Any], eligibility: Eligibility) -> Job:
        """Whatever is wrong with its settings, a job that holds GPUs is charged and can be preempted."""
        holders, movable = gang.holders, settings.pop("migratable", False)
        stopping = not any(pod.running for pod in holders)
        instances = len(holders) + self.broken(gang)
        if self.half_bound(gang):
            instances = max(len(holders), len(gang.workers))
        # Only a gang that comes back under the same name can be moved.
        if movable and not stopping and gang.id != holders[0].id:
            with suppress(*MALFORMED):
                settings |= demands.placement(gang, self.objects, eligibility, "segment" in settings)
                settings["migratable"] = True
        segment = settings.get("segment")
        if isinstance(segment, int) and segment < instances and instances % segment:
            settings |= {"segment": None, "migratable": False}
        run = Run(started_at=self.started_at(gang), nodes=[pod.node or "" for pod in holders], stopping=stopping)
        return self._described(gang, holders, settings | {"instances": instances, "run": run})

    def _described(self, gang: Gang, workers: list[Pod], settings: dict[str, Any]) -> Job:
        record = self.records.get(gang.id)
        fields = {
            "id": gang.id,
            "budget": workers[0].namespace,
            "min_runtime": self._scope.min_runtime,
            "resumable": all(pod.owner for pod in workers),
            "priority": max(pod.priority for pod in workers),
            "submitted_at": self.submitted_at(gang),
            "restarts": max(0, record.runs - bool(record.started_at and gang.holders)) if record else 0,
        }
        return Job.model_validate(fields | demands.amounts(workers) | settings)

    def _foreign(self, pod: Pod) -> Job:
        run = Run(started_at=pod.started_at or self.now, nodes=[pod.node or ""], protected_until=FAR_OFF)
        return Job(id=pod.id if pod.id not in self.gangs else f"{pod.id}/stuck", run=run, **demands.amounts([pod]))

    def _nodes(self, eligibility: Eligibility) -> list[Node]:
        """A job has at least one GPU, so what other pods hold comes off the node."""
        room = Room(self.objects, self.now, (pod for pod in self.tenants if not pod.gpus))
        return [
            Node(
                id=node.name,
                gpus=min(node.gpus, limits.NODE_GPUS),
                gpu_type=nodes.gpu_type(node),
                domain=nodes.domain(node),
                state=self._states[node.name],
                cpus=_in_units(room.left(node, "cpu"), ONE),
                memory_gib=_in_units(room.left(node, "memory"), GIB),
                labels=eligibility.labels[node.name],
            )
            for node in self._gpu_nodes
        ]

    def _warnings(self) -> list[str]:
        sliced = [node.name for node in self.objects.nodes if not node.gpus and _has_mig(node.allocatable)]
        warnings = [*self.objects.warnings, *(f"{name} offers only MIG slices: it is left out" for name in sliced)]
        if not self._gpu_nodes:
            warnings.append("no node offers GPUs")
        if (
            self.objects.saved
            and not self.gangs
            and (names := {pod.scheduler for pod in self.objects.pods if pod.gpus})
        ):
            warnings.append(
                f"no pod names the scheduler {self._scope.scheduler}; "
                f"to plan those of {', '.join(sorted(names))}, pass --scheduler-name"
            )
        return warnings


def _in_units(amount: int | None, unit: int) -> float | None:
    return None if amount is None else min(amount / unit, limits.RESOURCE)


def _has_mig(allocatable: Mapping[str, int]) -> bool:
    return any(name.startswith("nvidia.com/mig-") for name in allocatable)


def _records_in_force(gangs: Mapping[str, Gang], stored: Mapping[str, Record]) -> dict[str, Record]:
    """A lone pod's replacement has a new name, and takes over the back-off of its owner's last failure."""
    failures = sorted(
        (record for record in stored.values() if record.mark.reason == "launch_failed" and "/pod/" in record.job),
        key=lambda record: record.mark.not_before or record.written_at,
    )
    last_failure = {record.owners: record for record in failures}
    records = {}
    for gang in gangs.values():
        if (record := stored.get(gang.id)) and gang.owners.intersection(record.owners):
            records[gang.id] = record
        elif gang.pending and (failure := last_failure.get(tuple(gang.owners))):
            records[gang.id] = failure.model_copy(update={"job": gang.id, "claim": ""})
    return records


def with_even_budgets(seen: Observation) -> Observation:
    """One equal budget for each namespace that has a job, so that a snapshot can be planned as it stands."""
    names = sorted({job.budget for job in seen.jobs if job.budget})
    return replace(seen, budgets=[Budget(id=name, share=1) for name in names])
