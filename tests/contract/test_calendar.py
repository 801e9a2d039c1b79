"""Maintenance windows, bookings, boosts, and dates where nothing may be preempted."""

import pytest

from tests.contract.clusters import (
    NOW,
    at,
    booking,
    cluster,
    date,
    job,
    nodes,
    protected,
    role,
    running,
    spare,
    team,
    window,
)

LAB = {"a": 0}


def serviced(start, end, names="n1", **more):
    return nodes(names, maintenance=[window(start, end, **more)])


def test_in_a_window_a_node_drains(plan):
    jobs = running("old", "a", "n1", 2), protected("kept", "a", "n1", 2), job("new", None, 1)
    done = plan(cluster(serviced(-1, 4), LAB, *jobs))
    assert done.actions == ("", "old")
    assert done.stops["old"].reason == "drain"
    assert done.reason("new") == "maintenance"
    assert "13:00" in done.message("new")


def test_in_a_window_a_job_that_can_move_does(plan):
    done = plan(cluster([serviced(0, 4), nodes("n2")], LAB, running("x", "a", "n1", migratable=True)))
    assert (done.moves["x"].nodes, done.stops) == (["n2"], {})


def test_at_the_end_of_a_window_the_node_is_up(plan):
    assert plan(cluster(serviced(-4, 0), LAB, job("x", "a"))).actions == ("x", "")


@pytest.mark.parametrize(
    ("asks", "by_limit", "starts"),
    [
        ({"min_runtime": "3h"}, False, True),
        ({"min_runtime": "3h1s"}, False, False),
        ({"min_runtime": "8h", "time_limit": "3h"}, False, True),
        ({"min_runtime": 0}, False, True),
        ({"time_limit": "9d"}, False, True),
        ({"resumable": False}, False, False),
        ({"resumable": False, "min_runtime": 0, "time_limit": "4h"}, False, False),
        ({"resumable": False, "time_limit": "3h"}, False, True),
        ({}, True, False),
        ({"min_runtime": 0, "time_limit": "4h"}, True, False),
        ({"time_limit": "3h"}, True, True),
        ({"min_runtime": "4h", "expedite": True}, False, False),
    ],
)
def test_what_a_node_takes_before_a_window(plan, asks, by_limit, starts):
    done = plan(cluster(serviced(3, 7, by_limit=by_limit), LAB, job("x", "a", **asks)))
    assert bool(done.starts) == starts
    assert starts or (done.reason("x") == "maintenance" and "12:00" in done.message("x"))


def test_an_over_budget_job_has_no_protection_to_outlast_a_window(plan):
    assert plan(cluster(serviced(1, 7), {"a": 1200}, job("x", "a"))).actions == ("x", "")


def test_the_nearest_window_counts_in_any_order(plan):
    machine = nodes("n1", maintenance=[window(40, 44), window(-9, -5), window(1, 2)])
    assert plan(cluster(machine, LAB, job("x", "a"))).reason("x") == "maintenance"


def test_a_later_window_by_limit_counts_too(plan):
    machine = nodes("n1", maintenance=[window(5, 6), window(40, 44, by_limit=True)])
    assert plan(cluster(machine, LAB, job("x", "a", time_limit="2d"))).reason("x") == "maintenance"


def test_short_work_takes_the_node_that_is_going_and_long_work_the_other(plan):
    jobs = job("short", "a", min_runtime="1h", waited=1), job("long", "a", min_runtime="8h")
    done = plan(cluster([nodes("n1"), serviced(1, 7, "n2")], LAB, *jobs))
    assert (done.nodes("short"), done.nodes("long")) == ("n2", "n1")


def test_one_roles_window_holds_the_whole_job_and_stops_nobody(plan):
    machines = [nodes("h1", gpu_type="H100"), nodes("l1", gpu_type="L4", maintenance=[window(1, 3)])]
    gang = job("gang", "a", roles=[role("x", 8, gpu_types=["H100"]), role("y", 1, gpu_types=["L4"])])
    assert plan(cluster(machines, LAB, spare("filler", "h1"), gang)).actions == ("", "")


def test_no_date_is_given_that_a_window_would_break(plan):
    done = plan(cluster(serviced(2, 7), {"a": 700, "b": 0}, protected("x", "a", "n1"), job("new", "b", waited=30)))
    assert done.dates.get("new", at(7)) >= at(7)


def test_a_protected_job_is_not_moved_in_front_of_a_window(plan):
    machines = [nodes("n1", state="draining"), serviced(0.5, 3, "n2")]
    assert plan(cluster(machines, LAB, protected("x", "a", "n1", migratable=True), migrate_protected=True)).moves == {}


def test_protection_from_before_a_window_or_booking_is_kept_with_a_warning(plan):
    jobs = protected("first", "a", "n1"), protected("second", "a", "n2"), job("owner", "b")
    done = plan(cluster([serviced(0.5, 3), nodes("n2")], {"a": 0, "b": 0}, *jobs, bookings=[booking("b", "n2", 0, 5)]))
    assert done.actions == ("", "")
    assert "first" in done.warnings
    assert "second" in done.warnings


COURSE = {"course": 900, "lab": 0}


@pytest.mark.parametrize(
    ("guest", "starts"),
    [({"min_runtime": "3h"}, True), ({"min_runtime": "4h"}, False), ({"min_runtime": 0}, True)],
)
def test_no_guest_is_protected_past_the_start_of_a_booking(plan, guest, starts):
    done = plan(cluster("n1", COURSE, job("x", "lab", **guest), bookings=[booking("course", "n1", 3, 7)]))
    assert bool(done.starts) == starts
    assert starts or (done.reason("x") == "booked" and "for-course" in done.message("x"))


def test_the_owner_may_be_protected_past_the_start_of_its_booking(plan):
    done = plan(cluster("n1", COURSE, job("x", "lab"), bookings=[booking("lab", "n1", 1, 7)]))
    assert done.starts["x"].protected_until == at(2)


def test_guests_run_on_booked_nodes_while_they_are_not_in_the_way(plan):
    jobs = running("guest", "lab", "n1", 4), job("loose", None, 2), job("owner", "course", 2)
    assert plan(cluster("n1", COURSE, *jobs, bookings=[booking("course", "n1", -1, 7)])).actions == ("loose owner", "")


def test_in_a_booking_no_guest_gains_protection(plan):
    done = plan(cluster("n1", COURSE, job("guest", "lab"), bookings=[booking("course", "n1", -1, 7)]))
    assert [start.protected_until for start in done.plan.start] in ([], [NOW])


def test_in_a_booking_the_jobs_under_its_budget_are_funded_and_displace_others(plan):
    tree = [team("school"), team("course", 900, parent="school"), team("lab")]
    jobs = running("guest", "lab", "n1"), running("elsewhere", "lab", "n2"), job("one", "course", waited=1)
    done = plan(cluster("n[1-2]", tree, *jobs, job("two", "course"), bookings=[booking("school", "n1", 0, 7)]))
    assert done.actions == ("one", "guest")
    assert (done.starts["one"].protected_until, done.plan.classes["one"]) == (at(2), "funded")
    assert "one" in done.plan.charged


def test_a_booking_funds_nothing_on_other_nodes(plan):
    jobs = protected("first", "course", "n1"), job("second", "course")
    done = plan(cluster("n[1-2]", COURSE, *jobs, bookings=[booking("course", "n1", -2, 7)]))
    assert done.starts["second"].protected_until == NOW
    assert done.plan.charged == ["first"]


def test_the_owners_work_is_not_reclaimed_from_its_booking(plan):
    jobs = running("owner", "course", "n1"), job("guest", "lab", 1)
    done = plan(cluster("n1", COURSE, *jobs, bookings=[booking("course", "n1", -6, 7)]))
    assert (done.actions, done.dates) == (("", ""), {})
    assert done.plan.charged == ["owner"]


@pytest.mark.parametrize("times", [(1, 7), (-7, 0)], ids=["before", "after"])
def test_outside_its_times_a_booking_gives_nothing(plan, times):
    jobs = running("guest", "lab", "n1"), job("owner", "course")
    assert plan(cluster("n1", COURSE, *jobs, bookings=[booking("course", "n1", *times)])).actions == ("", "")


def test_a_job_with_roles_is_served_in_a_booking(plan):
    jobs = running("guest", "lab", "n1 n2"), job("gang", "course", roles=[role("x", 8), role("y", 2, 2)])
    done = plan(cluster("n[1-2]", COURSE, *jobs, bookings=[booking("course", "n1 n2", 0, 7)]))
    assert done.actions == ("gang", "guest")


def test_a_booking_of_an_unlisted_node_is_a_warning(plan):
    done = plan(cluster("n1", COURSE, job("x", "lab"), bookings=[booking("course", "gone1", 0, 7)]))
    assert done.actions == ("x", "")
    assert "gone1" in done.warnings


@pytest.mark.parametrize(("times", "entitled"), [((0, 5), 800), ((1, 5), 500), ((-5, 0), 500)])
def test_a_boost_is_the_share_between_its_times(plan, times, entitled):
    tree = [team("a", 600, boosts=[window(*times, share=4)]), team("b")]
    done = plan(cluster("n1", tree, job("x", "a")))
    assert (done.budgets["a"].entitled_gpu_hours, done.budgets["b"].entitled_gpu_hours) == (entitled, 1000 - entitled)
    assert done.plan.classes["x"] == ("funded" if entitled == 800 else "over_budget")


def backfill(*jobs, limits=("8h", "6h")):
    """Two of three nodes are held until three hours and one hour from now, and a gang that needs all has its turn."""
    held = [running(f"x{n}", "a", f"n{n}", time_limit=limit) for n, limit in enumerate(limits, 1)]
    gang = job("gang", "b", 8, 3, waited=30)
    return cluster("n[1-3]", {"a": 0, "b": 0}, *held, gang, *jobs, reclaim=False)


def test_without_reclaim_a_date_comes_from_time_limits(plan):
    done = plan(backfill())
    assert (done.actions, done.dates) == (("", ""), {"gang": at(3)})


def test_without_reclaim_one_job_with_no_limit_means_no_date(plan):
    done = plan(backfill(job("other", "a"), limits=("8h", None)))
    assert (done.actions, done.dates, done.waits["gang"].kept_nodes) == (("", ""), {}, ["n1", "n2", "n3"])


@pytest.mark.parametrize("budget", ["a", None], ids=["funded", "spare"])
@pytest.mark.parametrize(("limit", "starts"), [("3h", True), ("3h1s", False), (None, False)])
def test_without_reclaim_promised_nodes_take_only_jobs_that_end_in_time(plan, budget, limit, starts):
    done = plan(backfill(job("other", budget, time_limit=limit)))
    assert bool(done.starts) == starts
    assert done.dates["gang"] == at(3)
    assert starts or done.reason("other") == "reserved"


def test_without_reclaim_a_date_is_carried_on_and_kept(plan):
    def snapshot(since):
        jobs = running("x", "a", "n1", time_limit="6h", since=since), job("rival", "a", 4, waited=9)
        gang = job("gang", "b", 8, 2, reservation=date(since + 6, "n1 n2"))
        return cluster("n[1-2]", {"a": 0, "b": 900}, *jobs, gang, reclaim=False)

    assert plan(snapshot(since=-5)).dates == {"gang": at(1)}
    assert plan(snapshot(since=-6)).actions == ("gang", "")
