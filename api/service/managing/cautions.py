"""What a change asks for that cannot happen, and what it does that its author may not expect."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from gpuplan.api.service.clusters import settings
from gpuplan.api.service.managing import items
from gpuplan.api.service.managing.differences import name_of
from gpuplan.api.service.managing.items import Difference
from gpuplan.api.service.managing.proposals import Present, Proposal
from gpuplan.api.service.zones import stamp
from gpuplan.api.store import epochs
from gpuplan.api.store.holdings import hosts_text
from gpuplan.models.schema import Booking, Maintenance, Snapshot
from gpuplan.models.words import counted

_LONG_BEGUN = timedelta(hours=1)


class Caution(NamedTuple):
    """A sentence. It is `fatal` if a window cannot happen as it was asked for."""

    message: str
    fatal: bool = False


def about(present: Present, proposal: Proposal) -> Iterator[Caution]:
    """Nodes and jobs are those of the last epoch, whose time also tells what is past."""
    changes = items.differences(items.of(present.settings, proposal.new_ids), items.of(proposal.settings))
    windows = [difference for difference in changes if difference.new and "start" in difference.new]
    for window in windows:
        yield from _of_its_time(window, present.last_epoch_at)
    former_leaves = {proposal.new_ids.get(leaf, leaf) for leaf in present.settings.leaves} - proposal.settings.leaves
    last = (
        epochs.parsed(present.connection, present.cluster, present.cluster.last_epoch)
        if windows or former_leaves
        else None
    )
    if last is None:
        return
    yield from _of_jobs(last[0], proposal, former_leaves)
    if on_nodes := [window for window in windows if "nodes" in window.fields and window.fields["end"] > last[0].now]:
        ahead = settings.ahead(present.connection, present.cluster, last[0], proposal.settings)
        maintenance, bookings = {node.id: node.maintenance for node in ahead.nodes()}, ahead.bookings()
        for window in on_nodes:
            yield from _of_its_nodes(window, maintenance, bookings)


def _of_its_time(window: Difference, last_epoch_at: datetime | None) -> Iterator[Caution]:
    start, end, clock = window.fields["start"], window.fields["end"], datetime.now(UTC)
    now = last_epoch_at or clock
    if end <= now:
        yield Caution(f"{_subject(window)} lies in the past: it ends at {stamp(end)}.", fatal=True)
    elif end <= clock:
        yield Caution(f"{_subject(window)} ends at {stamp(end)}, which is past by the service's clock.")
    elif start < now - _LONG_BEGUN and (window.old is None or "start" in window.changed):
        yield Caution(f"{_subject(window)} begins in the past, at {stamp(start)}, so it holds at once.")


def _of_its_nodes(
    window: Difference, maintenance: Mapping[str, Sequence[Maintenance]], bookings: Sequence[Booking]
) -> Iterator[Caution]:
    start, end, nodes = window.fields["start"], window.fields["end"], set(window.fields["nodes"])
    if unknown := nodes - maintenance.keys():
        yield Caution(f"{_subject(window)} names nodes that the cluster does not have: {hosts_text(unknown)}.", True)
    if window.key.kind == "maintenance":
        for booking in bookings:
            if booking.start < end and start < booking.end and (both := nodes.intersection(booking.nodes)):
                yield Caution(f"{_subject(window)} takes {hosts_text(both)} from the booking {booking.id}.")
        return
    clashes: defaultdict[Maintenance, set[str]] = defaultdict(set)
    for node in nodes - unknown:
        for down in maintenance[node]:
            if down.start < end and start < down.end:
                clashes[down].add(node)
    for down, lost in clashes.items():
        inside = lost == nodes and down.start <= start and end <= down.end
        period = f"{hosts_text(lost)} from {stamp(down.start)} until {stamp(down.end)}"
        yield Caution(
            f"{_subject(window)} {'lies inside' if inside else 'overlaps'} the maintenance of {period}.", inside
        )


def _of_jobs(last: Snapshot, proposal: Proposal, former_leaves: set[str]) -> Iterator[Caution]:
    after = proposal.settings
    jobs = Counter(after.aliases.get(job.budget, job.budget) for job in last.jobs if job.budget)
    for name in sorted(former_leaves & jobs.keys()):
        fate = "is gone" if name in after.retired else "now has budgets under it"
        yield Caution(
            f"{name} {fate}, so the jobs that name it become spare work. It has {counted(jobs[name], 'job')}."
        )


def _subject(window: Difference) -> str:
    return f"T{name_of(window)[1:]}"
