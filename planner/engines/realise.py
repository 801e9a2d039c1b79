"""From a solver's decoded answer to a placement that the passes can finish."""

from __future__ import annotations

from itertools import islice

from gpuplan.models.problem.jobs import Job
from gpuplan.models.problem.precedence import Right
from gpuplan.models.programme.conditions import Conditions
from gpuplan.models.programme.decode import Decoded
from gpuplan.planner.passes.context import Context
from gpuplan.planner.search.placer import widest_first
from gpuplan.planner.state.placement import Placement

_STAND_INS_TRIED = 40
_FEW_ARRIVALS = 100


def realise(base: Context, conditions: Conditions, decoded: Decoded, exact: bool) -> Context | None:
    """A job whose nodes cannot hold it looks for free room, or is left out. None if that breaks a rule."""
    state = Placement(base.problem)
    for job in [job for job in state.reservations if job not in conditions.reservations]:
        state.reservations.drop(job)
    for job, reservation in conditions.reservations.items():
        state.reservations.make(job, reservation)
    for job in [job for job in state.where if decoded.placed.get(job) is not job.home]:
        state.lift(job)
    loose: list[Job] = []
    for job, nodes in decoded.placed.items():
        if nodes is job.home:
            continue
        if job in conditions.fixed or ((exact or _fills_its_nodes(state, job, nodes)) and state.accepts(job, nodes)):
            state.put(job, nodes)
        else:
            loose.append(job)
    context = Context(state, base.allowed, base.lines)
    context.solved, context.unpaid = True, set(base.unpaid)
    for job in sorted(loose, key=lambda job: _hardest_first(state, job)):
        if not context.placer.place(job):
            if base.state.rights.get(job) is Right.DATE or (
                job.running and not (job.must_leave or (job.reclaimable and not job.within_share))
            ):
                return None
            _stand_in(context, job, decoded)
    for job, right in base.state.rights.items():
        if job in state.where and (job in conditions.required or job in conditions.fixed):
            state.grant(job, right)
    for job in [job for job in state.reservations if job in state.where]:
        state.reservations.drop(job)
        if job in base.problem.promised:
            state.grant(job, Right.DATE)
    return context


def _fills_its_nodes(state: Placement, job: Job, nodes: tuple[int, ...]) -> bool:
    """Whether CPUs and memory cannot have been overlooked, or domains make the answer's nodes worth keeping."""
    roles = job.shape.roles
    return bool(nodes) and (
        any(role.in_segments or role.within for role in roles)
        or not job.shape.simple
        or roles[0].gpus == state.topology.nodes[nodes[0]].gpus
    )


def _hardest_first(state: Placement, job: Job) -> tuple[object, ...]:
    """The widest instances, then those with the fewest nodes open to them, then those that need most beside GPUs."""
    role = job.shape.roles[0]
    return -role.gpus, -job.until, role.nodes.count, [-amount for amount in role.need], job.index


def _stand_in(context: Context, job: Job, decoded: Decoded) -> None:
    """Another job of its class, which needs less beside its GPUs, is worth as much."""
    state, refused = context.state, {job.shape}
    for other in islice(
        (other for other in decoded.stand_ins.get(job, ()) if other not in state.where), _STAND_INS_TRIED
    ):
        if other.shape not in refused and other.priority >= job.priority and context.placer.place(other):
            return
        refused.add(other.shape)


def repack(context: Context) -> None:
    """The objective is blind to where jobs lie, so lay the arrivals out by COMPASS: all afresh, or else one by one."""
    state, placer = context.state, context.placer
    arrivals = widest_first(filter(state.shiftable, state.arrivals))
    for together in (arrivals, *([job] for job in arrivals[-_FEW_ARRIVALS:])):
        mark, excess = state.mark(), state.pools.excess(context.allowed)
        for job in together:
            state.lift(job)
        if not all(map(placer.place, together)) or state.pools.excess(context.allowed) > excess:
            state.undo(mark)
        elif together is arrivals:
            break
    for victim in sorted(state.victims, key=lambda job: (-state.tally.gain(job), job.index)):
        placer.reprieve(victim)
