"""What every kind of workload is read into: a tree of parts, each with a minimum, and their topology."""

from __future__ import annotations

import hashlib
import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

from gpuplan.api.adapters.k8s.devices import Devices
from gpuplan.api.adapters.k8s.objects.fields import Unplannable, tag_of
from gpuplan.api.adapters.k8s.objects.kinds import Json, Reference
from gpuplan.api.adapters.k8s.objects.pod import Pod, parse_pod

Key = TypeVar("Key", bound=Hashable)

GANG = "gpuplan/gang"
GANG_SIZE = "gpuplan/gang-size"
MOST_EXPECTED = 10_000
"""Pods of one gang that are planned before they exist."""
INDEXES = (
    "batch.kubernetes.io/job-completion-index",
    "training.kubeflow.org/replica-index",
    "leaderworkerset.sigs.k8s.io/worker-index",
    "apps.kubernetes.io/pod-index",
    "kueue.x-k8s.io/pod-group-pod-index",
    "grove.io/podclique-pod-index",
)
_FIRST_ROLES = ("master", "chief", "launcher", "head")


class Unknown(Unplannable):
    """The object that gives a gang's size is not there. A saved list is then taken to hold the whole gang."""


@dataclass(frozen=True)
class Part:
    """Pods of which a least number must start together. `pods` includes those of its own `parts`."""

    name: str
    pods: Sequence[Pod]
    least: int = 0
    done: int = 0
    """Those of `least` that have ended for good, and are not waited for."""
    parts: Sequence[Part] = ()
    least_parts: int | None = None
    """How many of its parts must start. By default all."""


@dataclass(frozen=True, eq=False)
class Span:
    """Pods that must, or would like to, lie on nodes with one value of a label."""

    pods: frozenset[Pod]
    level: str
    required: bool = True
    exclusive: bool = False
    """No other exclusive span may have that value."""


@dataclass(frozen=True)
class Needs:
    """What a workload needs in order to start."""

    whole: Part
    elastic: bool = False
    """Pods beyond the minimums are optional."""
    runs_on: bool = False
    """It is of use with fewer pods than its minimum, and so is never stopped for being short."""
    restarts_whole: bool = False
    """Its controller makes all its pods anew when one is lost."""
    keeps_helpers: bool = False
    """Its pods with no GPU outlive a preemption."""
    spans: Sequence[Span] = ()
    expected: Sequence[Pod] = ()
    """Pods that its controller creates only once others have a node. They are in `whole` too."""


@dataclass(frozen=True, eq=False)
class Group:
    """The pods of one workload, in the order of their ranks, so that neighbouring ranks share a segment."""

    id: str
    pods: Sequence[Pod]
    needs: Needs
    workloads: Sequence[Json] = ()
    fault: str | None = None

    def tag(self, *keys: str) -> str | None:
        """A setting, from the pods or else from their Job or PodGroup."""
        return setting(self.pods, self.workloads, *keys)


class Lookup:
    """What a reader of workloads may ask of the cluster."""

    def __init__(self, devices: Devices) -> None:
        self.objects = devices.objects
        self._devices = devices

    def spec(self, named: Reference) -> Json:
        """Raises `Unknown` if the object is not there."""
        if named not in self.objects.named:
            raise Unknown(f"its {named.kind} {named.name[:253]!r} ({named.group}) is not found")
        return self.field(named, "spec")

    def field(self, named: Reference | None, field: str) -> Json:
        """An object's `spec` or `status`. Empty if it is not there."""
        return (self.objects.named.get(named, {}) if named else {}).get(field) or {}

    def from_template(self, template: Json, leader: Pod) -> Pod:
        """The pod that a controller would make of a template, with the gates that its leader was given."""
        metadata = (template.get("metadata") or {}) | {"name": leader.name, "namespace": leader.namespace}
        (pod,) = self._devices.counted([parse_pod({"metadata": metadata, "spec": template["spec"]})])
        return replace(pod, scheduler=leader.scheduler)


def expected_like(model: Pod, name: str, owner: Reference, labels: dict[str, str]) -> Pod:
    """A pod that does not exist yet. The affinity to other pods that a webhook gives a leader is not its own."""
    affinity = {kind: rules for kind, rules in model.placement.get("affinity", {}).items() if kind == "nodeAffinity"}
    return replace(
        model,
        name=name,
        uid="",
        owner=owner,
        labels=model.labels | labels,
        node=None,
        bound=False,
        gates=(),
        gone_by=None,
        phase="Pending",
        placement=model.placement | {"affinity": affinity},
    )


def setting(pods: Iterable[Pod], workloads: Iterable[Json], *keys: str) -> str | None:
    """The first of these labels or annotations on a pod that has not finished, or else on a workload."""
    on_pods = (pod.tag(*keys) for pod in pods if not pod.finished)
    return next(filter(None, on_pods), None) or next(filter(None, (tag_of(w, *keys) for w in workloads)), None)


def count(value: object, key: str, least: int = 1) -> int:
    """A number of pods, as a user has written it."""
    if not re.fullmatch(r"[0-9]{1,10}", str(value).strip()) or int(str(value)) < least:
        raise Unplannable(f"{key} is {str(value)[:40]!r}; write a whole number, {least} or more")
    return int(str(value))


def group_id(pod: Pod, kind: str, name: str) -> str:
    """A job's id. A name that no Kubernetes object could have is replaced by its digest."""
    plain = re.fullmatch(r"[A-Za-z0-9_.-]{1,400}", name)
    return f"{pod.namespace}/{kind}/{name if plain else hashlib.sha256(ascii(name).encode()).hexdigest()[:16]}"


def grouped(pods: Iterable[Pod], key: Callable[[Pod], Key]) -> dict[Key, list[Pod]]:
    """The pods for each key, in their order."""
    found = defaultdict(list)
    for pod in pods:
        found[key(pod)].append(pod)
    return dict(found)


def spans_of(pods: Iterable[Pod], required: object, preferred: object = None) -> list[Span]:
    """The spans for a required and a preferred level, either of which may be absent."""
    members = frozenset(pods)
    return [Span(members, str(level), must) for level, must in ((required, True), (preferred, False)) if level]


def succeeded(pods: Sequence[Pod], group: Sequence[Pod]) -> int:
    """Those of `pods` that have done their share of the present gang. One left from an earlier gang has not."""
    if not (finished := [pod for pod in pods if pod.phase == "Succeeded"]):
        return 0
    live = [pod for pod in group if pod.pending or pod.holds_room]
    owners = {pod.owner_uid for pod in live if pod.owner_uid}
    newest = max(filter(None, (pod.created_at for pod in live if pod.node)), default=None)
    # A pod may exit with 0 because it was evicted.
    runs_on = any(pod.running for pod in live)
    return sum(
        bool(pod.owner_uid in owners or (newest and pod.started_at and pod.started_at >= newest))
        for pod in finished
        if pod.gone_by is None or runs_on
    )


def by_rank(pods: Iterable[Pod]) -> list[Pod]:
    """Leaders first, then by controller, index and name."""
    listed = list(pods)
    return sorted(listed, key=_rank) if len(listed) > 1 else listed


def _rank(pod: Pod) -> tuple[bool, str, str, str]:
    first = (pod.tag("training.kubeflow.org/replica-type", "ray.io/node-type") or "").lower() in _FIRST_ROLES
    owner = pod.owner.name if pod.owner else ""
    return not first, _padded(owner), _padded(pod.tag(*INDEXES) or ""), _padded(pod.name)


def _padded(name: str) -> str:
    """Sorts worker-10 after worker-9."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(12), name)
