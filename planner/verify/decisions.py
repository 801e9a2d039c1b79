"""A plan's decisions, with its names looked up in the snapshot."""

from __future__ import annotations

from typing import NamedTuple

from gpuplan.models.schema import Migrate, Plan, Preempt, Start, Wait
from gpuplan.planner.verify.cluster import Cluster
from gpuplan.planner.verify.dates import Date
from gpuplan.planner.verify.jobs import Job
from gpuplan.planner.verify.nodes import NodeList


class Decisions(NamedTuple):
    """Each kind of action, by its job."""

    starts: dict[Job, Start]
    waits: dict[Job, Wait]
    moves: dict[Job, Migrate]
    victims: dict[Job, Preempt]
    arriving_on: dict[Job, NodeList]
    """The nodes of the starts and the moves."""
    dates: dict[Job, Date]
    """The reservations that the plan states."""
    kept: dict[Job, NodeList]
    """The nodes that it keeps for turns."""


def read_decisions(cluster: Cluster, plan: Plan) -> Decisions | None:
    """None if the plan names an unknown job or node, or does not decide exactly once on each waiting job."""
    waiting, running, numbers = cluster.waiting_by_id, cluster.running_by_id, cluster.nodes.numbers
    try:
        starts = {waiting[action.job]: action for action in plan.start}
        waits = {waiting[action.job]: action for action in plan.wait}
        moves = {running[action.job]: action for action in plan.migrate}
        victims = {running[action.job]: action for action in plan.preempt}
        arriving_on = {job: numbers(action.nodes) for actions in (starts, moves) for job, action in actions.items()}
        promised = {job: promise for job, wait in waits.items() if (promise := wait.reservation)}
        dates = {job: Date(promise.start_by.timestamp(), numbers(promise.nodes)) for job, promise in promised.items()}
        kept = {job: numbers(wait.kept_nodes) for job, wait in waits.items() if wait.kept_nodes}
    except KeyError:
        return None
    once_each = len(plan.start) + len(plan.wait) == len(starts) + len(waits) == len(waiting)
    if not once_each or not starts.keys().isdisjoint(waits.keys()):
        return None
    return Decisions(starts, waits, moves, victims, arriving_on, dates, kept)
