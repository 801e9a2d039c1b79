"""Which pods belong together, and how many there must be: gpuplan's labels, other schedulers' marks, and Jobs."""

from __future__ import annotations

import hashlib
import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from gpuplan.api.adapters.k8s.objects import MALFORMED, Objects, Pod, Reference, fault, tag_of
from gpuplan.api.adapters.k8s.server import Json

GANG = "gpuplan/gang"
GANG_SIZE = "gpuplan/gang-size"

_POD_GROUPS = {
    "scheduling.k8s.io/group-name": "scheduling.volcano.sh",
    "scheduling.volcano.sh/group-name": "scheduling.volcano.sh",
    "pod-group-name": "scheduling.run.ai",
    "scheduling.x-k8s.io/pod-group": "scheduling.x-k8s.io",
}
_COUNTED = {GANG: GANG_SIZE, "kueue.x-k8s.io/pod-group-name": "kueue.x-k8s.io/pod-group-total-count"}
_MINIMUMS = ("scheduling.volcano.sh/group-min-member", "kai.scheduler/batch-min-member")
_YUNIKORN_APPLICATION = ("yunikorn.apache.org/app-id", "applicationId", "spark-app-selector")
_YUNIKORN_GROUPS = "yunikorn.apache.org/task-groups"
_KUBEFLOW_JOB = "training.kubeflow.org/job-name"

PATHS = {
    ("batch", "Job"): "/apis/batch/v1/jobs",
    ("apps", "ReplicaSet"): "/apis/apps/v1/replicasets",
    ("apps", "StatefulSet"): "/apis/apps/v1/statefulsets",
    ("scheduling.volcano.sh", "PodGroup"): "/apis/scheduling.volcano.sh/v1beta1/podgroups",
    ("scheduling.run.ai", "PodGroup"): "/apis/scheduling.run.ai/v2alpha2/podgroups",
    ("scheduling.x-k8s.io", "PodGroup"): "/apis/scheduling.x-k8s.io/v1alpha1/podgroups",
    ("kubeflow.org", "MPIJob"): "/apis/kubeflow.org/v2beta1/mpijobs",
    **{
        ("kubeflow.org", kind): f"/apis/kubeflow.org/v1/{kind.lower()}s"
        for kind in ("PyTorchJob", "TFJob", "JAXJob", "XGBoostJob")
    },
}
"""Where each kind of workload that can size a gang is listed."""


class Unplannable(ValueError):
    """Why a job cannot be planned, in words for its owner."""


class _Unknown(Unplannable):
    """The object that gives a gang's size is not there."""


@dataclass(frozen=True)
class Group:
    id: str
    pods: Sequence[Pod]
    workloads: Sequence[Json] = ()
    size: int = 1
    """The pods that it needs. Those that have succeeded count."""
    elastic: bool = False
    """Pods beyond `size` are optional."""
    done: int = 0
    fault: str | None = None

    def tag(self, *keys: str) -> str | None:
        """A setting, from the pods or else from their Job or PodGroup."""
        on_pods = (pod.tag(*keys) for pod in self.pods if not pod.finished)
        return next(filter(None, on_pods), None) or next(filter(None, (tag_of(w, *keys) for w in self.workloads)), None)


def references(pod: Pod) -> list[Reference]:
    """The workloads that may have something to say about a pod."""
    found = [_pod_group(pod), pod.owner]
    return [each for each in found if each and (each.group, each.kind) in PATHS]


def find_groups(pods: Iterable[Pod], objects: Objects) -> list[Group]:
    members = defaultdict(list)
    for pod in pods:
        members[_group_id(pod, objects)].append(pod)
    return [_sized(group_id, pods, objects) for group_id, pods in members.items()]


def _pod_group(pod: Pod) -> Reference | None:
    names = ((group, pod.tag(key)) for key, group in _POD_GROUPS.items())
    return next((Reference(group, "PodGroup", pod.namespace, name) for group, name in names if name), None)


def _group_id(pod: Pod, objects: Objects) -> str:
    """A mark outranks the pod's Job, as a gang may span several Jobs."""
    name = pod.tag(GANG, *_POD_GROUPS, *_COUNTED)
    if not name and pod.tag(_YUNIKORN_GROUPS):
        name = pod.tag(*_YUNIKORN_APPLICATION)
    if name := name or pod.tag(_KUBEFLOW_JOB):
        plain = re.fullmatch(r"[A-Za-z0-9_.-]{1,253}", name)
        return f"{pod.namespace}/gang/{name if plain else hashlib.sha256(ascii(name).encode()).hexdigest()[:16]}"
    if pod.owner and _owner_is_a_gang(pod, pod.owner, objects.workloads.get(pod.owner)):
        return f"{pod.namespace}/{pod.owner.kind.lower()}/{pod.owner.name}"
    return pod.id


def _owner_is_a_gang(pod: Pod, owner: Reference, workload: Json | None) -> bool:
    if pod.tag(GANG_SIZE, _YUNIKORN_GROUPS, *_MINIMUMS) or (workload and tag_of(workload, GANG_SIZE, *_MINIMUMS)):
        return True
    if not _is_job(owner):
        return False
    # Pods that never all run together cannot depend on each other.
    spec = (workload or {}).get("spec") or {}
    return int(spec.get("completions") or 0) <= int(spec.get("parallelism") or 1)


def _is_job(owner: Reference | None) -> bool:
    return owner is not None and (owner.group, owner.kind) == ("batch", "Job")


def _sized(group_id: str, pods: list[Pod], objects: Objects) -> Group:
    live = [pod for pod in pods if pod.pending or pod.holds_room]
    named = dict.fromkeys(each for pod in live for each in references(pod))
    workloads = [objects.workloads[each] for each in named if each in objects.workloads]
    if not live or group_id == pods[0].id:
        return Group(group_id, pods, workloads)
    try:
        size, elastic = _size(Group(group_id, live, workloads), objects)
    except MALFORMED as error:
        guessed = objects.saved and isinstance(error, _Unknown)
        return Group(group_id, pods, workloads, fault=None if guessed else fault(error))
    return Group(group_id, pods, workloads, size, elastic, _done(pods, live, objects))


def _size(group: Group, objects: Objects) -> tuple[int, bool]:
    """The pods needed, and whether more are optional."""
    for key in _COUNTED.values():
        if count := group.tag(key):
            return _count(count, key), False
    if named := next(filter(None, map(_pod_group, group.pods)), None):
        spec = _workload(named, objects).get("spec") or {}
        tasks = sum(_count(n, "minTaskMember", 0) for n in (spec.get("minTaskMember") or {}).values())
        return max(_count(spec.get("minMember") or 0, "minMember", 0), tasks, 1), True
    if task_groups := group.tag(_YUNIKORN_GROUPS):
        return _yunikorn_size(task_groups, group.pods), True
    for key in _MINIMUMS:
        if count := group.tag(key):
            return _count(count, key), True
    owners = dict.fromkeys(pod.owner for pod in group.pods)
    for owner in owners:
        if owner and owner.group == "kubeflow.org" and (owner.group, owner.kind) in PATHS:
            return _kubeflow_size(_workload(owner, objects).get("spec") or {}, group.pods)
    if len(owners) == 1 and (owner := next(iter(owners))) and _is_job(owner):
        spec = _workload(owner, objects).get("spec") or {}
        parallelism = int(spec.get("parallelism") or 1)
        return min(parallelism, int(spec.get("completions") or parallelism)), False
    raise _Unknown(f"the size of its gang is not known; set {GANG_SIZE} on its pods")


def _workload(named: Reference, objects: Objects) -> Json:
    if named not in objects.workloads:
        raise _Unknown(f"its {named.kind} {named.name[:253]!r} ({named.group}) is not found")
    return objects.workloads[named]


def _count(value: object, key: str, least: int = 1) -> int:
    if not re.fullmatch(r"[0-9]{1,7}", str(value).strip()) or int(str(value)) < least:
        raise Unplannable(f"{key} is {str(value)[:40]!r}; write a whole number, {least} or more")
    return int(str(value))


def _yunikorn_size(task_groups: str, pods: Sequence[Pod]) -> int:
    try:
        minimums = {group["name"]: _count(group["minMember"], "minMember", 0) for group in json.loads(task_groups)}
    except (ValueError, TypeError, KeyError, RecursionError):
        raise Unplannable(f"{_YUNIKORN_GROUPS} is not a JSON list of groups with a name and a minMember") from None
    # A Spark driver creates its executors, so it cannot wait for them.
    return 1 if all(pod.tag("spark-role") == "driver" for pod in pods) else max(1, sum(minimums.values()))


def _kubeflow_size(spec: Json, pods: Sequence[Pod]) -> tuple[int, bool]:
    roles = next((dict(roles) for key, roles in spec.items() if key.endswith("ReplicaSpecs") and roles), {})
    # Such a launcher is not waited for. If an earlier run has left one, it must not pass for a worker either.
    left_over = any(_is_job(pod.owner) for pod in pods) and not any(pod.gpus and pod.running for pod in pods)
    late = spec.get("launcherCreationPolicy") == "WaitForWorkersReady" and not left_over and roles.pop("Launcher", None)
    size = sum(_count(role.get("replicas", 1), "replicas", 0) for role in roles.values())
    if least := ((spec.get("runPolicy") or {}).get("schedulingPolicy") or {}).get("minAvailable"):
        return max(1, min(size, _count(least, "minAvailable") - bool(late))), True
    if least := (spec.get("elasticPolicy") or {}).get("minReplicas"):
        return _count(least, "minReplicas"), True
    return max(1, size), False


def _done(pods: Sequence[Pod], live: Sequence[Pod], objects: Objects) -> int:
    """Members that have succeeded. A pod left over from an earlier gang of this name is none."""
    owners = {pod.owner_uid for pod in live if pod.owner_uid}
    newest = max(filter(None, (pod.created_at for pod in live if pod.node)), default=None)
    succeeded = Counter(
        pod.owner
        for pod in pods
        if pod.phase == "Succeeded"
        # A pod may exit with 0 because it was evicted.
        and (pod.gone_by is None or any(other.running for other in live))
        and (pod.owner_uid in owners or (newest and pod.started_at and pod.started_at >= newest))
    )
    for owner in {pod.owner for pod in live if _is_job(pod.owner)}:
        # A Job still counts the pods that have been collected.
        status = (objects.workloads.get(owner, {}) if owner else {}).get("status") or {}
        succeeded[owner] = max(succeeded[owner], int(status.get("succeeded") or 0))
    return succeeded.total()
