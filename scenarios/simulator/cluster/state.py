"""The simulated cluster: who holds what, and what it costs to change that."""

from __future__ import annotations

import heapq
import itertools
import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from gpuplan.models.schema import Node
from gpuplan.planner.carry.window import SlidingWindow
from gpuplan.scenarios.simulator.cluster.calendar import Calendar
from gpuplan.scenarios.simulator.cluster.legality import IllegalAction, check_gang
from gpuplan.scenarios.simulator.cluster.packing import Pools
from gpuplan.scenarios.simulator.figures.meter import Meter, Packing
from gpuplan.scenarios.simulator.workload.hardware import GPUS, Counts, Hardware, Room
from gpuplan.scenarios.simulator.workload.jobs import JobSpec, Part
from gpuplan.scenarios.simulator.workload.task import Task
from gpuplan.scenarios.simulator.workload.teams import Teams
from gpuplan.scenarios.simulator.workload.world import World

_FOR_EVER = 1e10
"""Seconds. A job counts as running only while it has an end."""


@dataclass(frozen=True)
class Costs:
    """What it costs to disturb a job."""

    lost_work: float  # seconds of work that a resumable job does again after it is stopped, unless it checkpoints
    move: float  # seconds that a moved job stands still
    exit: float = 0.0  # seconds for which a stopped job still holds its GPUs
    efficiency: float = 1.0  # twice the instances make an elastic job so much of twice as fast
    roll_back: bool = False  # a job that outlives a lost node goes back to its last checkpoint all the same

    def speed(self, task: Task) -> float:
        """Of a job at its present size, beside its full size."""
        return math.pow(task.fraction, 1 + math.log2(self.efficiency))


class SimulatedCluster:
    """Nodes are known by their index. Every action is checked here, whichever policy takes it."""

    def __init__(self, world: World, costs: Costs) -> None:
        self.now = 0.0
        self.nodes: list[Node] = list(world.nodes)
        self.hardware = Hardware(world.nodes, world.policy.prices)
        self.teams = Teams(world.budgets)
        self.calendar = Calendar(world, self.teams)
        self.window = SlidingWindow(self.teams.budgets, world.policy.lookback)
        self.meter = Meter(self.teams, self.hardware, world.begin, world.end)
        self.costs = costs

        self.room: Room = self.hardware.room.copy()
        self.size: Counts = self.hardware.gpus
        self.free: Counts = self.room[GPUS]
        self.up = np.ones(len(self.nodes), dtype=bool)
        self.draining: dict[int, float] = {}
        self.tenants: list[Counter[Task]] = [Counter() for _ in self.nodes]
        """The GPUs that each job holds on each node."""
        self.pending: dict[str, Task] = {}
        self.running: dict[str, Task] = {}
        self.on_start: list[Callable[[Task], None]] = []
        """Called at the start of every run."""
        self.on_leave: list[Callable[[Task], None]] = []
        """Called when a job has finished or is killed."""
        self.on_end: list[Callable[[], None]] = []
        """Called when a run has ended by itself, or a stopped one has exited."""

        self._max_notice = world.policy.max_notice
        self._pools = Pools(self.nodes)
        self._ends: list[tuple[float, int, Task]] = []
        self._numbers = itertools.count()
        self._clear_at = np.zeros(len(self.nodes))
        """When the last job that was evicted from each node has really left it."""

    def submit(self, spec: JobSpec) -> None:
        """Put a new job in the queue."""
        task = Task(spec, spec, next(self._numbers), remaining=spec.duration, queued_at=self.now)
        self.pending[spec.id] = task
        self.meter.arrived(task, self.now)

    def hold(self, task: Task, nodes: Sequence[int]) -> None:
        """Give a waiting job with no roles some of its instances. It does no work until it has them all."""
        self._occupy(task, nodes)
        self.meter.half_started += len(nodes) * task.spec.parts[0].gpus_per_instance

    def unhold(self, task: Task) -> list[int]:
        """Take back the instances of a half-started job, and return their nodes."""
        self.meter.half_started -= len(task.nodes) * task.spec.parts[0].gpus_per_instance
        return self._vacate(task)

    def start(self, task: Task, nodes: Sequence[int], protected_until: float = 0.0) -> None:
        """Run a waiting job until its work is done or its time limit is reached."""
        if task.asked.min_instances:
            task.spec = task.asked.sized(len(nodes))
            task.remaining /= self.costs.speed(task)
        check_gang(self.hardware, task.asked, nodes)
        self._occupy(task, nodes)
        task.protected_until = protected_until
        self._begin_run(task, self.hardware.price(task.spec, nodes))
        waits = max(0.0, float(self._clear_at[nodes].max()) - self.now)
        self._stand_still(task, waits + (task.spec.restart_cost if task.restarts else 0.0))

    def start_anywhere(self, task: Task, gpus: int, seconds: float) -> None:
        """Run a job as a trace says that it ran: on no node in particular, and whether or not there is room."""
        if gpus != task.spec.gpus:
            whole = Part(1, gpus, gpu_types=task.spec.parts[0].gpu_types)
            self.meter.resized(task, replace(task.spec, parts=(whole,)), self.now)
        task.remaining = seconds
        self._begin_run(task, task.price)
        self._end_at(task, task.finishes_at)

    def move(self, moves: Mapping[Task, Sequence[int]]) -> None:
        """All leave before any arrives, so that jobs can swap places."""
        before = {task: self._vacate(task) for task in moves}
        for task, nodes in moves.items():
            check_gang(self.hardware, task.asked, nodes)
            self._occupy(task, nodes, staying=before[task])
            task.notified_at = None
            self.meter.count("moves", self.now)
            self.meter.changed(task, task.spec, self.hardware.price(task.spec, nodes), self.now)
            self._stand_still(task, self.costs.move)

    def reshape(self, task: Task, nodes: Sequence[int]) -> None:
        """Give a running job with no roles exactly these nodes. What is left of its work takes longer on fewer."""
        before, speed, spec = self._vacate(task), self.costs.speed(task), task.asked.sized(len(nodes))
        self.meter.changed(task, spec, self.hardware.price(spec, nodes), self.now)
        self._occupy(task, nodes, staying=before)
        left = task.finishes_at - max(task.stalled_at or self.now, task.working_since)
        longer = left * (speed / self.costs.speed(task) - 1)
        task.finishes_at, task.remaining = task.finishes_at + longer, task.remaining + longer
        if task.stalled_at is None:
            self._stand_still(task, 0.0)

    def regroup(self, task: Task) -> None:
        """A job that has been reshaped pays its restart cost. One that is still getting going begins that again."""
        check_gang(self.hardware, task.asked, task.nodes)
        self._end_stall(task)
        self.meter.count("resizes", self.now)
        task.resizes += 1
        self._stand_still(task, max(0.0, task.spec.restart_cost - max(0.0, task.working_since - self.now)))

    def warn(self, task: Task) -> None:
        """Tell a running job that it will be stopped or moved."""
        task.notified_at, task.record = self.now, None
        self.meter.count("notices", self.now)

    def stop(self, task: Task) -> None:
        """Tell a job to exit. It holds its GPUs until it has."""
        self._interrupt(task, failure=False)
        if self.costs.exit:
            self._stand_still(task, self.costs.exit)
            self._end_at(task, self.now + self.costs.exit)
        else:
            self._exit(task)

    def evict(self, task: Task) -> None:
        """Stop a job and hand on its room in one step, as a baseline does. Its successor stands still as it exits."""
        self._clear_at[task.nodes] = self.now + self.costs.exit
        self._interrupt(task, failure=False)
        self._exit(task)

    def requeue(self, task: Task) -> None:
        """End a run, and let the job wait for another."""
        self._end_run(task)
        task.restarts += 1
        task.queued_at = self.now
        self.pending[task.spec.id] = task

    def charge(self, task: Task, price: float) -> None:
        """From now on the job's team pays so many priced hours an hour for it."""
        if task.charged != price and task.spec.team is not None:
            self.window.charge(task.spec.team, price - task.charged, self.now, user=task.spec.user)
            task.charged = price

    def used_gpu_hours(self) -> dict[str, float]:
        """Each budget's own use inside the lookback window."""
        names = (budget.id for budget in self.teams.budgets)
        return dict(zip(names, self.window.hours_at(self.now).tolist(), strict=True))

    def next_end(self) -> float:
        """When the next run ends by itself."""
        # An entry outlives a run that was stopped or moved, and is dropped when its turn comes.
        while self._ends and self._ends[0][2].ends_at != self._ends[0][0]:
            heapq.heappop(self._ends)
        return self._ends[0][0] if self._ends else math.inf

    def finish_next(self) -> None:
        """End the run that `next_end` spoke of."""
        task = heapq.heappop(self._ends)[2]
        if task.stopping:
            self._exit(task)
        else:
            if task.ends_at < task.finishes_at:
                self.meter.count_job("timed_out", task)
            self._leave(task, finished=True)
        for listener in self.on_end:
            listener()

    def drain(self, node: int) -> None:
        """Let a node take nothing new."""
        self._set_state(node, "draining")
        self.draining[node] = self.now

    def take_down(self, node: int) -> None:
        """Whatever is still on the node fails with it, unless it can outlive the loss."""
        for task in list(self.tenants[node]):
            if task.running and (survivors := self._survivors(task, node)):
                self._outlive(task, survivors)
            elif task.running:
                self._interrupt(task, failure=True)
                self._exit(task)
            else:
                self.unhold(task)
        self._set_state(node, "down")

    def repair(self, node: int) -> None:
        """Put a node that is down or draining back to work."""
        self._set_state(node, "up")

    def packing(self) -> Packing:
        """How well the running jobs are packed."""
        return self._pools.measure(self.free, self.up)

    def _survivors(self, task: Task, lost: int) -> list[int]:
        """Its sound segments if those are its minimum, and else all that is left if it can wait for a replacement."""
        asked, size = task.asked, task.asked.parts[0].segment
        if task.stopping or not (asked.min_instances or asked.replace_lost):
            return []
        segments = (task.nodes[first : first + size] for first in range(0, len(task.nodes), size))
        sound = [node for segment in segments if lost not in segment for node in segment]
        if task.stalled_at is None and len(sound) >= asked.least.parts[0].instances:
            return sound
        return [node for node in task.nodes if node != lost and asked.replace_lost]

    def _outlive(self, task: Task, survivors: list[int]) -> None:
        """Below its minimum or with a torn segment, it stands still until it is made whole or stopped."""
        self.meter.count("outlived", self.now)
        part, charged = task.asked.least.parts[0], task.charged / len(task.nodes)
        if self.costs.roll_back and task.stalled_at is None:
            lost = self._unsaved(task, task.work_done(self.now), failure=True)
            self.meter.lose(task, self.now - lost, self.now)
            task.finishes_at += lost
        is_whole = task.stalled_at is None and len(survivors) >= part.instances and not len(survivors) % part.segment
        self.reshape(task, survivors)
        self.charge(task, charged * len(survivors))
        if is_whole:
            self.regroup(task)
        elif task.stalled_at is None:
            task.stalled_at = self.now
            self._end_at(task, task.started_at + (task.spec.time_limit or _FOR_EVER))

    def _end_stall(self, task: Task) -> None:
        if task.stalled_at is not None:
            self.meter.lose(task, task.stalled_at, self.now)
            task.finishes_at += self.now - task.stalled_at
            task.stalled_at = None

    def _interrupt(self, task: Task, failure: bool) -> None:
        """The job does no more work in this run, and will do again what it has not saved."""
        if not task.stopping:
            failure |= task.stalled_at is not None
            self._end_stall(task)
            done = task.work_done(self.now)
            lost = self._unsaved(task, done, failure)
            self.meter.interrupted(task, self.now, lost, failure)
            self.meter.lose(task, self.now, task.working_since, sign=-1)
            task.remaining -= done - lost
            task.finishes_at, task.stopping, task.record = self.now + task.remaining, True, None

    def _exit(self, task: Task) -> None:
        """A resumable job is queued again. Any other is gone."""
        if task.spec.resumable:
            self.requeue(task)
        else:
            self._leave(task, finished=False)

    def _unsaved(self, task: Task, done: float, failure: bool) -> float:
        spec = task.spec
        if not spec.resumable:
            return done
        if not failure and 0 < spec.notice <= self._max_notice:
            return 0.0  # it has used its notice to save its work
        return done % spec.checkpoint_every if spec.checkpoint_every else min(done, self.costs.lost_work)

    def _set_state(self, node: int, state: str) -> None:
        if node in self.draining:
            self.meter.drained(self.draining.pop(node), self.now)
        if change := int(state == "up") - int(self.up[node]):
            for task in self.tenants[node]:
                for part, nodes in task.spec.split(task.nodes):
                    self._pools.count(node, part.gpus_per_instance, change * nodes.count(node))
        self.meter.in_service(node, int(state != "down") - int(self.nodes[node].state != "down"))
        self.up[node] = state == "up"
        self._pools.node_changed()
        self.nodes[node] = self.nodes[node].model_copy(update={"state": state})

    def _begin_run(self, task: Task, price: float) -> None:
        self.running[task.spec.id] = self.pending.pop(task.spec.id)
        self.meter.started(task, price, self.now)
        task.started_at, task.earlier_resizes = self.now, task.resizes
        task.first_started_at = min(task.first_started_at, self.now)
        task.finishes_at = self.now + task.remaining
        task.reservation = None
        for listener in self.on_start:
            listener(task)

    def _stand_still(self, task: Task, seconds: float) -> None:
        """The job holds its GPUs for so long with no work done, and its end is put off if its time limit allows."""
        self.meter.lose(task, max(self.now, task.working_since), max(self.now, task.working_since) + seconds)
        task.finishes_at += seconds
        self._end_at(task, min(task.finishes_at, task.started_at + (task.spec.time_limit or math.inf)))

    def _end_at(self, task: Task, at: float) -> None:
        task.ends_at = at
        heapq.heappush(self._ends, (at, next(self._numbers), task))

    def _end_run(self, task: Task) -> None:
        self.charge(task, 0.0)
        self._end_stall(task)
        self._vacate(task)
        del self.running[task.spec.id]
        speed = self.costs.speed(task)
        self.meter.stopped(task, self.now)
        task.remaining *= speed
        task.ends_at, task.notified_at, task.stopping = math.inf, None, False

    def _leave(self, task: Task, finished: bool) -> None:
        self._end_run(task)
        self.meter.left(task, self.now, finished)
        for listener in self.on_leave:
            listener(task)

    def _occupy(self, task: Task, nodes: Sequence[int], staying: Sequence[int] = ()) -> None:
        for part, own in task.spec.split(nodes):
            self._take_room(part, own, 1)
            for node in own:
                self.tenants[node][task] += part.gpus_per_instance
        for node in nodes:
            if min(self.room[:, node].tolist()) < 0 or not (self.up[node] or node in staying):
                raise IllegalAction(f"{self.nodes[node].id} cannot take an instance of {task.spec.id}")
        task.nodes, task.record = [*task.nodes, *nodes], None

    def _vacate(self, task: Task) -> list[int]:
        nodes, task.nodes, task.record = task.nodes, [], None
        for part, own in task.spec.split(nodes):
            self._take_room(part, own, -1)
        for node in nodes:
            self.tenants[node].pop(task, None)
        return nodes

    def _take_room(self, part: Part, nodes: Sequence[int], sign: int) -> None:
        self.hardware.add(self.room, part, nodes, -sign)
        for node in nodes:
            if self.up[node]:
                self._pools.count(node, part.gpus_per_instance, sign)
