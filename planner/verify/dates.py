"""The verifier's reading of a snapshot's reservations: which of them a plan must keep."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from gpuplan.planner.verify.cluster import Cap, Cluster, Job
from gpuplan.planner.verify.nodes import OVER, Mask


class Date(NamedTuple):
    start_by: float
    nodes: tuple[int, ...]


def gone_at(other: Job, protected_until: float, holder: Job) -> float:
    """When a job can be out of the way of a reservation's holder. For one that stops nobody, that is its time limit."""
    return min(protected_until, other.ends) if holder.preempts else other.ends


def clear_of_windows(cluster: Cluster, job: Job, start: float) -> Mask:
    """The `up` nodes that would take a waiting job, funded, at some time."""
    windows, until, ends = cluster.windows, start + job.min_runtime, job.ends + (start - cluster.now)
    mask = cluster.nodes.up
    if windows.any_maintenance:
        mask = mask & windows.clear_of_maintenance(until, ends, job.given.resumable)
    return mask & windows.clear_of_bookings(until, ends, job.is_under) if windows.bookings else mask


def shape_faults(cluster: Cluster, job: Job, nodes: Sequence[int]) -> Iterator[tuple[str, str]]:
    """The rules that a list of nodes breaks by itself, whatever the nodes' states, each with how."""
    all_nodes, first = cluster.nodes, 0
    if len(nodes) != len(job.ask.of_instance):
        yield "gang", f"is given {len(nodes)} of its {len(job.ask.of_instance)} instances"
        return

    def is_split(among: Sequence[int], key: str) -> bool:
        values = set(all_nodes.level(key)[list(among)].tolist())
        return len(values) > 1 or -1 in values

    if job.ask.within and is_split(nodes, job.ask.within):
        yield "segment", f"does not lie within one {job.ask.within}"
    for part in job.ask.parts:
        own, first = nodes[first : first + part.instances], first + part.instances
        if barred := [node for node in own if not part.matches[node]]:
            yield "eligibility", f"is put on {all_nodes.given[barred[0]].id}, which lacks its GPU type or labels"
        if part.gpus and part.instances > 1 and len({all_nodes.types[node] for node in own}) > 1:
            yield "eligibility", "has a role that is spread over more than one GPU type"
        if part.distinct_nodes and len(set(own)) < len(own):
            yield "eligibility", "asks for distinct nodes, and has two instances on one"
        if part.within and is_split(own, part.within):
            yield "segment", f"has a role that does not lie within one {part.within}"
        if part.segment > 1 or part.distinct_domains:
            domains = all_nodes.level("domain")[list(own)].tolist()
            leaders = domains[:: part.segment]
            if domains != [domain for domain in leaders for _ in range(part.segment)]:
                yield "segment", f"does not have each segment of {part.segment} instances inside one domain"
            elif part.distinct_domains and len(set(leaders)) < len(leaders):
                yield "segment", "asks for distinct domains, and has two segments in one"


def holds(cluster: Cluster, job: Job, nodes: Sequence[int], beside: Iterable[tuple[Job, Sequence[int]]]) -> bool:
    """Whether these nodes have the resources for a job beside some others."""
    wanted: dict[int, list[tuple[float, ...]]] = {node: [] for node in nodes}
    for other, theirs in ((job, nodes), *beside):
        for node, part in zip(theirs, other.ask.of_instance, strict=False):
            if node in wanted:
                wanted[node].append(part.need)
    loads = np.array([[sum(amounts) for amounts in zip(*needs, strict=True)] for needs in wanted.values()])
    return bool((cluster.nodes.has[:, list(wanted)] + OVER >= loads.T).all())


class GivenDates:
    """Future ones first, then due ones, each by date and id."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self.binding: dict[Job, Date] = {}
        """Those that are not void."""
        self.uprooted: dict[Job, Date] = {}
        """Those that would be sound but have lost a node. They bind if other nodes can keep the date."""
        self._holders: dict[int, Job] = {}
        asked = [(job.given.reservation, job) for job in cluster.waiting if job.given.reservation and not job.spare]
        self._on: defaultdict[int, list[Job]] = defaultdict(list)
        for job in cluster.running if asked else ():
            for node in set(job.home) if job.may_stay else ():
                self._on[node].append(job)
        for given, job in sorted(
            asked, key=lambda pair: (pair[0].start_by <= cluster.snapshot.now, pair[0].start_by, pair[1].id)
        ):
            if all(name in cluster.nodes.index for name in given.nodes):
                self._examine(
                    job, Date(given.start_by.timestamp(), tuple(cluster.nodes.index[name] for name in given.nodes))
                )

    def pinned(self, holder: Job, at: float, among: Iterable[Job]) -> list[tuple[Job, tuple[int, ...]]]:
        """Those of some running jobs that cannot be stopped by a time and, if that is now, the due jobs."""
        now = self._cluster.now
        running = [(other, other.home) for other in among if gone_at(other, other.until, holder) > at]
        return running + [(job, date.nodes) for job, date in self.binding.items() if max(at, date.start_by) <= now]

    def _examine(self, job: Job, date: Date) -> None:
        cluster = self._cluster
        at = max(date.start_by, cluster.now)
        if (job.given.not_before and job.given.not_before.timestamp() > at) or any(
            shape_faults(cluster, job, date.nodes)
        ):
            return
        if not holds(
            cluster, job, date.nodes, self.pinned(job, at, {other for node in date.nodes for other in self._on[node]})
        ):
            return
        holders = {self._holders[node] for node in date.nodes if node in self._holders}
        if not clear_of_windows(cluster, job, at)[list(date.nodes)].all():
            self.uprooted[job] = date
        elif at > cluster.now and not holders:
            self.binding[job] = date
            self._holders.update(dict.fromkeys(date.nodes, job))
        elif at == cluster.now and self.within_caps(job):
            until = round(at + job.min_runtime, 6)
            if all(gone_at(job, until, holder) <= self.binding[holder].start_by for holder in holders):
                self.binding[job] = date

    def within_caps(self, job: Job) -> bool:
        """For a due job, beside the jobs that cannot be stopped and the due ones before it."""
        held: Counter[Cap] = Counter()
        for other, _ in (
            self.pinned(job, self._cluster.now, (other for other in self._cluster.running if other.may_stay))
            if job.caps
            else ()
        ):
            held.update(dict(other.caps))
        return all(held[cap] + amount <= cap[2] for cap, amount in job.caps)
