"""Runs small enough to work out by hand."""

import pytest
from pytest import approx

from gpuplan.scenarios.simulator.cluster.legality import IllegalAction
from gpuplan.scenarios.simulator.figures.meter import MAX_SAMPLES
from tests.simulator.helpers import run, simulation

WITH_PROTECTION = "id,team,submit,duration,gpus,min_runtime,resumable"


@pytest.mark.parametrize("policy", ["greedy", "cpsat", "milp", "fifo", "fairtree", "compass"])
def test_two_jobs_take_turns_on_one_node(policy):
    figures = run("a,t,0,3600,8 b,t,0,3600,8", nodes=1, policy=policy)
    assert (figures.jobs, figures.finished, figures.occupancy, figures.goodput) == (2, 2, 1, 1)
    assert (figures.wait_mean_seconds, figures.completion_mean_seconds) == (1800, 5400)


def test_gpus_idle_until_the_next_epoch_but_not_until_the_next_event():
    rows = "a,t,0,400,8 b,t,0,400,8"
    assert run(rows, nodes=1, policy="fifo").occupancy == approx(800 / 1000)
    assert run(rows, nodes=1, policy="fifo", epoch="events").occupancy == 1


def test_one_teams_surplus_does_not_make_up_for_anothers_shortfall():
    # Each is owed 4 GPUs while it asks: a for 1 h, in which it gets 8; b for 3 h, in the last 2 of which it gets 4.
    figures = run("x,a,0,1h,8 y,b,0,2h,4", nodes=1, policy="fifo", shares={"a": 1, "b": 1})
    a, b = figures.teams["a"], figures.teams["b"]
    assert (a.owed_gpu_hours, a.delivered_gpu_hours, b.owed_gpu_hours, b.delivered_gpu_hours) == (4, 8, 12, 8)
    assert figures.owed_delivered == (4 + 8) / 16
    assert (figures.worst_team, figures.worst_team_delivered) == ("b", approx(2 / 3))


def test_a_team_is_owed_no_more_than_it_asks_for_and_nothing_for_spare_work():
    figures = run("x,a,0,1h,2,1h,yes y,a,0,1h,4,0,yes", header=WITH_PROTECTION, nodes=1, policy="fifo")
    team = figures.teams["a"]
    assert (team.owed_gpu_hours, team.delivered_gpu_hours, team.spare_gpu_hours) == (2, 2, 4)


@pytest.mark.parametrize("policy", ["greedy", "fairtree", "priority"])
def test_a_preempted_job_does_its_latest_work_again(policy):
    figures = run("spare,t,0,2h,8,0,yes real,t,1h,1h,8,1h,yes", header=WITH_PROTECTION, nodes=1, policy=policy)
    assert (figures.preemptions, figures.finished, figures.occupancy) == (1, 2, 1)
    assert figures.lost_gpu_hours == approx(8 * 5 / 60)
    assert figures.goodput == approx(180 / 185)


def test_a_job_that_cannot_resume_loses_everything():
    figures = run("spare,t,0,2h,8,0,no real,t,1h,1h,8,1h,yes", header=WITH_PROTECTION, nodes=1)
    assert (figures.killed, figures.finished, figures.lost_gpu_hours, figures.goodput) == (1, 1, 8, 0.5)


def test_a_moved_job_stands_still():
    # When b and d leave, both nodes are half full, and one job moves.
    figures = run(
        "a,t,0,1000,4 b,t,0,100,4 c,t,0,1000,4 d,t,0,100,4", nodes=2, policy="compass", epoch="events", move_cost=8
    )
    assert (figures.moves, figures.lost_gpu_hours) == (1, approx(4 * 8 / 3600))
    assert figures.completion_mean_seconds == (1000 + 1008 + 200) / 4


def test_sif_counts_only_partial_nodes_that_another_packing_avoids():
    figures = run("a,t,0,1000,4 b,t,0,100,4 c,t,0,1000,4 d,t,0,100,4", nodes=2, policy="fifo", epoch="events")
    assert (figures.sif, figures.wcc_coverage) == (approx(0.9), 1)
    lone = run("a,t,0,1000,5 b,t,0,1000,5", nodes=2, policy="fifo")
    assert (lone.sif, lone.wcc_coverage) == (0, 0)


def test_a_debug_job_counts_only_if_the_first_plan_starts_it():
    rows = "a,t,0,1h,8,1h,yes late,t,10,600,1,10m,yes prompt,t,7210,600,1,10m,yes"
    figures = run(rows, header=WITH_PROTECTION, nodes=1)
    assert figures.debug_first_epoch == 0.5
    assert figures.waits["debug"].max_seconds == 3590


def test_a_promise_is_made_and_kept():
    rows = "long,a,0,3d,8,2h,yes gang,b,600,1h,8,1h,yes"
    for epoch in ("5m", "events"):
        figures = run(rows, header=WITH_PROTECTION, nodes=1, shares={"a": 1, "b": 9}, epoch=epoch, days=0.2)
        assert (figures.promises_kept, figures.promises_broken) == (1, 0)
        assert figures.waits["8"].max_seconds == 7200 - 600


def test_a_promise_on_a_node_that_fails_is_broken():
    rows = "long,a,0,3d,8,2h,yes gang,b,600,1h,8,1h,yes"
    sim = simulation(rows, header=WITH_PROTECTION, nodes=1, shares={"a": 1, "b": 9}, days=0.1)
    figures = sim.run(lambda sim: sim.cluster.now == 1800 and sim.cluster.take_down(0)).figures
    assert (figures.promises_kept, figures.promises_broken, figures.failed_runs) == (0, 1, 1)


def test_the_planner_is_shown_what_the_ledger_charged():
    sim = simulation("x,a,0,2h,4,1h,yes spare,b,0,9h,4,0,yes last,b,5h,60,1,0,yes", header=WITH_PROTECTION, nodes=2)
    seen = {now: {budget.id: budget.used_gpu_hours for budget in sim.camera.take().budgets} for now in sim.epochs()}
    assert seen[3600] == {"a": 4, "b": 0}
    assert seen[5 * 3600] == {"a": 8, "b": 0}


def test_a_job_that_never_starts_still_counts_as_waiting():
    figures = run("a,t,0,9d,8 b,t,0,1h,8", nodes=1, policy="fifo", days=1)
    assert (figures.unstarted, figures.waits["8"].max_seconds) == (1, 86400)


@pytest.mark.parametrize("policy", ["greedy", "fifo"])
def test_a_job_larger_than_the_cluster_blocks_nobody(policy):
    figures = run("huge,t,0,60,64 b,t,0,60,8", nodes=1, policy=policy)
    assert (figures.jobs, figures.refused, figures.finished) == (2, 1, 1)


def test_the_warm_up_and_the_emptying_at_the_end_are_not_averaged():
    figures = run("a,t,0,1d,1 b,t,1d,2d,8 c,t,3d,30d,1", nodes=1, policy="fifo", warmup_days=1)
    assert (figures.days, figures.occupancy, figures.finished) == (2, 1, 2)


def test_with_a_warm_up_every_policy_is_judged_by_the_same_jobs():
    # The early job really waited until after the warm-up, and FIFO starts it inside.
    rows, header = "early,t,0,30h,31h,8 late,t,26h,32h,33h,8 last,t,3d,3d,73h,8", "id,team,submit,start,end,gpus"
    real, replayed = (run(rows, header=header, nodes=1, policy=one, warmup_days=1) for one in ("history", "fifo"))
    assert (real.teams["t"].jobs, replayed.teams["t"].jobs) == (2, 2)
    assert (real.wait_mean_seconds, replayed.wait_mean_seconds) == (3 * 3600, 0)


def test_a_job_that_is_refused_or_cut_off_is_counted_and_improves_nothing():
    rows = "huge,t,0,10h,64 small,t,0,2h,1 long,u,0,48h,1"
    teams = run(rows, nodes=1, policy="fifo", days=1, shares={"t": 1, "u": 1}).teams
    assert [(team.jobs, team.refused, team.unfinished) for team in teams.values()] == [(2, 1, 1), (1, 0, 1)]
    assert (teams["t"].wait_max_seconds, teams["u"].completion_mean_seconds) == (24 * 3600, 48 * 3600)
    # For the 10 hours that the job would have run, its team is owed its half of the node.
    assert (teams["t"].owed_gpu_hours, teams["t"].delivered_gpu_hours) == (40, 2)


def test_history_stays_bounded_and_adds_up():
    result = simulation("a,t,0,3000d,4", nodes=1, policy="fifo").run()
    assert len(result.history.days) <= MAX_SAMPLES + 1
    assert (result.history.days[-1], set(result.history.occupancy)) == (3000, {0.5})


@pytest.mark.parametrize(("nodes", "fault"), [([0, 0], "cannot take"), ([0], "1 of its 2"), ([1, 2], "across domains")])
def test_the_cluster_refuses_an_illegal_start(nodes, fault):
    sim = simulation("a,t,0,60,16", nodes=4, rack_nodes=2, policy="fifo")
    next(sim.epochs())
    with pytest.raises(IllegalAction, match=fault):
        sim.cluster.start(sim.cluster.pending["a"], nodes)


def test_jobs_that_never_save_any_work_do_not_run_for_ever():
    figures = run("x,a,0,90d,8 y,b,0,90d,8", nodes=1, lost_work="30d", epoch="6h", lookback="1d")
    assert figures.finished == 0 and figures.preemptions > 10 and figures.days <= 120
