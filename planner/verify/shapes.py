"""Whether a list of nodes suits a job: by its shape alone, and beside other jobs."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from operator import add, gt
from typing import NamedTuple

from gpuplan.planner.verify.asks import Ask, CheckedRole
from gpuplan.planner.verify.jobs import CheckedJob
from gpuplan.planner.verify.nodes import DOMAIN, NO_VALUE, OVER, Need, NodeList, Nodes


class Flaw(NamedTuple):
    """A rule that a list of nodes breaks."""

    rule: str
    how: str
    """It reads on from the job's name."""


def flaws(nodes: Nodes, ask: Ask, chosen: NodeList) -> Iterator[Flaw]:
    """Those of a list by itself, whatever the nodes' states and loads."""
    if len(chosen) != ask.instances:
        yield Flaw("gang", f"is given {len(chosen)} of its {ask.instances} instances")
        return
    if ask.within and _is_split(nodes, chosen, ask.within):
        yield Flaw("segment", f"does not lie within one {ask.within}")
    first = 0
    for role in ask.roles:
        own = chosen[first : first + role.instances]
        first += role.instances
        if not role.matches.holds(own):
            barred = next(node for node in own if not role.matches.flags[node])
            yield Flaw("eligibility", f"is put on {nodes.given[barred].id}, which lacks its GPU type or labels")
        if role.within and _is_split(nodes, own, role.within):
            yield Flaw("segment", f"has a role that does not lie within one {role.within}")
        if role.instances > 1:
            yield from _between_instances(nodes, role, own)


def _between_instances(nodes: Nodes, role: CheckedRole, own: NodeList) -> Iterator[Flaw]:
    if role.gpus and len(set(map(nodes.types.__getitem__, own))) > 1:
        yield Flaw("eligibility", "has a role that is spread over more than one GPU type")
    if role.distinct_nodes and len(set(own)) < len(own):
        yield Flaw("eligibility", "asks for distinct nodes, and has two instances on one")
    if role.segment > 1 or role.distinct_domains:
        domains = nodes.level(DOMAIN).take(own).tolist()
        leaders = domains[:: role.segment]
        if domains != [domain for domain in leaders for _ in range(role.segment)]:
            yield Flaw("segment", f"does not have each segment of {role.segment} instances inside one domain")
        elif role.distinct_domains and len(set(leaders)) < len(leaders):
            yield Flaw("segment", "asks for distinct domains, and has two segments in one")


def _is_split(nodes: Nodes, among: NodeList, key: str) -> bool:
    values = set(nodes.level(key).take(among).tolist())
    return len(values) > 1 or NO_VALUE in values


def holds(nodes: Nodes, job: CheckedJob, chosen: NodeList, beside: Mapping[CheckedJob, NodeList]) -> bool:
    """Whether some nodes have the resources for a job beside others."""
    loads: dict[int, Need] = {}
    for node, need in zip(chosen, job.ask.needs, strict=False):
        loads[node] = tuple(map(add, loads[node], need)) if node in loads else need
    for other, theirs in beside.items():
        for node, need in zip(theirs, other.ask.needs, strict=False):
            if node in loads:
                loads[node] = tuple(map(add, loads[node], need))
    has = nodes.has.take(list(loads), axis=1) + OVER
    loads_by_resource = zip(*loads.values(), strict=True)
    return not any(any(map(gt, load, row)) for load, row in zip(loads_by_resource, has.tolist(), strict=True))


def overflows(left: list[float], coming: list[Need], going: list[Need], by: float) -> bool:
    """Whether a node of which so much is left would be overbooked, if some instances came and others went."""
    for resource, free in enumerate(left):
        for need in coming:
            free -= need[resource]
        for need in going:
            free += need[resource]
        if free < -by:
            return True
    return False
