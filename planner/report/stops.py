"""Why each job is preempted."""

from __future__ import annotations

from collections import Counter

from gpuplan.models.problem.budgets import Budget
from gpuplan.models.problem.jobs import Job, Tier
from gpuplan.models.problem.precedence import Right, outranks
from gpuplan.models.words import clock, counted, listed
from gpuplan.planner.report import phrases
from gpuplan.planner.state.placement import Placement

_RIGHTS = {
    Right.DATE: "was promised this date",
    Right.BOOKING: "is in its budget's booking",
    Right.TURN: "has its turn",
    Right.DEBUG: "is a debug job",
    Right.SHARE: "is within its budget's share",
}


def explain_stop(state: Placement, job: Job, held: Counter[Budget | None]) -> str:
    nodes = state.topology.nodes
    room = counted(job.gpus, "GPU") if job.gpus else "its room"
    fate = "It goes back into the queue." if job.spec.resumable else "It is not resumable, so it ends."
    if job.broken:
        down = [nodes[node].id for node in dict.fromkeys(job.home) if nodes[node].state == "down"]
        lost = (
            f"{listed(down)} went down" if down else f"only {len(job.home)} of its {job.shape.instances} instances run"
        )
        return f"{job.id} is stopped, as {lost}, which frees {'its ' * bool(job.gpus)}{room}. {fate}"
    if job.notice_left:
        fate = f"Its notice ends at {clock(state.problem.now + job.notice_left, state.problem.now)}. {fate}"
    if job.draining:
        draining = [node for node in dict.fromkeys(job.home) if nodes[node].state == "draining"]
        windows = (
            claim
            for claim in state.problem.calendar.claims
            if claim.reason == "maintenance" and claim.start <= state.problem.now
        )
        why = "for maintenance on" if any(draining[0] in claim.nodes for claim in windows) else "to drain"
        names = listed([nodes[node].id for node in draining])
        return f"{job.id} is unprotected, and gives up {room} {why} {names}. {fate}"
    return f"{job.id} gives up {room} {_reclaimed(state, job, held)} {fate}"


def _reclaimed(state: Placement, job: Job, held: Counter[Budget | None]) -> str:
    takers = list({other: None for node in job.home for other in state.on[node] if other in state.arrivals})
    takers.sort(key=lambda other: (-state.rights.get(other, 0), -other.tier, other.index))
    if takers:
        cause = f"on {phrases.where(state.topology, job.home)} for {listed([other.id for other in takers])}."
    elif cap := state.cap_in_the_way(job):
        owner = f"limit {cap.id}" if cap.of_limit else cap.id
        cause = f"so that {owner} stays within its {'max_jobs' if cap.counts_jobs else 'max_gpus'} of {cap.most}."
    else:
        cause = "to make room."
    if job.tier is Tier.SPARE or job.budget is None:
        return f"{cause} It is {'spare work' if job.tier is Tier.SPARE else 'past its protection'}."
    if higher := [other.priority for other in takers if outranks(other, job)]:
        return f"{cause} Priority {max(higher)} goes before {job.priority} in budget {job.budget.id}."
    if takers and (right := state.rights.get(takers[0])) in _RIGHTS:
        cause += f" {takers[0].id} {'is expedited' if takers[0].spec.expedite else _RIGHTS[right]}."
    status = "over budget" if job.tier is Tier.OVER_BUDGET else "past its protection"
    return f"{cause} {job.id} is {status}. {phrases.standing(job.budget, held[job.budget])}"
