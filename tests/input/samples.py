"""One snapshot with every field in it, and ways to see what is made of it."""

import copy
import json

import pytest

from gpuplan.models.reading import InputError, as_snapshot, parse_snapshot

FULL = {
    "version": 1,
    "now": "2026-10-09T12:00:00Z",
    "capacity_gpu_hours": 4000.5,
    "nodes": [
        {"id": "gb[01-03]", "gpus": 4, "gpu_type": "GB200", "domain": "rack1", "labels": {"zone": "é1"}},
        {"id": "h1", "gpus": 8, "state": "draining", "cpus": 96, "memory_gib": 1900.5},
        {
            "id": "l[1-2]",
            "gpus": 4,
            "gpu_type": "L40S",
            "labels": {"spine": "s1"},
            "resources": {"nic": 2},
            "maintenance": [{"start": "2026-10-13T06:00:00Z", "end": "2026-10-13T18:00:00Z", "by_limit": False}],
        },
    ],
    "budgets": [
        {"id": "language", "share": 60, "max_gpus": 16},
        {
            "id": "pretraining",
            "parent": "language",
            "share": 1,
            "used_gpu_hours": 2100,
            "used_by_user": {"ann": 1500.5},
        },
        {
            "id": "robotics",
            "share": 40,
            "boosts": [{"start": "2026-10-08T00:00:00Z", "end": "2026-10-15T00:00:00Z", "share": 80}],
        },
    ],
    "jobs": [
        {
            "id": "moe",
            "budget": "pretraining",
            "instances": 2,
            "gpus_per_instance": 4,
            "segment": 2,
            "min_runtime": "8h",
            "gpu_types": ["GB200"],
            "node_selector": {"zone": ["é1", "w2"]},
            "distinct_nodes": True,
            "priority": -3,
            "restarts": 1,
            "submitted_at": "2026-10-09T08:00:00Z",
            "not_before": "2026-10-09T11:00:00Z",
            "reservation": {"start_by": "2026-10-09T13:00:00Z", "nodes": ["gb[01-02]"]},
        },
        {
            "id": "arm",
            "budget": "robotics",
            "gpus_per_instance": 2,
            "min_runtime": 3600,
            "cpus_per_instance": 1.5,
            "memory_gib_per_instance": 20,
            "resumable": True,
            "migratable": True,
            "run": {
                "started_at": "2026-10-09T11:30:00Z",
                "nodes": ["gb01"],
                "protected_until": "2026-10-09T12:30:00Z",
                "stopping": False,
                "checkpointed_at": "2026-10-09T11:45:00Z",
                "notified_at": "2026-10-09T11:58:00Z",
            },
        },
        {"id": "sweep", "gpus_per_instance": 1},
        {
            "id": "learner",
            "budget": "pretraining",
            "user": "ann",
            "limits": ["interactive"],
            "queued_at": "2026-10-09T09:00:00Z",
            "preempts": False,
            "expedite": True,
            "min_runtime": "1h",
            "time_limit": "12h",
            "notice": "5m",
            "restart_cost": 90,
            "within": "spine",
            "prefer_within": ["domain"],
            "roles": [
                {
                    "name": "trainer",
                    "instances": 2,
                    "gpus_per_instance": 2,
                    "resources_per_instance": {"nic": 1},
                    "segment": 1,
                    "distinct_domains": True,
                },
                {"name": "launcher", "gpus_per_instance": 0, "cpus_per_instance": 2},
            ],
        },
    ],
    "limits": [{"id": "interactive", "max_gpus": 8, "max_jobs": 2}],
    "bookings": [
        {
            "id": "course",
            "budget": "robotics",
            "start": "2026-10-14T08:00:00Z",
            "end": "2026-10-14T17:00:00Z",
            "nodes": ["gb[02-03]"],
        }
    ],
    "policy": {
        "lookback": "7d",
        "max_min_runtime": "8h",
        "max_avoidable_partial_nodes": 1,
        "migrate_protected": False,
        "reclaim": True,
        "prices": {"GB200": 2.5, "nic": 0.1},
        "far_behind": 0.1,
        "floor": 0.25,
        "patience": "24h",
        "margin": 0.03,
        "fair_between_users": True,
        "max_notice": "30m",
        "debug_gpus": 8,
    },
}
JSON = json.dumps(FULL, indent=1, ensure_ascii=False)
HEAD = "now: 2026-10-09T12:00:00Z\n"


def places(value=FULL, location=()):
    """The location of every value below the top."""
    steps = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for step, inner in steps:
        yield (*location, step)
        yield from places(inner, (*location, step))


def changed(location, value, data=FULL):
    """`location` is a tuple, or text such as `jobs.0.id`."""
    if isinstance(location, str):
        location = [int(step) if step.isdigit() else step for step in location.split(".")]
    data = holder = copy.deepcopy(data)
    for step in location[:-1]:
        holder = holder[step]
    holder[location[-1]] = value
    return data


def read(given):
    return parse_snapshot(given) if isinstance(given, str | bytes) else as_snapshot(given)


def faults(given):
    with pytest.raises(InputError) as refusal:
        read(given)
    return refusal.value.faults


def fault(given):
    (only,) = faults(given)
    return only
