"""The rule `share`: a team gets its share at once, and keeps it."""

import pytest

from tests.contract.clusters import at, booking, cluster, date, job, nodes, protected, role, running, spare, team

EIGHT = "n1 n2 n3 n4 n5 n6 n7 n8"
WHOLE = running("whole", "a", EIGHT)


@pytest.mark.parametrize(("used", "assured"), [(0, 32), (449, 32), (451, 8), (499, 8), (500, 0), (700, 0)])
def test_assurance_is_whole_far_behind_the_floor_while_solvent_and_else_none(plan, used, assured):
    assert plan(cluster("n[1-8]", {"a": 0, "b": used})).budgets["b"].assured_gpus == assured


def test_far_behind_and_floor_are_the_operators(plan):
    done = plan(cluster("n[1-8]", {"a": 200, "b": 300}, far_behind=0.5, floor=0.5))
    assert (done.budgets["a"].assured_gpus, done.budgets["b"].assured_gpus) == (32, 16)


@pytest.mark.parametrize(("sibling", "assured"), [(510, 16), (520, 0)])
def test_a_parent_overdrawn_past_the_margin_ends_the_assurance(plan, sibling, assured):
    tree = [team("top"), team("other"), team("new", parent="top"), team("old", sibling, parent="top")]
    assert plan(cluster("n[1-8]", tree)).budgets["new"].assured_gpus == assured


def test_a_team_that_borrows_from_its_siblings_has_the_floor(plan):
    tree = [team("top"), team("other"), team("idle", parent="top"), team("busy", 300, parent="top")]
    assert plan(cluster("n[1-8]", tree)).budgets["busy"].assured_gpus == 4


def test_a_share_is_of_the_nodes_that_are_up(plan):
    machines = [nodes("n[1-2]"), nodes("c1", state="cordoned"), nodes("d1", state="down")]
    assert plan(cluster(machines, {"a": 0, "b": 0})).budgets["a"].assured_gpus == 8


@pytest.mark.parametrize("gpus", [1, 2, 8])
def test_a_job_within_its_share_starts_however_large_the_victim(plan, gpus):
    assert plan(cluster("n[1-8]", {"a": 0, "b": 100}, WHOLE, job("small", "b", gpus))).actions == ("small", "whole")


def test_the_floor_gives_a_team_near_its_budget_a_quarter_of_its_share(plan):
    assert plan(cluster("n[1-8]", {"a": 0, "b": 470}, WHOLE, job("small", "b"))).actions == ("small", "whole")


def test_past_the_floor_it_waits(plan):
    assert plan(cluster("n[1-8]", {"a": 0, "b": 470}, WHOLE, job("two", "b", 8, 2))).actions == ("", "")


def test_the_rule_can_be_turned_off(plan):
    done = plan(cluster("n[1-8]", {"a": 0, "b": 100}, WHOLE, job("small", "b", 1), far_behind=1, floor=0))
    assert done.actions == ("", "")
    assert done.budgets["a"].assured_gpus == 0


def test_spare_work_has_no_share(plan):
    done = plan(cluster("n[1-8]", {"a": 400, "b": 0}, WHOLE, job("loose", "b", 1, min_runtime=0, waited=99)))
    assert done.actions == ("", "")
    assert done.waits["loose"].turn_at is None


@pytest.mark.parametrize("choice", [{"gpu_types": ["H200"]}, {"node_selector": {"fabric": "ib"}}])
def test_a_share_counts_only_the_nodes_that_the_job_may_use(plan, choice):
    machines = [nodes("n[1-8]", gpu_type="H200", labels={"fabric": "ib"}), nodes("t[1-8]", gpu_type="T4")]
    elsewhere = protected("elsewhere", "b", EIGHT.replace("n", "t"))
    done = plan(cluster(machines, {"a": 0, "b": 300}, WHOLE | choice, elsewhere, job("picky", "b", 1, **choice)))
    assert done.actions == ("picky", "whole")


def test_a_waiting_job_counts_what_its_leaf_holds(plan):
    jobs = running("most", "a", EIGHT[3:]), protected("has", "b", "n1"), job("more", "b", 1)
    assert plan(cluster("n[1-8]", {"a": 0, "b": 470}, *jobs)).actions == ("", "")


def test_a_waiting_job_counts_what_its_leaf_is_promised(plan):
    jobs = running("most", "a", EIGHT[3:]), protected("rest", "a", "n1")
    jobs += (job("dated", "b", reservation=date(1, "n1"), not_before=at(1)), job("more", "b", 1))
    assert plan(cluster("n[1-8]", {"a": 0, "b": 470}, *jobs)).actions == ("", "")


def test_a_job_with_roles_gets_its_share(plan):
    gang = job("gang", "b", roles=[role("head", 0), role("worker", 1, 2)])
    assert plan(cluster("n[1-8]", {"a": 0, "b": 100}, WHOLE, gang)).actions == ("gang", "whole")


def test_a_job_within_its_share_that_only_protection_keeps_out_gets_a_date(plan):
    done = plan(cluster("n[1-8]", {"a": 0, "b": 100}, protected("whole", "a", EIGHT), job("small", "b", 1)))
    assert done.dates == {"small": at(1)}


def test_every_team_within_its_share_gets_a_date_however_many_there_are(plan):
    names = [f"t{n}" for n in range(11)]
    hog = protected("hog", "a", " ".join(f"n{n}" for n in range(1, 13)))
    done = plan(cluster("n[1-12]", dict.fromkeys(["a", *names], 0), hog, *(job(name, name) for name in names)))
    assert done.dates == dict.fromkeys(names, at(1))


def test_a_share_is_taken_from_work_outside_any_share(plan):
    jobs = running("modest", "c", "n1"), running("large", "a", EIGHT[3:]), job("new", "b")
    assert plan(cluster("n[1-8]", {"a": 0, "b": 0, "c": 290}, *jobs)).actions == ("new", "large")


def test_a_share_goes_before_other_new_starts(plan):
    jobs = job("whole", "a", 8, 8, waited=5), job("small", "b", 1)
    assert plan(cluster("n[1-8]", {"a": 0, "b": 400}, *jobs)).actions == ("small", "")


def test_a_debug_job_goes_before_a_share(plan):
    jobs = protected("most", "c", EIGHT[3:]), job("debug", "a", min_runtime="10m"), job("share", "b", waited=3)
    assert plan(cluster("n[1-8]", {"a": 310, "b": 0, "c": 0}, *jobs)).actions == ("debug", "")


MODEST = running("modest", "b", "n1", 2)


def test_a_running_job_within_its_share_is_not_reclaimed_nor_its_room_promised(plan):
    done = plan(cluster("n[1-8]", {"a": 0, "b": 470}, MODEST, job("whole", "a", 8, 8)))
    assert done.actions == ("", "")
    assert done.dates == {}
    assert "share" in done.message("whole")


def test_running_jobs_fill_their_share_protected_ones_first(plan):
    # The floor is 8 GPUs. The younger job is protected and fills it, so the older one is outside.
    jobs = running("older", "b", "n1"), protected("younger", "b", "n2"), job("rest", "a", 8, 7)
    assert plan(cluster("n[1-8]", {"a": 0, "b": 470}, *jobs)).actions == ("rest", "older")


def test_a_running_job_outside_its_share_does_not_use_it_up(plan):
    # The floor is 8 GPUs: the older job is too large for it, so the small one is within it.
    jobs = running("older", "b", "n1 n2", since=-9), running("small", "b", "n3", 4), job("whole", "a", 8, 8)
    assert plan(cluster("n[1-8]", {"a": 0, "b": 470}, *jobs)).actions == ("", "")


@pytest.mark.parametrize(
    ("claim", "bookings"),
    [
        (job("claim", "a", 8, 2, waited=30), []),
        (job("claim", "a", 8, 2), [booking("a", "n1 n2", -1, 5)]),
        (job("claim", "a", 8, 2, reservation=date(0, "n1 n2")), []),
        (job("claim", "b", 8, 2, priority=1), []),
    ],
    ids=["turn", "booking", "date", "priority"],
)
def test_what_reclaims_a_job_within_its_share(plan, claim, bookings):
    assert plan(cluster("n[1-2]", {"a": 0, "b": 0}, MODEST, claim, bookings=bookings)).actions == ("claim", "modest")


def test_a_small_job_within_its_share_gives_way_to_a_debug_job_as_a_last_resort(plan):
    jobs = running("modest", "b", "n1"), protected("most", "a", EIGHT[3:]), job("debug", "a", min_runtime="10m")
    assert plan(cluster("n[1-8]", {"a": 0, "b": 0}, *jobs)).actions == ("debug", "modest")


def test_a_debug_job_takes_any_other_victim_first(plan):
    held = [protected(f"held{n}", "a", f"n{n}") for n in (2, 3, 4)]
    jobs = running("modest", "b", "n1"), *held, running("extra", "a", "n5")
    done = plan(cluster("n[1-5]", {"a": 0, "b": 200, "c": 0}, *jobs, job("debug", "c", min_runtime="10m")))
    assert done.actions == ("debug", "extra")


def test_a_large_job_within_its_share_does_not_give_way_to_a_debug_job(plan):
    jobs = running("large", "b", "n1 n2"), protected("most", "a", EIGHT[6:]), job("debug", "a", min_runtime="10m")
    assert plan(cluster("n[1-8]", {"a": 0, "b": 0}, *jobs)).actions == ("", "")


def test_no_date_is_given_on_a_protected_job_within_its_share(plan):
    assert (
        plan(cluster("n[1-2]", {"a": 0, "b": 0}, protected("modest", "b", "n1", 2), job("both", "a", 8, 2))).dates == {}
    )


def test_a_date_is_given_on_it_if_it_would_fit_elsewhere(plan):
    machines = [nodes("n[1-2]", gpu_type="H100"), nodes("t[1-2]", gpu_type="T4")]
    jobs = protected("modest", "b", "n1", 2), spare("filler", "t1 t2"), job("both", "a", 8, 2, gpu_types=["H100"])
    assert plan(cluster(machines, {"a": 0, "b": 100}, *jobs)).dates == {"both": at(1)}


def test_a_turn_gets_a_date_on_it(plan):
    jobs = protected("modest", "b", "n1", 2), job("both", "a", 8, 2, waited=30)
    assert plan(cluster("n[1-2]", {"a": 0, "b": 0}, *jobs)).dates == {"both": at(1)}
