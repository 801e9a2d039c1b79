"""Epochs that send only what has changed, or that repeat most of the last, come out as a fresh service's would."""

import json
import random

import pytest

from gpuplan.api.client import Client, ServiceError
from gpuplan.api.service.clusters.reports import Reader
from gpuplan.api.service.errors import Refusal
from gpuplan.models.reading import InputError
from gpuplan.models.schema import limits
from tests.service.conftest import NAMES
from tests.service.labs import NODES, Lab, at, job, ok, used


def changes(lab, hours, since, query=None, **parts):
    body = {"now": at(hours), "since": since.headers["State-Tag"], **parts}
    return lab.server.http.post(f"{lab.path}/plan", json=body, params={"engine": "greedy", **(query or {})})


def test_changes_add_replace_and_remove_and_the_stored_snapshot_is_whole(lab):
    first = lab.post(0, job("x", since=-1), job("y", "b"), job("z", "b"))
    parts = {"jobs": [job("y", "b", since=0, on=["n2"]), job("w")], "nodes": [{"id": "n3", "gpus": 8}]}
    second = changes(lab, 1, first, gone_jobs=["z"], **parts)
    assert ([start["job"] for start in ok(second)["start"]], used(ok(second))) == (["w"], {"a": 16, "b": 8})
    ok(changes(lab, 1, second, gone_nodes=["n3"]))
    stored = lab.stored()
    assert ([one["id"] for one in stored["jobs"]], stored["nodes"]) == (["x", "y", "w"], NODES)


def test_changes_that_are_sent_again_give_the_stored_plan_and_unknown_ones_ask_for_the_whole(lab):
    first = lab.post(0, job("x", since=-1))
    once, again = (changes(lab, 1, first, jobs=[job("y")]) for _ in range(2))
    assert (again.content, again.headers["Content-Location"]) == (once.content, once.headers["Content-Location"])
    first.headers["State-Tag"] = "other"
    refused = changes(lab, 2, first)
    assert (refused.status_code, "Send the whole state" in refused.text) == (409, True)


def test_the_steps_are_all_that_must_be_acted_on_and_the_stored_plan_is_whole(lab):
    jobs = job("x", since=-1), job("y", "b"), job("dated", "a", expedite=True, instances=2), job("other", min_runtime=0)
    steps, whole = lab.epoch(0, *jobs, answer="steps"), ok(lab.get("/epochs/latest/plan"))
    assert [wait["job"] for wait in steps["wait"]] == ["dated"]
    assert (steps["start"], steps["budgets"], steps["charged"]) == (whole["start"], [], [])
    assert "y" in [wait["job"] for wait in whole["wait"]]
    assert lab.epoch(0, *jobs, answer="steps") == steps


def test_a_run_that_lies_ahead_holds_its_room_and_pays_from_its_true_start_as_its_plan_said(lab):
    (start,) = lab.epoch(0, job("x"))["start"]
    ahead = lab.epoch(1, job("x", since=1.1, on=start["nodes"]), job("big", "b", instances=2))
    assert (ahead["start"], used(ahead)["a"], lab.ledger()) == ([], 0, [])
    assert used(lab.epoch(1.75, job("x", since=1.5, on=start["nodes"])))["a"] == 2
    assert lab.planned("x")["run"]["protected_until"] == start["protected_until"]


def test_the_client_sends_the_whole_state_again_when_the_service_has_forgotten_it(plain):
    name, jobs = Lab(plain, next(NAMES)).create().name, [job("x", since=-1), job("y")]
    with Client(plain.url) as client, Client(plain.url) as other:
        client.plan_cluster(name, now=at(0), nodes=NODES, jobs=jobs, only_changes=True)
        for count in range(2):
            other.plan_cluster(name, now=at(0), nodes=NODES, jobs=[job(f"other{count}")])
        plan = client.plan_cluster(name, now=at(1), nodes=NODES, jobs=jobs, only_changes=True)
        assert [start.job for start in plan.start] == ["y"]
        with pytest.raises(ServiceError, match=r"jobs\[2\].id"):
            client.plan_cluster(name, now=at(1), nodes=NODES, jobs=[*jobs, job("y")], only_changes=True)


def story(seed):
    """Runs begin, end, save, change their owners and come back, whatever the plans say."""
    chance, jobs = random.Random(seed), {}
    for step in range(25):
        hours, name = step / 4, f"j{chance.randrange(6)}"
        fields = {"gpus_per_instance": 2, "min_runtime": chance.choice([0, 1800]), "user": chance.choice("uv")}
        since, budget = chance.choice([None, hours - 0.1, hours - 0.1, hours + 0.1]), chance.choice("ab")
        if chance.random() < 0.2:
            jobs.pop(name, None)
        elif chance.random() < 0.4 and "run" in jobs.get(name, {}):
            jobs[name] = jobs[name] | {"run": jobs[name]["run"] | {"checkpointed_at": at(hours)}}
        else:
            jobs[name] = job(name, budget, since, on=[chance.choice(["n1", "n2"])], **fields)
        yield hours, list(jobs.values())


@pytest.mark.parametrize("seed", range(3))
def test_what_is_kept_between_epochs_changes_no_snapshot_and_no_charge(plain, seed):
    kept, afresh = (Lab(plain, next(NAMES)).create() for _ in range(2))
    with Client(plain.url) as client:
        for hours, jobs in story(seed):
            client.plan_cluster(kept.name, now=at(hours), nodes=NODES, jobs=jobs, engine="greedy", only_changes=True)
            # An import makes the service read its records again, and a dry run with no job makes it forget the jobs.
            ok(afresh.import_usage("none"))
            afresh.epoch(hours, dry_run=True)
            afresh.epoch(hours, *jobs)
            assert by_id(kept.stored()) == by_id(afresh.stored())
    assert sorted(map(str, kept.ledger())) == sorted(map(str, afresh.ledger())) != []


def by_id(snapshot):
    return snapshot | {"jobs": {one["id"]: one for one in snapshot["jobs"]}}


def state(*jobs, now="2026-10-09T12:00:00Z"):
    return json.dumps({"now": now, "nodes": NODES, "jobs": jobs}, indent=1).encode()


@pytest.mark.parametrize(
    ("body", "said"),
    [
        (state(job("x"), job("x")), r"line 17: jobs\[1\].id: .* is already the id of jobs\[0\]"),
        (state(job("x"), job("y", instances=0)), r"jobs\[1\].instances"),
        (state(job("x"))[:-1] + b', "jobs": []}', "jobs: is given twice"),
    ],
    ids=["repeated id", "faulty newcomer", "repeated key"],
)
def test_a_fault_beside_known_jobs_is_told_with_its_own_place(body, said):
    reader = Reader()
    reader.read(state(job("x")), dry_run=False)
    with pytest.raises(InputError, match=said):
        reader.read(body, dry_run=False)


def test_a_known_time_with_no_offset_follows_the_offset_of_now():
    reader, local = Reader(), job("x", submitted_at="2026-10-09T10:00:00")
    nows = "2026-10-09T12:00:00Z", "2026-10-09T14:00:00+02:00"
    assert [reader.read(state(local, now=now), False).state.jobs[0].submitted_at.hour for now in nows] == [10, 8]


def test_changes_cannot_take_a_state_past_a_limit(monkeypatch):
    reader = Reader()
    reader.keep(first := reader.read(state(job("x")), dry_run=False))
    monkeypatch.setattr(limits, "JOBS", 1)
    for more in ({"jobs": [job("y")]}, {"nodes": [{"id": "n2", "gpus": 8}]}):
        with pytest.raises(Refusal, match="breaks a limit or names a node twice"):
            reader.read(json.dumps({"now": at(1), "since": first.tag} | more).encode(), dry_run=False)
