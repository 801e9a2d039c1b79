"""The rule `reservation`: promises are kept, and new ones can be."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from gpuplan.models.words import clock
from gpuplan.planner.verify.cluster import Job
from gpuplan.planner.verify.dates import Date, clear_of_windows, gone_at, holds, shape_faults
from gpuplan.planner.verify.outcome import Outcome


def reservation(out: Outcome) -> Iterator[str]:
    binding = dict(out.dated)
    if len(out.given_dates.uprooted) == 1:
        binding |= {job: date for job, date in out.given_dates.uprooted.items() if _could_be_kept(out, job, date)}
    for job, given in binding.items():
        kept = out.dates.get(job)
        if job not in out.starts and (kept is None or given.start_by <= out.now or kept.start_by > given.start_by):
            yield f"the promise that {job.id} starts by {clock(given.start_by, out.now)} is not kept"
    holders = {node: holder for holder, date in out.dates.items() for node in date.nodes}
    if sum(len(set(date.nodes)) for date in out.dates.values()) > len(holders):
        yield "two reservations share a node"
    for job in out.arrivals if holders else ():
        for node in holders.keys() & out.placed[job]:
            if gone_at(job, out.until(job), holders[node]) > out.dates[holders[node]].start_by:
                yield f"{job.id} could be in the way on {out.name(node)} past the date for which it is reserved"
                break
    for job, date in out.dates.items():
        yield from _unsound(out, job, date)


def _unsound(out: Outcome, job: Job, date: Date) -> Iterator[str]:
    cluster, when = out.cluster, clock(date.start_by, out.now)
    not_before = job.given.not_before.timestamp() if job.given.not_before else date.start_by
    if job not in out.funded or date.start_by <= out.now or date.start_by < not_before:
        yield f"{job.id} may not be promised {when}"
    there = {other for node in date.nodes for other, _ in out.on[node]}
    pinned = [(other, out.placed[other]) for other in there if gone_at(other, out.until(other), job) > date.start_by]
    usable = (
        not any(shape_faults(cluster, job, date.nodes))
        and clear_of_windows(cluster, job, date.start_by)[list(date.nodes)].all()
    )
    if not (usable and holds(cluster, job, date.nodes, pinned)):
        yield f"the nodes promised to {job.id} will not hold it by {when}"


def _could_be_kept(out: Outcome, job: Job, date: Date) -> bool:
    """Whether nodes that no other reservation names could keep a date that has lost a node."""
    cluster, given, at = out.cluster, out.given_dates, max(out.now, date.start_by)
    usable = clear_of_windows(cluster, job, at).copy()
    usable[[node for other in given.binding.values() for node in other.nodes]] = False
    left = cluster.nodes.has.copy()
    for other, nodes in given.pinned(job, at, (other for other in cluster.running if other.may_stay)):
        for node, part in zip(nodes, other.ask.of_instance, strict=False):
            left[:, node] -= np.array(part.need)
    return bool(cluster.nodes.fits(job.ask, left, usable)) and (at > out.now or given.within_caps(job))
