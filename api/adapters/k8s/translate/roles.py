"""Pods as the planner's instances. Like pods are one role, and a job with one role has none."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from gpuplan.api.adapters.k8s.objects.fields import Unplannable
from gpuplan.api.adapters.k8s.objects.pod import Pod
from gpuplan.api.adapters.k8s.objects.resources import GIB, ONE
from gpuplan.api.adapters.k8s.translate.eligibility import Selector, intersection
from gpuplan.api.adapters.k8s.workloads.parts import by_rank, grouped
from gpuplan.api.adapters.k8s.workloads.role_names import role_of
from gpuplan.models.schema import limits


@dataclass(eq=False)
class PodRole:
    """Pods that the planner takes to be alike, each as large as the largest."""

    pods: list[Pod]
    selector: Selector = field(default_factory=dict)
    segment: int | str | None = None
    within: str | None = None
    prefer_within: list[str] = field(default_factory=list)
    exclusive: bool = False
    """No other exclusive role may lie in its place of the level `within`."""
    distinct_nodes: bool = False
    distinct_domains: bool = False
    reserves: dict[str, int] = field(default_factory=dict)
    """Named resources beyond those that its pods ask for."""

    @property
    def gpus(self) -> int:
        """Of each instance."""
        return self.pods[0].gpus


class Shape(NamedTuple):
    """A gang's size and placement."""

    fields: dict[str, Any]
    """Those of a `Job`."""
    by_role: list[list[Pod]]
    """Its pods in the order of the plan's lists of nodes."""
    levels: tuple[str, ...] = ()
    """The labels that its topology names, and that the snapshot's nodes must therefore show."""
    follows_load: bool = False
    """Whether it depends on where other pods run, beyond what its pods' own selectors say."""

    @property
    def lineup(self) -> list[Pod]:
        """All its pods."""
        return [pod for pods in self.by_role for pod in pods]


def size_of(pod: Pod, named: Collection[str]) -> tuple[int, int, int, tuple[tuple[str, int], ...]]:
    """What the plan counts of a pod: GPUs, CPUs, memory and named resources."""
    resources = tuple(sorted(entry for entry in pod.requests.items() if entry[0] in named))
    return pod.gpus, pod.requests.get("cpu", 0), pod.requests.get("memory", 0), resources


def merged(roles: Sequence[PodRole]) -> PodRole:
    """One role for pods that have the same GPUs and must be placed as one. It suits only the nodes that suit all."""
    return PodRole(
        by_rank(pod for role in roles for pod in role.pods),
        intersection([role.selector for role in roles]),
        segment=next(filter(None, (role.segment for role in roles)), None),
    )


def merged_by_gpus(roles: Sequence[PodRole]) -> list[PodRole]:
    """One role for each number of GPUs. Those with none stay as they are."""
    sizes = dict.fromkeys(role.gpus for role in roles if role.gpus)
    return [*(merged([r for r in roles if r.gpus == size]) for size in sizes), *(r for r in roles if not r.gpus)]


def as_they_run(
    pods: Sequence[Pod],
    named: Collection[str],
    optional: Collection[Pod] = (),
    selector: Callable[[Pod], Selector] = lambda _: {},
    segment: object = None,
) -> Shape:
    """The shape of pods that have their nodes and will not move. A `selector` says whose scarce nodes they hold."""
    roles = [
        PodRole(own)
        for own in grouped(pods, lambda pod: (size_of(pod, named), role_of(pod) if optional else "")).values()
    ]
    if len(roles) > limits.ROLES:
        roles = [PodRole(own) for own in grouped(pods, lambda pod: pod.gpus).values()]
    for role in roles:
        first, *others = (selector(pod) for pod in {pod.template: pod for pod in role.pods}.values())
        role.selector = {key: values for key, values in first.items() if all(o.get(key) == values for o in others)}
    if len(roles) == 1 and isinstance(segment, int) and not len(pods) % segment:
        roles[0].segment = segment
    return as_shape(roles, named, optional=optional if roles[0].segment or not segment else ())


def as_shape(
    roles: Sequence[PodRole],
    named: Collection[str],
    within: str | None = None,
    prefer_within: Sequence[str] = (),
    optional: Collection[Pod] = (),
) -> Shape:
    """`within` and `prefer_within` are the whole job's. Roles with GPUs come first, and in each the `optional` last."""
    if len(roles) > limits.ROLES:
        raise Unplannable(f"it has {len(roles):,} kinds of pod, and a job may have {limits.ROLES}")
    roles = sorted(roles, key=lambda role: not role.pods[0].accelerated)
    by_role = [role.pods if role.segment else sorted(role.pods, key=optional.__contains__) for role in roles]
    if len(roles) == 1:
        (only,) = roles
        preferred = list(dict.fromkeys([*only.prefer_within, *prefer_within]))
        fields = _fields(only, named, optional)
        return Shape(fields | {"within": only.within or within, "prefer_within": preferred}, by_role)
    uses: Counter[str] = Counter()
    listed = []
    for role in roles:
        name = (role_of(role.pods[0]) or role.pods[0].name)[:253]
        name = name if name.isprintable() and name.strip() == name else "role"
        uses[name] += 1
        listed.append(_fields(role, named, optional) | {"name": name if uses[name] == 1 else f"{name} ({uses[name]})"})
    return Shape({"roles": listed, "within": within, "prefer_within": list(prefer_within)}, by_role)


def _fewest(role: PodRole, optional: Collection[Pod]) -> int | None:
    """In whole segments. None if it needs all its pods."""
    step = role.segment or 1
    if not isinstance(step, int) or len(role.pods) % step:
        return None
    fewest = -(-max(sum(pod not in optional for pod in role.pods), 1) // step) * step
    return fewest if fewest < len(role.pods) else None


def in_units(amount: int, unit: int) -> float:
    """An amount in thousandths as CPUs or GiB."""
    return min(amount / unit, limits.RESOURCE)


def _fields(role: PodRole, named: Collection[str], optional: Collection[Pod]) -> dict[str, Any]:
    largest: Counter[str] = Counter()
    for requests in {pod.template: pod.requests for pod in role.pods}.values():
        largest |= requests
    resources = {name: min(-(-amount // ONE), limits.RESOURCE) for name, amount in largest.items() if name in named}
    return {
        "instances": len(role.pods),
        "min_instances": _fewest(role, optional) if optional else None,
        "gpus_per_instance": min(role.gpus, limits.INSTANCE_GPUS),
        "cpus_per_instance": in_units(largest["cpu"], ONE),
        "memory_gib_per_instance": in_units(largest["memory"], GIB),
        "resources_per_instance": resources | role.reserves,
        "node_selector": role.selector,
        "segment": role.segment,
        "within": role.within,
        "prefer_within": role.prefer_within,
        "distinct_nodes": role.distinct_nodes,
        "distinct_domains": role.distinct_domains,
    }
