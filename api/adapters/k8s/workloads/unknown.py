"""Groups that gpuplan does not understand. Their pods wait and say why, since part of a gang would only hold GPUs."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import lru_cache

from gpuplan.api.adapters.k8s.objects.fields import Unplannable
from gpuplan.api.adapters.k8s.objects.pod import Pod
from gpuplan.api.adapters.k8s.workloads import jobs
from gpuplan.api.adapters.k8s.workloads.parts import GANG_SIZE, Lookup, Needs, Part, group_id

# Kubernetes' own controllers, and those whose pods are known not to wait for each other.
_KNOWN_GROUPS = (
    *("", "apps", "batch", "argoproj.io", "tekton.dev", "kubevirt.io", "flyte.lyft.com"),
    *("sparkoperator.k8s.io", "apps.kruise.io", "actions.github.com", "agents.x-k8s.io"),
)
_GANG_MARK = re.compile(r"(^|[./_-])(?i:gang|pod-?group|pod-?gang)([A-Z./_-]|$)")
_KIND_OF_SEVERAL = re.compile(r"(Job|Set|Cluster|Group|Gang|Clique|Workload)$")
_REMEDY = f"set {GANG_SIZE} on its pods: how many start together, or 1 if each can start alone"


def group_of(pod: Pod, lookup: Lookup) -> str | None:
    """A pod with another scheduler's mark of a gang, or with a controller that gpuplan does not know."""
    unknown_owner = pod.owner is not None and pod.owner.group not in _KNOWN_GROUPS
    mark = _mark(pod)
    if not (unknown_owner or mark) or jobs.stated_size(pod, lookup):
        return None
    return jobs.id_by_owner(pod) if unknown_owner else group_id(pod, "unknown", pod.tag(mark or "") or pod.name)


def needs(pods: Sequence[Pod], _lookup: Lookup) -> Needs:
    """The one pod of a controller such as a notebook's may start, and so may pods that hold no GPUs."""
    live = [pod for pod in pods if pod.live]
    if any(pod.accelerated for pod in live):
        for pod in live:
            if mark := _mark(pod):
                raise Unplannable(f"{mark[:253]} marks a kind of gang that gpuplan does not understand; {_REMEDY}")
            if pod.owner and (len(live) > 1 or _KIND_OF_SEVERAL.search(pod.owner.kind)):
                kind = f"{pod.owner.kind} of {pod.owner.group}"
                raise Unplannable(f"a {kind} is a kind of group that gpuplan does not understand; {_REMEDY}")
    return Needs(Part("", pods, least=1), elastic=True)


def _mark(pod: Pod) -> str | None:
    return next(filter(_is_gang_mark, (*pod.labels, *pod.annotations)), None)


@lru_cache(maxsize=4096)
def _is_gang_mark(key: str) -> bool:
    """A scheduler's marks lie under its domain. A user's own label `gang` is none."""
    return "." in key.partition("/")[0] and bool(_GANG_MARK.search(key))
