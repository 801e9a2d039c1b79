"""Volcano's PodGroups: a minimum for each task, subgroups, and the tiers of its network."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace

from gpuplan.api.adapters.k8s.objects import matching
from gpuplan.api.adapters.k8s.objects.kinds import Json
from gpuplan.api.adapters.k8s.objects.node import KubeNode
from gpuplan.api.adapters.k8s.objects.pod import Pod
from gpuplan.api.adapters.k8s.workloads.parts import Lookup, Needs, Part, Span, count, grouped, spans_of, succeeded

GROUP_NAMES = ("scheduling.k8s.io/group-name", "scheduling.volcano.sh/group-name")
TASK = "volcano.sh/task-spec"
MODE = "volcano.sh/network-topology-mode"
HIGHEST_TIER = ("volcano.sh/network-topology-highest-tier", "volcano.sh/network-topology-highest-tier-allowed")
TIER = "HyperNode of tier "
"""With a number, the label that the adapter gives a node for each tier."""


def may_name_tiers(pod: Pod) -> bool:
    """Whether the cluster's HyperNodes are needed to plan this pod."""
    return bool(pod.tag(*GROUP_NAMES, MODE))


def needs(pods: Sequence[Pod], spec: Json, done: int, lookup: Lookup) -> Needs:
    """What a PodGroup's spec asks of its pods."""
    minimums = {task: count(least, "minTaskMember", 0) for task, least in (spec.get("minTaskMember") or {}).items()}
    least = max(count(spec.get("minMember") or 0, "minMember", 0), sum(minimums.values()), 1)
    spans = network_spans(pods, spec.get("networkTopology"), lookup.objects.hyper_nodes)
    parts = []
    for policy in spec.get("subGroupPolicy") or []:
        subgroups = _subgroups(pods, policy)
        wanted = count(policy.get("minSubGroups") or 0, "minSubGroups", 0)
        members = [pod for subgroup in subgroups for pod in subgroup.pods]
        parts.append(Part(str(policy["name"]), members, parts=subgroups, least_parts=wanted))
        for subgroup in subgroups:
            spans += network_spans(subgroup.pods, policy.get("networkTopology"), lookup.objects.hyper_nodes)
    by_task = grouped(pods, lambda pod: pod.tag(TASK))
    if not parts and any(by_task):
        tasks = {task: by_task.get(task, []) for task in minimums}
        parts = [Part(task, own, minimums[task], succeeded(own, pods)) for task, own in tasks.items()]
    return Needs(Part("", pods, least, done, parts), elastic=True, spans=spans)


def network_spans(pods: Sequence[Pod], topology: Json | None, hyper_nodes: Sequence[Json]) -> list[Span]:
    """Volcano puts pods under the lowest tier that holds them. In hard mode it never goes above the highest allowed."""
    if not topology:
        return []
    specs = [each.get("spec") or {} for each in hyper_nodes]
    tiers = sorted({int(spec["tier"]) for spec in specs})
    spans = []
    if topology.get("mode", "hard") == "hard":
        if name := topology.get("highestTierName"):
            named = (int(spec["tier"]) for spec in specs if spec.get("tierName") == name)
            if (highest := next(named, None)) is None:
                return spans_of(pods, f"{TIER}{name}")
        else:
            highest = count(topology.get("highestTierAllowed") or 1, "highestTierAllowed")
        *tiers, highest = [tier for tier in tiers if tier <= highest] or [highest]
        spans = spans_of(pods, f"{TIER}{highest}")
    return spans + [Span(frozenset(pods), f"{TIER}{tier}", required=False) for tier in tiers]


def with_tiers(nodes: Sequence[KubeNode], hyper_nodes: Sequence[Json]) -> list[KubeNode]:
    """The nodes, each with a label for each tier: its highest HyperNode that is not above that tier."""
    above: dict[str, dict[int, str]] = {node.name: {} for node in nodes}
    members: dict[str, set[str]] = {}
    for item in sorted(hyper_nodes, key=lambda each: int(each["spec"]["tier"])):
        name, spec = str(item["metadata"]["name"]), item["spec"]
        members[name] = {node for member in spec.get("members") or [] for node in _selected(member, nodes, members)}
        for node in members[name] & above.keys():
            above[node][int(spec["tier"])] = name
    tiers = {int(item["spec"]["tier"]) for item in hyper_nodes}

    def labels(own: dict[int, str]) -> dict[str, str]:
        reached = {tier: max((each for each in own if each <= tier), default=None) for tier in tiers}
        return {f"{TIER}{tier}": own[highest] for tier, highest in reached.items() if highest is not None}

    return [replace(node, labels=node.labels | labels(above[node.name])) for node in nodes]


def _selected(member: Json, nodes: Sequence[KubeNode], lower: dict[str, set[str]]) -> list[str]:
    """The nodes under one member of a HyperNode. `lower` has those under each HyperNode of a lower tier."""
    selector, nested = member.get("selector") or {}, member.get("type") == "HyperNode"
    if exact := selector.get("exactMatch"):
        names = [str(exact["name"])]
    elif regex := selector.get("regexMatch"):
        try:
            names = list(filter(re.compile(regex["pattern"]).search, lower if nested else (n.name for n in nodes)))
        except re.error as error:
            raise ValueError(f"the pattern {regex['pattern']!r} cannot be read: {error}") from None
    else:
        names = [node.name for node in nodes if matching.selects(selector["labelMatch"], node.labels)]
    return [node for name in names for node in lower.get(name, ())] if nested else names


def _subgroups(pods: Sequence[Pod], policy: Json) -> list[Part]:
    """One for each set of values that the policy's pods have for its `matchLabelKeys`."""
    keys, size = policy.get("matchLabelKeys") or [], count(policy.get("subGroupSize") or 1, "subGroupSize")
    selected = (pod for pod in pods if matching.selects(policy.get("labelSelector") or {}, pod.labels))
    by_values = grouped(selected, lambda pod: "-".join([str(policy["name"]), *(pod.labels.get(k, "") for k in keys)]))
    return [Part(name, own, size, succeeded(own, pods)) for name, own in by_values.items()]
