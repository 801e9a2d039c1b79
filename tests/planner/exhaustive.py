"""Every plan of a tiny snapshot. It is written from the snapshot's fields, and the verifier says which are legal.

Nothing here knows of the problem, the programme or the engines.
"""

from collections import Counter
from datetime import timedelta
from itertools import combinations_with_replacement, product
from typing import NamedTuple

from gpuplan.models.schema import Migrate, Preempt, Resize, Start, Wait
from gpuplan.planner.verify import Facts, check, score

ABOUT_FIGURES = {"notice", "waits", "charged", "budgets", "rights", "objective"}
"""A rival borrows the figures of a plan. Of those only the budgets' targets and lags count, which are verified."""
ALSO_ABOUT_FIGURES = "the plan says otherwise", "has a turn_at", "the totals", "are allowed", "should be protected"
OF_A_RESIZE = "is resized as", "when its notice ends"
STOPS = ()


class Resized(NamedTuple):
    """A choice that is no move, and that may leave roles short."""

    nodes: list
    role_sizes: dict


def scores(snapshot, plan, dates):
    """The rights and the worth of each legal plan that gives these new dates, or else starts their jobs."""
    cluster = Facts(snapshot, {resize.job for resize in plan.resize})
    for placed in _placements(snapshot, snapshot.jobs, {}, Counter(), frozenset()):
        for rival in _plans(snapshot, plan, placed, dates):
            if not any(map(_counts, check(cluster, rival))):
                yield score(cluster, rival)


def _counts(fault):
    """A late date could be added to any plan, and would change nothing else."""
    words = (*ALSO_ABOUT_FIGURES, *OF_A_RESIZE, "no date")
    return fault.rule not in ABOUT_FIGURES and not any(each in fault.message for each in words)


def _placements(snapshot, jobs, placed, gpus, receiving):
    """Each choice of nodes, or of none, for every job, that puts too many GPUs on no node that receives any."""
    if not jobs:
        yield placed
        return
    job, sizes = jobs[0], {node.id: node.gpus for node in snapshot.nodes}
    for choice in (*_choices(snapshot, job), *_other_sizes(snapshot, job)):
        place = choice if isinstance(choice, Resized) else Resized(choice, job.run.role_sizes if job.run else {})
        nodes, more = place.nodes, gpus.copy()
        needs = [
            part.gpus_per_instance for part, size in zip(job.parts, job.sizes(place), strict=True) for _ in range(size)
        ]
        for node, need in zip(nodes, needs, strict=False):
            more[node] += need
        taking = receiving.union(Counter(nodes) - Counter(job.run.nodes if job.run else ()))
        if all(more[node] <= sizes.get(node, 0) for node in taking):
            yield from _placements(snapshot, jobs[1:], placed | {job.id: choice}, more, taking)


def _choices(snapshot, job):
    yield STOPS
    if job.exiting(snapshot.now):
        return
    if job.run:
        yield job.run.nodes
    if job.migratable if job.run else not job.elastic:
        sizes = job.sizes(job.run) if job.run else [part.instances for part in job.parts]
        for parts in product(*(combinations_with_replacement(_up(snapshot), size) for size in sizes)):
            nodes = [node for part in parts for node in part]
            if not job.run or nodes != job.run.nodes:
                yield nodes


def _up(snapshot):
    return [node.id for node in sorted(snapshot.nodes, key=lambda node: node.domain or "") if node.state == "up"]


def _other_sizes(snapshot, job):
    """A start lists its minimum first. A run may keep instances on nodes that are not up."""
    if job.exiting(snapshot.now) or not (job.elastic or (job.run and job.replace_lost)):
        return
    names = list(dict.fromkeys([*_up(snapshot), *(job.run.nodes if job.run else ())]))

    def lists(part):
        firsts = [()] if job.run else list(combinations_with_replacement(names, part.fewest))
        for first, size in product(firsts, range(part.fewest, part.instances + 1)):
            if job.run and part.segment:
                yield from product(names, repeat=size)
            else:
                yield from (first + rest for rest in combinations_with_replacement(names, size - len(first)))

    for parts in product(*map(lists, job.parts)):
        sizes = {role.name: len(own) for role, own in zip(job.roles, parts, strict=False)}
        yield Resized([node for part in parts for node in part], sizes)


def _plans(snapshot, plan, placed, dates):
    """A start may claim its budget's booking, or not."""
    resized = [job for job in snapshot.jobs if job.run and isinstance(placed[job.id], Resized)]
    leaving = [job for job in snapshot.jobs if job.run and placed[job.id] != job.run.nodes and job not in resized]
    down, waits = {node.id for node in snapshot.nodes if node.state == "down"}, {wait.job: wait for wait in plan.wait}
    shrinking = [job for job in resized if (Counter(job.run.nodes) - Counter(placed[job.id].nodes)).keys() - down]
    after = [job.id for job in (*leaving, *shrinking)]
    starting = [job for job in snapshot.jobs if not job.run and placed[job.id]]

    def start(job, by):
        until = snapshot.now + timedelta(hours=plan.classes[job.id] == "funded")
        return Start(job=job.id, **where(job)._asdict(), protected_until=until, after=after, by=by)

    def where(job):
        return placed[job.id] if isinstance(placed[job.id], Resized) else Resized(placed[job.id], {})

    def wait(job):
        theirs = waits.get(job.id) or Wait(job=job.id, reason="fair_share", turn_at=snapshot.now)
        given = job.reservation if job.reservation and job.reservation.start_by > snapshot.now else None
        kept = theirs.reservation if job.id in waits else given
        return theirs.model_copy(
            update={"reservation": kept if job.id in dates or not is_new(snapshot, theirs) else None}
        )

    decisions = {
        "migrate": [Migrate(job=job.id, nodes=placed[job.id], after=after) for job in leaving if placed[job.id]],
        "resize": [Resize(job=job.id, **where(job)._asdict(), after=after, reason="grown") for job in resized],
        "preempt": [
            _victim(snapshot, plan, job) for job in leaving if not (placed[job.id] or job.exiting(snapshot.now))
        ],
        "wait": [wait(job) for job in snapshot.jobs if not (job.run or placed[job.id])],
        "notify": [],
    }
    booked = {node for booking in snapshot.bookings for node in booking.nodes}
    claims = ([None, "booking"] if booked.issuperset(where(job).nodes) else [None] for job in starting)
    for grounds in product(*claims):
        yield plan.model_copy(update=decisions | {"start": list(map(start, starting, grounds))})


def is_new(snapshot, wait):
    """Whether a wait has a date that its job did not come with."""
    (job,) = (job for job in snapshot.jobs if job.id == wait.job)
    return wait.reservation is not None and not (
        job.reservation and job.reservation.start_by == wait.reservation.start_by
    )


def _victim(snapshot, plan, job):
    """Whatever must leave, the plan stops or moves too. What it promises a broken gang binds its rivals."""
    reason = "drain" if job.id in {move.job for move in plan.migrate} and _is_draining(snapshot, job) else "reclaimed"
    theirs = [victim for victim in plan.preempt if victim.job == job.id]
    return theirs[0] if theirs else Preempt(job=job.id, reason=reason, requeue=job.resumable)


def _is_draining(snapshot, job):
    nodes = [node for node in snapshot.nodes if node.id in job.run.nodes]
    return any(
        node.state == "draining" or any(each.covers(snapshot.now) for each in node.maintenance) for node in nodes
    )
