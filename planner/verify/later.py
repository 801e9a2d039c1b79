"""Whether a waiting job could be given a date, as the rules `share` and `turn` ask."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Hashable, Iterable

from gpuplan.planner.verify.cluster import Cap, Job
from gpuplan.planner.verify.dates import clear_of_windows, gone_at
from gpuplan.planner.verify.outcome import Outcome, Room


class Later:
    """Where there is doubt, such as round a window, the answer is no."""

    def __init__(self, out: Outcome, stays: Callable[[Job], bool]) -> None:
        self._out, self._stays = out, stays
        self._rooms: dict[bool, Room] = {}
        self._usable: dict[Hashable, bytes] = {}
        self._promised: Counter[Cap] = Counter()
        for holder in out.dates:
            self._promised.update(dict(holder.caps))

    def could_be_promised(self, job: Job, own: Iterable[Job], before_it: tuple[Job, ...]) -> bool:
        """`own` are more jobs that stay. The nodes of the turns `before_it` that have no date yet take no other."""
        out = self._out
        if any(out.room.held[cap] + self._promised[cap] + amount > cap[2] for cap, amount in job.caps):
            return False
        if job.preempts not in self._rooms:
            self._rooms[job.preempts] = out.room_beside(
                lambda other: not self._leaves_in_time(other, job) or (job.preempts and self._stays(other))
            )
        room, usable = self._rooms[job.preempts], self._nodes(job, before_it)
        if not room.fits(job, usable) or (job.preempts and not (room := room.beside(own)).fits(job, usable)):
            return False
        # A job that would fit at once is kept out by something else than time.
        return not room.beside(other for other in out.placed if gone_at(other, out.until(other), job) > out.now).fits(
            job, usable
        )

    def _leaves_in_time(self, other: Job, holder: Job) -> bool:
        out = self._out
        leaves_at = gone_at(other, out.until(other), holder)
        return leaves_at <= round(out.now + out.policy.max_min_runtime, 6) if holder.preempts else leaves_at < math.inf

    def _nodes(self, job: Job, before_it: tuple[Job, ...]) -> bytes:
        out, windows = self._out, self._out.cluster.windows
        key = job.preempts, before_it, (windows.any_maintenance or bool(windows.bookings)) and job
        if key not in self._usable:
            limits = (other.ends for other in out.cluster.jobs if other.ends < math.inf)
            latest = (
                out.now + max(out.policy.max_min_runtime, out.policy.max_notice)
                if job.preempts
                else max(limits, default=out.now)
            )
            mask = clear_of_windows(out.cluster, job, latest).copy()
            mask[[node for date in out.dates.values() for node in date.nodes]] = False
            for other in (*out.arrivals, *out.victims):
                if not self._leaves_in_time(other, job):
                    mask[[*other.home, *out.placed.get(other, ())]] = False
            for turn in before_it:
                for part in turn.ask.parts:
                    mask &= ~part.matches
            self._usable[key] = mask.tobytes()
        return self._usable[key]
