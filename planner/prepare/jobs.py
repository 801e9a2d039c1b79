"""Each job's class, protection and caps, and what may be done with it if it runs."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from operator import attrgetter, itemgetter

from gpuplan.models import schema
from gpuplan.models.problem.budgets import Cap, PlannedBudget
from gpuplan.models.problem.calendar import GRACE
from gpuplan.models.problem.checkpoints import saves_of
from gpuplan.models.problem.jobs import DEBUG_JOB_GPUS, DEBUG_SECONDS, PlannedJob, Shape, Tier
from gpuplan.models.problem.topology import Nodes, Topology
from gpuplan.planner.prepare.requests import Requests
from gpuplan.planner.prepare.shapes import ShapeReader

# This module's loop runs for every job, so it reads a record's fields from its `vars`, several in one call.
_USUAL = itemgetter("id", "budget", "priority", "min_runtime", "time_limit", "preempts", "run")
_RARE = itemgetter("limits", "notice", "expedite", "reservation", "not_before", "replace_lost")
_RUN = itemgetter("started_at", "protected_until", "stopping", "nodes")
_SPARE, _OVER_BUDGET, _FUNDED = Tier


def by_age(snapshot: schema.Snapshot) -> list[schema.Job]:
    """The oldest first, and then by id."""
    now = snapshot.now
    return sorted(sorted(snapshot.jobs, key=attrgetter("id")), key=lambda spec: spec.submitted_at or now)


def fund(job: PlannedJob, now: float) -> None:
    """Make a waiting job funded, so that its start is protected."""
    job.tier, job.until = Tier.FUNDED, _after(now, job.min_runtime)


def _after(moment: float, seconds: float) -> float:
    """To the microsecond, as the times of a plan are."""
    later = moment + seconds
    return later if later.is_integer() else round(later, 6)


class JobReader:
    """Turns the snapshot's jobs into the problem's."""

    def __init__(
        self, snapshot: schema.Snapshot, topology: Topology, budgets: Sequence[PlannedBudget], shapes: ShapeReader
    ) -> None:
        self._snapshot, self._topology, self._shapes = snapshot, topology, shapes
        policy, now = snapshot.policy, snapshot.now.timestamp()
        self._now, self._from_now = now, cache(lambda seconds: _after(now, seconds))
        self._longest, self._reclaim, self._by_user = policy.max_min_runtime, policy.reclaim, policy.fair_between_users
        self._leaves: dict[str | None, PlannedBudget] = {budget.id: budget for budget in budgets if not budget.children}
        self._limits = {limit.id: _caps_of(limit) for limit in snapshot.limits}
        self._node_index = topology.index.__getitem__
        self._all_up = topology.up is topology.everywhere
        self.special: list[PlannedJob] = []
        """The jobs that use a rare field, name no leaf, or ask for too long a protection. Later steps look at these."""

    def read_all(self, specs: Sequence[schema.Job], requests: Requests) -> list[PlannedJob]:
        """`requests` are those of `specs`."""
        shapes = [self._shapes.shape(sample) for sample in requests.samples]
        return list(map(self._read, range(len(specs)), specs, map(shapes.__getitem__, requests.numbers)))

    def _read(self, index: int, spec: schema.Job, shape: Shape) -> PlannedJob:
        stated = vars(spec)
        name, budget, priority, asked, time_limit, preempts, run = _USUAL(stated)
        leaf = self._leaves.get(budget)
        special = leaf is None or asked > self._longest or shape.elastic or any(_RARE(stated))
        min_runtime = self._longest if asked > self._longest else asked
        if time_limit and time_limit < min_runtime:
            min_runtime = time_limit
        if special and spec.expedite:
            tier = _FUNDED
        elif leaf is None or not min_runtime:
            tier = _SPARE
        else:
            tier = _FUNDED if leaf.solvent else _OVER_BUDGET

        job = PlannedJob(index, spec, name, leaf, shape, shape.gpus, priority, min_runtime, tier, self._now)
        job.preempts = preempts and self._reclaim
        if tier and min_runtime <= DEBUG_SECONDS and shape.gpus <= DEBUG_JOB_GPUS:
            job.debug = not spec.restarts
        if shape.elastic and run is None:
            job.whole, job.shape = shape, self._shapes.least(shape)
            job.gpus = job.shape.gpus
        if self._by_user and leaf:
            job.user = spec.user
        if special or (leaf and leaf.caps):
            job.caps = self.caps(job)
        if run is None:
            self._read_wait(job, time_limit)
        else:
            self._read_run(job, run, time_limit)
        if special:
            self._read_rare_fields(job)
            self.special.append(job)
        return job

    def settle(self, job: PlannedJob, shape: Shape, home: Nodes, broken: bool = False) -> None:
        """Read a running job, or a piece of one, again as if it had this shape and lay on these nodes."""
        job.shape, job.gpus, job.home, job.broken = shape, shape.gpus, home, broken
        job.reclaimable = job.movable = job.draining = job.warned = False
        job.caps, job.notice_left = self.caps(job), 0.0
        self._read_state(job)
        self._read_rare_fields(job)

    def caps(self, job: PlannedJob) -> tuple[tuple[Cap, int], ...]:
        """Those of its budgets and its limits, each with how much the job counts against it."""
        caps = job.budget.caps if job.budget else ()
        if limits := job.spec.limits:
            caps += tuple(cap for name in sorted(set(limits)) for cap in self._limits.get(name, ()))
        amounts = ((cap, int(not job.extra) if cap.counts_jobs else job.gpus) for cap in caps)
        return tuple([(cap, amount) for cap, amount in amounts if amount])

    def _read_wait(self, job: PlannedJob, time_limit: float | None) -> None:
        job.possible = self._shapes.possible(job.shape)
        for cap, amount in job.caps:
            if amount > cap.most and not cap.counts_jobs:
                job.possible = False
        if time_limit:
            job.ends = self._from_now(time_limit)
        if job.tier is _FUNDED:
            job.until = self._from_now(job.min_runtime)

    def _read_run(self, job: PlannedJob, run: schema.Run, time_limit: float | None) -> None:
        started_at, protected_until, stopping, nodes = _RUN(vars(run))
        if protected_until:
            job.until = protected_until.timestamp()
        else:
            job.until = _after(started_at.timestamp(), job.min_runtime if job.tier else 0)
        if time_limit:
            job.ends = _after(started_at.timestamp(), time_limit)
        job.running, job.protected = True, job.until > self._now
        job.stopping = stopping or job.ends <= self._now
        job.saves = saves_of(job.spec, self._snapshot.policy)
        job.home = tuple(map(self._node_index, nodes))
        job.broken = len(nodes) < job.shape.instances
        self._read_state(job)

    def _read_state(self, job: PlannedJob) -> None:
        if not (self._all_up or self._topology.up.holds(job.home)):
            states = {self._topology.nodes[node].state for node in job.home}
            job.draining = "draining" in states
            job.broken |= "down" in states and job.whole is None
        if job.stopping or job.broken:
            job.must_leave = True
        else:
            job.must_leave = job.draining and not job.protected
            job.reclaimable = self._reclaim and not job.protected and not job.draining
            job.movable = job.spec.migratable and self._may_move(job)

    def _may_move(self, job: PlannedJob) -> bool:
        """For a migratable job. One whose instances do not divide into its segments could not be placed again."""
        if not job.spec.resumable or (job.protected and not self._snapshot.policy.migrate_protected):
            return False
        return not any(role.instances % role.segment for role in job.shape.roles)

    def _read_rare_fields(self, job: PlannedJob) -> None:
        spec, run, policy, now = job.spec, job.spec.run, self._snapshot.policy, self._now
        if spec.notice:
            # A later plan must warn it, and one with a claim may by then have waited for its victims to exit.
            job.stoppable_at = _after(now, min(spec.notice, policy.max_notice) + (GRACE if job.tier else 1))
        if run is None:
            job.ready = spec.not_before is None or spec.not_before.timestamp() <= now
        elif spec.notice and not (job.stopping or job.broken):
            job.warned = policy.warning_stands(run.notified_at, self._snapshot.now)
            since = run.notified_at.timestamp() if job.warned and run.notified_at else now
            job.notice_left = max(0.0, since + min(spec.notice, policy.max_notice) - now)


def _caps_of(limit: schema.Limit) -> list[Cap]:
    stated = ((limit.max_gpus, False), (limit.max_jobs, True))
    return [Cap(limit.id, most, of_limit=True, counts_jobs=jobs) for most, jobs in stated if most is not None]
