"""Jobs with roles, CPUs, memory, named resources and levels, under the planner and the baselines."""

import json
from pathlib import Path

import pytest

from gpuplan.models.reading import read_snapshot
from gpuplan.scenarios.simulator.cluster.legality import IllegalAction
from gpuplan.scenarios.simulator.workload.settings import BASELINES
from tests.simulator.helpers import gpuplan, runs_of, scenario, simulation

POLICIES = ["greedy", "cpsat", *(name for name in BASELINES if name != "compass")]
CLUSTER = """
    nodes:
      - {id: cpu, gpus: 0, cpus: 64, labels: {spine: s2}}
      - {id: a, gpus: 8, cpus: 32, memory_gib: 100, domain: r1, labels: {spine: s1}}
      - {id: b, gpus: 8, cpus: 32, memory_gib: 100, domain: r2, labels: {spine: s2}, resources: {nic: 2}}
      - {id: c, gpus: 8, cpus: 32, memory_gib: 100, domain: r2, labels: {spine: s2}}
    budgets: [{id: t, share: 1}]
    jobs:
"""
TRAINING = """
      - id: rl
        budget: t
        min_runtime: 1h
        duration: 1h
        within: spine
        roles:
          - {name: launcher, gpus_per_instance: 0, cpus_per_instance: 48}
          - {name: rollout, gpus_per_instance: 8}
          - {name: trainer, gpus_per_instance: 8, resources_per_instance: {nic: 2}}
"""


def jobs(count, fields):
    line = "      - {id: j%d, budget: t, min_runtime: 1h, duration: 1h, " + fields + "}\n"
    return "".join(line % number for number in range(count))


@pytest.mark.parametrize("policy", POLICIES)
def test_roles_start_together_under_one_spine(policy):
    figures, starts = runs_of(scenario(CLUSTER + TRAINING, policy=policy))
    assert (starts["rl"], figures.teams["t"].delivered_gpu_hours) == ([(0, ["cpu", "c", "b"])], 16)


@pytest.mark.parametrize("policy", ["greedy", "fairtree", "fgd", "pods"])
@pytest.mark.parametrize(
    ("fields", "at_once"),
    [
        ("cpus_per_instance: 20", 3),
        ("memory_gib_per_instance: 50", 6),
        ("resources_per_instance: {nic: 1}", 2),
        ("node_selector: {spine: s1}", 8),
    ],
)
def test_a_node_is_full_when_any_resource_is(policy, fields, at_once):
    figures, starts = runs_of(scenario(CLUSTER + jobs(9, f"gpus_per_instance: 1, {fields}"), policy=policy))
    assert (sum(runs[0][0] == 0 for runs in starts.values()), figures.finished) == (at_once, 9)


@pytest.mark.parametrize("policy", ["greedy", "fifo"])
def test_a_preferred_level_and_distinct_domains_are_kept(policy):
    close = jobs(1, "instances: 2, gpus_per_instance: 8, prefer_within: spine")
    apart = jobs(1, "instances: 2, gpus_per_instance: 1, distinct_domains: true")
    assert sorted(runs_of(scenario(CLUSTER + close, policy=policy))[1]["j0"][0][1]) == ["b", "c"]
    assert runs_of(scenario(CLUSTER + apart, policy=policy))[1]["j0"][0][1].count("a") == 1


def test_a_baseline_evicts_for_cpus_too():
    spare = (
        "      - {id: spare, gpus_per_instance: 1, cpus_per_instance: 30, node_selector: {spine: s1}, duration: 9h}\n"
    )
    late = "gpus_per_instance: 1, cpus_per_instance: 30, node_selector: {spine: s1}, submitted_at: 2026-01-01T01:00:00Z"
    figures, starts = runs_of(scenario(CLUSTER + spare + jobs(1, late), policy="fairtree"))
    assert (starts["j0"], figures.preemptions) == ([(1, ["a"])], 1)


@pytest.mark.parametrize("fields", ["resources_per_instance: {fpga: 1}", "within: hall", "cpus_per_instance: 33"])
def test_a_job_that_no_node_can_hold_is_refused(fields):
    assert scenario(CLUSTER + jobs(1, f"gpus_per_instance: 1, {fields}"), policy="fifo").run().figures.refused == 1


@pytest.mark.parametrize(
    ("nodes", "fault"), [([0, 1, 2], "within one spine"), ([0, 2, 3], "cannot take"), ([3, 3, 2], "cannot take")]
)
def test_the_cluster_refuses_roles_in_the_wrong_place(nodes, fault):
    sim = scenario(CLUSTER + TRAINING, policy="fifo")
    next(sim.epochs())
    with pytest.raises(IllegalAction, match=fault):
        sim.cluster.start(sim.cluster.pending["rl"], nodes)


@pytest.mark.parametrize("workload", ["roles", "fleet"])
@pytest.mark.parametrize("policy", [name for name in POLICIES if name != "cpsat"])
def test_every_policy_runs_unlike_jobs_through_a_bad_day(policy, workload):
    trouble = {"failures": 6, "drains": 6, "maintenance": 0.25, "maintenance_at": "12h", "maintenance_for": "4h"}
    traits = {"notice": "10m", "time_limits": True, "checkpoint_every": "1h", "migratable": 0.3, "users": 2}
    size = {"nodes": 24, "days": 0.8, "warmup_days": 0, "epoch": "1h"}
    sim = simulation(workload=workload, policy=policy, **size, **trouble, **traits)
    figures, starts = runs_of(sim)
    for task in list(sim.cluster.running.values()):
        sim.cluster.evict(task)
    for task in sim.cluster.pending.values():
        sim.cluster.unhold(task)
    assert (sim.cluster.room == sim.cluster.hardware.room).all()
    assert figures.finished and any(len(nodes) > 1 for runs in starts.values() for _, nodes in runs)


def test_a_snapshot_is_replayed_and_its_saved_epoch_reads_back(tmp_path):
    (path := tmp_path / "rl.yaml").write_text("    now: 2026-05-01T00:00:00Z" + CLUSTER + TRAINING)
    result = gpuplan("simulate", path, "--json", "--save-epoch", 0, "--save-to", tmp_path)
    assert json.loads(result.stdout)["greedy"]["finished"] == 1
    (job,) = read_snapshot(tmp_path / "greedy-0s.json").jobs
    assert (job.within, job.roles[2].resources_per_instance) == ("spine", {"nic": 2})
    assert "knows no roles" in gpuplan("simulate", "roles", "--policy", "compass", exit_code=2).stderr


def test_a_snapshots_job_must_say_how_long_it_runs(tmp_path):
    (path := tmp_path / "a.yaml").write_text(
        "now: 2026-05-01\nnodes: [{id: n, gpus: 8}]\njobs:\n- {id: x, gpus_per_instance: 1}"
    )
    message = gpuplan("simulate", path, exit_code=2).stderr
    assert "line 4" in message and "give it a duration" in message


def test_cpus_come_from_a_trace_and_a_table_of_nodes(tmp_path):
    (trace := tmp_path / "jobs.csv").write_text("submit,duration,gpus,cpus\n0,1h,1,40\n0,1h,1,40\n")
    (nodes := tmp_path / "nodes.csv").write_text("node,gpus,cpus\nn1,8,64\n")
    counted, left_out = (
        gpuplan("simulate", trace, *given, "--json") for given in (("--cluster", nodes), ("--nodes", 1))
    )
    assert [json.loads(each.stdout)["greedy"]["wait_max_seconds"] for each in (counted, left_out)] == [3600, 0]
    assert "CPUs and memory are left out" in left_out.stderr


def test_the_manuals_example_runs(tmp_path):
    manual = (Path(__file__).parents[2] / "docs/simulator.md").read_text()
    (path := tmp_path / "day.yaml").write_text(manual.split("```yaml\n")[1].split("```")[0])
    results = json.loads(gpuplan("simulate", path, "--policy", "greedy,fairtree-limits", "--json").stdout)
    assert [figures["finished"] for figures in results.values()] == [2, 2]
    assert results["greedy"]["completion_mean_seconds"] < results["fairtree-limits"]["completion_mean_seconds"]
