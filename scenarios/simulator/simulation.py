"""The clock: events in order, and a plan at every epoch."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Iterator
from functools import lru_cache

from gpuplan.models.reading import InputError
from gpuplan.scenarios.simulator.baselines import baseline
from gpuplan.scenarios.simulator.baselines.fitting import fit_parts
from gpuplan.scenarios.simulator.baselines.history import AsItRan
from gpuplan.scenarios.simulator.cluster.outages import Outages, Troubles
from gpuplan.scenarios.simulator.cluster.snapshots import Camera
from gpuplan.scenarios.simulator.cluster.state import Costs, SimulatedCluster
from gpuplan.scenarios.simulator.engine import Planner
from gpuplan.scenarios.simulator.figures.summary import Result, figures, history
from gpuplan.scenarios.simulator.scheduler import Scheduler
from gpuplan.scenarios.simulator.workload.jobs import DAY, HOUR, JobSpec, Part
from gpuplan.scenarios.simulator.workload.settings import ENGINES, HISTORY, Settings
from gpuplan.scenarios.simulator.workload.world import World

# While no job waits and nothing happens, a plan only renews who is charged.
IDLE_PLAN_EVERY = HOUR
PATIENCE = 7 * DAY


class Simulation:
    """One policy on one world. It can be run once."""

    def __init__(self, settings: Settings, world: World) -> None:
        self.settings, self.world = settings, world
        costs = Costs(
            settings.lost_work, settings.move_cost, settings.exit_time, settings.efficiency, settings.roll_back
        )
        self.cluster = SimulatedCluster(world, costs)
        self.meter = self.cluster.meter
        self.camera = Camera(self.cluster, world, show_checkpoints=not settings.hide_checkpoints)
        self.is_history = settings.policy == HISTORY
        """What really happened is bound by no epoch, outage or size of the simulated cluster."""
        self.scheduler = self._scheduler()
        self._workload = world.workload()
        self._outages = Outages(self.cluster, Troubles() if self.is_history else self._troubles())
        self._gone: list[JobSpec] = []  # left since the workload was last told
        self.cluster.on_leave.append(lambda task: self._gone.append(task.spec))
        self._fits = lru_cache(maxsize=4096)(self._fits_empty_cluster)
        self._submitted = 0
        self._work_left = 0.0, math.inf

    def run(self, watch: Callable[[Simulation], None] | None = None) -> Result:
        """Run to the end. `watch` is called before each plan."""
        began = time.process_time()
        for _ in self.epochs():
            if watch:
                watch(self)
        self._close()
        jobs = self._submitted if self.world.jobs is None else self.world.jobs
        found = figures(self.meter, len(self.world.nodes), jobs, time.process_time() - began, self.scheduler.seconds)
        return Result(figures=found, history=history(self.meter))

    def epochs(self) -> Iterator[float]:
        """Yields each epoch's time once the cluster has reached it. The policy acts when the caller comes back."""
        now = 0.0
        while now < self.world.stop:
            self._reach(now)
            if self._over() or self._going_nowhere():
                return
            yield now
            self.meter.plans += 1
            status = self.scheduler.decide()
            self._settle()
            self.meter.planned(now, None if self.is_history else self.cluster.packing(), status)
            now = self._next_epoch(now)
        if self.world.stop < math.inf:
            self._reach(self.world.stop, arrivals_at_end=False)

    def _scheduler(self) -> Scheduler:
        policy = self.settings.policy
        if policy in ENGINES:
            return Planner(self.cluster, self.camera, policy, self.settings.work_limit)
        if not self.is_history:
            return baseline(policy, self.cluster, self.world.typical)
        if not self.world.has_history:
            raise InputError(f"the policy {HISTORY} needs a trace that says when its jobs started; leave it out")
        return AsItRan(self.cluster)

    def _troubles(self) -> Troubles:
        settings = self.settings
        return Troubles(
            seed=settings.seed,
            failures_per_day=settings.failures,
            drains_per_day=settings.drains,
            repair=settings.repair,
            until=self.world.horizon,
            maintenance=self.cluster.calendar.maintenance,
        )

    def _over(self) -> bool:
        return not (self.cluster.running or self.cluster.pending or self._workload.next_at() < math.inf)

    def _going_nowhere(self) -> bool:
        """Jobs that are always preempted before they have saved any work would run for ever."""
        cluster, (since, before) = self.cluster, self._work_left
        if self.world.stop < math.inf or cluster.now < max(since, self.world.horizon) + PATIENCE:
            return False
        left = math.fsum(task.remaining for task in (cluster.running | cluster.pending).values())
        self._work_left = cluster.now, left
        taking_turns = cluster.running and all(task.started_at > since for task in cluster.running.values())
        return bool(taking_turns) and left == before and not self.is_history

    def _next_event(self) -> float:
        cluster = self.cluster
        return min(cluster.next_end(), self._outages.next_at(), cluster.calendar.next_at(), self._workload.next_at())

    def _next_epoch(self, now: float) -> float:
        cluster, period = self.cluster, "events" if self.is_history else self.settings.epoch
        busy = (
            cluster.pending or cluster.draining or any(task.spec is not task.asked for task in cluster.running.values())
        )
        if period != "events" and busy and cluster.running:
            return period * (round(now / period) + 1)
        due = min(self._next_event(), self.scheduler.wake_at())
        if cluster.running and (cluster.pending or self._workload.next_at() < math.inf):
            due = min(due, now + IDLE_PLAN_EVERY)
        if period == "events" or due == math.inf:
            return due
        following = round(now / period) + 1
        return period * (following if busy else max(following, math.ceil(due / period)))

    def _reach(self, until: float, arrivals_at_end: bool = True) -> None:
        cluster = self.cluster
        while (at := self._next_event()) <= until:
            self._elapse(at)
            if cluster.next_end() == at:
                cluster.finish_next()
            elif self._outages.next_at() == at:
                self._outages.strike()
            elif cluster.calendar.next_at() == at:
                self._turn_page()
            elif at < until or arrivals_at_end:
                self._submit(self._workload.pop())
            else:
                break
            self._settle()
            if self._over():
                return
        self._elapse(until)

    def _elapse(self, until: float) -> None:
        self.meter.elapse(self.cluster.now, until)
        self.cluster.now = until

    def _turn_page(self) -> None:
        self.cluster.calendar.turn_page()
        self.cluster.teams.apply_boosts(self.camera.moment(self.cluster.now))
        self.meter.shares.follow_boosts()

    def _settle(self) -> None:
        self._outages.collect()
        while self._gone:
            self._workload.left(self._gone.pop(), self.cluster.now)

    def _submit(self, spec: JobSpec) -> None:
        self._submitted += 1
        if self.is_history or (self._can_ever_run(spec.least) and self.scheduler.admits(spec.least)):
            self.cluster.submit(spec)
        else:
            self.meter.refused(spec)
            self._gone.append(spec)

    def _can_ever_run(self, spec: JobSpec) -> bool:
        within_cap = spec.team is None or spec.gpus <= self.cluster.teams.max_gpus[spec.team]
        return within_cap and self._fits(spec.parts, spec.within)

    def _fits_empty_cluster(self, parts: tuple[Part, ...], within: str | None) -> bool:
        hardware = self.cluster.hardware
        return fit_parts(hardware, parts, hardware.room, within) is not None

    def _close(self) -> None:
        """Drains that have not ended count as they stand."""
        cluster = self.cluster
        for since in cluster.draining.values():
            self.meter.drained(since, cluster.now)
        self.meter.close(list(cluster.pending.values()), list(cluster.running.values()), cluster.now)
