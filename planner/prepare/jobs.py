"""Each job's class, protection and caps, and what may be done with it if it runs."""

from __future__ import annotations

from collections.abc import Sequence

from gpuplan.models import schema
from gpuplan.models.problem.budgets import Budget, Cap
from gpuplan.models.problem.jobs import DEBUG_JOB_GPUS, DEBUG_SECONDS, Job, Tier
from gpuplan.models.problem.topology import Topology
from gpuplan.planner.prepare.shapes import ShapeReader


def fund(job: Job, now: float) -> None:
    """Make a waiting job funded, so that its start is protected."""
    job.tier, job.until = Tier.FUNDED, round(now + job.min_runtime, 6)


class JobReader:
    """Turns the snapshot's jobs into the problem's."""

    def __init__(
        self, snapshot: schema.Snapshot, topology: Topology, budgets: Sequence[Budget], shapes: ShapeReader
    ) -> None:
        self._snapshot, self._topology, self._shapes = snapshot, topology, shapes
        self._now, self._policy = snapshot.now.timestamp(), snapshot.policy
        self._leaves: dict[str | None, Budget] = {budget.id: budget for budget in budgets if not budget.children}
        self._limits = {limit.id: _caps_of(limit) for limit in snapshot.limits}
        self._all_up = topology.up.count == len(topology.nodes)

    def read_all(self) -> list[Job]:
        """By age, then id."""
        now = self._snapshot.now
        specs = sorted(self._snapshot.jobs, key=lambda spec: (spec.submitted_at or now, spec.id))
        return [self._read(index, spec) for index, spec in enumerate(specs)]

    def _read(self, index: int, spec: schema.Job) -> Job:
        policy, now, leaf, shape = self._policy, self._now, self._leaves.get(spec.budget), self._shapes.shape(spec)
        min_runtime = min(spec.min_runtime, policy.max_min_runtime, spec.time_limit or spec.min_runtime)
        if spec.expedite:
            tier = Tier.FUNDED
        elif leaf is None or not min_runtime:
            tier = Tier.SPARE
        else:
            tier = Tier.FUNDED if leaf.solvent else Tier.OVER_BUDGET
        job = Job(index, spec, spec.id, leaf, shape, shape.gpus, spec.priority, min_runtime, tier, now)
        job.preempts = spec.preempts and policy.reclaim
        job.debug = min_runtime <= DEBUG_SECONDS and shape.gpus <= DEBUG_JOB_GPUS and bool(tier) and not spec.restarts
        if policy.fair_between_users and leaf:
            job.user = spec.user
        if spec.limits or (leaf and leaf.caps):
            job.caps = self._caps(job)
        if spec.run:
            self._read_run(job, spec.run)
        else:
            self._read_wait(job)
        return job

    def _caps(self, job: Job) -> tuple[tuple[Cap, int], ...]:
        caps = [*(job.budget.caps if job.budget else ())]
        caps += [cap for name in sorted(set(job.spec.limits)) for cap in self._limits.get(name, ())]
        return tuple((cap, 1 if cap.counts_jobs else job.gpus) for cap in caps if cap.counts_jobs or job.gpus)

    def _read_wait(self, job: Job) -> None:
        spec, now = job.spec, self._now
        job.possible = self._shapes.possible(job.shape)
        if job.caps and any(amount > cap.most and not cap.counts_jobs for cap, amount in job.caps):
            job.possible = False
        job.ready = spec.not_before is None or spec.not_before.timestamp() <= now
        if spec.time_limit:
            job.ends = round(now + spec.time_limit, 6)
        if job.tier is Tier.FUNDED:
            fund(job, now)

    def _read_run(self, job: Job, run: schema.Run) -> None:
        spec, policy, now, started = job.spec, self._policy, self._now, run.started_at.timestamp()
        if run.protected_until:
            job.until = run.protected_until.timestamp()
        else:
            job.until = round(started + job.min_runtime, 6) if job.budget or spec.expedite else started
        if spec.time_limit:
            job.ends = round(started + spec.time_limit, 6)
        job.running, job.protected = True, job.until > now
        job.stopping = run.stopping or job.ends <= now
        job.home = tuple(map(self._topology.index.__getitem__, run.nodes))
        job.broken = len(job.home) < job.shape.instances
        if not (self._all_up or self._topology.up.holds(job.home)):
            states = {self._topology.nodes[node].state for node in job.home}
            job.broken, job.draining = job.broken or "down" in states, "draining" in states
        job.must_leave = job.stopping or job.broken or (job.draining and not job.protected)
        if job.stopping or job.broken:
            return
        job.reclaimable = policy.reclaim and not job.protected and not job.draining
        if spec.migratable and spec.resumable and (policy.migrate_protected or not job.protected):
            job.movable = not any(role.instances % role.segment for role in job.shape.roles)
        if spec.notice:
            job.warned = policy.warning_stands(run.notified_at, self._snapshot.now)
            since = run.notified_at.timestamp() if job.warned and run.notified_at else now
            job.notice_left = max(0.0, since + min(spec.notice, policy.max_notice) - now)


def _caps_of(limit: schema.Limit) -> list[Cap]:
    stated = ((limit.max_gpus, False), (limit.max_jobs, True))
    return [Cap(limit.id, most, of_limit=True, counts_jobs=jobs) for most, jobs in stated if most is not None]
