"""The verifier's reading of a snapshot's reservations: which of them a plan must keep."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from gpuplan.planner.verify.cluster import Cluster
from gpuplan.planner.verify.jobs import Job, held_under_caps
from gpuplan.planner.verify.nodes import NodeList
from gpuplan.planner.verify.shapes import flaws, holds
from gpuplan.planner.verify.times import after


class Date(NamedTuple):
    """A reservation."""

    start_by: float
    nodes: NodeList


def gone_at(other: Job, protected_until: float, holder: Job) -> float:
    """When a job can be out of the way of a reservation's holder: at its time limit, if the holder stops nobody."""
    return protected_until if holder.preempts and protected_until < other.ends else other.ends


def notice_ends(cluster: Cluster, job: Job) -> float:
    """For a running job. A warning lapses after twice `max_notice`, and a broken gang gets none."""
    now, longest, run = cluster.now, cluster.policy.max_notice, job.given.run
    if job.broken or not job.given.notice or run is None:
        return now
    since = run.notified_at.timestamp() if run.notified_at else now
    return max(now, (now if now - since > 2 * longest else since) + min(job.given.notice, longest))


class GivenDates:
    """They are examined future ones first, then due ones, each by date and id, and last those that have lost a node."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self.binding: dict[Job, Date] = {}
        """Those that are not void."""
        self.uprooted: dict[Job, Date] = {}
        """Those that would be sound but have lost a node. They bind if other nodes can keep the date."""
        self._holders: dict[int, Job] = {}
        self._no_dates = not cluster.policy.reclaim and not any(job.time_limit for job in cluster.snapshot.jobs)
        asked = self._asked()
        named = {node for date in asked.values() for node in date.nodes}
        self._nearby = [job for job in cluster.running if named and job.may_stay and not named.isdisjoint(job.home)]
        in_order = sorted(asked, key=lambda job: (asked[job].start_by <= cluster.now, asked[job].start_by, job.id))
        for job in sorted(in_order, key=lambda job: self._has_lost_a_node(job, asked[job])):
            self._examine(job, asked[job])
        self.due = {job: date.nodes for job, date in self.binding.items() if date.start_by <= cluster.now}
        settled = self.due and all(date.start_by > cluster.now for date in self.uprooted.values())
        staying = (job for job in cluster.running if job.may_stay) if settled else ()
        self.slow = [job for job in staying if notice_ends(cluster, job) > cluster.now]
        """The jobs whose notice would have to run before a due job could have their room."""
        self.spared = self._spared()
        """Those of them on a due job's nodes, if every such job fits beside them. They stay."""

    def _spared(self) -> set[Job]:
        nodes, roomy = self._cluster.nodes, set[int]()
        staying = [*self.slow, *(job for job in self._nearby if job.protected)] if self.slow else []
        beside = {job: job.home for job in staying} | self.due
        needed: set[int] = set()
        for job, own in self.due.items() if self.slow else ():
            fits = holds(nodes, job, own, {other: there for other, there in beside.items() if other is not job})
            (roomy if fits else needed).update(own)
        capped = held_under_caps(self.due).keys()
        there = (job for job in self.slow if not roomy.isdisjoint(job.home) and needed.isdisjoint(job.home))
        return {job for job in there if capped.isdisjoint(dict(job.caps))}

    def _asked(self) -> dict[Job, Date]:
        """A spare job's is void, and so is one that names an unknown node."""
        nodes, asked = self._cluster.nodes, {}
        for job in self._cluster.waiting:
            given = not job.spare and job.given.reservation
            if given and all(name in nodes.index for name in given.nodes):
                asked[job] = Date(given.start_by.timestamp(), nodes.numbers(given.nodes))
        return asked

    def pinned(self, holder: Job, at: float, among: Iterable[Job]) -> dict[Job, NodeList]:
        """Those of some running jobs that cannot be stopped by a time and, if that is now, the due jobs."""
        pinned = {other: other.home for other in among if other.may_stay and gone_at(other, other.until, holder) > at}
        if at <= self._cluster.now:
            pinned |= {job: date.nodes for job, date in self.binding.items() if date.start_by <= self._cluster.now}
        return pinned

    def _has_lost_a_node(self, job: Job, date: Date) -> bool:
        return not self._cluster.windows.clear_at(job, max(date.start_by, self._cluster.now)).take(date.nodes).all()

    def _examine(self, job: Job, date: Date) -> None:
        cluster = self._cluster
        at = max(date.start_by, cluster.now)
        if not self._is_sound(job, date, at):
            return
        holders = {self._holders[node] for node in date.nodes if node in self._holders}
        if self._has_lost_a_node(job, date):
            self.uprooted[job] = date
        elif at > cluster.now and not holders:
            self.binding[job] = date
            self._holders.update(dict.fromkeys(date.nodes, job))
        elif at == cluster.now and self.within_caps(job):
            until = after(at, job.min_runtime)
            if all(gone_at(job, until, holder) <= self.binding[holder].start_by for holder in holders):
                self.binding[job] = date

    def _is_sound(self, job: Job, date: Date, at: float) -> bool:
        """Whether the job will be ready, and its nodes would hold it if they were all open to it."""
        nodes, not_before, own = self._cluster.nodes, job.given.not_before, set(date.nodes)
        if (not_before and not_before.timestamp() > at) or any(flaws(nodes, job.ask, date.nodes)):
            return False
        if at > self._cluster.now and self._no_dates:
            return False
        there = [other for other in self._nearby if not own.isdisjoint(other.home)]
        return holds(nodes, job, date.nodes, self.pinned(job, at, there))

    def within_caps(self, job: Job) -> bool:
        """For a due job, beside the jobs that cannot be stopped and the due ones before it."""
        cluster = self._cluster
        return not job.caps or job.fits_under_caps(held_under_caps(self.pinned(job, cluster.now, cluster.running)))
