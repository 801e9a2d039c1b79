import csv
import io
import json

import pytest
from click.testing import CliRunner

from gpuplan.api.cli import _simulation, main
from gpuplan.models.reading import read_snapshot
from gpuplan.planner import epoch
from gpuplan.scenarios.simulator.workload.settings import BASELINES, ENGINES, HISTORY
from tests.simulator.helpers import SHARED, gpuplan, needs_shared

TRACE = """\
id,team,submit,duration,gpus
a,=cmd(),2026-03-14 09:00:00,2h,8
b,[bold]<script>,2026-03-14 09:00:00,1h,16
c,=cmd(),2026-03-14 09:30:00,never,1
"""


@pytest.fixture
def trace(tmp_path):
    (path := tmp_path / "jobs.csv").write_text(TRACE)
    return path


def test_json_is_keyed_by_policy_and_alone_on_standard_output(trace):
    result = gpuplan("simulate", trace, "--nodes", 3, "--policy", "greedy,fifo", "--json")
    figures = json.loads(result.stdout)
    assert list(figures) == ["greedy", "fifo"]
    assert (figures["greedy"]["jobs"], figures["greedy"]["occupancy"]) == (2, pytest.approx(2 / 3))
    assert figures["fifo"]["skipped_rows"] == {"unreadable duration": 1}
    assert "line 4" in result.stderr and "Shares are made up" in result.stderr


def test_names_stay_text_in_the_table_and_in_csv(trace):
    options = ("simulate", trace, "--nodes", 2, "--policy", "fifo")
    assert "[bold]<script>" in gpuplan(*options).stdout
    (row,) = csv.DictReader(io.StringIO(gpuplan(*options, "--nodes", 3, "--csv").stdout))
    assert (row["policy"], row["worst_team"], row["teams.=cmd().delivered_gpu_hours"]) == ("fifo", "'=cmd()", "16.0")


def test_a_cluster_file_gives_nodes_budgets_and_policy(trace, tmp_path):
    (cluster := tmp_path / "cluster.yaml").write_text(
        "nodes: [{id: 'gb[1-4]', gpus: 4, domain: r1}]\n"
        "budgets: [{id: '=cmd()', share: 1, max_gpus: 4}, {id: other, share: 3}]\n"
        "policy: {lookback: 1d}\n"
    )
    result = gpuplan("simulate", trace, "--cluster", cluster, "--json", "--save-epoch", 0, "--save-to", tmp_path)
    figures = json.loads(result.stdout)["greedy"]
    assert (figures["nodes"], figures["refused"], figures["teams"]["other"]["fraction"]) == (4, 1, 0.75)
    snapshot = read_snapshot(tmp_path / "greedy-0s.json")
    (job,) = snapshot.jobs
    assert (snapshot.policy.lookback, job.budget, job.instances, job.segment) == (86400, None, 4, 4)
    assert "run as spare work" in result.stderr


@pytest.mark.parametrize("policy", ["greedy", "fairtree"])
def test_a_saved_epoch_can_be_solved(tmp_path, policy):
    short = ("--nodes", 36, "--days", 0.3, "--warmup-days", 0, "--epoch", "30m", "--policy", policy)
    gpuplan("simulate", "racks", *short, "--save-epoch", "2026-01-01T04:50Z", "--save-to", tmp_path)
    snapshot = read_snapshot(path := tmp_path / f"{policy}-5h.json")
    assert any(job.run for job in snapshot.jobs) and any(budget.used_gpu_hours for budget in snapshot.budgets)
    assert json.loads(gpuplan("solve", path, "--engine", "greedy", "--json").stdout)["now"] == "2026-01-01T05:00:00Z"


def test_a_plan_that_fails_leaves_its_snapshot(trace, tmp_path, monkeypatch):
    def broken(snapshot, **_):
        raise RuntimeError("capacity: n1 is overbooked.")

    monkeypatch.setattr(epoch, "plan", broken)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    result = gpuplan("simulate", trace, exit_code=1)
    assert "overbooked" in result.stderr
    assert len(read_snapshot(result.stderr.split()[-1]).jobs) == 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["missing.csv"], "cannot be read"),
        (["lab", "--policy", "best"], "choose from"),
        (["lab", "--nodes", "0"], "nodes"),
        (["lab", "--days", "nan"], "days"),
        (["lab", "--epoch", "0"], "events"),
        (["lab", "--lookback", "soon"], "is not a duration"),
        (["lab", "--share", "vidoe=3"], "did you mean video"),
        (["lab", "--weight", "nonsense=3"], "nonsense"),
        (["lab", "--segment", "4"], "--rack-nodes"),
        (["fleet", "--price", "h10=2"], "did you mean h100"),
        (["lab", "--maintenance", "0.25"], "--maintenance-at"),
        (["lab", "--maintenance-at", "2d"], "give --maintenance"),
        (["lab", "--maintenance", "0.25", "--maintenance-at", "99d"], "ends after 37 days"),
        (["lab", "--checkpoint-every", "0.1s"], "checkpoint_every"),
        (["lab", "--save-epoch", "noon"], "--save-epoch"),
        (["lab", "--report", "/no/such/folder/r.html"], "--report"),
        (["lab", "--json", "--csv"], "one form"),
    ],
)
def test_bad_input_is_refused_before_anything_runs(options, message):
    result = gpuplan("simulate", *options, exit_code=2)
    assert message in result.stderr and not result.stdout


def test_the_help_names_the_policies_that_exist():
    assert (*ENGINES, HISTORY, *BASELINES) == _simulation.POLICIES
    assert "compass" in CliRunner().invoke(main, ["simulate", "--help"]).stdout


@needs_shared
def test_a_day_of_venus():
    trace = SHARED / "traces/helios-venus-sept/jobs.csv.gz"
    figures = json.loads(gpuplan("simulate", trace, "--nodes", 135, "--days", 1, "--json").stdout)["greedy"]
    assert figures["jobs"] == 1062 and 0.2 < figures["occupancy"] < 0.6
