"""The rule `turn`, and `funded_first` at the end of a budget."""

import pytest

from tests.contract.clusters import NOW, at, cluster, job, nodes, protected, role, running, spare, team

BUSY = protected("busy", "a", "n1 n2")
VALUED = running("valued", "a", "n1 n2")


def turns(done):
    return {name: wait.turn_at for name, wait in done.waits.items() if wait.turn_at}


def test_only_the_first_in_line_has_a_turn(plan):
    jobs = job("old", "b", waited=9), job("ranked", "b", waited=2, priority=1), job("other", "a", waited=0)
    done = plan(cluster("n[1-2]", {"a": 0, "b": 0}, BUSY, *jobs))
    assert turns(done) == {"ranked": at(22), "other": at(24)}


@pytest.mark.parametrize(
    "unfit",
    [{"not_before": at(3)}, {"instances": 3}, {"gpu_types": ["A40"]}, {"limits": ["full"]}, {"min_runtime": 0}],
    ids=["not ready", "too large", "its nodes are down", "at its cap", "spare"],
)
def test_a_job_that_could_not_run_is_not_first_in_line(plan, unfit):
    machines = [nodes("n[1-2]"), nodes("d1", gpu_type="A40", state="down")]
    jobs = {**BUSY, "limits": ["full"]}, job("old", "b", waited=9, **unfit), job("young", "b", waited=2)
    done = plan(cluster(machines, {"a": 0, "b": 0}, *jobs, limits=[{"id": "full", "max_jobs": 1}]))
    assert turns(done) == {"young": at(22)}


@pytest.mark.parametrize(("submitted", "turn"), [(20, 24 - 1), (4, 24 - 10)])
def test_the_wait_counts_from_the_last_start_of_a_job_ahead(plan, submitted, turn):
    jobs = protected("own", "a", "n1 n2", waited=submitted), job("next", "a", waited=10)
    assert turns(plan(cluster("n[1-2]", {"a": 0}, *jobs))) == {"next": at(turn)}


@pytest.mark.parametrize(
    ("share", "policy", "turn"),
    [
        (1 / 4, {}, 32),
        (1 / 2, {}, 24),
        (1 / 2, {"patience": "3h"}, 16),
        (1 / 100, {}, 168),
        (1 / 100, {"lookback": "2d"}, 48),
    ],
)
def test_a_turn_is_earned_by_gpus_times_min_runtime_over_the_share(plan, share, policy, turn):
    tree = [team("a", share=1 - share), team("b", share=share)]
    done = plan(cluster("n[1-2]", tree, BUSY, job("whole", "b", 8, 2, min_runtime="8h"), **policy))
    assert turns(done) == {"whole": at(turn)}


def test_a_turn_is_earned_on_the_nodes_that_the_job_may_use(plan):
    machines = [nodes("n[1-2]", gpu_type="H100"), nodes("t[1-30]", gpu_type="T4")]
    whole = job("whole", "b", 8, 2, min_runtime="8h", gpu_types=["H100"])
    assert turns(plan(cluster(machines, [team("a", share=3), team("b")], BUSY, whole))) == {"whole": at(32)}


@pytest.mark.parametrize(("waited", "actions"), [(23.9, ("", "")), (24, ("whole", "valued"))])
def test_a_turn_starts_whatever_the_work_in_its_way_is_worth(plan, waited, actions):
    assert (
        plan(cluster("n[1-2]", {"a": 0, "b": 470}, VALUED, job("whole", "b", 8, 2, waited=waited))).actions == actions
    )


def test_a_wait_says_when_its_turn_comes(plan):
    done = plan(cluster("n[1-2]", {"a": 0, "b": 470}, VALUED, job("whole", "b", 8, 2, waited=19)))
    assert "turn" in done.message("whole")
    assert "14:00" in done.message("whole")


def test_a_turn_gets_a_date_behind_protection(plan):
    assert plan(cluster("n[1-2]", {"a": 0, "b": 470}, BUSY, job("whole", "b", 8, 2, waited=25))).dates == {
        "whole": at(1)
    }


def test_a_job_with_roles_has_a_turn(plan):
    gang = job("gang", "b", waited=25, roles=[role("head", 4), role("worker", 4, 3)])
    assert plan(cluster("n[1-2]", {"a": 0, "b": 470}, VALUED, gang)).actions == ("gang", "valued")


def test_a_turn_displaces_its_leafs_jobs_behind_it_and_not_those_ahead(plan):
    jobs = running("ahead", "a", "n1", since=-40), running("behind", "a", "n2"), job("next", "a", waited=30)
    assert plan(cluster("n[1-2]", {"a": 0}, *jobs)).actions == ("next", "behind")


def test_a_turn_that_needs_the_room_of_a_job_ahead_stops_nobody(plan):
    jobs = running("ahead", "a", "n1", since=-40), running("behind", "a", "n2"), job("both", "a", 8, 2, waited=30)
    done = plan(cluster("n[1-2]", {"a": 0}, *jobs))
    assert (done.actions, done.dates) == (("", ""), {})


def test_the_earlier_turn_is_served_first(plan):
    jobs = spare("filler", "n1 n2"), job("later", "a", 8, 2, waited=26), job("earlier", "b", 8, 2, waited=27)
    done = plan(cluster("n[1-2]", {"a": 0, "b": 400}, *jobs))
    assert done.actions == ("earlier", "filler")
    assert done.dates == {"later": at(2)}


def test_of_equal_turns_the_leaf_furthest_behind_is_served(plan):
    jobs = spare("filler", "n1 n2"), job("a1", "a", 8, 2, waited=26), job("b1", "b", 8, 2, waited=26)
    assert plan(cluster("n[1-2]", {"a": 300, "b": 100}, *jobs)).actions == ("b1", "filler")


def test_a_turn_goes_before_a_share(plan):
    jobs = job("whole", "a", 8, 2, waited=26), job("small", "b", 1)
    assert plan(cluster("n[1-2]", {"a": 400, "b": 0}, *jobs)).actions == ("whole", "")


def test_an_over_budget_turn_displaces_unfunded_work(plan):
    jobs = running("unfunded", "a", "n1 n2"), job("whole", "b", 8, 2, waited=30)
    done = plan(cluster("n[1-2]", {"a": 600, "b": 900}, *jobs))
    assert done.actions == ("whole", "unfunded")
    assert done.starts["whole"].protected_until == NOW


@pytest.mark.parametrize("holder", [VALUED, BUSY], ids=["unprotected", "protected"])
def test_an_over_budget_turn_leaves_funded_work_alone_and_gets_no_date(plan, holder):
    done = plan(cluster("n[1-2]", {"a": 400, "b": 900}, holder, job("whole", "b", 8, 2, waited=30)))
    assert (done.actions, done.dates) == (("", ""), {})


def test_without_reclaim_a_turn_goes_first_in_free_room(plan):
    jobs = spare("filler", "n1"), job("old", "b", 4, waited=30), job("worthier", "a")
    assert plan(cluster("n[1-2]", {"a": 0, "b": 470}, *jobs, reclaim=False)).actions == ("old", "")


def near_the_line(over, under, waited=0, **policy):
    """Each team holds its target of two nodes, and the solvent one asks for a third."""
    jobs = running("o1", "over", "n1", since=-9), running("o2", "over", "n2"), protected("u1", "under", "n3 n4")
    return cluster("n[1-4]", {"over": over, "under": under}, *jobs, job("more", "under", waited=waited), **policy)


def test_at_the_line_being_funded_gives_no_right_to_anothers_room(plan):
    done = plan(near_the_line(over=503, under=497))
    assert (done.actions, done.dates) == (("", ""), {})
    assert (done.plan.classes["o1"], done.plan.classes["more"]) == ("over_budget", "funded")
    assert done.plan.charged == ["u1"]


@pytest.mark.parametrize(
    "case", [(516, 497, {}), (503, 484, {}), (503, 497, {"margin": 0}), (503, 497, {"waited": 30})]
)
def test_off_the_line_or_by_a_turn_funded_work_goes_first(plan, case):
    done = plan(near_the_line(*case[:2], **case[2]))
    assert list(done.starts) == ["more"]
    assert len(done.stops) == 1


def test_at_the_line_a_team_still_gets_its_target(plan):
    holders = [running(f"o{n}", "over", f"n{n}") for n in range(1, 5)]
    done = plan(cluster("n[1-4]", {"over": 503, "under": 497}, *holders, job("pair", "under", 8, 2)))
    assert list(done.starts) == ["pair"]


def test_a_large_job_just_over_its_budget_is_not_lost_to_a_debug_job(plan):
    large = running("large", "over", " ".join(f"n{n}" for n in range(1, 17)), since=-140)
    jobs = large, protected("held", "under", " ".join(f"n{n}" for n in range(17, 33)))
    done = plan(cluster("n[1-32]", {"over": 500.5, "under": 499}, *jobs, job("debug", "under", 1, min_runtime="5m")))
    assert done.actions == ("", "")
