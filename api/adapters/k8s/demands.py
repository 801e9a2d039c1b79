"""A gang as the planner's job. A demand that has no such form raises `Unplannable`; none is ever ignored."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from pydantic import TypeAdapter, ValidationError

from gpuplan.api.adapters.k8s import matching
from gpuplan.api.adapters.k8s.eligibility import Eligibility
from gpuplan.api.adapters.k8s.gangs import SEGMENT, Gang
from gpuplan.api.adapters.k8s.groups import Unplannable
from gpuplan.api.adapters.k8s.nodes import DOMAIN_LABELS
from gpuplan.api.adapters.k8s.objects import Objects, Pod
from gpuplan.api.adapters.k8s.resources import GIB, ONE
from gpuplan.models.schema import fields, limits

_FLAG = TypeAdapter(fields.Flag).validate_python
_SETTINGS: dict[str, tuple[Sequence[str], Callable[[str], object]]] = {
    "min_runtime": (["gpuplan/min-runtime"], TypeAdapter(fields.Duration).validate_python),
    "segment": (SEGMENT, TypeAdapter(fields.Segment).validate_python),
    "resumable": (["gpuplan/resumable"], _FLAG),
    "migratable": (["gpuplan/migratable"], _FLAG),
    "distinct_nodes": (["gpuplan/distinct-nodes"], _FLAG),
}
_GPU_PARTS = ("nvidia.com/mig-", "nvidia.com/gpu.", "volcano.sh/vgpu", "volcano.sh/gpu-", "nvidia.com/gpumem")
_KAI_FRACTIONS = ("gpu-fraction", "gpu-memory")
_KAI_LEVEL = "kai.scheduler/topology-required-placement"


def amounts(workers: Sequence[Pod]) -> dict[str, Any]:
    """Instances are alike to the planner, so each is as large as the largest pod."""
    return {
        "gpus_per_instance": min(workers[0].gpus, limits.INSTANCE_GPUS),
        "cpus_per_instance": min(max(pod.requests["cpu"] for pod in workers) / ONE, limits.RESOURCE),
        "memory_gib_per_instance": min(max(pod.requests["memory"] for pod in workers) / GIB, limits.RESOURCE),
    }


def settings(gang: Gang) -> tuple[dict[str, Any], list[str]]:
    """What the gang's owner has set, and what is wrong with the rest."""
    found: dict[str, Any] = {}
    faults = []
    for field, (keys, read) in _SETTINGS.items():
        key, value = next(((key, value) for key in keys if (value := gang.group.tag(key))), ("", None))
        try:
            found |= {field: read(value)} if value else {}
        except ValidationError as error:
            faults.append(f"{key}: {str(value)[:40]!r} {error.errors()[0]['msg'].removeprefix('Value error, ')}")
    return found, faults


def placement(gang: Gang, objects: Objects, eligibility: Eligibility, segmented: bool) -> dict[str, Any]:
    """The selector, and what pod affinity and other schedulers' topology marks mean for the gang."""
    workers = gang.workers
    if len(sizes := sorted({pod.gpus for pod in workers})) > 1:
        raise Unplannable(f"its pods ask for {' and '.join(map(str, sizes))} GPUs; a gang's GPU pods must be alike")
    check_pods(gang.pending or gang.running, objects)
    found: dict[str, Any] = {"node_selector": eligibility.selector(workers)}
    if len(workers) > 1 and (_shun_each_other(workers) or eligibility.needs_own_nodes(workers[0])):
        found["distinct_nodes"] = True
    if _attract_each_other(workers) or (not segmented and _marked_for_one_domain(gang)):
        found["segment"] = len(workers)
    return found


def check_pods(pods: Sequence[Pod], objects: Objects) -> None:
    for pod in pods:
        if part := next((name for name in pod.requests if name.startswith(_GPU_PARTS)), None):
            raise Unplannable(f"{pod.name} asks for {part}, and gpuplan plans whole GPUs only")
        if any(key in pod.annotations for key in _KAI_FRACTIONS):
            raise Unplannable(f"{pod.name} asks for a fraction of a GPU, and gpuplan plans whole GPUs only")
        if pod.placement.get("resourceClaims"):
            raise Unplannable(f"{pod.name} has resourceClaims, and gpuplan does not allocate them")
        spread = pod.placement.get("topologySpreadConstraints", [])
        if any(rule.get("whenUnsatisfiable") != "ScheduleAnyway" for rule in spread):
            raise Unplannable(f"{pod.name} has a topology spread constraint with DoNotSchedule, which is not supported")
        if not pod.gpus and matching.pod_terms(pod, "podAffinity"):
            raise Unplannable(f"{pod.name} needs no GPU and requires pod affinity, which is not supported")
        for claim in pod.claims:
            if not objects.saved and (pod.namespace, claim) not in objects.claims:
                raise Unplannable(f"its volume claim {claim[:253]!r} is not bound, and gpuplan does not provision")


def _shun_each_other(workers: Sequence[Pod]) -> bool:
    keys = {
        term["topologyKey"]
        for pod, other in ((workers[0], workers[-1]), (workers[-1], workers[0]), (workers[-1], workers[-2]))
        for term in matching.pod_terms(pod, "podAntiAffinity")
        if matching.term_selects(term, pod, other)
    }
    if wider := keys - {matching.HOSTNAME}:
        raise Unplannable(f"its pods keep apart by {min(wider)}, and only {matching.HOSTNAME} is supported")
    return bool(keys)


def _attract_each_other(workers: Sequence[Pod]) -> bool:
    terms = [(term, pod) for pod in workers for term in matching.pod_terms(pod, "podAffinity")]
    for term, pod in terms:
        if term["topologyKey"] not in DOMAIN_LABELS or not matching.term_selects(term, pod, workers[-1]):
            raise Unplannable(f"{pod.name} requires pod affinity, which is supported only within a gang, by clique")
    return bool(terms)


def _marked_for_one_domain(gang: Gang) -> bool:
    """Other schedulers name levels of a topology that gpuplan does not have, but for the NVLink domain."""
    level = gang.group.tag(_KAI_LEVEL)
    for workload in gang.group.workloads:
        spec = workload.get("spec") or {}
        level = level or (spec.get("topologyConstraint") or {}).get("requiredTopologyLevel")
        if (network := spec.get("networkTopology")) and network.get("mode", "hard") == "hard":
            level = level or f"tier {network.get('highestTierAllowed', 1)}"
    if level and level not in DOMAIN_LABELS and len(gang.workers) > 1:
        raise Unplannable(f"it requires the topology level {str(level)[:253]!r}; set {SEGMENT[0]} to say what it needs")
    return bool(level)
