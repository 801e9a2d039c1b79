"""Short versions of the studies. Their bounds are looser than a month's, as half a day does not even out."""

import json
import random

import pytest

from gpuplan.api.cli.study import command
from gpuplan.scenarios.studies import STUDIES
from tests.simulator.helpers import gpuplan
from tests.thorough import slow


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")

    def run(name, policies, *options):
        shared = ("--policy", policies, "--seeds", 1, "--workers", 1, "--results", folder, "--json")
        return json.loads(gpuplan("study", name, *shared, *options).stdout)

    return run


SHORT = ("--days", 0.5, "--warmup-days", 0.1)


@slow
def test_budgets(study):
    rows = study("budgets", "cpsat,greedy,fifo", *SHORT)
    for row in (rows["cpsat"], rows["greedy"]):
        assert row["owed_delivered"] > rows["fifo"]["owed_delivered"]
        assert row["goodput"] > 0.95 and row["debug_first_epoch"] > 0.85
        assert row["promises_kept"] > 0 == row["promises_broken"]


@slow
def test_racks(study):
    row = study("racks", "greedy", "--days", 0.25, "--warmup-days", 0.1)["greedy"]
    assert (row["runs"], row["promises_broken"]) == (1, 0)
    assert row["occupancy"] > 0.95 and abs(row["topology_cost"]) < 0.03


def test_gangs(study):
    rows = study("gangs", "greedy,pods", *SHORT)
    assert rows["greedy"]["half_started_gpu_hours"] == 0
    assert rows["pods"]["half_started_share"] == pytest.approx(rows["pods"]["occupancy"] - rows["pods"]["goodput"])
    assert rows["pods"]["half_started_share"] > 0.01


@pytest.mark.parametrize("name", ["come-and-go", "mixed-fleet", "small-teams"])
def test_the_other_labs(study, name):
    rows = study(name, "greedy,fifo", "--days", 0.2, "--warmup-days", 0.05)
    assert rows["greedy"]["owed_delivered_daily"] > rows["fifo"]["owed_delivered_daily"]
    assert rows["greedy"]["promises_broken"] == 0


@slow
def test_maintenance(study):
    rows = study("maintenance", "greedy,fairtree-limits", "--days", 0.4, "--warmup-days", 0)
    lost = {name: row["lost_to_window_gpu_hours"] for name, row in rows.items()}
    assert list(lost) == ["greedy", "greedy, by limit", "fairtree-limits"]
    assert 3 * lost["greedy"] < min(lost["greedy, by limit"], lost["fairtree-limits"])


def test_checkpoints(study):
    told, not_told = study("checkpoints", "greedy", "--days", 0.2, "--warmup-days", 0).values()
    assert 0 < told["lost_gpu_hours"] != not_told["lost_gpu_hours"] > 0
    assert told["lost_share"] == pytest.approx(told["lost_gpu_hours"] / (1024 * 0.2 * 24))


def test_fragmentation(study, tmp_path):
    rng, sizes = random.Random(1), [1] * 10 + [2, 2, 4, 4, 8, 8, 8, 16]
    jobs = [(day * 86400 + i * 20, rng.randint(100, 3000), rng.choice(sizes)) for day in (0, 1) for i in range(100)]
    (trace := tmp_path / "jobs.csv").write_text(
        "submit,duration,gpus\n" + "".join(f"{a},{b},{c}\n" for a, b, c in jobs)
    )
    rows = study("fragmentation", "greedy,compass,fifo,fgd", "--trace", trace)
    assert rows["compass"]["runs"] == 2
    for policy in ("greedy", "compass"):
        assert rows[policy]["sif_breaches"] == 0
        for rival in ("fifo", "fgd"):
            assert rows[policy]["occupancy_while_queued"] > rows[rival]["occupancy_while_queued"]


def test_a_study_says_whether_it_needs_a_trace():
    assert "--trace" in gpuplan("study", "fragmentation", exit_code=2).stderr
    assert "leave out" in gpuplan("study", "budgets", "--trace", "x", exit_code=2).stderr
    assert list(command.params[0].type.choices) == list(STUDIES)
