"""Gates, on a real API server with the real kube-scheduler, the shipped webhook and the manifests' rights."""

import re
from datetime import UTC, datetime
from pathlib import Path

import pytest

from gpuplan.api.adapters.config import read_config
from gpuplan.api.adapters.k8s.act import actions
from gpuplan.api.adapters.k8s.objects.scope import Scope
from tests.k8s import builders
from tests.k8s.builders import (
    CHANNELS,
    GATE,
    changed,
    claim_template,
    claims,
    device_classes,
    funded,
    job_set,
    node,
    node_affinity,
    racks,
    request,
    tray,
    workload,
)
from tests.k8s.installing import gates_given
from tests.k8s.kubelet import path
from tests.k8s.lab import condition
from tests.k8s.ordinary import DEFAULT, gang, pod
from tests.k8s.saved import command
from tests.service.servers import wait_until

pytestmark = pytest.mark.k8s


def job(*arguments, **options):
    return builders.job(*arguments, **DEFAULT | options)


@pytest.fixture
def lab(gating, lab):
    gating()
    lab.scope = Scope(gates=True)
    return lab


def gated(lab, prefix=""):
    return sorted(each["metadata"]["name"] for each in lab.pods(prefix) if each["spec"].get("schedulingGates"))


def check_who_is_gated(http):
    other = {"name": "example.com/quota"}
    daemon = workload("apps/v1", "DaemonSet", "d", {})
    assert gates_given(http, pod("p", schedulingGates=[other])) == [other, GATE]
    assert gates_given(http, pod("p", schedulingGates=[GATE])) == [GATE]
    for wanted in (
        pod("p", 0, resources={"nvidia.com/mig-1g.5gb": "1"}),
        pod("p", **claims("gpus")),
        pod("leader", 0, labels={"jobset.sigs.k8s.io/jobset-name": "js"}),
        pod("p", nodeName="n"),
        builders.pod("p", nodeName="n", annotations={"x": "y"}),
        pod("p", owner=daemon),
    ):
        assert gates_given(http, wanted) == [GATE]
    for spared in (
        pod("p", 0),
        pod("p", team="default"),
        builders.pod("p"),
        pod("p", 0, nodeName="n"),
    ):
        assert gates_given(http, spared) == []


def test_webhook_gates_gpu_pods_and_their_gangs_in_the_chosen_namespaces(lab):
    check_who_is_gated(lab.http)


def test_gang_with_claims_and_channels_starts_in_one_clique(lab):
    cluster = [item for rack, size in (("r0", 2), ("r1", 3)) for i in range(size) for item in tray(f"{rack}n{i}", rack)]
    templates = claim_template("gpus", request("gpu.nvidia.com", 2)), claim_template("imex", request(CHANNELS))
    lab.create(*device_classes(), *cluster, *templates, job("moe", 3, **claims("gpus", "imex")))
    lab.wait_for("moe", 3)
    adapter = lab.adapter()
    adapter.epoch()
    assert sorted(lab.nodes_of("moe")) == ["r1n0", "r1n1", "r1n2"]
    made = lab.http.get("/apis/resource.k8s.io/v1/namespaces/a/resourceclaims").json()["items"]
    devices = [each["device"] for claim in made for each in claim["status"]["allocation"]["devices"]["results"]]
    assert (devices.count("channel-0"), len(devices)) == (3, 9)

    # Half the GPUs of r1 are free, but its channels are not, and r0 is too small.
    lab.create(*gang("next", 3, **claims("gpus", "imex")))
    plan = adapter.epoch()
    assert ([wait.job for wait in plan.wait], len(gated(lab))) == (["a/gang/next"], 3)
    running = adapter.scheduler.read().by_id["a/job/moe"]
    assert (running.gpus, running.resources_per_instance) == (6, {"compute-domain.nvidia.com/channel": 1})


def test_budgets_and_job_of_the_manual_run_as_written(lab, tmp_path):
    manual = (Path(__file__).parents[2] / "docs" / "kubernetes.md").read_text()
    budgets, manifest = re.findall(r"```yaml\n(.*?)```", manual, re.DOTALL)
    (tmp_path / "budgets.yaml").write_text(budgets.replace("pretraining", "a"))
    lab.create(*(node(f"n{i}", rack="r") for i in range(16)))
    lab.plane.kubectl("apply", "-f", "-", text=manifest.replace("pretraining", "a"))
    lab.wait_for("moe", 16)
    plan = lab.adapter(budgets=read_config(tmp_path / "budgets.yaml")[0]).epoch()
    assert plan.charged == ["a/job/moe"]
    assert len(set(lab.nodes_of("moe"))) == 16


def test_job_set_with_a_leader_starts_whole_or_not_at_all(lab):
    lab.define("jobset.x-k8s.io", "v1alpha2", "JobSet")
    leader = job("", 1, gpus=0, nodeSelector={"pool": "cpu"})
    lab.create(node("n0"), node("n1"), node("n2"), *job_set("js", ("leader", 1, leader), ("workers", 2, job("", 2))))
    lab.wait_for("js", 5)
    adapter = lab.adapter()
    for missing in (node("cpu", 0, labels={"pool": "cpu"}), node("n3")):
        adapter.epoch()
        assert len(gated(lab)) == 5
        assert {condition(each)["reason"] for each in lab.pods()} == {"SchedulingGated"}
        assert lab.reason("js").startswith("impossible: ")
        lab.create(missing)
    adapter.epoch()
    assert lab.nodes_of("js-leader") == ["cpu"]
    assert sorted(lab.nodes_of("js-workers")) == ["n0", "n1", "n2", "n3"]


def test_room_is_kept_for_workers_that_follow_their_leader(lab):
    prefix = "leaderworkerset.sigs.k8s.io"

    def member(index):
        labels = {f"{prefix}/name": "chat", f"{prefix}/group-index": "0", f"{prefix}/worker-index": str(index)}
        marks = {f"{prefix}/size": "3", f"{prefix}/exclusive-topology": "rack"} | funded(600)
        owner = workload("apps/v1", "StatefulSet", "chat-0" if index else "chat", {})
        return pod(f"chat-0-{index}" if index else "chat-0", 4, "a", labels, marks, owner=owner)

    lab.create(*racks(2, 3), member(0))
    adapter = lab.adapter()
    adapter.epoch()
    lab.create(*(pod(f"rival-{i}") for i in range(3)))
    assert not adapter.epoch().preempt
    assert sorted(lab.nodes_of("rival")) == ["r0n0", "r0n1"]
    lab.create(member(1), member(2))
    adapter.until(lambda: len(lab.nodes_of("chat")) == 3)
    assert sorted(lab.nodes_of("chat")) == ["r1n0", "r1n1", "r1n2"]
    assert not adapter.epoch().preempt
    assert adapter.scheduler.read().by_id["a/lws/chat-0"].restarts == 0


def test_victim_is_warned_and_stopped_only_after_its_notice(lab):
    lab.create(node("n0"), node("n1"), *gang("victim", 2, annotations={"gpuplan/notice": "2s"}))
    adapter = lab.adapter()
    adapter.epoch()
    lab.create(pod("heir", team="b", annotations=funded(60)))
    evicted_at = []
    adapter.before = lambda _, address: address.endswith("/eviction") and evicted_at.append(datetime.now(UTC))
    (victim,) = adapter.epoch().preempt
    told = {each["metadata"]["annotations"]["gpuplan/stop-at"] for each in lab.pods("victim")}
    assert (told, evicted_at, gated(lab)) == ({f"{victim.stop_at:%FT%TZ}"}, [], ["heir"])
    adapter.until(lambda: lab.nodes_of("heir"))
    assert len(evicted_at) == 2
    assert min(evicted_at) >= victim.stop_at
    assert [reason for reason, _ in lab.events("victim")].count("StopScheduled") == 2


def test_gang_that_does_not_all_bind_is_taken_back_whole_and_nobody_is_preempted_for_it(lab):
    priority = {"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "metadata": {"name": "high"}, "value": 9}
    lab.http.post("/apis/scheduling.k8s.io/v1/priorityclasses", json=priority)
    lab.create(node("n0"), node("n1"), job("g", 2, resources={"cpu": "40"}, priorityClassName="high"))
    first = {each["metadata"]["uid"] for each in lab.wait_for("g", 2)}
    adapter = lab.adapter(start_wait=1.5)
    squatters = [pod("squatter", 0, resources={"cpu": "40"}, nodeName="n1")]
    adapter.before = lambda method, address: "/pods/g-" in address and squatters and lab.create(squatters.pop())
    adapter.epoch()
    assert lab.nodes_of("") == lab.nodes_of("squatter") == ["n1"]
    wait_until(lambda: len(gated(lab, "g")) == 2)
    assert first.isdisjoint(each["metadata"]["uid"] for each in lab.pods() if "nodeName" in each["spec"])
    mark = adapter.scheduler.read().mark("a/job/g")
    assert (mark.reason, mark.failures, mark.not_before > datetime.now(UTC)) == ("launch_failed", 1, True)
    assert "Insufficient cpu" in mark.message
    assert lab.job_ended("g") is None


def test_released_pod_holds_its_room_until_it_is_bound(lab):
    lab.create(node("n0"), node("n1"), *gang("g", 2, annotations=funded(60)))
    doomed = lab.adapter()
    release = doomed.scheduler.server.write

    def cordon_first(method, address, body, dry_run=False):
        if address.endswith("/g-0") and not dry_run:
            for name in ("n0", "n1"):
                lab.patch(f"/api/v1/nodes/{name}", {"spec": {"taints": [{"key": "wait", "effect": "NoSchedule"}]}})
        return release(method, address, body, dry_run)

    doomed.scheduler.server.write = cordon_first
    doomed.die_before("/events")
    lab.create(pod("rival", tolerations=[{"operator": "Exists"}]))
    adapter = lab.adapter()
    assert [wait.job for wait in adapter.epoch().wait] == ["a/pod/rival"]
    assert not lab.nodes_of("")
    for name in ("n0", "n1"):
        lab.patch(f"/api/v1/nodes/{name}", {"spec": {"taints": None}})
    adapter.until(lambda: adapter.scheduler.read().mark("a/gang/g").phase == "running")
    assert (len(lab.nodes_of("g")), gated(lab)) == (2, ["rival"])


@pytest.mark.parametrize("in_time", [True, False])
def test_adapter_killed_in_the_middle_of_a_release(lab, in_time):
    lab.create(*(node(f"n{i}") for i in range(3)), *gang("g", 3, owner=builders.TRAINER))
    lab.adapter().die_before("/g-1")
    assert gated(lab) == ["g-1", "g-2"]
    lab.create(pod("rival"))
    restarted = lab.adapter(max_plan_age=60 if in_time else 1e-6)
    restarted.epoch()
    if in_time:
        assert sorted(each["spec"]["nodeName"] for each in lab.wait_for("g", 3, "Running")) == ["n0", "n1", "n2"]
        assert gated(lab) == ["rival"]
    else:
        lab.wait_for("g", 2)
        assert gated(lab, "g") == ["g-1", "g-2"]
        assert restarted.scheduler.read().mark("a/gang/g").reason == "launch_failed"


def test_gates_are_lifted_no_faster_than_a_scheduler_takes_the_pods(lab, monkeypatch, caplog):
    monkeypatch.setattr(actions, "MOST_AHEAD", 2)
    monkeypatch.setattr(actions, "SCHEDULER_PATIENCE", 0.3)
    lab.create(node("n0"), *(pod(f"p{i}", 1, schedulerName="absent", schedulingGates=[GATE]) for i in range(4)))
    assert lab.adapter().epoch() is None
    assert (len(lab.pods()), len(gated(lab))) == (4, 2)
    assert "no more gates are lifted for now" in caplog.text


def test_pin_joins_each_term_of_a_pods_own_affinity_and_other_gates_are_waited_for(lab):
    affinity = node_affinity("zone", "In", "east")
    terms = affinity["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"]["nodeSelectorTerms"]
    terms.append({"matchExpressions": [{"key": "zone", "operator": "In", "values": ["west"]}]})
    lab.create(*(node(zone, labels={"zone": zone}) for zone in ("east", "north", "west")))
    (created,) = lab.create(pod("p", affinity=affinity, schedulingGates=[{"name": "example.com/quota"}]))
    adapter = lab.adapter()
    assert not adapter.epoch().start
    lab.patch(path(created), {"spec": {"schedulingGates": [GATE]}})
    (start,) = adapter.epoch().start
    assert lab.nodes_of("p") == start.nodes
    (required,) = lab.pods("p")[0]["spec"]["affinity"]["nodeAffinity"].values()
    assert [term["matchFields"][0]["values"] for term in required["nodeSelectorTerms"]] == [start.nodes] * 2


def test_gang_without_gpus_is_let_through_and_pods_that_name_gpuplan_are_still_bound(lab):
    lab.create(node("n0"), *gang("cpu", 2, gpus=0), builders.pod("old"))
    assert gated(lab) == ["cpu-0", "cpu-1"]
    assert [start.job for start in lab.adapter().epoch().start] == ["a/pod/old"]
    lab.wait_for("", 3, "Running")


def test_owner_can_neither_lift_the_gate_nor_expedite_but_an_operator_can(lab):
    kubectl = lab.plane.kubectl
    kubectl("create", "serviceaccount", "owner", "-n", "b")
    kubectl("create", "role", "owner", "-n", "b", "--verb=*", "--resource=pods,configmaps")
    kubectl("create", "rolebinding", "owner", "-n", "b", "--role=owner", "--serviceaccount=b:owner")
    token = kubectl("create", "token", "owner", "-n", "b").strip()
    _, late = lab.create(pod("early", team="b", annotations=funded(60)), pod("late", team="b"))
    with lab.plane.client(token) as owner:
        merge = {"Content-Type": "application/merge-patch+json"}
        wait_until(lambda: owner.patch(path(late), json={"metadata": {"labels": {"x": "y"}}}, headers=merge).is_success)

        def lift():
            return owner.patch(f"{path(late)}?dryRun=All", json={"spec": {"schedulingGates": None}}, headers=merge)

        wait_until(lambda: "Only gpuplan or an operator may lift" in lift().text)
    refused = command("expedite", "b/pod/late", "--kubeconfig", lab.plane.kubeconfig("owner", {"token": token}))
    assert (refused.exit_code, "403" in refused.stderr) == (2, True)

    operator = "--kubeconfig", lab.plane.admin_config
    assert "did you mean b/pod/late?" in command("expedite", "b/late", *operator).stderr
    assert command("expedite", "b/pod/late", *operator).exit_code == 0
    lab.create(node("n0"))
    adapter = lab.adapter()
    adapter.epoch()
    assert gated(lab) == ["early"]
    lab.remove(late)
    lab.create(changed(pod("late", team="b"), "metadata", annotations={"gpuplan/expedite": "true"}))
    assert not adapter.scheduler.read().by_id["b/pod/late"].expedite
    assert command("expedite", "b/pod/late", "--undo", *operator).exit_code == 0


def test_going_back_lifts_every_gate_and_nobody_submits_again(lab):
    lab.create(node("n0"), pod("runs"))
    adapter = lab.adapter()
    adapter.epoch()
    lab.create(node("n1"), node("n2"), *gang("waits", 2), pod("other", 1, schedulingGates=[{"name": "example.com/x"}]))
    before = {each["metadata"]["uid"] for each in lab.pods()}
    result = command("lift-gates", "--kubeconfig", lab.account)
    assert result.output == "Gates lifted: 3. Running pods that gpuplan has let go: 1.\n"
    lab.wait_for("waits", 2, "Running")
    assert {each["metadata"]["uid"] for each in lab.pods()} == before
    assert lab.pods("other")[0]["spec"]["schedulingGates"] == [{"name": "example.com/x"}]
    wait_until(lambda: gates_given(lab.http, pod("new")) == [])
    assert not adapter.scheduler.read().jobs


def test_policy_gates_the_same_pods_without_a_webhook(lab, install):
    lift = "lift-gates", "--kubeconfig", lab.account
    command(*lift)
    wait_until(lambda: gates_given(lab.http, pod("p")) == [])
    install("--apply", "--gate=a,b", "--gate-with=beta-policy")
    wait_until(lambda: gates_given(lab.http, pod("p")) == [GATE])
    check_who_is_gated(lab.http)
    command(*lift)
    wait_until(lambda: gates_given(lab.http, pod("p")) == [])
