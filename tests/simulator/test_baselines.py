import random

import pytest

from tests.simulator.helpers import first_starts, run, simulation

PROTECTED = "id,team,submit,duration,gpus,min_runtime"
EVEN = {"a": 1, "b": 1}


def nodes_after_one_plan(rows, **options):
    sim = simulation(rows, **options)
    next(sim.epochs())
    sim.scheduler.decide()
    return {name: task.nodes for name, task in sim.cluster.running.items()}


def test_fifo_blocks_behind_its_head():
    assert first_starts("a,t,0,100,4 b,t,1,100,8 c,t,2,10,1", nodes=1, policy="fifo") == {"a": 0, "b": 100, "c": 200}


def test_best_fit_takes_the_tightest_node_and_fgd_the_one_that_strands_least():
    # With 2 and 3 GPUs free and mostly 2-GPU jobs to come, one more GPU strands the rest of the tighter node.
    rows = "six,t,0,9,6 five,t,0,9,5 one,t,0,9,1 " + " ".join(f"two{i},t,99,9,2" for i in range(9))
    assert nodes_after_one_plan(rows, nodes=2, policy="fifo")["one"] == [0]
    assert nodes_after_one_plan(rows, nodes=2, policy="fgd")["one"] == [1]


def test_segments_go_to_the_fullest_rack_that_holds_them():
    placed = nodes_after_one_plan("a,t,0,9,16 b,t,0,9,24 c,t,0,9,8", nodes=8, rack_nodes=4, policy="fairtree")
    assert placed == {"a": [0, 1], "b": [4, 5, 6], "c": [7]}


def test_backfill_lets_a_job_pass_only_if_it_delays_nobody():
    rows = "a,t,0,1000,8 head,t,1,100,16 long,t,2,5000,8 short,t,3,500,8"
    assert first_starts(rows, nodes=2, policy="fairtree") == {"a": 0, "short": 3, "head": 1000, "long": 1100}


def test_fair_tree_serves_the_team_that_has_used_least():
    starts = first_starts("a1,a,0,100,8 a2,a,1,100,8 b1,b,2,100,8", nodes=1, policy="fairtree", shares=EVEN)
    assert starts == {"a1": 0, "b1": 100, "a2": 200}


def test_fixed_quotas_lend_nothing():
    rows = "a1,a,0,100,8 a2,a,0,100,8 big,b,0,100,16"
    assert first_starts(rows, nodes=2, policy="quota", shares=EVEN) == {"a1": 0, "a2": 100}
    assert run(rows, nodes=2, policy="quota", shares=EVEN).refused == 1


def test_priorities_lend_and_take_back_but_never_from_within_a_quota():
    rows = "a1,a,0,9000,8 a2,a,0,9000,8 b1,b,600,1000,8 b2,b,700,1000,8"
    assert first_starts(rows, nodes=2, policy="priority", shares=EVEN) == {"a1": 0, "a2": 0, "b1": 600, "b2": 1600}
    assert run(rows, nodes=2, policy="priority", shares=EVEN).preemptions == 1


def test_pods_hold_gpus_that_do_no_work():
    rows = "a,t,0,3600,8 gang,t,0,3600,16"
    pods, gangs = (run(rows, nodes=2, policy=policy) for policy in ("pods", "fifo"))
    assert (pods.half_started_gpu_hours, pods.occupancy, pods.goodput) == (8, 1, 0.75)
    assert (gangs.half_started_gpu_hours, gangs.occupancy, gangs.goodput) == (0, 0.75, 0.75)


def random_jobs(seed, sizes, count=200):
    rng = random.Random(seed)
    return " ".join(f"j{i},t,{i * 10},{rng.randint(10, 1500)},{rng.choice(sizes)}" for i in range(count))


@pytest.mark.parametrize("seed", range(8))
def test_compass_keeps_its_bound_whenever_wcc_holds_and_best_fit_does_not(seed):
    rows = random_jobs(seed, [1] * 12 + [2, 2, 3, 4, 4, 5, 6, 7, 8, 14, 16])
    compass, fifo = (run(rows, nodes=20 + 4 * seed, policy=policy, epoch="events") for policy in ("compass", "fifo"))
    assert compass.finished == 200 and compass.wcc_coverage > 0.2
    assert compass.sif_breaches == 0 < fifo.sif_breaches


@pytest.mark.parametrize("gpus_per_node", [3, 4, 6, 16])
@pytest.mark.parametrize("policy", ["compass", "pods", "fgd", "priority", "fairtree"])
def test_every_job_finishes_on_nodes_of_any_size(policy, gpus_per_node):
    rows = random_jobs(1, [1, 1, 2, 3, 5, 6, 7, 9, 12], count=40)
    figures = run(rows, nodes=6, gpus_per_node=gpus_per_node, policy=policy, epoch="events")
    assert figures.finished == 40
