"""One reading of the cluster: its gangs, what the records say of them, and the room that is left."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta
from functools import cached_property, partial

from gpuplan.api.adapters.k8s.devices import Devices
from gpuplan.api.adapters.k8s.objects.fields import MALFORMED, fault
from gpuplan.api.adapters.k8s.objects.listing import Objects
from gpuplan.api.adapters.k8s.objects.memo import Memo
from gpuplan.api.adapters.k8s.objects.pod import Pod
from gpuplan.api.adapters.k8s.objects.scope import Scope
from gpuplan.api.adapters.k8s.read.records import Record
from gpuplan.api.adapters.k8s.translate import gangs, nodes
from gpuplan.api.adapters.k8s.translate.disruption import DisruptionBudgets
from gpuplan.api.adapters.k8s.translate.gangs import Gang
from gpuplan.api.adapters.k8s.translate.room import NodeRoom
from gpuplan.api.adapters.k8s.workloads import find_groups, priority, volcano
from gpuplan.api.adapters.k8s.workloads.parts import Group, Lookup, Needs, Part, grouped
from gpuplan.api.adapters.marks import Mark

CLAIM = "gpuplan/start"
"""Put on a pod when it is started: which start of its job that was."""

# A pod still there this long after its grace period is stuck, and no plan may count on its GPUs.
_STUCK = timedelta(minutes=5)
# kube-scheduler waits 600 s for a volume.
BINDING_PATIENCE = timedelta(minutes=11)
# A leader may have to load a model before its workers are created.
LEADER_PATIENCE = timedelta(minutes=30)
_USUAL_BINDING = timedelta(seconds=5)


class Reading:
    """`tenants` gives the node of every pod that holds room, or has some set aside for it."""

    def __init__(self, objects: Objects, scope: Scope, now: datetime, stored: Mapping[str, Record], memo: Memo) -> None:
        self.now, self.scope, self.memo = now, scope, memo
        self.devices = Devices(_with_tiers(objects), memo, extended=scope.gates)
        self.objects = self.devices.objects
        self.states = {node.name: nodes.state(node, now) for node in self.objects.nodes}
        self.disruption = DisruptionBudgets(self.objects.disruption_budgets)
        found = self._gangs(stored)
        found += self._fillers(found)
        self.records = _records_in_force(found, stored)
        self.gangs = {gang.id: self._with_seats(gang) for gang in found}
        self.tenants = {pod: pod.node for pod in self.objects.pods if pod.node and pod.holds_room}
        waiting = (pod for pod in self.objects.pods if pod.nominated and pod.pending)
        self.tenants |= {pod: pod.nominated for pod in waiting if pod.nominated and not scope.manages(pod)}
        self.tenants |= {pod: node for gang in self.gangs.values() for pod, node in gang.seats.items()}

    @cached_property
    def room(self) -> NodeRoom:
        """Starts take their room here as they are made."""
        return NodeRoom(self.objects, self.now, self.tenants)

    def mark(self, job_id: str) -> Mark:
        """The job's stored mark, or a blank one."""
        return record.mark if (record := self.records.get(job_id)) else _BLANK

    def claimed(self, gang: Gang) -> list[Pod]:
        """The pods that the gang's latest start has bound or released, or all those of a run that was adopted."""
        record = self.records.get(gang.id)
        if record and record.started_at and not record.claim:
            return [pod for pod in gang.pods if pod.node]
        claim = record.claim if record else None
        return [pod for pod in gang.pods if pod.node and claim and pod.annotations.get(CLAIM) == claim]

    def half_started(self, gang: Gang) -> bool:
        """Whether a start is under way: some pods have no node yet, or kube-scheduler has yet to bind them."""
        record = self.records.get(gang.id)
        if record is None or record.mark.phase != "starting":
            return False
        unbound = any(pod.running and not (pod.bound or self._may_be_slow(gang, pod)) for pod in self.claimed(gang))
        return unbound or (bool(gang.seats) and not record.leader_first)

    def broken(self, gang: Gang) -> bool:
        """After a stop has been announced, a pod that has vanished was evicted."""
        record = self.records.get(gang.id)
        if not gang.short or (record and record.mark.phase == "stopping"):
            return gang.short
        return (gang.broken or bool(record and record.broken)) and not (gang.replaces_lost or self.runs_on(gang))

    def runs_on(self, gang: Gang) -> bool:
        """Whether the gang stays although it is short: it is of use, or may not be stopped."""
        if not any(pod.running and self.states.get(pod.node or "", "down") != "down" for pod in gang.holders):
            return False
        return gang.group.needs.runs_on or self.is_spared(gang) or self.disruption.forbid(gang.running)

    def is_spared(self, gang: Gang) -> bool:
        """Whether a stop or a resize of its run has just been refused."""
        return self._spares(self.mark(gang.id))

    def priority(self, gang: Gang) -> int:
        """That of its PodGroup or workload, or else of its pods."""
        stated = priority.stated(gang.group.workloads, self.objects.named)
        return max(pod.priority for pod in gang.holders or gang.pods) if stated is None else stated

    def started_at(self, gang: Gang) -> datetime:
        """Of the gang's present run."""
        if (record := self.records.get(gang.id)) and record.started_at:
            return record.started_at
        return min(filter(None, (pod.started_at for pod in gang.holders or gang.running)), default=self.now)

    def submitted_at(self, gang: Gang) -> datetime | None:
        """An evicted gang keeps its age, though its pods are new."""
        if (record := self.records.get(gang.id)) and record.submitted_at:
            return record.submitted_at
        return min(filter(None, (pod.created_at for pod in gang.pods if not pod.finished)), default=None)

    def planned_seats(self, gang: Gang) -> dict[Pod, str]:
        """The nodes that the gang's latest start has for those of its pods that have none yet."""
        record, claimed = self.records[gang.id], self.claimed(gang)
        if not record.seats:
            # Release 0.1 kept only the nodes of the pods with GPUs.
            workers = [pod for pod in gang.pending if pod.accelerated]
            return _left_over(workers, record.mark.nodes, [pod for pod in claimed if pod.accelerated])
        placed = grouped(claimed, controller_of)
        seats: dict[Pod, str] = {}
        chosen = [pod for pod in gang.unplaced if pod.name not in record.left_out]
        for controller, pods in grouped(chosen, controller_of).items():
            seats |= _left_over(pods, record.seats.get(controller, ()), placed.get(controller, []))
        return seats

    def _gangs(self, stored: Mapping[str, Record]) -> list[Gang]:
        managed = dict.fromkeys(filter(self._is_managed, self.objects.pods))
        others = [pod for pod in self.objects.pods if pod not in managed and pod.live]
        in_transit = {job_id for job_id, record in stored.items() if record.mark.phase in ("starting", "stopping")}

        def split(group: Group) -> list[Gang]:
            own, moving = tuple(pod for pod in group.pods if pod in managed), group.id in in_transit
            spared = group.id in stored and self._spares(stored[group.id].mark)
            return self.memo.get((group, own, moving, spared), lambda: list(gangs.split(group, own, moving, spared)))

        groups = find_groups(list(managed), others, Lookup(self.devices), self.memo)
        return _one_for_each_id([gang for group in groups for gang in split(group)])

    def _fillers(self, found: list[Gang]) -> list[Gang]:
        """Pods with no GPU, on GPU nodes, that kube-scheduler would preempt for the waiting jobs if it saw those."""
        waiting = [pod.priority for gang in found for pod in gang.pending if pod.accelerated and pod.preempts]
        if not waiting:
            return []
        below = min(max(min(waiting), 0), max(waiting))
        lower = [pod for pod in self.objects.pods if pod.priority < below and pod.bound and pod.holds_room]
        with_gpus = {node.name for node in self.objects.nodes if node.accelerated} if lower else set()
        members = {pod for gang in found for pod in gang.group.pods} if lower else set()
        lower = [pod for pod in lower if pod.node in with_gpus and not (pod.accelerated or pod.stays or pod in members)]
        return [self.memo.get(("filler", pod), partial(_filler, pod)) for pod in lower]

    def _spares(self, mark: Mark) -> bool:
        return mark.phase == "running" and mark.not_before is not None and mark.not_before > self.now

    def _may_be_slow(self, gang: Gang, pod: Pod) -> bool:
        """A released pod that counts as running: it waits for its volume, or would not come back from a take-back."""
        volumes = (self.objects.volumes.get((pod.namespace, claim)) for claim in pod.volume_claims)
        patient = not gang.comes_back or (pod.awaits_scheduler and any(each and not each.bound for each in volumes))
        return patient and self.now - (pod.started_at or self.now) > _USUAL_BINDING

    def _is_managed(self, pod: Pod) -> bool:
        if not self.scope.manages(pod):
            return False
        if self.objects.saved or pod.gone_by is None or not pod.holds_room:
            return True
        # No kubelet will ever confirm the end of a pod on a dead node, and its gang must be able to start again.
        dead = self.states.get(pod.node or "", "down") == "down"
        return self.now < pod.gone_by + (timedelta() if dead else _STUCK)

    def _with_seats(self, gang: Gang) -> Gang:
        """Seats are kept for as long as a pod of their start runs."""
        record = self.records.get(gang.id)
        if not (record and gang.unplaced and (record.seats or record.mark.phase == "starting")):
            return gang
        if gang.replaces_lost and record.started_at and self.now - record.started_at > LEADER_PATIENCE:
            return gang
        return replace(gang, seats=self.planned_seats(gang)) if any(p.running for p in self.claimed(gang)) else gang


_BLANK = Mark()


def _filler(pod: Pod) -> Gang:
    return Gang(pod.id, [pod], Group(pod.id, [pod], Needs(Part("", [pod], least=1))), filler=True)


def controller_of(pod: Pod) -> str:
    """What seats are kept by, as a pod that does not exist yet has no name."""
    return pod.owner.name if pod.owner else ""


def _left_over(pods: list[Pod], planned: tuple[str, ...], placed: list[Pod]) -> dict[Pod, str]:
    free = list(planned)
    for pod in placed:
        with suppress(ValueError):
            free.remove(pod.node or "")
    return dict(zip(pods, free, strict=False))


def _with_tiers(objects: Objects) -> Objects:
    if not objects.hyper_nodes:
        return objects
    try:
        return replace(objects, nodes=volcano.with_tiers(objects.nodes, objects.hyper_nodes))
    except MALFORMED as error:
        warning = f"the HyperNodes are ignored, as one cannot be read: {fault(error)}"
        return replace(objects, hyper_nodes=[], warnings=[*objects.warnings, warning])


def _one_for_each_id(found: list[Gang]) -> list[Gang]:
    """Pods that were started as one job stay one, though they are now read as members of different groups."""
    by_id: dict[str, Gang] = {}
    for gang in found:
        earlier = by_id.get(gang.id)
        by_id[gang.id] = replace(earlier, pods=[*earlier.pods, *gang.pods]) if earlier else gang
    return list(by_id.values())


def _records_in_force(found: list[Gang], stored: Mapping[str, Record]) -> dict[str, Record]:
    """A lone pod's replacement has a new name, and takes over the back-off of its owner's last failure."""
    failures = sorted(
        (record for record in stored.values() if record.mark.reason == "launch_failed" and "/pod/" in record.job),
        key=lambda record: record.mark.not_before or record.written_at,
    )
    last_failure = {record.owners: record for record in failures}
    records = {}
    for gang in found:
        if (record := stored.get(gang.id)) and not gang.owners.isdisjoint(record.owners):
            records[gang.id] = record
        elif gang.pending and (failure := last_failure.get(tuple(gang.owners))):
            records[gang.id] = failure.model_copy(update={"job": gang.id, "claim": ""})
    return records
