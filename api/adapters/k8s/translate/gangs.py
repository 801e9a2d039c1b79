"""Gangs: the pods that start and stop as one job, and the state that they are in."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from gpuplan.api.adapters.k8s.objects import kinds
from gpuplan.api.adapters.k8s.objects.fields import is_true
from gpuplan.api.adapters.k8s.objects.pod import Pod
from gpuplan.api.adapters.k8s.workloads.jobs import id_by_owner
from gpuplan.api.adapters.k8s.workloads.parts import Group, Part, by_rank, expected_like, group_id, setting
from gpuplan.api.adapters.k8s.workloads.role_names import role_of

EXPEDITE = "gpuplan/expedite"
JOB = "gpuplan/job"
"""Put on a pod when it is started: the job that it was started as."""
SEGMENT = ("gpuplan/segment", "kai.scheduler/segment-size")


@dataclass(frozen=True, eq=False)
class Gang:
    """`pods` are in the order of their ranks. A group is one gang, and those of its parts that cannot join that."""

    id: str
    pods: Sequence[Pod]
    group: Group
    needs: int = 1
    """The pods that must be there, beside those that have succeeded."""
    fault: str | None = None
    expected: Sequence[Pod] = ()
    """Pods that are created only once others have their nodes."""
    optional: frozenset[Pod] = frozenset()
    """The pods with GPUs that it can do without."""
    filler: bool = False
    """It is somebody else's pod with no GPU, which gives way to a GPU job of a higher priority."""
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
        return [pod for pod in self.pods if pod.holds_room and (pod.accelerated or self.filler)]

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
        return self.suspended or any(pod.held for pod in self.pending)

    @cached_property
    def suspended(self) -> bool:
        """Whether its controller has been told to delete its pods."""
        specs = (workload.get("spec") or {} for workload in self.group.workloads)
        return any(is_true(spec.get("suspend") or (spec.get("runPolicy") or {}).get("suspend")) for spec in specs)

    @cached_property
    def comes_back(self) -> bool:
        """Whether a controller makes each of its pods anew."""
        return all(pod.owner for pod in self.pods if pod.accelerated or self.filler)

    @cached_property
    def replaces_lost(self) -> bool:
        """Whether the pods that it lacks are there, or will come, while the others run."""
        return not self.group.needs.restarts_whole and (self.comes_back or (self.short and not self.missing))

    @cached_property
    def stand_ins(self) -> list[Pod]:
        """For the pods that its controller has yet to make anew, such as during a Job's back-off."""
        if not (self.missing and self.comes_back):
            return []
        lost = [pod for pod in self.pods if pod.accelerated and pod.node and _is_lost(pod)]
        lost.sort(key=lambda pod: pod.created_at.timestamp() if pod.created_at else 0, reverse=True)
        return [expected_like(pod, pod.name, pod.owner, {}) for pod in lost[: self.missing] if pod.owner]

    @cached_property
    def missing(self) -> int:
        """Pods that should exist by now, and do not."""
        there = (*self.unplaced, *self.running)
        return max(0, self.needs - sum(pod not in self.optional for pod in there))

    @cached_property
    def short(self) -> bool:
        """Whether it holds GPUs with fewer pods than it needs."""
        return any(pod.running for pod in self.holders) and len(self.running) + len(self.seats) < self.needs

    @cached_property
    def broken(self) -> bool:
        """A pod that has merely vanished may have succeeded and been collected, so a loss must be seen."""
        return self.short and (any(map(_is_lost, self.pods)) or any(pod not in self.seats for pod in self.pending))

    @cached_property
    def asks_to_be_expedited(self) -> bool:
        """Which only an operator can order."""
        return bool(self.tag(EXPEDITE))

    def tag(self, *keys: str) -> str | None:
        """A setting, from its pods or else from their Job or PodGroup."""
        return setting(self.pods, self.group.workloads, *keys)


def _is_lost(pod: Pod) -> bool:
    return pod.phase == "Failed" or (pod.gone_by is not None and pod.phase != "Succeeded")


class _Minimum(NamedTuple):
    """The least that a part needs."""

    pods: list[Pod]
    missing: int
    optional: list[Part]
    """The parts under it that it can do without."""


def split(group: Group, managed: Sequence[Pod], in_transit: bool, spared: bool) -> Iterator[Gang]:
    """A group's gangs. While it is `in_transit`, starting or stopping, its pending pods are no late arrivals.

    Pods that are not `managed`, or that run as another job, count towards the minimum and are in none of them.
    While its run is `spared`, as a resize or a stop was refused, each pending pod is a job of its own.
    """
    needs = group.needs
    members: defaultdict[str, list[Pod]] = defaultdict(list)
    for pod in managed:
        members[_started_as(pod, group) or group.id].append(pod)
    core = members.pop(group.id, [])
    least = _minimum(needs.whole, set(core))
    needed = set(least.pods)
    runs = not in_transit and any(pod.running and pod.accelerated for pod in core)
    followers: dict[Pod, tuple[str, int]] = {}
    if group.fault:
        pass
    elif _each_alone(group):
        followers = {pod: (pod.id, 1) for pod in core if not (pod.node and pod.annotations.get(JOB) == group.id)}
    elif runs and spared:
        followers = {pod: (pod.id, 1) for pod in core if pod.pending and pod.accelerated}
    elif group.tag(*SEGMENT):
        pass
    elif needs.elastic:
        followers = _followers(group, core, least, runs and needs.runs_on)
    elif runs:
        followers = {pod: (pod.id, 1) for pod in core if pod.pending and pod.accelerated and pod not in needed}
    core = [pod for pod in core if pod not in followers]
    necessary = len(needed.intersection([*core, *needs.expected])) + least.missing
    extras = [pod for pod in core if pod.live and pod.accelerated and (needs.elastic or (runs and pod.pending))]
    if core:
        optional = frozenset(extras) - needed
        yield Gang(group.id, core, group, max(1, necessary), group.fault, needs.expected, optional)
    sizes = dict(followers.values())
    for pod, (name, _) in followers.items():
        members[name].append(pod)
    blocked = necessary > sum(pod.running for pod in core) and not runs and not _each_alone(group)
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


def _minimum(part: Part, core: Set[Pod]) -> _Minimum:
    """Of parts, those that are complete or run already go first. Of pods, those that run, and then those with GPUs.

    A pod that runs outside the `core` is there whatever becomes of that.
    """
    inner = [(each, _minimum(each, core)) for each in part.parts]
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
        its = _minimum(optional.pop(0), core)
        pods, optional, missing = pods + its.pods, its.optional + optional, missing + its.missing
    if (short := short - len(pods) - missing) > 0:
        taken = set(pods)
        spare = [pod for pod in part.pods if pod.live and pod not in taken]
        spare.sort(key=lambda pod: (not pod.running, pod in core, not pod.accelerated))
        pods += spare[:short]
        missing += max(0, short - len(spare))
    return _Minimum(pods, missing, optional)


def _followers(group: Group, core: Sequence[Pod], least: _Minimum, runs_on: bool) -> dict[Pod, tuple[str, int]]:
    """The pending pods that `min_instances` cannot describe, each with the id and the size of its own gang.

    They are of a role that has no minimum, or of a part that comes whole, or has no pod left in a run that goes on.
    """
    necessary = set(least.pods)
    roles = {_likeness(pod) for pod in core if pod in necessary or pod.running}
    waiting = {pod for pod in core if pod.pending and pod not in necessary}
    followers = {pod: (pod.id, 1) for pod in core if pod in waiting and pod.accelerated and _likeness(pod) not in roles}
    absent = [part for part in group.needs.whole.parts if runs_on and not any(pod.running for pod in part.pods)]
    for part in (*least.optional, *absent):
        its = _minimum(part, set(core))
        size = len(its.pods) + its.missing
        own = [pod for pod in its.pods if pod.pending and pod in core and (pod in waiting or part in absent)]
        if size > 1 and (part not in absent or any(pod.accelerated for pod in own)):
            name = f"{group.id}/part/{group_id(group.pods[0], '', part.name).rpartition('/')[2]}"
            followers |= dict.fromkeys(own, (name, size))
        elif part in absent:
            followers |= {pod: (pod.id, 1) for pod in own if pod.accelerated}
    return followers


def _likeness(pod: Pod) -> object:
    return role_of(pod), frozenset(pod.requests.items()), repr(pod.placement.get("nodeSelector"))
