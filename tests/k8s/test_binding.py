"""Starting gangs on a real API server."""

import json
import logging
from datetime import UTC, datetime, timedelta

import pytest

from gpuplan.api.adapters.k8s.act import between_plans as upkeep
from gpuplan.api.adapters.k8s.client import server
from tests.k8s.builders import TRAINER, funded, gang, job, node, node_affinity, pod, workload
from tests.k8s.kubelet import path
from tests.k8s.lab import condition
from tests.service.servers import wait_until

pytestmark = pytest.mark.k8s


def records(lab):
    maps = lab.http.get("/api/v1/namespaces/gpuplan/configmaps").json()["items"]
    return [json.loads(text) for each in maps for text in each.get("data", {}).values()]


def test_gang_waits_for_its_last_pod_and_says_so(lab):
    *first, last = gang("g", 3)
    lab.create(*(node(f"n{i}") for i in range(3)), *first)
    adapter = lab.adapter()
    adapter.epoch()
    assert not lab.nodes_of("g")
    assert lab.reason("g") == "unplannable: only 2 of its 3 pods exist"
    lab.create(last)
    adapter.epoch()
    assert sorted(lab.nodes_of("g")) == ["n0", "n1", "n2"]


def test_reason_is_a_condition_and_one_event(lab):
    lab.create(node("n0"), pod("huge", gpus=8))
    adapter = lab.adapter()
    (wait,) = adapter.epoch().wait
    shown = condition(lab.pods()[0])
    assert (shown["status"], shown["reason"]) == ("False", "Unschedulable")
    assert shown["message"] == f"impossible: {wait.message}"
    adapter.writes.clear()
    adapter.epoch()
    assert not adapter.writes
    assert lab.events("huge") == [("FailedScheduling", shown["message"])]


def test_launcher_starts_with_its_gang_and_not_before(lab):
    labels = {"gpuplan/gang": "mpi", "gpuplan/gang-size": "3"}
    lab.create(node("n0"), node("cpu", gpus=0), pod("mpi-launcher", 0, labels=labels))
    lab.create(pod("mpi-w0", labels=labels), pod("mpi-w1", labels=labels))
    adapter = lab.adapter()
    adapter.epoch()
    assert not lab.nodes_of("mpi")
    lab.create(node("n1"))
    adapter.epoch()
    assert lab.nodes_of("mpi-launcher") == ["cpu"]
    assert sorted(lab.nodes_of("mpi-w")) == ["n0", "n1"]


def test_nobody_is_evicted_for_a_gang_whose_launcher_has_no_room(lab):
    lab.create(node("n0"), pod("spare"))
    adapter = lab.adapter()
    adapter.epoch()
    options = {"labels": {"gpuplan/gang": "mpi", "gpuplan/gang-size": "2"}, "annotations": funded(60)}
    lab.create(pod("mpi-launcher", 0, resources={"cpu": "500"}, **options), pod("mpi-w0", **options))
    adapter.epoch()
    assert lab.nodes_of("") == lab.nodes_of("spare") == ["n0"]
    assert lab.reason("mpi").startswith("impossible: ")
    assert "mpi-launcher" in lab.reason("mpi")


def test_pods_without_gpus_are_bound_without_a_plan(lab):
    lab.create(node("n0"), node("cpu", gpus=0, cpu="4"), *gang("g", 1))
    adapter = lab.adapter()
    adapter.epoch()
    lab.create(pod("g-launcher", 0, labels={"gpuplan/gang": "g"}, resources={"cpu": "3"}))
    lab.create(pod("notebook", 0, resources={"cpu": "30"}), pod("vast", 0, resources={"cpu": "65"}))
    adapter.epoch()
    assert [lab.nodes_of(name) for name in ("g-launcher", "notebook", "vast")] == [["cpu"], ["n0"], []]
    assert "no node that it may use has room" in lab.reason("vast")


def test_pod_created_just_after_the_last_bind_does_not_undo_the_start(lab):
    lab.create(node("n0"), node("n1"), *gang("g", 1))
    late = [pod("g-launcher", 0, labels={"gpuplan/gang": "g"}), pod("g-surplus", labels={"gpuplan/gang": "g"})]
    adapter = lab.adapter(start_wait=0.01)
    adapter.before = lambda _, address: address.endswith("g-0/binding") and lab.create(*late)
    adapter.epoch()
    adapter.epoch()
    assert sorted(lab.nodes_of("g-0") + lab.nodes_of("g-surplus")) == ["n0", "n1"]
    assert lab.nodes_of("g-launcher")


def test_failed_bind_evicts_the_pods_already_bound_and_backs_off(lab):
    lab.create(*(node(f"n{i}") for i in range(4)), job("g", 3))
    last = lab.wait_for("g", 3)[-1]
    lab.create(pod("other"))
    adapter = lab.adapter()
    adapter.before = lambda _, address: address == f"{path(last)}/binding" and lab.remove(last)
    adapter.epoch()
    assert not lab.nodes_of("g")
    assert len([each for each in adapter.writes if each[1].endswith("/eviction")]) == 2
    assert lab.nodes_of("other")
    (mark,) = (record["mark"] for record in records(lab) if record["job"] == "a/job/g")
    assert mark["reason"] == "launch_failed"
    assert datetime.fromisoformat(mark["not_before"]) > datetime.now(UTC)


def test_taints_selectors_affinity_and_devices_choose_the_node(lab):
    taint = {"key": "dedicated", "value": "vision", "effect": "NoSchedule"}
    lab.create(node("plain"), node("tainted", taints=[taint]), node("ssd", labels={"disk": "ssd"}))
    lab.create(node("east", labels={"zone": "east"}), node("rdma", resources={"rdma/hca": "1"}))
    lab.create(
        pod("p1", nodeSelector={"disk": "ssd"}),
        pod("p2", affinity=node_affinity("zone", "In", "east", "north")),
        pod("p3", resources={"rdma/hca": "1"}),
    )
    adapter = lab.adapter()
    adapter.epoch()
    lab.create(pod("p4"), pod("p5"))
    adapter.epoch()
    assert lab.nodes_of("p") == ["ssd", "east", "rdma", "plain"]
    lab.create(pod("tolerant", tolerations=[{"key": "dedicated", "operator": "Exists"}]))
    adapter.epoch()
    assert lab.nodes_of("tolerant") == ["tainted"]


def test_two_jobs_never_share_one_device(lab):
    lab.create(node("n0", resources={"rdma/hca": "1"}), *(pod(n, 1, resources={"rdma/hca": "1"}) for n in ("p", "q")))
    adapter = lab.adapter()
    adapter.epoch()
    adapter.epoch()
    assert lab.nodes_of("") == ["n0"]


def test_bound_volume_pins_its_pod_and_an_unbound_one_waits(lab):
    storage = {"accessModes": ["ReadWriteOnce"], "storageClassName": ""}
    terms = node_affinity("kubernetes.io/hostname", "In", "n2")["nodeAffinity"]
    volume = {"capacity": {"storage": "1Gi"}, "local": {"path": "/data"}}
    volume["nodeAffinity"] = {"required": terms["requiredDuringSchedulingIgnoredDuringExecution"]}
    claim = storage | {"resources": {"requests": {"storage": "1Gi"}}}
    lab.create(*(node(f"n{i}") for i in range(4)), workload("v1", "PersistentVolume", "disk", storage | volume))
    lab.create(workload("v1", "PersistentVolumeClaim", "bound", claim | {"volumeName": "disk"}))
    lab.create(workload("v1", "PersistentVolumeClaim", "unbound", claim))
    lab.patch("/api/v1/namespaces/a/persistentvolumeclaims/bound/status", {"status": {"phase": "Bound"}})
    for name in ("bound", "unbound"):
        lab.create(pod(name, volumes=[{"name": "data", "persistentVolumeClaim": {"claimName": name}}]))
    lab.adapter().epoch()
    assert lab.nodes_of("") == lab.nodes_of("bound") == ["n2"]
    assert "claim 'unbound' is not bound" in lab.reason("unbound")


def test_odd_demands_wait_and_never_stop_the_loop(lab):
    lab.create(
        node("n0"),
        pod("mig", 0, resources={"nvidia.com/mig-1g.5gb": "1"}),
        pod("dra", resourceClaims=[{"name": "imex", "resourceClaimName": "imex"}]),
        pod("typo", annotations={"gpuplan/min-runtime": "soon\x1b[2J"}),
        pod("vast", resources={"cpu": "1e999"}),
        pod("named", annotations={"gpuplan/gang": "\x00<b>/../" * 500, "gpuplan/gang-size": "2"}),
        pod("z-good"),
    )
    lab.adapter().epoch()
    assert lab.nodes_of("") == lab.nodes_of("z-good") == ["n0"]
    said = {"mig": "mig-1g.5gb", "dra": "--gates", "typo": "gpuplan/min-runtime", "vast": "impossible"}
    for name, words in (said | {"named": "only 1 of its 2"}).items():
        assert words in lab.reason(name)
        assert lab.reason(name).isprintable()


def test_gated_gang_is_left_alone(lab):
    free, _ = gang("g", 2)
    _, gated = lab.create(free, gang("g", 2, schedulingGates=[{"name": "example.com/approval"}])[1])
    lab.create(node("n0"), node("n1"))
    adapter = lab.adapter()
    adapter.epoch()
    assert not adapter.writes
    lab.patch(path(gated), {"spec": {"schedulingGates": None}})
    adapter.epoch()
    assert len(lab.nodes_of("g")) == 2


def test_pod_that_the_kubelet_rejects_is_replaced_in_its_gang(lab):
    good, _ = gang("g", 2, owner=TRAINER)
    lab.create(node("n0"), node("n1"), good, gang("g", 2, owner=TRAINER, annotations={"lab/rejected": "yes"})[1])
    adapter = lab.adapter()
    adapter.epoch()
    lab.wait_for("g-1", 1, "Failed")
    adapter.epoch()
    lab.create(pod("g-2", labels=good["metadata"]["labels"], owner=TRAINER))
    adapter.epoch()
    assert sorted(lab.nodes_of("g-0") + lab.nodes_of("g-2")) == ["n0", "n1"]


def test_pod_without_an_image_gives_up_its_gpus_and_its_replacement_backs_off(lab, monkeypatch):
    owner = workload("example.com/v1", "Notebook", "book", {})
    lab.create(node("n0"), pod("first", owner=owner, annotations={"lab/unpulled": "yes"}))
    adapter = lab.adapter()
    adapter.epoch()
    wait_until(lambda: lab.pods()[0]["status"].get("containerStatuses"))
    adapter.epoch()
    assert lab.nodes_of("first")
    monkeypatch.setattr(upkeep, "PULL_PATIENCE", timedelta())
    adapter.epoch()
    lab.wait_for("first", 0)
    lab.create(pod("second", owner=owner))
    adapter.epoch()
    assert not lab.nodes_of("second")
    assert "ImagePullBackOff" in lab.reason("second")


def test_name_used_again_starts_afresh_and_old_records_go(lab, monkeypatch):
    adapter = lab.adapter()
    lab.create(node("n0"))
    for _ in range(2):
        (created,) = lab.create(pod("train"))
        adapter.epoch()
        assert adapter.scheduler.read().by_id["a/pod/train"].run
        assert adapter.scheduler.read().by_id["a/pod/train"].restarts == 0
        lab.remove(created)
    monkeypatch.setattr(upkeep, "KEEP_RECORDS", timedelta())
    lab.create(pod("live"))
    adapter.epoch()
    adapter.epoch()
    assert [record["job"] for record in records(lab)] == ["a/pod/live"]


def test_pod_groups_and_training_jobs_size_their_gangs(lab):
    lab.create(*(node(f"n{i}", 8) for i in range(2)))
    lab.create(pod("volcano-0", 1, annotations={"scheduling.k8s.io/group-name": "volcano"}))
    adapter = lab.adapter()
    adapter.epoch()
    assert "PodGroup 'volcano' (scheduling.volcano.sh) is not found" in lab.reason("volcano")

    roles = {"pytorchReplicaSpecs": {"Master": {"replicas": 1}, "Worker": {"replicas": 1}}}
    kinds = {
        "volcano": ("scheduling.volcano.sh", "v1beta1", "PodGroup", {"minMember": 2}),
        "kai": ("scheduling.run.ai", "v2alpha2", "PodGroup", {"minMember": 2}),
        "torch": ("kubeflow.org", "v1", "PyTorchJob", roles),
    }
    for group, version, kind, _ in kinds.values():
        lab.define(group, version, kind)
    *_, torch = lab.create(*(workload(f"{g}/{v}", kind, name, spec) for name, (g, v, kind, spec) in kinds.items()))
    marks = {
        "volcano": {"annotations": {"scheduling.k8s.io/group-name": "volcano"}},
        "kai": {"annotations": {"pod-group-name": "kai"}},
        "torch": {"labels": {"training.kubeflow.org/job-name": "torch"}, "owner": torch},
    }
    lab.create(*(pod(f"{name}-0", 1, **marks[name]) for name in ("kai", "torch")))
    adapter.epoch()
    assert lab.reason("") == "unplannable: only 1 of its 2 pods exist"
    lab.create(*(pod(f"{name}-1", 1, **options) for name, options in marks.items()))
    assert {start.job for start in adapter.epoch().start} == {"a/gang/volcano", "a/gang/kai", "a/gang/torch"}
    assert len(lab.nodes_of("")) == 6


def test_lists_are_read_page_by_page(lab, monkeypatch, caplog):
    monkeypatch.setattr(server, "PAGE", 2)
    lab.create(*(node(f"n{i}") for i in range(5)), *gang("g", 5))
    with caplog.at_level(logging.INFO, "httpx"):
        seen = lab.adapter().scheduler.read()
    assert (len(seen.nodes), seen.jobs[0].instances) == (5, 5)
    assert sum("continue=" in line for line in caplog.messages) == 4
