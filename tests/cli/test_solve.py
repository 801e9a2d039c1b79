"""`solve`, `verify`, `examples`, `schema` and `export`."""

import gzip
import json
import subprocess
import sys

import highspy
import jsonschema
import pytest

from gpuplan import Plan
from gpuplan.scenarios import library
from tests.cli.running import REPEATABLE, run, run_json, save
from tests.input.samples import FULL, changed


def actions(plan):
    return {key: plan[key] for key in ("start", "preempt", "migrate", "wait")}


def test_a_name_a_file_and_standard_input_give_one_plan(tmp_path):
    text = run("examples", "starter").stdout
    packed = tmp_path / "cluster.bin"
    packed.write_bytes(gzip.compress(text.encode("utf-16")))
    plans = [actions(run_json("solve", source, *REPEATABLE, stdin=text)) for source in ("starter", packed, "-")]
    assert plans[0] == plans[1] == plans[2]
    assert plans[0]["start"]


def test_a_file_goes_before_an_example_of_its_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save(tmp_path / "starter", {"now": "2030-01-01", "nodes": []})
    assert run_json("solve", "starter")["now"] == "2030-01-01T00:00:00Z"


@pytest.mark.parametrize(("engine", "status"), [("cpsat", "optimal"), ("milp", "optimal"), ("greedy", "heuristic")])
def test_the_summary_says_what_the_plan_says(engine, status):
    plan = run_json("solve", "starter", "--engine", engine, *REPEATABLE)
    summary = run("solve", "starter", "--engine", engine, *REPEATABLE).stdout
    assert (plan["solver"]["engine"], plan["solver"]["status"]) == (engine, status)
    names = [action["job"] for listed in actions(plan).values() for action in listed]
    for said in (
        *names,
        "language",
        "Fragmentation",
        f"Solver: {status}",
        f"objective {plan['solver']['objective']:,}",
    ):
        assert said in summary


def test_a_large_plan_fits_two_screens_unless_all_is_asked_for():
    short = run("solve", "hgx-1250", "--engine", "greedy").stdout.splitlines()
    assert len(short) < 120
    assert max(map(len, short)) <= 160
    waits = run_json("solve", "hgx-128", "--engine", "greedy")["wait"]
    listed = set(run("solve", "hgx-128", "--engine", "greedy", "--all").stdout.split())
    assert {wait["job"] for wait in waits} <= listed


def test_ids_cannot_steer_the_terminal(tmp_path):
    name = "[red]\x1b]0;x\x07\nSolver: forged"
    summary = run("solve", save(tmp_path / "s.json", changed("jobs.2.id", name))).stdout
    assert r"[red]\x1b]0;x\x07\nSolver: forged" in summary
    assert all(line.isprintable() for line in summary.split("\n"))


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["solve", "lab1024"], "did you mean lab-1024?"),
        (["solve", "."], "is a folder"),
        (["solve", "-"], "standard input: the input is empty"),
        (["solve", "hgx-9999999"], "ask for 1 to"),
        (["solve", "starter", "--engine", "gurobi"], "cpsat"),
        *[(["solve", "starter", "--time-limit", limit], "seconds above 0") for limit in ("0", "-1", "nan", "inf", "x")],
        (["verify", "-", "-"], "Only one"),
        (["verify", "starter", library.examples()["starter"]], "solver: is missing"),
        (["export", "starter", "-o", "no/such/folder/model.lp"], "cannot be written"),
        (["compare", "starter", "--csv", "--json"], "not both"),
        (["regress", "--pin"], "needs the files"),
        (["bench", "-"], "save it to a file"),
    ],
)
def test_bad_input_exits_with_2_and_prints_no_result(arguments, said):
    result = run(*arguments, code=2)
    assert (result.stdout, said in result.stderr) == ("", True), result.stderr


def test_verify_passes_a_plan_and_names_the_rule_that_a_changed_one_breaks(tmp_path):
    plan = run_json("solve", "starter", *REPEATABLE)
    assert run("verify", "starter", "-", stdin=json.dumps(plan)).stdout.startswith("ok")
    run("verify", "starter", "-", stdin=json.dumps(plan).replace("[]", "null"))
    plan["start"][0]["nodes"] = ["gpu1"]
    assert "capacity" in run("verify", "starter", save(tmp_path / "plan.json", plan), code=1).stdout
    report = run_json("verify", "starter", tmp_path / "plan.json", code=1)
    assert (report["ok"], "capacity" in [fault["rule"] for fault in report["faults"]]) == (False, True)
    run("verify", "mixed-fleet", tmp_path / "plan.json", code=1)


def test_examples_lists_every_bundled_scenario():
    assert {"starter", "lab-1024", "nvl72-racks", *library.cases()} <= set(run("examples").stdout.split())


def test_the_schemas_describe_real_snapshots_and_plans():
    jsonschema.validate(FULL, json.loads(run("schema").stdout))
    schema, plan = json.loads(run("schema", "plan").stdout), run_json("solve", "starter")
    jsonschema.validate(plan, schema)
    assert set(schema["required"]) == set(plan)


@pytest.mark.parametrize("kind", ["lp", "mps"])
@pytest.mark.parametrize("name", ["starter", "mixed-fleet"])
def test_an_exported_model_has_the_plans_bound_as_its_optimum(name, kind, tmp_path):
    path = tmp_path / f"model.{kind}"
    run("export", name, "-o", path)
    assert run("export", name, "--format", kind).stdout == path.read_text()
    highs = highspy.Highs()
    highs.setOptionValue("output_flag", False)
    highs.setOptionValue("mip_rel_gap", 0)
    highs.readModel(str(path))
    highs.run()
    assert round(highs.getObjectiveValue()) == run_json("solve", name, *REPEATABLE)["solver"]["bound"]


def test_export_does_not_overwrite_its_snapshot(tmp_path):
    path = save(tmp_path / "s.json", FULL)
    run("export", path, "-o", path, code=2)
    assert json.loads(path.read_text()) == FULL


def test_help_imports_nothing_heavy():
    script = (
        "import sys; from gpuplan.api.cli import main; main(['--help'], standalone_mode=False);"
        "print(sorted({'pydantic', 'pandas', 'ortools', 'pyomo', 'fastapi'} & set(sys.modules)))"
    )
    printed = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert printed.endswith("[]\n")


def test_a_stored_plan_with_fields_and_words_that_are_gone_still_opens():
    stored = run_json("solve", "starter", *REPEATABLE)
    del stored["solver"]["rights"], stored["solver"]["greedy_rights"]
    stored["solver"] |= {"wider_bound": 7, "given": {"start": ["a"], "fixed": [], "floors": {"t": 8}}}
    stored["start"][0]["by"], stored["wait"][0]["reason"] = "target", "sif"
    plan = Plan.model_validate_json(json.dumps(stored))
    assert (plan.solver.rights, plan.start[0].by, plan.wait[0].reason) == (None, "target", "sif")
    assert plan.solver.objective == stored["solver"]["objective"]


def test_the_summary_shows_the_rights_beside_the_worth():
    solver = run_json("solve", "lab-1024", *REPEATABLE)["solver"]
    proof = " ".join(run("solve", "lab-1024", *REPEATABLE).stdout.partition("Solver:")[2].split())
    assert f"{solver['rights']['share_gpus']} GPUs started within shares" in proof
    assert f"objective {solver['objective']:,}" in proof
