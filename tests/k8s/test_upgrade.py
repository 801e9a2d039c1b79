"""What release 0.1 left in a cluster: its account, its records, and its annotations on pods."""

import hashlib
import json
from datetime import UTC, datetime, timedelta

import pytest

from gpuplan.api.adapters.k8s.client import server
from tests.k8s.builders import funded, gang, job_set, node, pod, pods_of, workload
from tests.k8s.builders import job as make_job

pytestmark = pytest.mark.k8s


def stamp(seconds):
    return (datetime.now(UTC) + timedelta(seconds=seconds)).strftime("%Y-%m-%dT%H:%M:%S.%fZ")


def store(lab, job, pods, **fields):
    """A record as that release wrote it."""
    owners = [(each["metadata"].get("ownerReferences") or [each["metadata"]])[0]["uid"][-12:] for each in pods]
    record = {"version": 1, "job": job, "owners": sorted(set(owners)), "written_at": stamp(0)} | fields
    key = hashlib.sha256(job.encode()).hexdigest()[:24]
    metadata = {
        "name": f"gpuplan-progress-{key[0]}",
        "namespace": "gpuplan",
        "labels": {"gpuplan/progress-of": "gpuplan"},
    }
    lab.create({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {key: json.dumps(record)}})


def bound(item, name, job, claim):
    item["metadata"]["annotations"] = item["metadata"]["annotations"] | {"gpuplan/job": job, "gpuplan/start": claim}
    return item | {"spec": item["spec"] | {"nodeName": name}}


def with_launcher():
    labels = {"gpuplan/gang": "g", "gpuplan/gang-size": "3"}
    return [pod(f"g-{i}", gpus, labels=labels, annotations=funded(600)) for i, gpus in enumerate((0, 4, 4))]


def test_part_of_a_job_set_keeps_its_name_age_and_protection(lab):
    _, owner = job_set("js", ("w", 1, make_job("", 2)))
    claim, until = stamp(-600), stamp(3600)
    pods = lab.create(*(bound(each, f"n{i}", "a/job/js-w-0", claim) for i, each in enumerate(pods_of(owner))))
    mark = {"phase": "running", "reason": "running", "since": claim, "protected_until": until}
    store(lab, "a/job/js-w-0", pods, mark=mark, claim=claim, started_at=claim, runs=2, submitted_at=stamp(-9000))
    lab.create(node("n0"), node("n1"), pod("rival", team="b", annotations=funded(60)))
    adapter = lab.adapter()
    assert not adapter.epoch().preempt
    (old,) = (job for job in adapter.scheduler.read().planner_jobs() if job.run)
    assert (old.id, old.restarts) == ("a/job/js-w-0", 1)
    assert (old.run.started_at, old.run.protected_until) == tuple(map(datetime.fromisoformat, (claim, until)))


def test_half_bound_gang_is_finished(lab):
    launcher, first, second = with_launcher()
    claim = stamp(0)
    pods = lab.create(bound(launcher, "cpu", "a/gang/g", claim), bound(first, "n2", "a/gang/g", claim), second)
    lab.create(node("cpu", 0), *(node(f"n{i}") for i in range(4)))
    mark = {
        "phase": "starting",
        "reason": "starting",
        "since": claim,
        "nodes": ["n2", "n1"],
        "protected_until": stamp(600),
    }
    store(lab, "a/gang/g", pods, mark=mark, claim=claim)
    adapter = lab.adapter()
    adapter.epoch()
    assert lab.nodes_of("g") == ["cpu", "n2", "n1"]
    assert not adapter.epoch().preempt
    assert adapter.scheduler.read().mark("a/gang/g").phase == "running"


def test_promise_to_a_gang_with_a_launcher_stands(lab):
    pods, date = lab.create(*with_launcher()), stamp(900)
    lab.create(node("cpu", 0), node("n0"), node("n1"))
    store(lab, "a/gang/g", pods, mark={"reason": "reserved", "nodes": ["n0", "n1"], "start_by": date})
    (job,) = lab.adapter().scheduler.read().planner_jobs()
    assert (job.reservation.nodes, job.reservation.start_by) == (["n0", "n1", "cpu"], datetime.fromisoformat(date))


def test_its_account_is_enough_to_bind_and_evict(lab, monkeypatch):
    rules = [
        {"apiGroups": [""], "resources": ["nodes", "pods"], "verbs": ["list"]},
        {"apiGroups": [""], "resources": ["pods/binding", "pods/eviction", "events"], "verbs": ["create"]},
        {"apiGroups": [""], "resources": ["pods/status"], "verbs": ["patch"]},
        {"apiGroups": [""], "resources": ["pods"], "verbs": ["get", "delete"]},
    ]
    role = workload("rbac.authorization.k8s.io/v1", "ClusterRole", "earlier", None) | {"rules": rules}
    lab.http.post("/apis/rbac.authorization.k8s.io/v1/clusterroles", json=role).raise_for_status()
    kubectl, account = lab.plane.kubectl, "--serviceaccount=gpuplan:earlier"
    kubectl("create", "serviceaccount", "earlier", "-n", "gpuplan")
    kubectl("create", "clusterrolebinding", "earlier", "--clusterrole=earlier", account)
    kubectl("create", "rolebinding", "earlier", "-n", "gpuplan", "--role=gpuplan", account)
    config = lab.plane.kubeconfig("earlier", {"token": kubectl("create", "token", "earlier", "-n", "gpuplan").strip()})
    monkeypatch.setattr(server, "PAGE", 1)
    lab.create(node("n0"), node("n1"), *gang("victim", 2))
    adapter = lab.adapter(config)
    adapter.epoch()
    lab.create(pod("heir", team="b", annotations=funded(60)))
    adapter.until(lambda: lab.nodes_of("heir"))
    assert not lab.nodes_of("victim")
