"""The rights that a plan serves, counted afresh. With the worth they are the one measure of a plan."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from gpuplan.models.schema import Rights
from gpuplan.planner.verify.budgets import CheckedBudget
from gpuplan.planner.verify.jobs import CheckedJob
from gpuplan.planner.verify.outcome import Outcome


def rights(out: Outcome) -> Iterator[str]:
    """A plan of a release that did not say is not held to them."""
    said = out.plan.solver.rights
    if said is not None and said != (served := rights_served(out)):
        wrong = [name for name, value in served if value != getattr(said, name)]
        yield "; ".join(f"{name} is {getattr(served, name)}, and the plan says {getattr(said, name)}" for name in wrong)


def rights_served(out: Outcome) -> Rights:
    cluster, shares = out.cluster, out.cluster.shares
    staying = (job for job in cluster.running if job.booked and job in out.placed and job not in out.moves)
    reclaimed = [job for job in out.victims if job.may_stay]
    turns = (job for job in out.turns if job.funded or job in out.dated)
    within: defaultdict[CheckedBudget, list[CheckedJob]] = defaultdict(list)
    served = out.awaiting.union(out.starts)
    for job in served:
        if job.leaf and job in shares.part:
            within[job.leaf].append(job)
    all_floors = sum([sum(floors.values()) for floors in shares.floors.values()])
    return Rights(
        booked_gpus=sum(max(1, job.gpus) for job in (*staying, *out.on_bookings)),
        turns=[job in served and not any(other.is_ahead_of(job) for other in reclaimed) for job in turns],
        debug_jobs=len(out.head_starts.intersection(out.starts)),
        floor_gpus=int(all_floors - sum(sum(each.values()) for each in out.shortfalls.values())),
        share_gpus=sum(shares.filled(leaf, starts) for leaf, starts in within.items()),
    )
