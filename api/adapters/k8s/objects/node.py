"""A node."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

from gpuplan.api.adapters.k8s.objects.fields import (
    conditions_by_type,
    is_true,
    moment,
    name_of,
    text,
    texts,
)
from gpuplan.api.adapters.k8s.objects.kinds import Json
from gpuplan.api.adapters.k8s.objects.resources import (
    GPUS,
    HOST_PORT,
    ONE,
    Amounts,
    amounts,
    is_slice,
    with_gpu_total,
)


@dataclass(frozen=True, order=True)
class Taint:
    """A taint that keeps pods off a node."""

    key: str
    value: str
    effect: str

    def __str__(self) -> str:
        return f"{self.key}={self.value}:{self.effect}" if self.value else f"{self.key}:{self.effect}"


@dataclass(frozen=True, eq=False)
class KubeNode:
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


def parse_node(item: Json) -> KubeNode:
    """Raises one of `MALFORMED` for a field of the wrong shape."""
    meta, spec, status = item["metadata"], item.get("spec") or {}, item.get("status") or {}
    capacity = with_gpu_total(amounts(status.get("capacity")))
    allocatable = with_gpu_total(amounts(status["allocatable"])) if status.get("allocatable") else capacity
    ready = conditions_by_type(status).get("Ready", {})
    taints = [Taint(str(t["key"]), text(t.get("value")), t["effect"]) for t in spec.get("taints") or []]
    return KubeNode(
        name=name_of(meta),
        labels=texts(meta.get("labels")),
        annotations=texts(meta.get("annotations")),
        allocatable=allocatable,
        has_gpus=GPUS in capacity or GPUS in allocatable,
        taints=tuple(sorted(taint for taint in taints if taint.effect != "PreferNoSchedule")),
        unschedulable=is_true(spec.get("unschedulable")),
        ready=is_true(ready.get("status")),
        ready_changed_at=moment(ready.get("lastTransitionTime")),
    )
