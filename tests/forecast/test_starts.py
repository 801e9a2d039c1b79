"""The three times of a waiting job, on snapshots whose future can be worked out by hand."""

import pytest

import gpuplan
from tests.contract.clusters import (
    MINUTE,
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

LAB, UNEVEN = {"a": 0}, {"a": 900, "b": 0}


def times(snapshot, **options):
    """Each job's earliest, expected and latest start, in hours from now."""

    def hours(moment):
        return moment and round((moment - NOW).total_seconds() / 3600, 6)

    rows = gpuplan.forecast(snapshot, **options).jobs
    return {row.job: (hours(row.earliest), hours(row.expected_start), hours(row.latest)) for row in rows}


def test_a_job_that_fits_starts_now_and_running_jobs_are_not_listed():
    assert times(cluster("n[1-2]", LAB, running("old", "a", "n1"), job("x", "a"))) == {"x": (0, 0, None)}


def test_a_date_is_the_latest():
    assert times(cluster("n1", UNEVEN, protected("held", "a", "n1"), job("x", "b"))) == {"x": (1, 1, 1)}


def test_a_job_may_be_expected_before_its_date():
    jobs = protected("long", "a", "n1", until=2), protected("short", "a", "n2", until=0.5)
    assert times(cluster("n[1-2]", UNEVEN, *jobs, job("x", "b", reservation=date(2, "n1"))))["x"] == (0.5, 0.5, 2)


def test_an_impossible_job_has_no_times():
    (row,) = gpuplan.forecast(cluster("n1", LAB, job("x", "a", 9))).jobs
    assert (row.earliest, row.expected_start, row.latest, row.reason) == (None, None, None, "impossible")


def test_a_job_that_needs_a_node_that_is_down_has_no_times():
    assert times(cluster(nodes("n1", state="down"), LAB, job("x", "a"))) == {"x": (None, None, None)}


def test_behind_a_job_with_no_limit_no_start_is_expected():
    assert times(cluster("n1", LAB, protected("held", "a", "n1"), job("x", None))) == {"x": (1, None, None)}


def test_a_queue_runs_through_its_time_limits():
    queue = [job(f"q{n}", None, time_limit="100m", waited=20 - n) for n in range(12)]
    found = times(cluster("n1", LAB, spare("first", "n1", time_limit="6h"), *queue))
    assert [found[f"q{n}"][1] for n in range(12)] == [round(1 + n * 100 / 60, 6) for n in range(12)]
    assert {earliest for earliest, _, _ in found.values()} == {1}


def test_a_start_past_the_horizon_is_null():
    snapshot = cluster("n1", LAB, spare("first", "n1", time_limit="35h"), job("x", None))
    assert times(snapshot, horizon="29h") == {"x": (30, None, None)}
    assert times(snapshot, horizon="30h") == {"x": (30, 30, None)}


def test_not_before():
    assert times(cluster("n1", LAB, job("x", "a", not_before=at(5.25)))) == {"x": (5.25, 5.25, None)}


def test_a_turn_is_foreseen():
    jobs = running("valued", "a", "n1 n2"), job("x", "b", 8, 2, waited=20)
    assert times(cluster("n[1-2]", {"a": 0, "b": 470}, *jobs)) == {"x": (0, 4, None)}


@pytest.mark.parametrize("undated", [{"submitted_at": None}, {"waited": 20, "restarts": 1}])
def test_a_job_that_does_not_say_when_it_was_queued_waits_from_now(undated):
    jobs = running("valued", "a", "n1 n2"), job("x", "b", 8, 2, **undated)
    assert times(cluster("n[1-2]", {"a": 0, "b": 47_000}, *jobs, capacity=100_000))["x"][1] == 24


def test_a_start_waits_for_its_victims_notice():
    assert times(cluster("n1", LAB, spare("x", "n1", notice="15m"), job("new", "a"))) == {"new": (0.25, 0.25, None)}


def test_notice_does_not_delay_a_date():
    jobs = protected("held", "a", "n1", notice="20m"), job("x", "b")
    assert times(cluster("n1", UNEVEN, *jobs)) == {"x": (1, 1, 1)}


def test_a_long_job_starts_after_maintenance_and_a_short_one_before():
    machine = nodes("n1", maintenance=[window(1, 6)])
    found = times(cluster(machine, LAB, job("long", "a", 4), job("short", "a", 4, min_runtime="1h")))
    assert found["long"][:2] == (6, 6)
    assert found["short"] == (0, 0, None)


def test_a_gang_waits_until_no_window_is_in_its_way():
    machines = [nodes("n1", maintenance=[window(1, 3)]), nodes("n2", maintenance=[window(9, 11, by_limit=True)])]
    assert times(cluster(machines, LAB, job("x", "a", 8, 2, time_limit="7h")))["x"][:2] == (11, 11)


def test_the_owner_of_a_booking_starts_with_it_whatever_the_guests_notice():
    jobs = running("guest", "b", "n1", notice="20m"), job("owner", "a")
    found = times(cluster("n1", UNEVEN, *jobs, bookings=[booking("a", "n1", 3, 9)]))
    assert found["owner"][:2] == (round(20 * MINUTE, 6), 3)


def test_a_boost_funds_a_job():
    tree = [team("a", 600, boosts=[window(2.5, 50, share=9)]), team("b", 400)]
    assert times(cluster("n1", tree, running("held", "b", "n1"), job("x", "a")))["x"][1] == 2.5


@pytest.mark.parametrize("cap", [{"max_jobs": 1}, {"max_gpus": 3}])
def test_a_limit_lets_an_array_through_one_by_one(cap):
    array = [job(f"t{n}", "a", 2, time_limit="90m", limits=["array"], waited=3 - n) for n in range(3)]
    first = protected("first", "a", "n1", 2, time_limit="2h", limits=["array"])
    found = times(cluster("n1", LAB, first, *array, limits=[{"id": "array", **cap}]))
    assert [found[f"t{n}"][:2] for n in range(3)] == [(1, 1), (1, 2.5), (1, 4)]


def test_without_reclaim_the_date_comes_from_limits():
    jobs = running("held", "a", "n1", time_limit="8h"), job("x", "b", 8, 2, waited=30)
    assert times(cluster("n[1-2]", UNEVEN, *jobs, reclaim=False)) == {"x": (3, 3, 3)}


def test_a_job_that_does_not_preempt_waits_for_a_limit():
    jobs = spare("held", "n1", time_limit="8h"), job("x", "a", preempts=False)
    assert times(cluster("n1", LAB, *jobs))["x"][:2] == (3, 3)


def test_a_job_with_roles_waits_for_the_last_of_them():
    machines = [nodes("h1", gpu_type="H100"), nodes("l1", gpu_type="L4", resources={"nic": 1})]
    held = protected("p", "a", "h1"), protected("q", "a", "l1", 1, until=1.5, resources_per_instance={"nic": 1})
    roles = [role("trainer", 8, gpu_types=["H100"]), role("server", 1, resources_per_instance={"nic": 1})]
    assert times(cluster(machines, UNEVEN, *held, job("x", "b", roles=roles))) == {"x": (1.5, 1.5, 1.5)}


@pytest.mark.parametrize("shape", [{"within": "spine"}, {"segment": 2}, {"within": "domain"}])
def test_the_earliest_start_knows_the_network(shape):
    machines = [nodes(f"{name}[1-2]", domain=name, labels={"spine": name}) for name in "pq"]
    held = protected("one", "a", "p1", until=1.5), protected("two", "a", "q1", until=0.5)
    assert times(cluster(machines, UNEVEN, *held, job("x", "b", 8, 2, **shape))) == {"x": (0.5, 0.5, 0.5)}


def test_the_dates_are_those_of_the_plan_that_is_carried_out():
    snapshot = cluster("n1", UNEVEN, protected("held", "a", "n1"), job("x", "b"))
    plan = gpuplan.plan(snapshot)
    undated = plan.model_copy(update={"wait": [wait.model_copy(update={"reservation": None}) for wait in plan.wait]})
    assert times(snapshot, plan=undated) == {"x": (1, 1, None)}


def test_a_plan_of_another_snapshot_is_refused():
    plan = gpuplan.plan(cluster("n1", LAB, job("other", "a")), engine="greedy")
    with pytest.raises(ValueError, match="another snapshot"):
        gpuplan.forecast(cluster("n1", LAB, job("x", "a")), plan=plan)


def test_far_off_times_do_not_overflow():
    forever = running("foreign", None, "n1", time_limit=10**12, run={"protected_until": "9999-12-31T23:59:59Z"})
    assert times(cluster("n1", LAB, forever, job("x", "a", not_before="9999-12-31T12:00:00Z")))["x"][1] is None


def ended(hours, count=5, **more):
    past = {"budget": "a", "ran_for": hours * 3600, **more}
    return [past] * count


def test_history_says_how_much_of_its_limit_a_job_uses():
    snapshot = cluster("n1", LAB, running("held", "a", "n1", time_limit="20h", waited=40), job("x", None))
    assert times(snapshot) == {"x": (15, 15, None)}
    assert times(snapshot, history={"jobs": ended(4, time_limit="10h")}) == {"x": (3, 3, None)}


def test_history_is_asked_about_jobs_that_lasted_as_long_and_the_users_own_first():
    snapshot = cluster("n1", LAB, running("held", "a", "n1", user="ada", waited=40), job("x", None))
    past = ended(1, 9, user="ada") + ended(7, user="ada") + ended(30, 20, user="bo")
    assert times(snapshot, history={"jobs": past})["x"][1] == 2
