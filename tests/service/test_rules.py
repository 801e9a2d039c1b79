"""Prices, notice, windows and roles, as they pass through a named cluster from epoch to epoch."""

from tests.service.labs import BUDGETS, at, ended, job, ok, used, window

WHOLE = ["n1", "n2"]


def test_a_change_of_price_does_not_rewrite_the_past(lab):
    lab.nodes = [{"id": "n[1-2]", "gpus": 8, "gpu_type": "H100"}]
    ok(lab.put(policy={"prices": {"h100": 2}}))
    assert used(lab.epoch(0, job("x", since=-1)))["a"] == 16
    ok(lab.put(policy={"prices": {"h100": 5}}))
    both = job("x", since=-1), job("unplanned", "b", since=0.5, on=["n2"])
    assert used(lab.epoch(1, *both)) == {"a": 32, "b": 8}
    assert used(lab.epoch(2, both[0], ended=[ended("unplanned", 1.5)])) == {"a": 32 + 40, "b": 8 + 20}
    assert [row["gpu_hours"] for row in lab.ledger() if row["job"] == "x"] == ["32.0", "40.0"]


def test_a_job_with_roles_pays_for_each_roles_type_and_resources_and_is_shown(lab):
    labels = {"spine": "east"}
    lab.nodes = [
        {"id": "big", "gpus": 8, "gpu_type": "H100", "resources": {"nic": 8}, "labels": labels},
        {"id": "small", "gpus": 4, "gpu_type": "L4", "labels": labels},
    ]
    ok(lab.put(policy={"prices": {"H100": 2, "L4": 0.5, "nic": 0.25}}))
    roles = [
        {"name": "launcher", "gpus_per_instance": 0},
        {"name": "trainer", "gpus_per_instance": 8, "gpu_types": "H100", "resources_per_instance": {"nic": 4}},
        {"name": "rollout", "instances": 2, "gpus_per_instance": 2, "gpu_types": "L4"},
    ]
    asked = {"id": "rl", "budget": "a", "min_runtime": "4h", "roles": roles, "within": "spine"}
    (start,) = lab.epoch(0, asked)["start"]
    run = {"started_at": at(0), "nodes": start["nodes"]}
    assert [used(lab.epoch(hours, asked | {"run": run}))["a"] for hours in (1, 2)] == [19, 38]
    assert "12 of the cluster's 12 GPUs" in lab.page("/nodes")
    assert "4 of 8 nic" in lab.page("/nodes", node="big")
    assert "trainer 1 instance of 8 GPUs 4 nic an instance; H100" in lab.page("/job", id="rl")
    assert "within one spine" in lab.page("/job", id="rl")
    # Under another id, no plan has started it or priced it.
    assert used(lab.epoch(3, asked | {"id": "other", "budget": "b", "run": run | {"started_at": at(2)}}))["b"] == 19
    assert "rollout 2 instances of 2 GPUs L4" in lab.page("/job", id="rl")


def test_a_warning_is_remembered_until_its_notice_has_run_out(lab):
    jobs = job("x", since=-20, on=WHOLE, notice="30m"), job("y", "b", instances=2)
    assert [lab.epoch(hours, *jobs)["preempt"][0]["stop_at"] for hours in (0, 0.25, 0.5)] == [at(0.5)] * 3
    assert lab.planned("x")["run"]["notified_at"] == at(0)
    text = lab.page("/job", id="x")
    assert text.count("It must leave at 9 Oct 2026, 12:30 UTC") == 1
    lab.epoch(0.75, job("x", since=0.6, on=WHOLE, notice="30m"))
    assert "notified_at" not in lab.planned("x")["run"]


def test_a_jobs_period_is_learnt_from_its_checkpoints_and_outlasts_its_run(lab):
    def period(hours, saved, since=-1, **fields):
        lab.epoch(hours, job("x", since=since, submitted_at=at(-2), run={"checkpointed_at": at(saved)}, **fields))
        return lab.planned("x").get("checkpoint_every")

    assert [period(hours, saved) for hours, saved in ((0, -0.1), (0.5, 0.4), (0.6, 0.4), (0.8, 0.7))] == [
        None,
        *[1800] * 3,
    ]
    assert period(9, 8.5, since=8) == 1800
    assert period(9.1, 8.5, since=8, checkpoint_every="2h") == 7200
    lab.epoch(10, job("x", since=9.5, submitted_at=at(9.4)))
    assert "checkpoint_every" not in lab.planned("x")


def test_where_nothing_is_reclaimed_spare_work_pays_from_its_start(lab):
    ok(lab.put(policy={"reclaim": False}))
    assert [used(lab.epoch(hours, job("x", since=-1, min_runtime=0)))["a"] for hours in (0, 1)] == [8, 16]


def test_a_dry_run_warns_nobody(lab):
    jobs = job("x", since=-20, on=WHOLE, notice="30m"), job("y", "b", instances=2)
    lab.epoch(0, *jobs, dry_run=True)
    assert lab.epoch(0.25, *jobs)["preempt"][0]["stop_at"] == at(0.75)


def test_stored_maintenance_warns_a_job_and_then_stops_it(lab):
    ok(lab.put(maintenance=[window(1, 2, nodes="n1")]))
    running = job("x", since=-20, notice="30m")
    assert [notice["stop_at"] for notice in lab.epoch(0.5, running)["notify"]] == [at(1)]
    (victim,) = lab.epoch(1, running)["preempt"]
    assert (victim["reason"], victim["stop_at"]) == ("drain", at(1))


def test_a_stored_booking_funds_and_charges_a_spent_budgets_job(lab):
    ok(lab.put(bookings=[window(0, 5, id="deadline", budget="a", nodes="n[1-2]")]))
    ok(lab.import_usage("past", ("a", -10, -9, 2000)))
    assert lab.epoch(0, job("x"))["charged"] == ["x"]
    assert used(lab.epoch(1, job("x", since=0)))["a"] == 2008


def test_a_stored_boost_and_limit_hold(lab):
    boosted = {**BUDGETS[0], "boosts": [window(1, 2, share=3)]}
    ok(lab.put(budgets=[boosted, BUDGETS[1]], limits=[{"id": "one", "max_jobs": 1}]))
    plans = [lab.epoch(hours, job("x", limits="one"), job("y", limits="one")) for hours in (0, 1, 2)]
    assert [plan["budgets"][0]["entitled_gpu_hours"] for plan in plans] == [1344, 2016, 1344]
    assert [wait["reason"] for wait in plans[0]["wait"]] == ["limit"]


def test_a_turn_counts_from_the_first_epoch_that_showed_the_job(lab):
    held = job("held", None, since=-1, on=WHOLE, run={"protected_until": at(999)})
    turns = [lab.epoch(hours, held, job("x"))["wait"][0]["turn_at"] for hours in (0, 5)]
    assert turns == [at(24)] * 2
    assert "Its turn 10 Oct 2026, 12:00" in lab.page("/job", id="x")
