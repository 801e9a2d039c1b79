"""Waits for nodes that are closed to a job: not `up`, in a window or a booking, or promised to another."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Hashable

from gpuplan.models.problem.calendar import Claim, outlasts
from gpuplan.models.problem.jobs import PlannedJob, Tier
from gpuplan.models.problem.resources import GPUS
from gpuplan.models.problem.topology import NodeSet
from gpuplan.models.schema.durations import format_duration
from gpuplan.models.words import clock, listed
from gpuplan.planner.report import phrases
from gpuplan.planner.report.phrases import Cause
from gpuplan.planner.report.rooms import Rooms, SupposedRoom
from gpuplan.planner.state.placement import Placement

_IN_TIME = "would end in time."


def _kept_for(broken: PlannedJob) -> str:
    return f"the room is kept for {broken.id}, which was protected when its gang broke, and starts again."


class Claims:
    """Finds which claim on the nodes keeps a job out of a room that would otherwise hold it."""

    def __init__(self, state: Placement, rooms: Rooms) -> None:
        self._state, self._rooms = state, rooms
        self._topology, self._calendar, self._now = state.topology, state.problem.calendar, state.problem.now
        self._open: dict[Hashable, NodeSet] = {}
        self._said: dict[Hashable, str] = {}

    def open_to(self, job: PlannedJob) -> NodeSet:
        """The nodes on which it could start now, if they had room."""
        access = self._state.reservations.access(job)
        if access.key not in self._open:
            self._open[access.key] = self._topology.subset(access.mask)
        return self._open[access.key]

    def unavailable(self, job: PlannedJob) -> Cause:
        """For a job that the `up` nodes would not hold even if they were empty."""
        topology, back = self._topology, self._topology.up.mask.copy()
        windows = [each for each in self._calendar.claims if each.reason == "maintenance" and each.start <= self._now]
        for window in sorted(windows, key=lambda window: window.end):
            back[[node for node in window.nodes if topology.nodes[node].state == "draining"]] = True
            if self._rooms.fits(job.shape, self._rooms.empty, topology.subset(back)):
                until = clock(window.end, self._now)
                return Cause("maintenance", f"it needs nodes that are in maintenance until {until}.")
        usable = tuple([role.nodes for role in job.shape.roles])
        if usable not in self._said:
            self._said[usable] = self._not_up(usable)
        return Cause("nodes_unavailable", f"it needs nodes that are not up: {self._said[usable]}.")

    def _not_up(self, usable: tuple[NodeSet, ...]) -> str:
        """Such as `n[1-2] (down) and n7 (cordoned)`."""
        by_state: dict[str, list[int]] = {}
        for node in (~self._topology.up.mask).nonzero()[0].tolist():
            if any(nodes.flags[node] for nodes in usable):
                by_state.setdefault(self._topology.nodes[node].state, []).append(node)
        return listed([f"{phrases.where(self._topology, by_state[state])} ({state})" for state in sorted(by_state)])

    def closing(self, job: PlannedJob, room: SupposedRoom) -> Cause | None:
        """The window, booking or reservations that keep a job off a room whose `up` nodes would hold it."""
        nodes = self.open_to(job)
        if self._rooms.fits(job.shape, room, nodes):
            return None
        if cause := self.window(job, room):
            return cause
        key = job.shape.share.nodes, job.times, job.tier
        if key not in self._said:
            self._said[key] = self._reserved(job)
        return Cause("reserved", self._said[key], turn_helps=True)

    def first_claim(self, job: PlannedJob) -> str | None:
        """The broken gang's claim that alone keeps a funded job from starting now, if there is one."""
        rooms, topology, nodes = self._rooms, self._topology, self.open_to(job)
        room, widened = rooms.unfunded if job.preempts else rooms.free, nodes.mask
        if rooms.fits(job.shape, room, nodes):
            return None
        for broken, claim in self._state.problem.first_claims.items():
            widened = widened | (topology.mask_of(claim.nodes) & topology.up.mask)
            if rooms.fits(job.shape, room, topology.subset(widened)):
                return _kept_for(broken)
        return None

    def _reserved(self, job: PlannedJob) -> str:
        usable = job.shape.share.nodes
        dates = {
            holder: date
            for holder, (date, nodes) in self._state.reservations.of.items()
            if outlasts(job, holder, date) and (not usable.count or any(map(usable.flags.__getitem__, nodes)))
        }
        for broken, claim in self._state.problem.first_claims.items():
            is_roomy = (usable.flags[node] and self._state.left[node][GPUS] > 0 for node in claim.nodes)
            if not dates or any(is_roomy):
                return _kept_for(broken)
        holders = sorted(dates, key=dates.__getitem__)
        first = dates[holders[0]] if holders else self._now
        by_limit = not all(holder.preempts for holder in holders)
        latest = first - (job.delay if job.tier is Tier.FUNDED else 0.0)
        is_slow = not by_limit and job.spec.notice and job.stoppable_at > latest
        too_long = self._too_slow(job, latest) if is_slow else self._too_long(job, latest, by_limit)
        names = listed([holder.id for holder in holders])
        if holders and first <= self._now:
            return f"the room is kept for {holders[0].id}, whose turn has come."
        return f"the room is promised to {names} from {clock(first, self._now)}, {too_long}"

    def window(self, job: PlannedJob, room: SupposedRoom) -> Cause | None:
        """The first window or booking from which on, with those before it, the room no longer holds the job."""
        calendar, topology = self._calendar, self._topology
        if not calendar.claims or self._rooms.fits(job.shape, room, calendar.open_to(job)):
            return None
        stay = calendar.stay(job)
        barring = [claim for claim in calendar.claims if claim.bars(stay)]

        def keeps_it_out(last: int) -> bool:
            barred = topology.mask_of(node for claim in barring[: last + 1] for node in claim.nodes)
            return not self._rooms.fits(job.shape, room, topology.subset(topology.up.mask & ~barred))

        first = bisect_left(range(len(barring)), True, key=keeps_it_out)
        return Cause(barring[first].reason, self._claimed(job, barring[first])) if first < len(barring) else None

    def _claimed(self, job: PlannedJob, claim: Claim) -> str:
        if claim not in self._said:
            nodes = phrases.where(self._topology, claim.nodes)
            holder = claim.holder
            what = f"booking {claim.name} holds {nodes} for {holder.id}" if holder else f"maintenance takes {nodes}"
            since = f"from {clock(claim.start, self._now)} to" if claim.start > self._now else "until"
            self._said[claim] = f"{what} {since} {clock(claim.end, self._now)}"
        if claim.start <= self._now:
            return f"{self._said[claim]}."
        by_limit = claim.by_limit or (claim.reason == "maintenance" and not job.spec.resumable)
        return f"{self._said[claim]}, {self._too_long(job, claim.start, by_limit)}"

    def _too_long(self, job: PlannedJob, latest: float, by_limit: bool) -> str:
        """Why the job could still be in the way at some time, and the length that would not be."""
        if not by_limit:
            return f"and this job's protection would end later. A {self._shorter('min_runtime', latest)} {_IN_TIME}"
        flaw = "this job's time_limit would end later" if job.spec.time_limit else "this job has no time_limit"
        return f"and {flaw}. A {self._shorter('time_limit', latest)} {_IN_TIME}"

    def _too_slow(self, job: PlannedJob, latest: float) -> str:
        """The same for its notice, which must leave a later plan the time to give it."""
        slack = job.stoppable_at - self._now - min(job.spec.notice, self._state.problem.policy.max_notice)
        notice = self._shorter("notice", latest - slack)
        if job.until <= max(latest, self._now):
            return f"and this job's notice would end later. A {notice} {_IN_TIME}"
        protection = self._shorter("min_runtime", latest)
        return f"and this job's protection and notice would end later. A {protection} and a {notice} {_IN_TIME}"

    def _shorter(self, field: str, ends: float) -> str:
        return f"{field} of at most {format_duration(max(0, int(ends - self._now)))}"

    def booking_ahead(self, job: PlannedJob) -> str:
        """A sentence on the next booking of its budget that has a node for it, if there is one."""
        for booking in self._calendar.bookings_of(job.budget):
            usable = job.shape.roles[0].nodes.flags
            if booking.start > self._now and any(map(usable.__getitem__, booking.nodes)):
                return f" Its budget's booking {booking.name} begins at {clock(booking.start, self._now)}."
        return ""
