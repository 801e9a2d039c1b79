"""Time limits, notice and lost work."""

import pytest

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
    running,
    spare,
    window,
)

TEAMS = {"a": 700, "b": 0}
NEW = job("new", "b")


def test_a_time_limit_cuts_the_protection(plan):
    assert plan(cluster("n1", TEAMS, job("x", "b", time_limit="30m"))).starts["x"].protected_until == at(0.5)


def test_a_time_limit_cuts_the_protection_of_a_running_job(plan):
    assert plan(cluster("n1", TEAMS, protected("x", "a", "n1", time_limit="90m"), NEW)).dates == {"new": at(0.5)}


@pytest.mark.parametrize("reclaim", [True, False])
def test_a_run_past_its_limit_is_stopping_with_a_warning(plan, reclaim):
    late = running("late", "b", "n1", time_limit="4h", notice="10m", run={"protected_until": at(3)})
    done = plan(cluster("n1", TEAMS, late, NEW, reclaim=reclaim))
    assert done.actions == ("new", "")
    assert done.starts["new"].after == ["late"]
    assert "late" in done.warnings


@pytest.mark.parametrize(
    ("notice", "warned", "stop"),
    [(0, None, 0), (20, None, 20), (20, -5, 15), (20, -20, 0), (20, -59, 0), (20, -61, 20), (90, None, 30)],
)
def test_stop_at_is_the_notice_after_the_warning(plan, notice, warned, stop):
    victim = running("victim", "a", "n1", notice=notice * 60, run={"notified_at": warned and at(warned * MINUTE)})
    done = plan(cluster("n1", TEAMS, victim, NEW))
    assert done.stops["victim"].stop_at == at(stop * MINUTE)
    assert done.starts["new"].after == ["victim"]
    assert ("max_notice" in done.warnings) == (notice > 30)


def test_max_notice_is_the_operators(plan):
    done = plan(cluster("n1", TEAMS, running("victim", "a", "n1", notice="3h"), NEW, max_notice="2h"))
    assert done.stops["victim"].stop_at == at(2)


def test_a_drained_job_gets_its_notice(plan):
    done = plan(cluster(nodes("n1", state="draining"), TEAMS, running("x", "a", "n1", notice="15m")))
    assert (done.stops["x"].reason, done.stops["x"].stop_at) == ("drain", at(0.25))


def test_a_moved_job_gets_its_notice(plan):
    mover = running("x", "b", "n1", notice="15m", migratable=True)
    assert plan(cluster([nodes("n1", state="draining"), nodes("n2")], TEAMS, mover)).moves["x"].stop_at == at(0.25)


def test_a_broken_gang_gets_no_notice(plan):
    done = plan(cluster([nodes("n1", state="down"), nodes("n2")], TEAMS, protected("x", "b", "n1 n2", notice="15m")))
    assert (done.stops["x"].reason, done.stops["x"].stop_at) == ("broken_gang", NOW)


def leaving(cause, minutes, **more):
    """A job with 20 minutes' notice that is protected until it must leave."""
    when = minutes * MINUTE
    victim = protected("victim", "a", "n1", until=when, notice="20m", **more)
    if cause == "date":
        return cluster("n1", TEAMS, victim, job("new", "b", reservation=date(when, "n1")))
    if cause == "booking":
        return cluster(
            "n1", TEAMS, victim, job("new", "b", not_before=at(when)), bookings=[booking("b", "n1", when, 9)]
        )
    return cluster(nodes("n1", maintenance=[window(when, 9)]), TEAMS, victim)


@pytest.mark.parametrize("cause", ["date", "booking", "maintenance"])
def test_a_job_that_must_leave_is_warned_once_that_is_within_its_notice(plan, cause):
    assert plan(leaving(cause, 21)).warned == {}
    done = plan(leaving(cause, 20))
    assert done.warned == {"victim": at(20 * MINUTE)}
    assert done.stops == {}
    assert "09:20" in done.plan.notify[0].message


def test_an_unprotected_job_is_warned_of_maintenance_and_runs_on(plan):
    done = plan(cluster(nodes("n1", maintenance=[window(0.25, 9)]), TEAMS, spare("x", "n1", notice="15m")))
    assert (done.warned, done.stops) == ({"x": at(0.25)}, {})


def test_a_job_that_is_not_in_a_dates_way_is_not_warned(plan):
    staying = protected("staying", "a", "n1", 4, until=1.5, notice="20m")
    jobs = staying, protected("victim", "a", "n1", 4, until=0.25, notice="15m")
    done = plan(cluster("n1", TEAMS, *jobs, job("new", "b", 4, reservation=date(0.25, "n1"))))
    assert done.warned == {"victim": at(0.25)}


def test_a_new_date_leaves_time_for_the_notice(plan):
    done = plan(cluster("n1", TEAMS, protected("victim", "a", "n1", until=5 * MINUTE, notice="20m"), NEW))
    assert done.dates == {"new": at(20 * MINUTE)}
    assert done.warned == {"victim": at(20 * MINUTE)}


def test_a_job_that_was_warned_is_the_one_that_is_stopped(plan):
    warned = running("warned", "a", "n2", notice="20m", since=-9, run={"notified_at": at(-15 * MINUTE)})
    done = plan(cluster("n[1-2]", TEAMS, running("other", "a", "n1", notice="20m"), warned, NEW))
    assert done.actions == ("new", "warned")


def saved(hours):
    return {"run": {"checkpointed_at": at(hours)}}


@pytest.mark.parametrize(
    ("cheap", "dear"),
    [
        (saved(-0.1), saved(-3)),
        ({**saved(-1), "restart_cost": "1m"}, {**saved(-1), "restart_cost": "40m"}),
        (saved(-1), {**saved(-0.1), "restart_cost": "2h"}),
        (saved(-3), {**saved(-0.1), "resumable": False}),
        ({"resumable": False, "since": -2.5}, {"resumable": False, "since": -7}),
    ],
)
@pytest.mark.parametrize("names", ["xy", "yx"])
def test_the_victim_is_the_one_that_loses_least(plan, cheap, dear, names):
    jobs = running(names[0], "a", "n1", **cheap), running(names[1], "a", "n2", **dear)
    assert plan(cluster("n[1-2]", TEAMS, *jobs, NEW)).actions == ("new", names[0])


def test_lost_work_counts_for_at_most_max_min_runtime(plan):
    def worth(hours):
        return plan(cluster("n1", TEAMS, running("x", "a", "n1", since=-99, **saved(hours)), NEW)).plan.solver.objective

    assert worth(-1) > worth(-8) == worth(-90)


def test_lost_work_prices_a_preemption_that_no_rule_requires(plan):
    def stops(**loss):
        held = [running(f"x{n}", "a", f"n{n}", since=-20, **loss) for n in range(1, 5)]
        snapshot = cluster("n[1-4]", {"a": 100, "b": 100}, *held, job("pair", "b", 8, 2), far_behind=1, floor=0)
        return plan(snapshot).plan.solver.objective

    assert stops(**saved(-0.01)) > stops(**saved(-19))


@pytest.mark.parametrize(
    ("used", "claim"),
    [(TEAMS, NEW), ({"a": 0, "b": 0}, job("new", "b", 1)), ({"a": 0, "b": 470}, job("new", "b", waited=30))],
    ids=["funded_first", "share", "turn"],
)
def test_lost_work_overrides_no_rule(plan, used, claim):
    dear = running("dear", "a", "n1 n2", since=-200, resumable=False, restart_cost="9h")
    done = plan(cluster("n[1-2]", used, dear, claim))
    assert done.actions == ("new", "dear")
    assert not done.stops["dear"].requeue
