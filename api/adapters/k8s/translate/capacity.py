"""The planner's nodes: what each has for jobs, once the pods that need no GPU have had their part."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cache, partial

from gpuplan.api.adapters.cluster import FAR_OFF
from gpuplan.api.adapters.k8s.objects.fields import fault
from gpuplan.api.adapters.k8s.objects.node import KubeNode
from gpuplan.api.adapters.k8s.objects.pod import Pod
from gpuplan.api.adapters.k8s.objects.resources import GIB, GPUS, ONE, Amounts
from gpuplan.api.adapters.k8s.translate import nodes
from gpuplan.api.adapters.k8s.translate.anti_affinity import APART, WHOLE_NODE
from gpuplan.api.adapters.k8s.translate.reading import Reading
from gpuplan.api.adapters.k8s.translate.roles import in_units
from gpuplan.api.adapters.k8s.workloads.parts import grouped
from gpuplan.models.schema import Job, Maintenance, Node, Run, limits

_Sizes = tuple[tuple[str, int], ...]


class Capacity:
    """Such pods come off their node. But those that are in a job's way are work of their own, `in_the_way`.

    They will end one day, so the job waits for them. Were they taken off the node, it would be called impossible.
    """

    def __init__(
        self,
        seen: Reading,
        listed: Sequence[KubeNode],
        named: frozenset[str],
        jobs: Sequence[Job],
        others: list[Pod],
    ) -> None:
        self._seen, self._listed, self._named = seen, listed, named
        self._instances = _sizes_of_instances(jobs)
        self._changes_a_fit = cache(self._fits_differ)
        self._offered: dict[str, Amounts] = {}
        self.in_the_way: list[Job] = []
        self.warnings: list[str] = []
        by_node = grouped(others, seen.tenants.__getitem__)
        for node in listed:
            pods = by_node.get(node.name, [])
            key = "shared out", node, seen.states[node.name], named, self._instances, *pods
            self._offered[node.name], work = seen.memo.get(key, partial(self._share_out, node, pods))
            self.in_the_way += work

    def nodes(self, labels: Mapping[str, dict[str, str]]) -> list[Node]:
        """With the labels that jobs ask for."""
        apart = {APART: WHOLE_NODE} if any(APART in dict(sizes) for sizes in self._instances) else {}
        return [self._node(node, labels.get(node.name, {}), apart) for node in self._listed]

    def _node(self, node: KubeNode, labels: dict[str, str], apart: dict[str, int]) -> Node:
        offered, state, windows = self._offered[node.name], self._seen.states[node.name], self._maintenance(node)

        def described() -> Node:
            named = {name: min(n // ONE, limits.RESOURCE) for name, n in offered.items() if name in self._named}
            return Node(
                id=node.name,
                gpus=min(node.gpus, limits.NODE_GPUS),
                gpu_type=nodes.gpu_type(node),
                domain=nodes.domain(node),
                state=state,
                cpus=in_units(offered["cpu"], ONE) if "cpu" in offered else None,
                memory_gib=in_units(offered["memory"], GIB) if "memory" in offered else None,
                resources=named | apart,
                labels=labels,
                maintenance=windows,
            )

        return self._seen.memo.get((node, state, *offered.items(), *labels.items(), *apart, len(windows)), described)

    def _maintenance(self, node: KubeNode) -> list[Maintenance]:
        if nodes.MAINTENANCE not in node.annotations:
            return []
        try:
            return [window for window in nodes.maintenance(node) if window.end > self._seen.now]
        except ValueError as error:
            self.warnings.append(f"{nodes.MAINTENANCE} of {node.name} is ignored: {fault(error)}")
            return []

    def _share_out(self, node: KubeNode, pods: list[Pod]) -> tuple[Amounts, list[Job]]:
        """What the node offers, and its work that is in the way."""
        counted = [name for name in node.allocatable if name in ("cpu", "memory", GPUS) or name in self._named]
        passing = [pod for pod in pods if not pod.stays]
        left = {name: max(0, node.allocatable[name] - _total(pods, name)) for name in counted}
        held = {name: min(_total(passing, name), node.allocatable[name] - left[name]) for name in counted}
        without_them = {name: left[name] + held[name] for name in counted}
        up = self._seen.states[node.name] != "down"
        if passing and up and self._changes_a_fit(tuple(left.items()), tuple(without_them.items())):
            return Counter(without_them), [self._as_work(node, passing, held)]
        return Counter(left), []

    def _fits_differ(self, less: _Sizes, more: _Sizes) -> bool:
        return any(_fits(sizes, dict(less)) != _fits(sizes, dict(more)) for sizes in self._instances)

    def _as_work(self, node: KubeNode, pods: list[Pod], held: dict[str, int]) -> Job:
        started_at = min(pod.started_at or self._seen.now for pod in pods)
        return Job(
            id=f"node/{node.name}/pods-without-gpus",
            gpus_per_instance=0,
            cpus_per_instance=in_units(held.get("cpu", 0), ONE),
            memory_gib_per_instance=in_units(held.get("memory", 0), GIB),
            resources_per_instance={
                name: min(n // ONE, limits.RESOURCE) for name, n in held.items() if n and name in self._named
            },
            run=Run(started_at=started_at, nodes=[node.name], protected_until=FAR_OFF),
        )


def _total(pods: list[Pod], resource: str) -> int:
    return sum(pod.requests.get(resource, 0) for pod in pods)


def _sizes_of_instances(jobs: Sequence[Job]) -> frozenset[_Sizes]:
    """In thousandths."""
    found = set()
    for part in (part for job in jobs for part in job.parts):
        cpus, memory = round(part.cpus_per_instance * ONE), round(part.memory_gib_per_instance * GIB)
        named = [(name, amount * ONE) for name, amount in part.resources_per_instance.items()]
        found.add(((GPUS, part.gpus_per_instance * ONE), ("cpu", cpus), ("memory", memory), *named))
    return frozenset(tuple(entry for entry in sizes if entry[1]) for sizes in found)


def _fits(sizes: _Sizes, offered: dict[str, int]) -> int:
    """How many such instances an empty node holds. Of one with no device, it only matters whether it fits at all."""
    unlimited = ("cpu", "memory", APART)
    counts = [offered.get(name, 0) // amount for name, amount in sizes if name in offered or name not in unlimited]
    has_devices = any(name not in unlimited for name, _ in sizes)
    return min(counts) if has_devices else min([1, *counts])
