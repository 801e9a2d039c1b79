"""What is charged, to whom, on both kinds of database. Each budget is entitled to 8 GPUs x 168 h = 1,344 hours."""

import random

import pytest

from tests.service.labs import BUDGETS, job, ok, used


def test_a_run_is_charged_from_its_start(lab):
    assert used(lab.epoch(0, job("x", since=-1))) == {"a": 8, "b": 0}
    assert used(lab.epoch(0.5, job("x", since=-1))) == {"a": 12, "b": 0}


def test_a_planned_start_costs_nothing_until_it_happens(lab):
    assert lab.epoch(0, job("x"))["start"]
    assert used(lab.epoch(1, job("x")))["a"] == 0
    assert used(lab.epoch(2, job("x", since=1.75)))["a"] == 2


def test_a_victim_that_goes_on_running_goes_on_paying(lab):
    jobs = [job("x", since=-20, on=["n1", "n2"]), job("y", "b", instances=2)]
    assert [victim["job"] for victim in lab.epoch(0, *jobs)["preempt"]] == ["x"]
    assert used(lab.epoch(1, *jobs)) == {"a": 16 * 21, "b": 0}


def test_a_run_that_has_gone_is_charged_to_its_last_sighting(lab):
    lab.epoch(0, job("x", since=-1))
    assert used(lab.epoch(1))["a"] == 8
    assert used(lab.epoch(2))["a"] == 8


def test_spare_work_is_recorded_and_not_charged(lab):
    jobs = [job("x", since=-1, min_runtime=0), job("y", None, since=-1, on=["n2"])]
    lab.epoch(0, *jobs)
    assert used(lab.epoch(1, *jobs)) == {"a": 0, "b": 0}
    assert [(row["job"], row["gpu_hours"], row["charged"]) for row in lab.ledger()] == [
        ("x", "16.0", "false"),
        ("y", "16.0", "false"),
    ]


def test_a_spent_budget_pays_only_while_its_job_is_protected(lab):
    lab.epoch(0, job("x"))
    ok(lab.import_usage("past", ("a", -10, 0, 2000)))
    charges = [used(lab.epoch(hours, job("x", since=0)))["a"] - 2000 for hours in (1, 2, 3, 4)]
    assert charges == [8, 16, 16, 16]


def test_over_budget_work_is_free_unless_someone_else_started_it_protected(lab):
    ok(lab.import_usage("past", ("a", -10, 0, 2000)))
    lab.epoch(0, job("x"))
    assert used(lab.epoch(3, job("x", since=0), job("outsider", since=0, on=["n2"])))["a"] == 2000 + 16


def test_a_rank_that_finishes_stops_paying(lab):
    lab.epoch(0, job("x", since=-1, on=["n1", "n2"]))
    assert used(lab.epoch(1, job("x", since=-1)))["a"] == 16 + 8


def test_a_run_stays_with_the_budget_that_it_started_under(lab):
    lab.epoch(0, job("x", since=-1))
    assert used(lab.epoch(1, job("x", "b", since=-1))) == {"a": 16, "b": 0}
    assert lab.planned("x")["budget"] == "a"


def test_an_id_used_again_is_a_new_run(lab):
    lab.epoch(0, job("x", since=-1))
    assert used(lab.epoch(1, job("x", "b", since=0.5))) == {"a": 8, "b": 4}


@pytest.mark.parametrize("budget", ["a", "b"])
def test_a_start_that_is_reported_differently_is_not_charged_twice(lab, budget):
    lab.epoch(0, job("x", since=-1))
    assert sum(used(lab.epoch(1, job("x", budget, since=-0.9))).values()) == 16


def test_a_run_missing_from_one_snapshot_is_neither_lost_nor_doubled(lab):
    lab.epoch(0, job("x"))
    lab.epoch(1, job("x", since=0.5))
    lab.epoch(1.25)
    assert used(lab.epoch(1.5, job("x", since=0.5)))["a"] == 8
    assert lab.planned("x")["run"]["protected_until"] == "2026-10-09T14:00:00Z"


def test_a_start_ahead_of_now_is_charged_from_that_start(lab):
    assert used(lab.epoch(0, job("x", since=0.5)))["a"] == 0
    assert used(lab.epoch(1, job("x", since=0.5)))["a"] == 4


def test_after_a_long_gap_only_runs_seen_on_both_sides_pay_for_it(lab):
    lab.epoch(0, job("x", since=-1), job("y", "b", since=-1, on=["n2"]))
    assert used(lab.epoch(100, job("x", since=-1))) == {"a": 808, "b": 8}
    assert used(lab.epoch(1000, job("x", since=-1))) == {"a": 8 * 168, "b": 0}


def test_a_longer_lookback_finds_the_older_hours(lab):
    lab.epoch(0, job("x", since=-1))
    assert used(lab.epoch(167.5))["a"] == 4
    ok(lab.put(policy={"lookback": "14d"}))
    assert used(lab.epoch(200))["a"] == 8


def test_a_renamed_budget_keeps_its_hours_and_its_runs(lab):
    ok(lab.import_usage("past", ("a", -10, -5, 100)))
    lab.epoch(0, job("x", since=-1))
    for _ in range(2):
        assert ok(lab.put(budgets=[{"id": "c", "share": 1}, BUDGETS[1]], renamed={"a": "c"}))["version"] == 2
    assert used(lab.epoch(1, job("x", "a", since=-1))) == {"c": 116, "b": 0}


def test_a_removed_budgets_hours_stay_with_its_parent_and_return_with_it(lab):
    team = {"id": "team", "parent": "a", "share": 1}
    tree = [*BUDGETS, {"id": "other", "parent": "a", "share": 1}]
    ok(lab.put(budgets=[*tree, team]))
    lab.epoch(0, job("x", "team", since=-1))
    ok(lab.put(budgets=tree))
    assert used(lab.epoch(1, job("x", "team", since=-1))) == {"a": 16, "other": 0, "b": 0}
    ok(lab.put(budgets=[*tree, team]))
    assert used(lab.epoch(2)) == {"a": 16, "team": 16, "other": 0, "b": 0}


def test_a_run_whose_budget_is_removed_pays_the_one_that_it_now_names(lab):
    lab.epoch(0, job("x", since=-1))
    ok(lab.put(budgets=BUDGETS[1:]))
    assert used(lab.epoch(1, job("x", "b", since=-1))) == {"b": 8}


def test_an_import_slides_out_of_the_window_and_is_replaced_by_its_label(lab):
    for _ in range(2):
        assert ok(lab.import_usage("week", ("a", -168, 0, 168))) == {"records": 1, "gpu_hours": 168}
    ok(lab.import_usage("extra", ("b", -2, -1, 5)))
    assert used(lab.epoch(0)) == {"a": 168, "b": 5}
    assert used(lab.epoch(68)) == {"a": 100, "b": 5}
    ok(lab.import_usage("week"))
    assert used(lab.epoch(68)) == {"a": 0, "b": 5}


def test_a_faulty_import_changes_nothing(lab):
    ok(lab.import_usage("past", ("a", -2, -1, 5)))
    for record, path in ((("aa", -2, -1, 1), "usage[1].budget"), (("a", -1, -1, 1), "usage[1].end")):
        reply = lab.import_usage("past", ("a", -2, -1, 99), record)
        assert (reply.status_code, [fault["path"] for fault in reply.json()["faults"]]) == (422, [path])
    assert used(lab.epoch(0))["a"] == 5


def test_an_opening_balance_fades_over_the_first_lookback(lab):
    ok(lab.put(budgets=[{"id": "a", "share": 1, "used_gpu_hours": 700}, BUDGETS[1]]))
    assert [used(lab.epoch(hours))["a"] for hours in (0, 24, 168)] == [700, 600, 0]


@pytest.mark.parametrize("seed", range(3))
def test_the_ledger_equals_an_hour_by_hour_count(lab, seed):
    """Ids are used again, runs drop out of snapshots, requests are repeated, and the window is short."""
    chance, running, seen = random.Random(seed), {}, {}
    ok(lab.put(policy={"lookback": "10h"}, capacity_gpu_hours=1e6))
    now = 0
    for _ in range(20):
        last, now = now, now + chance.randint(1, 4)
        for name in "pqrs":
            if chance.random() < 0.3:
                running[name] = chance.choice("ab"), chance.randint(last + 1, now), chance.randint(1, 4)
        shown = {name: run for name, run in running.items() if chance.random() < 0.8}
        for name, (budget, since, gpus) in shown.items():
            seen |= {(name, hour): (budget, gpus) for hour in range(since, now)}
        jobs = [job(name, budget, since, gpus_per_instance=gpus) for name, (budget, since, gpus) in shown.items()]
        inside = [charge for (_, hour), charge in seen.items() if hour >= now - 10]
        for _ in range(chance.randint(1, 2)):
            assert used(lab.epoch(now, *jobs)) == {b: sum(g for owner, g in inside if owner == b) for b in "ab"}
    assert sum(float(row["gpu_hours"]) for row in lab.ledger(days=7)) == sum(gpus for _, gpus in seen.values())
