"""What each kind of workload calls the pods of one template."""

from __future__ import annotations

from gpuplan.api.adapters.k8s.objects.pod import Pod
from gpuplan.api.adapters.k8s.workloads import grove, jobset, kai, leaderworkerset, ray, volcano

_ROLE_MARKS = (
    *(jobset.REPLICATED_JOB, "training.kubeflow.org/replica-type", ray.GROUP, volcano.TASK, kai.SUBGROUP),
    *(grove.CLIQUE, "kueue.x-k8s.io/podset", "kueue.x-k8s.io/role-hash", "yunikorn.apache.org/task-group-name"),
)


def role_of(pod: Pod) -> str:
    """What the pod's workload calls the pods of its template, or nothing."""
    if index := pod.tag(leaderworkerset.WORKER_INDEX):
        return "leader" if index == "0" else "worker"
    return pod.tag(*_ROLE_MARKS) or ""
