"""Whether a gang may lie where a policy has put it. The baselines have no verifier but this."""

from __future__ import annotations

from collections.abc import Sequence

from gpuplan.scenarios.simulator.workload.hardware import NO_VALUE, Hardware
from gpuplan.scenarios.simulator.workload.jobs import JobSpec, Part


class IllegalAction(RuntimeError):
    """A policy asked for something that no cluster could do."""


def check_gang(hardware: Hardware, spec: JobSpec, nodes: Sequence[int]) -> None:
    """Raises IllegalAction unless the job is whole, on nodes that it may use, and in the topology that it asks for."""
    if spec.min_instances and spec.min_instances <= len(nodes) <= spec.parts[0].instances:
        spec = spec.sized(len(nodes) - len(nodes) % spec.parts[0].segment)
    instances = sum(part.instances for part in spec.parts)
    if len(nodes) != instances:
        raise IllegalAction(f"{spec.id} has {len(nodes)} of its {instances} instances")
    if not _lies_within(hardware, spec.within, nodes):
        raise IllegalAction(f"{spec.id} is not within one {spec.within}")
    for part, own in spec.split(nodes):
        if fault := _fault_of_part(hardware, part, list(own)):
            raise IllegalAction(f"{spec.id} {fault}")


def _fault_of_part(hardware: Hardware, part: Part, nodes: list[int]) -> str | None:
    allowed, types = hardware.allowed(part), hardware.of_type.values()
    if not all(allowed[node] for node in nodes):
        return "is on a node that it may not use"
    if part.gpus and len(types) > 1 and not any(of_type[nodes].all() for of_type in types):
        return "is on two types of GPU"
    if part.distinct_nodes and len(set(nodes)) < len(nodes):
        return "has two instances on a node"
    if not _lies_within(hardware, part.within, nodes):
        return f"is not within one {part.within}"
    if part.segment == 1 and not part.distinct_domains:
        return None
    segments = hardware.domain[nodes].reshape(-1, part.segment)
    if (segments != segments[:, :1]).any():
        return "has a segment across domains"
    if part.distinct_domains and len(set(segments[:, 0])) < len(segments):
        return "has two segments in a domain"
    return None


def _lies_within(hardware: Hardware, key: str | None, nodes: Sequence[int]) -> bool:
    if key is None:
        return True
    values = set(hardware.level(key)[list(nodes)])
    return len(values) == 1 and NO_VALUE not in values
