"""What a plan says of its bound, against every placement that the verifier would pass.

Only what the plan publishes is taken from it, and any unprotected job may be stopped if no rule is broken by that.
"""

from datetime import UTC, datetime

import pytest

import gpuplan
from gpuplan.models.problem.calendar import Reservation
from gpuplan.models.problem.topology import Pool
from gpuplan.models.programme.conditions import Conditions
from gpuplan.models.schema import Given, Migrate, Preempt, Start, Wait
from gpuplan.planner.prepare import prepare
from gpuplan.planner.verify import Cluster, check
from tests.planner.exhaustive import outcomes
from tests.planner.rich_snapshots import TINY_SEEDS, tiny_snapshot

NOT_ABOUT_PLACEMENT = {"sif", "notice", "waits", "charged", "budgets", "objective"}
"""A rival has the plan's own figures. The search keeps `sif` itself."""


def published_conditions(problem, plan):
    """The jobs with a reservation keep waiting, and `given` is kept."""
    index, given = problem.topology.index, plan.solver.given or Given()
    jobs = {job.id: job for job in problem.jobs}
    on_bookings = {start.job: problem.booked[jobs[start.job]] for start in plan.start if start.by == "booking"}
    jobs |= on_bookings
    settled = [jobs[name] for name in (*given.fixed, *on_bookings)]
    where = {job: job.home for job in problem.running} | {jobs[victim.job]: () for victim in plan.preempt}
    where |= {jobs[action.job]: tuple(map(index.get, action.nodes)) for action in (*plan.start, *plan.migrate)}
    reservations = {
        jobs[wait.job]: Reservation(
            wait.reservation.start_by.timestamp(), tuple(map(index.get, wait.reservation.nodes))
        )
        for wait in plan.wait
        if wait.reservation
    }
    pools = [pool for pool in plan.fragmentation.pools if pool.allowed is not None]
    return Conditions(
        placed=where,
        reservations=reservations,
        open_to=lambda _: problem.topology.up,
        required={jobs[name] for name in given.start},
        fixed=dict.fromkeys(reservations, ()) | {job: where.get(job, ()) for job in settled},
        first={jobs[name] for name in given.first},
        before=[(jobs[higher], jobs[lower]) for higher, lower in given.before],
        floors={leaf: given.floors[leaf.id] for leaf in problem.budgets if leaf.id in given.floors},
        allowed={Pool(pool.gpu_type.lower(), pool.gpus_per_node): pool.allowed for pool in pools},
    )


def rival(problem, plan, placed):
    """The plan with another placement's decisions."""
    names = {job.id: [problem.topology.nodes[node].id for node in nodes] for job, nodes in placed.items()}
    leaving = [job for job in problem.running if placed.get(job) != job.home]
    after = [job.id for job in leaving]
    rights, waits = {start.job: start.by for start in plan.start}, {wait.job: wait for wait in plan.wait}
    return plan.model_copy(
        update={
            "start": [
                Start(
                    job=job.id,
                    nodes=names[job.id],
                    protected_until=moment(max(job.until, problem.now)),
                    after=after,
                    by=rights.get(job.id),
                )
                for job in placed
                if not job.running
            ],
            "migrate": [Migrate(job=job.id, nodes=names[job.id], after=after) for job in leaving if job in placed],
            "preempt": [victim(job) for job in leaving if job not in placed and not job.stopping],
            "notify": [],
            "wait": [
                waits.get(job.id) or Wait(job=job.id, reason="fair_share", turn_at=moment(job.turn_at))
                for job in problem.jobs
                if not job.running and job.id not in names
            ],
        }
    )


def moment(seconds):
    return seconds and datetime.fromtimestamp(seconds, UTC)


def victim(job):
    reason = "broken_gang" if job.broken else "drain" if job.draining else "reclaimed"
    return Preempt(job=job.id, reason=reason, requeue=job.spec.resumable)


def legal_rivals(snapshot, plan, least):
    """Those that are worth at least so much."""
    problem, cluster = prepare(snapshot), Cluster(snapshot)
    stoppable = {job for job in problem.running if not job.protected}
    for worth, packings in outcomes(problem, published_conditions(problem, plan), stoppable):
        for placed in packings if worth >= least else ():
            other = rival(problem, plan, placed)
            if {fault.rule for fault in check(cluster, other)} <= NOT_ABOUT_PLACEMENT:
                yield worth, other


@pytest.mark.parametrize(("engine", "seeds"), [("cpsat", TINY_SEEDS[::3]), ("milp", TINY_SEEDS[1::15])])
def test_no_legal_plan_that_keeps_what_is_given_exceeds_the_bound(engine, seeds):
    for seed in seeds:
        snapshot = gpuplan.Snapshot.model_validate(tiny_snapshot(seed))
        plan = gpuplan.plan(snapshot, engine, time_limit=None, work_limit=1)
        assert next(legal_rivals(snapshot, plan, plan.solver.bound + 1), None) is None, seed
        # The search is not blind: it finds the plan itself, or one as good.
        assert next(legal_rivals(snapshot, plan, plan.solver.objective), None), seed
