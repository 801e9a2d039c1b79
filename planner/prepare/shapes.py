"""What jobs ask of the nodes. Like jobs get one shape, so that each is examined once."""

from __future__ import annotations

import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import fields, replace
from itertools import chain
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from gpuplan.models import schema
from gpuplan.models.collector import remembered
from gpuplan.models.problem import fitting
from gpuplan.models.problem.budgets import Share
from gpuplan.models.problem.jobs import GPU_PARTS, PlannedRole, Shape
from gpuplan.models.problem.resources import GPUS, Mask, Resources, Vector, fits
from gpuplan.models.problem.topology import DOMAIN, NodeSet, Topology
from gpuplan.planner.prepare.requests import nodes_asked

_AUTO_SEGMENTS = (16, 8, 4, 2)
_ALL_OF_A_ROLE = attrgetter(*(field.name for field in fields(PlannedRole)))


class _Holders(NamedTuple):
    """The nodes that would hold an instance, and the GPUs of the smallest and the largest of them."""

    nodes: NodeSet
    smallest: int
    largest: int


class ShapeReader:
    """Also knows which shapes could run at all. `parts` are all the distinct roles, and jobs without roles."""

    def __init__(
        self, snapshot: schema.Snapshot, resources: Resources, topology: Topology, parts: Sequence[schema.Instances]
    ) -> None:
        self._resources, self._topology = resources, topology
        self._listed = np.arange(len(topology.nodes)) < len(snapshot.nodes)
        self._makes = list({node.make: node for node in topology.nodes}.values())
        self._make_of = np.array([node.make for node in topology.nodes], dtype=np.int64)
        self._all_take_gpus = all(part.gpus_per_instance for part in parts)
        self._shapes: dict[Hashable, Shape] = {}
        self._roles: dict[Hashable, PlannedRole] = {}
        self._matching: dict[Hashable, NodeSet] = {}
        self._holding: dict[Hashable, _Holders] = {}
        self._shares: dict[Hashable, Share] = {}
        self._labelled: dict[str, dict[str, list[int]]] = {}
        self._need = remembered(self._read_need)
        self.possible = remembered(self._possible)
        """Whether a shape would fit with every node up and empty."""
        self.fits_the_up_nodes = remembered(self._fits_the_up_nodes)
        """Whether a shape would fit the `up` nodes if these were empty."""

    def shape(self, job: schema.Job) -> Shape:
        """Its share is reckoned in GPUs or, if it has none, in a named resource."""
        roles, matching = [], []
        instances = gpus = 0
        for part in job.roles or (job,):
            nodes = self._match(part.gpu_types or job.gpu_types, part.node_selector or job.node_selector)
            role = self._role(job, part, nodes)
            roles.append(role)
            matching.append(nodes)
            instances += role.instances
            gpus += role.instances * role.gpus
        within = job.within if job.roles else None
        preferred = self._known(job.prefer_within) if len(roles) > 1 else ()
        key = within, preferred, *roles, *matching
        if key not in self._shapes:
            measure = GPUS if gpus else max(self._resources.measure(role.need) for role in roles)
            counted = [nodes for nodes, role in zip(matching, roles, strict=True) if role.need[measure]]
            amount = gpus or sum(role.instances * role.need[measure] for role in roles)
            share, weight = self._share(tuple(counted), measure), gpus or instances / GPU_PARTS
            elastic = any(role.fewest for role in roles)
            self._shapes[key] = Shape(tuple(roles), within, preferred, share, instances, gpus, amount, weight, elastic)
        return self._shapes[key]

    def least(self, shape: Shape) -> Shape:
        """At its minimum."""
        return self.resized(shape, [role.fewest or role.instances for role in shape.roles]) if shape.elastic else shape

    def resized(self, shape: Shape, sizes: Sequence[int]) -> Shape:
        """With so many instances in each role. A role with none is left out."""
        key = shape, *sizes
        if key not in self._shapes:
            roles = [replace(role, instances=size) for role, size in zip(shape.roles, sizes, strict=True) if size]
            self._shapes[key] = self.made_of(shape, roles, shape.within)
        return self._shapes[key]

    def made_of(self, shape: Shape, roles: Sequence[PlannedRole], within: str | None = None) -> Shape:
        """A piece of a shape, with the same share."""
        known = tuple([self._roles.setdefault(_ALL_OF_A_ROLE(role), role) for role in roles])
        instances, gpus = sum(role.instances for role in roles), sum(role.instances * role.gpus for role in roles)
        amount = sum(role.instances * role.need[shape.share.resource] for role in roles)
        preferred = shape.prefer_within if len(roles) > 1 else ()
        piece = Shape(known, within, preferred, shape.share, instances, gpus, amount, gpus or instances / GPU_PARTS)
        return self._shapes.setdefault((shape.share, within, preferred, known), piece)

    def _possible(self, shape: Shape) -> bool:
        if shape.instances == 1:
            return shape.roles[0].nodes.count > 0
        return fitting.might_fit(self._topology, shape, self._topology.has, self._listed)

    def _fits_the_up_nodes(self, shape: Shape) -> bool:
        topology = self._topology
        if topology.up is topology.everywhere:
            return self.possible(shape)
        if shape.instances == 1:
            return bool((shape.roles[0].nodes.mask & topology.up.mask).any())
        return fitting.might_fit(topology, shape, topology.has, topology.up.mask)

    def _share(self, counted: tuple[NodeSet, ...], resource: int) -> Share:
        """A resource on the `up` nodes among any of these."""
        if (counted, resource) not in self._shares:
            topology = self._topology
            mask = topology.up.mask & np.any([nodes.mask for nodes in counted], axis=0)
            self._shares[counted, resource] = Share(topology.subset(mask), resource, int(topology.has[resource] @ mask))
        return self._shares[counted, resource]

    def _role(self, job: schema.Job, part: schema.Instances, matching: NodeSet) -> PlannedRole:
        """What cannot matter is left out, so that more jobs share a role."""
        gpus, instances, within = part.gpus_per_instance, part.instances, part.within
        need, makes = self._need(
            gpus, part.cpus_per_instance, part.memory_gib_per_instance, *part.resources_per_instance.items()
        )
        nodes, smallest, largest = self._holders(matching, makes, (job.within, within))
        if self._all_take_gpus and smallest == largest == gpus and job.run is None:
            # An instance that takes a whole node competes for nothing else there.
            need = (gpus, *[0] * (len(need) - 1))
        role = PlannedRole(instances, need, gpus, nodes)
        if instances == 1:
            return self._roles.setdefault((need, nodes), role)
        role.fewest = part.fewest if part.fewest < instances else 0
        role.distinct_nodes = part.distinct_nodes and 2 * gpus <= largest
        role.distinct_domains, role.within = part.distinct_domains, within
        role.prefer_within = self._known([*part.prefer_within, *job.prefer_within])
        role.segment = self._segment(role, part.segment, job.within if job.roles else None)
        if within == DOMAIN and not (role.distinct_domains or role.fewest or instances % role.segment):
            role.segment, role.within = instances, None
        role.distinct_domains &= role.segment < instances
        layout = role.segment, role.distinct_nodes, role.distinct_domains, role.within, role.prefer_within
        return self._roles.setdefault((need, nodes, instances, role.fewest, layout), role)

    def _read_need(
        self, gpus: int, cpus: float, memory_gib: float, *named: tuple[str, int]
    ) -> tuple[Vector, tuple[int, ...]]:
        """What an instance needs, and the makes of node that have so much."""
        need = self._resources.of_instance(gpus, cpus, memory_gib, dict(named))
        return need, tuple([node.make for node in self._makes if node.gpus >= gpus and fits(need, node.has)])

    def _segment(self, role: PlannedRole, asked: int | str | None, within: str | None) -> int:
        """`auto` is the whole role, or else the largest usual size that divides it and fits a domain in one scope.

        For an elastic role, it must divide the minimum too.
        """
        if not isinstance(asked, str):
            return min(asked or 1, role.instances)
        topology, values = self._topology, self._topology.level(*filter(None, [within]))
        scopes = [self._listed & (values == value) for value in np.unique(values)]
        for size in (step := math.gcd(role.instances, role.fewest), *_AUTO_SEGMENTS):
            one_segment = replace(role, instances=size, segment=size)
            if not step % size and any(
                fitting.role_fits(topology, one_segment, topology.has, scope) for scope in scopes
            ):
                return size
        return 1

    def _holders(self, matching: NodeSet, makes: tuple[int, ...], levels: tuple[str | None, ...]) -> _Holders:
        """The matching nodes that are of these makes and have these levels."""
        key = matching, makes, levels
        if key not in self._holding:
            mask = matching.mask & self._of_makes(makes)
            for level in levels:
                if level and level != DOMAIN:
                    mask &= self._topology.mask_of(chain.from_iterable(self._by_label(level).values()))
            sizes = self._topology.has[GPUS][mask]
            smallest, largest = (int(sizes.min()), int(sizes.max())) if len(sizes) else (-1, 0)
            self._holding[key] = _Holders(self._topology.subset(mask), smallest, largest)
        return self._holding[key]

    def _match(self, gpu_types: Sequence[str], selector: Mapping[str, Sequence[str]]) -> NodeSet:
        """The listed nodes, in any state, of these types and with these labels."""
        key = nodes_asked(gpu_types, selector)
        if key not in self._matching:
            mask = self._listed.copy()
            if types := {name.lower() for name in gpu_types}:
                mask &= self._of_makes([node.make for node in self._makes if node.gpu_type in types])
            for label, values in selector.items():
                labelled = self._by_label(label)
                mask &= self._topology.mask_of(node for value in values for node in labelled.get(value, ()))
            self._matching[key] = self._topology.subset(mask)
        return self._matching[key]

    def _of_makes(self, makes: Sequence[int]) -> Mask:
        chosen = np.zeros(len(self._makes), dtype=bool)
        chosen[list(makes)] = True
        return chosen[self._make_of]

    def _by_label(self, label: str) -> dict[str, list[int]]:
        """The nodes with each value of a label."""
        if label not in self._labelled:
            found = self._labelled[label] = {}
            for number, node in enumerate(self._topology.nodes):
                if label in node.labels:
                    found.setdefault(node.labels[label], []).append(number)
        return self._labelled[label]

    def _known(self, levels: Sequence[str]) -> tuple[str, ...]:
        """A preference for a level that no node has is no preference."""
        return tuple([level for level in dict.fromkeys(levels) if level == DOMAIN or self._by_label(level)])
