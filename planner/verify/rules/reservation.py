"""The rule `reservation`: promises are kept, and new ones can be."""

from __future__ import annotations

from collections.abc import Iterator

from gpuplan.models.words import clock
from gpuplan.planner.verify.dates import Date, gone_at
from gpuplan.planner.verify.fitting import Space
from gpuplan.planner.verify.jobs import Job
from gpuplan.planner.verify.outcome import Outcome
from gpuplan.planner.verify.shapes import flaws, holds
from gpuplan.planner.verify.table import Table


def reservation(out: Outcome) -> Iterator[str]:
    """No date slips, nothing arrives that would be in a date's way, and each date is sound."""
    yield from _broken(out)
    yield from _made_late(out)
    holders = {node: holder for holder, date in out.dates.items() for node in date.nodes}
    if sum(len(set(date.nodes)) for date in out.dates.values()) > len(holders):
        yield "two reservations share a node"
    reserved = set(holders)
    for job in out.arrivals if reserved else ():
        for node in reserved.intersection(out.placed[job]):
            if gone_at(job, out.until(job), holders[node]) > out.dates[holders[node]].start_by:
                yield f"{job.id} could be in the way on {out.name(node)} past the date for which it is reserved"
                break
    for job, date in out.dates.items():
        yield from _unsound(out, job, date)


def _broken(out: Outcome) -> Iterator[str]:
    """A date that has lost a node binds if other nodes can keep it."""
    binding = dict(out.dated)
    for job, date in out.given_dates.uprooted.items():
        if job not in binding and _could_be_kept(out, job, date):
            binding[job] = date
    for job, given in binding.items():
        stated = out.dates.get(job)
        still_promised = stated is not None and out.now < given.start_by and stated.start_by <= given.start_by
        if job not in out.starts and not still_promised:
            yield f"the promise that {job.id} starts by {clock(given.start_by, out.now)} is not kept"


def _made_late(out: Outcome) -> Iterator[str]:
    """A job whose date has come waits for no notice that it could avoid."""
    given = out.given_dates
    for job in given.spared.intersection([*out.victims, *out.moves]):
        yield f"{job.id} has yet to get its notice, and must stay, as a job that is due on its nodes fits beside it"
    slow_nodes = {node for job in given.slow for node in job.home}
    for job, own in given.due.items():
        if strayed := slow_nodes.intersection(out.placed.get(job, ())).difference(own):
            yield f"{job.id} is due, and leaves its nodes for {out.name(min(strayed))}, where a notice must run"


def _could_be_kept(out: Outcome, job: Job, date: Date) -> bool:
    """On nodes that no other date has.

    That is not sure once another date is kept on new nodes: its job may since have left them for an earlier start.
    """
    cluster, given, at = out.cluster, out.given_dates, max(out.now, date.start_by)
    if any(other in given.uprooted for other in out.dated):
        return False
    taken = [node for other in given.binding.values() for node in other.nodes]
    usable = cluster.nodes.subset(cluster.windows.clear_at(job, at) & ~cluster.nodes.mask_of(taken))
    left = Table(cluster.nodes, cluster.role_needs, given.pinned(job, at, cluster.running)).left()
    if not Space(cluster.nodes, left).fits(job.ask, usable):
        return False
    return at > out.now or given.within_caps(job)


def _unsound(out: Outcome, job: Job, date: Date) -> Iterator[str]:
    """A date lies ahead, is for a funded job that will be ready, and names nodes that will hold it."""
    nodes, start_by, not_before = out.cluster.nodes, date.start_by, job.given.not_before
    if job not in out.funded or start_by <= out.now or (not_before and start_by < not_before.timestamp()):
        yield f"{job.id} may not be promised {clock(start_by, out.now)}"
    there = out.jobs_on(date.nodes)
    pinned = {other: out.placed[other] for other in there if gone_at(other, out.until(other), job) > start_by}
    if (
        any(flaws(nodes, job.ask, date.nodes))
        or not out.cluster.windows.clear_at(job, start_by).take(date.nodes).all()
        or not holds(nodes, job, date.nodes, pinned)
    ):
        yield f"the nodes promised to {job.id} will not hold it by {clock(start_by, out.now)}"
