"""Gangs: the pods that start and stop as one job, and the state that they are in."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from gpuplan.api.adapters.k8s.groups import Group, find_groups
from gpuplan.api.adapters.k8s.objects import Objects, Pod, is_true

JOB = "gpuplan/job"
"""Put on a pod when it is bound: the job that it was started as."""
SEGMENT = ("gpuplan/segment", "kai.scheduler/segment-size")

_INDEX = (
    "batch.kubernetes.io/job-completion-index",
    "training.kubeflow.org/replica-index",
    "apps.kubernetes.io/pod-index",
)
_FIRST_ROLES = ("master", "chief", "launcher")


@dataclass(frozen=True)
class Gang:
    """`pods` are in the order of their ranks, so that neighbouring ranks share a segment."""

    id: str
    pods: Sequence[Pod]
    group: Group
    needs: int = 1
    """The pods that must be there, beside those that have succeeded."""
    fault: str | None = None

    @cached_property
    def pending(self) -> list[Pod]:
        return [pod for pod in self.pods if pod.pending]

    @cached_property
    def running(self) -> list[Pod]:
        return [pod for pod in self.pods if pod.running]

    @cached_property
    def holders(self) -> list[Pod]:
        """The pods that hold GPUs, on their way out or not."""
        return [pod for pod in self.pods if pod.holds_room and pod.gpus]

    @cached_property
    def workers(self) -> list[Pod]:
        """The planner's instances."""
        return [pod for pod in self.pods if pod.gpus and (pod.pending or pod.running)]

    @cached_property
    def helpers(self) -> list[Pod]:
        """Pending pods that need no GPU, such as a launcher."""
        return [pod for pod in self.pending if not pod.gpus]

    @cached_property
    def owners(self) -> frozenset[str]:
        """Tells this gang from an earlier one of its name."""
        return frozenset((pod.owner_uid or pod.uid)[-12:] for pod in self.pods)

    @property
    def held(self) -> bool:
        suspended = (is_true((workload.get("spec") or {}).get("suspend")) for workload in self.group.workloads)
        return any(pod.gated for pod in self.pending) or any(suspended)

    @property
    def missing(self) -> int:
        """Pods that do not exist yet."""
        return max(0, self.needs - len(self.pending) - len(self.running))

    @property
    def short(self) -> bool:
        return any(pod.running for pod in self.holders) and len(self.running) < self.needs

    @property
    def broken(self) -> bool:
        """A pod that has merely vanished may have succeeded and been collected, so a loss must be seen."""
        lost = (pod.phase == "Failed" or (pod.gone_by and pod.phase != "Succeeded") for pod in self.pods)
        return self.short and (any(lost) or bool(self.pending))


def find_gangs(pods: Iterable[Pod], objects: Objects) -> dict[str, Gang]:
    return {gang.id: gang for group in find_groups(pods, objects) for gang in _split(group)}


def _split(group: Group) -> Iterator[Gang]:
    pods = sorted(group.pods, key=_rank)
    needs = max(1, group.size - group.done)
    if len({pod.gpus for pod in pods if pod.holds_room and pod.gpus}) > 1:
        # No plan bound these. One by one they can still be charged and preempted.
        yield from (_alone(pod, group, "the running pods of its gang differ in their GPUs") for pod in pods)
    elif group.fault or (not group.elastic and any(map(_started_alone, pods))):
        # Its PodGroup may have gone while it runs, and running jobs must keep their names.
        yield from (_alone(pod, group) for pod in pods if _started_alone(pod))
        if rest := [pod for pod in pods if not _started_alone(pod)]:
            yield Gang(group.id, rest, group, needs, group.fault)
    elif not group.elastic or group.tag(*SEGMENT):
        yield Gang(group.id, pods, group, needs)
    elif group.size == 1:
        yield from (_alone(pod, group) for pod in pods)
    else:
        yield from _core_and_extras(group, pods, needs)


def _core_and_extras(group: Group, pods: list[Pod], needs: int) -> Iterator[Gang]:
    """The least that an elastic group needs is a gang. Its other pods follow, each a job of its own."""
    extras = set(filter(_started_alone, pods))
    running_extras = sum(pod.running for pod in extras)
    quorate = sum(pod.running for pod in pods) >= needs
    core_running = sum(pod.running for pod in pods if pod.gpus and pod not in extras)
    waiting = [pod for pod in pods if pod.pending and pod.gpus]
    optional = waiting if quorate else waiting[max(0, group.size - core_running) :]
    extras.update(optional)
    if core := [pod for pod in pods if pod not in extras]:
        yield Gang(group.id, core, group, max(1, needs - running_extras))
    fault = None if quorate else f"it follows once the first {group.size} pods of {group.id} run"
    yield from (_alone(pod, group, fault) for pod in pods if pod in extras)


def _started_alone(pod: Pod) -> bool:
    return pod.node is not None and pod.annotations.get(JOB) == pod.id


def _alone(pod: Pod, group: Group, fault: str | None = None) -> Gang:
    return Gang(pod.id, [pod], Group(pod.id, [pod], group.workloads), fault=fault)


def _rank(pod: Pod) -> tuple[bool, str, str, str]:
    first = (pod.tag("training.kubeflow.org/replica-type") or "").lower() in _FIRST_ROLES
    owner = pod.owner.name if pod.owner else ""
    return not first, _padded(owner), _padded(pod.tag(*_INDEX) or ""), _padded(pod.name)


def _padded(name: str) -> str:
    """Sorts worker-10 after worker-9."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(12), name)
