"""Why each job is preempted."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from functools import cache

from gpuplan.models.problem.budgets import PlannedBudget
from gpuplan.models.problem.jobs import PlannedJob, Tier
from gpuplan.models.problem.precedence import outranks
from gpuplan.models.words import clock, counted, listed
from gpuplan.planner.report import phrases
from gpuplan.planner.state.placement import Placement

_RIGHTS = {
    "date": "holds this room from an earlier plan",
    "booking": "is in its budget's booking",
    "turn": "has its turn",
    "debug": "is a debug job",
    "share": "is within its budget's share",
}


class Stops:
    """`held` is the GPUs that count against each leaf's target."""

    def __init__(
        self, state: Placement, held: Counter[PlannedBudget | None], started_by: Mapping[PlannedJob, str]
    ) -> None:
        self._started_by = started_by
        self._state, self._nodes, self._now = state, state.topology.nodes, state.problem.now
        self._standing = cache(lambda leaf: phrases.standing(leaf, held[leaf]))
        windows = (claim for claim in state.problem.calendar.claims if claim.reason == "maintenance")
        self._in_maintenance = {node for window in windows if window.start <= self._now for node in window.nodes}

    def explain(self, job: PlannedJob) -> str:
        """What it gives up and why, and what becomes of it."""
        gpus = job.spec.gpus_in(job.spec.run) if job.spec.run else job.gpus
        room = counted(gpus, "GPU") if gpus else "its room"
        fate = "It goes back into the queue." if job.spec.resumable else "It is not resumable, so it ends."
        if job.broken:
            unmended = " No room was found for a replacement." * job.spec.replace_lost
            return f"{job.id} is stopped, as {self._loss(job)}.{unmended} {fate}{self._first_claim(job)}"
        if job.notice_left:
            fate = f"Its notice ends at {clock(self._now + job.notice_left, self._now)}. {fate}"
        if job.draining:
            draining = self._nodes_that_are(job, "draining")
            why = "to drain" if self._in_maintenance.isdisjoint(draining) else "for maintenance on"
            nodes = phrases.where(self._state.topology, draining)
            return f"{job.id} is unprotected, and gives up {room} {why} {nodes}. {fate}"
        takers = self._takers(job)
        return f"{job.id} gives up {room} {self._purpose(job, takers)}. {self._grounds(job, takers)} {fate}"

    def _first_claim(self, job: PlannedJob) -> str:
        claim = self._state.problem.first_claims.get(job)
        if claim is None or claim.start_by is None:
            return ""
        when = "as soon as it has exited" if claim.start_by <= self._now else f"at {clock(claim.start_by, self._now)}"
        return f" It is promised {phrases.where(self._state.topology, claim.start_on)} {when}."

    def _nodes_that_are(self, job: PlannedJob, state: str) -> list[int]:
        return [node for node in dict.fromkeys(job.home) if self._nodes[node].state == state]

    def _loss(self, job: PlannedJob) -> str:
        """How its gang was broken."""
        if down := self._nodes_that_are(job, "down"):
            return f"{phrases.where(self._state.topology, down)} went down"
        short = f"it has nodes for only {len(job.home):,} of its {counted(job.spec.instance_count, 'instance')}"
        return short + ", which is below its min_instances" * job.spec.elastic

    def _takers(self, job: PlannedJob) -> list[PlannedJob]:
        """The jobs that arrive on its nodes, the one with the strongest right first."""
        state = self._state
        takers = list({other: None for node in job.home for other in state.on[node] if other in state.arrivals})
        if len(takers) > 1:
            takers.sort(key=lambda other: (-other.right, -other.tier, other.index))
        return takers

    def _purpose(self, job: PlannedJob, takers: list[PlannedJob]) -> str:
        if takers:
            names = list(dict.fromkeys(other.id for other in takers))
            return f"on {phrases.where(self._state.topology, job.home)} for {listed(names)}"
        if cap := self._state.cap_in_the_way(job):
            return f"so that {phrases.cap_owner(cap)} stays within its {phrases.cap_field(cap)} of {cap.most:,}"
        return "to make room"

    def _grounds(self, job: PlannedJob, takers: list[PlannedJob]) -> str:
        """Why it is this job that gives way."""
        if job.tier is Tier.SPARE:
            return "It is spare work."
        if job.budget is None:
            return "It is past its protection."
        if higher := [other.priority for other in takers if outranks(other, job)]:
            return f"Priority {max(higher)} goes before {job.priority} in budget {job.budget.id}."
        status = "over budget" if job.tier is Tier.OVER_BUDGET else "past its protection"
        grounds = f"{job.id} is {status}. {self._standing(job.budget)}"
        if takers and takers[0].core and not takers[0].extra:
            return f"{takers[0].id} must replace a lost instance, and {grounds}"
        if takers and (right := self._started_by.get(takers[0], "")) in _RIGHTS:
            return f"{takers[0].id} {'is expedited' if takers[0].spec.expedite else _RIGHTS[right]}, and {grounds}"
        return grounds
