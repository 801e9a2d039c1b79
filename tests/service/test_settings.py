"""Changes of the tree that lose no hour, and the limits, prices and windows that reach each epoch's snapshot."""

import pytest

from tests.service.labs import BUDGETS, NO_SHARES, at, job, ok, used, window

BUSY = [job("p", since=-1), job("q", since=-1, on=["n2"])]
DIVISION = [{"id": "lab", "share": 1}, {"id": "kept", "parent": "lab", "share": 1}, BUDGETS[1]]


def team(name, **fields):
    return {"id": name, "parent": "lab", "share": 1, **fields}


def charged(lab, **query):
    return sum(float(row["gpu_hours"]) for row in lab.ledger(**query) if row["charged"] == "true")


def test_a_removed_teams_opening_balance_stays_with_its_division_and_returns_with_it(lab):
    ok(lab.put(budgets=[*DIVISION, team("old", used_gpu_hours=1200, used_by_user={"u": 200})]))
    ok(lab.import_usage("past", ("kept", -2, -1, 792)))
    assert used(lab.epoch(0))["lab"] == 1992
    ok(lab.put(budgets=DIVISION))
    assert used(lab.epoch(0))["lab"] == charged(lab) == charged(lab, budget="lab") == 1992
    assert {row["counts_for"] for row in lab.ledger(budget="old")} == {"lab"}
    for retyped in ({}, {"used_gpu_hours": 1200}):
        ok(lab.put(budgets=[*DIVISION, team("old", **retyped)]))
        assert used(lab.epoch(0)) == {"lab": 1992, "kept": 792, "old": 1200, "b": 0}
        ok(lab.put(budgets=DIVISION))


@pytest.mark.parametrize(
    ("budgets", "renamed", "hours"),
    [
        ([team("new"), team("other")], {"old": "new"}, {"new": 100, "other": 30}),
        ([team("new", used_gpu_hours=100), team("other")], {"old": "new"}, {"new": 100, "other": 30}),
        ([team("new")], {"old": "new", "other": "new"}, {"new": 130}),
        ([team("new", used_gpu_hours=100)], {"old": "new", "other": "new"}, {"new": 130}),
        ([team("other")], {"old": "other"}, {"other": 130}),
        ([team("other", used_gpu_hours=30)], {"old": "other"}, {"other": 130}),
        ([team("other", used_gpu_hours=130)], {"old": "other"}, {"other": 130}),
        ([team("old"), team("other", used_gpu_hours=0)], {}, {"old": 100, "other": 0}),
    ],
)
def test_an_opening_balance_is_neither_lost_nor_doubled_unless_it_is_retyped(lab, budgets, renamed, hours):
    ok(lab.put(budgets=[*DIVISION, team("old", used_gpu_hours=100), team("other", used_gpu_hours=30)]))
    for _ in range(2):
        ok(lab.put(budgets=[*DIVISION, *budgets], renamed=renamed))
        assert used(lab.epoch(0)) == {"lab": sum(hours.values()), "kept": 0, "b": 0, **hours}


def test_a_waiting_job_with_the_old_name_keeps_its_funding_and_date_and_pays(lab):
    ok(lab.put(policy=NO_SHARES))
    gang = job("gang", "b", instances=2)
    date = lab.epoch(0, *BUSY, gang)["wait"][0]["reservation"]
    ok(lab.put(budgets=[BUDGETS[0], {"id": "c", "share": 1}], renamed={"b": "c"}))
    ok(lab.put(budgets=[BUDGETS[0], {"id": "d", "share": 1}], renamed={"c": "d"}))
    plan = lab.epoch(0.5, *BUSY, gang)
    assert (lab.planned("gang")["reservation"], plan["classes"]["gang"], plan["warnings"]) == (date, "funded", [])
    lab.epoch(1, gang)
    assert used(lab.epoch(2, job("gang", "b", since=1, on=["n1", "n2"])))["d"] == 16


def test_a_tree_with_the_old_name_undoes_a_rename_unless_it_comes_from_the_cluster(lab):
    ok(lab.import_usage("past", ("b", -2, -1, 5)))
    boosted = {"id": "c", "share": 1, "boosts": [window(1, 2, share=3)]}
    ok(lab.put(budgets=[BUDGETS[0], boosted], renamed={"b": "c"}))
    assert ok(lab.put(budgets=BUDGETS, from_cluster=True))["version"] == 2
    ok(lab.put(budgets=BUDGETS))
    assert used(lab.epoch(0)) == {"a": 0, "b": 5}


def test_an_old_name_that_is_used_for_a_new_team_is_that_teams(lab):
    ok(lab.import_usage("past", ("b", -2, -1, 5)))
    ok(lab.put(budgets=[BUDGETS[0], {"id": "c", "share": 1}], renamed={"b": "c"}))
    ok(lab.put(budgets=[*BUDGETS, {"id": "c", "share": 1}]))
    assert used(lab.epoch(0, job("x", "b", since=-1))) == {"a": 0, "b": 8, "c": 5}


def test_the_ledgers_export_adds_up_to_the_pages_over_the_lookback(lab):
    ok(lab.put(budgets=[{**BUDGETS[0], "used_gpu_hours": 480}, BUDGETS[1]], policy={"lookback": "2d"}))
    ok(lab.import_usage("past", ("b", -30, -20, 100)))
    lab.epoch(0, job("x", "b", since=-1))
    assert used(lab.epoch(24, job("x", "b", since=-1))) == {"a": 240, "b": 40 + 200}
    assert charged(lab) == 480
    ok(lab.put(budgets=BUDGETS[:1], policy={"lookback": "9d"}))
    assert charged(lab) == 480
    assert "A change is pending" in lab.page("/budget", id="b")
    ok(lab.put(policy={"lookback": "2d"}))
    lab.epoch(24)
    assert "In all, 480 GPU hours" in lab.page()
    assert "b 240 no budget" in lab.page()
    assert "pending" not in lab.page()


def test_usage_is_kept_by_user(lab):
    ok(lab.put(budgets=[{**BUDGETS[0], "used_gpu_hours": 10, "used_by_user": {"u": 3}}, BUDGETS[1]]))
    past = [window(-3, -2, budget="a", gpu_hours=5, user="v")]
    ok(lab.server.http.put(f"{lab.path}/imports/past", json={"usage": past}))
    lab.epoch(0, job("x", since=-1, user="u"), job("y", since=-2, on=["n2"]))
    budget = lab.stored()["budgets"][0]
    assert (budget["used_gpu_hours"], budget["used_by_user"]) == (10 + 5 + 8 + 16, {"u": 11, "v": 5})


def test_stored_and_reported_limits_prices_and_windows_reach_the_snapshot(lab):
    lab.nodes = [{"id": "n[1-2]", "gpus": 8, "maintenance": [window(50, 60)]}]
    ok(lab.put(limits=[{"id": "both", "max_gpus": 8, "max_jobs": 5}], policy={"prices": {"H100": 2}}))
    ok(
        lab.put(
            bookings=[
                window(5, 6, id="ours", budget="a", nodes="n1"),
                window(-2, -1, id="over", budget="a", nodes="n1"),
            ]
        )
    )
    ok(lab.put(maintenance=[window(10, 20, nodes="n[2-3]", by_limit=True)]))
    assert ok(lab.put(**ok(lab.get())))["version"] == 4
    plan = lab.epoch(
        0,
        limits=[{"id": "both", "max_gpus": 16, "max_jobs": 1}, {"id": "theirs", "max_jobs": 2}],
        prices={"h100": 3, "V100": 0.5},
        bookings=[
            window(5, 7, id="clash", budget="b", nodes="n1"),
            window(5, 7, id="stray", budget="nobody", nodes="n2"),
            window(6, 7, id="theirs", budget="b", nodes="n1"),
        ],
    )
    stored = lab.stored()
    assert stored["limits"] == [{"id": "both", "max_gpus": 8, "max_jobs": 1}, {"id": "theirs", "max_jobs": 2}]
    assert stored["policy"]["prices"] == {"H100": 2, "V100": 0.5}
    assert [booking["id"] for booking in stored["bookings"]] == ["ours", "theirs"]
    assert [node["maintenance"] for node in stored["nodes"]] == [
        [window(50, 60)],
        [window(10, 20, by_limit=True), window(50, 60)],
    ]
    assert [word for word in ("clash", "stray", "n3") if word not in " ".join(plan["warnings"])] == []
    lab.epoch(1)
    assert [limit["id"] for limit in lab.stored()["limits"]] == ["both"]


BOOKING = window(5, 6, id="course", budget="b", nodes="n1")


@pytest.mark.parametrize(
    ("parts", "path"),
    [
        ({"bookings": [BOOKING | {"budget": "nobody"}]}, "bookings[0].budget"),
        ({"bookings": [BOOKING, BOOKING]}, "bookings[1].id"),
        ({"bookings": [BOOKING, BOOKING | {"id": "rival", "budget": "a"}]}, "bookings[1].nodes"),
        ({"bookings": [BOOKING | window(6, 5)]}, "bookings[0].end"),
        ({"maintenance": [window(6, 5, nodes="n1")]}, "maintenance[0].end"),
        ({"budgets": BUDGETS[:1]}, "budgets"),
        ({"limits": [{"id": "cap", "max_jobs": -1}]}, "limits[0].max_jobs"),
    ],
)
def test_faulty_windows_and_limits_change_nothing(lab, parts, path):
    ok(lab.put(bookings=[BOOKING]))
    reply = lab.put(**parts)
    assert (reply.status_code, [fault["path"] for fault in reply.json()["faults"]]) == (422, [path])
    assert ok(lab.get())["version"] == 2


def test_a_booking_follows_its_budgets_rename(lab):
    ok(lab.put(bookings=[BOOKING]))
    ok(lab.put(budgets=[BUDGETS[0], {"id": "c", "share": 1}], renamed={"b": "c"}))
    lab.epoch(0)
    assert lab.stored()["bookings"][0]["budget"] == "c"


@pytest.mark.parametrize(
    ("sent", "queued_at"),
    [
        ({}, 0),
        ({"submitted_at": at(-5)}, -5),
        ({"submitted_at": at(-5), "restarts": 1}, 0),
        ({"queued_at": at(-2)}, -2),
    ],
)
def test_the_time_at_which_a_job_joined_the_queue_is_filled_in_and_kept(lab, sent, queued_at):
    for hours in (0, 0.5):
        lab.epoch(hours, *BUSY, job("x", "b", **sent))
        assert lab.planned("x")["queued_at"] == at(queued_at)


@pytest.mark.parametrize("restarts", [0, 1])
@pytest.mark.parametrize(("reports", "queued_at"), [([], 1), ([{"job": "x", "ended_at": at(0.25)}], 0.25)])
def test_a_requeued_job_waits_from_the_end_of_its_run(lab, restarts, reports, queued_at):
    lab.epoch(0, job("x", since=-1, submitted_at=at(-5)))
    for hours in (1, 2):
        lab.epoch(hours, job("x", submitted_at=at(-5), restarts=restarts, not_before=at(9)), ended=reports)
        assert lab.planned("x")["queued_at"] == at(queued_at)
    lab.epoch(3, job("x", submitted_at=at(2.5)))
    assert lab.planned("x")["queued_at"] == at(2.5)


def test_an_adapters_policy_follows_its_file_and_leaves_what_an_operator_has_changed(lab):
    def policy(**settings):
        stored = ok(lab.put(budgets=BUDGETS, **settings))["policy"]
        return stored["reclaim"], stored["debug_gpus"], stored["margin"]

    assert policy(policy={"reclaim": False, "debug_gpus": 2}, from_cluster=True) == (False, 2, 0.03)
    assert policy(policy={"reclaim": False, "debug_gpus": 4, "margin": 0.1}) == (False, 4, 0.1)
    assert policy(policy={"reclaim": False, "debug_gpus": 2}, from_cluster=True) == (False, 4, 0.1)
    assert policy(policy={"debug_gpus": 1}, from_cluster=True) == (True, 1, 0.1)
    assert policy(policy={}, from_cluster=True) == (True, 8, 0.1)
