"""Time limits, notice, checkpoints, maintenance and bookings, in runs small enough to work out by hand."""

import pytest
from pytest import approx

from gpuplan.scenarios.simulator.workload.settings import BASELINES
from tests.simulator.helpers import first_starts, run, runs_of, scenario, simulation

HOUR = 3600
LIMITED = "id,team,submit,duration,gpus,time_limit"
PROTECTED = "id,team,submit,duration,gpus,min_runtime"
# Spare work is stopped after 100 minutes.
DISPLACED = "spare,t,0,5h,8,0 real,t,100m,1h,8,1h"
KNOW_THE_CALENDAR = ["greedy", "cpsat", *(name for name in BASELINES if name != "compass")]


@pytest.mark.parametrize("policy", ["greedy", "fifo", "fairtree", "fairtree-limits"])
def test_a_run_ends_at_its_time_limit(policy):
    figures = run("a,t,0,9h,8,1h b,t,0,1h,8,1h", header=LIMITED, nodes=1, policy=policy)
    assert (figures.finished, figures.timed_out, figures.completion_mean_seconds) == (2, 1, 1.5 * HOUR)


def test_backfill_by_limits_holds_back_a_short_job_that_says_it_is_long():
    rows = "a,t,0,1000,8,1000 head,t,1,100,16,100 vague,t,2,500,8,5000 honest,t,3,300,8,900"
    options = {"header": LIMITED, "nodes": 2}
    assert first_starts(rows, policy="fairtree", **options) == {"a": 0, "vague": 2, "honest": 502, "head": 1000}
    assert first_starts(rows, policy="fairtree-limits", **options) == {"a": 0, "honest": 3, "head": 1000, "vague": 1100}


def test_made_up_limits_are_never_too_short_and_change_no_job():
    plain, limited = (simulation(time_limits=limits).world.typical for limits in (False, True))
    assert [(job.id, job.duration) for job in plain] == [(job.id, job.duration) for job in limited]
    used = sorted(job.duration / job.time_limit for job in limited)
    assert used[-1] <= 1 and used[len(used) // 2] == approx(2 / 3, abs=0.04)


@pytest.mark.parametrize("epoch", ["5m", "events"])
def test_a_warned_job_runs_out_its_notice_and_loses_nothing(epoch):
    figures, starts = runs_of(simulation(DISPLACED, header=PROTECTED, nodes=1, notice="20m", epoch=epoch))
    assert [hour for hour, _ in starts["real"] + starts["spare"]] == [2, 0, 3]
    assert (figures.notices, figures.preemptions, figures.lost_gpu_hours, figures.goodput) == (1, 1, 0, 1)


@pytest.mark.parametrize("epoch", ["5m", "events"])
def test_notice_is_given_in_time_for_a_promised_date(epoch):
    rows = "long,a,0,3d,8,2h gang,b,600,1h,8,1h"
    sim = simulation(rows, header=PROTECTED, nodes=1, shares={"a": 1, "b": 9}, notice="15m", epoch=epoch, days=0.11)
    figures, starts = runs_of(sim)
    assert (starts["gang"][0][0], figures.notices, figures.promises_kept, figures.promises_broken) == (2, 1, 1, 0)


@pytest.mark.parametrize("policy", ["greedy", "fairtree"])
def test_a_stopped_job_goes_back_to_its_checkpoint_and_takes_time_to_restart(policy):
    figures = run(DISPLACED, header=PROTECTED, nodes=1, policy=policy, checkpoint_every="1h", restart_cost="10m")
    assert figures.lost_gpu_hours == approx(8 * (40 + 10) / 60)
    assert figures.days * 24 == approx(5 + 1 + 50 / 60)


def test_a_job_that_is_stopped_while_it_restarts_loses_only_the_time_that_it_had():
    rows = DISPLACED + " again,t,165m,1h,8,1h"
    figures = run(rows, header=PROTECTED, nodes=1, policy="fairtree", checkpoint_every="1h", restart_cost="10m")
    assert figures.lost_gpu_hours == approx(8 * (40 + 5 + 10) / 60)


@pytest.mark.parametrize("policy", ["greedy", "fairtree"])
def test_a_victim_takes_time_to_exit_under_every_policy(policy):
    quick, slow = (
        run(DISPLACED, header=PROTECTED, nodes=1, policy=policy, epoch="events", exit_time=t) for t in (0, 90)
    )
    assert slow.lost_gpu_hours - quick.lost_gpu_hours == approx(8 * 90 / 3600)
    assert (slow.days - quick.days) * 86_400 == approx(90)


def test_a_start_keeps_its_claim_through_plans_while_its_victim_exits():
    rows = "filler,t,0,9h,8,0,0 first,t,1h,1h,8,1h,0 higher,t,65m,1h,8,1h,9"
    _, starts = runs_of(simulation(rows, header=f"{PROTECTED},priority", nodes=1, exit_time="12m"))
    assert starts["first"][0][0] == approx(1.2)


def test_useful_hours_leave_out_work_done_again_and_restarts():
    # Alone on its node, the team is owed all that it holds: 2 h 40 min, of which 40 and 10 minutes are lost.
    rows, costs = "long,t,0,100m,8,1m,0 urgent,t,40m,10m,8,10m,9", {"checkpoint_every": "1h", "restart_cost": "10m"}
    figures = run(rows, header=f"{PROTECTED},priority", nodes=1, epoch="events", **costs)
    assert (figures.owed_delivered, figures.useful_hours) == (approx(1), approx(110 / 160))


def test_telling_the_planner_of_checkpoints_saves_work_and_delivers_more():
    lab = {"nodes": 24, "days": 2, "warmup_days": 0.5, "epoch": "10m"}
    told, not_told = run(**lab), run(**lab, hide_checkpoints=True)
    assert told.lost_gpu_hours < 0.7 * not_told.lost_gpu_hours
    assert told.useful_hours > not_told.useful_hours


@pytest.mark.parametrize(("hidden", "victim"), [(False, "b"), (True, "a")])
def test_the_planner_stops_the_job_that_has_just_saved_if_it_is_told(hidden, victim):
    # At 125 min b has saved 5 minutes ago, and a, which has the shorter run, 55 minutes ago.
    rows = "b,t,0,9h,8,0 a,t,10m,9h,8,0 real,t,125m,1h,8,1h"
    sim = simulation(rows, header=PROTECTED, nodes=2, checkpoint_every="1h", hide_checkpoints=hidden)
    _, starts = runs_of(sim)
    assert [name for name in "ab" if len(starts[name]) == 2] == [victim]


WINDOW = """
    nodes:
      - {id: n, gpus: 8, maintenance: [{start: 2026-01-01T04:00:00Z, end: 2026-01-01T06:00:00Z, by_limit: %s}]}
    budgets: [{id: t, share: 1}]
    jobs: [{id: long, budget: t, gpus_per_instance: 8, min_runtime: 1h, notice: 10m, time_limit: 10h}]
"""


def test_a_node_works_until_its_window_and_is_back_when_it_ends():
    figures, starts = runs_of(scenario(WINDOW % "false"))
    assert [hour for hour, _ in starts["long"]] == [0, 6]
    assert (figures.days * 24, figures.goodput, figures.notices, figures.drain_max_seconds) == (12, 1, 1, 0)


@pytest.mark.parametrize("policy", KNOW_THE_CALENDAR)
def test_draining_by_time_limits_leaves_the_node_idle(policy):
    figures, starts = runs_of(scenario(WINDOW % "true", policy=policy))
    assert (starts["long"], figures.occupancy) == ([(6, ["n"])], approx(10 / 14))


@pytest.mark.parametrize("policy", [name for name in KNOW_THE_CALENDAR if name != "quota"])
def test_a_booking_is_served_on_time(policy):
    sim = scenario(
        """
        nodes: [{id: n, gpus: 8}]
        budgets: [{id: guests, share: 9}, {id: school, share: 1}, {id: course, parent: school, share: 1}]
        bookings: [{id: exam, budget: school, nodes: [n], start: 2026-01-01T02:00:00Z, end: 2026-01-01T04:00:00Z}]
        jobs:
          - {id: exam, budget: course, gpus_per_instance: 8, min_runtime: 1h, duration: 1h, priority: 1,
             submitted_at: 2026-01-01T02:00:00Z}
          - {id: first, budget: guests, gpus_per_instance: 8, min_runtime: 1h, duration: 1h}
          - {id: long, budget: guests, gpus_per_instance: 8, min_runtime: 8h, duration: 9h,
             submitted_at: 2026-01-01T02:30:00Z}
        """,
        policy=policy,
    )
    _, starts = runs_of(sim)
    assert (starts["first"][0][0], starts["exam"][0][0]) == (0, 2)
    assert starts["long"][0][0] == 4


def test_a_failure_in_a_window_keeps_the_node_down_until_it_is_repaired():
    window = {"maintenance": 1, "maintenance_at": "1h", "maintenance_for": "1h"}
    sim = simulation("a,t,0,1h,8 b,t,3d,1h,8", nodes=1, policy="fifo", failures=24, repair="10h", **window)
    states = [(now, sim.cluster.nodes[0].state) for now in sim.epochs()]
    failed_at = next(now for now, state in states if state == "down")
    assert failed_at < HOUR
    assert all(state == "down" for now, state in states if failed_at <= now < failed_at + 9.9 * HOUR)


def test_the_records_that_are_kept_between_epochs_stay_true():
    lively = {"notice": "20m", "checkpoint_every": "2h", "migratable": 0.5, "failures": 8, "drains": 8, "users": 2}
    for options in (lively, lively | {"checkpoint_every": None}):
        sim = simulation(nodes=12, days=0.6, warmup_days=0, epoch="20m", **options)
        for _ in sim.epochs():
            kept = sim.camera.take()
            for task in (sim.cluster.running | sim.cluster.pending).values():
                task.record = None
            assert kept == sim.camera.take()
        assert all(sim.meter.counts[name] for name in ("notices", "preemptions", "failed_runs"))
