"""Kubernetes' own gangs: a Workload's pod groups in 1.35, and PodGroups since 1.36."""

from __future__ import annotations

from collections.abc import Sequence

from gpuplan.api.adapters.k8s.objects import kinds
from gpuplan.api.adapters.k8s.objects.fields import Unplannable
from gpuplan.api.adapters.k8s.objects.kinds import Json, Reference
from gpuplan.api.adapters.k8s.objects.pod import Pod
from gpuplan.api.adapters.k8s.workloads import jobs
from gpuplan.api.adapters.k8s.workloads.parts import Lookup, Needs, Part, Span, count, group_id


def reference(pod: Pod) -> Reference | None:
    """The pod's PodGroup or Workload."""
    link = pod.native_group if isinstance(pod.native_group, dict) else {}
    if link.get("podGroupName"):
        return kinds.NATIVE_GROUP.named(pod.namespace, str(link["podGroupName"]))
    return kinds.NATIVE_WORKLOAD.named(pod.namespace, str(link["name"])) if link.get("name") else None


def group_of(pod: Pod, lookup: Lookup) -> str | None:
    """A group with the basic policy and no topology asks for nothing, so the pod's controller decides."""
    if not (link := pod.native_group):
        return None
    named = reference(pod)
    if named in lookup.objects.named:
        spec = _spec(pod, lookup)
        if "basic" in _policy(spec) and not spec.get("schedulingConstraints") and not _has_parent(spec):
            return None
    names = (link.get(key) for key in ("podGroupName", "name", "podGroup", "podGroupReplicaKey"))
    return group_id(pod, "podgroup", ".".join(map(str, filter(None, names))))


def needs(pods: Sequence[Pod], lookup: Lookup) -> Needs:
    """Pods beyond `minCount` are optional."""
    spec = _spec(pods[0], lookup)
    policy = _policy(spec)
    if _has_parent(spec):
        raise Unplannable("its PodGroup is part of a CompositePodGroup, which gpuplan does not understand")
    if "gang" not in policy and "basic" not in policy:
        raise Unplannable("the policy of its pod group is neither gang nor basic, and gpuplan does not understand it")
    least = count(policy["gang"].get("minCount"), "minCount") if "gang" in policy else 1
    levels = (spec.get("schedulingConstraints") or {}).get("topology") or []
    spans = [Span(frozenset(pods), str(level["key"])) for level in levels]
    return Needs(Part("", pods, least, jobs.done(pods, lookup)), elastic=True, spans=spans)


def _spec(pod: Pod, lookup: Lookup) -> Json:
    if (named := reference(pod)) is None:
        raise Unplannable("it names its scheduling group in a way that gpuplan does not understand")
    spec = lookup.spec(named)
    if kinds.NATIVE_GROUP.includes(named):
        return spec
    wanted = (pod.native_group or {}).get("podGroup")
    for group in spec.get("podGroups") or []:
        if group["name"] == wanted:
            return dict(group)
    raise Unplannable(f"its Workload {named.name[:253]!r} has no pod group {str(wanted)[:253]!r}")


def _policy(spec: Json) -> Json:
    policy = spec.get("schedulingPolicy") or spec.get("policy") or {}
    return {name: fields for name, fields in policy.items() if fields is not None}


def _has_parent(spec: Json) -> bool:
    return any(key.startswith("parent") and value for key, value in spec.items())
