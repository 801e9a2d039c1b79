"""Named clusters: settings, the order of epochs, what is carried between them, and replay."""

import json
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.service.labs import BUDGETS, NO_SHARES, NODES, Lab, at, job, ok, used
from tests.service.servers import GPUPLAN, serve

BUSY = [job("p", since=-1), job("q", since=-1, on=["n2"])]


def test_settings_keep_their_history_and_the_parts_left_out(lab):
    ok(lab.put(policy={"lookback": "1d", "max_avoidable_partial_nodes": None}))
    ok(lab.put(budgets=BUDGETS[:1]))
    assert ok(lab.put(**ok(lab.get())))["version"] == 3
    history = [(one["version"], len(one["budgets"]), one["policy"]["lookback"]) for one in ok(lab.get("/history"))]
    assert history == [(3, 1, 86_400), (2, 2, 86_400), (1, 2, 604_800)]
    assert ok(lab.get())["policy"]["max_avoidable_partial_nodes"] is None


@pytest.mark.parametrize(
    ("parts", "path"),
    [
        ({"budgets": [{"id": "a", "share": 1, "parent": "a"}]}, "budgets[0].parent"),
        ({"budgets": BUDGETS * 2}, "budgets[2].id"),
        ({"policy": {"lookbak": "1d"}}, "policy.lookbak"),
        ({"renamed": {"a": "nowhere"}}, "renamed.a"),
        ({"renamed": {"a": "b"}}, "renamed.a"),
        ({"budgets": [{"id": "c", "share": 1}], "renamed": {"typo": "c"}}, "renamed.typo"),
    ],
)
def test_faulty_settings_change_nothing(lab, parts, path):
    reply = lab.put(**parts)
    assert reply.status_code == 422
    assert reply.json()["faults"][0]["path"] == path
    assert ok(lab.get())["version"] == 1


def test_an_epoch_cannot_set_budgets(lab):
    reply = lab.server.http.post(f"{lab.path}/plan", json={"now": at(0), "nodes": NODES, "budgets": BUDGETS})
    assert (reply.status_code, reply.json()["faults"][0]["path"]) == (422, "budgets")


def test_a_deleted_cluster_starts_afresh(lab):
    lab.epoch(5, *BUSY)
    assert lab.server.http.delete(lab.path).status_code == 204
    assert lab.post(6).status_code == 404
    assert used(lab.create().epoch(0)) == {"a": 0, "b": 0}


def test_a_repeated_request_gives_the_stored_plan_whatever_its_order(lab):
    first, again = lab.post(0, *BUSY, engine="cpsat"), lab.post(0, *reversed(BUSY), engine="cpsat")
    assert again.content == first.content == lab.server.http.get(again.headers["Content-Location"]).content
    assert ok(lab.get())["last_epoch"] == 1


def test_other_content_at_the_same_time_is_a_new_epoch_that_charges_nothing_more(lab):
    lab.epoch(0, *BUSY)
    plan = lab.epoch(0, *BUSY, job("late", "b"))
    assert (used(plan)["a"], [wait["job"] for wait in plan["wait"]]) == (16, ["late"])


@pytest.mark.parametrize("hours", [-0.001, 24 * 365 * 500])
def test_a_request_out_of_time_is_refused(lab, hours):
    lab.epoch(0, *BUSY)
    assert lab.post(hours, *BUSY).status_code == 409
    assert used(lab.epoch(1, *BUSY))["a"] == 32


def test_a_dry_run_counts_usage_and_stores_nothing(lab):
    lab.epoch(0, *BUSY)
    assert used(lab.epoch(10, *BUSY, job("y", "b"), dry_run=True))["a"] == 176
    assert used(lab.epoch(0.5, *BUSY, job("y", "b")))["a"] == 24
    assert "reservation" not in lab.planned("y")


def test_a_misspelt_dry_run_is_refused(lab):
    assert lab.post(0, dryrun=True).status_code == 422
    assert ok(lab.get())["last_epoch"] == 0


def test_a_dry_run_may_send_only_the_job_in_question(lab):
    def ask(**query):
        return lab.server.http.post(f"{lab.path}/plan", json={"jobs": [job("mine", "b")]}, params=query)

    assert ask(dry_run=True).status_code == 409
    lab.epoch(0, *BUSY)
    (wait,) = ok(ask(dry_run=True))["wait"]
    assert (wait["job"], wait["reservation"]["start_by"]) == ("mine", at(1))
    assert ask().status_code == 422


def test_protection_is_copied_from_the_plan_that_started_the_run(lab):
    lab.epoch(0, job("x"))
    for hours in (1, 1.5):
        lab.epoch(hours, job("x", since=0.5))
        assert lab.planned("x")["run"]["protected_until"] == at(2)
    lab.epoch(1.6, job("x", since=0.5, run={"protected_until": at(9)}))
    assert lab.planned("x")["run"]["protected_until"] == at(9)
    lab.epoch(3, job("x", since=2.5))
    assert "protected_until" not in lab.planned("x")["run"]


def test_an_over_budget_start_stays_unprotected(lab):
    ok(lab.import_usage("past", ("a", -10, 0, 2000)))
    lab.epoch(0, job("x", instances=2))
    plan = lab.epoch(0.1, job("x", since=0.05, on=["n1", "n2"]), job("y", "b"))
    assert [victim["job"] for victim in plan["preempt"]] == ["x"]


@pytest.mark.parametrize(("since", "protected_until"), [(0.05, at(2)), (0.15, None)])
def test_a_start_counts_as_planned_only_if_it_came_before_the_plan_changed(lab, since, protected_until):
    lab.epoch(0, job("x"))
    lab.epoch(0.1, job("x", not_before=at(1)))
    lab.epoch(0.2, job("x", since=since))
    assert lab.planned("x")["run"].get("protected_until") == protected_until


def test_a_promised_date_is_remembered_and_kept(lab):
    ok(lab.put(policy=NO_SHARES))
    gang = job("gang", "b", instances=2)
    promise = lab.epoch(0, *BUSY, gang)["wait"][0]["reservation"]
    lab.epoch(0.5, *BUSY, gang)
    assert lab.planned("gang")["reservation"] == promise
    assert [start["job"] for start in lab.epoch(1, *BUSY, gang)["start"]] == ["gang"]


def test_a_funded_start_that_has_not_happened_is_due_at_once(lab):
    jobs = [job("funded"), job("spare", min_runtime=0)]
    nodes = {start["job"]: start["nodes"] for start in lab.epoch(0, *jobs)["start"]}
    for hours in (0.1, 0.2):
        lab.epoch(hours, *jobs)
        assert lab.planned("funded")["reservation"] == {"start_by": at(0), "nodes": nodes["funded"]}
        assert "reservation" not in lab.planned("spare")


def test_another_job_with_the_same_id_inherits_no_reservation(lab):
    lab.epoch(0, job("x", submitted_at=at(-1)))
    lab.epoch(0.1, job("x", submitted_at=at(0.05)))
    assert "reservation" not in lab.planned("x")


def test_a_stored_epoch_replays_with_the_command(lab):
    lab.epoch(0, *BUSY, job("gang", "b", instances=2))
    plan = lab.epoch(1, *BUSY, job("gang", "b", instances=2), job("small", gpus_per_instance=1))
    command = [*GPUPLAN, "solve", "-", "--engine", "greedy", "--json"]
    replayed = json.loads(subprocess.check_output(command, input=lab.get("/epochs/2/snapshot").content))
    replayed["solver"]["seconds"] = plan["solver"]["seconds"]
    assert replayed == plan


def test_replicas_take_epochs_one_at_a_time_and_pruning_spares_the_ledger(database, tmp_path):
    options = ("--database", database, "--keep-epochs", 3)
    with (
        serve(tmp_path / "1", *options) as one,
        serve(tmp_path / "2", *options) as two,
        ThreadPoolExecutor() as threads,
    ):
        labs = [Lab(one), Lab(two)] * 2
        assert {reply.json()["version"] for reply in threads.map(lambda lab: lab.put(budgets=BUDGETS), labs)} == {1}
        for hours in range(8):
            replies = list(threads.map(lambda lab, now: lab.post(now, *BUSY), labs, [hours] * 4))
            assert len({reply.content for reply in replies}) == 1
            assert used(ok(replies[0]))["a"] == 16 * (hours + 1)
        assert [epoch["number"] for epoch in ok(labs[0].get("/epochs"))] == [8, 7, 6]
        assert "pruned" in labs[1].get("/epochs/5/plan").json()["message"]
        racing = list(threads.map(lambda lab, now: lab.post(now, *BUSY), labs, [9, 11, 10, 8]))
        assert {reply.status_code for reply in racing} <= {200, 409}
        assert sum(float(row["gpu_hours"]) for row in labs[0].ledger()) == 16 * 12


@pytest.mark.parametrize("now", ["1970-01-01T00:00:00Z", "9000-12-31T23:59:59Z"])
@pytest.mark.parametrize("lookback", [0, "36500d"])
def test_the_extremes_that_a_snapshot_allows_are_stored_and_shown(trusting_lab, now, lookback):
    lab = trusting_lab
    first, last, long = "0001-01-01T00:00:00Z", "9999-12-31T23:59:59Z", "\N{ROCKET}" * 1000
    budgets = [{"id": long, "share": 1e15, "used_gpu_hours": 1e15}, {"id": "b", "share": 1e-300}]
    ok(lab.put(budgets=budgets, policy={"lookback": lookback, "max_min_runtime": "36500d"}))
    past = [{"budget": long, "start": first, "end": last, "gpu_hours": 1e15}] * 2
    ok(lab.server.http.put(f"{lab.path}/imports/all", json={"usage": past}))
    runs = [
        {"started_at": first, "nodes": "elsewhere[1-30000]", "protected_until": last},
        {"started_at": "9000-12-31T23:59:59Z", "nodes": []},
    ]
    huge = {"instances": 30_000, "gpus_per_instance": 100_000, "min_runtime": 1e12}
    jobs = [job(f"{long}{index}", long, run=run, **huge) for index, run in enumerate(runs)]
    for more in ([job("x", "b", min_runtime=1e12, submitted_at=last)], []):
        body = {"now": now, "nodes": [*NODES, {"id": "none", "gpus": 0}], "jobs": jobs + more}
        ok(lab.server.http.post(f"{lab.path}/plan?engine=greedy", json=body))
        pages = ("", "/budget?id=b", f"/budget?id={long}", "/nodes", "/queue", "/queue?running=1", "/plans")
        for page in (*pages, f"/job?id={long}0", f"/job?id={long}1", "/job?id=x", "/queue?ended=1", "/epochs/1"):
            status = lab.server.http.get(f"/clusters/{lab.name}{page}").status_code
            assert status == 200 or (page, status, more) == ("/job?id=x", 404, []), page
    assert lab.ledger(days=36_500)
