"""The generated workloads by name: each one's cluster, and how its teams differ from the lab's."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from gpuplan.models.schema import Node
from gpuplan.scenarios.simulator.workload import lab
from gpuplan.scenarios.simulator.workload.jobs import DAY, JobSpec, Part
from gpuplan.scenarios.simulator.workload.lab import Habits

FLEET = {"b200": 1 / 8, "h100": 5 / 8, "a100": 2 / 8}
"""Each type's part of the nodes."""
FLEET_PRICES = {"b200": 2.0, "h100": 1.0, "a100": 0.5}
CHOOSY_PROGRAMMES = ("language", "vision")

DEPARTMENTS, GROUP_WEIGHTS = 10, (1, 1, 1, 1, 2, 2, 2, 2, 4, 4, 8, 8)

RACKS_IN_A_SPINE = 7
CPUS_A_GPU, MEMORY_GIB_A_GPU = 36, 240


@dataclass(frozen=True)
class Generator:
    """By default, the lab on like nodes."""

    nodes: int = 128
    gpus_per_node: int = 8
    rack_nodes: int | None = None
    prices: Mapping[str, float] = field(default_factory=dict)
    equip: Callable[[list[Node]], list[Node]] = list
    """Gives like nodes their types, labels and resources."""
    adapt: Callable[[Habits, Sequence[Node]], Habits] = lambda habits, _: habits


def _three_types(nodes: list[Node]) -> list[Node]:
    types = [name for name, part in FLEET.items() for _ in range(math.ceil(part * len(nodes)))]
    return [node.model_copy(update={"gpu_type": name}) for node, name in zip(nodes, types, strict=False)]


def _need_the_scarcest_type(habits: Habits, nodes: Sequence[Node]) -> Habits:
    gpus = Counter[str]()
    for node in nodes:
        gpus[node.gpu_type.lower()] += node.gpus
    if len(gpus) == 1:
        return habits
    name = min(gpus, key=gpus.__getitem__)
    teams = frozenset(team for programme in CHOOSY_PROGRAMMES for team in lab.PROGRAMMES[programme])
    return replace(habits, scarce=lab.ScarceType(name, gpus[name], teams))


def _many_small_teams(habits: Habits, _: Sequence[Node]) -> Habits:
    total = DEPARTMENTS * sum(GROUP_WEIGHTS)
    programmes = {
        f"dept{department:02}": {
            f"group{department:02}-{group:02}": 100 * weight / total for group, weight in enumerate(GROUP_WEIGHTS, 1)
        }
        for department in range(1, DEPARTMENTS + 1)
    }
    return replace(habits, programmes=programmes, debug_every=DAY, least_largest_job=habits.node_gpus)


def _under_spines(nodes: list[Node]) -> list[Node]:
    racks = {domain: index for index, domain in enumerate(dict.fromkeys(node.domain for node in nodes))}
    return [
        node.model_copy(
            update={
                "labels": {"spine": f"spine{racks[node.domain] // RACKS_IN_A_SPINE + 1}"},
                "cpus": float(CPUS_A_GPU * node.gpus),
                "memory_gib": float(MEMORY_GIB_A_GPU * node.gpus),
                "resources": {"nic": node.gpus},
            }
        )
        for node in nodes
    ]


def _jobs_with_roles(habits: Habits, nodes: Sequence[Node]) -> Habits:
    spines = Counter(node.labels["spine"] for node in nodes if "spine" in node.labels)
    cast = partial(_cast, max(spines.values(), default=0))
    return replace(habits, finish=lambda job: habits.finish(cast(job)))


def _cast(spine_nodes: int, job: JobSpec) -> JobSpec:
    """A job of two nodes or more becomes a launcher, trainers and rollout servers. Its GPUs stay as many."""
    (whole,) = job.parts
    size = whole.gpus_per_instance
    whole = replace(whole, cpus_per_instance=24 * size, memory_gib_per_instance=160 * size)
    if whole.instances < 2:
        return replace(job, parts=(whole,))
    serving = max(1, whole.instances // 4)
    training = whole.instances - serving
    segment = training if whole.segment == whole.instances else math.gcd(training, whole.segment)
    roles = (
        Part(1, 0, "launcher", cpus_per_instance=16, memory_gib_per_instance=32),
        replace(whole, name="trainer", instances=training, segment=segment, resources_per_instance=(("nic", size),)),
        replace(whole, name="rollout", instances=serving, segment=1),
    )
    if 2 * whole.instances <= spine_nodes:
        return replace(job, parts=roles, within="spine")
    return replace(job, parts=roles, prefer_within=("spine",) if spine_nodes else ())


_RACKS = Generator(nodes=14 * 18, gpus_per_node=4, rack_nodes=18)
BY_NAME = {
    "lab": Generator(),
    "poisson": Generator(),
    "racks": _RACKS,
    "fleet": Generator(prices=FLEET_PRICES, equip=_three_types, adapt=_need_the_scarcest_type),
    "crowd": Generator(nodes=48, adapt=_many_small_teams),
    "roles": replace(_RACKS, equip=_under_spines, adapt=_jobs_with_roles),
}
