"""The real planner, in charge of a simulated cluster."""

from __future__ import annotations

import math
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import datetime
from functools import partial

from gpuplan.models.schema import Migrate, Plan, Resize, Snapshot, Start
from gpuplan.planner.carry.handover import Arrival, Handover, unblocked
from gpuplan.scenarios.simulator.cluster.snapshots import Camera
from gpuplan.scenarios.simulator.cluster.state import SimulatedCluster
from gpuplan.scenarios.simulator.scheduler import Scheduler

_TICK = 1e-6
"""A snapshot's times are no finer."""


class PlanFailed(RuntimeError):
    """The planner raised, as it does when a plan breaks a rule. `snapshot` shows it again."""

    def __init__(self, message: str, snapshot: Snapshot) -> None:
        super().__init__(message, snapshot)
        self.message, self.snapshot = message, snapshot

    def __str__(self) -> str:
        return self.message


class Planner(Scheduler):
    """Carries out each plan as an adapter does: victims get their notice, and a start waits for them to exit."""

    def __init__(self, cluster: SimulatedCluster, camera: Camera, engine: str, work_limit: float) -> None:
        from gpuplan.planner import epoch

        super().__init__(cluster)
        self._camera, self._engine = camera, engine
        self._solve = partial(epoch.plan, engine=engine, time_limit=None, work_limit=work_limit)
        self._index = {node.id: index for index, node in enumerate(cluster.nodes)}
        self._last_plan: Plan | None = None
        self._planned_at = -math.inf
        self._arrivals: list[Arrival] = []
        """The last plan's starts, moves and resizes that wait only for jobs to exit."""
        self._arrived: set[str] = set()
        self._dates_given: dict[str, datetime] = {}
        cluster.on_end.append(self._arrive)
        epoch.preload(engine)

    def decide(self) -> str:
        plan = self._last_plan = self._plan(self._camera.take())
        handover = Handover(plan)
        self._keep_promises(plan, handover)
        self._warn(plan, handover)
        self._carry_out(plan, handover)
        return plan.solver.status

    def wake_at(self) -> float:
        return min((date for date in self._dates() if date > self.cluster.now + _TICK), default=math.inf)

    def _dates(self) -> Iterator[float]:
        """The moments at which the rules change their answer: protections, promises, turns and notices."""
        cluster, camera = self.cluster, self._camera
        waits = self._last_plan.wait if self._last_plan else []
        promised = [camera.seconds(wait.reservation.start_by) for wait in waits if wait.reservation]
        yield from promised
        yield from (camera.seconds(wait.turn_at) for wait in waits if wait.turn_at)
        needed = cluster.draining or (cluster.pending and camera.policy.reclaim)
        for task in cluster.running.values():
            if needed:
                yield task.protected_until
            if notice := min(task.spec.notice, camera.policy.max_notice):
                deadlines = [*promised, cluster.calendar.next_closing(cluster.now + notice)]
                yield from (deadline - notice for deadline in deadlines)
                if needed:
                    yield task.protected_until - notice
                if task.notified_at is not None:
                    yield task.notified_at + notice

    def _plan(self, snapshot: Snapshot) -> Plan:
        began = time.process_time()
        try:
            plan = self._solve(snapshot)
        except Exception as error:
            raise PlanFailed(f"{self._engine} failed at {snapshot.now:%Y-%m-%d %H:%M:%S}: {error}", snapshot) from error
        self.seconds += time.process_time() - began
        return plan

    def _keep_promises(self, plan: Plan, handover: Handover) -> None:
        """A promise is broken if it slips or is withdrawn, or if the first plan after its date does not act on it."""
        cluster, dates = self.cluster, {}
        for wait in plan.wait:
            old, new = self._dates_given.get(wait.job), wait.reservation
            if old and (new is None or new.start_by > old or old <= plan.now):
                cluster.meter.count("promises_broken", cluster.now)
            if new:
                dates[wait.job] = new.start_by
            cluster.pending[wait.job].reserve(new)
        for start in plan.start:
            if (date := self._dates_given.get(start.job)) and start.job in handover.put_off:
                dates[start.job] = date
            elif date:
                on_time = self._camera.seconds(date) > self._planned_at
                cluster.meter.count("promises_kept" if on_time else "promises_broken", cluster.now)
            task = cluster.pending[start.job]
            task.reserve(handover.claim(start, task.reservation))
        self._planned_at, self._dates_given = cluster.now, dates

    def _warn(self, plan: Plan, handover: Handover) -> None:
        camera = self._camera
        for name in handover.warnings:
            task = self.cluster.running[name]
            warned_at = None if task.notified_at is None else camera.moment(task.notified_at)
            if not camera.policy.warning_stands(warned_at, plan.now):
                self.cluster.warn(task)

    def _carry_out(self, plan: Plan, handover: Handover) -> None:
        cluster = self.cluster
        for victim in plan.preempt:
            if victim.job not in handover.put_off:
                cluster.running[victim.job].reserve(victim.reservation)
                cluster.stop(cluster.running[victim.job])
        self._arrivals = [each for each in handover.arrivals if each.job not in handover.put_off]
        self._arrived.clear()
        self._arrive()
        for name, task in cluster.running.items():
            cluster.charge(task, plan.costs.get(name, 0.0))

    def _arrive(self) -> None:
        """An arrival whose job has ended, or whose nodes have failed, is left to the next plan."""
        cluster, plan = self.cluster, self._last_plan
        if not (self._arrivals and plan):
            return
        ready = unblocked(filter(self._still_stands, self._arrivals), self._is_in_the_way)
        moves = {cluster.running[each.job]: self._indices(each.nodes) for each in ready if isinstance(each, Migrate)}
        resizes = {cluster.running[each.job]: self._indices(each.nodes) for each in ready if isinstance(each, Resize)}
        for task, nodes in resizes.items():
            cluster.reshape(task, list((Counter(task.nodes) & Counter(nodes)).elements()))
        cluster.move(moves)
        for task, nodes in resizes.items():
            cluster.reshape(task, nodes)
            cluster.regroup(task)
            if all(notice.job != task.spec.id for notice in plan.notify):
                task.notified_at = None
        for start in (each for each in ready if isinstance(each, Start)):
            task = cluster.pending[start.job]
            cluster.start(task, self._indices(start.nodes), self._camera.seconds(start.protected_until))
            cluster.charge(task, plan.costs.get(start.job, 0.0))
        self._arrived.update(each.job for each in ready)
        self._arrivals = [each for each in self._arrivals if each.job not in self._arrived]

    def _is_in_the_way(self, name: str) -> bool:
        return name in self.cluster.running and name not in self._arrived

    def _still_stands(self, arrival: Arrival) -> bool:
        cluster = self.cluster
        task = (cluster.pending if isinstance(arrival, Start) else cluster.running).get(arrival.job)
        kept = task.nodes if task and isinstance(arrival, Resize) else ()
        return bool(task and cluster.up[[node for node in self._indices(arrival.nodes) if node not in kept]].all())

    def _indices(self, nodes: Sequence[str]) -> list[int]:
        return [self._index[node] for node in nodes]
