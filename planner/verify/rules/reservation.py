"""The rule `reservation`: promises are kept, and new ones can be."""

from __future__ import annotations

from collections.abc import Iterator

from gpuplan.models.words import clock
from gpuplan.planner.verify.checkpoints import LONGEST_WAIT, period_of
from gpuplan.planner.verify.dates import Date, gone_at
from gpuplan.planner.verify.fitting import Space
from gpuplan.planner.verify.jobs import CheckedJob, held_under_caps
from gpuplan.planner.verify.outcome import Outcome
from gpuplan.planner.verify.shapes import flaws, holds
from gpuplan.planner.verify.table import Table
from gpuplan.planner.verify.times import GRACE


def reservation(out: Outcome) -> Iterator[str]:
    """No date slips, nothing arrives that would be in a date's way, and each date is sound."""
    yield from _broken(out)
    yield from _made_late(out)
    taken = [*(set(date.nodes) for date in out.dates.values()), *map(set, out.kept.values())]
    if sum(map(len, taken)) > len(set().union(*taken)):
        yield "two reservations share a node"
    for job, date in out.dates.items():
        yield from _unsound(out, job, date)
        yield from _in_its_way(out, job, date)
    for job in out.awaiting:
        saving = any(period_of(out.policy, other) for other in _found_on(out, out.dates[job]))
        if job.debug or not (job.preempts and saving) or out.dates[job].start_by > out.now + LONGEST_WAIT:
            yield f"{job.id} may not wait until {clock(out.dates[job].start_by, out.now)} for a checkpoint"


def _found_on(out: Outcome, date: Date) -> Iterator[CheckedJob]:
    return (job for job in out.cluster.running if not set(date.nodes).isdisjoint(job.home))


def _in_its_way(out: Outcome, holder: CheckedJob, date: Date) -> Iterator[str]:
    """What arrives on its nodes is gone by its date, and what starts under its caps is too, or leaves it room."""
    delay = out.notices.longest if holder in out.dated else out.slowest_leaver

    def outlasts(job: CheckedJob) -> bool:
        if (own := out.dated.get(job.core or job)) and own.start_by <= out.now:
            return out.until(job) > date.start_by if holder.preempts else job.ends > date.start_by + GRACE
        waits = delay if (job.running or job in out.funded) and job not in out.replacements else 0.0
        return out.gone_by(job, out.until(job), holder.preempts, waits) > date.start_by + 1e-3

    def stays(job: CheckedJob) -> bool:
        return gone_at(job, job.until, holder) > date.start_by

    for job in filter(outlasts, out.arrivals.keys() & out.jobs_on(date.nodes)):
        node = min({*date.nodes} & {*out.placed[job]})
        yield f"{job.id} could be in the way on {out.name(node)} past the date for which it is reserved"
    for cap, amount in holder.caps:
        lasting = [job for job in out.placed if cap in dict(job.caps)]
        lasting = [job for job in lasting if (stays(job) if job.running else outlasts(job))]
        new = sorted(job.id for job in lasting if not job.running and job not in out.dated)
        if new and held_under_caps(lasting)[cap] + amount > cap.most:
            yield f"{new[0]} takes room under {cap.owner} that {holder.id} needs at {clock(date.start_by, out.now)}"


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
    """A job with a date waits for no notice that it could avoid."""
    for job in out.notices.spared.intersection([*out.victims, *out.moves]):
        yield f"{job.id} has yet to get its notice, and must stay, as a job that is due fits beside it"
    for job in out.dated.keys() & out.starts.keys():
        is_sure = job in out.given_dates.binding or out.starts[job].by == "date"
        in_time = out.notices.in_time_on(job) if is_sure else None
        if in_time is not None and (strayed := [node for node in out.with_extras(job) if not in_time[node]]):
            yield f"{job.id} has a date, and starts on {out.name(min(strayed))}, where a notice could make it late"


def _could_be_kept(out: Outcome, job: CheckedJob, date: Date) -> bool:
    """On nodes that no other date has.

    That is not sure once another date is kept on new nodes: its job may since have left them for an earlier start.
    """
    cluster, given, at = out.cluster, out.given_dates, max(out.now, date.start_by)
    if out.replacements or any(other in given.uprooted for other in out.dated):
        return False
    taken = [node for other in given.binding.values() for node in other.nodes]
    usable = cluster.nodes.subset(given.clear_for(job, date) & ~cluster.nodes.mask_of(taken))
    left = Table(cluster.nodes, cluster.role_needs, given.pinned(job, at, cluster.running)).left()
    if not Space(cluster.nodes, left).fits(job.ask, usable):
        return False
    return at > out.now or given.within_caps(job)


def _unsound(out: Outcome, job: CheckedJob, date: Date) -> Iterator[str]:
    """A date lies ahead, is for a funded job that will be ready, and names nodes that will hold it."""
    nodes, start_by, not_before = out.cluster.nodes, date.start_by, job.given.not_before
    if job not in out.funded or start_by <= out.now or (not_before and start_by < not_before.timestamp()):
        yield f"{job.id} may not be promised {clock(start_by, out.now)}"
    there = out.jobs_on(date.nodes)
    there -= out.given_dates.due.keys()
    pinned = {other: out.placed[other] for other in there if gone_at(other, out.until(other), job) > start_by}
    if (
        any(flaws(nodes, job.ask, date.nodes))
        or not out.cluster.windows.clear_at(job, start_by).take(date.nodes).all()
        or not holds(nodes, job, date.nodes, pinned)
    ):
        yield f"the nodes promised to {job.id} will not hold it by {clock(start_by, out.now)}"
