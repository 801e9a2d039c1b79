"""The verifier's reading of a snapshot: the jobs, with their classes, protection, shares and turns."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gpuplan.models import schema
from gpuplan.planner.verify.budgets import Budget, read_budgets
from gpuplan.planner.verify.nodes import Ask, Mask, Nodes
from gpuplan.planner.verify.windows import Windows

Cap = tuple[str, str, int]
"""Its kind, its owner's id, and how much it allows."""


@dataclass(slots=True, eq=False)
class Job:
    given: schema.Job
    id: str
    number: int
    leaf: Budget | None
    ask: Ask
    gpus: int
    min_runtime: float
    spare: bool
    funded: bool
    """By its budget, an operator's order or, if it runs, a booking. A date can fund a waiting job too."""
    caps: tuple[tuple[Cap, int], ...]
    preempts: bool
    ready: bool = True
    home: tuple[int, ...] = ()
    """Empty unless it runs."""
    until: float = -math.inf
    """The end of a run's protection."""
    ends: float = math.inf
    protected: bool = False
    stopping: bool = False
    broken: bool = False
    draining: bool = False

    @property
    def debug(self) -> bool:
        return not self.spare and self.min_runtime <= 900 and self.gpus <= 8 and not self.given.restarts

    @property
    def may_stay(self) -> bool:
        return bool(self.home) and not (self.stopping or self.broken or (self.draining and not self.protected))

    def is_under(self, budget: str) -> bool:
        return self.leaf is not None and any(above.id == budget for above in self.leaf.upwards())


class Cluster:
    """Nothing here depends on a plan."""

    def __init__(self, snapshot: schema.Snapshot) -> None:
        self.snapshot, self.policy, self.now = snapshot, snapshot.policy, snapshot.now.timestamp()
        self.nodes = Nodes(snapshot)
        self.windows = Windows(snapshot, self.nodes)
        self.budgets = read_budgets(snapshot)
        self._leaves: dict[str | None, Budget] = {budget.id: budget for budget in self.budgets if not budget.children}
        self._limits = {limit.id: limit for limit in snapshot.limits}
        self._fits_empty: dict[Hashable, bool | None] = {}
        self._share_totals: dict[Hashable, float] = {}
        self.jobs = [self._job(number, given) for number, given in enumerate(snapshot.jobs)]
        self.by_id = {job.id: job for job in self.jobs}
        self.running = [job for job in self.jobs if job.home]
        self.waiting = [job for job in self.jobs if not job.home]

    def _job(self, number: int, given: schema.Job) -> Job:
        policy, leaf, gpus = self.policy, self._leaves.get(given.budget), given.gpus
        min_runtime = min(given.min_runtime, policy.max_min_runtime, given.time_limit or math.inf)
        spare = not given.expedite and not (leaf and min_runtime)
        funded = given.expedite or (not spare and leaf is not None and leaf.solvent)
        caps = self._caps(given, leaf) if given.limits or (leaf and leaf.caps) else ()
        job = Job(
            given,
            given.id,
            number,
            leaf,
            self.nodes.ask(given),
            gpus,
            min_runtime,
            spare,
            funded,
            caps,
            given.preempts and policy.reclaim,
        )
        if given.run:
            self._read_run(job, given.run)
        else:
            job.ready = given.not_before is None or given.not_before <= self.snapshot.now
            job.ends = round(self.now + given.time_limit, 6) if given.time_limit else math.inf
        return job

    def _caps(self, given: schema.Job, leaf: Budget | None) -> tuple[tuple[Cap, int], ...]:
        caps = [(cap, given.gpus) for cap in leaf.caps] if leaf else []
        for limit in filter(None, map(self._limits.get, set(given.limits))):
            caps += [(("limit", limit.id, limit.max_gpus), given.gpus)] if limit.max_gpus is not None else []
            caps += [(("max_jobs", limit.id, limit.max_jobs), 1)] if limit.max_jobs is not None else []
        return tuple(pair for pair in caps if pair[1])

    def _read_run(self, job: Job, run: schema.Run) -> None:
        given, started = job.given, run.started_at.timestamp()
        job.home = tuple(map(self.nodes.index.__getitem__, run.nodes))
        earned = job.min_runtime if job.leaf or given.expedite else 0
        job.until = run.protected_until.timestamp() if run.protected_until else round(started + earned, 6)
        job.ends = round(started + given.time_limit, 6) if given.time_limit else math.inf
        job.protected, job.stopping = job.until > self.now, run.stopping or job.ends <= self.now
        states = set(map(self.nodes.states.__getitem__, job.home))
        job.broken, job.draining = "down" in states or len(job.home) < len(job.ask.of_instance), "draining" in states
        if self.windows.begun and self.on_its_booking(job, job.home):
            job.spare, job.funded = False, True

    def on_its_booking(self, job: Job, nodes: Iterable[int]) -> bool:
        """Whether all these nodes are booked now for one budget above the job."""
        return any(job.is_under(budget) and mask[list(nodes)].all() for budget, mask in self.windows.begun.items())

    def fits_empty(self, job: Job, only_up: bool) -> bool | None:
        """Whether it would fit all the nodes, or the `up` ones, if they were empty."""
        key = job.ask, only_up and not self._all_up
        if key not in self._fits_empty:
            self._fits_empty[key] = self.nodes.fits(
                job.ask, self.nodes.has, self.nodes.up if key[1] else self.nodes.listed
            )
        return self._fits_empty[key]

    @cached_property
    def _all_up(self) -> bool:
        return bool(self.nodes.up.all())

    def share_total(self, ask: Ask) -> float:
        """How much there is of what a job's share is a share of."""
        key = ask.share_nodes, ask.measure
        if key not in self._share_totals:
            mask: Mask = np.frombuffer(ask.share_nodes, dtype=bool)
            self._share_totals[key] = float(self.nodes.has[ask.measure][mask].sum())
        return self._share_totals[key]

    def assured(self, job: Job) -> float:
        """Assurance times share, or -1 for a job that takes no part in the rule."""
        if job.spare or job.leaf is None or not job.leaf.assurance or not job.ask.amount:
            return -1
        return job.leaf.assurance * job.leaf.fraction * self.share_total(job.ask) + 1e-9

    def place_in_line(self, job: Job) -> tuple[object, ...]:
        """Within a leaf, the lower is ahead."""
        own = -job.given.priority, job.given.submitted_at or self.snapshot.now, job.id
        return (self._user_places[job.leaf, job.given.user], *own) if self.policy.fair_between_users else own

    @cached_property
    def _user_places(self) -> dict[Hashable, tuple[object, ...]]:
        """By the hours that a user has used and would use over the horizon, then by their oldest job."""
        jobs: defaultdict[tuple[Budget | None, str | None], list[Job]] = defaultdict(list)
        for job in self.jobs:
            jobs[job.leaf, job.given.user].append(job)
        places: dict[Hashable, tuple[object, ...]] = {}
        for (leaf, user), theirs in jobs.items():
            used = leaf.given.used_by_user.get(user, 0.0) if leaf and user else 0.0
            hours = used + self.policy.weights.horizon_hours * sum(job.gpus for job in theirs if job.may_stay)
            places[leaf, user] = hours, min((job.given.submitted_at or self.snapshot.now, job.id) for job in theirs)
        return places

    @cached_property
    def within_share(self) -> set[Job]:
        """The running jobs that are: protected ones first, then in order, each counting those before it that are."""
        by_leaf: defaultdict[Budget | None, list[Job]] = defaultdict(list)
        for job in self.running:
            if job.may_stay and job.ask.amount <= self.assured(job):
                by_leaf[job.leaf].append(job)
        within: set[Job] = set()
        for jobs in by_leaf.values():
            jobs.sort(key=lambda job: (not job.protected, self.place_in_line(job)))
            within.update(self.first_within_share([], [(job, job.home) for job in jobs]))
        return within

    def first_within_share(
        self, counted: list[tuple[Job, tuple[int, ...]]], candidates: list[tuple[Job, tuple[int, ...]]]
    ) -> list[Job]:
        """Those of one leaf's candidates, in order, that are within their share beside the counted jobs."""
        shares = {(job.ask.share_nodes, job.ask.measure) for job, _ in candidates}
        held = {share: sum(taken_of(*share, *pair) for pair in counted) for share in shares}
        within = []
        for job, nodes in candidates:
            if held[job.ask.share_nodes, job.ask.measure] + job.ask.amount <= self.assured(job):
                within.append(job)
                for share in shares:
                    held[share] += taken_of(*share, job, nodes)
        return within

    @cached_property
    def turn_at(self) -> dict[Job, float | None]:
        """For each leaf's first in line and each expedited job. None where it is not sure that the job is first."""
        held: Counter[Cap] = Counter()
        for job in self.running:
            held.update(dict(job.caps) if job.caps and job.may_stay else ())
        first: dict[Budget | None, tuple[tuple[object, ...], Job]] = {}
        for job in self.waiting:
            if job.leaf and not job.spare and job.ready:
                place = self.place_in_line(job)
                is_ahead = job.leaf not in first or place < first[job.leaf][0]
                within_caps = all(held[cap] + amount <= cap[2] for cap, amount in job.caps)
                if is_ahead and within_caps and self.fits_empty(job, True) is not False:
                    first[job.leaf] = place, job
        since = {job: self._queued_at(job) for _, job in first.values()}
        for other in self.running:
            if other.leaf in first and not (other.spare or other.stopping) and other.given.run:
                place, job = first[other.leaf]
                if self.place_in_line(other) < place:
                    since[job] = max(since[job], other.given.run.started_at.timestamp())
        turns = {
            job: round(start + self._patience(job), 6) if self.fits_empty(job, True) else None
            for job, start in since.items()
        }
        expedited = (job for job in self.waiting if job.given.expedite and job.ready)
        return turns | {job: min(self.now, self._queued_at(job)) for job in expedited}

    def _queued_at(self, job: Job) -> float:
        given = job.given
        return (given.queued_at or (not given.restarts and given.submitted_at) or self.snapshot.now).timestamp()

    def _patience(self, job: Job) -> float:
        share = job.leaf.fraction * self.share_total(job.ask) if job.leaf else 0
        asked = job.ask.amount * job.min_runtime
        earned = asked / share if share else math.inf if asked else 0
        return max(self.policy.patience, min(earned, self.policy.lookback))


def taken_of(share_nodes: bytes, measure: int, job: Job, nodes: Iterable[int]) -> float:
    """How much of a resource a job that lies on these nodes takes among a share's."""
    return sum(
        [part.need[measure] for node, part in zip(nodes, job.ask.of_instance, strict=False) if share_nodes[node]]
    )
