"""Each job's class, who is charged, and what that costs."""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import cache

from gpuplan.models.words import listed
from gpuplan.planner.verify.budgets import price
from gpuplan.planner.verify.cluster import Job
from gpuplan.planner.verify.outcome import Outcome


def charged(out: Outcome) -> Iterator[str]:
    """A plan that lists no classes and no costs is not held to them."""
    plan = out.plan
    due = [job for job in out.placed if job.leaf and (job.protected or job in out.funded)]
    if wrong := {job.id for job in due}.symmetric_difference(plan.charged):
        yield f"the list is wrong for {listed(sorted(wrong))}"
    if not plan.classes:
        return
    classes = {
        job.id: "funded" if job in out.funded else "spare" if job.spare else "over_budget" for job in out.cluster.jobs
    }
    if classes != plan.classes:
        yield f"the class is wrong for {listed(sorted({name for name, _ in classes.items() ^ plan.classes.items()}))}"
    price_of = cache(lambda name, default: price(out.policy, name, default))

    def cost(job: Job) -> float:
        if not out.policy.prices:
            return job.gpus
        parts = [part for part in job.given.parts for _ in range(part.instances)]
        gpus = sum(
            part.gpus_per_instance * price_of(out.cluster.nodes.types[node], 1)
            for node, part in zip(out.placed[job], parts, strict=False)
        )
        return gpus + sum(
            amount * price_of(name, 0) for part in parts for name, amount in part.resources_per_instance.items()
        )

    if mispriced := [
        job.id for job in due if not math.isclose(plan.costs.get(job.id, -1), cost(job), rel_tol=1e-6, abs_tol=1e-9)
    ]:
        yield f"the cost is wrong for {listed(sorted(mispriced))}"
