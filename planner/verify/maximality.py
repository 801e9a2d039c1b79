"""The three rules that say that nothing more fits.

A solver's plan may leave a job out for the sake of `sif`. Whether some placement would have kept the bound is a
search of its own, so only those that cannot break it count against such a plan: placements on whole nodes, or of so
few instances that the pools have slack for them, which stop no gang that lies on parts of several nodes.
"""

from __future__ import annotations

import math
from bisect import bisect_left
from collections.abc import Hashable, Iterable, Iterator

from gpuplan.models.problem import Gang, Tier
from gpuplan.planner.loads import Loads
from gpuplan.planner.verify.outcome import Outcome


def no_needless_victim(out: Outcome) -> Iterator[str]:
    """No reclaimed job could have stayed without the spare starts, nor a funded one without the unfunded work."""
    reclaimed = [job for job in out.victims if not job.broken and not job.draining]
    if not reclaimed:
        return
    receiving = {node for job in out.arrivals for node in out.gained(job)}
    growing = {account for job in out.starts for account, _ in job.caps}
    earned = Loads(out.problem, (pair for pair in out.placed.items() if pair[0].tier or pair[0].running))
    firm = _firm(out)
    for job in reclaimed:
        loads = firm if job.tier is Tier.FUNDED else earned
        if not out.problem.policy.reclaim:
            yield f"{job.id} is preempted to make room, though policy.reclaim is false"
        elif not loads.cap_in_the_way(job, growing) and all(
            loads.has_room_at_home(job, node) for node in receiving.intersection(job.home)
        ):
            yield f"{job.id} could have stayed where it was"


def no_idle_room(out: Outcome) -> Iterator[str]:
    """No waiting job fits the GPUs left free."""
    for job in _fitting(out, out.waits, out.loads):
        yield f"{job.id} waits, though it fits the free GPUs"


def funded_first(out: Outcome) -> Iterator[str]:
    """No funded job waits that would fit with the unprotected unfunded work gone."""
    if funded := [job for job in out.waits if job.tier is Tier.FUNDED]:
        for job in _fitting(out, funded, _firm(out)):
            yield f"{job.id} is funded and waits, though only unfunded work is in its way"


def _slack(out: Outcome) -> float:
    """How many more avoidable partial nodes every pool could bear."""
    bound = out.problem.policy.max_avoidable_partial_nodes
    if bound is None or len(out.problem.up) <= bound or out.plan.solver.status in ("heuristic", "fallback"):
        return math.inf
    return min((out.allowed.get(pool) or bound) - count.avoidable for pool, count in out.pools.items())


def _firm(out: Outcome) -> Loads:
    """The loads without the work that must give way to a funded job."""
    problem, guarded = out.problem, _slack(out) < math.inf

    def firm(job: Gang, nodes: tuple[int, ...]) -> bool:
        if job.tier is Tier.FUNDED or job.protected:
            return True
        ragged = guarded and len(set(nodes)) > 1 and any(job.shape.gpus < problem.hosts[node].gpus for node in nodes)
        return job.running and (ragged or not problem.policy.reclaim)

    return Loads(problem, (pair for pair in out.placed.items() if firm(*pair)))


def _fitting(out: Outcome, jobs: Iterable[Gang], loads: Loads) -> Iterator[Gang]:
    hosts, slack = out.problem.hosts, _slack(out)
    idle = [node for node in out.problem.up if loads.gpus[node] > 0]
    idle_gpus = sum(loads.gpus[node] for node in idle)
    dates = sorted(set(out.fences.values()))
    most: dict[Hashable, int] = {}
    for job in jobs:
        if job.gpus > idle_gpus or not (job.ready and job.possible) or loads.cap_in_the_way(job):
            continue
        # An instance adds at most two avoidable partial nodes, and none if it takes a whole node.
        whole_only = 2 * job.instances > slack
        promise = out.promises.get(job)
        key = job.shape, bisect_left(dates, job.until), promise, whole_only
        if key not in most:
            own = set(promise.nodes) if promise else ()
            nodes = (node for node in idle if node in own or out.fences.get(node, job.until) >= job.until)
            most[key] = loads.most_instances(
                job.shape, (node for node in nodes if not whole_only or hosts[node].gpus == job.shape.gpus)
            )
        if most[key] >= job.instances:
            yield job
