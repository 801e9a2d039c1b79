"""What jobs ask of the nodes. Like jobs get one shape, so that each is examined once."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from gpuplan.models import schema
from gpuplan.models.problem import fitting
from gpuplan.models.problem.budgets import Share
from gpuplan.models.problem.jobs import GPU_PARTS, Role, Shape
from gpuplan.models.problem.resources import GPUS, Resources, Vector, fits
from gpuplan.models.problem.topology import DOMAIN, NodeSet, Topology

_AUTO_SEGMENTS = (16, 8, 4, 2)


class ShapeReader:
    """Also knows which shapes could run at all."""

    def __init__(self, snapshot: schema.Snapshot, resources: Resources, topology: Topology) -> None:
        self._resources, self._topology = resources, topology
        self._listed = np.arange(len(topology.nodes)) < len(snapshot.nodes)
        self._makes = list({node.make: node for node in topology.nodes}.values())
        self._make_of = np.array([node.make for node in topology.nodes], dtype=np.int64)
        self._all_take_gpus = all(part.gpus_per_instance for job in snapshot.jobs for part in job.roles or (job,))
        self._by_words: dict[Hashable, Shape] = {}
        self._shapes: dict[Hashable, Shape] = {}
        self._roles: dict[Hashable, Role] = {}
        self._matching: dict[Hashable, NodeSet] = {}
        self._holding: dict[Hashable, tuple[NodeSet, set[int]]] = {}
        self._shares: dict[Hashable, Share] = {}
        self._possible: dict[Shape, bool] = {}
        self._labelled: dict[str, dict[str, list[int]]] = {}

    def shape(self, job: schema.Job) -> Shape:
        words = (job.run is None, _words(job), *map(_words, job.roles))
        if words not in self._by_words:
            self._by_words[words] = self._read(job)
        return self._by_words[words]

    def possible(self, shape: Shape) -> bool:
        """Whether it would fit with every node up and empty."""
        if shape not in self._possible:
            if shape.instances == 1:
                self._possible[shape] = shape.roles[0].nodes.count > 0
            else:
                self._possible[shape] = fitting.might_fit(self._topology, shape, self._topology.has, self._listed)
        return self._possible[shape]

    def _read(self, job: schema.Job) -> Shape:
        parts = job.parts
        matching = [
            self._match(part.gpu_types or job.gpu_types, part.node_selector or job.node_selector) for part in parts
        ]
        roles = tuple(self._role(job, part, nodes) for part, nodes in zip(parts, matching, strict=True))
        within = job.within if job.roles else None
        preferred = self._known(job.prefer_within) if len(roles) > 1 else ()
        measure = GPUS if job.gpus else max(self._resources.measure(role.need) for role in roles)
        counted = tuple(nodes for nodes, role in zip(matching, roles, strict=True) if role.need[measure])
        key = roles, within, preferred, counted
        if key not in self._shapes:
            instances, amount = job.instance_count, sum(role.instances * role.need[measure] for role in roles)
            weight = job.gpus or instances / GPU_PARTS
            share = self._share(counted, measure)
            self._shapes[key] = Shape(roles, within, preferred, share, instances, job.gpus, amount, weight)
        return self._shapes[key]

    def _share(self, counted: tuple[NodeSet, ...], resource: int) -> Share:
        if (counted, resource) not in self._shares:
            topology = self._topology
            mask = topology.up.mask & np.any([nodes.mask for nodes in counted], axis=0)
            self._shares[counted, resource] = Share(topology.subset(mask), resource, int(topology.has[resource] @ mask))
        return self._shares[counted, resource]

    def _role(self, job: schema.Job, part: schema.Instances, matching: NodeSet) -> Role:
        """What cannot matter is left out, so that more jobs share a role."""
        gpus, instances = part.gpus_per_instance, part.instances
        need = self._resources.of_instance(
            gpus, part.cpus_per_instance, part.memory_gib_per_instance, part.resources_per_instance
        )
        nodes, sizes = self._holders(matching, need, (job.within, part.within))
        if job.run is None and self._all_take_gpus and sizes == {gpus}:
            # An instance that takes a whole node competes for nothing else there.
            need = (gpus, *[0] * (len(need) - 1))
        role = Role(
            instances=instances,
            need=need,
            gpus=gpus,
            nodes=nodes,
            distinct_nodes=part.distinct_nodes and instances > 1 and 2 * gpus <= max(sizes, default=0),
            distinct_domains=part.distinct_domains,
            within=part.within if instances > 1 else None,
            prefer_within=self._known([*part.prefer_within, *job.prefer_within]) if instances > 1 else (),
        )
        role.segment = self._segment(role, part.segment)
        if role.within == DOMAIN and not role.distinct_domains and not instances % role.segment:
            role.segment, role.within = instances, None
        role.distinct_domains &= role.segment < instances
        key = (
            need,
            nodes,
            instances,
            role.segment,
            role.distinct_nodes,
            role.distinct_domains,
            role.within,
            role.prefer_within,
        )
        return self._roles.setdefault(key, role)

    def _segment(self, role: Role, asked: int | str | None) -> int:
        """`auto` is the whole role, or else the largest usual size that divides it and fits some domain."""
        if not isinstance(asked, str):
            return min(asked or 1, role.instances)
        for size in (role.instances, *_AUTO_SEGMENTS):
            one_segment = replace(role, instances=size, segment=size)
            if not role.instances % size and fitting.role_fits(
                self._topology, one_segment, self._topology.has, self._listed
            ):
                return size
        return 1

    def _holders(self, matching: NodeSet, need: Vector, levels: Sequence[str | None]) -> tuple[NodeSet, set[int]]:
        """The matching nodes that have these levels and would hold an instance, and their sizes."""
        makes = tuple([node.make for node in self._makes if fits(need, node.has)])
        key = matching, makes, *levels
        if key not in self._holding:
            mask = matching.mask & np.isin(self._make_of, makes)
            for level in levels:
                if level and level != DOMAIN:
                    mask &= self._topology.mask_of(node for nodes in self._by_label(level).values() for node in nodes)
            self._holding[key] = self._topology.subset(mask), set(map(int, np.unique(self._topology.has[GPUS][mask])))
        return self._holding[key]

    def _match(self, gpu_types: Sequence[str], selector: Mapping[str, Sequence[str]]) -> NodeSet:
        key = tuple(gpu_types), *[(label, *values) for label, values in selector.items()]
        if key not in self._matching:
            mask = self._listed.copy()
            if types := {name.lower() for name in gpu_types}:
                mask &= np.isin(self._make_of, [node.make for node in self._makes if node.gpu_type in types])
            for label, values in selector.items():
                labelled = self._by_label(label)
                mask &= self._topology.mask_of(node for value in values for node in labelled.get(value, ()))
            self._matching[key] = self._topology.subset(mask)
        return self._matching[key]

    def _by_label(self, label: str) -> dict[str, list[int]]:
        if label not in self._labelled:
            found = self._labelled[label] = {}
            for number, node in enumerate(self._topology.nodes):
                if label in node.labels:
                    found.setdefault(node.labels[label], []).append(number)
        return self._labelled[label]

    def _known(self, levels: Sequence[str]) -> tuple[str, ...]:
        """A preference for a level that no node has is no preference."""
        return tuple(level for level in dict.fromkeys(levels) if level == DOMAIN or self._by_label(level))


def _words(part: schema.Instances) -> Hashable:
    """Everything that a job or a role says about its instances."""
    return (
        part.gpus_per_instance,
        part.instances,
        part.cpus_per_instance,
        part.memory_gib_per_instance,
        part.segment,
        part.distinct_nodes,
        part.distinct_domains,
        part.within,
        tuple(part.prefer_within),
        tuple(part.gpu_types),
        tuple([(label, *values) for label, values in part.node_selector.items()]) if part.node_selector else (),
        tuple(part.resources_per_instance.items()) if part.resources_per_instance else (),
    )
