"""KubeRay's clusters, and so RayJobs and RayServices, which run as one."""

from __future__ import annotations

from collections.abc import Sequence

from gpuplan.api.adapters.k8s.objects import kinds
from gpuplan.api.adapters.k8s.objects.fields import is_true
from gpuplan.api.adapters.k8s.objects.kinds import Json, Reference
from gpuplan.api.adapters.k8s.objects.pod import Pod
from gpuplan.api.adapters.k8s.workloads.parts import Lookup, Needs, Part, count, group_id, grouped

CLUSTER = "ray.io/cluster"
GROUP = "ray.io/group"
_REPLICA = "ray.io/worker-group-replica-name"


def reference(pod: Pod) -> Reference | None:
    """The pod's RayCluster. The Job that submits work to one is no member of it."""
    if kinds.RAY_CLUSTER.includes(pod.owner):
        return pod.owner
    name = None if kinds.JOB.includes(pod.owner) else pod.tag(CLUSTER)
    return kinds.RAY_CLUSTER.named(pod.namespace, name) if name else None


def group_of(pod: Pod, _lookup: Lookup) -> str | None:
    """One gang for each RayCluster."""
    return group_id(pod, "raycluster", named.name) if (named := reference(pod)) else None


def needs(pods: Sequence[Pod], lookup: Lookup) -> Needs:
    """The head and every worker; under the autoscaler, each group's `minReplicas`. Ray outlives a lost worker."""
    spec = lookup.spec(next(filter(None, map(reference, pods))))
    autoscales = is_true(spec.get("enableInTreeAutoscaling"))
    heads = [pod for pod in pods if pod.tag("ray.io/node-type") == "head" or pod.tag(GROUP) == "headgroup"]
    groups = spec.get("workerGroupSpecs") or []
    only = str(groups[0]["groupName"]) if len(groups) == 1 else None
    by_group = grouped((pod for pod in pods if pod not in heads), lambda pod: pod.tag(GROUP) or only)
    parts = [Part("head", heads, least=1)]
    for group in groups:
        name, own = str(group["groupName"]), by_group.get(str(group["groupName"]), [])
        replicas, hosts = _replicas(group, autoscales), count(group.get("numOfHosts") or 1, "numOfHosts")
        if hosts > 1 and own and all(pod.tag(_REPLICA) for pod in own):
            whole = [Part(str(each), its, hosts) for each, its in grouped(own, lambda pod: pod.tag(_REPLICA)).items()]
            parts.append(Part(name, own, replicas * hosts, parts=whole, least_parts=0))
        else:
            parts.append(Part(name, own, replicas * hosts))
    return Needs(Part("", pods, parts=parts), elastic=True, runs_on=True, keeps_helpers=True)


def _replicas(group: Json, autoscales: bool) -> int:
    """The replicas of a worker group that must start with the head."""
    if is_true(group.get("suspend")):
        return 0
    least = count(group.get("minReplicas") or 0, "minReplicas", 0)
    wanted = least if autoscales else max(least, count(group.get("replicas") or 0, "replicas", 0))
    return wanted if group.get("maxReplicas") is None else min(wanted, count(group["maxReplicas"], "maxReplicas", 0))
