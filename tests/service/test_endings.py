"""A run's last stretch, when the caller says when it ended; and what becomes of old runs."""

import random

import pytest

from tests.service.labs import Lab, ended, job, ok, used
from tests.service.servers import serve


@pytest.mark.parametrize("since", [-1, -0.99, None], ids=["its start", "a start that is a little off", "no start"])
def test_a_run_is_charged_to_its_end_once(lab, since):
    lab.epoch(0, job("x", since=-1))
    assert [used(lab.epoch(hours, ended=[ended("x", 0.5, since)]))["a"] for hours in (1, 2)] == [12, 12]
    assert len(lab.ledger()) == 1


@pytest.mark.parametrize("late", [False, True])
@pytest.mark.parametrize(("since", "hours"), [(0.25, 2), (None, 4)])
def test_a_job_shorter_than_an_epoch_pays_as_its_plan_said(lab, since, hours, late):
    lab.epoch(0, job("x", user="u"))
    if late:
        assert used(lab.epoch(0.75))["a"] == 0
    assert [used(lab.epoch(now, ended=[ended("x", 0.5, since)]))["a"] for now in (1, 2)] == [hours, hours]
    assert [(row["job"], row["user"]) for row in lab.ledger()] == [("x", "u")]


def test_a_short_job_that_no_plan_started_pays_as_it_is_described(lab):
    lab.epoch(0, prices={"V100": 0.5})
    described = {"budget": "b", "gpus": 4, "gpu_type": "v100"}
    reports = [ended("x", 1, 0, min_runtime="1h", **described), ended("spare", 1, 0, **described), ended("who", 1, 0)]
    assert used(lab.epoch(1, ended=reports)) == {"a": 0, "b": 2}


def test_a_late_report_stops_where_the_next_run_began(lab):
    lab.epoch(0, job("x", since=-1))
    assert used(lab.epoch(1, job("x", since=0.5)))["a"] == 12
    assert used(lab.epoch(2, job("x", since=0.5), ended=[ended("x", 0.75, -1)]))["a"] == 24


@pytest.mark.parametrize("late", [False, True])
def test_the_last_stretch_is_free_if_the_last_plan_said_so(lab, late):
    lab.epoch(0, job("x"))
    ok(lab.import_usage("past", ("a", -10, 0, 2000)))
    for hours in (1, 2):
        lab.epoch(hours, job("x", since=0))
    if late:
        lab.epoch(2.75)
    assert used(lab.epoch(3, ended=[ended("x", 2.5, 0)]))["a"] == 2016
    assert [(row["gpu_hours"], row["charged"]) for row in lab.ledger()[1:]] == [("16.0", "true"), ("4.0", "false")]


def test_a_report_takes_no_hour_back_and_charges_no_future(lab):
    both = job("x", since=-1), job("y", "b", since=-1, on=["n2"])
    lab.epoch(0, *both)
    assert used(lab.epoch(1, *both, ended=[ended("x", 0.5, -1)])) == {"a": 16, "b": 16}
    assert used(lab.epoch(2, ended=[ended("x", 0.5, -1), ended("y", 99, -1)])) == {"a": 16, "b": 24}


def test_a_run_that_is_shown_while_it_is_cleaned_up_is_charged_to_its_reported_end(lab):
    lab.epoch(0, job("x", since=-1))
    lab.epoch(1.01, job("x", since=-1, run={"stopping": True}))
    assert used(lab.epoch(2, ended=[ended("x", 1, -1)]))["a"] == 16


def test_a_victim_whose_start_is_forgotten_while_it_exits_is_one_run_with_its_cause(lab):
    whole, rival = ["n1", "n2"], job("y", "b", instances=2)
    lab.epoch(0, job("x", since=-20, on=whole), rival)
    lab.epoch(0.25, job("x", since=0.25, on=whole, run={"stopping": True}), rival)
    assert used(lab.epoch(1, ended=[ended("x", 0.5, -20)]))["a"] == 16 * 20.5
    assert "1 run 328 GPU hours charged" in lab.page("/job", id="x")
    assert "12:30 UTC. Preempted." in lab.page("/job", id="x")


def test_a_run_from_before_the_first_epoch_is_left_to_an_import(lab):
    assert used(lab.epoch(0, ended=[ended("x", -1, -2, budget="a", gpus=8, min_runtime="1h")]))["a"] == 0


def test_an_end_before_its_start_is_refused(lab):
    reply = lab.post(0, ended=[ended("x", -2, -1)])
    assert (reply.status_code, reply.json()["faults"][0]["path"]) == (422, "ended[0].ended_at")


@pytest.mark.parametrize("seed", range(2))
def test_with_every_end_reported_the_ledger_has_the_true_hours(lab, seed):
    """Ids are used again, some runs lie between two epochs, and reports come late, out of order and again."""
    chance, runs = random.Random(seed), []
    ok(lab.put(capacity_gpu_hours=1e6))
    for name in "pqr":
        since = chance.randint(0, 8) / 8
        while (until := since + chance.randint(1, 16) / 8) < 12:
            runs.append((name, chance.choice("ab"), chance.randint(1, 4), since, until))
            since = until + chance.randint(0, 4) / 8
    for now in range(14):
        jobs = [
            job(name, team, since, gpus_per_instance=gpus)
            for name, team, gpus, since, until in runs
            if since <= now < until
        ]
        reports = [
            ended(name, until, since, budget=team, gpus=gpus, min_runtime="2h")
            for name, team, gpus, since, until in runs
            if until <= now and (now == 13 or chance.random() < 0.4)
        ]
        plan = lab.epoch(now, *jobs, ended=reports)
    true = {name: sum(gpus * (until - since) for _, team, gpus, since, until in runs if team == name) for name in "ab"}
    assert used(plan) == true


def test_a_budget_that_is_solvent_at_every_other_epoch_keeps_its_hours_in_few_rows(lab):
    running = job("x", since=-3)
    for minute in range(16):
        ok(lab.put(capacity_gpu_hours=1 if minute % 2 else 1e6))
        plan = lab.epoch(minute / 60, running)
    # It was charged from its start, and then for the 8 even minutes of 15.
    assert used(plan)["a"] == round(8 * (3 + 8 / 60), 3)
    rows = sorted((row["start"][11:16], row["charged"], float(row["gpu_hours"])) for row in lab.ledger())
    assert [row[:2] for row in rows] == [("09:00", "true"), ("12:01", "true"), ("12:07", "false"), ("12:14", "true")]
    assert sum(hours for _, charged, hours in rows if charged == "true") == pytest.approx(8 * (3 + 8 / 60))


def test_old_runs_become_daily_totals_and_keep_their_hours(database, tmp_path):
    with serve(tmp_path, "--database", database, "--keep-runs", 2) as server:
        lab = Lab(server).create(policy={"lookback": "1d"})
        for number, now in enumerate(range(0, 120, 10)):
            running = job(f"job{number}", since=now - 1, user="u", min_runtime="1h" if number % 4 else 0)
            lab.epoch(now, running, ended=[ended(f"job{number - 1}", now - 1)])
        rows = lab.ledger(days=30)
        # The three that ended inside the lookback stay, although only two were asked for.
        assert [row["job"] for row in rows if row["job"]] == ["job8", "job9", "job10", "job11"]
        totals = [row for row in rows if not row["job"]]
        assert len(totals) == len({(row["start"], row["charged"]) for row in totals})
        hours = {
            paid: sum(float(row["gpu_hours"]) for row in rows if row["charged"] == paid) for paid in ("true", "false")
        }
        assert hours == {"true": 8 * 80 + 8, "false": 3 * 80}
        ok(lab.put(policy={"lookback": "30d"}))
        lab.epoch(110, running, ended=[ended("job1", 19, 9, budget="a", gpus=8, min_runtime="1h")])
        assert lab.stored()["budgets"][0]["used_by_user"] == {"u": 8 * 80 + 8}
        assert lab.stored()["budgets"][0]["used_gpu_hours"] == 8 * 80 + 8


@pytest.mark.parametrize("stopping", [True, False], ids=["as it exits", "as a rank ends"])
def test_a_run_that_has_just_given_up_a_node_is_charged_for_it_until_then(lab, stopping):
    lab.epoch(0, job("x", since=0, on=["n1", "n2"]))
    lab.epoch(0.01, job("x", since=0, run={"stopping": stopping}))
    lab.epoch(0.011, ended=[ended("x", 0.01, 0)])
    assert sum(float(row["gpu_hours"]) for row in lab.ledger()) == pytest.approx(0.16)


def test_room_that_is_merely_taken_is_not_in_the_ledger(lab):
    stand_in = job("epilog@n1", budget=None, since=0, run={"started_at": "1970-01-01T00:00:00Z"})
    others = job("theirs", budget=None, since=-1, on=["n2"]), job("cpu", budget=None, since=-1, gpus_per_instance=0)
    for hours in (0, 1):
        lab.epoch(hours, stand_in, *others)
    assert [row["job"] for row in lab.ledger()] == ["theirs"]
