"""The verifier's reading of how notices could make a date late, and of who must stay so that they do not."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping

from gpuplan.planner.verify.cluster import Facts
from gpuplan.planner.verify.dates import Date, GivenDates, notice_ends
from gpuplan.planner.verify.jobs import CheckedJob, held_under_caps
from gpuplan.planner.verify.nodes import Mask, NodeList
from gpuplan.planner.verify.shapes import holds


class Notices:
    def __init__(self, cluster: Facts, given: GivenDates, dated: Mapping[CheckedJob, Date]) -> None:
        self._cluster, self._given = cluster, given
        warned = (job for job in cluster.running if job.given.notice and not job.stopping and self._may_leave(job))
        self._ends = {job: end for job in warned if (end := notice_ends(cluster, job)) > cluster.now}
        self.longest = max(self._ends.values(), default=cluster.now) - cluster.now
        """How long a start may have to wait for one."""
        is_sure = bool(self._ends) and all(
            date.start_by > cluster.now or job in given.due for job, date in dated.items()
        )
        self._dates = dated if is_sure else {}
        self.spared = self._spared() if self._dates else set()
        """The jobs beside a due one that stay, as it fits without waiting for so long a notice."""

    def _may_leave(self, job: CheckedJob) -> bool:
        return job.given.migratable or (not job.protected and (self._cluster.policy.reclaim or job.draining))

    def in_time_on(self, job: CheckedJob) -> Mask | None:
        """The nodes on which no notice could make a dated job late. None for all."""
        date, nodes = self._dates.get(job), self._cluster.nodes
        late = [other for other, end in self._ends.items() if end > date.start_by] if date else []
        if not (date and late):
            return None
        mask = ~nodes.mask_of(node for other in late for node in other.home)
        if job.ask.instances == 1:
            there: defaultdict[int, dict[CheckedJob, NodeList]] = defaultdict(dict)
            for other in self._cluster.running:
                for node in other.home:
                    there[node][other] = other.home
            rivals = [other for other in self._dates if other.ask.instances == 1 and other is not job]
            claimed = nodes.mask_of(node for own in self._given.due.values() for node in own)
            for node in (~mask & ~claimed).nonzero()[0].tolist():
                mask[node] = holds(nodes, job, (node,), there[node] | dict.fromkeys(rivals, (node,)))
        if job in self._given.due:
            return mask | nodes.mask_of(date.nodes)
        return mask & (not _under_its_caps(job, late))

    def _spared(self) -> set[CheckedJob]:
        cluster, due = self._cluster, self._given.due
        pinned = {job: job.home for job in cluster.running if job.protected and job.may_stay} | due
        slow = [job for job in self._ends if job.may_stay]
        spared, needed = set[CheckedJob](), set[CheckedJob]()
        for job, own in due.items():
            near = _under_its_caps(job, slow).union(other for other in slow if {*own} & {*other.home})
            beside, stays_after = {other: nodes for other, nodes in pinned.items() if other is not job}, cluster.now
            for end in sorted({self._ends[other] for other in near}, reverse=True):
                beside |= {other: other.home for other in near if self._ends[other] == end}
                if not (holds(cluster.nodes, job, own, beside) and job.fits_under_caps(held_under_caps(beside))):
                    stays_after = end
                    break
            for other in near:
                (spared if other.protected or self._ends[other] > stays_after else needed).add(other)
        spared -= needed
        return {job for job in spared if not job.core or job.core.protected or job.core in spared}


def _under_its_caps(job: CheckedJob, others: Iterable[CheckedJob]) -> set[CheckedJob]:
    caps = dict(job.caps).keys()
    return {other for other in others if not caps.isdisjoint(dict(other.caps))}
