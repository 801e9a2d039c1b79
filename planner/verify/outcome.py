"""The cluster once a plan is carried out, read from the plan alone."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from gpuplan.models.schema import Migrate, Plan, Start
from gpuplan.models.words import listed
from gpuplan.planner.verify.budgets import Budget
from gpuplan.planner.verify.cluster import Cap, Cluster, Job
from gpuplan.planner.verify.dates import Date, GivenDates, shape_faults
from gpuplan.planner.verify.nodes import Amounts, Mask


class Fault(NamedTuple):
    """A rule that a plan breaks, and how."""

    rule: str
    message: str

    def __str__(self) -> str:
        return f"{self.rule}: {self.message}"


def misnamed(cluster: Cluster, plan: Plan) -> Iterator[Fault]:
    """Faults that leave the rest of a plan without a meaning."""
    if abs(plan.now.timestamp() - cluster.now) >= 1:
        yield Fault("snapshot", "the plan was made for another moment than the snapshot's now")
    waiting = {job.id for job in cluster.waiting}
    running = {job.id for job in cluster.running if not job.stopping}
    queued = [action.job for action in plan.start] + [action.job for action in plan.wait]
    stopped = [action.job for actions in (plan.preempt, plan.migrate, plan.notify) for action in actions]
    for names, known, what in ((queued, waiting, "pending"), (stopped, running, "running")):
        if strangers := set(names) - known:
            yield Fault("gang", f"the plan takes as {what} what is not: {listed(sorted(strangers))}")
        if len(set(names)) < len(names):
            repeated = sorted(name for name, count in Counter(names).items() if count > 1)
            yield Fault("gang", f"the plan has two decisions for {listed(repeated)}")
    if missing := waiting.difference(queued):
        yield Fault("gang", f"the plan neither starts nor keeps waiting {listed(sorted(missing))}")
    named = {node for start in plan.start for node in start.nodes}
    named.update(node for move in plan.migrate for node in move.nodes)
    named.update(node for wait in plan.wait if wait.reservation for node in wait.reservation.nodes)
    if unknown := named - cluster.nodes.index.keys():
        yield Fault("eligibility", f"the snapshot has no node {listed(sorted(unknown))}")


class Room:
    """What is left of the nodes and held under the caps beside some jobs, and whether waiting jobs would fit there."""

    def __init__(self, outcome: Outcome, present: Mask) -> None:
        self._outcome, self._present = outcome, present
        self.left = outcome.left_beside(present)
        self.idle_gpus = float(np.maximum(self.left[0], 0) @ outcome.cluster.nodes.up)
        self._fits: dict[Hashable, bool] = {}

    @cached_property
    def held(self) -> Counter[Cap]:
        held: Counter[Cap] = Counter()
        for job in self._outcome.placed:
            if job.caps and self._present[job.number]:
                held.update(dict(job.caps))
        return held

    def within_caps(self, job: Job) -> bool:
        return not job.caps or all(self.held[cap] + amount <= cap[2] for cap, amount in job.caps)

    def fits(self, job: Job, usable: bytes) -> bool:
        """Whether it surely fits the nodes of a mask."""
        if job.gpus > self.idle_gpus:
            return False
        if (job.ask, usable) not in self._fits:
            self._fits[job.ask, usable] = bool(
                self._outcome.cluster.nodes.fits(job.ask, self.left, np.frombuffer(usable, dtype=bool))
            )
        return self._fits[job.ask, usable]

    def beside(self, more: Iterable[Job]) -> Room:
        """With these jobs present too."""
        present = self._present.copy()
        present[[job.number for job in more]] = True
        return Room(self._outcome, present)


class Outcome:
    def __init__(self, cluster: Cluster, plan: Plan) -> None:
        self.cluster, self.plan, self.now, self.policy = cluster, plan, cluster.now, cluster.policy
        jobs, index = cluster.by_id, cluster.nodes.index
        self.starts = {jobs[action.job]: action for action in plan.start}
        self.moves = {jobs[action.job]: action for action in plan.migrate}
        self.victims = {jobs[action.job]: action for action in plan.preempt}
        self.waits = {jobs[action.job]: action for action in plan.wait}
        self.arrivals: dict[Job, Start | Migrate] = {**self.starts, **self.moves}
        self.placed = {job: job.home for job in cluster.running if not job.stopping and job not in self.victims}
        for job, action in self.arrivals.items():
            self.placed[job] = tuple(map(index.__getitem__, action.nodes))
        self.dates = {
            job: Date(wait.reservation.start_by.timestamp(), tuple(map(index.__getitem__, wait.reservation.nodes)))
            for job, wait in self.waits.items()
            if wait.reservation
        }
        self.given_dates = GivenDates(cluster)
        self.dated = dict(self.given_dates.binding)
        """The waiting jobs that the snapshot's reservations fund."""
        for job, date in self.given_dates.uprooted.items():
            started = job in self.starts and self.starts[job].protected_until.timestamp() > self.now
            if started or (job in self.dates and self.dates[job].start_by <= date.start_by):
                self.dated[job] = date
        self.on_bookings = {
            job
            for job, start in self.starts.items()
            if cluster.windows.begun and start.by == "booking" and cluster.on_its_booking(job, self.placed[job])
        }
        self.funded = {job for job in cluster.jobs if job.funded}.union(self.dated, self.on_bookings)
        self._tabulate()
        self.room = self.room_beside(lambda _: True)
        self._open: dict[Hashable, bytes] = {}

    def _tabulate(self) -> None:
        """A column for each instance that is placed."""
        pairs = [
            (job.number, node, part.need)
            for job, nodes in self.placed.items()
            for node, part in zip(nodes, job.ask.of_instance, strict=False)
        ]
        jobs, nodes, needs = zip(*pairs, strict=True) if pairs else ((), (), ())
        self._job_of, self.node_of = np.array(jobs, dtype=np.int64), np.array(nodes, dtype=np.int64)
        self.need_of = np.array(needs, dtype=float).reshape(len(pairs), len(self.cluster.nodes.has)).T

    def left_beside(self, present: Mask) -> Amounts:
        has, counted = self.cluster.nodes.has, present[self._job_of]
        left: Amounts = has - np.array([np.bincount(self.node_of, row * counted, has.shape[1]) for row in self.need_of])
        return left

    def room_beside(self, stays: Callable[[Job], bool]) -> Room:
        present = np.zeros(len(self.cluster.jobs), dtype=bool)
        present[[job.number for job in self.placed if stays(job)]] = True
        return Room(self, present)

    def name(self, node: int) -> str:
        return self.cluster.nodes.given[node].id

    def until(self, job: Job) -> float:
        """The end of a run's protection, or of the one that a start earns."""
        if job.home:
            return job.until
        return round(self.now + job.min_runtime, 6) if job in self.funded else self.now

    def is_spare(self, job: Job) -> bool:
        return job.spare and job not in self.funded

    def is_pinned(self, job: Job, against: Job | None = None) -> bool:
        """Whether a job runs, and may not be stopped at all or not for another."""
        return bool(job.home) and (job.protected or not (against.preempts if against else self.policy.reclaim))

    def gained(self, job: Job) -> list[int]:
        """The nodes on which a job that starts or moves has an instance that it did not have."""
        if not job.home:
            return list(dict.fromkeys(self.placed[job]))
        new, old = (Counter(zip(nodes, job.ask.of_instance, strict=False)) for nodes in (self.placed[job], job.home))
        return list(dict.fromkeys(node for node, _ in new - old))

    @cached_property
    def shape_faults(self) -> list[tuple[str, str]]:
        return [
            (rule, f"{job.id} {how}")
            for job in self.arrivals
            for rule, how in shape_faults(self.cluster, job, self.placed[job])
        ]

    @cached_property
    def on(self) -> list[list[tuple[Job, tuple[float, ...]]]]:
        """The instances on each node, as their jobs and needs."""
        on: list[list[tuple[Job, tuple[float, ...]]]] = [[] for _ in self.cluster.nodes.given]
        for job, nodes in self.placed.items():
            for node, part in zip(nodes, job.ask.of_instance, strict=False):
                on[node].append((job, part.need))
        return on

    @cached_property
    def of_leaf(self) -> defaultdict[Budget | None, list[Job]]:
        """The jobs that hold room."""
        jobs: defaultdict[Budget | None, list[Job]] = defaultdict(list)
        for job in self.placed:
            jobs[job.leaf].append(job)
        return jobs

    @cached_property
    def turns(self) -> dict[Job, tuple[bool, float]]:
        """The jobs whose turn has come, each with its place among them. Equal places may be served in any order."""
        come = {job: at for job, at in self.cluster.turn_at.items() if at is not None and at <= self.now}
        claimed = {
            job: self.now
            for job, start in self.starts.items()
            if start.by == "turn" and not self.is_sure_of_line(job.leaf)
        }
        return {job: (not job.given.expedite, at) for job, at in (claimed | come).items()}

    def is_sure_of_line(self, leaf: Budget | None) -> bool:
        """False if the leaf's first in line has roles that may or may not fit the cluster."""
        return leaf not in self._unsure_leaves

    @cached_property
    def _unsure_leaves(self) -> set[Budget | None]:
        return {job.leaf for job, at in self.cluster.turn_at.items() if at is None}

    @cached_property
    def _deadlines(self) -> Amounts:
        """For each node, the date by which a new job's protection must end, and the one by which its run must."""
        deadlines = np.full((2, len(self.cluster.nodes.given)), math.inf)
        for holder, (date, nodes) in self.dates.items():
            deadlines[int(not holder.preempts), list(nodes)] = date
        return deadlines

    def clear_of_dates(self, job: Job, until: float | None = None) -> Mask:
        """The nodes on which no other job's reservation keeps a job from arriving."""
        mask: Mask = (self._deadlines[0] >= min(until or self.until(job), job.ends)) & (self._deadlines[1] >= job.ends)
        if job in self.dates:
            mask[list(self.dates[job].nodes)] = True
        return mask

    def open_to(self, job: Job, displacing: bool = False) -> bytes:
        """The nodes that a waiting job could start on, as the bytes of a mask.

        One that stops nobody does not get a victim's room by `displacing` the start that it was cleared for.
        """
        windows, until = self.cluster.windows, self.until(job)
        only_idle = displacing and not job.preempts
        key = (
            until,
            job.ends,
            job.given.resumable,
            only_idle,
            bool(windows.bookings) and job.leaf,
            job in self.dates and job,
        )
        if key not in self._open:
            mask = (
                self.cluster.nodes.up
                & self.clear_of_dates(job)
                & windows.clear_of_maintenance(until, job.ends, job.given.resumable)
            )
            mask &= windows.clear_of_bookings(until, job.ends, job.is_under)
            if only_idle:
                mask[[node for other in (*self.victims, *self.moves) for node in other.home]] = False
            self._open[key] = mask.tobytes()
        return self._open[key]
