"""Required pod anti-affinity, indexed by label so that a pod is not compared with every other."""

from __future__ import annotations

from collections import defaultdict

from gpuplan.api.adapters.k8s.matching import anchors, pod_terms, term_selects
from gpuplan.api.adapters.k8s.objects import Node, Pod

Label = tuple[str, str]
_KIND = "podAntiAffinity"


class Aversions:
    def __init__(self) -> None:
        self._labelled: defaultdict[Label | None, dict[Pod, Node]] = defaultdict(dict)
        self._averse_to: defaultdict[Label | None, dict[Pod, Node]] = defaultdict(dict)

    def add(self, pod: Pod, node: Node) -> None:
        for entries in self._entries_of(pod):
            entries[pod] = node

    def remove(self, pod: Pod) -> None:
        for entries in self._entries_of(pod):
            entries.pop(pod, None)

    def shunned(self, pod: Pod) -> frozenset[Label]:
        """The labels of the nodes that the pod's own terms, or those of a placed pod, keep it off."""
        clashes = [
            (term["topologyKey"], node)
            for label in (None, *pod.labels.items())
            for other, node in self._averse_to.get(label, {}).items()
            for term in pod_terms(other, _KIND)
            if term_selects(term, other, pod)
        ]
        clashes += (
            (term["topologyKey"], node)
            for term in pod_terms(pod, _KIND)
            for label in anchors(term)
            for other, node in self._labelled.get(label, {}).items()
            if term_selects(term, pod, other)
        )
        return frozenset((key, node.labels[key]) for key, node in clashes if key in node.labels)

    def _entries_of(self, pod: Pod) -> list[dict[Pod, Node]]:
        averse = (self._averse_to[label] for term in pod_terms(pod, _KIND) for label in anchors(term))
        return [*(self._labelled[label] for label in (None, *pod.labels.items())), *averse]


def lies_in(node: Node, shunned: frozenset[Label]) -> bool:
    return bool(shunned) and not shunned.isdisjoint(node.labels.items())
