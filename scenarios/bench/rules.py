"""Puts the rules of fairness and of time to use in a generated snapshot."""

from __future__ import annotations

import math
import random
from collections import Counter
from datetime import datetime, timedelta

from gpuplan.models.reading import format_time, parse_time
from gpuplan.scenarios.bench.tidy import NOW, Record

_USERS_A_TEAM = 6
_HOUR = timedelta(hours=1)


def add_fairness(snapshot: Record, rng: random.Random) -> None:
    """Users with their hours and priorities, caps across the tree, prices, and jobs that are expedited or meek."""
    parents = {budget.get("parent") for budget in snapshot["budgets"]}
    users = {}
    for budget in snapshot["budgets"]:
        if budget["id"] not in parents:
            users[budget["id"]] = [f"{budget['id']}.u{number}" for number in range(_USERS_A_TEAM)]
            part = budget["used_gpu_hours"] / _USERS_A_TEAM
            budget["used_by_user"] = {user: int(part * rng.random()) for user in users[budget["id"]]}

    held: Counter[str] = Counter()
    for job in snapshot["jobs"]:
        job["user"] = rng.choice(users[job["budget"]])
        job["limits"] = [job["user"], *["interactive"] * (rng.random() < 0.1)]
        job.setdefault("priority", rng.choice([0, 0, 0, 1, 2]))
        job["preempts"] = rng.random() > 0.05
        if "run" in job:
            held[job["user"]] += sum(part["instances"] * part["gpus_per_instance"] for part in job.get("roles", [job]))
            held["interactive"] += "interactive" in job["limits"]
    waiting = [job for job in snapshot["jobs"] if "run" not in job]
    for job in rng.sample(waiting, min(2, len(waiting))):
        job["expedite"] = True

    # Some caps are reached already, and others are a few jobs away.
    caps = [
        {"id": user, "max_gpus": held[user] + rng.choice([0, 64, 512, 2048])} for own in users.values() for user in own
    ]
    snapshot["limits"] = [*caps, {"id": "interactive", "max_jobs": held["interactive"] + 5}]
    types = sorted({node["gpu_type"] for node in snapshot["nodes"]})
    prices = {name: 1 + number / 4 for number, name in enumerate(types, 1)}
    snapshot["policy"] = {"fair_between_users": True, "prices": prices}
    _price_the_hours(snapshot, prices)


def _price_the_hours(snapshot: Record, prices: dict[str, float]) -> None:
    """Each budget has still used the same part of its entitlement."""
    nodes = snapshot["nodes"]
    mean = sum(node["gpus"] * prices[node["gpu_type"]] for node in nodes) / sum(node["gpus"] for node in nodes)
    for budget in snapshot["budgets"]:
        budget["used_gpu_hours"] = round(mean * budget.get("used_gpu_hours", 0))


def add_time(snapshot: Record, rng: random.Random) -> None:
    """Time limits, notice and checkpoints, two maintenance windows, two bookings and a boost."""
    for job in snapshot["jobs"]:
        if rng.random() < 0.8:
            job["time_limit"] = rng.choice(["12h", "24h", "48h", "96h"])
        job["notice"] = rng.choice([0, 0, "2m", "10m"])
        job["restart_cost"] = rng.choice([0, "1m", "5m"])
        if "run" in job and rng.random() < 0.6:
            saved = max(parse_time(job["run"]["started_at"]), NOW - rng.random() * _HOUR)
            job["run"]["checkpointed_at"] = format_time(saved.replace(microsecond=0))

    # Each window lies beyond every protection that has been granted, but within many time limits.
    nodes, teams = snapshot["nodes"], [budget for budget in snapshot["budgets"] if "used_by_user" in budget]
    size = max(1, len(nodes) // 40)
    first, second, *booked = (nodes[part * size : (part + 1) * size] for part in rng.sample(range(40), 4))
    for node in first:
        node["maintenance"] = [_window(NOW + 8 * _HOUR, 4)]
    for node in second:
        node["maintenance"] = [_window(NOW + 30 * _HOUR, 8) | {"by_limit": True}]
    snapshot["bookings"] = [
        _window(NOW + hours * _HOUR, 48)
        | {"id": f"booking{hours}", "budget": rng.choice(teams)["id"], "nodes": [node["id"] for node in some]}
        for hours, some in zip((8, 20), booked, strict=True)
        if some
    ]
    boosted = rng.choice(teams)
    boosted["boosts"] = [_window(NOW - 24 * _HOUR, 72) | {"share": 2 * boosted["share"]}]


def _window(start: datetime, hours: float) -> Record:
    return {"start": format_time(start), "end": format_time(start + hours * _HOUR)}


def add_minimums(snapshot: Record, rng: random.Random) -> None:
    """A third of the gangs run on half their segments. One of a single segment keeps to a domain, and halves that."""
    for job in snapshot["jobs"]:
        instances, segment = job.get("instances", 1), job.get("segment") or 1
        if instances < 2 or not isinstance(segment, int) or rng.random() >= 1 / 3:
            continue
        if segment >= instances:
            job["within"], job["segment"], segment = "domain", None, 1
        job["min_instances"] = math.ceil(instances // segment / 2) * segment
        job.setdefault("restart_cost", "5m")
