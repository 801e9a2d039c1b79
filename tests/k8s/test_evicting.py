"""Stopping gangs on a real API server, with its own disruption controller."""

from datetime import UTC, datetime, timedelta

import pytest

from tests.k8s.builders import TRAINER, funded, gang, node, pod, workload
from tests.k8s.kubelet import path
from tests.k8s.lab import condition
from tests.service.servers import wait_until

pytestmark = pytest.mark.k8s


def guard(lab, name, least, key="gpuplan/gang"):
    """A disruption budget over a running gang."""
    spec = {"minAvailable": least, "selector": {"matchLabels": {key: name}}}
    lab.create(workload("policy/v1", "PodDisruptionBudget", name, spec))
    address = f"/apis/policy/v1/namespaces/a/poddisruptionbudgets/{name}"
    wait_until(lambda: lab.http.get(address).json()["status"]["currentHealthy"] == len(lab.pods(name)))


def evictions(adapter):
    return [address for _, address, dry_run in adapter.writes if address.endswith("/eviction") and not dry_run]


def test_disruption_budget_spares_the_gang_and_the_plan_goes_round_it(lab):
    lab.create(node("n0"), node("n1"), *gang("guarded", 1))
    adapter = lab.adapter()
    adapter.epoch()
    lab.create(pod("plain", annotations={"gpuplan/resumable": "true"}))
    adapter.epoch()
    guard(lab, "guarded", 1)
    lab.create(*gang("both", 2, team="b", annotations=funded(60)))
    adapter.epoch()
    assert len(lab.nodes_of("guarded") + lab.nodes_of("plain")) == 2
    assert not evictions(adapter)

    for each in lab.pods("both"):
        lab.remove(each)
    lab.create(pod("one", team="b", annotations=funded(60)))
    assert [victim.job for victim in adapter.epoch().preempt] == ["a/pod/plain"]
    assert lab.nodes_of("one")
    assert lab.nodes_of("guarded")


def test_gang_is_stopped_only_if_its_disruption_budget_lets_all_of_it_go(lab):
    lab.create(node("n0"), node("n1"), *gang("victim", 2, annotations={"lab/lingers": "yes"}))
    adapter = lab.adapter(stop_wait=0.01)
    adapter.epoch()
    guard(lab, "victim", 1)
    lab.create(pod("heir", team="b", annotations=funded(60)))
    assert not adapter.epoch().preempt
    lab.http.delete("/apis/policy/v1/namespaces/a/poddisruptionbudgets/victim")
    adapter.epoch()
    assert len(evictions(adapter)) == 2
    for each in lab.pods("victim"):
        assert each["metadata"]["deletionTimestamp"]
        assert condition(each, "DisruptionTarget")["status"] == "True"

    assert not adapter.epoch().preempt
    assert not lab.nodes_of("heir")
    assert lab.reason("heir").startswith("starting: ")
    for each in lab.pods("victim"):
        lab.remove(each)
    adapter.epoch()
    assert lab.nodes_of("heir")


def test_unmanaged_work_keeps_its_gpus_cpus_and_memory(lab):
    others = {"schedulerName": "default-scheduler"}
    lab.create(*(node(name) for name in ("gpus", "cpus", "memory", "free", "dead")))
    lab.create(
        pod("other-0", 1, nodeName="gpus", **others),
        pod("other-1", 0, nodeName="cpus", resources={"cpu": "60"}, **others),
        pod("other-2", 0, nodeName="memory", resources={"memory": "500Gi"}, **others),
        pod("other-3", nodeName="dead", **others),
        pod("unbound", **others),
    )
    lab.patch("/api/v1/nodes/dead/status", {"status": {"conditions": [{"type": "Ready", "status": "Unknown"}]}})
    lab.patch("/api/v1/nodes/gpus", {"metadata": {"labels": {"gpuplan/drain": "true"}}})
    lab.wait_for("other", 4, "Running")
    before = lab.pods("other") + lab.pods("unbound")
    lab.create(*(pod(f"mine-{i}", resources={"cpu": "8", "memory": "64Gi"}, annotations=funded(60)) for i in range(4)))
    adapter = lab.adapter()
    adapter.epoch()
    lab.patch("/api/v1/nodes/gpus", {"metadata": {"labels": {"gpuplan/drain": None}}})
    adapter.epoch()
    assert lab.nodes_of("mine") == ["free"]
    assert lab.pods("other") + lab.pods("unbound") == before


def test_finished_rank_leaves_the_gang_running_and_a_failed_one_ends_it(lab):
    lab.create(*(node(f"n{i}") for i in range(3)), *gang("g", 3, annotations=funded(600)))
    adapter = lab.adapter()
    adapter.epoch()
    first, second, _ = lab.wait_for("g", 3, "Running")
    started_at = adapter.scheduler.read().jobs[0].run.started_at
    lab.patch(f"{path(first)}/status", {"status": {"phase": "Succeeded"}})
    assert not adapter.epoch().preempt
    (running,) = adapter.scheduler.read().jobs
    assert (running.instances, running.run.started_at) == (2, started_at)

    lab.patch(f"{path(second)}/status", {"status": {"phase": "Failed"}})
    assert [victim.reason for victim in adapter.epoch().preempt] == ["broken_gang"]
    assert not lab.nodes_of("g")


def test_gang_survives_a_blink_of_its_node_and_leaves_a_dead_one(lab):
    lab.create(node("n0"), node("n1"), *gang("g", 2, annotations=funded(600)))
    adapter = lab.adapter()
    adapter.epoch()
    for minutes, left in ((1, 2), (6, 0)):
        since = (datetime.now(UTC) - timedelta(minutes=minutes)).isoformat()
        ready = {"type": "Ready", "status": "Unknown", "lastTransitionTime": since}
        lab.patch("/api/v1/nodes/n0/status", {"status": {"conditions": [ready]}})
        adapter.epoch()
        assert len(lab.nodes_of("g")) == left


def test_owner_cannot_write_itself_a_budget_or_a_protection(lab):
    lab.create(node("n0"), pod("sly", labels={"gpuplan/budget": "b", "kai.scheduler/queue": "b"}))
    adapter = lab.adapter()
    adapter.epoch()
    assert adapter.scheduler.read().jobs[0].budget == "a"
    edits = {"gpuplan/min-runtime": "8h", "gpuplan/segment": "rubbish", "gpuplan/start": "2200-01-01T00:00:00Z"}
    lab.patch("/api/v1/namespaces/a/pods/sly", {"metadata": {"annotations": edits}})
    lab.create(pod("heir", team="b", annotations=funded(60)))
    adapter.epoch()
    assert lab.nodes_of("") == lab.nodes_of("heir") == ["n0"]


def test_migratable_job_moves_off_a_draining_node(lab):
    options = {"annotations": {"gpuplan/migratable": "true"}, "owner": TRAINER}
    lab.create(node("n0"), *gang("mover", 1, **options))
    adapter = lab.adapter(stop_wait=0.01)
    adapter.epoch()
    lab.create(node("n1"))
    lab.patch("/api/v1/nodes/n0", {"metadata": {"labels": {"gpuplan/drain": "true"}}})
    assert [move.nodes for move in adapter.epoch().migrate] == [["n1"]]
    lab.wait_for("mover", 0)
    lab.create(*gang("mover", 1, **options))
    assert not adapter.epoch().start
    assert lab.nodes_of("mover") == ["n1"]


def test_nobody_is_evicted_when_one_budget_has_room_for_only_one_of_the_victims(lab):
    lab.create(node("n0"), node("n1"), *(pod(f"served-{i}", labels={"app": "served"}) for i in range(2)))
    adapter = lab.adapter()
    adapter.epoch()
    guard(lab, "served", 1, key="app")
    lab.create(*gang("both", 2, team="b", annotations=funded(60)))
    assert len(adapter.epoch().preempt) == 2
    adapter.epoch()
    assert len(lab.nodes_of("served")) == 2
    assert not evictions(adapter)


def test_warning_is_taken_back_when_the_stop_is_called_off(lab):
    lab.create(node("n0"), pod("notebook", annotations={"gpuplan/notice": "1s"}))
    adapter = lab.adapter()
    adapter.epoch()
    (heir,) = lab.create(pod("heir", team="b", annotations=funded(60)))
    adapter.epoch()
    assert "gpuplan/stop-at" in lab.pods("notebook")[0]["metadata"]["annotations"]
    lab.remove(heir)
    adapter.until(lambda: "gpuplan/stop-at" not in lab.pods("notebook")[0]["metadata"]["annotations"])
    assert lab.nodes_of("notebook")
