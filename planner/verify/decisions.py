"""A plan's decisions, with its names looked up in the snapshot."""

from __future__ import annotations

from collections import Counter
from itertools import chain
from typing import NamedTuple

from gpuplan.models.schema import Migrate, Plan, Preempt, Resize, Start, Wait
from gpuplan.planner.verify.cluster import Facts
from gpuplan.planner.verify.dates import Date
from gpuplan.planner.verify.jobs import CheckedJob
from gpuplan.planner.verify.nodes import NodeList
from gpuplan.planner.verify.pieces import by_role, in_segments, one_role, piece_of


class Decisions(NamedTuple):
    """Each kind of action, by its job."""

    starts: dict[CheckedJob, Start]
    waits: dict[CheckedJob, Wait]
    moves: dict[CheckedJob, Migrate]
    victims: dict[CheckedJob, Preempt]
    arriving_on: dict[CheckedJob, NodeList]
    """The nodes of the starts and the moves."""
    dates: dict[CheckedJob, Date]
    """The reservations that the plan states."""
    kept: dict[CheckedJob, NodeList]
    """The nodes that it keeps for turns."""
    resizes: dict[CheckedJob, Resize]
    all_nodes: dict[CheckedJob, list[NodeList]]
    """Role by role, of the jobs that are resized or that start elastic. The other fields have them piece by piece."""
    wrong_sizes: list[str]


def read_decisions(cluster: Facts, plan: Plan) -> Decisions | None:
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
        resizes = {running[action.job]: action for action in plan.resize}
        resized_to = {job: numbers(action.nodes) for job, action in resizes.items()}
    except KeyError:
        return None
    once_each = len(plan.start) + len(plan.wait) == len(starts) + len(waits) == len(waiting)
    if not once_each or not starts.keys().isdisjoint(waits.keys()):
        return None
    decisions = Decisions(starts, waits, moves, victims, arriving_on, dates, kept, resizes, {}, [])
    for job, start in [(job, start) for job, start in starts.items() if job.whole]:
        _start_in_pieces(cluster, decisions, job, start)
    for job, run in cluster.resizable.items():
        if job in victims:
            victims |= {extra: victims[job] for _, extra in run.extras}
    for job, nodes in resized_to.items():
        _resize_in_pieces(cluster, decisions, job, nodes)
    return decisions


def _read_size(decisions: Decisions, job: CheckedJob, action: Start | Resize, nodes: NodeList) -> list[NodeList] | None:
    """Its nodes role by role, if it runs on so many."""
    sizes, roles = job.given.sizes(action), (job.whole or job.ask).roles
    pairs = zip(roles, sizes, strict=True)
    if sum(sizes) == len(nodes) and all(
        role.fewest <= n <= role.instances and not n % role.segment for role, n in pairs
    ):
        return decisions.all_nodes.setdefault(job, by_role(nodes, sizes))
    decisions.wrong_sizes.append(f"{job.id} is given {len(nodes)} instances, which is not a size that it runs on")
    return None


def _arrive(cluster: Facts, decisions: Decisions, piece: CheckedJob, nodes: NodeList, after: list[str]) -> None:
    start = Start.model_construct(job=piece.id, nodes=[], protected_until=cluster.snapshot.now, after=after)
    decisions.starts[piece], decisions.arriving_on[piece] = start, nodes


def _start_in_pieces(cluster: Facts, decisions: Decisions, job: CheckedJob, start: Start) -> None:
    """In each role the minimum comes first."""
    held = _read_size(decisions, job, start, decisions.arriving_on.pop(job))
    if held and job.whole:
        pairs = list(zip(job.whole.roles, held, strict=True))
        decisions.arriving_on[job] = tuple([node for role, own in pairs for node in own[: role.fewest]])
        for position, (role, own) in enumerate(pairs):
            for segment in in_segments(own[role.fewest :], role.segment):
                extra = piece_of(job, one_role(job.whole, position, role.segment), cluster.setting)
                _arrive(cluster, decisions, extra, segment, start.after)


def _resize_in_pieces(cluster: Facts, decisions: Decisions, job: CheckedJob, nodes: NodeList) -> None:
    """Segments that it had and no longer lists are given up, and those that it did not have arrive."""
    action, run = decisions.resizes[job], cluster.resizable.get(job)
    if not (run and job.whole):
        decisions.wrong_sizes.append(f"{job.id} is resized, but is rigid, is below its minimum or must leave whole")
        return
    if not (held := _read_size(decisions, job, action, nodes)):
        return
    lacking: list[NodeList] = []
    given_up = Preempt.model_construct(job=job.id, reason="reclaimed", requeue=job.given.resumable)
    for position, (role, own) in enumerate(zip(job.whole.roles, held, strict=True)):
        is_short = sum(map(len, run.minimum[position])) < role.fewest
        size = 1 if is_short else role.segment
        new = Counter(tuple(sorted(one)) for one in in_segments(own, size))
        new.subtract(tuple(sorted(one)) for one in in_segments(tuple(chain(*run.minimum[position])), size))
        if min(new.values()) < 0 or (is_short and len(own) > role.fewest):
            decisions.wrong_sizes.append(f"{job.id} does not keep exactly the instances that hold its minimum")
            return
        for extra in (extra for of_role, extra in run.extras if of_role == position):
            if new[key := tuple(sorted(extra.home))] and not (is_short or extra.broken):
                new[key] -= 1
            else:
                decisions.victims[extra] = given_up
        if run.mended and not is_short and new.total():
            decisions.wrong_sizes.append(f"{job.id} grows while it is being made whole")
        lacking.append(tuple(chain(*new.elements())))
        for segment in () if run.mended else new.elements():
            extra = piece_of(job, one_role(job.whole, position, size), cluster.setting)
            _arrive(cluster, decisions, extra, segment, action.after)
    if run.mended:
        replacement = piece_of(job, job.whole.resized(list(map(len, lacking))), cluster.setting, extra=False)
        _arrive(cluster, decisions, replacement, tuple(chain(*lacking)), action.after)
