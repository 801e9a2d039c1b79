"""The levels of the cluster's topology, as its nodes' labels give them."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from functools import cache

from gpuplan.api.adapters.k8s.objects.fields import Unplannable
from gpuplan.api.adapters.k8s.objects.node import KubeNode
from gpuplan.api.adapters.k8s.objects.resources import GPUS, ONE
from gpuplan.api.adapters.k8s.translate import nodes
from gpuplan.api.adapters.k8s.translate.eligibility import Eligibility, Selector

DOMAIN = "domain"
"""The planner's name for the level of NVLink domains, whichever label they come from."""


class Levels:
    """Answers are kept for the length of a reading."""

    def __init__(self, eligibility: Eligibility) -> None:
        self._eligibility = eligibility
        self._nodes = [node for node in eligibility.nodes if node.accelerated]
        self.is_domain = cache(self._is_domain)
        self.exists = cache(self._exists)
        self.most_nodes_in = cache(self._most_nodes_in)
        self._lies_in = cache(self._always_lies_in)
        self.layout = hash(tuple(node.layout for node in self._nodes))
        """Changes when any answer but that of `roomiest` may."""
        self.most_gpus = max((node.gpus for node in self._nodes), default=0)

    @property
    def clique(self) -> str:
        """The level within which an IMEX channel joins GPUs."""
        return nodes.CLIQUE if self.exists(nodes.CLIQUE) else DOMAIN

    def value(self, level: str, node: KubeNode) -> str | None:
        """The node's place in a level."""
        return nodes.domain(node) if level == DOMAIN else node.labels.get(level)

    def label(self, level: str) -> str:
        """The key by which a selector names the level."""
        key = next(filter(self.exists, nodes.DOMAIN_LABELS), nodes.CLIQUE) if level == DOMAIN else level
        self._eligibility.show(key)
        return key

    def finer(self, one: str | None, other: str) -> str:
        """The level that holds pods to both."""
        if one is None or self._lies_in(other, one):
            return other
        if self._lies_in(one, other):
            return one
        raise Unplannable(f"it requires one {one} and one {other}, and neither of these lies within the other")

    def roomiest(self, level: str, selector: Selector, gpus: int, taken: Counter[str], kept: Collection[str]) -> str:
        """The best place of a level for so many GPUs: one with `kept` nodes, then by free GPUs less those `taken`."""
        places: defaultdict[str, list[KubeNode]] = defaultdict(list)
        for node in self._nodes:
            if (value := self.value(level, node)) and self._eligibility.admits(selector, node):
                places[value].append(node)

        def merit(value: str) -> tuple[bool, bool, int]:
            untaken = _gpus(places[value]) - taken[value] >= gpus
            free = sum(self._eligibility.room.left(node, GPUS) or 0 for node in places[value]) // ONE - taken[value]
            return untaken, any(node.name in kept for node in places[value]), min(free, gpus)

        if not places:
            raise Unplannable(f"no node that it may use has the label {level}")
        return max(sorted(places), key=merit)

    def _is_domain(self, level: str) -> bool:
        """Whether the level divides the nodes just as the NVLink domains do, whatever it calls them."""
        known = level in nodes.DOMAIN_LABELS or self.exists(level)
        return known and self._lies_in(level, DOMAIN) and self._lies_in(DOMAIN, level)

    def _most_nodes_in(self, level: str) -> int:
        return max(Counter(filter(None, (self.value(level, node) for node in self._nodes))).values(), default=0)

    def _exists(self, level: str) -> bool:
        return level == DOMAIN or any(level in node.labels for node in self._nodes)

    def _always_lies_in(self, inner: str, outer: str) -> bool:
        pairs = {(self.value(inner, node), self.value(outer, node)) for node in self._nodes}
        pairs = {pair for pair in pairs if pair[0] is not None}
        return len(pairs) == len(dict(pairs)) and all(place is not None for _, place in pairs)


def _gpus(members: Sequence[KubeNode]) -> int:
    return sum(node.gpus for node in members if node.ready and not node.unschedulable)
