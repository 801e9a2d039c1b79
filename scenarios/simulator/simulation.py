"""The clock: events in order, and a plan at every epoch."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Iterator

from gpuplan.scenarios.baselines import baseline
from gpuplan.scenarios.baselines.placement import best_fit
from gpuplan.scenarios.simulator.cluster import Cluster, Costs
from gpuplan.scenarios.simulator.engine import Planner
from gpuplan.scenarios.simulator.figures import Result, figures, history
from gpuplan.scenarios.simulator.ledger import Ledger
from gpuplan.scenarios.simulator.meter import Meter
from gpuplan.scenarios.simulator.outages import Outages
from gpuplan.scenarios.simulator.settings import ENGINES, Settings
from gpuplan.scenarios.simulator.snapshots import Camera
from gpuplan.scenarios.simulator.teams import Teams
from gpuplan.scenarios.simulator.workload import DAY, HOUR, JobSpec
from gpuplan.scenarios.simulator.world import World

# While no job waits and nothing happens, a plan only renews who is charged.
IDLE_PLAN_EVERY = HOUR
PATIENCE = 7 * DAY


class Simulation:
    """One policy on one world. It can be run once."""

    def __init__(self, settings: Settings, world: World) -> None:
        self.settings, self.world = settings, world
        teams = Teams(world.budgets)
        self.meter = Meter(teams, world.begin, world.end)
        costs = Costs(settings.lost_work, settings.move_cost)
        self.cluster = Cluster(world.nodes, teams, Ledger(world.policy.lookback), self.meter, costs)
        self.camera = Camera(self.cluster, world.origin, world.policy)
        self.scheduler = (
            Planner(self.cluster, self.camera, settings.policy, settings.work_limit)
            if settings.policy in ENGINES
            else baseline(settings.policy, self.cluster, world.typical)
        )
        self._workload = world.workload()
        self._outages = Outages(
            self.cluster, settings.seed, settings.failures, settings.drains, settings.repair, world.horizon
        )
        self._possible: dict[tuple[object, ...], bool] = {}
        self._submitted = 0
        self._work_left = 0.0, math.inf

    def run(self, watch: Callable[[Simulation], None] | None = None) -> Result:
        """`watch` is called before each plan."""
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
            status = self.scheduler.decide()
            self._settle()
            self.meter.planned(now, self.cluster.packing(), status)
            now = self._next_epoch(now)
        if self.world.stop < math.inf:
            self._reach(self.world.stop, arrivals_at_end=False)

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
        return bool(taking_turns) and left == before

    def _next_event(self) -> float:
        return min(self.cluster.next_end(), self._outages.next_at(), self._workload.next_at())

    def _next_epoch(self, now: float) -> float:
        cluster, period = self.cluster, self.settings.epoch
        due = min(self._next_event(), self.scheduler.wake_at())
        if cluster.running and (cluster.pending or self._workload.next_at() < math.inf):
            due = min(due, now + IDLE_PLAN_EVERY)
        if period == "events" or due == math.inf:
            return due
        following = round(now / period) + 1
        return period * (following if cluster.pending or cluster.draining else max(following, math.ceil(due / period)))

    def _reach(self, until: float, arrivals_at_end: bool = True) -> None:
        cluster = self.cluster
        while (at := self._next_event()) <= until:
            self._elapse(at)
            if cluster.next_end() == at:
                cluster.finish_next()
            elif self._outages.next_at() == at:
                self._outages.strike()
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

    def _settle(self) -> None:
        self._outages.collect()
        while self.cluster.gone:
            self._workload.left(self.cluster.gone.pop(), self.cluster.now)

    def _submit(self, spec: JobSpec) -> None:
        self._submitted += 1
        if self._can_ever_run(spec) and self.scheduler.admits(spec):
            self.cluster.submit(spec)
        else:
            self.meter.count("refused", self.cluster.now)
            self.cluster.gone.append(spec)

    def _can_ever_run(self, spec: JobSpec) -> bool:
        key = spec.instances, spec.gpus_per_instance, spec.segment, spec.gpu_types
        if key not in self._possible:
            self._possible[key] = best_fit(self.cluster, spec, self.cluster.size) is not None
        return self._possible[key] and (spec.team is None or spec.gpus <= self.cluster.teams.max_gpus[spec.team])

    def _close(self) -> None:
        """Waits and drains that have not ended count as they stand, so that starving a job hides nothing."""
        now = self.cluster.now
        for task in self.cluster.pending.values():
            if not task.restarts:
                self.meter.count("unstarted", now)
                self.meter.waited(task, now)
        for since in self.cluster.draining.values():
            self.meter.drained(since, now)
        self.meter.sample(min(now, self.meter.end))
