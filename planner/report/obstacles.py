"""What is in the way of a job that is ready and within its caps, and what would remove it."""

from __future__ import annotations

from collections import Counter

from gpuplan.models import tuning
from gpuplan.models.problem.budgets import PlannedBudget
from gpuplan.models.problem.jobs import PlannedJob, Tier
from gpuplan.models.words import counted
from gpuplan.planner.report.claims import Claims
from gpuplan.planner.report.phrases import Cause
from gpuplan.planner.report.rooms import Rooms, SupposedRoom
from gpuplan.planner.report.shortage import Shortages
from gpuplan.planner.state.placement import Placement

_OWN_JOBS = "its own budget's jobs hold the room that it could take, and only a higher priority displaces them."
_WORTHIER = "other budgets' work holds the room that it could take, and is worth as much or more."
_WITHIN_SHARES = "the room that it could take is held by other budgets' jobs that are within their shares, and stay."
_ROLES_TOGETHER = "no way was found to lay all its roles into the free room together."
_AT_THE_LINE = (
    "its budget and those whose jobs hold the room have all used their entitlements, to within policy.margin, "
    "so running work stays."
)


class Obstacles:
    """`held` is the GPUs that count against each leaf's target."""

    def __init__(self, state: Placement, held: Counter[PlannedBudget | None]) -> None:
        self._state, self._held = state, held
        self._up, self._all_up = state.topology.up, state.topology.up is state.topology.everywhere
        self.rooms = Rooms(state)
        self.shortages = Shortages(state.problem, self.rooms)
        self.claims = Claims(state, self.rooms)

    def first(self, job: PlannedJob) -> Cause:
        """From what no job could change to what its class decides. The same for like jobs of any budget.

        The reasons `protected` and `fair_share` still lack what `for_its_budget` adds.
        """
        rooms, claims = self.rooms, self.claims
        if self._fits(job, rooms.free):
            return claims.closing(job, rooms.free) or Cause("no_room", _ROLES_TOGETHER)
        if not self._all_up and not self._fits(job, rooms.empty):
            return claims.unavailable(job)
        if cause := claims.window(job, rooms.empty):
            return cause
        could_have_started = self._state.problem.first_claims and self._fits(job, rooms.before_starts)
        if could_have_started and (cause := claims.closing(job, rooms.before_starts)):
            return cause
        if job.tier is Tier.SPARE:
            lack = "min_runtime" if job.budget else "budget"
            return Cause("spare", f"{self._free(job)}. It has no {lack}, so it is spare work and preempts nothing.")
        if job.tier is Tier.OVER_BUDGET:
            return self._over_budget(job)
        if not job.preempts:
            return self._stops_nobody(job)
        if not self._fits(job, rooms.unprotected):
            return self._protected(job)
        return claims.closing(job, rooms.unprotected) or Cause("fair_share", "", turn_helps=True)

    def for_its_budget(self, job: PlannedJob, cause: Cause) -> str:
        """The text of a cause, with what depends on the job's own leaf."""
        if cause.reason == "fair_share":
            return self._holder(job)
        if cause.reason == "protected" and cause.turn_helps:
            return cause.text + self._why_no_date(job)
        return cause.text

    def _fits(self, job: PlannedJob, room: SupposedRoom) -> bool:
        return self.rooms.fits(job.shape, room, self._up)

    def _free(self, job: PlannedJob) -> str:
        return f"the free room {self.shortages.of(job, self.rooms.free, self._up)}"

    def _over_budget(self, job: PlannedJob) -> Cause:
        if not job.preempts:
            rest = "and nothing is preempted for it"
        elif self._fits(job, self.rooms.unfunded):
            rest = "and the unfunded work in its way has as good a claim"
        else:
            rest = "and funded or protected work goes first"
        unfunded = "It is over budget until its budget's use falls below the entitlement"
        return Cause("over_budget", f"{self._free(job)}. {unfunded}, {rest}.", turn_helps=True)

    def _stops_nobody(self, job: PlannedJob) -> Cause:
        who = "The policy preempts nothing" if job.spec.preempts else "With preempts: false it stops nothing"
        dated = self._fits(job, self.rooms.limited)
        no_date = "" if dated else " It gets no date, as jobs in its way have no time_limit."
        return Cause("no_room", f"{self._free(job)}. {who}, so it waits for jobs to end.{no_date}", turn_helps=dated)

    def _protected(self, job: PlannedJob) -> Cause:
        shortage = self.shortages.of(job, self.rooms.unprotected, self._up)
        text = f"protected jobs are in its way, and the free or reclaimable room {shortage}."
        if self._fits(job, self.rooms.in_time):
            return Cause("protected", text, turn_helps=True)
        return Cause("protected", f"{text} Their protection lasts too long for a date, so they must end first.")

    def _why_no_date(self, job: PlannedJob) -> str:
        leaf, reservations = job.budget, self._state.reservations
        if leaf is None or job.turn is not None:
            return ""
        promised = sum([other.gpus for other in reservations.by_leaf.get(leaf, ())])
        if 2 * (leaf.target_gpus - self._held[leaf] - promised) < job.gpus:
            beside = f", beside the {counted(promised, 'GPU')} already promised" if promised else ""
            return f" It can get a date once its budget's target has room for half of it{beside}."
        if len(reservations.of) >= tuning.OPEN_DATES:
            return f" It can get a date once fewer than {tuning.OPEN_DATES} are open."
        return " No nodes could be promised to it beside others' dates and shares."

    def _holder(self, job: PlannedJob) -> str:
        """Whose unprotected work keeps out a funded job."""
        rooms, nodes = self.rooms, self.claims.open_to(job)
        if job.budget and job.budget.at_the_line and rooms.fits(job.shape, rooms.unfunded, nodes):
            return _AT_THE_LINE
        if rooms.fits(job.shape, rooms.outside_shares, nodes):
            return _WORTHIER if rooms.fits_beside_its_own(job, rooms.outside_shares, nodes) else _OWN_JOBS
        return _WITHIN_SHARES if rooms.fits_beside_its_own(job, rooms.unprotected, nodes) else _OWN_JOBS
