"""What a job asks for, in words: its roles, their resources, and the levels of the network that bind them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import NamedTuple

from gpuplan.api.service.pages.rendering import amount
from gpuplan.api.store.holdings import hosts_text
from gpuplan.models.schema import Instances, Job, Node, Role
from gpuplan.models.words import counted

_VALUES_NAMED = 4


class Part(NamedTuple):
    """One role of a job, or the whole of a job that has none."""

    name: str
    size: str
    needs: str
    where: str
    """Its nodes and the levels' values there, if it runs."""


def parts(job: Job, nodes: Sequence[Node]) -> list[Part]:
    """Role by role. What binds the roles together comes last."""
    by_id = {node.id: node for node in nodes}
    placed = job.run.nodes if job.run else []
    remaining, found = iter(placed), []
    sizes = job.sizes(job.run) if job.run else [0] * len(job.parts)
    for part, held in zip(job.parts, sizes, strict=True):
        name = part.name if isinstance(part, Role) else ""
        least = f"{part.fewest:,} to " if part.fewest < part.instances else ""
        size = f"{least}{counted(part.instances, 'instance')} of {counted(part.gpus_per_instance, 'GPU')}"
        where = _where(part, list(islice(remaining, held)), by_id)
        found.append(Part(name, size, "; ".join((*_resources(part), *_places(part))), where))
    if job.roles:
        size = f"{'up to ' * job.elastic}{counted(job.instance_count, 'instance')}, {counted(job.gpus, 'GPU')}"
        found.append(Part("all roles", size, "; ".join(_places(job)), _where(job, placed, by_id)))
    return found


def _resources(part: Instances) -> Iterator[str]:
    amounts = {"CPUs": part.cpus_per_instance, "GiB": part.memory_gib_per_instance, **part.resources_per_instance}
    if asked := [f"{amount(number)} {name}" for name, number in amounts.items() if number]:
        yield f"{', '.join(asked)} an instance"


def _places(part: Instances) -> Iterator[str]:
    if part.gpu_types:
        yield " or ".join(part.gpu_types)
    yield from (f"{key} is {' or '.join(values)}" for key, values in part.node_selector.items())
    if part.segment:
        yield (
            "segments as large as fit a domain" if part.segment == "auto" else f"segments of {part.segment} in a domain"
        )
    if part.distinct_domains:
        yield "one segment a domain"
    if part.distinct_nodes:
        yield "one instance a node"
    if part.within:
        yield f"within one {part.within}"
    if part.prefer_within:
        yield f"preferably within one {', then one '.join(part.prefer_within)}"


def _where(part: Instances, placed: Sequence[str], nodes: Mapping[str, Node]) -> str:
    if not placed:
        return ""
    listed = [nodes[name] for name in placed if name in nodes]
    said = [hosts_text(placed)]
    for level in dict.fromkeys(filter(None, (part.within, *part.prefer_within, part.segment and "domain"))):
        found = (node.domain if level == "domain" else node.labels.get(str(level)) for node in listed)
        if values := sorted(set(filter(None, found))):
            said.append(f"{level} {', '.join(values)}" if len(values) <= _VALUES_NAMED else f"{len(values)} of {level}")
    return "; ".join(said)
