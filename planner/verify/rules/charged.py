"""Each job's class, who is charged, and what that costs."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping

from gpuplan.models.words import listed
from gpuplan.planner.verify.budgets import Prices
from gpuplan.planner.verify.jobs import CheckedJob
from gpuplan.planner.verify.nodes import GPUS
from gpuplan.planner.verify.outcome import Outcome


def charged(out: Outcome) -> Iterator[str]:
    """A plan of a release that listed no classes and no costs is not held to them."""
    priced, prices, funded = bool(out.policy.prices), Prices(out.policy), out.funded
    payers = (job for job in out.placed if job.leaf and not job.core)
    due = [job for job in payers if job.until > out.now or job in funded or not out.policy.reclaim]
    costs = {job.id: _cost(out, job, prices) if priced else job.gpus * job.given.usage_factor for job in due}
    for piece in (job for job in out.placed if job.core and job.id in costs):
        costs[piece.id] += _cost(out, piece, prices)
    said = set(out.plan.charged)
    if len(said) != len(costs) or not said.issuperset(costs):
        wrong = said.symmetric_difference(costs)
        yield f"the list is wrong for {listed(sorted(wrong))}"
    if out.plan.classes:
        yield from _classes(out)
        yield from _costs(out.plan.costs, costs)


def _classes(out: Outcome) -> Iterator[str]:
    said, funded, jobs = out.plan.classes, out.funded, (job for job in out.cluster.jobs if not job.core)
    right = {job.id: "funded" if job in funded else "spare" if job.spare else "over_budget" for job in jobs}
    if said != right:
        wrong = {name for name, _ in said.items() ^ right.items()}
        yield f"the class is wrong for {listed(sorted(wrong))}"


def _costs(said: Mapping[str, float], right: Mapping[str, float]) -> Iterator[str]:
    if said == right:
        return
    names = said.keys() | right.keys()
    wrong = [
        name for name in names if not math.isclose(said.get(name, -1), right.get(name, -1), rel_tol=1e-6, abs_tol=1e-9)
    ]
    if wrong:
        yield f"the cost is wrong for {listed(sorted(wrong))}"


def _cost(out: Outcome, job: CheckedJob, prices: Prices) -> float:
    """The priced hours of an hour on the nodes that it holds."""
    types = out.cluster.nodes.types
    instances = zip(out.placed[job], job.ask.needs, strict=False)
    of_gpus = sum(need[GPUS] * prices.of_gpu(types[node]) for node, need in instances)
    whole = (job.core or job).whole or job.ask
    parts = dict(zip(dict.fromkeys(whole.role_numbers), job.given.parts, strict=True))
    of_resources = sum(prices.of_resources(parts[role].resources_per_instance) for role in job.ask.role_numbers)
    return (of_gpus + of_resources) * job.given.usage_factor
