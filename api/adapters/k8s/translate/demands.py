"""A gang's settings, and the check that it asks for nothing that would be ignored."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from datetime import datetime
from typing import Any

from pydantic import TypeAdapter, ValidationError

from gpuplan.api.adapters.k8s.objects.fields import Unplannable, moment, written_time
from gpuplan.api.adapters.k8s.objects.listing import Objects
from gpuplan.api.adapters.k8s.objects.pod import Pod
from gpuplan.api.adapters.k8s.objects.resources import is_unknown_gpu
from gpuplan.api.adapters.k8s.objects.scope import Scope
from gpuplan.api.adapters.k8s.translate.gangs import SEGMENT, Gang
from gpuplan.api.adapters.k8s.translate.spread import constraints
from gpuplan.models.schema import fields

CHECKPOINTED_AT = "gpuplan/checkpointed-at"
read_segment = TypeAdapter(fields.Segment).validate_python

_FLAG = TypeAdapter(fields.Flag).validate_python
_DURATION = TypeAdapter(fields.Duration).validate_python
_SETTINGS: dict[str, tuple[Sequence[str], Callable[[str], object]]] = {
    "min_runtime": (["gpuplan/min-runtime"], _DURATION),
    "notice": (["gpuplan/notice"], _DURATION),
    "restart_cost": (["gpuplan/restart-cost"], _DURATION),
    "checkpoint_every": (["gpuplan/checkpoint-every"], TypeAdapter(fields.Period).validate_python),
    "user": (["gpuplan/user"], TypeAdapter(fields.OptionalId).validate_python),
    "segment": (SEGMENT, read_segment),
    "resumable": (["gpuplan/resumable"], _FLAG),
    "migratable": (["gpuplan/migratable"], _FLAG),
    "distinct_nodes": (["gpuplan/distinct-nodes"], _FLAG),
}
# Only the scheduler that comes with these can hand them out.
_FRACTIONS = ("volcano.sh/vgpu", "volcano.sh/gpu-", "nvidia.com/gpumem", "nvidia.com/gpucores")
_KAI_FRACTIONS = ("gpu-fraction", "gpu-memory")
_USE_GATES = "which only kube-scheduler can do; leave out schedulerName, and run gpuplan with --gates"


def settings(gang: Gang) -> tuple[dict[str, Any], list[str]]:
    """What the gang's owner has set, and what is wrong with the rest."""
    found: dict[str, Any] = {}
    faults = []
    for field, (keys, read) in _SETTINGS.items():
        key, value = next(((key, value) for key in keys if (value := gang.tag(key))), ("", None))
        try:
            found |= {field: read(value)} if value else {}
        except ValidationError as error:
            faults.append(f"{key}: {str(value)[:40]!r} {error.errors()[0]['msg'].removeprefix('Value error, ')}")
    return found, faults


def time_limit(gang: Gang, pods: Iterable[Pod], started_at: datetime | None) -> float | None:
    """The first deadline to pass ends the gang. A Job's counts from its own start, so its wait has used some up."""
    seconds = [float(pod.deadline) for pod in pods if pod.deadline]
    for workload in gang.group.workloads:
        spec = workload.get("spec") or {}
        if deadline := spec.get("activeDeadlineSeconds") or (spec.get("runPolicy") or {}).get("activeDeadlineSeconds"):
            since = moment((workload.get("status") or {}).get("startTime"))
            waited = (started_at - since).total_seconds() if started_at and since else 0
            seconds.append(max(1.0, int(deadline) - waited))
    return min(seconds, default=None)


def checkpointed_at(gang: Gang) -> datetime | None:
    """Often only one rank reports it, so the latest counts."""
    on_pods = (written_time(pod.annotations.get(CHECKPOINTED_AT)) for pod in gang.running)
    return max(filter(None, on_pods), default=None) or written_time(gang.tag(CHECKPOINTED_AT))


def check_pods(pods: Iterable[Pod], objects: Objects, scope: Scope) -> None:
    """Raises `Unplannable` for a demand that neither the plan nor kube-scheduler would see to."""
    for pod in pods:
        fraction = next(
            (
                name
                for name in pod.requests
                if name.startswith(_FRACTIONS) or (is_unknown_gpu(name) and not pod.accelerated)
            ),
            None,
        )
        if fraction := fraction or next((key for key in _KAI_FRACTIONS if key in pod.annotations), None):
            raise Unplannable(f"{pod.name} asks for {fraction}, a fraction that only its own scheduler hands out")
        if scope.binds(pod) and pod.device_claims and not objects.saved:
            raise Unplannable(f"{pod.name} has resourceClaims to allocate, {_USE_GATES}")
        if scope.binds(pod) and constraints(pod):
            raise Unplannable(f"{pod.name} has a topology spread constraint to keep, {_USE_GATES}")
        if pod.device_fault:
            raise Unplannable(pod.device_fault)
        # A pod that does not exist yet has no claims either.
        for claim in pod.volume_claims if pod.uid and not objects.saved else ():
            volume = objects.volumes.get((pod.namespace, claim))
            if volume is None:
                raise Unplannable(f"its volume claim {claim[:253]!r} is not bound")
            if not volume.bound and scope.binds(pod):
                raise Unplannable(f"its volume claim {claim[:253]!r} is not bound. It needs a volume, {_USE_GATES}")
