"""Gangs that a label or an annotation names: gpuplan's own, other schedulers' PodGroups, and Kubeflow's older jobs."""

from __future__ import annotations

import json
from collections.abc import Sequence

from gpuplan.api.adapters.k8s.objects import kinds
from gpuplan.api.adapters.k8s.objects.fields import Unplannable
from gpuplan.api.adapters.k8s.objects.kinds import Json, Reference
from gpuplan.api.adapters.k8s.objects.pod import Pod
from gpuplan.api.adapters.k8s.workloads import jobs, kai, replicas, volcano
from gpuplan.api.adapters.k8s.workloads.parts import (
    GANG,
    GANG_SIZE,
    Lookup,
    Needs,
    Part,
    Unknown,
    count,
    group_id,
    grouped,
    setting,
    succeeded,
)

_POD_GROUPS = {
    **dict.fromkeys(volcano.GROUP_NAMES, kinds.VOLCANO_GROUP),
    "pod-group-name": kinds.KAI_GROUP,
    "scheduling.x-k8s.io/pod-group": kinds.COSCHEDULING_GROUP,
}
_COUNTED = {GANG: GANG_SIZE, "kueue.x-k8s.io/pod-group-name": "kueue.x-k8s.io/pod-group-total-count"}
_YUNIKORN_APPLICATION = ("yunikorn.apache.org/app-id", "applicationId", "spark-app-selector")
_KUBEFLOW_JOB = "training.kubeflow.org/job-name"

NAMES = (GANG, *_POD_GROUPS, *_COUNTED)
"""The marks that hold a gang's name."""
MARKS = (*dict.fromkeys(NAMES), GANG_SIZE, jobs.YUNIKORN_GROUPS, *jobs.MINIMUMS, _KUBEFLOW_JOB)


def reference(pod: Pod) -> Reference | None:
    """The pod's PodGroup."""
    for key, kind in _POD_GROUPS.items():
        if name := pod.tag(key):
            return kind.named(pod.namespace, name)
    return None


def group_of(pod: Pod, _lookup: Lookup) -> str | None:
    """The gang that a mark on the pod names."""
    name = pod.tag(*NAMES)
    if not name and pod.tag(jobs.YUNIKORN_GROUPS):
        name = pod.tag(*_YUNIKORN_APPLICATION)
    name = name or pod.tag(_KUBEFLOW_JOB)
    return group_id(pod, "gang", name) if name else None


def needs(pods: Sequence[Pod], lookup: Lookup) -> Needs:
    """From the first that there is of: a stated size, a PodGroup, a minimum, and the pods' controller."""
    live = [pod for pod in pods if pod.pending or pod.holds_room]
    owners = list(dict.fromkeys(pod.owner for pod in live))
    pod_group = next(filter(None, map(reference, live)), None)
    workloads = [lookup.objects.named[each] for each in (pod_group, *owners) if each in lookup.objects.named]
    done = jobs.done(pods, lookup)

    def flat(least: int, elastic: bool = False, runs_on: bool = False) -> Needs:
        return Needs(Part("", pods, least, done), elastic, runs_on)

    for key in _COUNTED.values():
        if size := setting(live, workloads, key):
            stated = count(size, key)
            return replicas.needs(pods, owners, stated, lookup) if replicas.serve(owners) else flat(stated)
    if pod_group:
        spec = _without_late_members(lookup.spec(pod_group), live, [lookup.field(owner, "spec") for owner in owners])
        if kinds.VOLCANO_GROUP.includes(pod_group):
            return volcano.needs(pods, spec, done, lookup)
        if kinds.KAI_GROUP.includes(pod_group):
            return kai.needs(pods, spec, done)
        return flat(max(count(spec.get("minMember") or 0, "minMember", 0), 1), elastic=True)
    if task_groups := setting(live, workloads, jobs.YUNIKORN_GROUPS):
        return Needs(_yunikorn_groups(task_groups, pods, done), elastic=True)
    for key in jobs.MINIMUMS:
        if size := setting(live, workloads, key):
            return flat(count(size, key), elastic=True)
    for owner in owners:
        if owner and owner.group == "kubeflow.org" and (owner.group, owner.kind) in kinds.NAMED_BY_PODS:
            least, elastic = _kubeflow_size(lookup.spec(owner), live)
            # As a part, so that a minimum of 1 does not make each pod a job.
            return Needs(Part("", pods, least, done, [Part(owner.name, pods)] * elastic), elastic)
    if len(owners) == 1 and owners[0] and kinds.JOB.includes(owners[0]):
        spec = lookup.spec(owners[0])
        # Only a mark says that a Job's pods are of no use without each other.
        marked = setting(live, workloads, GANG, "gpuplan/segment", "kai.scheduler/segment-size")
        return flat(jobs.size(spec), runs_on=jobs.indexes_fail_alone(spec) or not marked)
    raise Unknown(f"the size of its gang is not known; set {GANG_SIZE} on its pods")


def _without_late_members(group: Json, pods: Sequence[Pod], controllers: Sequence[Json]) -> Json:
    """A PodGroup may count pods that are created only once the others run: a launcher, or a task with `dependsOn`."""
    present = {(pod.tag(volcano.TASK, "training.kubeflow.org/job-role") or "").lower() for pod in pods}
    late = {}
    for spec in controllers:
        if spec.get("launcherCreationPolicy") == "WaitForWorkersReady":
            late["launcher"] = 1
        late |= {
            task["name"]: int(task.get("replicas") or 0) for task in spec.get("tasks") or [] if task.get("dependsOn")
        }
    late = {name: size for name, size in late.items() if name.lower() not in present}
    if not late:
        return group
    minimums = group.get("minTaskMember") or {}
    least = count(group.get("minMember") or 0, "minMember", 0) - sum(
        int(minimums.get(n, size)) for n, size in late.items()
    )
    return group | {"minMember": max(least, 1), "minTaskMember": {n: m for n, m in minimums.items() if n not in late}}


def _yunikorn_groups(task_groups: str, pods: Sequence[Pod], done: int) -> Part:
    try:
        minimums = {group["name"]: count(group["minMember"], "minMember", 0) for group in json.loads(task_groups)}
    except (ValueError, TypeError, KeyError, RecursionError):
        raise Unplannable(f"{jobs.YUNIKORN_GROUPS} is not a JSON list of groups with a name and a minMember") from None
    # A Spark driver creates its executors, so it cannot wait for them.
    if all(pod.tag("spark-role") == "driver" for pod in pods if pod.live):
        return Part("", pods, 1)
    by_group = grouped(pods, lambda pod: pod.tag("yunikorn.apache.org/task-group-name"))
    parts = [Part(name, own := by_group.get(name, []), least, succeeded(own, pods)) for name, least in minimums.items()]
    return Part("", pods, max(1, sum(minimums.values())), done, parts if any(by_group) else ())


def _kubeflow_size(spec: Json, pods: Sequence[Pod]) -> tuple[int, bool]:
    """The pods needed, and whether more are optional."""
    roles = next((dict(roles) for key, roles in spec.items() if key.endswith("ReplicaSpecs") and roles), {})
    # Such a launcher is not waited for. If an earlier run has left one, it must not pass for a worker either.
    has_launcher = any(kinds.JOB.includes(pod.owner) for pod in pods)
    left_over = has_launcher and not any(pod.accelerated and pod.running for pod in pods)
    late = spec.get("launcherCreationPolicy") == "WaitForWorkersReady" and not left_over and roles.pop("Launcher", None)
    size = sum(count(role.get("replicas", 1), "replicas", 0) for role in roles.values())
    if least := ((spec.get("runPolicy") or {}).get("schedulingPolicy") or {}).get("minAvailable"):
        return max(1, min(size, count(least, "minAvailable") - bool(late))), True
    if least := (spec.get("elasticPolicy") or {}).get("minReplicas"):
        return count(least, "minReplicas"), True
    return max(1, size), False
