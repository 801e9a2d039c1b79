"""Gives a generated cluster of racks three levels of network, and gives its gangs roles."""

from __future__ import annotations

import random
from collections.abc import Mapping, Sequence

from gpuplan.scenarios.bench.tidy import Record

_RACK_NODES = 18
_BLOCK_NODES = 4 * _RACK_NODES
SPINE_NODES = 8 * _BLOCK_NODES
_NODE_CPUS, _NODE_NICS = 144, 4
_CPUS_A_GPU, _LAUNCHER_CPUS = 32, 8


def add_shapes(snapshot: Record, rng: random.Random, share: float) -> None:
    """Labels each node with its `block` and `spine`, and turns this `share` of the gangs into jobs with roles.

    Every job keeps its GPUs and its nodes. A running job is bound only to a level that it does lie within.
    """
    places = {}
    for number, node in enumerate(snapshot["nodes"]):
        labels = {"block": f"block{number // _BLOCK_NODES}", "spine": f"spine{number // SPINE_NODES}"}
        node |= {"labels": labels, "cpus": _NODE_CPUS, "resources": {"nic": _NODE_NICS}}
        places[node["id"]] = labels | {"domain": node["domain"]}
    for job in snapshot["jobs"]:
        if job["instances"] > 1 and "reservation" not in job and rng.random() < share:
            _give_roles(job, places, rng)


def _give_roles(job: Record, places: Mapping[str, Mapping[str, str]], rng: random.Random) -> None:
    instances, gpus, segment = job.pop("instances"), job.pop("gpus_per_instance"), job.pop("segment")
    nodes = job["run"]["nodes"] if "run" in job else []

    def role(name: str, count: int) -> Record:
        return {
            "name": name,
            "instances": count,
            "gpus_per_instance": gpus,
            "cpus_per_instance": gpus * _CPUS_A_GPU,
            "resources_per_instance": {"nic": gpus},
        }

    def lies_within(level: str, some: Sequence[str]) -> bool:
        return len({places[node][level] for node in some}) <= 1

    half = instances // 2
    form = rng.choice(["launched", "learning", "serving"])
    if form == "launched":
        launcher = {"name": "launcher", "instances": 1, "gpus_per_instance": 0, "cpus_per_instance": _LAUNCHER_CPUS}
        job["roles"] = [role("workers", instances) | {"segment": segment}, launcher]
        # The launcher runs beside the first worker.
        nodes += nodes[:1]
    elif form == "learning":
        trainers = role("trainers", half) | {"segment": min(half, segment)}
        if half <= 32 and lies_within("block", nodes[:half]):
            trainers["within"] = "block"
        job["roles"] = [trainers, role("rollout", half)]
    else:
        replica = min(half, segment)
        prefill, decode = role("prefill", half) | {"segment": replica}, role("decode", half) | {"segment": replica}
        decode["distinct_domains"] = len({places[node]["domain"] for node in nodes[half:]}) in (0, half // replica)
        job["roles"] = [prefill, decode]
    job["prefer_within"] = ["block"]
    if lies_within("spine", nodes):
        job["within"] = "spine"
