"""The soonest that each running job can give up its room, if it does not end early."""

from __future__ import annotations

from collections import defaultdict

from gpuplan.models.schema import Job, Snapshot
from gpuplan.planner.forecast.clock import NEVER, Clock
from gpuplan.planner.forecast.runs import protected_until


class Departures:
    """Each time errs on the early side: it is enough that some rule could stop or move the job by then."""

    def __init__(self, snapshot: Snapshot, clock: Clock) -> None:
        self._snapshot, self._clock = snapshot, clock
        self._down = {node.id for node in snapshot.nodes if node.state == "down"}
        self._claimed_from: dict[str, float] = defaultdict(lambda: NEVER)
        """When a drain, a window or a booking first asks for each node."""
        for node in snapshot.nodes:
            starts = [clock.seconds(window.start) for window in node.maintenance if window.end > snapshot.now]
            self._claimed_from[node.id] = 0.0 if node.state == "draining" else min(starts, default=NEVER)
        for booking in snapshot.bookings:
            for name in booking.nodes if booking.end > snapshot.now else ():
                self._claimed_from[name] = min(self._claimed_from[name], clock.seconds(booking.start))
        self._anyone_preempts = any(map(self._may_preempt, snapshot.jobs))

    def of(self, job: Job) -> float:
        """Seconds from now. A job with no time limit is taken to go as soon as it could be stopped."""
        assert job.run
        if job.exiting(self._snapshot.now) or self._broken(job):
            return 0.0
        policy = self._snapshot.policy
        unprotected = max(0.0, protected_until(job, policy, self._clock))
        own_end = self._clock.seconds(job.run.started_at) + (job.time_limit or NEVER)
        if job.elastic:
            stop = 0.0  # Any of its instances could be among those beyond its minimum.
        elif job.migratable and job.resumable:
            stop = 0.0 if policy.migrate_protected else unprotected
        elif self._anyone_preempts or job.time_limit is None:
            stop = unprotected
        else:
            stop = max(unprotected, self._first_claim(job))
        return min(own_end, max(stop, self._notice_ends(job)))

    def _broken(self, job: Job) -> bool:
        assert job.run
        return len(job.run.nodes) < job.instance_count or not self._down.isdisjoint(job.run.nodes)

    def _first_claim(self, job: Job) -> float:
        assert job.run
        return min((self._claimed_from[node] for node in job.run.nodes), default=NEVER)

    def _may_preempt(self, job: Job) -> bool:
        """Whether the job waits or may come to, and others may then be stopped for it."""
        if not (self._snapshot.policy.reclaim and job.preempts):
            return False
        if not (job.expedite or job.reservation or (job.budget and job.min_runtime)):
            return False
        return job.run is None or self._broken(job) or self._first_claim(job) < NEVER

    def _notice_ends(self, job: Job) -> float:
        assert job.run
        policy, warned = self._snapshot.policy, job.run.notified_at
        notice = min(job.notice, policy.max_notice)
        if warned and policy.warning_stands(warned, self._snapshot.now):
            return min(0.0, self._clock.seconds(warned)) + notice
        return notice
