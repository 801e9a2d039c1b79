"""The verifier's reading of the nodes, of what jobs ask of them, and of whether that fits some room."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from gpuplan.models import schema

Amounts = NDArray[np.float64]
"""A row for each resource, GPUs first, and a column for each node."""
Mask = NDArray[np.bool_]

OVER = 1e-6
"""A node may seem overbooked by so much, from rounding."""
_FITS = 1e-9


@dataclass(slots=True, eq=False)
class Part:
    """A role, or the instances of a job that has none."""

    instances: int
    need: tuple[float, ...]
    matches: Mask
    """By type and selector."""
    segment: int
    distinct_nodes: bool
    distinct_domains: bool
    within: str | None

    @property
    def gpus(self) -> int:
        return int(self.need[0])


@dataclass(slots=True, eq=False)
class Ask:
    """What a job asks of the nodes. Jobs that ask in the same words have one."""

    parts: list[Part]
    within: str | None
    of_instance: list[Part]
    measure: int
    """The resource that its share is reckoned in."""
    amount: float
    share_nodes: bytes
    """The `up` nodes that its share is a share of, as the bytes of a mask."""


class Nodes:
    """The listed nodes, and after them those that only a run names."""

    def __init__(self, snapshot: schema.Snapshot) -> None:
        self.given = list(snapshot.nodes)
        known = {node.id for node in self.given}
        unlisted = sorted({name for job in snapshot.jobs if job.run for name in job.run.nodes} - known)
        self.given += [schema.Node.model_construct(id=name, gpus=0, state="cordoned") for name in unlisted]
        self.index = {node.id: number for number, node in enumerate(self.given)}
        self.listed = np.arange(len(self.given)) < len(known)
        self.types = [node.gpu_type.lower() for node in self.given]
        self.states = [_state(node, snapshot) for node in self.given]
        self.up = np.array([state == "up" for state in self.states], dtype=bool)
        parts = [part for job in snapshot.jobs for part in job.roles or (job,)]
        self.named = sorted({name for part in parts for name, amount in part.resources_per_instance.items() if amount})
        self._cpus = any(part.cpus_per_instance for part in parts)
        self._memory = any(part.memory_gib_per_instance for part in parts)
        rows = [[node.gpus for node in self.given]]
        stated = [[node.cpus for node in self.given]] * self._cpus + [
            [node.memory_gib for node in self.given]
        ] * self._memory
        rows += [[math.inf if amount is None else amount for amount in row] for row in stated]  # type: ignore[misc]
        rows += [[node.resources.get(name, 0) for node in self.given] for name in self.named]
        self.has: Amounts = np.array(rows, dtype=float)
        self._asks: dict[Hashable, Ask] = {}
        self._matches: dict[Hashable, Mask] = {}
        self._levels: dict[Hashable, NDArray[np.int64]] = {}
        self._masks: dict[bytes, bytes] = {}

    def ask(self, job: schema.Job) -> Ask:
        words = (_words(job), *map(_words, job.roles))
        if words not in self._asks:
            parts = [self._part(job, given) for given in job.parts]
            first_named = len(self.has) - len(self.named)
            named = [next((row for row in range(first_named, len(self.has)) if part.need[row]), 0) for part in parts]
            measure = 0 if job.gpus else max(named)
            mask = np.zeros_like(self.up)
            for part in parts:
                mask |= part.matches & self.up if part.need[measure] else False
            self._asks[words] = Ask(
                parts=parts,
                within=job.within,
                of_instance=[part for part in parts for _ in range(part.instances)],
                measure=measure,
                amount=sum(part.instances * part.need[measure] for part in parts),
                share_nodes=self._masks.setdefault(mask.tobytes(), mask.tobytes()),
            )
        return self._asks[words]

    def _part(self, job: schema.Job, given: schema.Instances) -> Part:
        beside = [given.cpus_per_instance] * self._cpus + [given.memory_gib_per_instance] * self._memory
        need = (given.gpus_per_instance, *beside, *[given.resources_per_instance.get(name, 0) for name in self.named])
        matches = self._match(given.gpu_types or job.gpu_types, given.node_selector or job.node_selector)
        part = Part(given.instances, need, matches, 1, given.distinct_nodes, given.distinct_domains, given.within)
        if isinstance(given.segment, int):
            part.segment = min(given.segment, given.instances)
        for size in (given.instances, 16, 8, 4, 2) if given.segment == "auto" else ():
            if not given.instances % size and self.most(replace(part, segment=size), job.within, self.has, self.listed):
                part.segment = size
                break
        return part

    def _match(self, gpu_types: Sequence[str], selector: dict[str, list[str]]) -> Mask:
        key = tuple(gpu_types), str(selector)
        if key not in self._matches:
            types, mask = {name.lower() for name in gpu_types}, self.listed.copy()
            if types:
                mask &= np.array([name in types for name in self.types], dtype=bool)
            for label, values in selector.items():
                mask &= np.array([node.labels.get(label) in values for node in self.given], dtype=bool)
            self._matches[key] = mask
        return self._matches[key]

    def level(self, *keys: str | None) -> NDArray[np.int64]:
        """Equal numbers for nodes that agree at these levels, and -1 for one that lacks a label. "" is the GPU type."""
        if keys not in self._levels:
            columns = [self._values(key) for key in keys if key is not None]
            numbers: dict[Hashable, int] = {}
            rows = zip(*columns, strict=True) if columns else [()] * len(self.given)
            self._levels[keys] = np.array(
                [-1 if None in row else numbers.setdefault(row, len(numbers)) for row in rows], dtype=np.int64
            )
        return self._levels[keys]

    def _values(self, key: str) -> Sequence[Hashable]:
        if key == "domain":
            return [node.domain or number for number, node in enumerate(self.given)]
        return [node.labels.get(key) for node in self.given] if key else self.types

    def _room(
        self, part: Part, within: str | None, left: Amounts, usable: Mask
    ) -> tuple[NDArray[np.int64], Amounts, tuple[str | None, ...]]:
        """The nodes with room for an instance, how many each takes, and the levels at which the part must agree."""
        keys = "" if part.gpus else None, within, part.within
        roomy = usable & part.matches
        for row, need in zip(left, part.need, strict=True):
            roomy &= row >= need - _FITS
        if within or part.within:
            roomy &= self.level(*keys) >= 0
        nodes = roomy.nonzero()[0]
        counts = np.full(len(nodes), 1 if part.distinct_nodes else part.instances, dtype=float)
        for row, need in zip(left, part.need, strict=True) if part.instances > 1 else ():
            if need:
                np.minimum(counts, np.floor((row[nodes] + _FITS) / need), out=counts)
        return nodes, counts, keys

    def most(self, part: Part, within: str | None, left: Amounts, usable: Mask) -> int:
        """The most whole segments of a part that fit."""
        nodes, counts, keys = self._room(part, within, left, usable)
        if not len(nodes) or part.instances == 1:
            return min(1, len(nodes))
        groups = self.level(*keys)[nodes]
        if part.segment > 1 or part.distinct_domains:
            _, first, domains = np.unique(self.level(*keys, "domain")[nodes], return_index=True, return_inverse=True)
            groups, counts = groups[first], np.floor(np.bincount(domains, counts) / part.segment)
        return int(np.bincount(groups, np.minimum(counts, 1) if part.distinct_domains else counts).max())

    def fits(self, ask: Ask, left: Amounts, usable: Mask) -> bool | None:
        """None if its roles fit one by one, and no simple way to fit them together is found."""
        for part in ask.parts:
            if (
                part.instances % part.segment
                or self.most(part, ask.within, left, usable) * part.segment < part.instances
            ):
                return False
        return True if len(ask.parts) == 1 or self.first_fit(ask, left, usable) else None

    def first_fit(self, ask: Ask, left: Amounts, usable: Mask) -> list[tuple[int, Part]] | None:
        """Some placement, the largest instances first and each on the fullest node."""
        scopes = self.level(ask.within)
        enough = np.bincount(scopes + 1, np.maximum(left[0], 0) * usable)[1:] >= sum(
            part.gpus * part.instances for part in ask.parts
        )
        for scope in enough.nonzero()[0]:
            rest, placed = left.copy(), []
            for part in sorted(ask.parts, key=lambda part: (-part.gpus, int(part.matches.sum()))):
                if (nodes := self._fit_part(part, ask.within, rest, usable & (scopes == scope))) is None:
                    break
                for node, count in Counter(nodes).items():
                    rest[:, node] -= count * np.array(part.need)
                placed += [(node, part) for node in nodes]
            else:
                return placed
        return None

    def _fit_part(self, part: Part, within: str | None, left: Amounts, usable: Mask) -> list[int] | None:
        nodes, counts, keys = self._room(part, within, left, usable)
        order = np.argsort(left[0][nodes], kind="stable")
        groups, domains = self.level(*keys), self.level(*keys, "domain")
        begun: defaultdict[int, list[int]] = defaultdict(list)
        whole: defaultdict[int, list[int]] = defaultdict(list)
        for node, count in zip(nodes[order].tolist(), counts[order].tolist(), strict=True):
            in_domain, in_group = begun[domains[node]], whole[groups[node]]
            for _ in range(int(count)):
                if part.distinct_domains and len(in_domain) == part.segment:
                    break
                in_domain.append(node)
                if not len(in_domain) % part.segment:
                    in_group += in_domain[-part.segment :]
                if len(in_group) == part.instances:
                    return in_group
        return None


def _state(node: schema.Node, snapshot: schema.Snapshot) -> str:
    in_window = node.maintenance and any(window.start <= snapshot.now < window.end for window in node.maintenance)
    return "draining" if in_window and node.state != "down" else node.state


def _words(part: schema.Instances) -> Hashable:
    size = part.instances, part.gpus_per_instance, part.cpus_per_instance, part.memory_gib_per_instance
    choice = part.gpu_types or part.node_selector or part.resources_per_instance
    return (
        size,
        part.segment,
        part.distinct_nodes,
        part.distinct_domains,
        part.within,
        (choice and str((part.gpu_types, part.node_selector, part.resources_per_instance))) or "",
    )
