"""The real planner, in charge of a simulated cluster."""

from __future__ import annotations

import math
import time
from collections.abc import Iterator, Sequence
from functools import partial

from gpuplan.models.schema import Migrate, Plan, Preempt, Snapshot, Start
from gpuplan.scenarios.simulator.cluster import Cluster
from gpuplan.scenarios.simulator.scheduler import Scheduler
from gpuplan.scenarios.simulator.snapshots import Camera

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
    """Carries out each plan as an adapter does: a job under notice is only warned, and what needs its room waits."""

    def __init__(self, cluster: Cluster, camera: Camera, engine: str, work_limit: float) -> None:
        from gpuplan.planner import epoch

        super().__init__(cluster)
        self._camera, self._engine = camera, engine
        self._solve = partial(epoch.plan, engine=engine, time_limit=None, work_limit=work_limit)
        self._index = {node.id: index for index, node in enumerate(cluster.nodes)}
        self._last_plan: Plan | None = None
        self._planned_at = -math.inf
        epoch.preload(engine)

    def decide(self) -> str:
        plan = self._last_plan = self._plan(self._camera.take())
        put_off = _put_off(plan)
        self._keep_promises(plan, put_off)
        self._warn(plan)
        self._carry_out(plan, put_off)
        self._charge(plan)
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

    def _keep_promises(self, plan: Plan, put_off: set[str]) -> None:
        """A promise is broken if its job still waits and the date has come, has slipped or is withdrawn."""
        cluster = self.cluster
        for wait in plan.wait:
            task = cluster.pending[wait.job]
            old, new = task.reservation, wait.reservation
            if old and (new is None or new.start_by > old.start_by or old.start_by <= plan.now):
                cluster.meter.count("promises_broken", cluster.now)
            if new != old:
                task.reservation, task.record = new, None
        for start in plan.start:
            if (promise := cluster.pending[start.job].reservation) and start.job not in put_off:
                on_time = self._camera.seconds(promise.start_by) > self._planned_at
                cluster.meter.count("promises_kept" if on_time else "promises_broken", cluster.now)
        self._planned_at = cluster.now

    def _warn(self, plan: Plan) -> None:
        camera = self._camera
        for name in _under_notice(plan) + [notice.job for notice in plan.notify]:
            task = self.cluster.running[name]
            warned_at = None if task.notified_at is None else camera.moment(task.notified_at)
            if not camera.policy.warning_stands(warned_at, plan.now):
                self.cluster.warn(task)

    def _carry_out(self, plan: Plan, put_off: set[str]) -> None:
        cluster = self.cluster
        for victim in plan.preempt:
            if victim.job not in put_off:
                cluster.preempt(cluster.running[victim.job])
        moves = [move for move in plan.migrate if move.job not in put_off]
        cluster.move({cluster.running[move.job]: self._indices(move.nodes) for move in moves})
        for start in plan.start:
            if start.job not in put_off:
                protected_until = self._camera.seconds(start.protected_until)
                cluster.start(cluster.pending[start.job], self._indices(start.nodes), protected_until)

    def _indices(self, nodes: Sequence[str]) -> list[int]:
        return [self._index[node] for node in nodes]

    def _charge(self, plan: Plan) -> None:
        for name, task in self.cluster.running.items():
            cost = plan.costs.get(name, 0.0)
            if cost != task.charged:
                self.cluster.charge(task, cost)


def _under_notice(plan: Plan) -> list[str]:
    """The jobs that the plan stops or moves, but not yet."""
    leaving: list[Preempt | Migrate] = [*plan.preempt, *plan.migrate]
    return [each.job for each in leaving if each.stop_at and each.stop_at > plan.now]


def _put_off(plan: Plan) -> set[str]:
    """The jobs that are left to a later plan: those under notice, and whatever must wait for one of them to go."""
    put_off = set(_under_notice(plan))
    arriving: list[Start | Migrate] = [*plan.start, *plan.migrate]
    while more := {each.job for each in arriving if not put_off.isdisjoint(each.after)} - put_off:
        put_off |= more
    return put_off
