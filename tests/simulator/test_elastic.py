"""Elastic jobs and jobs that outlive a lost node, under the planner and the baselines."""

import pytest

from gpuplan.scenarios.simulator.cluster.outages import _Event
from tests.simulator.helpers import gpuplan, run, runs_of, scenario
from tests.thorough import slow

EVERY_POLICY = pytest.mark.parametrize("policy", ["greedy", "cpsat", "fairtree", "fifo"])


def lab(nodes, *jobs):
    listed = "".join(f"  - {{budget: a, min_runtime: 1h, gpus_per_instance: 8, {job}}}\n" for job in jobs)
    return f"nodes: [{{id: 'n[1-{nodes}]', gpus: 8}}]\nbudgets: [{{id: a, share: 1}}]\njobs:\n{listed}"


def fail_at(sim, hours, node):
    """Makes a run lose this node."""
    sim._outages._events.append(_Event(hours * 3600, "down", node))
    return sim


@EVERY_POLICY
@pytest.mark.parametrize(("efficiency", "hours"), [(1, 18), (0.9, 16.2)])
def test_half_the_instances_take_twice_as_long_less_what_scaling_loses(policy, efficiency, hours):
    figures, _ = runs_of(
        scenario(lab(2, "id: x, instances: 4, min_instances: 1, duration: 9h"), policy=policy, efficiency=efficiency)
    )
    assert figures.completion_mean_seconds == pytest.approx(hours * 3600)


@EVERY_POLICY
def test_a_job_grows_when_room_comes_free_and_pays_its_restart(policy):
    """It does one of its four hours in the two that it has half its size, and restarts for six minutes."""
    jobs = "id: a, instances: 2, duration: 2h", "id: x, instances: 4, min_instances: 2, duration: 4h, restart_cost: 6m"
    figures, _ = runs_of(scenario(lab(4, *jobs), policy=policy, efficiency=1))
    assert (figures.resizes, figures.preemptions, figures.lost_gpu_hours) == (1, 0, pytest.approx(3.2))
    assert figures.completion_mean_seconds == pytest.approx((2 + 5.1) / 2 * 3600)


@EVERY_POLICY
@pytest.mark.parametrize(
    ("fields", "options", "lost_minutes"),
    [("", {}, 36), ("replace_lost: true", {}, 6), ("replace_lost: true", {"roll_back": True}, 36)],
)
def test_a_replacement_costs_the_restart_and_a_stop_the_unsaved_work_too(policy, fields, options, lost_minutes):
    text = lab(3, f"id: x, instances: 2, duration: 4h, restart_cost: 6m, checkpoint_every: 1h, {fields}")
    sim = scenario(text, policy=policy, repair="9d", **options)
    sim.cluster.on_start.append(lambda task: task.restarts or fail_at(sim, 1.5, task.nodes[0]))
    figures, _ = runs_of(sim)
    assert (figures.outlived, figures.failed_runs) == ((1, 0) if fields else (0, 1))
    assert figures.lost_gpu_hours == pytest.approx(16 * lost_minutes / 60)
    assert figures.completion_mean_seconds == pytest.approx(4 * 3600 + 60 * lost_minutes)


@EVERY_POLICY
def test_a_gang_with_no_room_for_a_replacement_is_stopped(policy):
    sim = fail_at(scenario(lab(2, "id: x, instances: 2, duration: 4h, replace_lost: true"), policy=policy), 1, 0)
    figures, starts = runs_of(sim)
    assert (figures.failed_runs, [hour for hour, _ in starts["x"]]) == (1, [0, 5])


@pytest.mark.parametrize("policy", ["greedy", "priority", "quota", "fairtree", "pods"])
def test_a_troubled_lab_keeps_every_rule(policy):
    """The cluster refuses any illegal action."""
    troubles = {"failures": 30, "drains": 8, "elastic": 0.8, "replace_lost": 0.7, "notice": "5m"}
    figures = run(workload="racks", nodes=72, segment=4, days=0.5, warmup_days=0, policy=policy, **troubles)
    assert figures.outlived and 0.3 < figures.goodput <= figures.occupancy <= 1


@slow
def test_sizes_do_not_flutter():
    figures = run(nodes=32, days=2, warmup_days=0, elastic=1)
    assert figures.resizes and figures.resizes_an_hour_max <= 1


def test_compass_says_that_it_knows_no_elastic_jobs():
    result = gpuplan("simulate", "lab", "--elastic", 1, "--policy", "compass", exit_code=2)
    assert "knows no elastic jobs" in result.output
