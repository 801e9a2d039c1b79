"""What tenants cannot get by what they write, and what installing and removing gpuplan leaves running."""

import json

import pytest

from gpuplan.api.adapters.k8s.act import gating as gate_watch
from gpuplan.api.adapters.k8s.objects.scope import Scope
from tests.k8s.builders import GATE, funded, node, workload
from tests.k8s.installing import gates_given, manifests, template_of
from tests.k8s.kubelet import path
from tests.k8s.ordinary import disruption_budget, job, pod
from tests.k8s.saved import command
from tests.service.servers import wait_until

pytestmark = pytest.mark.k8s
MERGE = {"Content-Type": "application/merge-patch+json"}


@pytest.fixture
def lab(gating, lab):
    gating()
    lab.scope = Scope(min_runtime=1, gates=True, namespaces=frozenset("ab"))
    return lab


@pytest.fixture
def tenant(lab):
    """Has the role `edit` in the namespace a."""
    lab.plane.call("create", "serviceaccount", "tenant", "-n", "a")
    lab.plane.call("create", "rolebinding", "tenant", "-n", "a", "--clusterrole=edit", "--serviceaccount=a:tenant")
    with lab.plane.client(lab.plane.kubectl("create", "token", "tenant", "-n", "a").strip()) as http:
        wait_until(lambda: http.get("/api/v1/namespaces/a/pods").is_success)
        yield http


def test_edits_of_a_running_pod_neither_protect_it_nor_make_it_free(lab, tenant):
    _, sly = lab.create(node("n0"), pod("sly"))
    adapter = lab.adapter()
    adapter.until(lambda: adapter.scheduler.read().mark("a/pod/sly").phase == "running")

    def edit(**metadata):
        return tenant.patch(path(sly), json={"metadata": metadata}, headers=MERGE).is_success

    for mark in ("released-at", "start", "job"):
        assert not edit(annotations={f"gpuplan/{mark}": "2030-01-01T00:00:00Z"})
    assert not edit(labels={"gpuplan/released": None})
    for wish in ("0", "8h"):
        assert edit(annotations={"gpuplan/min-runtime": wish})
        assert adapter.epoch().charged == ["a/pod/sly"]
    lab.create(pod("heir", team="b", annotations=funded(60)))
    adapter.until(lambda: lab.nodes_of("heir"))


def test_no_owner_and_no_node_name_gets_past_the_queue(lab, tenant):
    lab.create(node("n0"), node("n1"))
    for item in (pod("daemon", 1, owner=workload("apps/v1", "DaemonSet", "d", {})), pod("placed", 1, nodeName="n1")):
        assert tenant.post("/api/v1/namespaces/a/pods", json=item).json()["spec"]["schedulingGates"] == [GATE]
    assert sorted(lab.adapter().epoch().charged) == ["a/pod/daemon", "a/pod/placed"]
    assert lab.nodes_of("placed") == ["n1"]


def test_spare_work_that_a_disruption_budget_pins_is_charged(lab):
    lab.create(node("n0"), job("pinned", 1, "a", annotations=funded(0)))
    adapter = lab.adapter()
    adapter.until(lambda: lab.nodes_of("pinned"))
    assert not adapter.epoch().charged
    lab.create(disruption_budget("pinned", "a", most=0))
    lab.wait_for("pinned", 1, "Running")
    assert adapter.epoch().charged == ["a/job/pinned"]


def test_protection_ends_with_the_disruption_budget(lab):
    lab.create(node("n0"), pod("own", labels={"app": "own"}, schedulerName="other"), disruption_budget("own", "a", 0))
    binding = {"metadata": {"name": "own"}, "target": {"kind": "Node", "name": "n0"}}
    lab.http.post("/api/v1/namespaces/a/pods/own/binding", json=binding).raise_for_status()
    lab.wait_for("own", 1, "Running")
    lab.create(pod("heir", team="b", annotations=funded(60)))
    adapter = lab.adapter()
    assert adapter.epoch().charged == adapter.epoch().charged == ["a/pod/own"]
    lab.http.delete("/apis/policy/v1/namespaces/a/poddisruptionbudgets/own")
    adapter.until(lambda: lab.nodes_of("heir"))


def test_pods_that_ran_before_the_install_or_through_going_back_are_adopted(lab, gating):
    lab.create(node("n0"), node("n1"), job("through", 1, "a"))
    first = lab.adapter()
    first.until(lambda: lab.nodes_of("through"))
    first.close()
    command("lift-gates", "--kubeconfig", lab.account)
    wait_until(lambda: gates_given(lab.http, pod("probe")) == [])
    lab.create(job("before", 1, "a"))
    lab.wait_for("", 2, "Running")
    gating()
    adapter = lab.adapter()
    assert sorted(adapter.epoch().charged) == ["a/job/before", "a/job/through"]
    lab.create(job("heir", 2, "b", annotations=funded(60)))
    adapter.until(lambda: len(lab.nodes_of("heir")) == 2)
    assert (lab.job_ended("before"), lab.job_ended("through")) == (None, None)


def test_deleting_the_manifests_strands_no_pod(lab, monkeypatch):
    monkeypatch.setattr(gate_watch, "CHECK_SECONDS", 0)
    lab.create(node("n0"), pod("waits"))
    delete = "delete", "--ignore-not-found", "--wait=false", "-f", "-"
    text = manifests("--apply", "--gate=a,b")
    first = lab.plane.call(*delete, "--dry-run=server", text=text)
    assert "gpuplan must first lift its gates" in first.stderr
    refused = {line.split('"STDIN": ')[1].split()[0].partition(".")[0] for line in first.stderr.splitlines()}
    assert {"namespaces", "serviceaccounts", "clusterroles", "clusterrolebindings", "deployments"} <= refused
    lab.plane.kubectl("delete", "mutatingwebhookconfiguration", "gpuplan-gate")
    assert not lab.adapter().epoch().start
    lab.wait_for("waits", 1, "Running")


def test_pods_start_while_the_webhook_is_down_and_are_charged(lab):
    def call_port(port):
        change = [{"op": "replace", "path": "/webhooks/0/clientConfig/service/port", "value": port}]
        lab.plane.kubectl(
            "patch", "mutatingwebhookconfiguration", "gpuplan-gate", "--type=json", "-p", json.dumps(change)
        )

    call_port(8444)
    try:
        wait_until(lambda: gates_given(lab.http, pod("probe")) == [])
        lab.create(node("n0"), pod("lucky"))
        lab.wait_for("lucky", 1, "Running")
        assert lab.adapter().epoch().charged == ["a/pod/lucky"]
    finally:
        call_port(8443)


@pytest.mark.parametrize("name", ["gpuplan", "gpuplan-gate"])
def test_own_pods_outrank_jobs_lie_apart_and_are_drained_one_at_a_time(lab, name):
    template = template_of(lab.http, name)
    item = template | {"metadata": template["metadata"] | {"name": name}}
    spec = lab.http.post("/api/v1/namespaces/default/pods?dryRun=All", json=item).json()["spec"]
    (apart,) = spec["affinity"]["podAntiAffinity"]["preferredDuringSchedulingIgnoredDuringExecution"]
    budget = json.loads(lab.plane.kubectl("get", "pdb", name, "-n", "gpuplan", "-o=json"))["spec"]
    own = {"matchLabels": template["metadata"]["labels"]}
    assert (spec["priority"], budget["maxUnavailable"]) == (10**9, 1)
    assert apart["podAffinityTerm"]["labelSelector"] == budget["selector"] == own
