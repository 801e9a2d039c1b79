"""Pods of one gang that may not lie together: by anti-affinity, by their host ports, or because their owner says so."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import combinations

from gpuplan.api.adapters.k8s.objects import matching
from gpuplan.api.adapters.k8s.objects.fields import Unplannable
from gpuplan.api.adapters.k8s.objects.pod import Pod
from gpuplan.api.adapters.k8s.objects.resources import HOST_PORT
from gpuplan.api.adapters.k8s.translate.eligibility import Eligibility
from gpuplan.api.adapters.k8s.translate.levels import Levels
from gpuplan.api.adapters.k8s.translate.neighbours import ANTI_AFFINITY
from gpuplan.api.adapters.k8s.translate.roles import PodRole
from gpuplan.api.adapters.k8s.workloads.parts import Span

APART = "room apart from a gang's other roles"
"""The planner keeps only the instances of one role apart. Roles exclude each other by using this resource up."""
WHOLE_NODE = 1000
"""How much of it a node has."""


def keep_apart(
    roles: Sequence[PodRole], spans: Sequence[Span], one_a_node: bool, eligibility: Eligibility, levels: Levels
) -> None:
    """Sets the roles' fields. `one_a_node` holds for the pods with GPUs. Exclusive spans have been seen to."""
    settled = {span.level for span in spans if span.exclusive}
    for role in roles:
        pods = role.pods
        keys = _levels_between(pods[:2], pods[-2:]) - settled if len(pods) > 1 else set()
        for level in sorted(keys - {matching.HOSTNAME}):
            if not levels.is_domain(level) or role.segment:
                raise _unsupported(level)
            role.segment, role.distinct_domains = 1, True
        by_wish = one_a_node and pods[0].accelerated
        role.distinct_nodes = by_wish or bool(keys) or (len(pods) > 1 and eligibility.needs_own_nodes(pods[0]))
    clashing: set[PodRole] = set()
    for one, other in combinations(roles, 2):
        keys = _levels_between(one.pods[:1], other.pods[:1]) - settled
        if wider := keys - {matching.HOSTNAME}:
            raise _unsupported(min(wider))
        first, second = one.pods[0], other.pods[0]
        by_wish = one_a_node and first.accelerated and second.accelerated
        same_port = any(name.startswith(HOST_PORT) and name in second.requests for name in first.requests)
        if (keys or by_wish or same_port) and one.gpus + other.gpus <= levels.most_gpus:
            clashing |= {one, other}
    # The pods of one role may still share their nodes.
    sharers = (role for role in roles if role in clashing and not role.distinct_nodes)
    sharing = max(sharers, key=lambda role: len(role.pods), default=None)
    for role in clashing:
        role.reserves = {APART: 1 if role is sharing else WHOLE_NODE}


def _levels_between(some: Sequence[Pod], others: Sequence[Pod]) -> set[str]:
    """The keys by which anti-affinity, in either direction, keeps one of some pods from one of the others."""
    pairs = [pair for one in some for other in others if one is not other for pair in ((one, other), (other, one))]
    return {
        str(term["topologyKey"])
        for pod, other in pairs
        for term in matching.pod_terms(pod, ANTI_AFFINITY)
        if matching.term_selects(term, pod, other)
    }


def _unsupported(level: str) -> Unplannable:
    return Unplannable(f"its pods keep apart by {level}, and only a node or, within a role, a domain is supported")
