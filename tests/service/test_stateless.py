"""`POST /v1/plan`, its refusals, the client and the OpenAPI document."""

import gzip
import json
import socket
from concurrent.futures import ThreadPoolExecutor

import jsonschema
import pytest
import yaml

from gpuplan.api.client import Client, EndedRun, ServiceError
from gpuplan.models.schema import Budget, Job, Limit, Node, Plan, Policy, Snapshot
from gpuplan.planner.epoch import ENGINES
from gpuplan.planner.verify import verify
from tests.service.labs import NOON, at, job, ok, snapshot, window

TEXT = json.dumps(snapshot())


@pytest.mark.parametrize(
    "body", [TEXT, yaml.safe_dump(snapshot()), gzip.compress(TEXT.encode()), TEXT.encode("utf-16")], ids=range(4)
)
def test_any_form_of_a_snapshot_gets_a_legal_plan(plain, body):
    plan = Plan.model_validate(ok(plain.http.post("/v1/plan", content=body)))
    assert (plan.solver.engine, plan.solver.status, len(plan.start)) == ("cpsat", "optimal", 2)
    assert verify(Snapshot.model_validate(snapshot()), plan) == []


def test_callers_at_once_each_get_the_engine_that_they_asked_for(plain):
    def solver(engine):
        return ok(plain.http.post("/v1/plan", content=TEXT, params={"engine": engine, "time_limit": 20}))["solver"]

    asked = [*ENGINES] * 4
    with ThreadPoolExecutor(len(asked)) as threads:
        got = [(report["engine"], report["status"]) for report in threads.map(solver, asked)]
    assert got == [(engine, "heuristic" if engine == "greedy" else "optimal") for engine in asked]


def test_every_fault_is_listed_with_its_path_value_and_line(plain):
    body = f"now: {at(0)}\nnodes:\n- {{id: n, gpus: -1}}\njobs:\n- {{id: j, gpus_per_instance: 1, instancse: 2}}\n"
    reply = plain.http.post("/v1/plan", content=body)
    faults = reply.json()["faults"]
    assert reply.status_code == 422
    assert [(fault["path"], fault["line"]) for fault in faults] == [("nodes[0].gpus", 3), ("jobs[0].instancse", 5)]
    assert "-1" in faults[0]["value"]
    assert "did you mean instances" in faults[1]["message"]


@pytest.mark.parametrize(
    "body",
    [b"", b"[]", b"\xff\xfe\xff", b"\x1f\x8b", b"[" * 10**5, b'{"\\ud800": "\\ud800"}', TEXT.replace("8", "NaN")],
    ids=range(7),
)
@pytest.mark.parametrize("route", ["POST /v1/plan", "PUT /v1/clusters/x", "POST /v1/clusters/x/plan"])
def test_rubbish_is_refused(plain, route, body):
    reply = plain.http.request(*route.split(), content=body)
    assert (reply.status_code, bool(reply.json()["faults"])) == (422, True)


@pytest.mark.parametrize("query", ["engine=best", "time_limit=0", "time_limit=nan", "time_limit=inf", "limit=1"])
def test_a_faulty_query_is_refused(plain, query):
    reply = plain.http.post(f"/v1/plan?{query}", content=TEXT)
    assert (reply.status_code, reply.json()["faults"][0]["path"]) == (422, f"query.{query.split('=')[0]}")


def test_a_long_time_limit_is_cut_with_a_warning(plain):
    assert "cut to this service's 30 s" in ok(plain.http.post("/v1/plan?time_limit=1e9", content=TEXT))["warnings"][-1]


@pytest.mark.parametrize("chunked", [False, True])
def test_a_large_body_is_refused(plain, chunked):
    pieces = [b" " * 2**20] * 33
    assert plain.http.post("/v1/plan", content=iter(pieces) if chunked else b"".join(pieces)).status_code == 413


def test_the_openapi_document_describes_what_is_sent_and_answered(plain):
    document = ok(plain.http.get("/openapi.json"))
    route = document["paths"]["/v1/plan"]["post"]
    taken, given = (part["content"]["application/json"] for part in (route["requestBody"], route["responses"]["200"]))
    jsonschema.validate(taken["example"], document | taken["schema"])
    jsonschema.validate(ok(plain.http.post("/v1/plan", json=taken["example"])), document | given["schema"])
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({"now": at(0)}, document | taken["schema"])


def test_the_client_sends_models_and_dicts(plain):
    with Client(plain.url + "/") as client:
        assert (
            client.plan(Snapshot(**snapshot()), engine="greedy").start == client.plan(snapshot(), engine="greedy").start
        )
        client.put_cluster(
            "via.client", budgets=[Budget(id="a", share=1)], policy=Policy(max_avoidable_partial_nodes=None)
        )
        client.import_usage("via.client", "past", [{"budget": "a", "start": at(-1), "end": NOON, "gpu_hours": 3}])
        jobs = [Job(id="x", gpus_per_instance=2, budget="a", min_runtime="1h")]
        plan = client.plan_cluster("via.client", now=NOON, nodes=[Node(id="n", gpus=8)], jobs=jobs)
        assert (plan.start[0].nodes, plan.budgets[0].used_gpu_hours) == (["n"], 3)
        assert plan.fragmentation.pools[0].allowed is None
        assert client.cluster("via.client")["last_epoch"] == 1


def test_the_client_sends_settings_endings_and_what_a_cluster_reports(plain):
    nodes, course = [Node(id="n", gpus=8)], window(5, 6, id="course", budget="a", nodes="n")
    with Client(plain.url) as client:
        for given, kept in ({"used_gpu_hours": 5}, 5), ({}, 5), ({"used_gpu_hours": 0}, 0):
            (budget,) = client.put_cluster("reports", budgets=[Budget(id="a", share=1, **given)])["budgets"]
            assert budget["used_gpu_hours"] == kept
        stored = client.put_cluster("reports", bookings=[course], maintenance=[window(7, 8, nodes="n")], limits=[])
        assert (len(stored["bookings"]), len(stored["maintenance"])) == (1, 1)
        jobs = [job("x")]
        client.plan_cluster("reports", now=NOON, nodes=nodes, jobs=jobs, limits=[Limit(id="cap", max_jobs=1)])
        plan = client.plan_cluster(
            "reports", now=at(1), nodes=nodes, jobs=[], ended=[EndedRun(job="x", ended_at=at(0.5))]
        )
        assert plan.budgets[0].used_gpu_hours == 4


def test_the_client_raises_one_kind_of_error(plain):
    with Client(plain.url) as client, pytest.raises(ServiceError, match=r"422.*nodes") as refused:
        client.plan({"now": NOON})
    assert (refused.value.status, refused.value.faults[0]["path"]) == (422, "nodes")
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        with Client(f"http://127.0.0.1:{deaf.getsockname()[1]}") as client, pytest.raises(ServiceError) as silent:
            client.plan(snapshot())
    assert silent.value.status is None
