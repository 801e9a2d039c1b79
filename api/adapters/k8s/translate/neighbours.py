"""Pod affinity and anti-affinity, with the placed pods indexed by label so that no pod is compared with every other."""

from __future__ import annotations

from collections import defaultdict

from gpuplan.api.adapters.k8s.objects.kinds import Json
from gpuplan.api.adapters.k8s.objects.matching import anchors, pod_terms, term_selects
from gpuplan.api.adapters.k8s.objects.node import KubeNode
from gpuplan.api.adapters.k8s.objects.pod import Pod

Label = tuple[str, str]
_Index = defaultdict[Label | None, dict[Pod, KubeNode]]
ANTI_AFFINITY = "podAntiAffinity"


class Neighbours:
    """The pods that have a node. `placed` belongs to the caller, who reports each change to it."""

    def __init__(self, placed: dict[Pod, KubeNode]) -> None:
        self._placed = placed
        self._by_label: _Index | None = None
        self._by_label_avoided: _Index = defaultdict(dict)
        for pod, node in placed.items():
            if "affinity" in pod.placement:
                self.add(pod, node)

    def add(self, pod: Pod, node: KubeNode) -> None:
        """Note a pod that has been given a node."""
        for entries in self._entries_of(pod):
            entries[pod] = node

    def remove(self, pod: Pod) -> None:
        """Note a pod that has left its node."""
        for entries in self._entries_of(pod):
            entries.pop(pod, None)

    def selected_by(self, term: Json, pod: Pod) -> dict[Pod, KubeNode]:
        """The placed pods that a term of this pod is about."""
        if self._by_label is None:
            # Most clusters never ask.
            self._by_label = defaultdict(dict)
            for other, node in self._placed.items():
                self.add(other, node)
        candidates = (entry for label in anchors(term) for entry in self._by_label.get(label, {}).items())
        return {other: node for other, node in candidates if term_selects(term, pod, other)}

    def off_limits(self, pod: Pod) -> frozenset[Label]:
        """The labels of the nodes that the pod's own anti-affinity, or that of a placed pod, keeps it off."""
        if not self._by_label_avoided and "affinity" not in pod.placement:
            return frozenset()
        clashes = [
            (term["topologyKey"], node)
            for label in (None, *pod.labels.items())
            for other, node in self._by_label_avoided.get(label, {}).items()
            for term in pod_terms(other, ANTI_AFFINITY)
            if term_selects(term, other, pod)
        ]
        for term in pod_terms(pod, ANTI_AFFINITY):
            clashes += ((term["topologyKey"], node) for node in self.selected_by(term, pod).values())
        return frozenset((key, node.labels[key]) for key, node in clashes if key in node.labels)

    def _entries_of(self, pod: Pod) -> list[dict[Pod, KubeNode]]:
        entries = [self._by_label_avoided[label] for term in pod_terms(pod, ANTI_AFFINITY) for label in anchors(term)]
        if self._by_label is not None:
            entries += (self._by_label[label] for label in (None, *pod.labels.items()))
        return entries


def has_any(node: KubeNode, labels: frozenset[Label]) -> bool:
    """Whether the node has one of these labels."""
    return bool(labels) and not labels.isdisjoint(node.labels.items())
