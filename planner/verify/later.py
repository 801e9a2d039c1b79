"""Whether a waiting job could be given a date, as the rules `share` and `turn` ask."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable
from functools import cached_property

from gpuplan.planner.verify.budgets import Cap
from gpuplan.planner.verify.dates import gone_at
from gpuplan.planner.verify.jobs import CheckedJob, held_under_caps
from gpuplan.planner.verify.nodes import NodeSet
from gpuplan.planner.verify.outcome import Outcome
from gpuplan.planner.verify.room import RoomLeft
from gpuplan.planner.verify.times import GRACE, NEVER, after


class Later:
    """The room once protections have ended. Where there is doubt, such as round a window, the answer is no."""

    def __init__(self, out: Outcome, stays: Callable[[CheckedJob], bool]) -> None:
        self._out, self._stays = out, stays
        self._latest_date = after(out.now, out.policy.max_min_runtime)
        self._rooms: dict[bool, RoomLeft] = {}
        self._in_the_way: dict[bool, list[CheckedJob]] = {}
        self._usable: dict[Hashable, NodeSet] = {}

    def could_be_promised(self, job: CheckedJob, own: Iterable[CheckedJob], before_it: tuple[CheckedJob, ...]) -> bool:
        """`own` are more jobs that stay. The nodes of the turns `before_it` that have no date yet take no other."""
        if job.caps and not job.fits_under_caps(self._held_or_promised):
            return False
        room = self._room(job)
        if not room.might_fit(job.ask) or not room.fits(job, usable := self._nodes(job, before_it)):
            return False
        if job.preempts:
            room = room.beside(own)
        # A job that would fit at once is kept out by something else than time.
        return room.fits(job, usable) and not room.beside(self._in_the_way_now(job)).fits(job, usable)

    def would_fit(self, job: CheckedJob, beside: Iterable[CheckedJob]) -> bool:
        """Whether it might fit the `up` nodes then, if some more jobs stayed."""
        return self._room(job).beside(beside).might_fit(job.ask)

    @cached_property
    def _held_or_promised(self) -> dict[Cap, int]:
        return held_under_caps([*self._out.placed, *self._out.dates, *self._out.kept])

    def _room(self, job: CheckedJob) -> RoomLeft:
        def stays(other: CheckedJob) -> bool:
            return (job.preempts and self._stays(other)) or not self._leaves_in_time(other, job)

        if job.preempts not in self._rooms:
            self._rooms[job.preempts] = self._out.room_beside(stays)
        return self._rooms[job.preempts]

    def _in_the_way_now(self, job: CheckedJob) -> list[CheckedJob]:
        out = self._out
        if job.preempts not in self._in_the_way:
            jobs = [other for other in out.placed if gone_at(other, out.until(other), job) > out.now]
            self._in_the_way[job.preempts] = jobs
        return self._in_the_way[job.preempts]

    def _leaves_in_time(self, other: CheckedJob, holder: CheckedJob) -> bool:
        """No start is protected beyond the latest date."""
        return gone_at(other, other.until, holder) <= self._latest_date if holder.preempts else other.ends < NEVER

    def _nodes(self, job: CheckedJob, before_it: tuple[CheckedJob, ...]) -> NodeSet:
        """Those that are clear at the latest date that the job could get, and that nobody else has a call on."""
        out, nodes, windows = self._out, self._out.cluster.nodes, self._out.cluster.windows
        key = job.preempts, before_it, job if windows.any_maintenance or windows.bookings else None
        if key not in self._usable:
            taken = [node for date in out.dates.values() for node in date.nodes]
            taken += [node for kept in (*out.kept.values(), *out.first_claims.values()) for node in kept]
            for other in (*out.arrivals, *out.victims):
                if not self._leaves_in_time(other, job):
                    taken += (*other.home, *out.placed.get(other, ()))
            mask = windows.clear_at(job, self._latest_start(job)) & ~nodes.mask_of(taken)
            for matches in {role.matches for turn in before_it for role in turn.ask.roles}:
                mask &= ~matches.mask
            self._usable[key] = nodes.subset(mask)
        return self._usable[key]

    def _latest_start(self, job: CheckedJob) -> float:
        out = self._out
        if job.preempts:
            return out.now + out.policy.max_min_runtime + 2 * out.policy.max_notice + GRACE
        ends = (other.ends for other in out.cluster.jobs if other.ends < NEVER)
        return max(ends, default=out.now) + out.slowest_leaver
