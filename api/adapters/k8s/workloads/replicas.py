"""The gangs of Deployments and StatefulSets. They serve with the pods that they have, and change a few at a time."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from gpuplan.api.adapters.k8s.objects import kinds
from gpuplan.api.adapters.k8s.objects.kinds import Reference
from gpuplan.api.adapters.k8s.objects.pod import Pod
from gpuplan.api.adapters.k8s.workloads.parts import MOST_EXPECTED, Lookup, Needs, Part, expected_like

_POD_INDEX = "apps.kubernetes.io/pod-index"


def serve(owners: Sequence[Reference | None]) -> bool:
    """Whether these are all the controllers of such a gang."""
    return all(kinds.REPLICA_SET.includes(owner) or kinds.STATEFUL_SET.includes(owner) for owner in owners)


def needs(pods: Sequence[Pod], owners: Sequence[Reference | None], size: int, lookup: Lookup) -> Needs:
    """During a rollout a ReplicaSet has fewer replicas than its gang's `size`, and those are all that can start."""
    expected: list[Pod] = []
    wanted = 0
    for owner in filter(None, owners):
        spec, live = lookup.field(owner, "spec"), [pod for pod in pods if pod.owner == owner and pod.live]
        replicas = int(spec.get("replicas", size))
        if kinds.STATEFUL_SET.includes(owner) and spec and spec.get("podManagementPolicy") != "Parallel":
            later = _later(
                owner, live, min(replicas, size, MOST_EXPECTED), int((spec.get("ordinals") or {}).get("start") or 0)
            )
            expected += later
            replicas = len(live) + len(later)
        wanted += replicas
    return Needs(Part("", [*pods, *expected], max(min(size, wanted), 1)), runs_on=True, expected=expected)


def _later(owner: Reference, live: Sequence[Pod], replicas: int, first: int) -> list[Pod]:
    """The pods that a StatefulSet creates only as those before them are ready.

    No room can be set aside for a pod whose own volume will say where it may run.
    """
    if not live or live[0].volume_claims:
        return []
    names = {pod.name for pod in live}
    absent = [index for index in range(first, first + replicas) if f"{owner.name}-{index}" not in names]
    model = replace(live[0], annotations={})
    later = absent[: max(replicas - len(live), 0)]
    return [expected_like(model, f"{owner.name}-{index}", owner, {_POD_INDEX: str(index)}) for index in later]
