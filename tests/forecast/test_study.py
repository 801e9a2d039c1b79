"""The study of the forecast, and the estimate that it is held against."""

import math

import pytest

import gpuplan
from gpuplan.scenarios.simulator.baselines.estimate import estimate_by_limits
from gpuplan.scenarios.simulator.simulation import Simulation
from gpuplan.scenarios.simulator.workload.inputs import read_inputs
from gpuplan.scenarios.simulator.workload.settings import settings_from
from gpuplan.scenarios.simulator.workload.world import build_world
from gpuplan.scenarios.studies.forecast import GUESSERS, Guess, Witness
from tests.cli.running import run, run_json, save
from tests.contract.clusters import cluster, job, spare

HOUR = 3600


def test_the_estimate_backfills_only_what_delays_nobody():
    queue = (
        job("gang", None, 8, 2, time_limit="4h"),
        job("long", None, time_limit="3h"),
        job("short", None, time_limit="2h"),
    )
    queue += job("endless", None, 8, 2), job("last", None, time_limit="9h")
    snapshot = gpuplan.Snapshot.model_validate(cluster("n[1-2]", {}, spare("held", "n1", time_limit="7h"), *queue))
    starts = estimate_by_limits(snapshot, snapshot.jobs[1:])
    assert starts == {"gang": 2 * HOUR, "long": 6 * HOUR, "short": 0, "endless": 9 * HOUR, "last": math.inf}


def trace(folder, hours=lambda number: 4):
    """One node, and a job every three hours that asks for eight."""
    rows = [f"j{n},lab,{n * 3 * HOUR},{hours(n) * HOUR},8,{8 * HOUR}" for n in range(14)]
    return save(folder / "trace.csv", "\n".join(["id,team,submit,duration,gpus,time_limit", *rows]))


def witnessed(path):
    settings = settings_from({"workload": str(path), "nodes": 1, "epoch": "1h"})
    simulation = Simulation(settings, build_world(settings, read_inputs(settings)))
    witness = Witness(simulation)
    simulation.run(witness.watch)
    return witness


def test_history_finds_the_true_starts_where_limits_overstate(tmp_path):
    rows = run_json("study", "forecast", "--trace", trace(tmp_path), "--nodes", 1, "--policy", "greedy")
    assert rows["greedy, forecast"]["starts"] >= 8
    assert rows["greedy, forecast"]["median_error_seconds"] == 0
    assert rows["greedy, limits in order of age"]["median_error_seconds"] >= 4 * HOUR


def test_a_forecast_sees_nothing_of_the_future(tmp_path):
    plain = witnessed(trace(tmp_path))
    changed = witnessed(trace(tmp_path, hours=lambda number: 4 if number < 6 else 7))
    assert GUESSERS["forecast"](plain.moments[0]) == GUESSERS["forecast"](changed.moments[0])
    assert plain.starts != changed.starts


def test_the_charges_add_up_to_the_snapshots_use(tmp_path):
    moment = witnessed(trace(tmp_path)).moments[-1]
    charged = sum(charge.gpu_hours for charge in moment.history.charges)
    assert charged == pytest.approx(moment.snapshot.budgets[0].used_gpu_hours)


def test_a_start_after_the_latest_is_counted(tmp_path):
    outcomes = list(
        witnessed(trace(tmp_path)).outcomes(lambda moment: {w.job: Guess(0, 4 * HOUR) for w in moment.plan.wait})
    )
    assert {outcome.late for outcome in outcomes} == {True, False}
    assert all(outcome.late == (outcome.wait > 4 * HOUR) for outcome in outcomes)


@pytest.mark.parametrize(
    ("options", "remedy"),
    [(["--days", 2], "too short"), (["--policy", "fifo"], "no forecast"), (["--kept"], "keeps none")],
)
def test_what_the_study_cannot_do_is_refused(options, remedy):
    assert remedy in run("study", "forecast", *options, code=2).stderr
