"""A pod."""

from __future__ import annotations

import sys
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import NamedTuple

from gpuplan.api.adapters.k8s.objects import gates, kinds
from gpuplan.api.adapters.k8s.objects.fields import (
    conditions_by_type,
    is_true,
    moment,
    name_of,
    reference,
    text,
    texts,
    written_time,
)
from gpuplan.api.adapters.k8s.objects.kinds import Json, Reference
from gpuplan.api.adapters.k8s.objects.resources import (
    GPUS,
    ONE,
    Amounts,
    is_slice,
    pod_requests,
)

DEFAULT_SCHEDULER = "default-scheduler"
_LAUNCH_FAULTS = {
    "ErrImagePull",
    "ImagePullBackOff",
    "ErrImageNeverPull",
    "InvalidImageName",
    "CreateContainerConfigError",
    "CreateContainerError",
}
_REJECTIONS = ("OutOf", "UnexpectedAdmissionError", "NodeAffinity", "NodePorts", "TopologyAffinityError")
_PLACEMENT_FIELDS = ("nodeSelector", "affinity", "tolerations", "topologySpreadConstraints")
JOB_FINALIZER = "batch.kubernetes.io/job-tracking"
"""While a pod has it, its Job counts its end as a success or a failure."""
_OUR_CONDITIONS = ("PodScheduled", "Ready")


class DeviceClaim(NamedTuple):
    """An entry of a pod's `resourceClaims`. A claim that is made from a template may not exist yet."""

    claim: Reference | None
    template: Reference | None


class NodeRule(NamedTuple):
    """A demand of a pod that only some nodes meet."""

    words: str
    nodes: frozenset[str]


@dataclass(frozen=True, eq=False)
class Pod:
    """A pod. `devices` adds its claims to `requests`, and fills in the fields that have defaults."""

    namespace: str
    name: str
    uid: str
    labels: dict[str, str]
    annotations: dict[str, str]
    owner: Reference | None
    owner_uid: str | None
    created_at: datetime | None
    gone_by: datetime | None
    grace: int
    """The seconds that it was given to exit, if it has been told to."""
    tracked: bool
    """Whether it has the `JOB_FINALIZER`."""
    scheduler: str
    node: str | None
    """Where it is bound, or where it was pinned when its gate was lifted."""
    bound: bool
    nominated: str | None
    """The node on which its scheduler is making room for it."""
    priority: int
    preempts: bool
    deadline: int | None
    gates: tuple[str, ...]
    requests: Amounts
    volume_claims: tuple[str, ...]
    device_claims: tuple[DeviceClaim, ...]
    placement: Json
    """Its own fields that choose nodes, without the adapter's pin."""
    native_group: Json | None
    """Its `schedulingGroup` or `workloadRef`."""
    phase: str
    conditions: dict[str, Json]
    started_at: datetime | None
    finished_at: datetime | None
    launch_fault: str | None
    node_rules: tuple[NodeRule, ...] = ()
    compute_domain: str | None = None
    """The claim or template through which it gets an IMEX channel."""
    borrowed_claims: tuple[str, ...] = ()
    """Claims that are not yet allocated, and that are counted on another pod that shares them."""
    device_fault: str | None = None
    """Why its claims cannot be counted."""

    @cached_property
    def id(self) -> str:
        """Its name as a job, when it is in no gang."""
        return f"{self.namespace}/pod/{self.name}"

    @property
    def path(self) -> str:
        """Its address at the API server."""
        return f"/api/v1/namespaces/{self.namespace}/pods/{self.name}"

    @cached_property
    def gpus(self) -> int:
        """Its whole GPUs."""
        return self.requests[GPUS] // ONE

    @cached_property
    def accelerated(self) -> bool:
        """Whether it may hold GPUs or slices of them, so that only a plan can start it."""
        return bool(self.gpus or self.device_fault or self.borrowed_claims or any(map(is_slice, self.requests)))

    @cached_property
    def template(self) -> str:
        """Equal among pods that ask for the same things."""
        rules = [rule.words for rule in self.node_rules]
        return sys.intern(repr((sorted(self.requests.items()), self.placement, self.volume_claims, rules)))

    @cached_property
    def finished(self) -> bool:
        """Whether its containers have ended for good."""
        return self.phase in ("Succeeded", "Failed")

    @cached_property
    def holds_room(self) -> bool:
        """Whether it counts against a node."""
        return self.node is not None and not self.finished

    @cached_property
    def running(self) -> bool:
        """Bound or released, and neither finished nor told to exit."""
        return self.holds_room and self.gone_by is None

    @cached_property
    def pending(self) -> bool:
        """Whether it still needs a node."""
        return self.node is None and not self.finished and self.gone_by is None

    @cached_property
    def live(self) -> bool:
        """Pending or running."""
        return not self.finished and self.gone_by is None

    @cached_property
    def gated(self) -> bool:
        """Whether it waits behind the adapter's gate."""
        return gates.GATE in self.gates

    @property
    def awaits_scheduler(self) -> bool:
        """Whether its gate is lifted, and kube-scheduler has neither bound it nor said why not."""
        untouched = self.conditions.get("PodScheduled", {}).get("reason", "SchedulingGated") == "SchedulingGated"
        return self.live and not (self.bound or self.gates) and untouched

    @property
    def stays(self) -> bool:
        """Whether it belongs to its node, as a daemon or a static pod does."""
        return self.owner is not None and self.owner.kind in ("DaemonSet", "Node")

    @property
    def serves(self) -> bool:
        """Whether a disruption budget counts it."""
        return (
            self.running and self.phase == "Running" and is_true(self.conditions.get("Ready", {}).get("status", True))
        )

    @property
    def held(self) -> bool:
        """Whether it waits behind somebody else's gate."""
        return any(gate != gates.GATE for gate in self.gates)

    def tag(self, *keys: str) -> str | None:
        """The first of these labels or annotations that is set. Projects differ in which of the two they use."""
        for key in keys:
            if value := self.labels.get(key) or self.annotations.get(key):
                return value
        return None


def parse_pod(item: Json) -> Pod:
    """Raises one of `MALFORMED` for a field of the wrong shape."""
    meta, spec, status = item["metadata"], item["spec"], item.get("status") or {}
    name, namespace = name_of(meta), sys.intern(str(meta.get("namespace") or "default"))
    labels, annotations = texts(meta.get("labels")), texts(meta.get("annotations"))
    owner = next((owner for owner in meta.get("ownerReferences") or [] if is_true(owner.get("controller"))), None)
    conditions = {kind: each for kind, each in conditions_by_type(status).items() if kind in _OUR_CONDITIONS}
    placement = {key: spec[key] for key in _PLACEMENT_FIELDS if spec.get(key)}
    gate_names = tuple(str(gate["name"]) for gate in spec.get("schedulingGates") or [])
    released = gates.RELEASED in labels and not gate_names
    pin, placement = gates.without_pin(placement) if released else (None, placement)
    if gate_names and annotations.get(gates.NODE):
        placement = gates.on_node(placement, annotations[gates.NODE])
    bound_to = str(spec["nodeName"]) if spec.get("nodeName") else None
    gone_by = moment(meta.get("deletionTimestamp"))
    scheduled_at = conditions.get("PodScheduled", {}).get("lastTransitionTime")
    started_at = moment(scheduled_at or status.get("startTime") or meta.get("creationTimestamp"))
    if pin and (released_at := written_time(annotations.get(gates.RELEASED_AT))):
        # Anybody may have written the annotation, but no pod is released after it is bound.
        started_at = min(released_at, started_at or released_at) if bound_to else released_at
    return Pod(
        namespace=namespace,
        name=name,
        uid=meta.get("uid") or f"{namespace}/{name}",
        labels=labels,
        annotations=annotations,
        owner=reference(owner, namespace, owner["name"]) if owner else None,
        owner_uid=owner.get("uid") if owner else None,
        created_at=moment(meta.get("creationTimestamp")),
        gone_by=gone_by,
        grace=int(meta.get("deletionGracePeriodSeconds") or 0),
        tracked=JOB_FINALIZER in (meta.get("finalizers") or ()),
        scheduler=sys.intern(str(spec.get("schedulerName") or DEFAULT_SCHEDULER)),
        node=bound_to or (None if gone_by else pin),
        bound=bound_to is not None,
        nominated=text(status.get("nominatedNodeName")) or None,
        priority=int(spec.get("priority") or 0),
        preempts=spec.get("preemptionPolicy") != "Never",
        deadline=int(spec.get("activeDeadlineSeconds") or 0) or None,
        gates=gate_names,
        requests=pod_requests(spec, status),
        volume_claims=tuple(filter(None, (_volume_claim(name, volume) for volume in spec.get("volumes") or []))),
        device_claims=_device_claims(namespace, spec, status),
        placement=placement,
        native_group=spec.get("schedulingGroup") or spec.get("workloadRef"),
        phase=status.get("phase") or "Pending",
        conditions=conditions,
        started_at=started_at,
        finished_at=_finished_at(status),
        launch_fault=_launch_fault(status),
    )


def _volume_claim(pod: str, volume: Json) -> str | None:
    if volume.get("ephemeral"):
        return f"{pod}-{volume['name']}"
    return (volume.get("persistentVolumeClaim") or {}).get("claimName")


def _device_claims(namespace: str, spec: Json, status: Json) -> tuple[DeviceClaim, ...]:
    made = {each["name"]: each.get("resourceClaimName") for each in status.get("resourceClaimStatuses") or []}
    claims = []
    for entry in spec.get("resourceClaims") or []:
        claim = entry.get("resourceClaimName") or made.get(entry["name"])
        template = entry.get("resourceClaimTemplateName")
        claims.append(
            DeviceClaim(
                kinds.RESOURCE_CLAIM.named(namespace, str(claim)) if claim else None,
                kinds.CLAIM_TEMPLATE.named(namespace, str(template)) if template else None,
            )
        )
    return tuple(claims)


def _finished_at(status: Json) -> datetime | None:
    ends = ((each.get("state") or {}).get("terminated") or {} for each in status.get("containerStatuses") or [])
    return max(filter(None, (moment(end.get("finishedAt")) for end in ends)), default=None)


def _launch_fault(status: Json) -> str | None:
    """Why a bound pod has not begun to run, if the kubelet reports a fault."""
    containers = [*(status.get("initContainerStatuses") or []), *(status.get("containerStatuses") or [])]
    reason = str(status.get("reason") or "")
    if status.get("phase") == "Failed" and reason.startswith(_REJECTIONS):
        return reason
    if status.get("phase") != "Pending":
        return None
    waiting = (((container.get("state") or {}).get("waiting") or {}).get("reason") for container in containers)
    return next((reason for reason in waiting if reason in _LAUNCH_FAULTS), None)
