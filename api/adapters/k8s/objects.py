"""Nodes and pods, cut down to what scheduling needs."""

from __future__ import annotations

import sys
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

from pydantic import ValidationError

from gpuplan.api.adapters.k8s import gates, kinds
from gpuplan.api.adapters.k8s.kinds import Reference
from gpuplan.api.adapters.k8s.resources import (
    GPUS,
    HOST_PORT,
    ONE,
    Amounts,
    amounts,
    is_slice,
    pod_requests,
    with_gpu_total,
)
from gpuplan.api.adapters.k8s.server import Json
from gpuplan.models.reading import parse_time

if TYPE_CHECKING:
    from gpuplan.api.adapters.k8s.devices.slices import Slice

MALFORMED = (KeyError, TypeError, AttributeError, ValueError, OverflowError)
"""What reading a field of the wrong shape raises."""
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
_OUR_CONDITIONS = ("PodScheduled", "DisruptionTarget")


class Unplannable(ValueError):
    """Why a job cannot be planned, in words for its owner."""


@dataclass(frozen=True, order=True)
class Taint:
    """A taint that keeps pods off a node."""

    key: str
    value: str
    effect: str

    def __str__(self) -> str:
        return f"{self.key}={self.value}:{self.effect}" if self.value else f"{self.key}:{self.effect}"


@dataclass(frozen=True, eq=False)
class Node:
    """A node. `devices` adds to `allocatable` what its ResourceSlices offer."""

    name: str
    labels: dict[str, str]
    annotations: dict[str, str]
    allocatable: Amounts
    has_gpus: bool
    """Whole ones, working or not."""
    taints: tuple[Taint, ...]
    unschedulable: bool
    ready: bool
    ready_changed_at: datetime | None
    product: str = ""
    """What its devices say of their GPU type."""

    @cached_property
    def gpus(self) -> int:
        """Its whole GPUs that work."""
        return self.allocatable[GPUS] // ONE

    @cached_property
    def accelerated(self) -> bool:
        """Whether it has GPUs or slices of them."""
        return self.has_gpus or any(map(is_slice, self.allocatable))

    @cached_property
    def layout(self) -> int:
        """A digest of its size and labels, which its regular reports leave as they are."""
        return hash((self.name, self.gpus, *self.labels.items()))

    def offers(self, resource: str) -> int | None:
        """None: a saved node that does not say. A real one always reports its CPUs, memory and pod slots."""
        if resource in ("cpu", "memory", "pods"):
            return self.allocatable.get(resource)
        return ONE if resource.startswith(HOST_PORT) else self.allocatable.get(resource, 0)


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
    def held(self) -> bool:
        """Whether it waits behind somebody else's gate."""
        return any(gate != gates.GATE for gate in self.gates)

    def tag(self, *keys: str) -> str | None:
        """The first of these labels or annotations that is set. Projects differ in which of the two they use."""
        for key in keys:
            if value := self.labels.get(key) or self.annotations.get(key):
                return value
        return None


class Volume(NamedTuple):
    """What a volume claim means for its pod."""

    terms: list[Json]
    """The node selector terms of the nodes that can reach it. Empty: all can."""
    bound: bool
    """If not, kube-scheduler binds it together with its first pod."""


@dataclass(frozen=True)
class Objects:
    """One reading of a cluster."""

    nodes: list[Node]
    pods: list[Pod]
    named: dict[Reference, Json] = field(default_factory=dict)
    """The Jobs, PodGroups, resource claims and the like that pods refer to."""
    volumes: dict[tuple[str, str], Volume] = field(default_factory=dict)
    """By the namespace and name of their claim."""
    slices: list[Slice] = field(default_factory=list)
    device_classes: dict[str, Json] = field(default_factory=dict)
    hyper_nodes: list[Json] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    saved: bool = False
    """Read from files, which may hold nodes and pods alone."""


def parse_node(item: Json) -> Node:
    """Raises one of `MALFORMED` for a field of the wrong shape."""
    meta, spec, status = item["metadata"], item.get("spec") or {}, item.get("status") or {}
    capacity = with_gpu_total(amounts(status.get("capacity")))
    allocatable = with_gpu_total(amounts(status["allocatable"])) if status.get("allocatable") else capacity
    ready = _by_type(status).get("Ready", {})
    taints = [Taint(str(t["key"]), text(t.get("value")), t["effect"]) for t in spec.get("taints") or []]
    return Node(
        name=_name(meta),
        labels=_texts(meta.get("labels")),
        annotations=_texts(meta.get("annotations")),
        allocatable=allocatable,
        has_gpus=GPUS in capacity or GPUS in allocatable,
        taints=tuple(sorted(taint for taint in taints if taint.effect != "PreferNoSchedule")),
        unschedulable=is_true(spec.get("unschedulable")),
        ready=is_true(ready.get("status")),
        ready_changed_at=moment(ready.get("lastTransitionTime")),
    )


def parse_pod(item: Json) -> Pod:
    """Raises one of `MALFORMED` for a field of the wrong shape."""
    meta, spec, status = item["metadata"], item["spec"], item.get("status") or {}
    name, namespace = _name(meta), sys.intern(str(meta.get("namespace") or "default"))
    labels, annotations = _texts(meta.get("labels")), _texts(meta.get("annotations"))
    owner = next((owner for owner in meta.get("ownerReferences") or [] if is_true(owner.get("controller"))), None)
    conditions = {kind: each for kind, each in _by_type(status).items() if kind in _OUR_CONDITIONS}
    placement = {key: spec[key] for key in _PLACEMENT_FIELDS if spec.get(key)}
    gate_names = tuple(str(gate["name"]) for gate in spec.get("schedulingGates") or [])
    released = gates.RELEASED in labels and not gate_names
    pin, placement = gates.without_pin(placement) if released else (None, placement)
    bound_to = str(spec["nodeName"]) if spec.get("nodeName") else None
    gone_by = moment(meta.get("deletionTimestamp"))
    scheduled_at = conditions.get("PodScheduled", {}).get("lastTransitionTime")
    started_at = moment(scheduled_at or status.get("startTime") or meta.get("creationTimestamp"))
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
        started_at=(pin and written_time(annotations.get(gates.RELEASED_AT))) or started_at,
        finished_at=_finished_at(status),
        launch_fault=_launch_fault(status),
    )


def reference(typed: Json, namespace: object, name: object) -> Reference:
    """The object of this name that has the `apiVersion` and `kind` of `typed`."""
    return Reference(typed["apiVersion"].rpartition("/")[0], typed["kind"], str(namespace or "default"), str(name))


def tag_of(item: Json, *keys: str) -> str | None:
    """As `Pod.tag`, for any object."""
    tags = (item["metadata"].get("annotations") or {}) | (item["metadata"].get("labels") or {})
    return next((value for key in keys if (value := text(tags.get(key)))), None)


def fault(error: Exception) -> str:
    """One of `MALFORMED`, in words."""
    if isinstance(error, KeyError):
        return f"the field {error} is missing"
    if isinstance(error, ValidationError):
        first = error.errors()[0]
        return f"{'.'.join(map(str, first['loc']))}: {first['msg'].removeprefix('Value error, ')}"
    return str(error) if isinstance(error, ValueError) else f"a field has the wrong type ({error})"


def written_time(value: str | None) -> datetime | None:
    """A time in an annotation, where anybody may have written anything. None if it is no time."""
    with suppress(ValueError):
        return moment(value)
    return None


def moment(value: object) -> datetime | None:
    """A time of an object. One with no offset is in UTC."""
    try:
        return parse_time(value, UTC) if value else None
    except ValueError as error:
        raise ValueError(f"{value!r} {error}") from None


def stamp(when: datetime) -> str:
    """A time as the API server takes it."""
    return when.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")


def is_true(value: object) -> bool:
    """A flag, as a field or as text."""
    return str(value).strip().lower() in ("true", "yes", "1")


def _name(meta: Json) -> str:
    if meta["name"] is None or not str(meta["name"]).strip():
        raise ValueError("the name is empty")
    return str(meta["name"])


def text(value: object) -> str:
    """A label's value. In a saved file it may have lost its quotes."""
    return "" if value is None else str(value).lower() if isinstance(value, bool) else str(value)


def _texts(values: Mapping[str, Any] | None) -> dict[str, str]:
    # kubectl keeps a copy of the whole object in one annotation, which would double the memory.
    kept = ((str(key), value) for key, value in (values or {}).items())
    return {sys.intern(key): text(value) for key, value in kept if not key.endswith("/last-applied-configuration")}


def _by_type(status: Json) -> dict[str, Json]:
    return {condition["type"]: condition for condition in status.get("conditions") or []}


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
