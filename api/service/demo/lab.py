"""The demo's made-up lab: its nodes, its settings, and the jobs that its teams submit."""

from __future__ import annotations

import math
import random
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from gpuplan.models.schema import Job

_HOUR = 3600
_RACKS = 5
_USERS_A_TEAM = 3


class Team(NamedTuple):
    """A leaf of the budget tree, and its habits."""

    name: str
    division: str
    share: int
    appetite: int
    """The GPUs that it keeps running or queued."""
    kinds: tuple[str, ...]
    """What it submits, each kind as often as it is listed."""


TEAMS = (
    Team("pretraining", "language", 5, 150, ("gang", "gang", "small")),
    Team("post-training", "language", 3, 70, ("rollouts", "node", "debug")),
    Team("evaluation", "language", 2, 16, ("small", "debug")),
    Team("video", "vision", 3, 120, ("gang", "node", "node")),
    Team("detection", "vision", 2, 24, ("node", "small", "sweep")),
    Team("medical", "vision", 1, 6, ("small", "notebook")),
    Team("manipulation", "robotics", 2, 90, ("node", "node", "rollouts")),
    Team("driving", "robotics", 1, 40, ("node", "sweep")),
    Team("proteins", "science", 3, 24, ("node", "small")),
    Team("climate", "science", 2, 12, ("small", "sweep")),
    Team("courses", "science", 1, 4, ("notebook", "debug")),
)
_DIVISIONS = {"language": 45, "vision": 25, "robotics": 15, "science": 15}


class Submission(NamedTuple):
    """A job, and how long it has to run."""

    job: Job
    seconds: float


def nodes() -> list[dict[str, Any]]:
    """NVL72 racks under two spines, some older nodes, and two with no GPU."""
    racks = [
        {"id": f"gb{rack}-[01-18]", "gpus": 4, "gpu_type": "GB200", "domain": f"rack{rack}", "resources": {"nic": 4}}
        | {"labels": {"spine": "east" if rack <= 3 else "west"}}
        for rack in range(1, _RACKS + 1)
    ]
    older = {"id": "hgx[01-12]", "gpus": 8, "gpu_type": "H100", "labels": {"spine": "west"}, "resources": {"nic": 8}}
    return [*racks, older, {"id": "cpu[1-2]", "gpus": 0, "cpus": 96, "labels": {"spine": "east"}}]


def settings(end: datetime) -> dict[str, Any]:
    """With a boost that is under way when the demo ends, and a booking and a maintenance window that lie ahead."""

    def window(first_hour: int, last_hour: int) -> dict[str, str]:
        return {"start": f"{end + timedelta(hours=first_hour)}", "end": f"{end + timedelta(hours=last_hour)}"}

    boosts = {"proteins": [{**window(-20, 52), "share": 6}]}
    divisions = [{"id": name, "share": share} for name, share in _DIVISIONS.items()]
    teams = [
        {"id": team.name, "parent": team.division, "share": team.share, "boosts": boosts.get(team.name, [])}
        for team in TEAMS
    ]
    return {
        "budgets": [*divisions, *teams],
        "policy": {"prices": {"GB200": 2, "H100": 1, "nic": 0.05}},
        "limits": [{"id": "notebooks", "max_jobs": 3}],
        "bookings": [{"id": "practical", "budget": "courses", "nodes": "hgx[09-12]", **window(20, 26)}],
        "maintenance": [{"nodes": "gb5-[01-18]", **window(5, 11)}],
    }


def submission(team: Team, number: int, now: datetime, chance: random.Random) -> Submission:
    """One more job of a team. Most end well before their time limit."""
    kind = chance.choice(team.kinds)
    shape, typical_hours = _kind(kind, chance)
    seconds = round(_HOUR * typical_hours * math.exp(chance.uniform(-1, 1)))
    job = {
        "id": f"{kind}-{number}",
        "budget": team.name,
        "user": f"{team.name[:3]}{chance.randint(1, _USERS_A_TEAM)}",
        "submitted_at": now - timedelta(seconds=chance.randrange(_HOUR)),
        "time_limit": _HOUR * math.ceil(seconds / _HOUR * chance.uniform(1.1, 2)),
    }
    return Submission(Job.model_validate(job | shape), seconds)


def _kind(kind: str, chance: random.Random) -> tuple[dict[str, Any], float]:
    """A job's own fields, and the hours that such a job typically runs."""
    if kind == "gang":
        gang = {"instances": chance.choice([8, 8, 16]), "gpus_per_instance": 4, "gpu_types": "GB200", "segment": "auto"}
        return gang | {"min_runtime": "8h", "notice": "10m", "restart_cost": "10m"}, 24
    if kind == "rollouts":
        roles = [
            {"name": "launcher", "gpus_per_instance": 0, "cpus_per_instance": 8},
            {"name": "trainer", "instances": 4, "gpus_per_instance": 4, "gpu_types": "GB200", "segment": 4}
            | {"resources_per_instance": {"nic": 4}},
            {"name": "rollout", "instances": 4, "gpus_per_instance": 2},
        ]
        return {"roles": roles, "within": "spine", "min_runtime": "4h", "notice": "10m"}, 16
    if kind == "node":
        size = {"instances": chance.choice([1, 2]), "gpus_per_instance": chance.choice([4, 4, 8])}
        return size | {"min_runtime": "4h", "migratable": chance.random() < 0.3, "prefer_within": "spine"}, 12
    if kind == "notebook":
        return {
            "gpus_per_instance": 1,
            "min_runtime": "2h",
            "notice": "20m",
            "resumable": False,
            "limits": "notebooks",
        }, 6
    if kind == "debug":
        return {"gpus_per_instance": chance.choice([1, 2]), "min_runtime": "15m"}, 0.25
    if kind == "sweep":
        return {"gpus_per_instance": 2, "migratable": True}, 8
    return {"gpus_per_instance": chance.choice([1, 2, 4]), "min_runtime": "2h"}, 8
