"""The real planner, in charge of a simulated cluster."""

from __future__ import annotations

import math
import time
from functools import partial

from gpuplan.models.schema import Plan, Snapshot
from gpuplan.planner.advance import advance
from gpuplan.scenarios.simulator.cluster import Cluster
from gpuplan.scenarios.simulator.scheduler import Scheduler
from gpuplan.scenarios.simulator.snapshots import Camera


class PlanFailed(RuntimeError):
    """The planner raised, as it does when a plan breaks a rule. `snapshot` shows it again."""

    def __init__(self, message: str, snapshot: Snapshot) -> None:
        super().__init__(message, snapshot)
        self.message, self.snapshot = message, snapshot

    def __str__(self) -> str:
        return self.message


class Planner(Scheduler):
    def __init__(self, cluster: Cluster, camera: Camera, engine: str, work_limit: float) -> None:
        from gpuplan.planner import epoch

        super().__init__(cluster)
        self._camera, self._engine = camera, engine
        self._solve = partial(epoch.plan, engine=engine, time_limit=None, work_limit=work_limit)
        self._index = {node.id: index for index, node in enumerate(cluster.nodes)}
        epoch.preload(engine)

    def decide(self) -> str:
        snapshot = self._camera.take()
        plan = self._plan(snapshot)
        self._check_promises(plan)
        self._carry_out(plan)
        self._camera.keep(advance(snapshot, plan))
        return plan.solver.status

    def wake_at(self) -> float:
        cluster = self.cluster
        if not (cluster.draining or (cluster.pending and self._camera.policy.reclaim)):
            return math.inf
        dates = [task.protected_until for task in cluster.running.values()]
        dates += [task.promised for task in cluster.pending.values() if task.promised is not None]
        return min((date for date in dates if date > cluster.now), default=math.inf)

    def _plan(self, snapshot: Snapshot) -> Plan:
        began = time.process_time()
        try:
            plan = self._solve(snapshot)
        except Exception as error:
            raise PlanFailed(f"{self._engine} failed at {snapshot.now:%Y-%m-%d %H:%M:%S}: {error}", snapshot) from error
        self.seconds += time.process_time() - began
        return plan

    def _check_promises(self, plan: Plan) -> None:
        """A promise is broken if its job still waits and the date has come, has slipped or is withdrawn."""
        cluster = self.cluster
        for wait in plan.wait:
            task = cluster.pending[wait.job]
            date = self._camera.seconds(wait.reservation.start_by) if wait.reservation else None
            if task.promised is not None and (date is None or date > task.promised or task.promised <= cluster.now):
                cluster.meter.count("promises_broken", cluster.now)
            task.promised = date
        for start in plan.start:
            task = cluster.pending[start.job]
            if task.promised is not None:
                cluster.meter.count("promises_kept", cluster.now)
            task.promised = None

    def _carry_out(self, plan: Plan) -> None:
        cluster, index = self.cluster, self._index
        for victim in plan.preempt:
            cluster.preempt(cluster.running[victim.job])
        cluster.move({cluster.running[move.job]: [index[node] for node in move.nodes] for move in plan.migrate})
        for start in plan.start:
            nodes = [index[node] for node in start.nodes]
            cluster.start(cluster.pending[start.job], nodes, self._camera.seconds(start.protected_until))
        charged = set(plan.charged)
        for name, task in cluster.running.items():
            if task.charged != (name in charged):
                cluster.set_charged(task, not task.charged)
