import csv
import io
import json

from gpuplan.scenarios import library
from tests.cli.running import REPEATABLE, run, run_json, save


def test_each_engine_gets_a_row_with_its_plans_figures():
    rows = run_json("compare", "reclaim-once", "cordon-evicts-nothing", *REPEATABLE)
    assert [(row["snapshot"], row["engine"]) for row in rows] == [
        (name, engine) for name in ("reclaim-once", "cordon-evicts-nothing") for engine in ("greedy", "cpsat", "milp")
    ]
    greedy, cpsat, milp = rows[:3]
    solver = run_json("solve", "reclaim-once", *REPEATABLE)["solver"]
    assert cpsat["objective"] == milp["objective"] == cpsat["bound"] == solver["objective"]
    assert (greedy["bound"], greedy["gap"], greedy["status"]) == (None, None, "heuristic")
    assert [cpsat[key] for key in ("starts", "preemptions", "moves", "gap")] == [1, 1, 0, 0]


def test_busy_gpus_and_the_shortfall_of_leaves(tmp_path):
    # The target is all 8 GPUs, but only one of the two 5-GPU jobs fits. The parent's shortfall is not counted again.
    snapshot = {
        "now": "2026-10-09",
        "nodes": [{"id": "n", "gpus": 8}],
        "budgets": [{"id": "top", "share": 1}, {"id": "leaf", "parent": "top", "share": 1}],
        "jobs": [{"id": name, "budget": "leaf", "gpus_per_instance": 5, "min_runtime": "1h"} for name in "ab"],
    }
    (row,) = run_json("compare", save(tmp_path / "s.json", snapshot), "--engine", "cpsat")
    assert (row["gpus_busy"], row["shortfall_gpus"]) == (5, 3)


def test_the_differing_decisions_are_those_of_the_plans():
    engines = ("greedy", "cpsat")
    rows = run_json("compare", "lab-1024", "--engine", "greedy", "--engine", "cpsat", *REPEATABLE)
    plans = [run_json("solve", "lab-1024", "--engine", engine, *REPEATABLE) for engine in engines]
    greedy, cpsat = ({start["job"] for start in plan["start"]} for plan in plans)
    assert greedy != cpsat
    assert {job for job, decision in rows[0]["differing"].items() if decision == "start"} == greedy - cpsat
    assert {job for job, decision in rows[1]["differing"].items() if decision == "start"} == cpsat - greedy
    text = run("compare", "lab-1024", "--engine", "greedy", "--engine", "cpsat", *REPEATABLE).stdout
    assert f"differ on {len(rows[0]['differing'])} jobs" in text


def test_a_folder_as_csv_keeps_its_names_as_text(tmp_path):
    for name in ("=1+1.yaml", "plain.yml", ".hidden.yaml", "notes.txt", library.ANSWERS):
        save(tmp_path / name, library.cases()["reclaim-once"].read_text())
    rows = list(csv.DictReader(io.StringIO(run("compare", tmp_path, "--engine", "greedy", "--csv").stdout)))
    assert [(row["snapshot"], row["bound"], json.loads(row["differing"])) for row in rows] == [
        ("'=1+1", "", {}),
        ("plain", "", {}),
    ]


def test_a_plan_that_serves_fewer_rights_is_behind_whatever_it_is_worth():
    engines = "--engine", "greedy", "--engine", "cpsat"
    greedy, cpsat = run_json("compare", "lab-1024", *engines, *REPEATABLE)
    assert greedy["rights"]["share_gpus"] < cpsat["rights"]["share_gpus"]
    assert (greedy["best_rights"], cpsat["best_rights"], cpsat["behind_best"]) == (False, True, 0)
    text = run("compare", "lab-1024", *engines, *REPEATABLE).stdout
    assert "in rights" in text
    assert f"{cpsat['rights']['share_gpus']} GPUs started within shares" in text
