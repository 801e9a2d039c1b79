"""Gangs: the pods that start and stop as one job, and the state that they are in."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from gpuplan.api.adapters.k8s.objects import kinds
from gpuplan.api.adapters.k8s.objects.fields import is_true
from gpuplan.api.adapters.k8s.objects.pod import Pod
from gpuplan.api.adapters.k8s.workloads.jobs import id_by_owner
from gpuplan.api.adapters.k8s.workloads.parts import Group, Part, by_rank, group_id, setting

EXPEDITE = "gpuplan/expedite"
JOB = "gpuplan/job"
"""Put on a pod when it is started: the job that it was started as."""
SEGMENT = ("gpuplan/segment", "kai.scheduler/segment-size")


@dataclass(frozen=True, eq=False)
class Gang:
    """`pods` are in the order of their ranks. A group is one gang, or its minimum and the gangs that follow that."""

    id: str
    pods: Sequence[Pod]
    group: Group
    needs: int = 1
    """The pods that must be there, beside those that have succeeded."""
    fault: str | None = None
    expected: Sequence[Pod] = ()
    """Pods that are created only once others have their nodes."""
    seats: Mapping[Pod, str] = field(default_factory=dict)
    """The nodes that its present start has set aside for pending and expected pods."""

    @cached_property
    def pending(self) -> list[Pod]:
        """The pods that still need a node."""
        return [pod for pod in self.pods if pod.pending]

    @cached_property
    def running(self) -> list[Pod]:
        """The pods that have a node, and have not been told to exit."""
        return [pod for pod in self.pods if pod.running]

    @cached_property
    def holders(self) -> list[Pod]:
        """The pods that hold GPUs or slices, on their way out or not."""
        return [pod for pod in self.pods if pod.holds_room and pod.accelerated]

    @cached_property
    def unplaced(self) -> list[Pod]:
        """The pending and the expected pods."""
        return by_rank([*self.pending, *self.expected]) if self.expected else self.pending

    @cached_property
    def helpers(self) -> list[Pod]:
        """Pending pods that need no GPU, such as a launcher."""
        return [pod for pod in self.pending if not pod.accelerated]

    @cached_property
    def owners(self) -> frozenset[str]:
        """Tells this gang from an earlier one of its name. A JobSet that restarts makes new Jobs, and is the same."""
        uids = [pod.owner_uid or pod.uid for pod in self.pods]
        sets = (each for each in self.group.workloads if each.get("kind") == kinds.JOB_SET.name)
        uids += filter(None, (each["metadata"].get("uid") for each in sets))
        return frozenset(str(uid)[-12:] for uid in uids)

    @cached_property
    def has_run(self) -> bool:
        """Whether it holds GPUs, or has them set aside."""
        return bool(self.holders or self.seats)

    @cached_property
    def needs_plan(self) -> bool:
        """Whether it waits for GPUs or slices."""
        return any(pod.accelerated for pod in self.unplaced)

    @cached_property
    def held(self) -> bool:
        """Whether somebody else keeps it from starting."""
        suspended = (is_true((workload.get("spec") or {}).get("suspend")) for workload in self.group.workloads)
        return any(pod.held for pod in self.pending) or any(suspended)

    @cached_property
    def missing(self) -> int:
        """Pods that should exist by now, and do not."""
        return max(0, self.needs - len(self.unplaced) - len(self.running))

    @cached_property
    def short(self) -> bool:
        """Whether it holds GPUs with fewer pods than it needs."""
        return any(pod.running for pod in self.holders) and len(self.running) + len(self.seats) < self.needs

    @cached_property
    def broken(self) -> bool:
        """A pod that has merely vanished may have succeeded and been collected, so a loss must be seen."""
        lost = (pod.phase == "Failed" or (pod.gone_by and pod.phase != "Succeeded") for pod in self.pods)
        return self.short and (any(lost) or any(pod not in self.seats for pod in self.pending))

    @cached_property
    def asks_to_be_expedited(self) -> bool:
        """Which only an operator can order."""
        return bool(self.tag(EXPEDITE))

    def tag(self, *keys: str) -> str | None:
        """A setting, from its pods or else from their Job or PodGroup."""
        return setting(self.pods, self.group.workloads, *keys)


class _Minimum(NamedTuple):
    """The least that a part needs."""

    pods: list[Pod]
    missing: int
    optional: list[Part]
    """The parts under it that it can do without."""


def split(group: Group, managed: Sequence[Pod], in_transit: bool) -> Iterator[Gang]:
    """A group's gangs. While it is `in_transit`, starting or stopping, its pending pods are no late arrivals.

    Pods that are not `managed`, or that run as another job, count towards the minimum and are in none of them.
    """
    needs = group.needs
    members: defaultdict[str, list[Pod]] = defaultdict(list)
    for pod in managed:
        members[_started_as(pod, group) or group.id].append(pod)
    core = members.pop(group.id, [])
    least = _minimum(needs.whole)
    survives = needs.survives and not in_transit and any(pod.running and pod.accelerated for pod in core)
    followers: dict[Pod, tuple[str, int]] = {}
    if group.fault:
        pass
    elif _each_alone(group):
        followers = {pod: (pod.id, 1) for pod in core if not (pod.node and pod.annotations.get(JOB) == group.id)}
    elif survives or (needs.elastic and not group.tag(*SEGMENT)):
        followers = _followers(group, core, least, survives)
    core = [pod for pod in core if pod not in followers]
    necessary = len(set(least.pods).intersection([*core, *needs.expected])) + least.missing
    if core:
        yield Gang(group.id, core, group, 0 if survives else max(1, necessary), group.fault, needs.expected)
    sizes = dict(followers.values())
    for pod, (name, _) in followers.items():
        members[name].append(pod)
    blocked = necessary > sum(pod.running for pod in core) and not survives and not _each_alone(group)
    first = f"it follows once the first {len(least.pods) + least.missing} pods of {group.id} run"
    for name, pods in members.items():
        size = sizes.get(name) or sum(pod.phase != "Succeeded" for pod in pods)
        yield Gang(name, by_rank(pods), group, size, first if blocked and name in sizes else None)


def _started_as(pod: Pod, group: Group) -> str | None:
    """A running job keeps its name, and so its protection, when its PodGroup goes or is read in another way."""
    name = pod.annotations.get(JOB) if pod.node else None
    return name if name and (name in (pod.id, id_by_owner(pod)) or name.startswith(f"{group.id}/")) else None


def _each_alone(group: Group) -> bool:
    needs = group.needs
    tied = needs.whole.parts or any(span.required for span in needs.spans) or group.tag(*SEGMENT)
    return needs.elastic and needs.whole.least <= 1 and not tied


def _minimum(part: Part) -> _Minimum:
    """Of parts, those that are complete or run already go first. Of pods, those that run, and then those with GPUs."""
    inner = [(each, _minimum(each)) for each in part.parts]
    inner.sort(key=lambda pair: (pair[1].missing > 0, any(pod.pending for pod in pair[1].pods)))
    wanted = len(inner) if part.least_parts is None else part.least_parts
    pods: list[Pod] = []
    optional: list[Part] = []
    missing = max(0, wanted - len(inner)) * max([1, *(each.least for each in part.parts)])
    short = part.least - part.done
    for position, (each, its) in enumerate(inner):
        if position < wanted or len(pods) + missing < short:
            pods += its.pods
            optional += its.optional
            missing += its.missing
        else:
            optional.append(each)
    while optional and len(pods) + missing < short:
        its = _minimum(optional.pop(0))
        pods, optional, missing = pods + its.pods, its.optional + optional, missing + its.missing
    if (short := short - len(pods) - missing) > 0:
        taken = set(pods)
        spare = [pod for pod in part.pods if pod.live and pod not in taken]
        spare.sort(key=lambda pod: (pod.pending, not pod.accelerated))
        pods += spare[:short]
        missing += max(0, short - len(spare))
    return _Minimum(pods, missing, optional)


def _followers(group: Group, core: Sequence[Pod], least: _Minimum, survives: bool) -> dict[Pod, tuple[str, int]]:
    """The pending pods that start after the minimum, each with the id and the size of its own gang."""
    necessary = set() if survives else set(least.pods)
    waiting = {pod: None for pod in core if pod.pending and pod not in necessary}
    followers = {pod: (pod.id, 1) for pod in waiting if pod.accelerated}
    for part in least.optional:
        its = _minimum(part)
        if (size := len(its.pods) + its.missing) > 1:
            name = f"{group.id}/part/{group_id(group.pods[0], '', part.name).rpartition('/')[2]}"
            followers |= {pod: (name, size) for pod in its.pods if pod in waiting}
    return followers
