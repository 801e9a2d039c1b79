"""What a job asks of the nodes, as the verifier sees it. `ask_reader` makes these records."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate

from gpuplan.planner.verify.nodes import Need, NodeList, NodeSet


@dataclass(slots=True, eq=False)
class CheckedRole:
    """Like instances: a role, or all those of a job that names none."""

    instances: int
    need: Need
    gpus: int
    """Of one instance."""
    matches: NodeSet
    """By type and selector."""
    segment: int
    distinct_nodes: bool
    distinct_domains: bool
    within: str | None
    fewest: int
    """Its `min_instances`, or else its `instances`."""


@dataclass(slots=True, eq=False)
class Share:
    """What a job's share is a share of: one resource, on the `up` nodes that it may use."""

    nodes: NodeSet
    resource: int
    total: float

    def taken_by(self, ask: Ask, nodes: NodeList) -> float:
        """How much of it a job takes that lies on these nodes."""
        flags, resource = self.nodes.flags, self.resource
        if self is ask.share and self.nodes.is_all and len(nodes) == ask.instances:
            return ask.amount
        if len(nodes) == 1:
            return flags[nodes[0]] and ask.needs[0][resource]
        if len(ask.roles) == 1:
            return sum(map(flags.__getitem__, nodes)) * ask.needs[0][resource]
        return sum(need[resource] for node, need in zip(nodes, ask.needs, strict=False) if flags[node])


@dataclass(slots=True, eq=False)
class Ask:
    """Jobs that ask in the same words have one."""

    roles: list[CheckedRole]
    within: str | None
    instances: int
    gpus: int
    needs: list[Need]
    """Of each instance."""
    role_numbers: tuple[int, ...]
    """For each instance, its role's place among all the roles of the snapshot."""
    share: Share
    amount: float
    """How much it takes of the resource that its share is reckoned in."""
    layout: Hashable
    """Equal for asks of one role that differ only in how much an instance needs. None for several roles."""
    lies_anywhere: bool
    """It is one instance that any node suits, so no list of one node can break its shape."""

    elastic: bool = False
    _resized: dict[tuple[int, ...], Ask] = field(default_factory=dict)

    def resized(self, sizes: Sequence[int]) -> Ask:
        """With so many instances in each role, and the same share. A role with none is left out."""
        if (key := tuple(sizes)) not in self._resized:
            firsts = accumulate((role.instances for role in self.roles), initial=0)
            kept = [(role, size, first) for role, size, first in zip(self.roles, sizes, firsts, strict=False) if size]
            roles = [replace(role, instances=size) for role, size, _ in kept]
            needs = [role.need for role in roles for _ in range(role.instances)]
            numbers = tuple([self.role_numbers[first] for _, size, first in kept for _ in range(size)])
            gpus, amount = (
                sum(role.gpus * role.instances for role in roles),
                sum(need[self.share.resource] for need in needs),
            )
            layout = layout_of(roles[0], self.within) if len(roles) == 1 else None
            self._resized[key] = Ask(
                roles, self.within, len(needs), gpus, needs, numbers, self.share, amount, layout, False
            )
        return self._resized[key]

    @property
    def least(self) -> Ask:
        return self.resized([role.fewest for role in self.roles]) if self.elastic else self

    def needs_on(self, node: int, nodes: NodeList) -> list[Need]:
        """Of the instances on one node, if the job lies on these."""
        if len(self.roles) == 1:
            return self.needs[: nodes.count(node)]
        return [need for each, need in zip(nodes, self.needs, strict=False) if each == node]


def layout_of(role: CheckedRole, within: str | None) -> Hashable:
    spread = role.segment, role.distinct_nodes, role.distinct_domains, role.within, within
    return role.instances, role.gpus > 0, role.matches, spread
