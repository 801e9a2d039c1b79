"""Kubernetes' Jobs, and other controllers whose pods have been given a gang's size."""

from __future__ import annotations

from collections.abc import Sequence

from gpuplan.api.adapters.k8s.objects import kinds
from gpuplan.api.adapters.k8s.objects.fields import tag_of, text
from gpuplan.api.adapters.k8s.objects.kinds import Json, Reference
from gpuplan.api.adapters.k8s.objects.pod import Pod
from gpuplan.api.adapters.k8s.workloads.parts import GANG_SIZE, Lookup, grouped, succeeded

MINIMUMS = ("scheduling.volcano.sh/group-min-member", "kai.scheduler/batch-min-member")
YUNIKORN_GROUPS = "yunikorn.apache.org/task-groups"


def group_of(pod: Pod, lookup: Lookup) -> str | None:
    """A size of 1 says that the controller's pods do not depend on each other."""
    if pod.owner is None:
        return None
    if size := stated_size(pod, lookup):
        return None if size.strip() == "1" and not pod.tag(*MINIMUMS) else id_by_owner(pod)
    is_gang = kinds.JOB.includes(pod.owner) and not is_sweep(lookup.field(pod.owner, "spec"))
    return id_by_owner(pod) if is_gang else None


def stated_size(pod: Pod, lookup: Lookup) -> str | None:
    """A gang's size or minimum, on the pod or on its controller."""
    owner = lookup.objects.named.get(pod.owner) if pod.owner else None
    return pod.tag(GANG_SIZE, YUNIKORN_GROUPS, *MINIMUMS) or (owner and tag_of(owner, GANG_SIZE, *MINIMUMS)) or None


def id_by_owner(pod: Pod) -> str | None:
    """The id of a gang of all the pods of this pod's controller."""
    return f"{pod.namespace}/{pod.owner.kind.lower()}/{pod.owner.name}" if pod.owner else None


def is_sweep(spec: Json) -> bool:
    """Pods that never all run together cannot depend on each other."""
    return int(spec.get("completions") or 0) > int(spec.get("parallelism") or 1)


def size(spec: Json) -> int:
    """The pods that a Job runs at once."""
    parallelism = int(spec.get("parallelism") or 1)
    return min(parallelism, int(spec.get("completions") or parallelism))


def indexes_fail_alone(spec: Json) -> bool:
    """Whether the Job goes on when one index has failed for good."""
    return spec.get("backoffLimitPerIndex") is not None


def ended(job: Reference | None, lookup: Lookup) -> int:
    """The pods that a Job will not create again. It still counts those that have been collected."""
    status = lookup.field(job, "status") if kinds.JOB.includes(job) else {}
    ranges = (each.partition("-") for each in text(status.get("failedIndexes")).split(",") if each)
    failed = sum(int(last or first) - int(first) + 1 for first, _, last in ranges)
    return int(status.get("succeeded") or 0) + failed


def done(pods: Sequence[Pod], lookup: Lookup) -> int:
    """The members of a gang that have ended for good."""
    total = 0
    for owner, own in grouped(pods, lambda pod: pod.owner).items():
        present = any(pod.pending or pod.holds_room for pod in own)
        total += max(succeeded(own, pods), ended(owner, lookup) if present else 0)
    return total
