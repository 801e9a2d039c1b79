"""Why each job waits, and what would end the wait, in an operator's words and with the numbers."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable
from typing import NamedTuple

from gpuplan.models import schema
from gpuplan.models.problem.budgets import Budget
from gpuplan.models.problem.calendar import Claim, outlasts
from gpuplan.models.problem.jobs import Job, Tier
from gpuplan.models.problem.topology import NodeSet
from gpuplan.models.words import clock, counted, listed
from gpuplan.planner.report import phrases
from gpuplan.planner.report.impossible import why_never
from gpuplan.planner.report.rooms import Room, Rooms
from gpuplan.planner.state.placement import Placement


class Cause(NamedTuple):
    reason: str
    text: str
    """What follows the job's id."""


def plain_reason(state: Placement, job: Job) -> str | None:
    """The reason, where it takes no search."""
    if not job.possible:
        return "impossible"
    if job in state.reservations.of:
        return "promised"
    if not job.ready:
        return "not_before"
    if job.caps and (cap := state.cap_in_the_way(job)):
        return "limit" if cap.of_limit else "max_gpus"
    return None


class Waits:
    """Like jobs get one explanation."""

    def __init__(self, snapshot: schema.Snapshot, state: Placement, held: Counter[Budget | None]) -> None:
        self._snapshot, self._state, self._held = snapshot, state, held
        self._problem, self._topology, self._now = state.problem, state.topology, state.problem.now
        self._rooms = Rooms(state)
        self._said: dict[Hashable, Cause] = {}
        self._needs: dict[Hashable, str] = {}
        self._open: dict[Hashable, NodeSet] = {}
        self._reserved: dict[Hashable, str] = {}
        self._standings: dict[Budget, str] = {}
        self._first = {
            job.budget: job for job in state.problem.startable if job.turn_at is not None and not job.spec.expedite
        }

    def explain(self, job: Job) -> Cause:
        spec = job.spec
        # Jobs that ask in different words may still have one shape, and each is answered in its own.
        words = (
            job.shape,
            spec.cpus_per_instance,
            spec.memory_gib_per_instance,
            *spec.gpu_types,
            *spec.resources_per_instance.items(),
        )
        if spec.roles or words not in self._needs:
            self._needs[words] = phrases.need(job)
        need = self._needs[words]
        if not job.possible:
            key: Hashable = (
                need,
                job.caps,
                spec.within,
                str([(part.node_selector, part.within) for part in (spec, *spec.roles)]),
            )
        elif job in self._state.reservations.of or not job.ready:
            key = job
        else:
            key = need, job.shape, job.budget, job.tier, job.until, job.ends, job.caps, spec.preempts, spec.resumable
        if key not in self._said:
            self._said[key] = self._cause(job, f"waits for {need}")
        reason, text = self._said[key]
        return Cause(reason, f"{job.id} {text}{self._turn(job)}")

    def _cause(self, job: Job, waits: str) -> Cause:
        reason = plain_reason(self._state, job)
        if reason == "impossible":
            return Cause(reason, f"can never run: {why_never(self._snapshot, job, self._rooms)}.")
        if reason == "promised":
            return Cause(reason, f"{waits}. {self._promise(job)}")
        if reason == "not_before" and job.spec.not_before:
            return Cause(
                reason, f"may not start before {clock(job.spec.not_before.timestamp(), self._now)}, its not_before."
            )
        reason, text = Cause(reason, self._cap(job)) if reason else self._obstacle(job)
        return Cause(reason, f"{waits}; {text}")

    def _promise(self, job: Job) -> str:
        date, nodes = self._state.reservations.of[job]
        ends = "protection" if job.preempts else "time limit"
        where, when = phrases.where(self._topology, nodes), clock(date, self._now)
        return f"It is promised {where} at {when}, when the last {ends} in its way ends."

    def _cap(self, job: Job) -> str:
        cap = self._state.cap_in_the_way(job)
        assert cap is not None
        owner, unit = f"limit {cap.id}" if cap.of_limit else cap.id, "job" if cap.counts_jobs else "GPU"
        if not cap.most:
            return f"{owner} lets no job start."
        held = counted(self._state.capped[cap], unit)
        most = f"its max_{unit.lower()}s is {cap.most:,}"
        return f"{owner} holds {held}, and {most}. It can start when some of them are given up."

    def _obstacle(self, job: Job) -> Cause:
        """The first thing in its way, from what no job could change to what its own standing decides."""
        rooms, up = self._rooms, self._topology.up
        if rooms.fits(job, rooms.free, up):
            bound = self._problem.policy.max_avoidable_partial_nodes
            return self._claim(job, rooms.free) or Cause(
                "sif", f"it fits, but would leave more than {bound} nodes needlessly part used."
            )
        if up is not self._topology.everywhere and not rooms.fits(job, rooms.empty, up):
            return self._unavailable(job)
        if self._problem.calendar.claims and (cause := self._window(job, rooms.empty)):
            return cause
        free = f"the free room {rooms.holds(job, rooms.free, up)}"
        if job.tier is Tier.SPARE:
            return Cause(
                "spare", f"{free}. It has no {'min_runtime' if job.budget else 'budget'}, so it preempts nothing."
            )
        if job.tier is Tier.OVER_BUDGET:
            return Cause("over_budget", f"{free}, and funded work goes first.{self._standing(job)}")
        if not job.preempts:
            who = "the policy preempts" if job.spec.preempts else "it has preempts: false, so it stops"
            return Cause(
                "no_room", f"{free}, and {who} nothing to make room. It can start when enough jobs have ended."
            )
        return self._work_in_the_way(job)

    def _work_in_the_way(self, job: Job) -> Cause:
        rooms, up, standing = self._rooms, self._topology.up, self._standing(job)
        if not rooms.fits(job, rooms.unprotected, up):
            unprotected = rooms.holds(job, rooms.unprotected, up)
            return Cause(
                "protected", f"the free or reclaimable room {unprotected}, as protected jobs hold the rest.{standing}"
            )
        if cause := self._claim(job, rooms.unprotected):
            return cause
        nodes = self._open_to(job)
        if not rooms.fits(job, rooms.outside_shares, nodes):
            holder = "jobs that are within their budgets' shares, and those stay"
        elif job.budget and not rooms.fits(job, rooms.of_others(job.budget), nodes):
            holder = "its own budget's jobs, which only a higher priority or a turn displaces"
        else:
            holder = "work that is worth as much or more"
        return Cause("fair_share", f"the room that it could take is held by {holder}.{standing}")

    def _unavailable(self, job: Job) -> Cause:
        topology, rooms = self._topology, self._rooms
        windows = [
            claim
            for claim in self._problem.calendar.claims
            if claim.reason == "maintenance" and claim.start <= self._now
        ]
        back = topology.up.mask.copy()
        for claim in sorted(windows, key=lambda claim: claim.end):
            back[[node for node in claim.nodes if topology.nodes[node].state == "draining"]] = True
            if rooms.fits(job, rooms.empty, topology.subset(back.copy())):
                return Cause(
                    "maintenance", f"it needs nodes that are in maintenance until {clock(claim.end, self._now)}."
                )
        down = counted(len(topology.nodes) - topology.up.count, "node")
        return Cause(
            "nodes_unavailable",
            f"with {down} not up, the rest, even empty, {rooms.holds(job, rooms.empty, topology.up)}.",
        )

    def _open_to(self, job: Job) -> NodeSet:
        access = self._state.reservations.access(job)
        if access.key not in self._open:
            self._open[access.key] = self._topology.subset(access.mask)
        return self._open[access.key]

    def _claim(self, job: Job, room: Room) -> Cause | None:
        """What keeps a job off a room that would hold it."""
        nodes = self._open_to(job)
        if self._rooms.fits(job, room, nodes):
            return None
        if cause := self._window(job, room):
            return cause
        key = nodes, job.shape.share.nodes, job.until, job.ends
        if key not in self._reserved:
            usable, reservations = job.shape.share.nodes, self._state.reservations.of.items()
            holders = [
                holder
                for holder, (date, held) in reservations
                if outlasts(job, holder, date) and (not usable.count or any(map(usable.flags.__getitem__, held)))
            ]
            if all(holder.preempts for holder in holders):
                late = f"its protection would end at {clock(job.until, self._now)}. A shorter min_runtime would fit"
            else:
                late = (
                    "it would end by its time_limit. A shorter one would fit"
                    if job.spec.time_limit
                    else "it is sure to end. A time_limit would help"
                )
            self._reserved[key] = (
                f"the room is reserved for {listed([holder.id for holder in holders])}, due before {late}."
            )
        return Cause("reserved", self._reserved[key])

    def _window(self, job: Job, room: Room) -> Cause | None:
        """The first window or booking from which on, with those before it, the room no longer holds the job."""
        calendar, topology = self._problem.calendar, self._topology
        if self._rooms.fits(job, room, calendar.open_to(job)):
            return None
        stay, mask = calendar.stay(job), topology.up.mask.copy()
        for claim in (claim for claim in calendar.claims if claim.bars(stay)):
            mask[list(claim.nodes)] = False
            if not self._rooms.fits(job, room, topology.subset(mask.copy())):
                return Cause(claim.reason, self._claimed(job, claim))
        return None

    def _claimed(self, job: Job, claim: Claim) -> str:
        nodes, start, end = (
            phrases.where(self._topology, claim.nodes),
            clock(claim.start, self._now),
            clock(claim.end, self._now),
        )
        what = (
            f"booking {claim.name} holds {nodes} for {claim.holder.id}"
            if claim.holder
            else f"maintenance takes {nodes}"
        )
        if claim.start <= self._now:
            return f"{what} until {end}."
        if claim.by_limit or (claim.reason == "maintenance" and not job.spec.resumable):
            late = "its time_limit would end later" if job.spec.time_limit else "it has no time_limit"
            return f"{what} from {start} to {end}, and {late}. One that ends by then would fit."
        return f"{what} from {start} to {end}, before its protection would end. A shorter min_runtime would fit."

    def _standing(self, job: Job) -> str:
        if (leaf := job.budget) is None:
            return ""
        if leaf not in self._standings:
            self._standings[leaf] = f" {phrases.standing(leaf, self._held[leaf])}"
        return self._standings[leaf]

    def _turn(self, job: Job) -> str:
        if job in self._state.reservations.of or not (job.tier and job.ready and job.possible):
            return ""
        if job.turn_at is None:
            first = self._first.get(job.budget)
            return (
                f" {first.id} is ahead of it in line."
                if first and first.ahead_of(job) and not self._state.holds[first.index]
                else ""
            )
        if job.turn is None:
            return f" Its turn comes at {clock(job.turn_at, self._now)}."
        if job.tier is not Tier.FUNDED:
            return " Its turn has come, but over budget that displaces only unfunded work."
        if not job.preempts:
            return " Its turn has come, so it goes first in free room."
        return " Its turn has come, but that displaces no job ahead of it in its budget, and no other job's date."
