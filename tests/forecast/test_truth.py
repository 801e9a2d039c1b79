"""Forecasts of random clusters, held against a plain run of the planner with a plan every quarter of an hour."""

from datetime import timedelta
from random import Random

import pytest

import gpuplan
from gpuplan.planner import forecast
from gpuplan.planner.carry.advance import advance
from gpuplan.planner.epoch import quick_plan
from gpuplan.scenarios.bench.generator import by_name
from tests.contract.clusters import NOW, at, booking, cluster, job, nodes, role, running, team, window

STEP = timedelta(minutes=15)
HOURS = 10


def random_cluster(seed):
    """Every time in it is a whole number of quarters of an hour."""
    random = Random(seed)

    def sometimes(chance, **fields):
        return fields if random.random() < chance else {}

    def terms():
        return {
            "min_runtime": random.choice([0, 900, 3600, 7200, 14400]),
            **sometimes(0.7, time_limit=random.randint(2, 24) * 900),
            **sometimes(0.3, notice=random.choice([900, 1800])),
            **sometimes(0.2, migratable=True),
            **sometimes(0.1, resumable=False),
            **sometimes(0.1, preempts=False),
            **sometimes(0.2, limits=["cap"]),
            **sometimes(0.2, priority=1),
        }

    machines = [
        nodes(f"n{n}", 4, domain=f"d{n // 2}", **sometimes(0.2, maintenance=[window(n + 1, n + 3, by_limit=n == 1)]))
        for n in range(4)
    ]
    jobs = [
        running(f"r{n}", random.choice("ab"), f"n{n % 4}", 2, since=-random.randint(0, 6) / 4, **terms())
        for n in range(random.randint(5, 8))
    ]
    shapes = [{}, {}, {"within": "domain"}, {"roles": [role("p", 4), role("q", 1, 2)]}, {"not_before": at(2)}]
    for n in range(4):
        size = random.choice([1, 2, 4]), random.choice([1, 2])
        jobs.append(
            job(f"w{n}", random.choice("ab"), *size, waited=random.choice([0, 22]), **random.choice(shapes), **terms())
        )
    return cluster(
        machines,
        [team(name, random.choice([0, 300, 900])) for name in "ab"],
        *jobs,
        limits=[{"id": "cap", "max_gpus": 8}],
        bookings=[booking("b", "n3", 3, 6)] if random.random() < 0.3 else [],
        reclaim=random.random() < 0.7,
    )


def true_starts(snapshot):
    """No job ends before its limit. As in an adapter, a job under notice is only warned, and its heirs wait."""
    starts = {}
    while snapshot.now <= at(HOURS):
        plan = quick_plan(snapshot)
        warned = {each.job for each in [*plan.preempt, *plan.migrate] if each.stop_at and each.stop_at > plan.now}
        put_off = set(warned)
        while heirs := {each.job for each in [*plan.start, *plan.migrate] if put_off & set(each.after)} - put_off:
            put_off |= heirs
        done = {
            name: [each for each in getattr(plan, name) if each.job not in put_off]
            for name in ("start", "preempt", "migrate")
        }
        notify = [*plan.notify, *(each for each in [*plan.preempt, *plan.migrate] if each.job in warned)]
        for start in done["start"]:
            starts.setdefault(start.job, plan.now)
        snapshot = advance(snapshot, plan.model_copy(update={**done, "notify": notify}))
        snapshot = snapshot.model_copy(update={"now": snapshot.now + STEP})
    return starts


@pytest.mark.parametrize("seed", range(12))
def test_no_job_starts_before_its_earliest_or_after_its_latest(seed):
    snapshot = gpuplan.Snapshot.model_validate(random_cluster(seed))
    starts = true_starts(snapshot)
    for row in gpuplan.forecast(snapshot, horizon=HOURS * 3600).jobs:
        if row.job in starts:
            assert NOW <= row.earliest <= starts[row.job], row
        if row.latest and row.latest <= at(HOURS):
            assert row.job in starts and starts[row.job] <= row.latest, row
        known = [time for time in (row.earliest, row.expected_start, row.latest) if time]
        assert known == sorted(known)


def test_the_order_of_the_lists_does_not_matter_and_the_snapshot_is_not_changed():
    given = random_cluster(3)
    snapshot = gpuplan.Snapshot.model_validate(given)
    turned = given | {name: given[name][::-1] for name in ("nodes", "budgets", "jobs")}
    assert gpuplan.forecast(snapshot, horizon="8h") == gpuplan.forecast(turned, horizon="8h")
    assert snapshot == gpuplan.Snapshot.model_validate(given)


@pytest.fixture
def plans(monkeypatch):
    """The size of each snapshot that the forecast plans."""
    sizes = []
    monkeypatch.setattr(forecast.play, "quick_plan", lambda s: sizes.append(len(s.jobs)) or quick_plan(s))
    return sizes


def test_a_day_of_many_events_takes_few_plans(plans):
    queue = [job(f"q{n}", None, 1, time_limit=3000 + 37 * n) for n in range(500)]
    found = gpuplan.forecast(cluster("n[1-2]", {}, *queue), horizon="1d")
    assert sum(row.expected_start is not None for row in found.jobs) > 150
    assert len(plans) <= 26


def test_a_snapshot_past_the_bound_on_work_gets_a_nearer_horizon_and_a_warning(plans, monkeypatch):
    monkeypatch.setattr(forecast.play, "MOST_RECORDS", 500)
    found = gpuplan.forecast(by_name("hgx-48"))
    assert 0 < sum(plans) <= 500
    assert found.horizon - found.now < timedelta(days=1)
    assert "looks only" in found.warnings[-1]
