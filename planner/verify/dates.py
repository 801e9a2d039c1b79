"""The verifier's reading of a snapshot's reservations: which of them a plan must keep."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from gpuplan.models.schema import Reservation
from gpuplan.planner.verify.cluster import Facts
from gpuplan.planner.verify.jobs import CheckedJob, held_under_caps
from gpuplan.planner.verify.nodes import Mask, NodeList
from gpuplan.planner.verify.shapes import flaws, holds
from gpuplan.planner.verify.times import GRACE, after

_SLOWEST_EXIT = 25 * 60
"""Beyond the `GRACE`."""


class Date(NamedTuple):
    """A reservation."""

    start_by: float
    nodes: NodeList


def gone_at(other: CheckedJob, protected_until: float, holder: CheckedJob) -> float:
    """When a job can be out of the way of a reservation's holder: at its time limit, if the holder stops nobody."""
    return protected_until if holder.preempts and protected_until < other.ends else other.ends


def notice_ends(cluster: Facts, job: CheckedJob) -> float:
    """For a running job. A warning lapses after twice `max_notice`, and a broken gang gets none."""
    now, longest, run = cluster.now, cluster.policy.max_notice, job.given.run
    if job.broken or not job.given.notice or run is None:
        return now
    since = run.notified_at.timestamp() if run.notified_at else now
    return max(now, (now if now - since > 2 * longest else since) + min(job.given.notice, longest))


class GivenDates:
    """They are examined future ones first, then due ones, each by date and id, and last those that have lost a node."""

    def __init__(self, cluster: Facts) -> None:
        self._cluster = cluster
        self.binding: dict[CheckedJob, Date] = {}
        """Those that are not void."""
        self.uprooted: dict[CheckedJob, Date] = {}
        """Those that would be sound but have lost a node. They bind if other nodes can keep the date."""
        self._holders: dict[int, CheckedJob] = {}
        self._no_dates = not cluster.policy.reclaim and not any(job.time_limit for job in cluster.snapshot.jobs)
        asked = self._asked()
        capped = [job for job in cluster.waiting if job.caps and job.given.reservation]
        held = held_under_caps([*capped, *cluster.running]) if capped else {}
        self._tight_caps = {cap for cap, amount in held.items() if amount > cap.most}
        """Those with no room for the jobs that name a date beside all that run."""
        self.protected_until = {job: self._late_protection(job) for job in asked if asked[job].start_by <= cluster.now}
        """For the due jobs. It is cut where a later date, window or booking would otherwise be overrun."""
        named = {node for date in asked.values() for node in date.nodes}
        self._nearby = [job for job in cluster.running if named and job.may_stay and not named.isdisjoint(job.home)]
        in_order = sorted(asked, key=lambda job: (asked[job].start_by <= cluster.now, asked[job].start_by, job.id))
        for job in sorted(in_order, key=lambda job: self._has_lost_a_node(job, asked[job])):
            self._examine(job, asked[job])
        self.due = {job: date.nodes for job, date in self.binding.items() if date.start_by <= cluster.now}

    def _asked(self) -> dict[CheckedJob, Date]:
        """One that names an unknown node is void. So is a spare job's, unless it is due on its budget's booking."""
        nodes, asked = self._cluster.nodes, {}
        for job in self._cluster.waiting:
            given = job.given.reservation and job.given.promise
            if given and job.spare and not self._is_on_its_booking(job, given):
                continue
            if given and all(name in nodes.index for name in given.nodes):
                asked[job] = Date(given.start_by.timestamp(), nodes.numbers(given.nodes))
        return asked

    def _is_on_its_booking(self, job: CheckedJob, given: Reservation) -> bool:
        """The booking may have ended while the job waited for its victims."""
        snapshot, now = self._cluster.snapshot, self._cluster.now
        own = (one for one in snapshot.bookings if job.is_under(one.budget) and {*given.nodes} <= {*one.nodes})
        ends = (one.end.timestamp() for one in own if max(one.start, given.start_by) <= snapshot.now)
        return any(now < end + snapshot.policy.max_notice + GRACE for end in ends)

    def pinned(self, holder: CheckedJob, at: float, among: Iterable[CheckedJob]) -> dict[CheckedJob, NodeList]:
        """Those of some running jobs that cannot be stopped by a time and, if that is now, the due jobs."""
        pinned = {other: other.home for other in among if other.may_stay and gone_at(other, other.until, holder) > at}
        if at <= self._cluster.now:
            pinned |= {job: date.nodes for job, date in self.binding.items() if date.start_by <= self._cluster.now}
        return pinned

    def _has_lost_a_node(self, job: CheckedJob, date: Date) -> bool:
        return not self.clear_for(job, date).take(date.nodes).all()

    def clear_for(self, job: CheckedJob, date: Date) -> Mask:
        """The nodes that no window or booking closes to a job at its date."""
        windows = self._cluster.windows
        if job in self.protected_until:
            return windows.clear(job, self.protected_until[job], job.ends)
        return windows.clear_at(job, max(date.start_by, self._cluster.now))

    def _late_protection(self, job: CheckedJob) -> float:
        """It may have waited for a notice and an exit, and so run a little into what it was planned to clear."""
        cluster, own = self._cluster, set(promise.nodes if (promise := job.given.promise) else ())
        until, caps = after(cluster.now, job.min_runtime), self._tight_caps.intersection(dict(job.caps))
        listed = (cluster.nodes.given[cluster.nodes.index[name]] for name in own)
        edges = [window.start for node in listed for window in node.maintenance]
        edges += [one.start for one in cluster.snapshot.bookings if own & {*one.nodes} and not job.is_under(one.budget)]
        rivals = (other for other in cluster.waiting if not caps.isdisjoint(dict(other.caps))) if caps else ()
        edges += [other.given.reservation.start_by for other in rivals if other.given.reservation]
        earliest = until - cluster.policy.max_notice - GRACE
        return min([until, *(at for edge in edges if cluster.now < (at := edge.timestamp()) >= earliest)])

    def _examine(self, job: CheckedJob, date: Date) -> None:
        cluster = self._cluster
        at = max(date.start_by, cluster.now)
        if not self._is_sound(job, date, at):
            return
        holders = {self._holders[node] for node in date.nodes if node in self._holders}
        if self._has_lost_a_node(job, date):
            self.uprooted[job] = date
            self.protected_until.pop(job, None)
        elif at > cluster.now and not holders:
            self.binding[job] = date
            self._holders.update(dict.fromkeys(date.nodes, job))
        elif at == cluster.now and self.within_caps(job):
            dates = {holder: self.binding[holder].start_by for holder in holders}
            on_time = date.start_by + job.min_runtime - _SLOWEST_EXIT
            if all((on_time if holder.preempts else job.ends) <= later + GRACE for holder, later in dates.items()):
                self.binding[job] = date
                self.protected_until[job] = min([self.protected_until[job], *dates.values()])

    def _is_sound(self, job: CheckedJob, date: Date, at: float) -> bool:
        """Whether the job will be ready, and its nodes would hold it if they were all open to it."""
        nodes, not_before, own = self._cluster.nodes, job.given.not_before, set(date.nodes)
        if (not_before and not_before.timestamp() > at) or any(flaws(nodes, job.ask, date.nodes)):
            return False
        if at > self._cluster.now and self._no_dates:
            return False
        there = [other for other in self._nearby if not own.isdisjoint(other.home)]
        return holds(nodes, job, date.nodes, self.pinned(job, at, there))

    def within_caps(self, job: CheckedJob) -> bool:
        """For a due job, beside the jobs that cannot be stopped and the due ones before it."""
        cluster = self._cluster
        return not job.caps or job.fits_under_caps(held_under_caps(self.pinned(job, cluster.now, cluster.running)))
