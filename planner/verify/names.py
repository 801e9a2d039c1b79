"""Faults that leave the rest of a plan without a meaning. They are looked for before any rule."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Set
from typing import NamedTuple

from gpuplan.models.schema import Plan
from gpuplan.models.words import listed
from gpuplan.planner.verify.cluster import Facts
from gpuplan.planner.verify.decisions import Decisions


class Fault(NamedTuple):
    """A rule that a plan breaks, and how."""

    rule: str
    message: str

    def __str__(self) -> str:
        return f"{self.rule}: {self.message}"


def misnamed(cluster: Facts, plan: Plan, decisions: Decisions | None) -> Iterator[Fault]:
    """A plan decides once on each waiting job and at most once on each running one, and gives each its instances.

    If its decisions could not be read, at least one fault says why.
    """
    if abs(plan.now.timestamp() - cluster.now) >= 1:
        yield Fault("snapshot", "the plan was made for another moment than the snapshot's now")
    running = cluster.running_by_id
    stopped = [action.job for actions in (plan.preempt, plan.migrate, plan.notify) for action in actions]
    still_running = {name for name in stopped if name in running and not running[name].stopping}
    yield from _strange_or_repeated(stopped, still_running, "running")
    resized = [action.job for actions in (plan.preempt, plan.migrate, plan.resize) for action in actions]
    if plan.resize:
        yield from _strange_or_repeated(resized, {name for name in running if not running[name].stopping}, "running")
    if decisions is None:
        yield from _in_the_queue(cluster, plan)
        yield from _unknown_nodes(cluster, plan)
        return
    yield from (Fault("gang", message) for message in decisions.wrong_sizes)
    for job, nodes in decisions.arriving_on.items():
        if len(nodes) != job.ask.instances:
            yield Fault("gang", f"{job.id} is given {len(nodes)} of its {job.ask.instances} instances")


def _in_the_queue(cluster: Facts, plan: Plan) -> Iterator[Fault]:
    waiting = cluster.waiting_by_id.keys()
    queued = [action.job for action in plan.start] + [action.job for action in plan.wait]
    yield from _strange_or_repeated(queued, waiting, "pending")
    if missing := waiting - queued:
        yield Fault("gang", f"the plan neither starts nor keeps waiting {listed(sorted(missing))}")


def _strange_or_repeated(names: list[str], known: Set[str], what: str) -> Iterator[Fault]:
    distinct = set(names)
    if strangers := distinct - known:
        yield Fault("gang", f"the plan takes as {what} what is not: {listed(sorted(strangers))}")
    if len(distinct) < len(names):
        repeated = [name for name, count in Counter(names).items() if count > 1]
        yield Fault("gang", f"the plan has two decisions for {listed(sorted(repeated))}")


def _unknown_nodes(cluster: Facts, plan: Plan) -> Iterator[Fault]:
    named = {node for actions in (plan.start, plan.migrate, plan.resize) for action in actions for node in action.nodes}
    named.update(node for wait in plan.wait if wait.reservation for node in wait.reservation.nodes)
    named.update(node for wait in plan.wait for node in wait.kept_nodes)
    if unknown := named.difference(cluster.nodes.index):
        yield Fault("eligibility", f"the snapshot has no node {listed(sorted(unknown))}")
