"""Every plan of a tiny snapshot. It is written from the snapshot's fields, and the verifier says which are legal.

Nothing here knows of the problem, the programme or the engines.
"""

from collections import Counter
from datetime import timedelta
from itertools import combinations_with_replacement, product

from gpuplan.models.schema import Migrate, Preempt, Start, Wait
from gpuplan.planner.verify import Cluster, check, score

ABOUT_FIGURES = {"notice", "waits", "charged", "budgets", "rights", "objective"}
"""A rival borrows the figures of a plan. Of those only the budgets' targets and lags count, which are verified."""
ALSO_ABOUT_FIGURES = "the plan says otherwise", "has a turn_at", "the totals", "are allowed", "should be protected"
STOPS = ()


def scores(snapshot, plan, dates):
    """The rights and the worth of each legal plan that gives these new dates, or else starts their jobs."""
    cluster = Cluster(snapshot)
    for placed in _placements(snapshot, snapshot.jobs, {}, Counter(), frozenset()):
        for rival in _plans(snapshot, plan, placed, dates):
            if not any(map(_counts, check(cluster, rival))):
                yield score(cluster, rival)


def _counts(fault):
    """A late date could be added to any plan, and would change nothing else."""
    words = (*ALSO_ABOUT_FIGURES, "no date")
    return fault.rule not in ABOUT_FIGURES and not any(each in fault.message for each in words)


def _placements(snapshot, jobs, placed, gpus, receiving):
    """Each choice of nodes, or of none, for every job, that puts too many GPUs on no node that receives any."""
    if not jobs:
        yield placed
        return
    job, sizes = jobs[0], {node.id: node.gpus for node in snapshot.nodes}
    needs = [part.gpus_per_instance for part in job.parts for _ in range(part.instances)]
    for nodes in _choices(snapshot, job):
        more = gpus.copy()
        for node, need in zip(nodes, needs, strict=False):
            more[node] += need
        taking = receiving if job.run and nodes == job.run.nodes else receiving.union(nodes)
        if all(more[node] <= sizes[node] for node in taking):
            yield from _placements(snapshot, jobs[1:], placed | {job.id: nodes}, more, taking)


def _choices(snapshot, job):
    yield STOPS
    if job.exiting(snapshot.now):
        return
    if job.run:
        yield job.run.nodes
    if job.migratable or not job.run:
        by_domain = [
            node.id for node in sorted(snapshot.nodes, key=lambda node: node.domain or "") if node.state == "up"
        ]
        for parts in product(*(combinations_with_replacement(by_domain, part.instances) for part in job.parts)):
            nodes = [node for part in parts for node in part]
            if not job.run or nodes != job.run.nodes:
                yield nodes


def _plans(snapshot, plan, placed, dates):
    """A start may claim its budget's booking, or not."""
    running = [job for job in snapshot.jobs if job.run]
    leaving = [job for job in running if placed[job.id] != job.run.nodes]
    after, waits = [job.id for job in leaving], {wait.job: wait for wait in plan.wait}
    starting = [job for job in snapshot.jobs if not job.run and placed[job.id]]

    def start(job, by):
        until = snapshot.now + timedelta(hours=plan.classes[job.id] == "funded")
        return Start(job=job.id, nodes=placed[job.id], protected_until=until, after=after, by=by)

    def wait(job):
        theirs = waits.get(job.id) or Wait(job=job.id, reason="fair_share", turn_at=snapshot.now)
        given = job.reservation if job.reservation and job.reservation.start_by > snapshot.now else None
        kept = theirs.reservation if job.id in waits else given
        return theirs.model_copy(
            update={"reservation": kept if job.id in dates or not is_new(snapshot, theirs) else None}
        )

    decisions = {
        "migrate": [Migrate(job=job.id, nodes=placed[job.id], after=after) for job in leaving if placed[job.id]],
        "preempt": [_victim(snapshot, job) for job in leaving if not (placed[job.id] or job.exiting(snapshot.now))],
        "wait": [wait(job) for job in snapshot.jobs if not (job.run or placed[job.id])],
        "notify": [],
    }
    booked = {node for booking in snapshot.bookings for node in booking.nodes}
    claims = ([None, "booking"] if booked.issuperset(placed[job.id]) else [None] for job in starting)
    for grounds in product(*claims):
        yield plan.model_copy(update=decisions | {"start": list(map(start, starting, grounds))})


def is_new(snapshot, wait):
    """Whether a wait has a date that its job did not come with."""
    (job,) = (job for job in snapshot.jobs if job.id == wait.job)
    return wait.reservation is not None and not (
        job.reservation and job.reservation.start_by == wait.reservation.start_by
    )


def _victim(snapshot, job):
    nodes = [node for node in snapshot.nodes if node.id in job.run.nodes]
    broken = len(job.run.nodes) < job.instance_count or any(node.state == "down" for node in nodes)
    draining = any(
        node.state == "draining" or any(each.covers(snapshot.now) for each in node.maintenance) for node in nodes
    )
    return Preempt(
        job=job.id, reason="broken_gang" if broken else "drain" if draining else "reclaimed", requeue=job.resumable
    )
