"""`gpuplan k8s snapshot` on saved lists: what each Kubernetes object means to the planner."""

import gzip
import json
from pathlib import Path

import pytest
import yaml
from click.testing import CliRunner

from gpuplan.api.adapters.k8s.objects.resources import quantity
from gpuplan.api.cli import main
from tests.k8s.builders import GPU, changed, gang, job, node, node_affinity, pod, pod_affinity, workload
from tests.k8s.saved import NOW, Seen, command

SHARED = Path(__file__).parents[3] / "shared"
HOSTNAME = "kubernetes.io/hostname"


@pytest.mark.parametrize(
    ("text", "thousandths"),
    [("4", 4000), ("500m", 500), ("1k", 10**6), ("1.5Ki", 1536000), ("129e6", 129 * 10**9), ("1E", 10**21), ("1n", 1)],
)
def test_quantities(text, thousandths):
    assert quantity(text) == thousandths


def test_node_states(see):
    def unready(name, since):
        return changed(
            node(name), "status", conditions=[{"type": "Ready", "status": "False", "lastTransitionTime": since}]
        )

    seen = see(
        node("up", taints=[{"key": "soft", "effect": "PreferNoSchedule"}]),
        changed(node("cordoned"), "spec", unschedulable=True),
        changed(node("draining", labels={"gpuplan/drain": "true"}), "spec", unschedulable=True),
        node("undrained", labels={"gpuplan/drain": "false"}),
        unready("blinked", "2026-10-09T11:58:00Z"),
        unready("down", "2026-10-09T11:50:00Z"),
        node("cpu", gpus=0),
    )
    assert {name: each.state for name, each in seen.nodes.items()} == {
        "up": "up",
        "cordoned": "cordoned",
        "draining": "draining",
        "undrained": "up",
        "blinked": "cordoned",
        "down": "down",
    }


def test_node_has_its_working_gpus_type_and_domain(see):
    sick = changed(
        node("sick", 8, labels={"nvidia.com/gpu.product": "GB200"}, rack="c.1"), "status", allocatable={GPU: "7"}
    )
    seen = see(sick, node("new", labels={"accelerator.topograph.run/domain": "t"}), node("alone"))
    assert [(n.gpus, n.gpu_type, n.domain) for n in seen.snapshot.nodes] == [
        (7, "GB200", "c.1"),
        (4, "", "t"),
        (4, "", None),
    ]


def test_requests_count_as_the_kubelet_counts_them(see):
    def container(cpu, **fields):
        return {"resources": {"requests": {"cpu": cpu}}} | fields

    # The init container runs beside the sidecar: 10 + 1, more than 2 + 1. The overhead comes on top.
    starters = [container("1", restartPolicy="Always"), container("10")]
    busy = pod("p", 2, resources={"cpu": "2", "memory": "1536Mi"}, initContainers=starters, overhead={"cpu": "250m"})
    seen = see(busy).job
    assert (seen.gpus_per_instance, seen.cpus_per_instance, seen.memory_gib_per_instance) == (2, 11.25, 1.5)


def test_unmanaged_pods_hold_their_room(see):
    others = {"schedulerName": "default-scheduler", "nodeName": "n0"}
    seen = see(
        pod("gpu", 2, resources={"cpu": "8"}, **others),
        pod("daemon", 0, resources={"cpu": "4", "memory": "12Gi"}, **others),
        pod("over", 2, resources={"cpu": "4"}, phase="Succeeded", **others),
        pod("queued", schedulerName="default-scheduler"),
    )
    (foreign,) = seen.snapshot.jobs
    assert (foreign.budget, foreign.cpus_per_instance, foreign.run.protected_until.year) == (None, 8, 2200)
    assert (seen.nodes["n0"].cpus, seen.nodes["n0"].memory_gib) == (60, 500)
    assert "pass --scheduler-name" in seen.warnings


def test_settings_come_from_the_pods_or_their_job(see):
    owner = changed(job("j", 2), "metadata", annotations={"gpuplan/min-runtime": "8h", "gpuplan/segment": "auto"})
    mine = {"gpuplan/min-runtime": "90m", "gpuplan/distinct-nodes": "true"}
    seen = see(owner, *(pod(f"j-{i}", 1, annotations=mine, owner=owner, priority=7) for i in range(2))).job
    assert (seen.min_runtime, seen.segment, seen.distinct_nodes, seen.priority) == (5400, "auto", True, 7)
    assert (seen.budget, seen.resumable, seen.migratable) == ("a", True, False)
    bare = see(pod("p"), options=["--min-runtime", "1h"]).job
    assert (bare.min_runtime, bare.resumable) == (3600, False)


def test_namespaces_share_evenly_unless_a_tree_is_given(see, tmp_path):
    pods = [*gang("g", 2), *gang("g", 2, team="b")]
    seen = see(*pods)
    assert seen.sizes == {"a/gang/g": 2, "b/gang/g": 2}
    assert [(each.id, each.share) for each in seen.snapshot.budgets] == [("a", 1), ("b", 1)]
    (config := tmp_path / "config.yaml").write_text("budgets: [{id: a, share: 3}]")
    assert [each.share for each in see(*pods, options=["--config", config]).snapshot.budgets] == [3]


TASK_GROUPS = json.dumps([{"name": "ps", "minMember": 1}, {"name": "worker", "minMember": 2}])
VOLCANO = workload("scheduling.volcano.sh/v1beta1", "PodGroup", "g", {"minMember": 3})
KAI = workload("scheduling.run.ai/v2alpha2", "PodGroup", "g", {"minMember": 3})
PLUGINS = workload("scheduling.x-k8s.io/v1alpha1", "PodGroup", "g", {"minMember": 3})
TORCH = workload(
    "kubeflow.org/v1", "PyTorchJob", "g", {"pytorchReplicaSpecs": {"Master": {}, "Worker": {"replicas": 2}}}
)
REPLICAS = workload("apps/v1", "ReplicaSet", "g", {}, annotations={"scheduling.volcano.sh/group-min-member": "3"})
GANGS_OF_THREE = {
    "own": ([], {"labels": {"gpuplan/gang": "g", "gpuplan/gang-size": "3"}}),
    "job": ([job("g", 3)], {"owner": job("g", 3)}),
    "volcano": ([VOLCANO], {"annotations": {"scheduling.k8s.io/group-name": "g"}}),
    "volcano's own key": ([VOLCANO], {"annotations": {"scheduling.volcano.sh/group-name": "g"}}),
    "volcano deployment": ([REPLICAS], {"owner": REPLICAS}),
    "kai": ([KAI], {"annotations": {"pod-group-name": "g"}}),
    "coscheduling": ([PLUGINS], {"labels": {"scheduling.x-k8s.io/pod-group": "g"}}),
    "kubeflow": ([TORCH], {"labels": {"training.kubeflow.org/job-name": "g"}, "owner": TORCH}),
    "kueue": (
        [],
        {
            "labels": {"kueue.x-k8s.io/pod-group-name": "g"},
            "annotations": {"kueue.x-k8s.io/pod-group-total-count": "3"},
        },
    ),
    **{
        f"yunikorn {key}": ([], {"labels": {key: "g"}, "annotations": {"yunikorn.apache.org/task-groups": TASK_GROUPS}})
        for key in ("yunikorn.apache.org/app-id", "applicationId")
    },
}


@pytest.mark.parametrize(("workloads", "marks"), GANGS_OF_THREE.values(), ids=GANGS_OF_THREE)
def test_gang_is_planned_only_once_all_its_pods_exist(see, workloads, marks):
    pods = [pod("launcher", 0, **marks), pod("w0", **marks), pod("w1", **marks)]
    assert see(*workloads, *pods).roles == [(2, 4), (1, 0)]
    early = see(*workloads, *pods[1:])
    assert not early.jobs
    assert "only 2 of its 3 pods exist" in early.warnings


def test_saved_pods_without_their_job_are_taken_as_the_whole_gang(see):
    assert see(*(pod(f"p{i}", owner=job("j", 3)) for i in range(2))).sizes == {"a/job/j": 2}


def test_pods_that_never_all_run_together_are_no_gang(see):
    sweep, app = job("sweep", 2, completions=100), {"applicationId": "app"}
    pods = [*(pod(f"s{i}", owner=sweep) for i in range(2)), *(pod(f"y{i}", labels=app) for i in range(2))]
    assert see(sweep, *pods).sizes == {"a/pod/s0": 1, "a/pod/s1": 1, "a/pod/y0": 1, "a/pod/y1": 1}


def test_job_that_has_partly_succeeded_needs_only_the_rest(see):
    owner = job("j", 4) | {"status": {"succeeded": 3}}
    assert see(owner, pod("j-3", owner=owner)).sizes == {"a/job/j": 1}


def test_pods_of_a_suspended_job_are_left_alone(see):
    owner = changed(job("j", 1), "spec", suspend=True)
    seen = see(owner, pod("j-0", owner=owner))
    assert (seen.jobs, seen.warnings) == ({}, "")


def test_snapshot_is_ready_for_solve(see):
    printed = see(node("n0"), node("n1"), *gang("g", 2), options=["--min-runtime=1h"]).printed
    plan = json.loads(CliRunner().invoke(main, ["solve", "-", "--json", "--engine=greedy"], input=printed).stdout)
    assert [sorted(start["nodes"]) for start in plan["start"]] == [["n0", "n1"]]
    assert (plan["charged"], plan["warnings"]) == (["a/gang/g"], [])


def test_leftovers_of_an_earlier_gang_do_not_complete_a_new_one(see):
    old = gang("g", 3, nodeName="n0", phase="Succeeded")[0]
    assert "only 2 of its 3 pods exist" in see(old, *gang("g", 3)[1:]).warnings


def test_elastic_group_is_one_job_with_a_minimum(see):
    marks = {"annotations": {"scheduling.k8s.io/group-name": "g"}}
    seen = see(VOLCANO, *(pod(f"w{i}", 1, **marks) for i in range(5)))
    assert (seen.job.min_instances, seen.job.instances, seen.starts()) == (3, 5, {"a/gang/g": ["n0"] * 4})
    core = [pod(f"w{i}", 1, nodeName="n0", **marks) for i in range(3)]
    extra = pod("w3", 1, nodeName="n0", annotations=marks["annotations"] | {"gpuplan/job": "a/pod/w3"})
    seen = see(VOLCANO, *core, extra, pod("w4", 1, **marks))
    assert seen.sizes == {"a/gang/g": 4, "a/pod/w3": 1}
    assert [len(each.run.nodes) for each in seen.snapshot.jobs] == [3, 1]


def test_late_mpi_launcher_is_not_waited_for_and_does_not_pass_for_a_worker(see):
    roles = {"Launcher": {"replicas": 1}, "Worker": {"replicas": 2}}
    spec = {"mpiReplicaSpecs": roles, "launcherCreationPolicy": "WaitForWorkersReady"}
    owner, labels = workload("kubeflow.org/v2beta1", "MPIJob", "g", spec), {"training.kubeflow.org/job-name": "g"}
    workers = [pod(f"w{i}", labels=labels, owner=owner) for i in range(2)]
    assert see(owner, *workers).sizes == {"a/gang/g": 2}
    assert not see(owner, workers[0], pod("launcher", 0, labels=labels, owner=job("g-launcher", 1))).jobs


def test_spark_driver_does_not_wait_for_the_executors_that_it_creates(see):
    labels = {"spark-app-selector": "g", "spark-role": "driver"}
    driver = pod("driver", labels=labels, annotations={"yunikorn.apache.org/task-groups": TASK_GROUPS})
    assert see(driver).sizes == {"a/pod/driver": 1}


def test_run_lists_its_nodes_by_rank(see):
    pods = [changed(each, "spec", nodeName=f"n{i}") for i, each in enumerate(gang("g", 12))]
    assert see(*sorted(pods, key=str)).job.run.nodes == [f"n{i}" for i in range(12)]


@pytest.mark.parametrize(
    ("second", "instances", "stopping"),
    [
        (lambda p: changed(p, "status", phase="Succeeded"), 1, False),
        (lambda p: changed(p, "status", phase="Failed"), 2, False),
        (lambda p: changed(p, "spec", nodeName=None), 2, False),
        (lambda p: changed(p, "metadata", deletionTimestamp=NOW), 3, False),
    ],
    ids=["finished", "failed", "replaced", "deleted"],
)
def test_gang_that_has_lost_a_pod_has_fewer_nodes_than_instances(see, second, instances, stopping):
    first, other = (changed(each, "metadata", creationTimestamp=NOW) for each in gang("g", 2, gpus=1, nodeName="n0"))
    seen = see(first, second(other)).job
    assert (seen.instances, seen.run.stopping) == (instances, stopping)


def test_replacements_wait_until_the_evicted_pods_have_gone(see):
    leaving = [changed(each, "metadata", deletionTimestamp=NOW) for each in gang("g", 2, gpus=1, nodeName="n0")]
    new = [changed(each, "metadata", name=f"new-{i}") for i, each in enumerate(gang("g", 2, gpus=1))]
    seen = see(*leaving, *new).job
    assert (seen.instances, seen.run.nodes, seen.run.stopping) == (2, ["n0", "n0"], True)


TAINTED = [
    node("plain"),
    node("vision", taints=[{"key": "team", "value": "vision", "effect": "NoSchedule"}]),
    node(
        "both", taints=[{"key": "team", "value": "vision", "effect": "NoSchedule"}, {"key": "x", "effect": "NoExecute"}]
    ),
]


@pytest.mark.parametrize(
    ("tolerations", "eligible"),
    [
        ([], ["plain"]),
        ([{"key": "team", "value": "speech"}], ["plain"]),
        ([{"key": "team", "value": "vision"}], ["plain", "vision"]),
        ([{"key": "team", "operator": "Exists", "effect": "NoExecute"}], ["plain"]),
        ([{"operator": "Exists", "effect": "NoSchedule"}], ["plain", "vision"]),
        ([{"operator": "Exists"}], ["plain", "vision", "both"]),
    ],
)
def test_tolerations(see, tolerations, eligible):
    assert see(*TAINTED, pod("p", tolerations=tolerations)).eligible == eligible


@pytest.mark.parametrize(
    ("rule", "eligible"),
    [
        (("In", "40", "96"), ["small"]),
        (("NotIn", "40"), ["large", "unlabelled"]),
        (("Exists",), ["small", "large"]),
        (("DoesNotExist",), ["unlabelled"]),
        (("Gt", "40"), ["large"]),
        (("Lt", "41"), ["small"]),
    ],
)
def test_node_affinity(see, rule, eligible):
    nodes = node("small", labels={"memory": "40"}), node("large", labels={"memory": "180"}), node("unlabelled")
    assert see(*nodes, pod("p", affinity=node_affinity("memory", *rule))).eligible == eligible


def test_gpus_of_another_maker_do_not_suit(see):
    assert see(node("nvidia"), node("amd", 0, resources={"amd.com/gpu": "8"}), pod("p")).eligible == ["nvidia"]


def test_scratch_space_held_by_a_neighbour_rules_a_node_out_unless_the_neighbour_must_go_anyway(see):
    disk = {"ephemeral-storage": "1Ti"}
    nodes = [node(name, resources=disk) for name in ("free", "shared", "full", "foreign")]
    holders = [pod("s", 1, "b", resources=disk, nodeName="shared"), pod("f", 4, "b", resources=disk, nodeName="full")]
    other = pod("o", resources=disk, nodeName="foreign", schedulerName="x")
    seen = see(*nodes, *holders, other, pod("p", 2, resources=disk))
    assert seen.admitted(seen.jobs["a/pod/p"]) == ["free", "full"]


def test_host_port_and_anti_affinity_mean_one_pod_a_node(see):
    ported = [{"resources": {"limits": {GPU: "1"}}, "ports": [{"hostPort": 29500}]}]
    assert see(*gang("g", 2, containers=ported)).job.distinct_nodes
    apart = pod_affinity("podAntiAffinity", HOSTNAME, app="x")
    assert see(*gang("g", 2, {"app": "x"}, gpus=1, affinity=apart)).job.distinct_nodes
    assert not see(*gang("g", 2, gpus=1, affinity=apart)).job.distinct_nodes


def test_anti_affinity_holds_in_both_directions(see):
    others = {"gpus": 0, "schedulerName": "x"}
    seen = see(
        *(node(name) for name in ("shunned", "aloof", "elsewhere")),
        pod("noisy", labels={"app": "noisy"}, nodeName="shunned", **others),
        pod("aloof", affinity=pod_affinity("podAntiAffinity", HOSTNAME, app="p"), nodeName="aloof", **others),
        pod("noisy", team="b", labels={"app": "noisy"}, nodeName="elsewhere", **others),
        pod("p", labels={"app": "p"}, affinity=pod_affinity("podAntiAffinity", HOSTNAME, app="noisy")),
    )
    assert seen.eligible == ["elsewhere"]


@pytest.mark.parametrize(
    ("options", "segment"),
    [
        ({"annotations": {"kai.scheduler/segment-size": "2"}}, 2),
        ({"annotations": {"kai.scheduler/topology-required-placement": "nvidia.com/gpu.clique"}}, 4),
        ({"annotations": {"kai.scheduler/topology-required-placement": "zone", "gpuplan/segment": "2"}}, 2),
        ({"labels": {"app": "x"}, "affinity": pod_affinity("podAffinity", "nvidia.com/gpu.clique", app="x")}, 4),
    ],
)
def test_segments_from_other_marks(see, options, segment):
    assert see(*gang("g", 4, **options)).job.segment == segment


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"annotations": {"gpu-fraction": "0.5"}, "gpus": 0}, "only its own scheduler"),
        ({"nodeSelector": {f"key{i}": "x" for i in range(1001)}}, "1,001 entries"),
        ({"annotations": {"gpuplan/segment": "0"}}, "gpuplan/segment: '0' is not a segment"),
        ({"labels": {"gpuplan/gang-size": "two"}}, "write a whole number"),
        ({"annotations": {"volcano.sh/network-topology-mode": "hard"}}, "no HyperNode of tier 1; set gpuplan/segment"),
        ({"topologySpreadConstraints": [{"whenUnsatisfiable": "DoNotSchedule"}]}, "topology spread"),
        ({"affinity": pod_affinity("podAffinity", HOSTNAME, app="db")}, "requires pod affinity"),
        ({"labels": {"app": "x"}, "affinity": pod_affinity("podAntiAffinity", "zone", app="x")}, "keep apart by zone"),
    ],
)
def test_demand_that_cannot_be_expressed_is_left_out_with_its_reason(see, options, words):
    seen = see(*gang("g", 2, **options), pod("good"))
    assert list(seen.jobs) == ["a/pod/good"]
    assert words in seen.warnings


def test_unlike_pods_are_roles_of_one_job_waiting_or_running(see):
    labels = {"gpuplan/gang": "g", "gpuplan/gang-size": "2"}
    assert see(pod("p", 1, labels=labels), pod("q", 2, labels=labels)).roles == [(1, 1), (1, 2)]
    seen = see(pod("p", 0, labels=labels, nodeName="cpu"), pod("q", 2, labels=labels, nodeName="n0"))
    assert (seen.roles, seen.job.run.nodes) == ([(1, 2), (1, 0)], ["n0", "cpu"])


@pytest.mark.parametrize(
    "write",
    [
        lambda items: yaml.safe_dump({"kind": "NodeList", "items": items}).encode(),
        lambda items: yaml.safe_dump_all(items).encode(),
        lambda items: json.dumps(items).encode("utf-16"),
        lambda items: gzip.compress(json.dumps({"items": items}).encode()),
    ],
    ids=["yaml", "yaml documents", "powershell", "gzip"],
)
def test_forms_of_a_saved_list(tmp_path, write):
    (saved := tmp_path / "nodes").write_bytes(write([changed(node(n), "spec", unschedulable=False) for n in "ab"]))
    seen = Seen(command("snapshot", "--nodes", saved))
    assert [(each.id, each.gpus, each.state) for each in seen.snapshot.nodes] == [("a", 4, "up"), ("b", 4, "up")]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("", "empty"),
        ("NAME STATUS\nn0 Ready", "kubectl get"),
        ('{"items": [', "cut short"),
        ({"kind": "PodList", "items": []}, "holds Pod, but no Node"),
        ([node("n0"), node("n0")], "items[1]: n0 is listed twice"),
        ([node("n0", cpu="lots")], "items[0]: 'lots' is not a quantity"),
        ([{"metadata": {}}], "'name' is missing"),
        ([{"metadata": []}], "wrong type"),
        ([node("n" * 300)], "id: is too long"),
    ],
)
def test_bad_list_is_refused_with_its_cause(tmp_path, content, words):
    (saved := tmp_path / "nodes").write_text(content if isinstance(content, str) else json.dumps(content))
    result = command("snapshot", "--nodes", saved)
    assert (result.exit_code, result.stdout) == (2, "")
    assert words in result.stderr


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (None, "found no Kubernetes credentials"),
        ("users: [{token: s3cret", "not valid YAML at line 1"),
        ("just text", "not a kubeconfig"),
        ("contexts: []", "pass --context"),
        ("{current-context: x, contexts: [{name: y, context: {}}]}", "no context is named 'x'; there are: y"),
    ],
)
def test_bad_credentials_are_refused_with_their_cause(tmp_path, content, words):
    (config := tmp_path / "config").write_text(content or "")
    result = command("snapshot", *(["--kubeconfig", config] if content else []))
    assert result.exit_code == 2
    assert words in result.stderr
    assert "s3cret" not in result.stderr


@pytest.mark.parametrize("arguments", [["run"], ["manifests", "--image=i", "--service=s"]])
def test_pods_of_the_default_scheduler_can_only_be_watched(arguments):
    result = command(*arguments, "--scheduler-name=default-scheduler", "--apply")
    assert result.exit_code == 2
    assert "kube-scheduler would both place" in result.stderr


def test_running_jobs_keep_their_names_when_their_pod_group_goes(see):
    marks = {"scheduling.k8s.io/group-name": "g"}
    pods = [pod(f"w{i}", 1, nodeName="n0", annotations=marks | {"gpuplan/job": f"a/pod/w{i}"}) for i in range(2)]
    assert see(*pods).sizes == {"a/pod/w0": 1, "a/pod/w1": 1}


@pytest.mark.skipif(not SHARED.is_dir(), reason="needs ../shared")
@pytest.mark.parametrize(
    ("name", "nodes"),
    [
        ("openpai-nodelist.json", [(4, "", "up")]),
        ("openpai-legacy-unschedulable.json", [(4, "", "cordoned")]),
        ("runai-gpu-node.yaml", [(2, "Tesla-T4", "up")]),
        ("runai-a100-mig-node.yaml", [(0, "", "up")]),
        ("runai-converted-list.json", [(2, "Tesla-T4", "up"), (0, "", "up")]),
    ],
)
def test_nodes_of_other_clusters(name, nodes):
    seen = Seen(command("snapshot", "--nodes", SHARED / "formats" / "kubectl-nodes" / name))
    assert [(each.gpus, each.gpu_type, each.state) for each in seen.snapshot.nodes] == nodes


@pytest.mark.skipif(not SHARED.is_dir(), reason="needs ../shared")
def test_pods_of_a_real_job():
    nodes, pods = (SHARED / "clusters" / "samples" / f"k8s-{name}.json" for name in ("nodes", "job-pods"))
    seen = Seen(command("snapshot", "--nodes", nodes, "--pods", pods, "--scheduler-name", "planner"))
    assert (seen.job.id, seen.job.gpus_per_instance, seen.job.run.nodes) == ("default/job/j", 4, ["n2", "n3"])


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ([], "either --service"),
        (["--service=s", "--with-service"], "either --service"),
        (["--service=s", "--gate=a"], "--gate needs --apply"),
        (["--service=s", "--apply", "--gate=a,gpuplan"], "pods of gpuplan must start without"),
        (["--service=s", "--apply", "--gate=Vision"], "'Vision' is not a namespace's name"),
    ],
)
def test_manifests_that_would_not_work_are_refused(arguments, words):
    result = command("manifests", "--image=i", *arguments)
    assert (result.exit_code, result.stdout) == (2, "")
    assert words in result.stderr
