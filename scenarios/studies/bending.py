"""The studies of gangs that bend: what elastic sizes gain, and what replacing a lost instance saves."""

from __future__ import annotations

from gpuplan.scenarios.studies.study import Study, Variant, over_runs

ELASTIC = Study(
    settings={"workload": "racks", "elastic": 0.5, "elastic_segment": 1, "days": 30, "warmup_days": 7},
    policies=["cpsat", "greedy", "priority", "fairtree"],
    variants=[Variant("rigid", {"rigid": True}), Variant("elastic", {})],
    columns=[
        over_runs("useful_hours"),
        over_runs("owed_delivered"),
        over_runs("worst_team_delivered", min),
        over_runs("first_in_line_max_seconds", max),
        over_runs("goodput"),
        over_runs("preemptions"),
        over_runs("resizes"),
        over_runs("resizes_an_hour_max", max),
    ],
    seeds=3,
)
FAILURES = Study(
    settings={"workload": "lab", "failures": 4, "days": 7, "warmup_days": 1},
    policies=["cpsat", "greedy", "fairtree"],
    variants=[
        Variant("restarted", {}),
        Variant("replaced", {"replace_lost": 1}),
        Variant("replaced and rolled back", {"replace_lost": 1, "roll_back": True}),
    ],
    columns=[
        over_runs("lost_gpu_hours"),
        over_runs("goodput"),
        over_runs("useful_hours"),
        over_runs("failed_runs"),
        over_runs("outlived"),
        over_runs("preemptions"),
    ],
    seeds=3,
)
