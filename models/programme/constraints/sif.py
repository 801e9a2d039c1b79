"""The rule `sif`: where everything in a pool can be packed freely, its partial nodes are within the policy's bound."""

from __future__ import annotations

from collections import defaultdict

from gpuplan.models.problem import Problem
from gpuplan.models.problem.jobs import PlannedJob
from gpuplan.models.problem.resources import GPUS
from gpuplan.models.problem.topology import Pool
from gpuplan.models.programme.linear import Sum, times
from gpuplan.models.programme.model import Model, SharedNode


def sif(model: Model) -> None:
    """The rows make the worth pay for the moves. Elsewhere the bound is met as far as moves can, after the solve."""
    problem, programme, bound = model.problem, model.programme, model.problem.policy.max_avoidable_partial_nodes
    if bound is None or not model.demand.rounding.exact or not any(job.movable for job in problem.running):
        return
    for pool in _free_pools(problem):
        name = f"{pool.size}gpu{pool.gpu_type}"
        partial = [_partial(model, shared) for shared in model.shared if shared.cell.kind.pool == pool]
        partial += [(each, 1) for opening in model.openings if opening.kind.pool == pool for each in opening.partial]
        programme.at_most(f"sif[{name}]", [*partial, (_inherent(model, pool, name), -1)], bound)


def _free_pools(problem: Problem) -> list[Pool]:
    """Those that no date, window or booking touches, and in which all smaller instances are loose."""
    topology, hemmed_in = problem.topology, problem.topology.mask_of(())
    hemmed_in[[node for claim in problem.calendar.claims for node in claim.nodes]] = True
    hemmed_in[[node for date in (*problem.promised.values(), *problem.due.values()) for node in date.nodes]] = True
    hemmed_in[[node for claim in problem.first_claims.values() for node in claim.nodes]] = True
    sizes = topology.has[GPUS]
    free = [pool for pool in topology.pools if pool.size.bit_count() == 1 and not hemmed_in[topology.pools[pool]].any()]
    for job in problem.jobs:
        if any(role.gpus != pool.size for pool in free for role in job.shape.roles) and not _is_loose(job):
            for role, part in job.shape.by_role(job.home):
                hemmed_in |= (topology.mask_of(part) if job.home else role.nodes.mask) & (sizes != role.gpus)
            free = [pool for pool in free if not hemmed_in[topology.pools[pool]].any()]
        if not free:
            break
    return free


def _is_loose(job: PlannedJob) -> bool:
    """It may be given any nodes, and asks only for GPUs: a power of two of them in one instance."""
    spec = job.spec
    asks_more = spec.roles or spec.cpus_per_instance or spec.memory_gib_per_instance or spec.resources_per_instance
    choosy = spec.node_selector or spec.gpu_types or spec.within or spec.prefer_within or spec.instances > 1
    return (job.movable or not job.running) and job.gpus.bit_count() == 1 and not (asks_more or choosy)


def _partial(model: Model, shared: SharedNode) -> tuple[int, int]:
    """A shared node is full, cleared or partial."""
    programme, size = model.programme, shared.cell.kind.node.gpus
    free, leavers = model.occupancy.left[shared.node][GPUS], model.occupancy.leavers[shared.node]
    terms = [(variable, each.need[GPUS]) for each, variable in shared.placed.items()]
    terms += [(model.leaves[job], -load[GPUS]) for job, load in leavers.items()]
    terms += [] if shared.cleared is None else [(shared.cleared, size)]
    name = model.problem.topology.nodes[shared.node].id
    partial = programme.add(f"partial[{name}]", 1, int(programme.hinted(terms) < free))
    programme.require(f"sif[{name}]", [*terms, (partial, size)], lower=free)
    return partial, 1


def _inherent(model: Model, pool: Pool, name: str) -> int:
    """Powers of two leave one partial node at most, and none if their GPUs divide by the node's size."""
    programme, members = model.programme, set(model.problem.topology.pools[pool])
    now, changes = 0, defaultdict[int, Sum](list, model.routes.instances[pool])
    for job in model.occupancy.settled:
        if job.home[0] in members and job.gpus < pool.size and len(job.home) == 1:
            now += job.gpus
            changes[job.gpus] = [*changes[job.gpus], *([(model.leaves[job], -1)] if job in model.leaves else [])]
    total = [term for gpus, terms in changes.items() if gpus < pool.size for term in times(gpus, terms)]
    whole, rest = divmod(now + programme.hinted(total), pool.size)
    quotient = programme.add(f"nodes_filled[{name}]", len(members) + now // pool.size, whole)
    remainder = programme.add(f"remainder[{name}]", pool.size - 1, rest)
    programme.require(f"sif[{name},remainder]", [*times(-1, total), (quotient, pool.size), (remainder, 1)], now, now)
    inherent = programme.add(f"inherent[{name}]", 1, int(rest > 0))
    programme.require(f"sif[{name},inherent]", [(inherent, 1), (remainder, -1)], upper=0)
    return inherent
