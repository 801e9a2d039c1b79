"""What a job asks of the nodes, as the verifier sees it. `ask_reader` makes these records."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass

from gpuplan.planner.verify.nodes import Need, NodeList, NodeSet


@dataclass(slots=True, eq=False)
class Role:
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

    roles: list[Role]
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

    def needs_on(self, node: int, nodes: NodeList) -> list[Need]:
        """Of the instances on one node, if the job lies on these."""
        if len(self.roles) == 1:
            return self.needs[: nodes.count(node)]
        return [need for each, need in zip(nodes, self.needs, strict=False) if each == node]
