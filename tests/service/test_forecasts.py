"""Forecasts over HTTP, and "Would it start?" beside the epoch that follows."""

import random
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest

from gpuplan.api.client import Client
from gpuplan.models.schema import Job, Plan, Snapshot
from gpuplan.planner.carry.advance import advance
from gpuplan.planner.forecast import forecast
from gpuplan.scenarios.bench.generator import by_name
from tests.service.labs import NOON, Lab, at, ended, job, ok, snapshot
from tests.service.servers import serve, wait_until

FULL = job("full", since=-1, on=["n1", "n2"], time_limit="10h")


def test_a_snapshot_gets_the_forecast_that_python_gives(plain):
    with Client(plain.url) as client:
        made = client.forecast(snapshot(), horizon="1d")
    assert made == forecast(snapshot(), horizon="1d")
    assert [one.job for one in made.jobs] == ["x", "y", "z"]


@pytest.mark.parametrize(
    ("query", "body", "path"),
    [
        ("horizon=soon", snapshot(), "query.horizon"),
        ("horizn=1d", snapshot(), "query.horizn"),
        ("", {"now": at(0)}, "nodes"),
    ],
)
def test_a_faulty_forecast_is_refused(plain, query, body, path):
    reply = plain.http.post(f"/v1/forecast?{query}", json=body)
    assert (reply.status_code, reply.json()["faults"][0]["path"]) == (422, path)


def test_a_clusters_history_says_that_jobs_end_before_their_limits(lab):
    assert lab.get("/forecast").status_code == 404
    ok(lab.put(policy={"reclaim": False}))
    # Nothing was submitted lately, so the forecast expects no new work either.
    past = [job(f"past{n}", since=-200, gpus_per_instance=1, time_limit="10h", submitted_at=at(-999)) for n in range(8)]
    lab.epoch(-199, *past)
    lab.epoch(0, FULL, job("next", "b", instances=2), ended=[ended(one["id"], -197) for one in past])
    (bare,) = ok(lab.server.http.post("/v1/forecast", json=lab.stored()))["jobs"]
    (helped,) = ok(lab.get("/forecast"))["jobs"]
    assert bare["expected_start"] == at(9)
    assert at(1) <= helped["expected_start"] <= at(4)


def test_a_spent_budget_funds_jobs_again_when_its_own_hours_leave_the_window(lab):
    # 1,344 of the 2,000 hours are its own. The other 656 have left 3.28 h after the first of them.
    ok(lab.import_usage("past", ("a", -100, -90, 2000)))
    lab.epoch(0)
    recovery = {budget["id"]: budget["solvent_at"] for budget in ok(lab.get("/forecast"))["budgets"]}
    assert at(71.2) <= recovery["a"] <= at(71.4)
    assert recovery["b"] is None
    assert "expected to fund jobs again at 12 Oct 2026, 11:1" in lab.page("/budget", id="a")


def test_a_forecast_that_hangs_or_dies_delays_no_epoch(tmp_path):
    with serve(tmp_path) as server, Client(server.url) as client, ThreadPoolExecutor() as threads:
        lab, waiting = Lab(server).create(), job("next", "b", instances=2)
        assert client.expected_starts("lab") == {}
        lab.epoch(0, FULL, waiting)
        planners = server.workers()
        assert wait_until(lambda: client.expected_starts("lab")) == {"next": NOON + timedelta(hours=1)}
        (forecaster,) = set(server.workers()) - set(planners)
        assert forecaster.nice() == min(19, planners[0].nice() + 10)

        forecaster.suspend()
        lab.epoch(0.1, FULL, waiting)
        asked = threads.submit(client.forecast_cluster, "lab")
        for hours in (0.2, 0.3):
            lab.epoch(hours, FULL, waiting)
            assert list(client.expected_starts("lab")) == ["next"]
        assert not asked.done()
        forecaster.kill()
        assert asked.result().now == NOON + timedelta(hours=0.3)


def agreement(lab, cluster, questions, engine, seed):
    """For each question: what the page says, and what the next epoch does when the job is really submitted."""
    chance, state, pairs = random.Random(seed), Snapshot.model_validate(by_name(cluster)), []
    ok(lab.put(**state.model_dump(mode="json", include={"budgets", "policy"})))
    teams = sorted({budget.id for budget in state.budgets} - {budget.parent for budget in state.budgets})

    def epoch(state):
        body = state.model_dump_json(exclude_defaults=True, include={"now", "nodes", "jobs"})
        return Plan.model_validate(
            ok(lab.server.http.post(f"{lab.path}/plan", content=body, params={"engine": engine}))
        )

    for number in range(questions):
        # Some time passes and some jobs end, so that the last plan has much to do.
        staying = [one for one in state.jobs if chance.random() > 0.15]
        state = state.model_copy(update={"now": state.now + timedelta(minutes=20), "jobs": staying})
        state = advance(state, epoch(state))
        size = {"instances": chance.choice([1, 1, 2, 8, 16]), "gpus_per_instance": chance.choice([1, 4, 4])}
        form = {"budget": chance.choice(teams), "min_runtime": chance.choice(["0", "15m", "4h", "4h"]), **size}
        text = lab.page("/ask", **form)
        said = "starts" if "Yes, " in text else "promised" if "it is promised a date" in text else "waits"
        new = Job(id=f"your job {number}", **form)
        state = state.model_copy(update={"jobs": [*state.jobs, new]})
        plan = epoch(state)
        wait = next((wait for wait in plan.wait if wait.job == new.id), None)
        pairs.append((said, "starts" if wait is None else "promised" if wait.reservation else "waits"))
        state = advance(state, plan)
    return pairs


@pytest.mark.parametrize(("cluster", "engine"), [("hgx-16", "cpsat"), ("nvl-36", "greedy")])
def test_would_it_start_agrees_with_the_next_epoch(plain, cluster, engine):
    pairs = agreement(Lab(plain, f"ask-{cluster}"), cluster, questions=8, engine=engine, seed=0)
    assert [said for said, _ in pairs] == [done for _, done in pairs]
    assert len(set(pairs)) > 1


def test_a_question_does_not_get_the_room_that_the_last_plan_gave_away(lab):
    assert lab.epoch(0, job("first", instances=2))["start"]
    text = lab.page("/ask", budget="b", instances=2, gpus_per_instance=8, min_runtime="1h")
    assert "Not now, but it is promised a date." in text
    assert "Expected start 9 Oct 2026, 14:00" in text
