"""What is left on each node. The API server binds a pod to any node, full or not, so every bind is checked here."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from datetime import datetime

from gpuplan.api.adapters.k8s import matching, nodes
from gpuplan.api.adapters.k8s.aversions import Aversions, Label, lies_in
from gpuplan.api.adapters.k8s.objects import Node, Objects, Pod
from gpuplan.api.adapters.k8s.resources import Amounts


class Room:
    def __init__(self, objects: Objects, now: datetime, tenants: Iterable[Pod]) -> None:
        self.nodes = {node.name: node for node in objects.nodes}
        self._objects, self._now = objects, now
        self._used: defaultdict[str, Amounts] = defaultdict(Counter)
        self._tenants: dict[Pod, Node] = {}
        self.aversions = Aversions()
        for pod in tenants:
            self.take(pod, pod.node or "")

    def take(self, pod: Pod, name: str) -> None:
        if (node := self.nodes.get(name)) and pod not in self._tenants:
            self._used[name].update(pod.requests)
            self._tenants[pod] = node
            self.aversions.add(pod, node)

    def release(self, pod: Pod) -> None:
        if node := self._tenants.pop(pod, None):
            self._used[node.name].subtract(pod.requests)
            self.aversions.remove(pod)

    def holds(self, pod: Pod) -> bool:
        return pod in self._tenants

    def left(self, node: Node, resource: str) -> int | None:
        offered = node.offers(resource)
        return None if offered is None else max(0, offered - self._used[node.name][resource])

    def lacks(self, node: Node, requests: Amounts) -> str | None:
        """The first resource that the node has too little of."""
        amounts = ((name, amount, self.left(node, name)) for name, amount in requests.items())
        return next((name for name, amount, left in amounts if left is not None and amount > left), None)

    def volume_terms(self, pod: Pod) -> Iterator[list[dict[str, object]]]:
        return filter(None, (self._objects.claims.get((pod.namespace, claim)) for claim in pod.claims))

    def obstacle(self, pod: Pod, name: str, shunned: frozenset[Label] | None = None) -> str | None:
        """Why the pod cannot go on this node now."""
        if (node := self.nodes.get(name)) is None:
            return f"{name} is gone"
        if (state := nodes.state(node, self._now)) != "up":
            return f"{name} is {state}"
        if taint := matching.untolerated(pod, matching.barriers(node)):
            return f"{name} has the taint {taint}"
        selected = matching.node_selector(pod).items() <= node.labels.items()
        if not selected or not matching.node_matches(node, matching.node_terms(pod)):
            return f"{name} does not match its node selector or affinity"
        if not all(matching.node_matches(node, terms) for terms in self.volume_terms(pod)):
            return f"{name} cannot reach its volumes"
        if lies_in(node, self.aversions.shunned(pod) if shunned is None else shunned):
            return f"pod anti-affinity keeps it off {name}"
        if resource := self.lacks(node, pod.requests):
            return f"{name} has too little {resource} left"
        return None

    def best_for_helper(self, pod: Pod, near: Iterable[str]) -> str | None:
        """A node without GPUs, so that none is stranded; else one of the gang's own. Then by the CPU left."""
        own, shunned = set(near), self.aversions.shunned(pod)
        ranked = sorted(
            self.nodes.values(), key=lambda n: (n.has_gpus, n.name not in own, -(self.left(n, "cpu") or 0), n.name)
        )
        return next((node.name for node in ranked if self.obstacle(pod, node.name, shunned) is None), None)
