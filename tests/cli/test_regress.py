import gzip
import json
from pathlib import Path

import pytest
import yaml

from gpuplan.models.reading import read_document
from gpuplan.scenarios import library
from tests.cli.running import run, run_json, save

# One node. The team that is behind takes it: b starts once a has left, and big never can.
SNAPSHOT = """\
# The operator's own words.
now: 2026-10-09T14:00:00+02:00
nodes: [{id: n1, gpus: 8}]
budgets: [{id: ahead, share: 1, used_gpu_hours: 900}, {id: behind, share: 1}]
jobs:
  - {id: a, budget: ahead, gpus_per_instance: 8, min_runtime: 1h, run: {started_at: 2026-10-08, nodes: [n1]}}
  - {id: b, budget: behind, gpus_per_instance: 8, min_runtime: 1h}
  - {id: big, gpus_per_instance: 16}
"""
RIGHT = (
    "{start: [b], preempt: 1, migrate: [], charged: [b], nodes: {b: [n1]}, after: {b: [a]}, reasons: {big: impossible},"
    " protected: {b: 2026-10-09 15:00}, fragmentation: {sif: 0, bound_met: yes}}"
)


def problems(path, *options, code):
    (result,) = run_json("regress", path, *options, code=code)
    return result["problems"]


def test_a_right_answer_passes(tmp_path):
    save(tmp_path / "case.yaml", f"{SNAPSHOT}expect: {RIGHT}")
    assert run("regress", tmp_path).stdout.splitlines() == ["ok     case (cpsat)", "1 of 1 right"]


@pytest.mark.parametrize(
    ("expect", "said"),
    [
        ("start: [big]", "start: missing [big]; not expected [b]"),
        ("preempt: 0", "preempt: expected 0 jobs, got 1: [a]"),
        ("migrate: [a]", "migrate: missing [a]"),
        ("charged: []", "charged: not expected [b]"),
        ("nodes: {b: [n2]}", "nodes.b: expected [n2], got [n1]"),
        ("after: {b: []}", "after.b: expected [], got [a]"),
        ("protected: {b: 2026-10-09T12:00:00Z}", "got 2026-10-09T13:00:00Z"),
        ("reasons: {b: impossible}", "reasons.b: expected impossible, got none"),
        ("reserved: {big: 2026-10-10}", "got none"),
        ("fragmentation: {bound_met: false}", "expected false, got true"),
        ("objective: 1", "above the pinned bound"),
        ("objective: 1000000000000", "below the pinned objective"),
    ],
)
def test_each_kind_of_wrong_answer_fails_but_not_for_greedy(expect, said, tmp_path):
    path = save(tmp_path / "case.yaml", f"{SNAPSHOT}expect: {{{expect}}}")
    (problem,) = problems(path, code=1)
    assert said in problem
    assert problems(path, "--engine", "greedy", code=0) == []


@pytest.mark.parametrize(
    ("tail", "said"),
    [("", "states no answer"), ("expect: {}", "states no answer"), ("expect:\n  starts: 1", "line 10: expect.starts")],
)
def test_a_scenario_that_would_check_nothing_is_refused(tail, said, tmp_path):
    assert said in run("regress", save(tmp_path / "case.yaml", SNAPSHOT + tail), code=2).stderr


def test_answers_may_stand_in_one_file_beside_the_snapshots(tmp_path):
    save(tmp_path / "case.yaml", SNAPSHOT)
    save(tmp_path / library.ANSWERS, "other: {start: 0}\ncase: {start: [a]}")
    assert problems(tmp_path, code=1) == ["start: missing [a]; not expected [b]"]


def test_pinning_keeps_the_file_and_is_idempotent(tmp_path):
    path = save(tmp_path / "case.yaml", SNAPSHOT)
    run("regress", "--pin", path)
    pinned = path.read_text()
    expect = yaml.safe_load(pinned)["expect"]
    assert pinned.startswith(SNAPSHOT)
    assert (expect["start"], expect["preempt"]) == (["b"], ["a"])
    assert expect["objective"] == run_json("solve", path)["solver"]["objective"]
    run("regress", "--pin", path)
    assert path.read_text() == pinned
    run("regress", path, "--engine", "cpsat", "--engine", "milp")
    assert [file.name for file in tmp_path.iterdir()] == ["case.yaml"]


def test_pinning_rewrites_only_the_answer_of_a_zipped_json_file(tmp_path):
    path, snapshot = tmp_path / "case.json.gz", read_document(save(tmp_path / "case.yaml", SNAPSHOT)).value
    path.write_bytes(gzip.compress(json.dumps(snapshot).encode()))
    run("regress", "--pin", path)
    written = json.loads(gzip.decompress(path.read_bytes()))
    assert written.pop("expect")["start"] == ["b"]
    assert written == snapshot


def test_pinning_never_overwrites_a_stated_decision(tmp_path):
    path = save(tmp_path / "case.yaml", text := SNAPSHOT + "expect: {start: []}\n")
    assert problems(path, "--pin", code=1) == ["start: not expected [b]"]
    assert path.read_text() == text


def test_a_pinned_objective_outlives_the_default_weights(tmp_path):
    policy = "policy: {weights: {first_half: 9999}}\n"
    path = save(tmp_path / "case.yaml", SNAPSHOT + policy)
    run("regress", "--pin", path)
    save(path, pinned := path.read_text().replace(policy, ""))
    assert problems(path, code=0) == []
    save(path, pinned + policy.replace("9999", "5000"))
    assert "objective" in problems(path, code=1)[0]


def test_an_objective_of_other_terms_is_said_not_to_be_compared_and_the_rest_is_checked(tmp_path):
    text = (Path(__file__).parent / "pinned" / "first-release.yaml").read_text()
    path = save(tmp_path / "case.yaml", text)
    assert "objective: not compared, as the measure of a plan has changed" in run("regress", path).stdout
    save(path, text.replace("preempt: [a1]", "preempt: [b1]"))
    assert problems(path, code=1) == ["preempt: missing [b1]; not expected [a1]"]
    save(path, text)
    run("regress", "--pin", path)
    assert run_json("regress", path)[0]["notes"] == []
