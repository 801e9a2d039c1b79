"""What a live cluster gets up to that a tidy one would not. Each is worked around, with a warning."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from difflib import get_close_matches

import numpy as np

from gpuplan.models import schema
from gpuplan.models.problem import Problem
from gpuplan.models.problem.jobs import PlannedJob
from gpuplan.models.problem.loads import Loads
from gpuplan.models.schema.durations import format_duration
from gpuplan.models.words import clock, listed

_MOST_COMPARISONS = 2000


def examine(snapshot: schema.Snapshot, problem: Problem, special: Sequence[PlannedJob]) -> None:
    """Add the warnings to the problem. Only the `special` jobs can name what is unknown, or ask for too much."""
    nodes, listed_nodes = problem.topology.nodes, len(snapshot.nodes)
    overbooked = _overbooked(problem)
    _pin_gangs_on(problem, {node for node in overbooked if nodes[node].state == "up"})
    warnings = problem.warnings
    warnings += (*_unknown_names(snapshot, problem, special), *_cuts(problem, special), *_kept_protections(problem))
    if unlisted := [node.id for node in nodes[listed_nodes:]]:
        warnings.append(f"Jobs run on unlisted nodes, which are taken as cordoned: {listed(unlisted)}.")
    if over := [nodes[node].id for node in overbooked if node < listed_nodes]:
        warnings.append(f"Nodes hold more than they have, and take nothing new until that ends: {listed(over)}.")
    overdue = [job for job in problem.running if job.ends < problem.now]
    if late := [job.id for job in overdue if job.spec.run and not job.spec.run.stopping]:
        warnings.append(f"Runs are past their time_limit, and are taken as stopping: {listed(late)}.")


def _overbooked(problem: Problem) -> list[int]:
    """The nodes that are not down, and whose jobs take more of something than there is."""
    topology, staying = problem.topology, [job for job in problem.running if not job.stopping]
    taken = Loads(topology, staying, [job.home for job in staying]).total()
    over = np.flatnonzero((taken > topology.has).any(axis=0)).tolist()
    return [node for node in over if topology.nodes[node].state != "down"]


def _pin_gangs_on(problem: Problem, overbooked: set[int]) -> None:
    """A gang that moved could leave an instance on an overbooked node, which would neither stay nor arrive there."""
    for job in problem.running if overbooked else ():
        if job.shape.instances > 1 and not overbooked.isdisjoint(job.home):
            job.movable = False


def _unknown_names(snapshot: schema.Snapshot, problem: Problem, jobs: Sequence[PlannedJob]) -> Iterator[str]:
    """Budgets, limits and booked nodes that the snapshot does not list."""
    strays: dict[str, list[str]] = {}
    unlimited: dict[str, list[str]] = {}
    limits = {limit.id for limit in snapshot.limits}
    for job in jobs:
        if job.budget is None and job.spec.budget is not None:
            strays.setdefault(job.spec.budget, []).append(job.id)
        for name in job.spec.limits:
            if name not in limits:
                unlimited.setdefault(name, []).append(job.id)
    for budget, remedy in _remedies(strays, snapshot.budgets):
        names = listed(strays[budget])
        yield f"Budget {budget} is not a leaf of the budget tree, so it counts as none for {names}. {remedy}"
    for name, ids in sorted(unlimited.items()):
        yield f"Limit {name} is not among the snapshot's limits, so it does not hold {listed(ids)}."
    for booking in sorted(snapshot.bookings, key=lambda booking: booking.id):
        if booking.end > snapshot.now and (missing := sorted(set(booking.nodes) - problem.topology.index.keys())):
            yield f"Booking {booking.id} names nodes that are not listed: {listed(missing)}."


def _remedies(strays: Collection[str], budgets: Sequence[schema.Budget]) -> Iterator[tuple[str, str]]:
    """For each name that is no leaf's, what to name in its place."""
    if not strays:
        return
    divisions = {budget.parent for budget in budgets}
    leaves = {name.casefold().strip(): name for name in sorted({budget.id for budget in budgets} - divisions)}
    affordable = len(strays) * len(leaves) <= _MOST_COMPARISONS
    for name in sorted(strays):
        typed = name.casefold().strip()
        near = [typed] if typed in leaves else get_close_matches(typed, leaves, n=1) if affordable else []
        if name in divisions:
            yield name, "Name a budget that has no children."
        else:
            yield name, f"Did you mean {leaves[near[0]]}?" if near else "Name one that is in the tree, or add it."


def _cuts(problem: Problem, jobs: Sequence[PlannedJob]) -> Iterator[str]:
    """Protection and notice that are longer than the policy grants."""
    longest, notice = problem.policy.max_min_runtime, problem.policy.max_notice
    if cut := [job.id for job in jobs if job.spec.min_runtime > longest == job.min_runtime]:
        yield f"min_runtime is cut to policy.max_min_runtime, {format_duration(longest)}, for {listed(cut)}."
    if cut := [job.id for job in jobs if job.spec.notice > notice]:
        yield f"notice is cut to policy.max_notice, {format_duration(notice)}, for {listed(cut)}."


def _kept_protections(problem: Problem) -> Iterator[str]:
    """Protection that was granted before a window or a booking was known."""
    if not problem.calendar.claims:
        return
    protected = [job for job in problem.running if job.protected and not job.must_leave]
    latest = max((job.until for job in protected), default=problem.now)
    for claim in (claim for claim in problem.calendar.claims if claim.start < latest):
        nodes = set(claim.nodes)
        late = [job for job in protected if min(job.until, job.ends) > claim.start and not nodes.isdisjoint(job.home)]
        if kept := [job.id for job in late if claim.bars(problem.calendar.stay(job))]:
            what = f"booking {claim.name}" if claim.holder else "maintenance"
            when = clock(claim.start, problem.now)
            yield f"The protection of {listed(kept)} is kept, though it outlasts the start of {what} at {when}."
