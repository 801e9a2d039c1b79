"""Why each job waits. A message says what the job needs, what is in its way, and what would end the wait."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable
from functools import cache

from gpuplan.models import schema
from gpuplan.models.problem.budgets import Cap, PlannedBudget
from gpuplan.models.problem.jobs import PlannedJob, Tier
from gpuplan.models.words import clock, counted
from gpuplan.planner.prepare.requests import request_of
from gpuplan.planner.report import phrases
from gpuplan.planner.report.impossible import why_never
from gpuplan.planner.report.obstacles import Obstacles
from gpuplan.planner.report.phrases import Cause
from gpuplan.planner.state.placement import Placement

_BY_STANDING = {"over_budget", "protected", "fair_share"}
"""The reasons whose messages say where the budget stands."""
_BY_NODE_STATE = {"maintenance", "nodes_unavailable"}
"""Those that no booking would end."""


def plain_reason(state: Placement, job: PlannedJob) -> str | None:
    """The reason, where it takes no search."""
    if not job.possible:
        return "impossible"
    has_nodes = job in state.reservations.of
    if has_nodes and state.reservations.date_of(job):
        return "promised"
    if not job.ready:
        return "not_before"
    if job.caps and (cap := state.cap_in_the_way(job)):
        return "reserved" if cap.promised_to else "limit" if cap.of_limit else "max_gpus"
    return "no_room" if has_nodes else None


class Waits:
    """Each part of a message is worked out once for all the jobs that share it."""

    def __init__(self, snapshot: schema.Snapshot, state: Placement, held: Counter[PlannedBudget | None]) -> None:
        self._snapshot, self._state, self._now = snapshot, state, state.problem.now
        self._obstacles = Obstacles(state, held)
        self._standing = cache(lambda leaf: phrases.standing(leaf, held[leaf]))
        self._needs: dict[Hashable, str] = {}
        self._causes: dict[Hashable, Cause] = {}
        self._said: dict[Hashable, Cause] = {}
        firsts = (job for job in state.problem.startable if job.turn_at is not None and not job.spec.expedite)
        self._first_in_line = {job.budget: job for job in firsts if not state.holds[job.index]}

    def explain(self, job: PlannedJob) -> tuple[str, str]:
        """The reason and the message."""
        request = job.shape, request_of(job.spec)
        if (need := self._needs.get(request)) is None:
            need = self._needs[request] = phrases.need(job)
        if reason := plain_reason(self._state, job):
            may_be_kept_out = reason == "promised" and job.ready and self._state.problem.first_claims
            if may_be_kept_out and (kept := self._obstacles.claims.first_claim(job)):
                return "reserved", f"{job.id} waits for {need}; {kept} {self._promise(job)}"
            return reason, f"{job.id} {self._plain(job, reason, need)}"
        likeness = (
            job.shape,
            need,
            job.budget,
            job.tier,
            job.times,
            job.preempts,
            job.turn,
            job.spec.resumable,
        )
        if (cause := self._said.get(likeness)) is None:
            cause = self._said[likeness] = self._cause(job, need)
        return cause.reason, f"{job.id} {cause.text}{self._turn(job) if cause.turn_helps else ''}"

    def _plain(self, job: PlannedJob, reason: str, need: str) -> str:
        if reason == "impossible":
            spec = job.spec
            key = request_of(spec), job.caps
            if key not in self._needs:
                self._needs[key] = why_never(self._snapshot, self._state.topology, job, self._obstacles)
            return f"can never run: {self._needs[key]}."
        if reason == "promised":
            return f"waits for {need}. {self._promise(job)}"
        if reason == "not_before" and job.spec.not_before:
            return f"may not start before {clock(job.spec.not_before.timestamp(), self._now)}, its not_before."
        if reason == "no_room":
            nodes = phrases.where(self._state.topology, self._state.reservations.of[job].nodes)
            return f"waits for {need}, and may preempt nothing. Its turn has come, so it has the next room on {nodes}."
        return f"waits for {need}; {self._at_its_cap(self._state.cap_in_the_way(job))}"

    def _cause(self, job: PlannedJob, need: str) -> Cause:
        """For a job whose reason takes a search."""
        obstacles, spec = self._obstacles, job.spec
        stay = self._state.problem.calendar.stay(job) if self._state.problem.calendar.claims else None
        key = job.shape, need, job.tier, job.times, stay, spec.preempts, job.budget is None
        if (cause := self._causes.get(key)) is None:
            cause = self._causes[key] = obstacles.first(job)
        text = f"waits for {need}; {obstacles.for_its_budget(job, cause)}"
        if job.budget and cause.reason in _BY_STANDING:
            text += f" {self._standing(job.budget)}"
        if self._snapshot.bookings and cause.reason not in _BY_NODE_STATE:
            text += obstacles.claims.booking_ahead(job)
        return Cause(cause.reason, text, cause.turn_helps)

    def _promise(self, job: PlannedJob) -> str:
        """Its nodes and date, and what ends at that date if something does."""
        date, nodes = self._state.reservations.of[job]
        promise = f"It is promised {phrases.where(self._state.topology, nodes)} at {clock(date, self._now)}"
        there = {other: None for node in nodes for other in self._state.on[node]}
        for other in sorted(there, key=lambda other: not other.running):
            if other.ends == date:
                return f"{promise}, when {other.id} reaches its time_limit."
            if job.preempts and other.until == date:
                return f"{promise}, when the protection of {other.id} ends."
            if job.preempts and other.notice_left and abs(self._now + other.notice_left - date) < 1e-3:
                return f"{promise}, when the notice of {other.id} ends."
            if job.preempts and other.period and other.saves and other.saves.unsaved(date) < 1e-3:
                return f"{promise}, when {other.id} has saved its work."
        return f"{promise}."

    def _at_its_cap(self, cap: Cap | None) -> str:
        assert cap is not None
        owner, field = phrases.cap_owner(cap), phrases.cap_field(cap)
        if cap.promised_to:
            return f"the room under the {field} of {owner} is promised to {cap.promised_to}, which is due sooner."
        if not cap.most:
            return f"{owner} lets no job start, as its {field} is 0."
        held = counted(self._state.capped[cap], "job" if cap.counts_jobs else "GPU")
        return (
            f"{owner} holds {held}, and its {field} is {cap.most:,}. It can start when enough of that work has ended."
        )

    def _turn(self, job: PlannedJob) -> str:
        """When its turn comes, why that has not helped, or who must go before it gets one."""
        if job.turn_at is None:
            first = self._first_in_line.get(job.budget)
            return f" {first.id} is ahead of it in line." if first and first.ahead_of(job) else ""
        if job.turn is None:
            return f" Its turn comes at {clock(job.turn_at, self._now)}."
        come = "It is expedited" if job.spec.expedite else "Its turn has come"
        if not job.preempts:
            return f" {come}, so it goes first in free room."
        if job.tier is not Tier.FUNDED:
            return f" {come}, but over budget that displaces only unfunded work that is not ahead of it."
        rival = "another expedited job" if job.spec.expedite else "an earlier turn"
        return f" {come}, but that takes no room from a date, {rival}, or its budget's jobs ahead of it."
