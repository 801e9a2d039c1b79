"""The first step of an epoch: from a snapshot to the problem that every engine solves."""

from __future__ import annotations

from itertools import chain

from gpuplan.models.objective import Pricing
from gpuplan.models.problem import Problem
from gpuplan.models.schema import Snapshot
from gpuplan.planner.prepare import (
    bookings,
    budgets,
    claims,
    dates,
    debug,
    growth,
    oddities,
    punctual,
    queues,
    replacements,
    shares,
    targets,
    turns,
)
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
    punctual.round_time_limits(problem, reader.special)
    replacements.cut_and_mend(problem, reader, shapes)
    oddities.examine(snapshot, problem, reader.special)
    bookings.fund_running_jobs(problem)
    queues.order_queues(problem)
    shares.mark_running_jobs(problem)
    dates.examine_reservations(problem, reader.special, snapshot.bookings)
    punctual.allow_for_notices(problem)
    problem.due |= problem.replacements
    claims.give_first_claims(problem, shapes)
    turns.set_turns(problem, reader.special, shapes.fits_the_up_nodes)
    targets.set_targets(problem, lambda shape: shapes.fits_the_up_nodes(shapes.least(shape)))
    shares.set_shares(problem)
    debug.give_head_starts(problem)
    bookings.make_twins(problem)
    growth.allow_growth(problem, reader, shapes)
    pricing = Pricing(problem)
    samples = [each.sample for each in problem.growth]
    for job in chain(jobs, problem.replacements, samples, *problem.twins.values()):
        pricing.price(job)
    return problem
