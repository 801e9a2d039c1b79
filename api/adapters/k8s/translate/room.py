"""What is left on each node. The API server binds a pod to any node, and a pin is for good, so both are checked."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime

from gpuplan.api.adapters.k8s.objects import matching
from gpuplan.api.adapters.k8s.objects.kinds import Json
from gpuplan.api.adapters.k8s.objects.listing import Objects
from gpuplan.api.adapters.k8s.objects.node import KubeNode
from gpuplan.api.adapters.k8s.objects.pod import Pod
from gpuplan.api.adapters.k8s.objects.resources import Amounts
from gpuplan.api.adapters.k8s.translate import nodes
from gpuplan.api.adapters.k8s.translate.neighbours import Label, Neighbours, has_any


class NodeRoom:
    """The nodes with some pods on them. `tenants` gives each pod's node."""

    def __init__(self, objects: Objects, now: datetime, tenants: Mapping[Pod, str]) -> None:
        self.nodes = {node.name: node for node in objects.nodes}
        self._objects, self._now = objects, now
        self._placed = {pod: self.nodes[name] for pod, name in tenants.items() if name in self.nodes}
        self._on_node: defaultdict[str, list[Pod]] = defaultdict(list)
        for pod, node in self._placed.items():
            self._on_node[node.name].append(pod)
        self._used: defaultdict[str, dict[str, int]] = defaultdict(dict)
        self.neighbours = Neighbours(self._placed)

    def take(self, pod: Pod, name: str) -> None:
        """Put a pod on a node, whether or not it fits."""
        if (node := self.nodes.get(name)) and pod not in self._placed:
            self._placed[pod] = node
            self._on_node[name].append(pod)
            self._used.pop(name, None)
            self.neighbours.add(pod, node)

    def release(self, pod: Pod) -> None:
        """Take a pod off its node, if it is on one."""
        if node := self._placed.pop(pod, None):
            self._on_node[node.name].remove(pod)
            self._used.pop(node.name, None)
            self.neighbours.remove(pod)

    def holds(self, pod: Pod) -> bool:
        """Whether the pod is on a node."""
        return pod in self._placed

    def pods_on(self, node: KubeNode) -> list[Pod]:
        """The pods on a node."""
        return self._on_node.get(node.name, [])

    def left(self, node: KubeNode, resource: str) -> int | None:
        """None if the node states no limit."""
        if (offered := node.offers(resource)) is None:
            return None
        used = self._used[node.name]
        if resource not in used:
            used[resource] = sum([pod.requests.get(resource, 0) for pod in self.pods_on(node)])
        return max(0, offered - used[resource])

    def lacks(self, node: KubeNode, requests: Amounts) -> str | None:
        """The first resource that the node has too little of."""
        for name, amount in requests.items():
            if (left := self.left(node, name)) is not None and amount > left:
                return name
        return None

    def volume_terms(self, pod: Pod) -> Iterator[list[Json]]:
        """For each of the pod's volumes that not every node can reach, the terms that say which can."""
        volumes = (self._objects.volumes.get((pod.namespace, claim)) for claim in pod.volume_claims)
        return (volume.terms for volume in volumes if volume and volume.terms)

    def obstacle(self, pod: Pod, name: str, off_limits: frozenset[Label] | None = None) -> str | None:
        """Why the pod cannot go on this node now."""
        if (node := self.nodes.get(name)) is None:
            return f"{name} is gone"
        if (state := nodes.state(node, self._now)) != "up":
            return f"{name} is {state}"
        if taint := matching.untolerated(pod, matching.barriers(node)):
            return f"{name} has the taint {taint}"
        if not matching.chooses(pod, node):
            return f"{name} does not match its node selector or affinity"
        if not all(matching.node_matches(node, terms) for terms in self.volume_terms(pod)):
            return f"{name} cannot reach its volumes"
        if not all(name in rule.nodes for rule in pod.node_rules):
            return f"{name} has no devices that suit its claims"
        if has_any(node, self.neighbours.off_limits(pod) if off_limits is None else off_limits):
            return f"pod anti-affinity keeps it off {name}"
        if resource := self.lacks(node, pod.requests):
            return f"{name} has too little of {resource} left"
        return None

    def has_room_for(self, pods: Sequence[Pod]) -> bool:
        """Whether these pods, which are on no node, would all fit now."""
        try:
            for pod in pods:
                roomy = (node.name for node in self.nodes.values() if not self.lacks(node, pod.requests))
                if (name := next((name for name in roomy if self.obstacle(pod, name) is None), None)) is None:
                    return False
                self.take(pod, name)
            return True
        finally:
            for pod in pods:
                self.release(pod)

    def best_for_helper(self, pod: Pod, near: Iterable[str]) -> str | None:
        """A node without GPUs, so that none is stranded; else one of the gang's own. Then by the CPU left."""
        own, off_limits = set(near), self.neighbours.off_limits(pod)
        ranked = sorted(
            self.nodes.values(), key=lambda n: (n.accelerated, n.name not in own, -(self.left(n, "cpu") or 0), n.name)
        )
        return next((node.name for node in ranked if self.obstacle(pod, node.name, off_limits) is None), None)
