"""What a snapshot says of how long its running jobs stay."""

from __future__ import annotations

from gpuplan.models.schema import Job, Policy
from gpuplan.planner.forecast.clock import NEVER, Clock


def protection(job: Job, policy: Policy) -> float:
    """The seconds for which a funded start of the job is protected."""
    return min(job.min_runtime, policy.max_min_runtime, job.time_limit or NEVER)


def protected_until(job: Job, policy: Policy, clock: Clock) -> float:
    """When a running job's protection ends."""
    assert job.run
    if job.run.protected_until:
        return clock.seconds(job.run.protected_until)
    return clock.seconds(job.run.started_at) + (protection(job, policy) if job.budget else 0.0)
