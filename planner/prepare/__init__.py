"""The first step of an epoch: from a snapshot to the problem that every engine solves."""

from __future__ import annotations

from itertools import chain

from gpuplan.models.objective import Pricing
from gpuplan.models.problem import Problem
from gpuplan.models.schema import Snapshot
from gpuplan.planner.prepare import bookings, budgets, dates, debug, oddities, punctual, queues, shares, targets, turns
from gpuplan.planner.prepare.cluster import read_calendar, read_resources, read_topology
from gpuplan.planner.prepare.jobs import JobReader, by_age
from gpuplan.planner.prepare.requests import Requests
from gpuplan.planner.prepare.shapes import ShapeReader


def prepare(snapshot: Snapshot) -> Problem:
    """Each step settles something about the jobs or the budgets that later steps read."""
    specs = by_age(snapshot)
    requests = Requests(specs)
    resources = read_resources(snapshot, requests.parts)
    topology = read_topology(snapshot, specs, resources)
    tree = budgets.read_budgets(snapshot)
    shapes = ShapeReader(snapshot, resources, topology, requests.parts)
    reader = JobReader(snapshot, topology, tree, shapes)
    jobs = reader.read_all(specs, requests)
    problem = Problem(
        now=snapshot.now.timestamp(),
        policy=snapshot.policy,
        resources=resources,
        topology=topology,
        calendar=read_calendar(snapshot, topology, tree),
        budgets=tree,
        jobs=jobs,
        running=[job for job in jobs if job.running],
        startable=[job for job in jobs if not job.running and job.ready and job.possible],
    )
    oddities.examine(snapshot, problem, reader.special)
    punctual.round_time_limits(problem, reader.special)
    bookings.fund_running_jobs(problem)
    queues.order_queues(problem)
    shares.mark_running_jobs(problem)
    dates.examine_reservations(problem, reader.special, snapshot.bookings)
    punctual.allow_for_notices(problem)
    turns.set_turns(problem, reader.special, shapes.fits_the_up_nodes)
    targets.set_targets(problem, shapes.fits_the_up_nodes)
    shares.set_shares(problem)
    debug.give_head_starts(problem)
    bookings.make_twins(problem)
    pricing = Pricing(problem)
    for job in chain(jobs, *problem.twins.values()):
        pricing.price(job)
    return problem
