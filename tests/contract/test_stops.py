"""A stop takes time and costs work. By default `old` saves hourly, and last did so 50 minutes ago."""

import re

import pytest

import gpuplan
from tests.contract.clusters import MINUTE, at, booking, cluster, date, job, nodes, protected, running, spare, window

TEAMS = {"a": 0, "b": 450}


def saving(name, budget, on, minutes_ago=50, gpus=8, every="1h", **more):
    return running(name, budget, on, gpus, since=-4 - minutes_ago * MINUTE, checkpoint_every=every, **more)


def two_nodes(*jobs, **policy):
    return cluster("n[1-2]", TEAMS, *jobs, **policy)


# Checkpoints


def test_the_victim_is_the_job_that_has_just_saved(plan):
    jobs = saving("old", "b", "n1"), saving("fresh", "b", "n2", minutes_ago=1), job("new", "a")
    assert plan(two_nodes(*jobs)).actions == ("new", "fresh")


@pytest.mark.parametrize("right", [{}, {"instances": 2, "waited": 50}], ids=["share", "turn"])
def test_a_right_waits_for_the_checkpoint_and_is_served_by_its_date(plan, right):
    done = plan(two_nodes(saving("old", "b", "n1 n2"), job("new", "a", **right), floor=0))
    assert (done.actions, done.dates) == (("", ""), {"new": at(10 * MINUTE)})
    assert done.waits["new"].for_checkpoint and "when old has saved its work" in done.message("new")
    rights = done.plan.solver.rights
    assert (rights.share_gpus, rights.turns) == ((0, [True]) if right else (8, []))


def test_a_checkpoint_over_an_hour_away_is_not_waited_for(plan):
    assert plan(two_nodes(saving("old", "b", "n1 n2", every="6h"), job("new", "a"), floor=0)).actions == ("new", "old")


def test_a_debug_job_waits_for_no_checkpoint(plan):
    jobs = saving("old", "b", "n1 n2"), job("new", "a", 1, min_runtime="10m")
    assert plan(two_nodes(*jobs, floor=0)).actions == ("new", "old")


def test_the_site_may_give_the_period(plan):
    old = running("old", "b", "n1 n2", since=-4 - 50 * MINUTE)
    assert plan(two_nodes(old, job("new", "a"), floor=0, checkpoint_every="1h")).dates == {"new": at(10 * MINUTE)}


def test_a_job_that_is_not_resumable_has_no_checkpoints(plan):
    old = saving("old", "b", "n1 n2", resumable=False)
    assert plan(two_nodes(old, job("new", "a"), floor=0)).actions == ("new", "old")


@pytest.mark.parametrize(
    ("said", "minutes"),
    [({}, 0), ({"restarts": 1}, 5), ({"run": {"checkpointed_at": at(-40 * MINUTE)}}, 20)],
    ids=["first run", "restarted", "reported"],
)
def test_a_date_falls_on_the_first_checkpoint_after_the_protection(plan, said, minutes):
    old = protected("old", "b", "n1 n2", checkpoint_every="1h", restart_cost="5m", **said)
    assert plan(two_nodes(old, job("new", "a", 8, 2, waited=50))).dates == {"new": at(1 + minutes * MINUTE)}


def test_a_turn_with_a_far_date_gets_a_near_one_when_other_room_could_be_had(plan):
    dated = job("new", "a", waited=50, reservation=date(1.5, "n1"))
    done = plan(two_nodes(protected("held", "b", "n1", until=1.5), saving("old", "b", "n2"), dated))
    assert (done.actions, done.dates) == (("", ""), {"new": at(10 * MINUTE)})


@pytest.mark.parametrize(("minutes_ago", "actions"), [(50, ("", "")), (1, ("new", "old"))])
def test_work_that_is_over_budget_may_finish_its_period(plan, minutes_ago, actions):
    jobs = saving("old", "b", "n1", minutes_ago), job("new", "a")
    assert plan(cluster("n1", {"a": 0, "b": 900}, *jobs)).actions == actions


@pytest.mark.parametrize(("protection", "actions"), [("10m", ("new", "old")), ("1h", ("", ""))])
def test_a_debug_job_with_no_head_start_does_not_wait_for_that_either(plan, protection, actions):
    jobs = saving("old", "b", "n1"), job("new", "a", min_runtime=protection)
    snapshot = cluster("n1", {"a": 0, "b": 900}, *jobs, debug_gpus=0, floor=0, far_behind=1)
    assert plan(snapshot).actions == actions


@pytest.mark.parametrize("period", [0, "soon", -5])
def test_a_period_that_is_none_is_refused(period):
    with pytest.raises(gpuplan.InputError, match="checkpoint_every"):
        gpuplan.plan(two_nodes(job("new", "a", checkpoint_every=period)))


# Dates


def test_a_start_that_is_a_little_late_leaves_the_next_date_standing(plan):
    jobs = job("late", "a", reservation=date(-MINUTE, "n1")), job("next", "b", reservation=date(2 - MINUTE, "n1"))
    done = plan(cluster("n1", TEAMS, *jobs))
    assert done.starts["late"].protected_until == done.dates["next"] == at(2 - MINUTE)
    assert not done.warnings


@pytest.mark.parametrize("closed_by", ["maintenance", "booking"])
def test_it_is_not_void_for_running_a_little_into_a_window(plan, closed_by):
    edge = 2 - MINUTE
    machine = nodes("n1", maintenance=[window(edge, 9)] * (closed_by == "maintenance"))
    bookings = [booking("b", "n1", edge, 9)] * (closed_by == "booking")
    done = plan(cluster(machine, TEAMS, job("late", "a", reservation=date(-MINUTE, "n1")), bookings=bookings))
    assert done.starts["late"].protected_until == at(edge)


@pytest.mark.parametrize("rival", [False, True])
def test_a_claim_on_a_slow_victims_room_takes_other_room_that_is_free_first(plan, rival):
    slow = spare("slow", "n1")
    slow["run"]["stopping"] = True
    done = plan(two_nodes(slow, job("heir", "b", reservation=date(0, "n1")), *[job("rival", "a")] * rival))
    assert (done.starts["heir"].nodes, done.starts["heir"].after) == (["n2"], [])


def test_a_run_that_began_a_little_late_is_waited_for_like_a_slow_victim(plan):
    old = running("old", "b", "n1", since=-3 + MINUTE, time_limit="3h")
    done = plan(cluster("n1", TEAMS, old, job("next", "a", reservation=date(0, "n1")), reclaim=False))
    assert (done.actions, done.starts["next"].after, done.warnings) == (("next", ""), ["old"], "")


def test_a_date_counts_the_notice_that_a_start_before_it_waits_for(plan):
    jobs = spare("slow", "n1", notice="30m"), job("first", "a", waited=60), job("second", "b", waited=50)
    done = plan(cluster("n1", TEAMS, *jobs))
    assert (done.actions, done.dates) == (("first", "slow"), {"second": at(2.5)})


@pytest.mark.parametrize("protection", ["10m", "1h"])
def test_the_lengths_that_a_message_offers_do_let_the_job_start(plan, protection):
    def planned(**lengths):
        gang = job("gang", "a", 8, 2, reservation=date(20 * MINUTE, "n1 n2"))
        return plan(two_nodes(protected("old", "b", "n1", until=20 * MINUTE), gang, job("new", "b", **lengths)))

    asked = {"min_runtime": protection, "notice": "30m"}
    offered = dict(re.findall(r"(\w+) of at most (\w+)", planned(**asked).message("new")))
    assert offered["notice"] == "15m"
    assert planned(**asked | offered).actions == ("new", "")


def test_a_job_with_a_date_starts_early_in_free_room_beside_a_long_notice(plan):
    dated = job("new", "a", 4, reservation=date(2 * MINUTE, "n2"))
    jobs = spare("slow", "n1", 4, notice="30m"), protected("held", "b", "n2", until=2 * MINUTE), dated
    assert plan(two_nodes(*jobs)).actions == ("new", "")


LICENCE = {"limits": [{"id": "licence", "max_jobs": 1}]}


@pytest.mark.parametrize(("protection", "starts"), [("30m", True), ("2h", False)])
def test_what_starts_under_a_dates_cap_is_gone_in_time(plan, protection, starts):
    gang = job("gang", "a", 8, 2, limits=["licence"], reservation=date(1, "n1 n2"))
    rival = job("rival", "a", min_runtime=protection, limits=["licence"])
    done = plan(cluster("n[1-3]", TEAMS, protected("held", "b", "n1 n2"), gang, rival, **LICENCE))
    assert (bool(done.starts), done.dates["gang"]) == (starts, at(1))
    assert starts or (done.reason("rival"), "promised to gang" in done.message("rival")) == ("reserved", True)


def test_a_job_under_a_dates_cap_is_warned_in_time(plan):
    gang = job("gang", "a", 8, 2, limits=["licence"], reservation=date(0.25, "n1 n2"))
    holder = spare("holder", "n3", limits=["licence"], notice="15m")
    done = plan(cluster("n[1-3]", TEAMS, protected("held", "b", "n1 n2", until=0.25), gang, holder, **LICENCE))
    assert done.warned == {"holder": at(0.25)}


def test_a_start_waits_for_the_job_whose_room_under_a_cap_it_takes(plan):
    leaving = spare("old", "n1", limits=["licence"], run={"stopping": True})
    done = plan(two_nodes(leaving, job("new", "a", limits=["licence"]), **LICENCE))
    assert done.starts["new"].after == ["old"]


def test_a_job_that_only_its_booking_funds_keeps_its_claim(plan):
    claimant = job("claimant", "a", min_runtime=0, reservation=date(0, "n1"))
    done = plan(cluster("n1", TEAMS, claimant, job("rival", "a", waited=9), bookings=[booking("a", "n1", -1, 5)]))
    assert (done.actions, done.warnings) == (("claimant", ""), "")


# Without preemption


@pytest.mark.parametrize("used", [0, 900], ids=["funded", "over budget"])
def test_a_turn_that_stops_nobody_keeps_the_emptiest_node(plan, used):
    held = running("few", "a", "n1", 2), running("many", "a", "n2", 7)
    waiting = job("big", "a", waited=200), job("small", "a", 2)
    done = plan(cluster("n[1-2]", {"a": used, "b": 0}, *held, *waiting, reclaim=False))
    assert (done.actions, done.dates, done.waits["big"].kept_nodes) == (("", ""), {}, ["n1"])
    assert (done.reason("small"), "kept for big" in done.message("small")) == ("reserved", True)


def test_nodes_that_are_kept_over_budget_are_open_to_funded_work(plan):
    jobs = running("few", "a", "n1", 2), job("big", "a", waited=200), job("funded", "b", 2)
    assert plan(cluster("n1", {"a": 900, "b": 0}, *jobs, reclaim=False)).actions == ("funded", "")


def test_the_shorter_of_two_like_jobs_goes_first(plan):
    jobs = job("long", "a", time_limit="24h", waited=2), job("short", "a", time_limit="2h", waited=1)
    assert plan(cluster("n1", TEAMS, *jobs, reclaim=False)).actions == ("short", "")


def test_a_date_moves_to_nodes_that_are_at_work_until_then(plan):
    held = running("until-3", "b", "n1", time_limit="8h"), running("until-2", "b", "n2", time_limit="7h")
    waiting = job("gang", "a", 8, 2, reservation=date(3, "n1 n3")), job("long", "b", time_limit="24h")
    done = plan(cluster("n[1-3]", TEAMS, *held, *waiting, reclaim=False))
    assert (done.nodes("long"), done.dates, done.waits["gang"].reservation.nodes) == (
        "n3",
        {"gang": at(3)},
        ["n1", "n2"],
    )


# Where these rules meet others


def test_a_date_that_is_long_past_is_judged_by_the_windows_of_now(plan):
    done = plan(cluster(nodes("n1", maintenance=[window(0.2, 4)]), TEAMS, job("late", "a", reservation=date(-3, "n1"))))
    assert (done.actions, "void" in done.warnings) == (("", ""), True)


def test_a_job_with_a_date_leaves_free_room_to_the_claim_that_waits_for_it(plan):
    held = spare("slow", "n1", 4, notice="30m"), protected("held", "b", "n2", until=2 * MINUTE)
    waiting = (
        job("claimant", "a", 6, reservation=date(0, "n1")),
        job("dated", "a", 2, reservation=date(2 * MINUTE, "n2")),
    )
    assert plan(two_nodes(*held, *waiting)).actions == ("claimant", "slow")


def test_a_job_that_stops_nobody_does_not_undo_a_handover_under_a_cap(plan):
    licensed = {"limits": ["licence"]}
    held = running("low", "b", "x1", 2, **licensed), spare("filler", "x2", 1, **licensed)
    waiting = job("polite", "a", preempts=False, **licensed), job("high", "b", priority=3, **licensed)
    done = plan(cluster("n1", {"a": 0, "b": 900}, *held, *waiting, limits=[{"id": "licence", "max_jobs": 2}]))
    assert done.actions[0] == "high"


def test_a_later_turn_does_not_keep_the_free_nodes_that_an_earlier_one_starts_on(plan):
    scattered = spare("scattered", "n1 n2 n3 n4", 1, migratable=True)
    first, second = job("first", "a", 8, 2, waited=400), job("second", "b", 8, 4, waited=300)
    made = plan(cluster("n[1-6]", {"a": 600, "b": 600}, scattered, first, second, reclaim=False))
    assert "first" in made.starts
