"""Single edits over HTTP: what each does, who may make it, its preview, and taking it back."""

import pytest

from gpuplan.api.service.access import Tokens
from gpuplan.api.service.managing.actions import ACTIONS
from tests.service.labs import BUDGETS, DIVISIONS, NO_SHARES, at, job, ok, used, window

PARTS = ("budgets", "bookings", "maintenance", "policy", "zone", "limits")
BOOKING = window(5, 6, id="exam", budget="a", nodes="n1")
EDITS = [
    ("budgets/shares", {"shares": {"a": 3}}, "The share of a went from 1 to 3."),
    ("budgets/add", {"id": "d", "share": 2, "parent": "north"}, "d was added under north, with a share of 2."),
    ("budgets/rename", {"id": "a", "to": "z"}, "a was renamed to z."),
    ("budgets/move", {"id": "b", "parent": "a"}, "b was moved from north to a."),
    ("budgets/merge", {"budgets": ["a"], "into": "b"}, "a was merged into b."),
    ("budgets/remove", {"id": "b"}, "b was removed."),
    ("boosts/add", window(7, 8, budget="a", share=5), "The boost of a was added: a share of 5 from 19:00 UTC on 9 Oct"),
    ("boosts/change", window(1, 3, budget="b", share=4, was_start=at(1)), "The end of the boost of b went from 14:00"),
    ("boosts/remove", {"budget": "b", "start": at(1)}, "The boost of b was removed"),
    ("bookings/add", window(5, 6, id="demo", budget="c", nodes="n2"), "The booking demo was added: n2 for c from"),
    ("bookings/change", BOOKING | {"nodes": "n[1-2]"}, "The nodes of the booking exam went from n1 to n[1-2]."),
    ("bookings/remove", {"id": "exam"}, "The booking exam was removed"),
    ("maintenance/add", window(20, 21, nodes="n1"), "The maintenance of n1 was added"),
    ("maintenance/change", window(9, 12, nodes="n2", was_nodes="n2", was_start=at(9)), "The maintenance of n2 was"),
    ("maintenance/remove", {"nodes": "n2", "start": at(9)}, "The maintenance of n2 was removed"),
    ("zone/change", {"zone": "asia/tokyo"}, "The zone of the cluster went from UTC to Asia/Tokyo."),
]


def furnish(lab):
    budgets = [one | {"boosts": [window(1, 2, share=4)]} if one["id"] == "b" else one for one in DIVISIONS]
    ok(lab.put(budgets=budgets, bookings=[BOOKING], maintenance=[window(9, 10, nodes="n2")]))
    lab.epoch(0, job("x", since=-1))
    return lab


def parts(lab):
    settings = ok(lab.get())
    return {part: sorted(map(str, settings[part])) if part == "budgets" else settings[part] for part in PARTS}


def refused(reply, status):
    assert reply.status_code == status, reply.text
    return reply.json()["message"]


def test_every_edit_has_a_case():
    assert {action for action, _, _ in EDITS} == ACTIONS.keys() - {"changes/undo"}


@pytest.mark.parametrize(("action", "body", "words"), EDITS, ids=[edit[0] for edit in EDITS])
def test_an_edit_is_previewed_saved_told_and_taken_back(divided, action, body, words):
    lab = furnish(divided)
    before, stored = parts(lab), ok(lab.get())
    refused(lab.edit(action, "rita-secret", **body), 403)
    refused(lab.edit(action, "omar-secret", **body), 403)
    if not ACTIONS[action].for_managers:
        refused(lab.edit(action, "maria-secret", **body), 403)
    author = "Maria" if ACTIONS[action].for_managers else "Ada"
    token = f"{author.lower()}-secret"
    tried = ok(lab.edit(action, token, dry_run=True, **body))
    assert (tried["preview"]["epoch"], ok(lab.get())) == (1, stored)
    saved = ok(lab.edit(action, token, **body, reason="Why not", version=stored["version"]))
    assert [saved[part] for part in PARTS] == [tried[part] for part in PARTS]
    change = ok(lab.get("/changes"))[0]
    assert (change["by"], change["reason"], change["words"]) == (author, "Why not", tried["change"]["words"])
    assert change["words"][0].startswith(words)
    after = parts(lab)
    undone = ok(lab.edit("changes/undo", token, change=saved["version"]))
    assert parts(lab) == before != after
    ok(lab.edit("changes/undo", token, change=undone["version"]))
    assert parts(lab) == after


@pytest.mark.parametrize(
    ("action", "body"),
    [
        ("budgets/shares", {"shares": {"north": 9}}),
        ("budgets/shares", {"shares": {"a": 2, "c": 9}}),
        ("budgets/add", {"id": "d", "share": 1}),
        ("budgets/add", {"id": "d", "share": 1, "parent": "south"}),
        ("budgets/add", {"id": "gone", "share": 1, "parent": "north"}),
        ("budgets/add", {"id": "old", "share": 1, "parent": "north"}),
        ("budgets/rename", {"id": "north", "to": "mine"}),
        ("budgets/move", {"id": "a", "parent": "south"}),
        ("budgets/move", {"id": "c", "parent": "north"}),
        ("budgets/merge", {"budgets": ["a"], "into": "c"}),
        ("budgets/merge", {"budgets": ["c"], "into": "a"}),
        ("budgets/merge", {"budgets": ["b"], "into": "a"}),
        ("budgets/remove", {"id": "b"}),
        ("budgets/remove", {"id": "north"}),
        ("boosts/add", window(10**5, 10**5 + 1, budget="north", share=9)),
        ("changes/undo", {"change": 4}),
    ],
)
def test_a_manager_changes_nothing_beyond_the_division_and_sheds_no_cap(divided, action, body):
    tree = [one | {"max_gpus": 8} if one["id"] == "b" else one for one in DIVISIONS]
    others = [{"id": name, "share": 1, "parent": "south"} for name in ("gone", "old")]
    ok(divided.put(budgets=[*tree, *others]))
    ok(divided.put(budgets=tree, renamed={"old": "c"}))
    ok(divided.put(policy={"reclaim": False}))
    assert "Maria may divide the share of north" in refused(divided.edit(action, "maria-secret", **body), 403)


def test_a_managers_put_is_held_to_the_same_bounds(divided):
    def put(**changes):
        return divided.server.http.put(divided.path, json=changes, headers={"Authorization": "Bearer maria-secret"})

    def tree(**of_a):
        return [one | of_a if one["id"] == "a" else one for one in DIVISIONS]

    ok(divided.put(budgets=tree(used_gpu_hours=100)))
    ok(put(budgets=tree(share=5)))
    for changes in ({"budgets": tree(used_gpu_hours=0)}, {"policy": {"floor": 1}}, {"from_cluster": True}):
        refused(put(**changes), 403)
    ok(divided.edit("budgets/remove", "maria-secret", id="a"))
    refused(put(budgets=tree(used_gpu_hours=1)), 403)
    divided.path += "-new"
    refused(put(budgets=DIVISIONS), 404)


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Origin": "http://site.example", "Sec-Fetch-Site": "cross-site"}, 403),
        ({"Origin": "http://127.0.0.1:1", "Sec-Fetch-Site": "same-site"}, 403),
        ({"Origin": "http://site.example"}, 403),
        ({"Origin": "null"}, 403),
        ({}, 401),
        ({"Origin": "https://proxy.example", "Sec-Fetch-Site": "same-origin"}, 303),
        ({"Origin": "http://plain.example:80", "Host": "plain.example:80"}, 303),
    ],
)
def test_a_remembered_password_counts_only_from_the_services_own_pages(divided, headers, status):
    address, form = f"/clusters/{divided.name}/edit/budgets/remove", {"id": "b", "step": "save"}
    reply = divided.server.http.post(address, data=form, headers=headers, auth=("", "ada-secret"))
    assert (reply.status_code, "b" in divided.tree()) == (status, status != 303)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("tokens: [{name: M, token: hush, budget: x, right: admin}]", "would not limit"),
        ("tokens: [{name: M, token: hush, budgets: x}]", "budget"),
        ("tokens: [{name: M, token: hush}, {name: N, token: hush}]", "repeats a token that M has"),
        ("tokens: [hush]", "tokens"),
        ("tokens: []", "tokens"),
    ],
)
def test_a_doubtful_file_of_tokens_is_refused_without_quoting_one(tmp_path, text, said):
    (path := tmp_path / "tokens.yaml").write_text(text)
    with pytest.raises(ValueError, match=said) as error:
        Tokens().add_named(str(path))
    assert "hush" not in str(error.value)


@pytest.mark.parametrize(
    ("action", "body", "said"),
    [
        ("bookings/add", window(5, 6, id="new", budget="c", nodes="n[2-4]"), "does not have: n[3-4]"),
        ("bookings/add", window(-6, -5, id="new", budget="c", nodes="n2"), "lies in the past"),
        ("bookings/add", window(9, 9.5, id="new", budget="c", nodes="n2"), "lies inside the maintenance of n2"),
        ("bookings/add", window(5, 7, id="new", budget="c", nodes="n1"), "booked twice"),
        ("bookings/add", BOOKING, "is a booking already"),
        ("maintenance/add", window(5, 6, nodes="gpu1"), "does not have: gpu1"),
        ("boosts/add", window(-2, -1, budget="a", share=2), "lies in the past"),
        ("boosts/add", window(1.5, 3, budget="b", share=2), "has a boost"),
        ("budgets/shares", {"shares": {"a": "60%"}}, "write a number"),
        ("budgets/shares", {"shares": {"nort": 1}}, "did you mean 'north'?"),
        ("budgets/move", {"id": "north", "parent": "a"}, "under itself"),
        ("budgets/merge", {"budgets": ["a"], "into": "north"}, "would lose their funding"),
        ("budgets/remove", {"id": "north"}, "has the booking exam"),
        ("zone/change", {"zone": "Berlin"}, "such as Europe/Berlin"),
    ],
)
def test_an_edit_that_cannot_happen_says_why(divided, action, body, said):
    assert said in refused(furnish(divided).edit(action, **body), 422)
    assert ok(divided.get())["version"] == 2


def test_what_is_saved_but_may_not_happen_is_warned_of(divided):
    def warnings(reply):
        return " ".join(ok(reply)["change"]["warnings"])

    lab = furnish(divided)
    assert "takes n1 from the booking exam" in warnings(lab.edit("maintenance/add", **window(5, 6, nodes="n1")))
    assert "overlaps the maint" in warnings(lab.edit("bookings/add", **window(8, 11, id="o", budget="a", nodes="n2")))
    assert "become spare work. It has 1 job." in warnings(lab.edit("budgets/add", id="a1", share=1, parent="a"))
    said = warnings(lab.put(bookings=[BOOKING | {"nodes": "n7"}, BOOKING | window(-2, -1, id="over")]))
    assert "does not have: n7" in said and "over lies in the past" in said


def test_a_stale_edit_is_told_who_changed_what_and_one_that_is_sent_again_is_not(divided):
    for _ in range(2):
        assert ok(divided.edit("budgets/shares", "maria-secret", shares={"a": 3}, version=1))["version"] == 2
    stale = divided.edit("budgets/rename", id="nobody", to="z", version=1)
    assert "by Maria: The share of a went from 1 to 3." in refused(stale, 409)


def test_taking_a_change_back_leaves_later_ones_and_is_refused_if_they_built_on_it(lab):
    ok(lab.edit("budgets/shares", shares={"a": 3}))
    ok(lab.edit("budgets/add", id="c", share=1))
    ok(lab.edit("budgets/shares", shares={"b": 5}))
    ok(lab.edit("changes/undo", change=2))
    assert lab.tree() == {"a": (None, 1), "b": (None, 5), "c": (None, 1)}
    ok(lab.edit("budgets/add", id="c1", share=1, parent="c"))
    ok(lab.edit("budgets/shares", shares={"b": 6}))
    assert '"c" is not a budget' in refused(lab.edit("changes/undo", change=3), 409)
    assert "a later one has changed b" in refused(lab.edit("changes/undo", change=4), 409)
    refused(lab.edit("changes/undo", change=1), 409)
    refused(lab.edit("changes/undo", change=99), 404)


def test_a_merge_that_is_taken_back_gives_each_team_its_hours_and_its_date(lab):
    ok(lab.put(budgets=[one | {"used_gpu_hours": 168} for one in BUDGETS], policy=NO_SHARES))
    ok(lab.import_usage("past", ("b", -2, -1, 5)))
    jobs = job("p", since=-1), job("q", since=-1, on=["n2"]), job("gang", "b", instances=2)
    lab.epoch(-2, job("earlier", "b", since=-3))
    date = lab.epoch(0, *jobs)["wait"][0]["reservation"]
    merged = ok(lab.edit("budgets/merge", budgets=["b"], into="a"))["version"]
    assert used(lab.epoch(0.25, *jobs)) == {"a": 2 * 165.75 + 5 + 8 + 20}
    ok(lab.edit("changes/undo", change=merged))
    assert used(lab.epoch(0.5, *jobs)) == {"a": 165.5 + 24, "b": 165.5 + 5 + 8}
    assert date and lab.planned("gang")["reservation"] == date


@pytest.mark.parametrize("engine", ["greedy", "cpsat"])
@pytest.mark.parametrize(
    ("action", "body"),
    [
        ("budgets/shares", {"shares": {"b": 1000}}),
        ("budgets/merge", {"budgets": ["b"], "into": "a"}),
        ("budgets/rename", {"id": "b", "to": "z"}),
        ("maintenance/add", window(0, 5, nodes="n1")),
    ],
)
def test_a_preview_agrees_with_the_epoch_that_follows(lab, engine, action, body):
    ok(lab.put(budgets=[BUDGETS[0], BUDGETS[1] | {"share": 0, "used_gpu_hours": 10}]))
    jobs = job("p", since=-9), job("q", since=-9, on=["n2"]), job("wish", "b")
    assert not lab.epoch(0, *jobs, engine=engine)["start"]
    preview = ok(lab.edit(action, dry_run=True, **body))["preview"]
    ok(lab.edit(action, **body))
    plan = lab.epoch(0, *jobs, engine=engine)
    after = {effect["id"]: effect["after"] for effect in preview["budgets"] if effect["after"]}
    foreseen = {name: (one["entitled_gpu_hours"], one["used_gpu_hours"], one["funded"]) for name, one in after.items()}
    assert foreseen == {b["id"]: (b["entitled_gpu_hours"], b["used_gpu_hours"], b["solvent"]) for b in plan["budgets"]}
    for part, steps in (("starts", "start"), ("stops", "preempt")):
        assert [name for one in after.values() for name in one[part]] == [step["job"] for step in plan[steps]]
    expected = {one["job"]: one["expected_start"] for one in ok(lab.get("/forecast"))["jobs"]}
    assert all(expected[moved["job"]] == moved["after"] for moved in preview["expected_starts"])
    if action == "budgets/shares":
        assert (after["b"]["starts"], [moved["after"] for moved in preview["expected_starts"]]) == (["wish"], [at(0)])


def test_edits_outlast_an_adapters_tree_whose_own_changes_still_arrive(lab):
    def report(*budgets):
        return ok(lab.put(budgets=list(budgets), from_cluster=True))["version"]

    north, a, b, south, c = DIVISIONS
    report(*DIVISIONS)
    ok(lab.edit("budgets/shares", shares={"a": 3}))
    ok(lab.edit("budgets/rename", id="a", to="z"))
    ok(lab.edit("budgets/move", id="c", parent="north"))
    ok(lab.edit("budgets/remove", id="south"))
    version = ok(lab.edit("budgets/add", id="d", share=2, parent="north"))["version"]
    assert report(*DIVISIONS) == version
    report(north | {"share": 7}, a, south, c | {"share": 4}, {"id": "e", "share": 1, "parent": "south"})
    assert lab.tree() == {"north": (None, 7), "z": ("north", 3), "c": ("north", 4), "d": ("north", 2), "e": (None, 1)}
    # The later of two changes to one thing holds, but none may close a cycle.
    report(north | {"share": 7, "parent": "c"}, a | {"share": 9}, b, south, c | {"share": 4})
    assert (lab.tree()["z"], lab.tree()["north"], "b" in lab.tree()) == (("north", 9), (None, 7), True)


def test_an_edit_outlasts_even_an_adapters_first_tree(lab):
    ok(lab.edit("budgets/shares", shares={"a": 3}))
    ok(lab.put(budgets=[*BUDGETS, {"id": "c", "share": 1}], from_cluster=True))
    assert lab.tree() == {"a": (None, 3), "b": (None, 1), "c": (None, 1)}


@pytest.mark.parametrize(
    ("action", "body"),
    [("rename", {"id": "c", "to": "f"}), ("merge", {"budgets": ["c"], "into": "a"}), ("remove", {"id": "c"})],
)
def test_an_addition_is_not_taken_back_once_its_id_has_gone_so_no_balance_is_doubled(lab, action, body):
    ok(lab.put(budgets=[*BUDGETS, {"id": "c", "share": 1, "used_gpu_hours": 30}]))
    lab.epoch(0)
    ok(lab.edit("budgets/remove", id="c"))
    added = ok(lab.edit("budgets/add", id="c", share=1))["version"]
    ok(lab.edit(f"budgets/{action}", **body))
    assert "renamed, merged or removed c" in refused(lab.edit("changes/undo", change=added), 409)
    assert [float(row["gpu_hours"]) for row in lab.ledger()] == [30]


@pytest.mark.parametrize(("divided", "hours"), [("a", 8), ("z", 0)])
def test_a_start_under_an_old_id_pays_as_planned_when_that_id_is_used_again(lab, divided, hours):
    """A job that names a division is spare work: `z` is one before the start, and `a` only after it."""
    lab.create(policy={"reclaim": False})
    ok(lab.edit("budgets/rename", id="a", to="z"))
    if divided == "z":
        ok(lab.edit("budgets/add", id="team", share=1, parent="z"))
    (start,) = lab.epoch(0, job("x", "a"))["start"]
    ok(lab.edit("budgets/add", id="a", share=1))
    if divided == "a":
        ok(lab.edit("budgets/add", id="team", share=1, parent="a"))
    lab.epoch(1, job("x", "a", since=0, on=start["nodes"]))
    assert sum(float(row["gpu_hours"]) for row in lab.ledger() if row["charged"] == "true") == hours
