"""The cluster once a plan is carried out, read from the plan alone. Every rule is checked against this."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from functools import cached_property
from itertools import chain

import numpy as np

from gpuplan.models.schema import Migrate, Plan, Start
from gpuplan.planner.verify.asks import Ask, Share
from gpuplan.planner.verify.budgets import Cap, CheckedBudget
from gpuplan.planner.verify.cluster import Facts
from gpuplan.planner.verify.dates import Date, GivenDates, notice_ends
from gpuplan.planner.verify.debug import head_starts
from gpuplan.planner.verify.decisions import Decisions
from gpuplan.planner.verify.jobs import CheckedJob, held_under_caps
from gpuplan.planner.verify.names import Fault
from gpuplan.planner.verify.nodes import Mask, Need, NodeList, NodeSet
from gpuplan.planner.verify.punctual import Notices
from gpuplan.planner.verify.room import RoomLeft
from gpuplan.planner.verify.shapes import flaws
from gpuplan.planner.verify.table import Table
from gpuplan.planner.verify.times import GRACE, NEVER, after
from gpuplan.planner.verify.turns import turn_times


class Outcome:
    """For a plan in which nothing is `misnamed`."""

    def __init__(self, cluster: Facts, plan: Plan, decisions: Decisions) -> None:
        self.cluster, self.plan, self.now, self.policy = cluster, plan, cluster.now, cluster.policy
        self.starts, self.waits, self.moves, self.victims, arriving_on, self.dates, self.kept, *_ = decisions
        self.resizes, self.all_nodes = decisions.resizes, decisions.all_nodes
        new_pieces = [job for job in self.starts if job.core]
        self.replacements = {piece for piece in new_pieces if not piece.extra}
        self.arrivals: dict[CheckedJob, Start | Migrate] = {**self.starts, **self.moves}
        self.placed = {job: job.home for job in cluster.running if not job.stopping and job not in self.victims}
        """The jobs that hold room after the plan."""
        self.placed |= arriving_on
        self.given_dates = GivenDates(cluster)
        self.dated = self.given_dates.binding | dict(self._replanted())
        """The waiting jobs that the snapshot's reservations fund."""
        self.notices = Notices(cluster, self.given_dates, self.dated)
        self.on_bookings = self._started_on_bookings() if cluster.windows.begun else set()
        self.funded = {job for job in (*cluster.jobs, *new_pieces) if job.funded}
        self.funded.update(self.dated, self.on_bookings, self.replacements)
        self.table = Table(cluster.nodes, cluster.role_needs, self.placed)
        self.room = RoomLeft(cluster.nodes, self.table, np.ones(len(self.placed), dtype=bool))
        self._open: dict[Hashable, NodeSet] = {}

    def _replanted(self) -> Iterator[tuple[CheckedJob, Date]]:
        """The dates that had lost a node, and that the plan keeps on others."""
        for job, date in self.given_dates.uprooted.items():
            start = self.starts.get(job)
            is_protected = start and start.by != "booking" and start.protected_until.timestamp() > self.now
            started = is_protected or (start and start.by == "date")
            if started or (job in self.dates and self.dates[job].start_by <= date.start_by):
                yield job, date

    def _started_on_bookings(self) -> set[CheckedJob]:
        claimed = (job for job, start in self.starts.items() if start.by == "booking" and job not in self.dated)
        return {job for job in claimed if self.cluster.on_its_booking(job, self.with_extras(job))}

    def with_extras(self, job: CheckedJob) -> NodeList:
        """All the nodes of a job that starts or is resized."""
        return tuple(chain(*self.all_nodes[job])) if job in self.all_nodes else self.placed[job]

    def room_beside(self, stays: Callable[[CheckedJob], bool]) -> RoomLeft:
        """The room that there would be with only some of the placed jobs."""
        present = np.fromiter(map(stays, self.table.jobs), bool, len(self.placed))
        return RoomLeft(self.cluster.nodes, self.table, present)

    def name(self, node: int) -> str:
        return self.cluster.nodes.given[node].id

    def until(self, job: CheckedJob) -> float:
        """The end of a run's protection, or of the one that a start earns."""
        if job.running or job in self.replacements:
            return job.until
        if job.core:
            return self.now if job.core.running else self.until(job.core)
        if job in self.dated and job in self.given_dates.protected_until:
            return self.given_dates.protected_until[job]
        return after(self.now, job.min_runtime) if job in self.funded else self.now

    def gone_by(self, job: CheckedJob, until: float, stoppable: bool, delay: float) -> float:
        """When a job that arrives now is sure to be out of the way, if it first waits so long for others' notices."""
        notice = job.given.notice and min(job.given.notice, self.policy.max_notice) + (1 if job.spare else GRACE)
        gone = min(job.ends, max(until, after(self.now, notice)) if notice else until)
        return after(gone if stoppable else job.ends, delay)

    @cached_property
    def slowest_leaver(self) -> float:
        """The longest notice that is still to run among the jobs that the plan stops or moves."""
        ends = (notice_ends(self.cluster, job) for job in (*self.victims, *self.moves))
        return max(ends, default=self.now) - self.now

    def is_spare(self, job: CheckedJob) -> bool:
        """Spare work is so no longer once it starts on its budget's booking."""
        return job.spare and job not in self.funded

    def is_pinned(self, job: CheckedJob, preempts: bool) -> bool:
        """Whether a job runs, and may not be stopped for one that `preempts` or does not."""
        return job.protected or (job.running and not preempts) or job in self.notices.spared

    def has_a_claim(self, job: CheckedJob) -> bool:
        """Whether a waiting job has its room by a date or a booking, or is a replacement."""
        return job in self.dated or job in self.on_bookings or job in self.replacements

    def gained(self, job: CheckedJob) -> NodeList:
        """The nodes on which a job that starts or moves has an instance that it did not have."""
        if not job.running:
            return self.placed[job]
        roles = job.ask.role_numbers
        new, old = (Counter(zip(nodes, roles, strict=False)) for nodes in (self.placed[job], job.home))
        return tuple(node for node, _ in new - old)

    @cached_property
    def receiving(self) -> set[int]:
        """The nodes that gain an instance."""
        return set().union(*map(self.placed.__getitem__, self.starts), *map(self.gained, self.moves))

    @cached_property
    def left_of(self) -> list[list[float]]:
        """What is left of each node."""
        left: list[list[float]] = self.room.left.T.tolist()
        return left

    @cached_property
    def shape_faults(self) -> list[Fault]:
        """Of the lists of nodes that jobs start on, move to or grow to."""
        nodes, pieces = self.cluster.nodes, self.all_nodes.keys() | self.replacements
        lists = [
            (job, job.ask, self.placed[job]) for job in self.arrivals if not (job.ask.lies_anywhere or job in pieces)
        ]
        growing = {job.core for job in self.starts}
        for job, held in self.all_nodes.items():
            if job.whole and (not job.running or job in growing):
                lists.append((job, job.whole.resized(list(map(len, held))), tuple(chain(*held))))
        return [
            Fault(flaw.rule, f"{job.id} {flaw.how}") for job, ask, chosen in lists for flaw in flaws(nodes, ask, chosen)
        ]

    @cached_property
    def on(self) -> defaultdict[int, list[CheckedJob]]:
        """The jobs on each node, once for each instance."""
        on: defaultdict[int, list[CheckedJob]] = defaultdict(list)
        for job, nodes in self.placed.items():
            for node in nodes:
                on[node].append(job)
        return on

    def jobs_on(self, nodes: Iterable[int]) -> set[CheckedJob]:
        """Those with an instance on any of these."""
        return set().union(*map(self.on.__getitem__, nodes))

    def needs_on(self, node: int, jobs: Iterable[CheckedJob]) -> list[Need]:
        """Those of some placed jobs' instances on a node."""
        return [need for job in set(jobs) for need in job.ask.needs_on(node, self.placed[job])]

    @cached_property
    def of_leaf(self) -> defaultdict[CheckedBudget | None, list[CheckedJob]]:
        """The jobs that hold room."""
        jobs: defaultdict[CheckedBudget | None, list[CheckedJob]] = defaultdict(list)
        for job in self.placed:
            jobs[job.leaf].append(job)
        return jobs

    @cached_property
    def ready_by_ask(self) -> dict[Ask, list[CheckedJob]]:
        """The jobs that are ready and are kept waiting."""
        jobs: defaultdict[Ask, list[CheckedJob]] = defaultdict(list)
        for job in self.waits:
            if job.ready:
                jobs[job.ask].append(job)
        return jobs

    @cached_property
    def turn_at(self) -> dict[CheckedJob, float]:
        """For each leaf's first in line and each expedited job. Where roles may not fit, the plan is believed."""
        cluster, waits = self.cluster, self.waits

        def fits(job: CheckedJob) -> bool:
            sure = cluster.empty.fits(job.ask, cluster.nodes.up)
            if sure is not None or job not in waits:
                return sure is not False
            if not job.expedite:
                return bool(waits[job].turn_at)
            firsts = [other for other, wait in waits.items() if wait.turn_at]
            firsts += [other for other, start in self.starts.items() if start.by == "turn"]
            return not any(other.leaf is job.leaf and not other.expedite for other in firsts)

        possible = [job for job in cluster.waiting if job not in waits or waits[job].reason != "impossible"]
        return turn_times(cluster.snapshot, cluster.running, possible, fits)

    @cached_property
    def turns(self) -> dict[CheckedJob, int]:
        """The jobs whose turn has come, each with its place: expedited, by time, furthest behind, oldest."""

        def order(job: CheckedJob) -> tuple[object, ...]:
            spent = job.leaf.used / job.leaf.entitled if job.leaf and job.leaf.entitled else NEVER
            return not job.expedite, self.turn_at[job], spent, *job.place[-2:]

        come = sorted((job for job, at in self.turn_at.items() if at <= self.now), key=order)
        return {job: place for place, job in enumerate(come)}

    @cached_property
    def undated_turns(self) -> tuple[CheckedJob, ...]:
        """The funded turns that neither start nor have a date."""
        return tuple(job for job in self.turns if job in self.waits and job in self.funded and job not in self.dates)

    @cached_property
    def awaiting(self) -> set[CheckedJob]:
        """The jobs whose turn or share the plan serves by a date, so that their victims can save their work."""
        return {job for job in self.dates if self.waits[job].for_checkpoint}

    @cached_property
    def head_starts(self) -> set[CheckedJob]:
        impossible = {job for job, wait in self.waits.items() if wait.reason == "impossible"}
        return head_starts(self.cluster, impossible, self.until)

    @cached_property
    def shortfalls(self) -> dict[CheckedBudget | None, dict[Share, float]]:
        """How far below its floors each leaf is that has lost a job."""
        losers = {job.leaf for job in self.victims}
        return {leaf: self.cluster.shares.shortfalls(leaf, self.of_leaf[leaf]) for leaf in losers if leaf}

    @cached_property
    def first_claims(self) -> dict[CheckedJob, NodeList]:
        """The nodes that are kept for each protected gang that is broken, and that might fit the `up` nodes."""
        cluster, claims = self.cluster, {}
        for job in (job for job in cluster.running if job.broken and job.protected and job.given.resumable):
            if cluster.empty.fits((job.whole or job.ask).least, cluster.nodes.up) is not False:
                date = self.victims[job].reservation if job in self.victims else job.given.reservation
                known = [name for name in date.nodes if name in cluster.nodes.index] if date else []
                claims[job] = (*job.home, *cluster.nodes.numbers(known))
        return claims

    def clear_of_dates(self, job: CheckedJob, until: float, funded: bool) -> Mask:
        """The nodes on which no date, its own included, and no turn keeps off a job that is protected until then."""
        (protected_by, ended_by), nodes = self._deadlines, self.cluster.nodes
        delay = self.notices.longest if funded else 0.0
        mask: Mask = protected_by >= self.gone_by(job, until, True, delay)
        mask &= ended_by >= self.gone_by(job, until, False, delay)
        for turn, kept in self.kept.items():
            if turn is not job and (turn in self.funded or not funded):
                mask &= ~nodes.mask_of(kept)
        if job in self.dates:
            mask[list(self.dates[job].nodes)] = True
        if (in_time := self.notices.in_time_on(job)) is not None:
            mask &= in_time
        if self.first_claims:
            mask &= ~nodes.mask_of(chain(*self.first_claims.values()))
        return mask & (not self._crowds_a_date(job))

    def _crowds_a_date(self, job: CheckedJob) -> bool:
        """Whether its start might take room that is promised under a cap."""
        held = self._under_promised_caps if job.caps and job not in self.dates else {}
        return any(cap in held and held[cap] + amount > cap.most for cap, amount in job.caps)

    @cached_property
    def _under_promised_caps(self) -> dict[Cap, int]:
        promised = held_under_caps([*self.dates, *(job for job in self.dated if job not in self.given_dates.due)])
        running = (job for job in self.cluster.running if job.may_stay) if promised else ()
        held = held_under_caps([*running, *self.starts, *self.dates])
        return {cap: held[cap] for cap in promised}

    @cached_property
    def _deadlines(self) -> tuple[np.ndarray, np.ndarray]:
        """For each node, the date by which a new job's protection must end, and the one by which its run must."""
        protected_by, ended_by = np.full((2, self.cluster.nodes.count), NEVER)
        for holder, date in self.dates.items():
            (protected_by if holder.preempts else ended_by)[list(date.nodes)] = date.start_by
        return protected_by, ended_by

    def open_to(self, job: CheckedJob, displacing: bool = False) -> NodeSet:
        """The nodes that a waiting job could start on.

        It does not get a victim's room by `displacing` the start that it was cleared for, if it stops nobody, or if
        its turn has come and the victim is ahead of it.
        """
        nodes, windows = self.cluster.nodes, self.cluster.windows
        if displacing and job.preempts and job in self.turns:
            cleared = nodes.mask_of(node for other in self.victims if other.is_ahead_of(job) for node in other.home)
            return nodes.subset(self.open_to(job).mask & ~cleared)
        only_idle = displacing and not job.preempts
        has_calls = self.dates or self.kept or self.dated or self.first_claims
        if not (has_calls or windows.any_maintenance or windows.bookings or only_idle):
            return nodes.up
        until = self.until(job)
        leaf = job.leaf if windows.bookings else None
        stay, own = (until, job.ends, job.given.notice, job.given.resumable), job in self.dates or job in self.kept
        key = stay, job.spare, job.funded or job in self.funded, only_idle, leaf, job.caps, job if own else None
        if key not in self._open:
            mask = self.clear_of_dates(job, until, job.funded or job in self.funded) & windows.clear(
                job, until, job.ends
            )
            if only_idle:
                mask &= ~self._vacated & self._caps_of_victims.isdisjoint(dict(job.caps))
            self._open[key] = nodes.subset(mask)
        return self._open[key]

    @cached_property
    def _caps_of_victims(self) -> set[Cap]:
        return set(held_under_caps(job for job in self.victims if job.may_stay))

    @cached_property
    def _vacated(self) -> Mask:
        return self.cluster.nodes.mask_of(node for job in (*self.victims, *self.moves) for node in job.home)
