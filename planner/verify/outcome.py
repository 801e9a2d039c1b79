"""The cluster once a plan is carried out, read from the plan alone."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from gpuplan.models.problem import Gang, Nodes, Pool, Problem, Promise
from gpuplan.models.schema import Migrate, Plan, Start
from gpuplan.planner.fragmentation import PoolCount, count_pools
from gpuplan.planner.loads import Loads
from gpuplan.planner.words import listed


class Fault(NamedTuple):
    """A rule that a plan breaks, and how."""

    rule: str
    message: str

    def __str__(self) -> str:
        return f"{self.rule}: {self.message}"


def misnamed(problem: Problem, plan: Plan) -> Iterator[Fault]:
    """Faults that leave the rest of a plan without a meaning."""
    if abs(plan.now.timestamp() - problem.now) >= 1:
        yield Fault("snapshot", "the plan was made for another moment than the snapshot's now")
    pending = {gang.id for gang in problem.gangs if not gang.running}
    running = {gang.id for gang in problem.gangs if gang.running and not gang.stopping}
    queued = [action.job for action in plan.start] + [action.job for action in plan.wait]
    stopped = [action.job for action in plan.preempt] + [action.job for action in plan.migrate]
    for names, known, what in ((queued, pending, "pending"), (stopped, running, "running")):
        if strangers := set(names) - known:
            yield Fault("gang", f"the plan takes as {what} what is not: {listed(sorted(strangers))}")
        if len(set(names)) < len(names):
            repeated = sorted(name for name, count in Counter(names).items() if count > 1)
            yield Fault("gang", f"the plan has two decisions for {listed(repeated)}")
    if missing := pending.difference(queued):
        yield Fault("gang", f"the plan neither starts nor keeps waiting {listed(sorted(missing))}")
    named = {node for start in plan.start for node in start.nodes}
    named.update(node for move in plan.migrate for node in move.nodes)
    named.update(node for wait in plan.wait if wait.reservation for node in wait.reservation.nodes)
    if unknown := named.difference(host.id for host in problem.hosts):
        yield Fault("eligibility", f"the snapshot has no node {listed(sorted(unknown))}")


class Outcome:
    def __init__(self, problem: Problem, plan: Plan) -> None:
        self.problem, self.plan = problem, plan
        self.gangs = gangs = {gang.id: gang for gang in problem.gangs}
        index = {host.id: number for number, host in enumerate(problem.hosts)}
        self.starts = {gangs[action.job]: action for action in plan.start}
        self.moves = {gangs[action.job]: action for action in plan.migrate}
        self.victims = {gangs[action.job]: action for action in plan.preempt}
        self.waits = {gangs[action.job]: action for action in plan.wait}
        self.arrivals: dict[Gang, Start | Migrate] = {**self.starts, **self.moves}
        self.running = [gang for gang in problem.gangs if gang.running and not gang.stopping]
        self.placed: dict[Gang, Nodes] = {gang: gang.home for gang in self.running if gang not in self.victims}
        for gang, action in self.arrivals.items():
            self.placed[gang] = tuple(index[name] for name in action.nodes)
        self.loads = Loads(problem, self.placed.items())
        self.promises = {
            gang: Promise(wait.reservation.start_by.timestamp(), tuple(index[name] for name in wait.reservation.nodes))
            for gang, wait in self.waits.items()
            if wait.reservation
        }
        self.fences = {node: promise.start_by for promise in self.promises.values() for node in promise.nodes}
        self.allowed = {(pool.gpu_type.lower(), pool.gpus_per_node): pool.allowed for pool in plan.fragmentation.pools}

    @cached_property
    def pools(self) -> dict[Pool, PoolCount]:
        return count_pools(self.problem, self.placed)

    def name(self, node: int) -> str:
        return self.problem.hosts[node].id

    def gained(self, gang: Gang) -> list[int]:
        """The nodes on which a job that starts or moves has more instances than it had."""
        nodes = self.placed[gang]
        return list(Counter(nodes) - Counter(gang.home) if gang.home else dict.fromkeys(nodes))
