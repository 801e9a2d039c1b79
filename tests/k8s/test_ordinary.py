"""Ordinary workloads, with the real controllers and kube-scheduler. An ungated one must end the same way."""

import time
from datetime import UTC, datetime, timedelta

import pytest

from gpuplan.api.adapters.k8s.act import between_plans
from gpuplan.api.adapters.k8s.objects.scope import Scope
from gpuplan.models.schema import Budget
from tests.k8s import ordinary
from tests.k8s.builders import changed, funded, job_set, node, workload
from tests.k8s.kubelet import path
from tests.k8s.ordinary import disruption_budget, is_rolled_out, job, pod, replicated
from tests.service.servers import wait_until

pytestmark = pytest.mark.k8s
both_ways = pytest.mark.parametrize("team", ["ungated", "a"])


@pytest.fixture
def lab(gating, lab):
    gating()
    lab.scope, lab.hurried = Scope(gates=True, namespaces=frozenset("ab")), False
    return lab


@pytest.fixture
def planned(lab):
    """The adapter runs by itself."""
    with lab.adapter(start_wait=10).running():
        yield lab


def nodes(count):
    return [node(f"n{i}") for i in range(count)]


def running(lab, prefix, count):
    """The uids of its running pods, once there are so many."""

    def uids():
        staying = (each for each in lab.pods(prefix) if "deletionTimestamp" not in each["metadata"])
        found = {each["metadata"]["uid"] for each in staying if each["status"]["phase"] == "Running"}
        return len(found) == count and found

    return wait_until(uids, 60)


def finish(lab, item):
    """Lets its pods succeed, and returns how the Job ended and the failures that it counted."""
    meta = item["metadata"]

    def ended():
        for each in lab.pods(meta["name"]):
            if "lab/seconds" not in each["metadata"].get("annotations", {}):
                lab.patch(path(each), {"metadata": {"annotations": {"lab/seconds": "0"}}})
        return lab.job_ended(meta["name"], meta["namespace"])

    return wait_until(ended, 60), lab.get(item)["status"].get("failed", 0)


def harm(lab, prefix):
    return [event for event in lab.events(prefix) if event[0] in ("Preempted", "LaunchFailed")]


@pytest.mark.parametrize(("team", "marks"), [("ungated", {}), ("a", {}), ("a", {"gpuplan/gang": "train"})])
def test_failed_pod_is_retried_and_the_others_run_on(planned, team, marks):
    *_, train = planned.create(*nodes(2), job("train", 8, team, gpus=1, annotations=marks | funded(600)))
    before, lost = running(planned, "train", 8), planned.pods("train")[3]
    planned.patch(f"{path(lost)}/status", {"status": {"phase": "Failed"}})
    assert before - running(planned, "train", 8) == {lost["metadata"]["uid"]}
    assert finish(planned, train) == ("Complete", 1)


def test_job_that_is_short_of_a_pod_does_not_void_the_date_of_another(lab):
    lab.create(*nodes(2), job("train", 2, "a", annotations=funded(4)))
    adapter = lab.adapter(budgets=(Budget(id="a", share=1), Budget(id="b", share=9)))
    adapter.until(lambda: len(lab.nodes_of("train")) == 2)
    lab.create(*ordinary.gang("heir", 2, team="b", annotations=funded(60)))
    (wait,) = adapter.epoch().wait
    time.sleep(max((wait.reservation.start_by - datetime.now(UTC)).total_seconds(), 0))
    lab.patch(f"{path(lab.pods('train')[0])}/status", {"status": {"phase": "Failed"}})
    plans = [adapter.epoch() for _ in range(3)]
    assert ([plan.warnings for plan in plans], len(lab.nodes_of("heir"))) == ([[], [], []], 2)


@both_ways
def test_job_that_is_scaled_up_keeps_its_pods(planned, team):
    *_, train = planned.create(*nodes(3), job("train", 2, team))
    before = running(planned, "train", 2)
    planned.change(train, spec={"parallelism": 3, "completions": 3})
    assert before < running(planned, "train", 3)
    assert finish(planned, train) == ("Complete", 0)


@pytest.mark.parametrize("spec", [{}, {"completions": 9}], ids=["suspended", "one pod evicted"])
def test_preemption_is_no_failure_of_a_job(planned, spec):
    train = job("train", 8, "a", {"backoffLimit": 0} | spec, gpus=1)
    planned.create(*nodes(2), train)
    before = running(planned, "train", 8)
    planned.create(pod("heir", 1, "b", annotations=funded(60) | {"lab/seconds": "1"}))
    planned.wait_for("heir", 1, "Succeeded")
    assert len(before - running(planned, "train", 8)) == (1 if spec else 8)
    now = planned.get(train)
    assert (now["spec"]["suspend"], now["status"].get("failed", 0), planned.job_ended("train")) == (False, 0, None)
    assert not any(key.startswith("gpuplan/") for key in now["metadata"].get("labels", {}))


def test_job_that_a_dead_adapter_had_suspended_is_resumed(lab):
    *_, train = lab.create(*nodes(1), job("train", 1, "a"))
    doomed = lab.adapter()
    doomed.until(lambda: lab.nodes_of("train"))
    lab.create(pod("heir", team="b", annotations=funded(60) | {"lab/seconds": "0"}))
    doomed.die_before("/a/events")
    assert lab.get(train)["spec"]["suspend"]
    lab.wait_for("train", 0)
    lab.adapter().until(lambda: lab.nodes_of("train"))
    assert finish(lab, train) == ("Complete", 0)


def test_job_set_is_suspended_at_its_top(lab):
    lab.define("jobset.x-k8s.io", "v1alpha2", "JobSet")
    top, inner = job_set("js", ("workers", 1, job("", 2, "a")))
    (top,) = lab.create(top)
    lab.create(*nodes(2), changed(inner, "metadata", ownerReferences=pod("", owner=top)["metadata"]["ownerReferences"]))
    adapter = lab.adapter(stop_wait=0.01)
    adapter.until(lambda: len(lab.nodes_of("js")) == 2)
    lab.create(pod("heir", team="b", annotations=funded(60)))
    adapter.epoch()
    assert (lab.get(top)["spec"]["suspend"], len(lab.nodes_of("js"))) == (True, 2)
    # As its controller would.
    lab.change(inner, spec={"suspend": True})
    adapter.until(lambda: lab.nodes_of("heir") and not lab.get(top)["spec"]["suspend"])
    assert not lab.get(inner)["status"].get("failed")


def test_elastic_job_gives_up_only_the_pods_that_are_needed(planned):
    marks = {"kai.scheduler/batch-min-member": "3"}
    *_, train = planned.create(*nodes(2), job("train", 8, "a", {"backoffLimit": 0}, gpus=1, annotations=marks))
    before = running(planned, "train", 8)
    planned.create(pod("heir", 2, "b", annotations=funded(60)))
    running(planned, "heir", 1)
    assert running(planned, "train", 6) < before
    assert finish(planned, train) == ("Complete", 0)


def test_elastic_job_grows_each_time_that_its_owner_scales_it(planned):
    *_, train = planned.create(
        *nodes(2), job("train", 3, "a", gpus=1, annotations={"kai.scheduler/batch-min-member": "3"})
    )
    before = running(planned, "train", 3)
    for size in (4, 6, 7):
        planned.change(train, spec={"parallelism": size, "completions": size})
        assert before < running(planned, "train", size)


@both_ways
@pytest.mark.parametrize("kind", ["Pod", "Job"])
def test_pod_waits_for_its_slow_volume(planned, team, kind):
    name = f"slow-{kind.lower()}"
    planned.http.post("/apis/storage.k8s.io/v1/storageclasses", json=ordinary.SLOW_DISKS)
    item = (
        pod(name, team=team, **ordinary.mounting(name))
        if kind == "Pod"
        else job(name, 1, team, **ordinary.mounting(name))
    )
    claim, *_ = planned.create(ordinary.disk(name, team), *nodes(1), item)
    wait_until(lambda: ordinary.is_wanted(planned.get(claim)), 60)
    (waiting,) = planned.pods(name)
    # Well past `start_wait`.
    time.sleep(13 * (team == "a"))
    ordinary.provision(planned, claim)
    assert running(planned, name, 1) == {waiting["metadata"]["uid"]}


def test_patience_with_an_image_counts_from_the_fault(lab, monkeypatch):
    monkeypatch.setattr(between_plans, "PULL_PATIENCE", timedelta(seconds=2))
    lab.create(*nodes(1), job("late", 1, "a", gpus=1), pod("bare", 1, annotations={"lab/unpulled": "yes"}))
    adapter = lab.adapter()
    adapter.until(lambda: len(lab.nodes_of("")) == 2)
    (first,) = lab.wait_for("late", 1, "Running")
    time.sleep(3)
    lab.patch(path(first), {"metadata": {"annotations": {"lab/unpulled": "yes"}}})
    lab.patch(f"{path(first)}/status", {"status": {"phase": "Pending"}})
    wait_until(lambda: lab.get(first | {"apiVersion": "v1", "kind": "Pod"})["status"].get("containerStatuses"))
    began = time.monotonic()
    adapter.until(lambda: harm(lab, "late"))
    assert time.monotonic() - began >= 2
    assert lab.nodes_of("bare")


@both_ways
def test_drain_takes_one_replica_of_a_gang_at_a_time(planned, team):
    serving = replicated("Deployment", "chat", 4, team, labels={"gpuplan/gang-size": "4"})
    planned.create(*nodes(5), serving, budget := disruption_budget("chat", team))
    before = running(planned, "chat", 4)
    wait_until(lambda: planned.get(budget)["status"]["disruptionsAllowed"])
    planned.plane.kubectl("drain", planned.nodes_of("chat")[0])
    assert len(running(planned, "chat", 4) & before) == 3
    assert not harm(planned, "chat")


@both_ways
@pytest.mark.parametrize("kind", ["Deployment", "StatefulSet"])
@pytest.mark.parametrize("size", ["2", "4"])
def test_gang_of_replicas_starts_and_is_rolled_out(planned, team, kind, size):
    serving = replicated(kind, "chat", 4, team, labels={"gpuplan/gang-size": size}, annotations=funded(600))
    planned.create(*nodes(5), serving)
    wait_until(lambda: is_rolled_out(planned.get(serving)), 60)
    before = running(planned, "chat", 4)
    planned.change(serving, spec={"template": {"metadata": {"labels": {"version": "2"}}}})
    wait_until(lambda: is_rolled_out(planned.get(serving)), 60)
    assert before.isdisjoint(running(planned, "chat", 4))
    assert not harm(planned, "chat")


def test_lone_replica_that_is_updated_at_once_has_not_failed_to_launch(planned):
    *_, serving = planned.create(*nodes(1), replicated("StatefulSet", "db", 1, "a"))
    running(planned, "db", 1)
    planned.change(serving, spec={"template": {"metadata": {"labels": {"version": "2"}}}})
    wait_until(lambda: is_rolled_out(planned.get(serving)), 60)
    assert not [event for event in planned.events("db") if "launch_failed" in event[1]]


def test_bare_pod_is_warned_minutes_ahead(lab):
    lab.create(*nodes(1), pod("notebook"))
    adapter = lab.adapter()
    adapter.epoch()
    lab.create(pod("heir", team="b", annotations=funded(60)))
    plan = adapter.epoch()
    (notebook,) = lab.pods("notebook")
    assert plan.preempt[0].stop_at - plan.now == timedelta(minutes=5)
    assert "gpuplan/stop-at" in notebook["metadata"]["annotations"]
    assert lab.nodes_of("notebook")


def test_ray_head_outlives_a_preemption(lab):
    lab.define("ray.io", "v1", "RayCluster")
    groups = [{"groupName": "gpu", "replicas": 2}]
    (cluster,) = lab.create(workload("ray.io/v1", "RayCluster", "ray", {"workerGroupSpecs": groups}))

    def member(name, gpus, kind):
        return pod(
            name, gpus, labels={"ray.io/cluster": "ray", "ray.io/node-type": kind, "ray.io/group": "gpu"}, owner=cluster
        )

    lab.create(*nodes(2), member("ray-head", 0, "head"), member("ray-w0", 4, "worker"), member("ray-w1", 4, "worker"))
    adapter = lab.adapter()
    adapter.until(lambda: len(lab.nodes_of("ray")) == 3)
    lab.create(*ordinary.gang("heir", 2, team="b", annotations=funded(60)))
    adapter.until(lambda: len(lab.nodes_of("heir")) == 2)
    assert [each["metadata"]["name"] for each in lab.pods("ray")] == ["ray-head"]
    assert lab.nodes_of("ray-head")


def test_cpu_pod_of_a_low_priority_gives_way(planned):
    low = {"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "metadata": {"name": "low"}, "value": -10}
    planned.http.post("/apis/scheduling.k8s.io/v1/priorityclasses", json=low)
    planned.create(*nodes(1), job("filler", 1, "ungated", gpus=0, resources={"cpu": "60"}, priorityClassName="low"))
    running(planned, "filler", 1)
    planned.create(pod("train", resources={"cpu": "30"}, annotations=funded(60)))
    running(planned, "train", 1)
    assert not planned.nodes_of("filler")
