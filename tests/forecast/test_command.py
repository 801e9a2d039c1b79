"""`gpuplan forecast`."""

import json

import pytest

import gpuplan
from gpuplan.scenarios import library
from tests.cli.running import run, run_json, save


def test_the_json_is_the_librarys_forecast():
    found = gpuplan.forecast(gpuplan.read_snapshot(library.examples()["starter"]))
    assert run_json("forecast", "starter") == json.loads(found.model_dump_json())


def test_the_table_gives_the_three_times_and_the_spent_budgets():
    rows = [line.split() for line in run("forecast", "starter").stdout.splitlines()]
    assert ["pretrain", "language", "16", "15:00", "15:00", "15:00", "promised"] in rows
    assert rows[-1][0] == "vision"


def test_a_long_queue_is_cut_unless_all_is_asked_for():
    short, whole = (run("forecast", "lab-1024", "--horizon", "10m", *more).stdout for more in ([], ["--all"]))
    assert "--all lists them" in short
    assert len(short.splitlines()) < 60 < len(whole.splitlines())


def test_a_history_file_is_read(tmp_path):
    charge = "{budget: vision, start: 2026-10-07, end: 2026-10-08, gpu_hours: 2400}"
    history = save(tmp_path / "history.yaml", f"charges: [{charge}]")
    assert run_json("forecast", "starter", "--history", history)["budgets"][1]["solvent_at"].startswith("2026-10-14")


@pytest.mark.parametrize(("horizon", "remedy"), [("soon", "not a duration"), ("-1h", "negative"), ("900d", "366d")])
def test_a_bad_horizon_is_refused(horizon, remedy):
    assert remedy in run("forecast", "starter", "--horizon", horizon, code=2).stderr


def test_a_bad_history_is_refused_by_line(tmp_path):
    history = save(tmp_path / "history.yaml", "jobs:\n- {ran_for: '1:30'}")
    assert "line 2: jobs[0].ran_for" in run("forecast", "starter", "--history", history, code=2).stderr
