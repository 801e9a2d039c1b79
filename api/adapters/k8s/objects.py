"""Nodes and pods, cut down to what scheduling needs."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from pydantic import ValidationError

from gpuplan.api.adapters.k8s.resources import HOST_PORT, ONE, Amounts, amounts, gpus_in, pod_requests
from gpuplan.api.adapters.k8s.server import Json
from gpuplan.models.reading import parse_time

MALFORMED = (KeyError, TypeError, AttributeError, ValueError)
"""What reading a field of the wrong shape raises."""

_LAUNCH_FAULTS = {
    "ErrImagePull",
    "ImagePullBackOff",
    "ErrImageNeverPull",
    "InvalidImageName",
    "CreateContainerConfigError",
    "CreateContainerError",
}
_REJECTIONS = ("OutOf", "UnexpectedAdmissionError", "NodeAffinity", "NodePorts", "TopologyAffinityError")
_PLACEMENT_FIELDS = ("nodeSelector", "affinity", "tolerations", "topologySpreadConstraints", "resourceClaims")


@dataclass(frozen=True, order=True)
class Taint:
    key: str
    value: str
    effect: str

    def __str__(self) -> str:
        return f"{self.key}={self.value}:{self.effect}" if self.value else f"{self.key}:{self.effect}"


@dataclass(frozen=True, eq=False)
class Node:
    name: str
    labels: dict[str, str]
    annotations: dict[str, str]
    allocatable: Amounts
    has_gpus: bool
    taints: tuple[Taint, ...]
    unschedulable: bool
    ready: bool
    ready_changed_at: datetime | None

    @property
    def gpus(self) -> int:
        return gpus_in(self.allocatable)

    def offers(self, resource: str) -> int | None:
        """None: a saved node that does not say. A real one always reports its CPUs, memory and pod slots."""
        if resource in ("cpu", "memory", "pods"):
            return self.allocatable.get(resource)
        return ONE if resource.startswith(HOST_PORT) else self.allocatable[resource]


@dataclass(frozen=True)
class Reference:
    """Names an object in any version of its API group."""

    group: str
    kind: str
    namespace: str
    name: str


@dataclass(frozen=True, eq=False)
class Pod:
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
    priority: int
    gated: bool
    requests: Amounts
    gpus: int
    claims: tuple[str, ...]
    placement: Json
    phase: str
    conditions: dict[str, Json]
    started_at: datetime | None
    launch_fault: str | None

    @property
    def id(self) -> str:
        """Its name as a job, when it is in no gang."""
        return f"{self.namespace}/pod/{self.name}"

    @property
    def path(self) -> str:
        return f"/api/v1/namespaces/{self.namespace}/pods/{self.name}"

    @property
    def finished(self) -> bool:
        return self.phase in ("Succeeded", "Failed")

    @property
    def holds_room(self) -> bool:
        return self.node is not None and not self.finished

    @property
    def running(self) -> bool:
        """Bound, and neither finished nor told to exit."""
        return self.holds_room and self.gone_by is None

    @property
    def pending(self) -> bool:
        return self.node is None and not self.finished and self.gone_by is None

    def tag(self, *keys: str) -> str | None:
        """The first of these labels or annotations that is set. Projects differ in which of the two they use."""
        return next((value for key in keys if (value := self.labels.get(key) or self.annotations.get(key))), None)


@dataclass(frozen=True)
class Objects:
    """One reading of a cluster."""

    nodes: list[Node]
    pods: list[Pod]
    workloads: dict[Reference, Json] = field(default_factory=dict)
    """The Jobs, PodGroups and the like that pods refer to."""
    claims: dict[tuple[str, str], list[Json]] = field(default_factory=dict)
    """For each bound volume claim, by namespace and name, the node selector terms of its volume."""
    warnings: list[str] = field(default_factory=list)
    saved: bool = False
    """Read from files, which may hold nodes and pods alone."""


def parse_node(item: Json) -> Node:
    meta, spec, status = item["metadata"], item.get("spec") or {}, item.get("status") or {}
    capacity = amounts(status.get("capacity"))
    allocatable = amounts(status["allocatable"]) if status.get("allocatable") else capacity
    ready = _by_type(status).get("Ready", {})
    taints = [Taint(str(t["key"]), text(t.get("value")), t["effect"]) for t in spec.get("taints") or []]
    return Node(
        name=_name(meta),
        labels=_texts(meta.get("labels")),
        annotations=_texts(meta.get("annotations")),
        allocatable=allocatable,
        has_gpus=gpus_in(capacity | allocatable) > 0,
        taints=tuple(sorted(taint for taint in taints if taint.effect != "PreferNoSchedule")),
        unschedulable=is_true(spec.get("unschedulable")),
        ready=is_true(ready.get("status")),
        ready_changed_at=moment(ready.get("lastTransitionTime")),
    )


def parse_pod(item: Json) -> Pod:
    meta, spec, status = item["metadata"], item["spec"], item.get("status") or {}
    name, namespace = _name(meta), str(meta.get("namespace") or "default")
    requests, conditions = pod_requests(spec), _by_type(status)
    owner = next((owner for owner in meta.get("ownerReferences") or [] if is_true(owner.get("controller"))), None)
    scheduled_at = conditions.get("PodScheduled", {}).get("lastTransitionTime")
    return Pod(
        namespace=namespace,
        name=name,
        uid=meta.get("uid") or f"{namespace}/{name}",
        labels=_texts(meta.get("labels")),
        annotations=_texts(meta.get("annotations")),
        owner=reference(owner, namespace, owner["name"]) if owner else None,
        owner_uid=owner.get("uid") if owner else None,
        created_at=moment(meta.get("creationTimestamp")),
        gone_by=moment(meta.get("deletionTimestamp")),
        scheduler=spec.get("schedulerName") or "default-scheduler",
        node=str(spec["nodeName"]) if spec.get("nodeName") else None,
        priority=int(spec.get("priority") or 0),
        gated=bool(spec.get("schedulingGates")),
        requests=requests,
        gpus=gpus_in(requests),
        claims=tuple(filter(None, (_claim(name, volume) for volume in spec.get("volumes") or []))),
        placement={key: spec[key] for key in _PLACEMENT_FIELDS if spec.get(key)},
        phase=status.get("phase") or "Pending",
        conditions=conditions,
        started_at=moment(scheduled_at or status.get("startTime") or meta.get("creationTimestamp")),
        launch_fault=_launch_fault(status),
    )


def reference(typed: Json, namespace: object, name: object) -> Reference:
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


def moment(value: object) -> datetime | None:
    try:
        return parse_time(value, UTC) if value else None
    except ValueError as error:
        raise ValueError(f"{value!r} {error}") from None


def stamp(when: datetime) -> str:
    return when.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")


def is_true(value: object) -> bool:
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
    return {str(k): text(v) for k, v in (values or {}).items() if not str(k).endswith("/last-applied-configuration")}


def _by_type(status: Json) -> dict[str, Json]:
    return {condition["type"]: condition for condition in status.get("conditions") or []}


def _claim(pod: str, volume: Json) -> str | None:
    if volume.get("ephemeral"):
        return f"{pod}-{volume['name']}"
    return (volume.get("persistentVolumeClaim") or {}).get("claimName")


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
