"""What a live cluster gets up to that a tidy one would not. Each is worked around, with a warning."""

from __future__ import annotations

from collections.abc import Iterator

from gpuplan.models import schema
from gpuplan.models.problem import Problem
from gpuplan.models.problem.room import Room
from gpuplan.models.schema.durations import format_duration
from gpuplan.models.words import clock, listed


def examine(snapshot: schema.Snapshot, problem: Problem) -> None:
    nodes = problem.topology.nodes
    room = Room(problem.topology, ((job, job.home) for job in problem.running if not job.stopping))
    overbooked = [node for node, left in enumerate(room.left) if min(left) < 0 and nodes[node].state != "down"]
    _pin_gangs_on(problem, {node for node in overbooked if nodes[node].state == "up"})
    problem.warnings += (*_unknown_names(snapshot, problem), *_cuts(problem), *_kept_protections(problem))
    if unlisted := [node.id for node in nodes[len(snapshot.nodes) :]]:
        problem.warnings.append(f"Jobs run on unlisted nodes, which are taken as cordoned: {listed(unlisted)}.")
    if over := [nodes[node].id for node in overbooked if node < len(snapshot.nodes)]:
        problem.warnings.append(
            f"Nodes hold more than they have, and take nothing new until that ends: {listed(over)}."
        )
    if late := [
        job.id for job in problem.running if job.ends < problem.now and job.spec.run and not job.spec.run.stopping
    ]:
        problem.warnings.append(f"Runs are past their time_limit, and are taken as stopping: {listed(late)}.")


def _pin_gangs_on(problem: Problem, overbooked: set[int]) -> None:
    """A gang that moved could leave an instance on an overbooked node, which would neither stay nor arrive there."""
    for job in problem.running if overbooked else ():
        if job.shape.instances > 1 and not overbooked.isdisjoint(job.home):
            job.movable = False


def _unknown_names(snapshot: schema.Snapshot, problem: Problem) -> Iterator[str]:
    strays: dict[str, list[str]] = {}
    unlimited: dict[str, list[str]] = {}
    limits = {limit.id for limit in snapshot.limits}
    for job in problem.jobs:
        if job.budget is None and job.spec.budget is not None:
            strays.setdefault(job.spec.budget, []).append(job.id)
        for name in job.spec.limits:
            if name not in limits:
                unlimited.setdefault(name, []).append(job.id)
    for budget, jobs in sorted(strays.items()):
        yield (
            f"Budget {budget} is not a leaf of the budget tree, so it counts as none for {listed(jobs)}. "
            "Name a budget that has no children."
        )
    for name, jobs in sorted(unlimited.items()):
        yield f"Limit {name} is not among the snapshot's limits, so it does not hold {listed(jobs)}."
    for booking in sorted(snapshot.bookings, key=lambda booking: booking.id):
        if booking.end > snapshot.now and (missing := sorted(set(booking.nodes) - problem.topology.index.keys())):
            yield f"Booking {booking.id} names nodes that are not listed: {listed(missing)}."


def _cuts(problem: Problem) -> Iterator[str]:
    longest, notice = problem.policy.max_min_runtime, problem.policy.max_notice
    if cut := [job.id for job in problem.jobs if job.spec.min_runtime > longest == job.min_runtime]:
        yield f"min_runtime is cut to policy.max_min_runtime, {format_duration(longest)}, for {listed(cut)}."
    if cut := [job.id for job in problem.jobs if job.spec.notice > notice]:
        yield f"notice is cut to policy.max_notice, {format_duration(notice)}, for {listed(cut)}."


def _kept_protections(problem: Problem) -> Iterator[str]:
    """Protection that was granted before a window or a booking was known."""
    protected = (
        [job for job in problem.running if job.protected and not job.must_leave] if problem.calendar.claims else []
    )
    latest = max((job.until for job in protected), default=problem.now)
    for claim in (claim for claim in problem.calendar.claims if claim.start < latest):
        nodes = set(claim.nodes)
        late = [job for job in protected if min(job.until, job.ends) > claim.start and not nodes.isdisjoint(job.home)]
        if kept := [job.id for job in late if claim.bars(problem.calendar.stay(job))]:
            what = f"booking {claim.name}" if claim.holder else "maintenance"
            when = clock(claim.start, problem.now)
            yield f"The protection of {listed(kept)} is kept, though it outlasts the start of {what} at {when}."
