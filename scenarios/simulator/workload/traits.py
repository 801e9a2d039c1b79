"""What the settings give to every job that lacks it: a user, a time limit, notice, checkpoints and a minimum."""

from __future__ import annotations

import math
from dataclasses import replace
from random import Random
from typing import Any

from gpuplan.scenarios.simulator.workload.jobs import HOUR, MINUTE, JobSpec
from gpuplan.scenarios.simulator.workload.settings import Settings

LARGE_GANG_GPUS = 32
MOST_OVERSTATED = 2.0
"""A made-up limit is up to so many times the job's length, before it is rounded up."""
_OF_GENERATED_JOBS = {"checkpoint_every": HOUR, "restart_cost": 5 * MINUTE}


def with_traits(settings: Settings, job: JobSpec) -> JobSpec:
    """The job with these filled in. Each has its own random numbers, so that none changes anything else in a run."""
    traits: dict[str, Any] = {}
    if settings.users and job.user is None:
        traits["user"] = f"user{Random(f'{settings.seed}/{job.id}/user').randint(1, settings.users)}"
    if settings.time_limits and job.time_limit is None:
        traits["time_limit"] = _time_limit(job.duration, Random(f"{settings.seed}/{job.id}/limit"))
    for name in ("notice", "restart_cost", "checkpoint_every"):
        given = getattr(settings, name)
        if given is None and settings.generated:
            given = _OF_GENERATED_JOBS[name]
        if given and not getattr(job, name):
            traits[name] = given
    if len(job.parts) == 1 and not job.parts[0].name:
        traits |= _bending(settings, job)
    return replace(job, **traits) if traits else job


def _bending(settings: Settings, job: JobSpec) -> dict[str, Any]:
    """A large gang is elastic down to half its size, rounded up to whole segments.

    One that is a single segment stays within one domain, and runs on any number of its nodes.
    """
    part, traits = job.parts[0], dict[str, Any]()
    is_large = part.instances > 1 and job.gpus >= LARGE_GANG_GPUS and not job.min_instances
    if is_large and settings.elastic and Random(f"{settings.seed}/{job.id}/elastic").random() < settings.elastic:
        if settings.elastic_segment:
            part = replace(part, segment=math.gcd(part.segment, settings.elastic_segment))
        if part.segment >= part.instances:
            part = replace(part, segment=1, within="domain")
        fewest = math.ceil(part.instances / part.segment / 2) * part.segment
        traits |= {"parts": (part,), "min_instances": None if settings.rigid else fewest}
    if settings.replace_lost and Random(f"{settings.seed}/{job.id}/replace").random() < settings.replace_lost:
        traits["replace_lost"] = True
    return traits


def _time_limit(duration: float, random: Random) -> float:
    """People ask for more than they need, in round numbers. The median job uses two thirds of its limit."""
    wanted = duration * MOST_OVERSTATED ** random.random()
    unit = HOUR if wanted > HOUR else 15 * MINUTE
    return float(math.ceil(wanted / unit) * unit)
