"""The slips that operators make. None may cost an hour or a setting."""

import re
import sqlite3
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest

from tests.service.labs import BUDGETS, NOON, Lab, at, ended, job, ok, used, window
from tests.service.servers import serve

DAY = 24


def present():
    """In the lab's hours."""
    return round((datetime.now(UTC) - NOON) / timedelta(hours=1), 2) - 0.01


def test_epoch_from_a_wrong_clock_is_refused(lab):
    now = present()
    run = job("run", since=now - 1)
    lab.epoch(now - 1, run)
    for lead in (1, 30 * DAY):
        refused = lab.post(now + lead, run)
        assert (refused.status_code, "lies in the future" in refused.text) == (409, True)
    assert used(lab.epoch(now, run))["a"] == pytest.approx(8)


@pytest.mark.parametrize("sound_epochs", [0, 1])
def test_epochs_from_a_wrong_clock_that_got_in_are_taken_back(trusting_lab, sound_epochs):
    lab, now = trusting_lab, present()
    run, gone = job("run", since=now - 2), job("gone", "b", since=now - 2, on=["n2"])
    for _ in range(sound_epochs):
        lab.epoch(now - 1, run, gone)
    lab.epoch(now + 30 * DAY, run, gone)
    lab.epoch(now + 31 * DAY, run, job("phantom", "b", since=now + 31 * DAY, on=["n2"]))
    assert "epochs/future" in lab.post(now, run).text
    for _ in range(2):
        assert ok(lab.server.http.delete(f"{lab.path}/epochs/future"))["last_epoch"] == 4 * sound_epochs
    assert not sound_epochs or "lab" in lab.page()
    assert [each["now"] for each in ok(lab.get("/epochs"))] == [at(now - 1)] * sound_epochs
    assert used(lab.epoch(now, run)) == pytest.approx({"a": 16, "b": 8 * sound_epochs})
    assert "lab" in lab.page("/plans")


def test_one_policy_field_leaves_the_others(lab):
    ok(lab.put(policy={"reclaim": False, "prices": {"H100": 2}, "weights": {"horizon_hours": 3}}))
    policy = ok(lab.put(policy={"lookback": "14d", "weights": {"untimely": 5}}))["policy"]
    assert (policy["reclaim"], policy["prices"], policy["weights"]["horizon_hours"]) == (False, {"H100": 2}, 3)
    assert (policy["lookback"], policy["weights"]["untimely"]) == (14 * 86400, 5)
    assert ok(lab.put(policy={}))["policy"]["reclaim"]


def test_dry_run_changes_nothing_and_a_misspelt_one_is_refused(lab):
    before, tree = ok(lab.get()), {"budgets": [{"id": "c", "share": 1}], "renamed": {"a": "c"}}
    would_be = ok(lab.server.http.put(lab.path, json=tree, params={"dry_run": True}))
    assert lab.server.http.put(lab.path, json=tree, params={"dryrun": True}).status_code == 422
    assert ([budget["id"] for budget in would_be["budgets"]], ok(lab.get())) == (["c"], before)
    ok(lab.server.http.put(f"{lab.path}-new", json=tree | {"renamed": {}}, params={"dry_run": True}))
    assert lab.server.http.get(f"{lab.path}-new").status_code == 404


def test_stale_edit_is_refused_with_what_has_changed(lab):
    stale = ok(lab.get())
    tree = [BUDGETS[0] | {"share": 3}, {"id": "c", "share": 1}]
    ok(lab.put(budgets=tree, renamed={"b": "c"}, bookings=[window(1, 2, id="exam", budget="a", nodes="n1")]))
    refused = lab.put(**stale)
    assert refused.status_code == 409
    for words in ("The share of a went from 1 to 3.", "b was renamed to c.", "The booking exam was added: n1 for a"):
        assert words in refused.json()["message"]
    fresh = ok(lab.get()) | {"bookings": []}
    assert ok(lab.put(**fresh)) | {"change": None} == ok(lab.put(**fresh))


def test_later_teams_opening_balance_counts_through_a_rename_and_a_merge(lab):
    lab.epoch(0)
    lab.epoch(8 * DAY)
    ok(lab.put(budgets=[*BUDGETS, {"id": "c", "share": 1, "used_gpu_hours": 168}]))
    assert used(lab.epoch(8 * DAY + 1))["c"] == pytest.approx(167)
    ok(lab.put(budgets=[*BUDGETS, {"id": "d", "share": 1}], renamed={"c": "d"}))
    assert used(lab.epoch(8 * DAY + 2))["d"] == pytest.approx(166)
    ok(lab.put(budgets=BUDGETS, renamed={"d": "a"}))
    assert used(lab.epoch(8 * DAY + 3))["a"] == pytest.approx(165)


@pytest.mark.parametrize("typed_again", [{}, {"used_gpu_hours": 120}])
def test_undoing_a_merge_invents_no_hours(lab, typed_again):
    a, b = BUDGETS
    ok(lab.put(budgets=[a, b | {"used_gpu_hours": 120}]))
    ok(lab.put(budgets=[a], renamed={"b": "a"}))
    assert used(lab.epoch(0)) == {"a": 120}
    ok(lab.put(budgets=[a, b | typed_again]))
    assert used(lab.epoch(0)) == {"a": 0, "b": 120}


def test_run_pays_while_it_is_protected_though_its_leaf_gets_a_child(lab):
    run = job("run", since=0, min_runtime="3h")
    lab.epoch(0, run)
    ok(lab.put(budgets=[*BUDGETS, {"id": "a1", "share": 1, "parent": "a"}]))
    assert [used(lab.epoch(hours, run))["a"] for hours in (1, 2, 3, 4)] == [8, 16, 24, 24]


def test_run_pays_up_to_the_epoch_after_its_budget_is_removed(lab):
    top = {"id": "top", "share": 1}
    ok(lab.put(budgets=[top, *(budget | {"parent": "top"} for budget in BUDGETS)]))
    lab.epoch(0, job("run", since=0))
    ok(lab.put(budgets=[top, BUDGETS[1] | {"parent": "top"}]))
    assert used(lab.epoch(1, job("run", since=0)))["top"] == 8


def test_report_that_cannot_be_charged_says_so_and_can_be_sent_again(lab):
    lab.epoch(0)
    unseen, spare = ended("unseen", 2, 1, budget="a", gpus=8), ended("spare", 2, 1, budget="a", gpus=8, min_runtime=0)
    (warning,) = lab.epoch(3, ended=[unseen, spare, ended("vague", 2)])["warnings"]
    assert warning.startswith("Not charged: unseen, vague. ")
    assert used(lab.epoch(3, ended=[unseen | {"min_runtime": "1h"}]))["a"] == 8


@pytest.mark.parametrize(
    ("host", "status"), [("other.example", 403), ("127.0.0.1.example:80", 403), ("LOCALHOST:9", 200), ("[::1]:9", 200)]
)
def test_without_tokens_only_its_own_names_are_served(plain, host, status):
    assert plain.http.get("/v1/clusters", headers={"Host": host}).status_code == status


def test_database_is_private_and_readiness_needs_a_write(tmp_path):
    with serve(tmp_path) as server:
        assert server.http.get("/readyz").is_success
        Lab(server).create().epoch(0)
        assert {path.stat().st_mode & 0o777 for path in server.home.glob("gpuplan.db*")} == {0o600}
        assert server.http.get("/readyz").is_success
        with closing(sqlite3.connect(server.home / "gpuplan.db")) as other:
            other.execute("CREATE TRIGGER full BEFORE INSERT ON clusters BEGIN SELECT RAISE(FAIL, 'disk full'); END")
        assert [server.http.get(route).status_code for route in ("/healthz", "/readyz")] == [200, 503]


def charted(lab, budget):
    """The used hours of its chart, oldest first."""
    figures = lab.page("/budget", id=budget).partition("Time Entitled Used Left")[2]
    return [float(hours) for hours in re.findall(r"UTC [\d,.]+ ([\d.]+)", figures)][::-1]


def test_teams_that_are_merged_into_their_division_leave_its_past_as_it_was(lab):
    top = {"id": "top", "share": 1}
    ok(lab.put(budgets=[top, *(budget | {"parent": "top"} for budget in BUDGETS)]))
    lab.epoch(0, job("run", since=-1))
    merged = ok(lab.edit("budgets/merge", budgets=["a", "b"], into="top"))["version"]
    lab.epoch(1, job("run", since=-1))
    assert charted(lab, "top") == [8, 16]
    ok(lab.edit("changes/undo", change=merged))
    lab.epoch(2, job("run", since=-1))
    assert (charted(lab, "top"), charted(lab, "a")) == ([8, 16, 24], [8, 24])


def test_late_import_shows_in_the_charts_when_it_was_used(lab):
    top = {"id": "top", "share": 1}
    ok(lab.put(budgets=[top, *(budget | {"parent": "top"} for budget in BUDGETS)], policy={"lookback": "3h"}))
    for hours in range(5):
        lab.epoch(hours)
    for amount in (50, 20):
        ok(lab.import_usage("late", ("a", 0, 2, amount)))
    lab.epoch(5)
    assert charted(lab, "a") == charted(lab, "top") == [0, 10, 20, 20, 10, 0]
