"""The simulated cluster: who holds what, and what it costs to change that."""

from __future__ import annotations

import heapq
import itertools
import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gpuplan.models.schema import Node
from gpuplan.scenarios.simulator.ledger import Ledger
from gpuplan.scenarios.simulator.meter import Meter, Packing
from gpuplan.scenarios.simulator.packing import Pools
from gpuplan.scenarios.simulator.task import Task
from gpuplan.scenarios.simulator.teams import Teams
from gpuplan.scenarios.simulator.workload import JobSpec

Counts = NDArray[np.int64]


class IllegalAction(RuntimeError):
    """A policy asked for something that no cluster could do."""


@dataclass(frozen=True)
class Costs:
    lost_work: float  # seconds of work that a resumable job does again after it is stopped
    move: float  # seconds that a moved job stands still


def _numbered(keys: Sequence[object]) -> Counts:
    numbers: dict[object, int] = {}
    return np.array([numbers.setdefault(key, len(numbers)) for key in keys], dtype=np.int64)


class Cluster:
    """Nodes are known by their index. Every action is checked here, whichever policy takes it."""

    def __init__(self, nodes: Sequence[Node], teams: Teams, ledger: Ledger, meter: Meter, costs: Costs) -> None:
        self.nodes, self.teams, self.ledger, self.meter, self.costs = list(nodes), teams, ledger, meter, costs
        self.now = 0.0
        self.size: Counts = np.array([node.gpus for node in nodes], dtype=np.int64)
        self.free: Counts = self.size.copy()
        self.up = np.ones(len(nodes), dtype=bool)
        self.domain = _numbered([node.domain or index for index, node in enumerate(nodes)])
        types = np.array([node.gpu_type.lower() for node in nodes])
        self.of_type = {str(name): types == name for name in np.unique(types)}
        self.tenants: list[Counter[Task]] = [Counter() for _ in nodes]
        self.draining: dict[int, float] = {}
        self.pending: dict[str, Task] = {}
        self.running: dict[str, Task] = {}
        self.gone: list[JobSpec] = []  # left since the workload was last told
        self._pools = Pools(nodes)
        self._ends: list[tuple[float, int, Task]] = []
        self._numbers = itertools.count()
        meter.capacity = int(self.size.sum())

    def submit(self, spec: JobSpec) -> None:
        task = self.pending[spec.id] = Task(spec, next(self._numbers), remaining=spec.duration)
        self.meter.arrived(task, self.now)

    def hold(self, task: Task, nodes: Sequence[int]) -> None:
        """Give a waiting job some of its instances. It does no work until it has them all."""
        self._occupy(task, nodes)
        self.meter.half_started += len(nodes) * task.spec.gpus_per_instance

    def unhold(self, task: Task) -> list[int]:
        self.meter.half_started -= len(task.nodes) * task.spec.gpus_per_instance
        return self._vacate(task)

    def start(self, task: Task, nodes: Sequence[int], protected_until: float = 0.0) -> None:
        self._occupy(task, nodes)
        self._check_gang(task)
        self.running[task.spec.id] = self.pending.pop(task.spec.id)
        task.started_at, task.protected_until = self.now, protected_until
        self._end_at(task, self.now + task.remaining)
        self.meter.started(task, self.now)

    def move(self, moves: Mapping[Task, Sequence[int]]) -> None:
        """All leave before any arrives, so that jobs can swap places."""
        before = {task: self._vacate(task) for task in moves}
        for task, nodes in moves.items():
            self._occupy(task, nodes, staying=before[task])
            self._check_gang(task)
            self._end_at(task, task.ends_at + self.costs.move)
            self.meter.moved(task, self.now, self.costs.move)

    def preempt(self, task: Task, *, failure: bool = False) -> None:
        """A resumable job is queued again, less its latest work. Any other is gone, with all its work."""
        done = max(0.0, task.remaining - (task.ends_at - self.now))
        lost = min(done, self.costs.lost_work) if task.spec.resumable else done
        self._stop(task)
        self.meter.interrupted(task, self.now, lost, failure)
        if task.spec.resumable:
            task.remaining -= done - lost
            task.restarts += 1
            self.pending[task.spec.id] = task
        else:
            self.meter.left(task, self.now, finished=False)
            self.gone.append(task.spec)

    def set_charged(self, task: Task, charged: bool) -> None:
        if task.charged != charged and task.spec.team is not None:
            task.charged = charged
            self.ledger.charge(task.spec.team, task.spec.gpus if charged else -task.spec.gpus, self.now)

    def next_end(self) -> float:
        # An entry outlives a run that was stopped or moved, and is dropped when its turn comes.
        while self._ends and self._ends[0][2].ends_at != self._ends[0][0]:
            heapq.heappop(self._ends)
        return self._ends[0][0] if self._ends else math.inf

    def finish_next(self) -> None:
        task = heapq.heappop(self._ends)[2]
        self._stop(task)
        self.meter.left(task, self.now, finished=True)
        self.gone.append(task.spec)

    def drain(self, node: int) -> None:
        self._set_state(node, "draining")
        self.draining[node] = self.now

    def take_down(self, node: int) -> None:
        """Whatever is still on the node fails with it."""
        for task in list(self.tenants[node]):
            if task.running:
                self.preempt(task, failure=True)
            else:
                self.unhold(task)
        if node in self.draining:
            self.meter.drained(self.draining.pop(node), self.now)
        self._set_state(node, "down")
        self.meter.capacity -= int(self.size[node])

    def repair(self, node: int) -> None:
        self._set_state(node, "up")
        self.meter.capacity += int(self.size[node])

    def packing(self) -> Packing:
        return self._pools.measure(self.free, self.up)

    def _set_state(self, node: int, state: str) -> None:
        if change := int(state == "up") - int(self.up[node]):
            for task, count in self.tenants[node].items():
                self._pools.count(node, task.spec.gpus_per_instance, change * count)
        self.up[node] = state == "up"
        self.nodes[node] = self.nodes[node].model_copy(update={"state": state})

    def _end_at(self, task: Task, at: float) -> None:
        task.ends_at = at
        heapq.heappush(self._ends, (at, next(self._numbers), task))

    def _stop(self, task: Task) -> None:
        self.set_charged(task, False)
        self._vacate(task)
        del self.running[task.spec.id]
        task.ends_at = math.inf
        self.meter.stopped(task)

    def _occupy(self, task: Task, nodes: Sequence[int], staying: Sequence[int] = ()) -> None:
        size = task.spec.gpus_per_instance
        for node in nodes:
            if self.free[node] < size or not (self.up[node] or node in staying):
                raise IllegalAction(f"{self.nodes[node].id} cannot take an instance of {task.spec.id}")
            self.free[node] -= size
            self.tenants[node][task] += 1
            if self.up[node]:
                self._pools.count(node, size, 1)
        task.nodes = [*task.nodes, *nodes]

    def _vacate(self, task: Task) -> list[int]:
        nodes, task.nodes = task.nodes, []
        for node in nodes:
            self.free[node] += task.spec.gpus_per_instance
            self.tenants[node].pop(task, None)
            if self.up[node]:
                self._pools.count(node, task.spec.gpus_per_instance, -1)
        return nodes

    def _check_gang(self, task: Task) -> None:
        spec = task.spec
        if len(task.nodes) != spec.instances:
            raise IllegalAction(f"{spec.id} has {len(task.nodes)} of its {spec.instances} instances")
        if spec.segment > 1:
            domains = self.domain[task.nodes].reshape(-1, spec.segment)
            if (domains != domains[:, :1]).any():
                raise IllegalAction(f"{spec.id} has a segment across domains")
