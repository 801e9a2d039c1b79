"""A priority that a PodGroup or a workload states, where its pods may have none."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from gpuplan.api.adapters.k8s.objects import kinds
from gpuplan.api.adapters.k8s.objects.fields import tag_of
from gpuplan.api.adapters.k8s.objects.kinds import Json, Reference


def class_of(workload: Json) -> Reference | None:
    """The priority class that it names."""
    spec = workload.get("spec") or {}
    if name := tag_of(workload, "kueue.x-k8s.io/priority-class"):
        return kinds.KUEUE_PRIORITY.named("default", name)
    policy = (spec.get("runPolicy") or {}).get("schedulingPolicy") or {}
    name = spec.get("priorityClassName") or policy.get("priorityClass") or tag_of(workload, "priorityClassName")
    return kinds.PRIORITY_CLASS.named("default", str(name)) if name else None


def stated(workloads: Iterable[Json], named: Mapping[Reference, Json]) -> int | None:
    """That of the first that names a class which exists."""
    classes = (named[each] for each in map(class_of, workloads) if each and each in named)
    return next((int(each.get("value") or 0) for each in classes), None)
