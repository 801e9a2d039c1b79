"""Faults that leave the rest of a plan without a meaning. They are looked for before any rule."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Set
from typing import NamedTuple

from gpuplan.models.schema import Migrate, Plan, Start
from gpuplan.models.words import listed
from gpuplan.planner.verify.cluster import Cluster


class Fault(NamedTuple):
    """A rule that a plan breaks, and how."""

    rule: str
    message: str

    def __str__(self) -> str:
        return f"{self.rule}: {self.message}"


def misnamed(cluster: Cluster, plan: Plan) -> Iterator[Fault]:
    """A plan decides once on each waiting job and at most once on each running one, and names only known nodes."""
    if abs(plan.now.timestamp() - cluster.now) >= 1:
        yield Fault("snapshot", "the plan was made for another moment than the snapshot's now")
    waiting, running = cluster.waiting_by_id, cluster.running_by_id
    queued = [action.job for action in plan.start] + [action.job for action in plan.wait]
    if len(queued) != len(waiting) or waiting.keys() - queued:
        yield from _strange_or_repeated(queued, waiting.keys(), "pending")
        if missing := waiting.keys() - queued:
            yield Fault("gang", f"the plan neither starts nor keeps waiting {listed(sorted(missing))}")
    stopped = [action.job for actions in (plan.preempt, plan.migrate, plan.notify) for action in actions]
    still_running = {name for name in stopped if name in running and not running[name].stopping}
    yield from _strange_or_repeated(stopped, still_running, "running")
    yield from _wrong_lists(cluster, plan)


def _strange_or_repeated(names: list[str], known: Set[str], what: str) -> Iterator[Fault]:
    distinct = set(names)
    if strangers := distinct - known:
        yield Fault("gang", f"the plan takes as {what} what is not: {listed(sorted(strangers))}")
    if len(distinct) < len(names):
        repeated = [name for name, count in Counter(names).items() if count > 1]
        yield Fault("gang", f"the plan has two decisions for {listed(sorted(repeated))}")


def _wrong_lists(cluster: Cluster, plan: Plan) -> Iterator[Fault]:
    named = {node for wait in plan.wait if wait.reservation for node in wait.reservation.nodes}
    arrivals: list[Start | Migrate] = [*plan.start, *plan.migrate]
    for action in arrivals:
        name, nodes = action.job, action.nodes
        named.update(nodes)
        job = cluster.waiting_by_id.get(name) or cluster.running_by_id.get(name)
        if job and len(nodes) != job.ask.instances:
            yield Fault("gang", f"{name} is given {len(nodes)} of its {job.ask.instances} instances")
    if unknown := named.difference(cluster.nodes.index):
        yield Fault("eligibility", f"the snapshot has no node {listed(sorted(unknown))}")
