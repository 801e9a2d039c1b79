"""When a spent budget funds jobs again. The lookback is 100 hours, and two equal teams are entitled to 500 each."""

from datetime import timedelta

import pytest

import gpuplan
from gpuplan.planner.forecast.charges import window_of
from tests.contract.clusters import NOW, at, booking, cluster, job, nodes, protected, running, team, window


def recoveries(budgets, *jobs, machines="n1", history=None, **policy):
    found = gpuplan.forecast(cluster(machines, budgets, *jobs, lookback="100h", **policy), history)
    return {row.id: row.solvent_at and round((row.solvent_at - NOW).total_seconds() / 3600, 2) for row in found.budgets}


def test_old_hours_leave_the_window_evenly():
    assert recoveries({"a": 625, "b": 100}) == {"a": 20, "b": None}


def test_the_planner_agrees_at_that_time():
    snapshot = cluster("n1", {"a": 625, "b": 0}, lookback="100h")
    moment = gpuplan.forecast(snapshot).budgets[0].solvent_at
    left = 625 * (1 - (moment - NOW).total_seconds() / 360_000)
    assert gpuplan.plan(cluster("n1", {"a": left, "b": 0}), engine="greedy").budgets[0].solvent


def test_charges_say_when_they_leave():
    charges = [window(-30, -20, budget="a", gpu_hours=625), window(-900, -800, budget="gone", gpu_hours=5)]
    assert recoveries({"a": 625, "b": 0}, history={"charges": charges})["a"] == 72


def test_a_protected_job_is_still_charged_at_its_price():
    # 2 more hours of 8 GPUs at 2.5 add 40: 625 - 6.25 t + 40 = 500.
    machine, held = nodes("n1", gpu_type="B200"), protected("held", "a", "n1", until=2)
    assert recoveries({"a": 625, "b": 0}, held, machines=machine, prices={"B200": 2.5})["a"] == 26.4


def test_over_budget_work_is_not_charged():
    assert recoveries({"a": 625, "b": 0}, running("free", "a", "n1"))["a"] == 20


def test_a_team_recovers_with_its_division():
    tree = [team("top"), team("other"), team("a", 625, parent="top"), team("b", parent="top")]
    assert recoveries(tree) == {"other": None, "top": 20, "a": 20, "b": None}


def test_a_siblings_work_puts_that_off():
    # b runs 2 GPUs on its own hours: 625 - 6.25 t + 2 t = 500.
    tree = [team("top"), team("other"), team("a", 625, parent="top"), team("b", parent="top")]
    assert recoveries(tree, running("busy", "b", "n1", 2))["a"] == 29.41


def test_the_date_holds_while_a_siblings_job_runs_on_at_its_line():
    # b has all but spent its 250 hours. From then on it is charged only as its old hours leave.
    budgets = [team("top"), team("other"), team("a", 375, parent="top"), team("b", 245, parent="top")]
    snapshot = gpuplan.Snapshot.model_validate(cluster("n1", budgets, running("busy", "b", "n1"), lookback="100h"))
    charges = [window(-100, 0, budget=name, gpu_hours=hours) for name, hours in (("a", 375), ("b", 245))]
    use, told = window_of(snapshot, ()), []
    for step in range(1000):
        seconds = step * 360
        now = snapshot.model_copy(update={"now": at(step / 10), "budgets": use.budgets_at(snapshot.budgets, seconds)})
        plan = gpuplan.plan(now, "greedy")
        if next(report.solvent for report in plan.budgets if report.id == "a"):
            break
        if step % 23 == 0:
            told += [row.solvent_at for row in gpuplan.forecast(now, {"charges": charges}).budgets if row.id == "a"]
        charges.append(window(step / 10, (step + 1) / 10, budget="b", gpu_hours=plan.costs.get("busy", 0) / 10))
        use.charge("b", plan.costs.get("busy", 0), seconds, seconds + 360)
    assert abs(now.now - at(33.3)) < timedelta(hours=1)
    assert all(abs(each - now.now) < timedelta(hours=1) for each in told)


def test_the_hours_that_its_own_booking_will_charge_are_counted():
    # 5 booked hours of 8 GPUs add 40: 625 - 6.25 t + 40 = 500.
    given = {"bookings": [booking("a", "n1", 2, 7)]}
    assert recoveries({"a": 625, "b": 0}, running("free", "a", "n1"), **given)["a"] == pytest.approx(26.4, abs=0.05)


def test_work_that_cannot_be_stopped_is_charged_to_its_end():
    held = running("held", "a", "n1", time_limit="10h")
    assert recoveries({"a": 625, "b": 0}, held, reclaim=False)["a"] == 26.4


@pytest.mark.parametrize(("share", "hours"), [(3, 5), (0.25, 30)])
def test_a_boost_moves_it(share, hours):
    assert recoveries([team("a", 625, boosts=[window(5, 30, share=share)]), team("b")])["a"] == hours


def test_a_budget_with_no_share_never_recovers():
    (row, _) = gpuplan.forecast(cluster("n1", [team("a", share=0), team("b")])).budgets
    assert (row.solvent, row.solvent_at) == (False, None)


def test_it_is_given_past_the_horizon_too():
    found = gpuplan.forecast(cluster("n1", {"a": 1000, "b": 0}, lookback="30d"), horizon="1h")
    assert abs((found.budgets[0].solvent_at - at(15 * 24)).total_seconds()) <= 1


def test_an_over_budget_job_needs_no_hours_to_displace_spare_work():
    jobs = running("filler", None, "n1", min_runtime=0, run={"protected_until": at(1)}), job("x", "a")
    found = gpuplan.forecast(cluster("n1", {"a": 625, "b": 0}, *jobs, lookback="100h"))
    assert found.jobs[0].expected_start == at(1)
