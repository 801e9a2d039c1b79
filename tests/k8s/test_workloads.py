"""What each kind of workload needs in order to start, on objects made from the projects' own API definitions."""

import pytest

from tests.k8s.builders import GATED, GPU, changed, gang, job, job_set, node, pod, pods_of, racks, workload
from tests.k8s.saved import NOW

CLIQUE = "nvidia.com/gpu.clique"
EXCLUSIVE = "alpha.jobset.sigs.k8s.io/exclusive-topology"


def with_pods(objects):
    return [*objects, *(each for item in objects if item["kind"] == "Job" for each in pods_of(item))]


def running(item, **annotations):
    placed = changed(item, "spec", nodeName="n0")
    return changed(placed, "metadata", annotations=item["metadata"]["annotations"] | annotations)


LEADER = "leader", 1, job("", 1, gpus=0)
WORKERS = "workers", 2, job("", 2)


def test_job_set_is_one_job_with_a_role_for_each_kind_of_pod(see):
    seen = see(*with_pods(job_set("js", LEADER, WORKERS)))
    assert seen.job.id == "a/jobset/js"
    assert [(role.name, role.instances) for role in seen.job.roles] == [("workers", 4), ("leader", 1)]


def test_job_set_waits_for_a_job_that_has_no_pods_yet(see):
    assert "only 3 of its 5 pods exist" in see(*with_pods(job_set("js", LEADER, WORKERS)[:-1])).warnings


def test_job_set_that_is_not_listed_is_counted_by_its_labels(see):
    role = "workers", 2, job("", 2, labels={"jobset.sigs.k8s.io/global-replicas": "2"})
    _, first, second = job_set("js", role)
    assert see(*with_pods([first, second])).sizes == {"a/jobset/js": 4}
    assert "only 1 of its 2 Jobs" in see(*with_pods([first])).warnings


def test_job_that_has_completed_is_not_waited_for(see):
    the_set, leader, *workers = job_set("js", LEADER, WORKERS)
    assert see(the_set, leader | {"status": {"succeeded": 1}}, *with_pods(workers)).roles == [(4, 4)]


def train_job():
    """As Kubeflow's Trainer writes it for an MPI runtime."""
    return job_set(
        "tune",
        ("dataset-initializer", 1, job("", 1, gpus=0)),
        ("node", 1, job("", 2), {"dependsOn": [{"name": "dataset-initializer", "status": "Complete"}]}),
        ("launcher", 1, job("", 1, gpus=0), {"dependsOn": [{"name": "node", "status": "Ready"}]}),
    )


def test_train_job_holds_no_gpu_while_its_initializer_runs_and_keeps_room_for_its_launcher(see):
    the_set, initializer, nodes, _ = train_job()
    early = see(the_set, *with_pods([initializer]))
    assert (early.jobs, early.warnings) == ({}, "")
    seen = see(the_set, *with_pods([nodes]))
    assert (seen.job.id, seen.roles) == ("a/jobset/tune/2", [(2, 4), (1, 0)])


def test_jobs_that_start_in_order_are_planned_together(see):
    the_set, leader, *_ = job_set("js", LEADER, WORKERS, startupPolicy={"startupPolicyOrder": "InOrder"})
    assert see(the_set, *with_pods([leader])).roles == [(4, 4), (1, 0)]


def leaders_alone(level, replicas=2):
    the_set, *jobs = job_set("js", ("w", replicas, job("", 2, annotations={EXCLUSIVE: level})))
    return [the_set, *jobs, *(pods_of(each)[0] for each in jobs)]


@pytest.mark.parametrize(("level", "places"), [(CLIQUE, ["r0", "r1"]), ("block", ["r0", "r2"])])
def test_exclusive_jobs_each_get_a_place_of_their_own(see, level, places):
    cluster = racks(4, 2) if level == CLIQUE else racks(4, 0, 2)
    (nodes,) = see(*cluster, *leaders_alone(level)).starts().values()
    assert sorted({name[:2] for name in pair}.pop() for pair in (nodes[:2], nodes[2:])) == places
    assert not see(*racks(4), *leaders_alone(level)).starts()


def test_sweep_in_a_job_set_is_no_part_of_its_gang(see):
    sizes = see(*with_pods(job_set("js", ("w", 1, job("", 2)), ("sweep", 1, job("", 2, completions=9))))).sizes
    assert sizes == {"a/jobset/js": 2, "a/pod/js-sweep-0-0": 1, "a/pod/js-sweep-0-1": 1}


def test_job_with_a_limit_for_each_index_outlives_one_that_fails(see):
    owner = changed(job("j", 3, gpus=1), "spec", backoffLimitPerIndex=1)
    first, second, third = pods_of(owner)
    retry = changed(third, "metadata", name="retry")
    seen = see(owner, running(first), running(second), changed(running(third), "status", phase="Failed"), retry)
    assert (seen.plan().preempt, [len(each.nodes) for each in seen.plan().resize]) == ([], [3])
    assert see(owner | {"status": {"failedIndexes": "1-2"}}, first).sizes == {"a/job/j": 1}


def test_members_that_are_not_the_adapters_count_but_are_not_planned(see):
    the_set, leader, *workers = job_set("js", LEADER, ("workers", 2, job("", 2, **GATED)))
    (free,) = (changed(each, "spec", schedulerName="default-scheduler") for each in pods_of(leader))
    assert see(the_set, leader, free, *with_pods(workers), options=["--gates"]).roles == [(4, 4)]
    assert "pass --gates" in see(the_set, *with_pods(workers)).warnings


def test_job_that_an_earlier_release_started_keeps_its_name(see):
    the_set, first, second = job_set("js", ("w", 2, job("", 2, gpus=1)))
    old = [running(each, **{"gpuplan/job": "a/job/js-w-0"}) for each in pods_of(first)]
    assert see(the_set, first, *old, *with_pods([second])).sizes == {"a/job/js-w-0": 2, "a/jobset/js": 2}


LWS = "leaderworkerset.sigs.k8s.io"


def lws_pod(group, index, size=3, gpus=4, labels=None, annotations=None):
    marks = {f"{LWS}/name": "chat", f"{LWS}/group-index": str(group), f"{LWS}/worker-index": str(index)}
    owner = workload("apps/v1", "StatefulSet", f"chat-{group}" if index else "chat", {})
    name = f"chat-{group}-{index}" if index else f"chat-{group}"
    return pod(name, gpus, "a", marks | (labels or {}), {f"{LWS}/size": str(size)} | (annotations or {}), owner=owner)


def test_each_group_of_a_leader_worker_set_is_a_gang(see):
    seen = see(*(lws_pod(0, index) for index in range(3)), lws_pod(1, 0))
    assert seen.sizes == {"a/lws/chat-0": 3}
    assert "a/lws/chat-1 is left out: only 1 of its 3 pods exist" in seen.warnings


def test_workers_that_wait_for_their_leader_are_planned_from_their_template(see):
    template = {"size": 3, "workerTemplate": {"spec": pod("", 2)["spec"]}}
    spec = {"startupPolicy": "LeaderReady", "leaderWorkerTemplate": template}
    the_set = workload("leaderworkerset.x-k8s.io/v1", "LeaderWorkerSet", "chat", spec)
    assert see(the_set, lws_pod(0, 0, gpus=0)).roles == [(2, 2), (1, 0)]
    exclusive = see(*racks(3), lws_pod(0, 0, annotations={f"{LWS}/exclusive-topology": "block"}))
    assert (exclusive.roles, exclusive.job.within) == ([(3, 4)], "block")


def test_exclusive_subgroups_are_segments_in_domains_of_their_own(see):
    exclusive = {f"{LWS}/subgroup-exclusive-topology": CLIQUE}
    pods = [lws_pod(0, i, 4, labels={f"{LWS}/subgroup-index": str(i // 2)}, annotations=exclusive) for i in range(4)]
    seen = see(*racks(2, 2), *pods).job
    assert (seen.instances, seen.segment, seen.distinct_domains) == (4, 2, True)


def ray(workers, labels=lambda index: {}, autoscales=False, **group):
    spec = {"enableInTreeAutoscaling": autoscales, "workerGroupSpecs": [{"groupName": "gpu"} | group]}
    cluster = workload("ray.io/v1", "RayCluster", "ray", spec)
    head = pod("head", 0, labels={"ray.io/cluster": "ray", "ray.io/node-type": "head"}, owner=cluster)
    marks = {"ray.io/cluster": "ray", "ray.io/node-type": "worker", "ray.io/group": "gpu"}
    return [cluster, head, *(pod(f"w{i}", 1, labels=marks | labels(i), owner=cluster) for i in range(workers))]


@pytest.mark.parametrize(
    ("options", "size"),
    [
        ({"replicas": 4, "minReplicas": 1}, 5),
        ({"replicas": 2, "numOfHosts": 2}, 5),
        ({"replicas": 9, "maxReplicas": 4}, 5),
        ({"replicas": 4, "minReplicas": 2, "autoscales": True}, 3),
    ],
)
def test_ray_cluster_starts_with_its_head_and_its_least_workers(see, options, size):
    assert sum(part.fewest for part in see(*ray(4, **options)).job.parts) == size
    assert not see(*ray(size - 2, **options)).jobs


def test_ray_cluster_that_grows_or_loses_a_worker_runs_on(see):
    cluster, head, first, second, new = ray(3, replicas=3)
    seen = see(cluster, running(head), running(first), changed(running(second), "status", phase="Failed"), new)
    assert (seen.plan().preempt, [len(each.nodes) for each in seen.plan().resize]) == ([], [3])


def test_hosts_of_one_ray_replica_start_together(see):
    replica = lambda index: {"ray.io/worker-group-replica-name": f"r{index // 2}"}  # noqa: E731
    cluster, head, *workers = ray(4, replica, autoscales=True, replicas=2, numOfHosts=2)
    assert see(cluster, running(head), *workers).sizes == {f"a/raycluster/ray/part/r{i}": 2 for i in range(2)}


def grove(constraint=None, **spec):
    cliques = [{"name": "prefill", "minReplicas": 1}, {"name": "decode", "minReplicas": 2} | (constraint or {})]
    pods = [
        pod(f"{name}-{i}", gpus, labels={"grove.io/podgang": "g", "grove.io/podclique": name})
        for name, gpus, count in (("decode", 4, 3), ("prefill", 2, 1))
        for i in range(count)
    ]
    return [workload("scheduler.grove.io/v1alpha1", "PodGang", "g", {"podgroups": cliques} | spec), *pods]


def pack(**levels):
    return {"topologyConstraint": {"packConstraint": levels}}


def test_grove_gang_has_the_minimum_and_the_topology_of_each_clique(see):
    seen = see(*racks(2, 2), *grove(pack(required="rack"), **pack(required="block", preferred="rack")))
    assert (seen.job.id, seen.job.within, seen.job.prefer_within) == ("a/podgang/g", "block", ["rack"])
    found = [(role.name, role.min_instances, role.instances, role.within) for role in seen.job.roles]
    assert found == [("decode", 2, 3, "rack"), ("prefill", None, 1, None)]


def kai(sizes, **spec):
    marks = {"annotations": {"pod-group-name": "g"}}
    pods = [
        pod(f"{name}-{i}", gpus, labels={"kai.scheduler/subgroup-name": name}, **marks)
        for name, (count, gpus) in sizes.items()
        for i in range(count)
    ]
    return [workload("scheduling.run.ai/v2alpha2", "PodGroup", "g", spec), *pods]


def test_kai_subgroups_beyond_the_least_follow_whole(see):
    subgroups = [{"name": name, "minMember": 2} for name in "xy"]
    group, *pods = kai({"x": (2, 1), "y": (2, 1)}, minSubGroup=1, subGroups=subgroups)
    assert see(group, *pods).sizes == {"a/gang/g": 2}
    assert see(group, *map(running, pods[:2]), *pods[2:]).sizes == {"a/gang/g": 2, "a/gang/g/part/y": 2}
    assert see(group, pods[0], *pods[2:]).sizes == {"a/gang/g": 2}


def test_unlike_subgroups_under_one_parent_share_its_required_level(see):
    in_a_rack = {"topologyConstraint": {"requiredTopologyLevel": "rack"}}
    subgroups = [{"name": name} | in_a_rack for name in ("x", "y")]
    subgroups += [{"name": f"{p}{kind}", "parent": p, "minMember": 1} for p in "xy" for kind in ("lead", "work")]
    sizes = {"xlead": (1, 2), "xwork": (1, 4), "ylead": (1, 2), "ywork": (1, 4)}
    (nodes,) = see(*racks(1, 2, 2), *kai(sizes, subGroups=subgroups)).starts().values()
    assert [name[:2] for name in nodes] == ["r1", "r1", "r2", "r2"]


def volcano(count, labels=lambda index: {}, **spec):
    pods = [pod(f"w{i}", labels=labels(i), annotations={"scheduling.k8s.io/group-name": "g"}) for i in range(count)]
    return [workload("scheduling.volcano.sh/v1beta1", "PodGroup", "g", spec), *pods]


def test_volcano_waits_for_the_minimum_of_each_task(see):
    actors = volcano(3, lambda _: {"volcano.sh/task-spec": "actor"}, minTaskMember={"actor": 1, "learner": 1})
    assert "a/gang/g is left out: only 1 of its 2 pods exist" in see(*actors).warnings


def hyper_nodes():
    def hyper_node(name, tier, kind, *selectors, **spec):
        members = [{"type": kind, "selector": selector} for selector in selectors]
        return workload("topology.volcano.sh/v1alpha1", "HyperNode", name, {"tier": tier, "members": members} | spec)

    return [
        hyper_node("spine", 2, "HyperNode", *({"exactMatch": {"name": n}} for n in ("s0", "s1")), tierName="spine"),
        hyper_node("s0", 1, "Node", {"regexMatch": {"pattern": "^r0"}}),
        hyper_node("s1", 1, "Node", {"labelMatch": {"matchLabels": {"rack": "r1"}}}),
        hyper_node("s2", 1, "Node", {"regexMatch": {"pattern": "^r2"}}),
    ]


@pytest.mark.parametrize(
    ("topology", "used"),
    [
        ({"mode": "hard", "highestTierAllowed": 1}, None),
        ({"mode": "hard", "highestTierAllowed": 2}, {"r0", "r1"}),
        ({"highestTierName": "spine"}, {"r0", "r1"}),
    ],
)
def test_volcano_tiers_are_levels(see, topology, used):
    starts = see(*racks(2, 2, 3), *hyper_nodes(), *volcano(4, minMember=4, networkTopology=topology)).starts()
    assert [{name[:2] for name in nodes} for nodes in starts.values()] == ([used] if used else [])


def test_volcano_soft_mode_is_a_preference_and_subgroups_have_their_own_tier(see):
    policy = {"name": "p", "subGroupSize": 2, "matchLabelKeys": ["part"], "networkTopology": {"highestTierAllowed": 1}}
    spec = {"minMember": 3, "networkTopology": {"mode": "soft"}, "subGroupPolicy": [policy]}
    seen = see(*racks(2, 2), *hyper_nodes(), *volcano(4, lambda index: {"part": str(index // 2)}, **spec)).job
    assert (seen.instances, seen.segment) == (4, 2)
    assert seen.prefer_within == ["HyperNode of tier 1", "HyperNode of tier 2"]


def test_kubernetes_1_35_has_a_gang_for_each_replica_key(see):
    groups = [{"name": "g", "policy": {"gang": {"minCount": 2}}}, {"name": "free", "policy": {"basic": {}}}]
    owner = workload("scheduling.k8s.io/v1alpha1", "Workload", "w", {"podGroups": groups})
    links = [{"podGroup": "g", "podGroupReplicaKey": key} for key in "001"] + [{"podGroup": "free"}, {"podGroup": "x"}]
    seen = see(owner, *(pod(f"p{i}", workloadRef={"name": "w"} | link) for i, link in enumerate(links)))
    assert seen.sizes == {"a/podgroup/w.g.0": 2, "a/pod/p3": 1}
    assert "a/podgroup/w.g.1 is left out: only 1 of its 2" in seen.warnings
    assert "has no pod group 'x'" in seen.warnings


def native(count, **spec):
    pods = [pod(f"p{i}", schedulingGroup={"podGroupName": "g"}) for i in range(count)]
    return [workload("scheduling.k8s.io/v1alpha2", "PodGroup", "g", spec), *pods]


def test_kubernetes_1_36_gang_lies_in_one_place_and_later_pods_join_it_there(see):
    spec = {"schedulingPolicy": {"gang": {"minCount": 2}}, "schedulingConstraints": {"topology": [{"key": "rack"}]}}
    group, *pods = native(3, **spec)
    first = see(*racks(3, 3), group, *pods).job
    assert (first.id, first.min_instances, first.instances, first.within) == ("a/podgroup/g", 2, 3, "rack")
    placed = [changed(each, "spec", nodeName=f"r1n{i}") for i, each in enumerate(pods[:2])]
    (grown,) = see(*racks(3, 3), group, *placed, pods[2]).plan().resize
    assert sorted(grown.nodes) == ["r1n0", "r1n1", "r1n2"]


@pytest.mark.parametrize(
    ("items", "words"),
    [
        ([pod("p", owner=workload("example.com/v1", "PaddleJob", "x", {}))], "a PaddleJob of example.com"),
        ([pod(n, owner=workload("example.com/v1", "Swarm", "x", {})) for n in "pq"], "a Swarm of example.com"),
        ([pod("p", annotations={"gang.scheduling.koordinator.sh/name": "x"})], "koordinator.sh/name marks"),
        ([pod("p", labels={"pod-group.scheduling.sigs.k8s.io": "x"})], "pod-group.scheduling.sigs.k8s.io marks"),
        (native(1, schedulingPolicy={"quorum": {}}), "neither gang nor basic"),
        ([pod("p", schedulingGroup={"setName": "x"})], "names its scheduling group"),
    ],
)
def test_pod_of_a_group_that_is_not_understood_waits_and_says_why(see, items, words):
    seen = see(*items)
    assert not seen.jobs
    assert words in seen.warnings
    assert "not understand" in seen.warnings


def test_owner_can_say_what_an_unknown_group_needs(see):
    def pods(size):
        return [pod(n, labels={"gpuplan/gang-size": size}, owner=workload("x.io/v1", "Swarm", "s", {})) for n in "pq"]

    assert see(*pods("2")).sizes == {"a/swarm/s": 2}
    assert see(*pods("1")).sizes == {"a/pod/p": 1, "a/pod/q": 1}


def test_pods_of_controllers_that_run_no_gangs_start_alone(see):
    owners = workload("argoproj.io/v1alpha1", "Workflow", "w", {}), workload("apps/v1", "ReplicaSet", "r", {})
    pods = [pod(f"p{i}", owner=owners[i // 2], labels={"gang": "mine"}) for i in range(4)]
    assert len(see(*pods, pod("book", owner=workload("example.com/v1", "Notebook", "n", {}))).jobs) == 5


def kueue(**levels):
    return {f"kueue.x-k8s.io/podset-{name.replace('_', '-')}": value for name, value in levels.items()}


def test_kueue_topology_binds_each_podset_or_their_group(see):
    def job_with(leader, workers):
        roles = ("leader", 1, job("", 1, gpus=0, annotations=leader)), ("w", 2, job("", 2, annotations=workers))
        return see(*racks(2, 2), *with_pods(job_set("js", *roles))).job

    apart = job_with({}, kueue(required_topology="block", preferred_topology="rack"))
    assert [(role.within, role.prefer_within) for role in apart.roles] == [("block", ["rack"]), (None, [])]
    together = kueue(required_topology="block", group_name="all")
    assert (apart.within, job_with(together, together).within) == (None, "block")
    assert job_with({}, kueue(slice_required_topology=CLIQUE)).roles[0].segment == 2


def test_slices_of_a_level_that_is_no_domain_are_roles(see):
    seen = see(*racks(2, 2), *gang("g", 4, annotations=kueue(slice_required_topology="block", slice_size="2")))
    assert [(role.instances, role.within) for role in seen.job.roles] == [(2, "block")] * 2


def test_kai_annotations_are_levels(see):
    levels = {f"kai.scheduler/topology-{k}-placement": v for k, v in (("required", "block"), ("preferred", "rack"))}
    seen = see(*racks(2, 2), *gang("g", 3, annotations=levels))
    assert (seen.job.within, seen.job.prefer_within) == ("block", ["rack"])
    assert seen.nodes["r1n0"].labels == {"block": "b0", "rack": "r1"}
    (wait,) = see(*gang("g", 2, gpus=1, annotations=levels)).plan().wait
    assert (wait.reason, "block" in wait.message) == ("impossible", True)


def test_master_that_differs_only_in_cpus_stays_in_its_workers_segment(see):
    master, *workers = gang("g", 4, annotations={"gpuplan/segment": "2"})
    master["spec"]["containers"][0]["resources"]["limits"] = {GPU: "4", "cpu": "9"}
    seen = see(master, *workers).job
    assert (seen.instances, seen.segment, seen.cpus_per_instance) == (4, 2, 9)


def test_roles_that_share_a_host_port_get_nodes_of_their_own(see):
    def ported(name, gpus):
        container = {"resources": {"limits": {GPU: str(gpus)}}, "ports": [{"hostPort": 29500}]}
        return pod(name, labels={"gpuplan/gang": "g", "gpuplan/gang-size": "2"}, containers=[container])

    assert not see(ported("p", 1), ported("q", 2)).starts()
    assert sorted(see(node("n0"), node("n1"), ported("p", 1), ported("q", 2)).starts()["a/gang/g"]) == ["n0", "n1"]


def test_suspended_job_set_is_left_alone_and_a_leaving_one_is_stopping(see):
    assert not see(*with_pods(job_set("js", WORKERS, suspend=True))).jobs
    the_set, owner = job_set("js", ("w", 1, job("", 2, gpus=1)))
    leaving = [changed(running(each), "metadata", deletionTimestamp=NOW) for each in pods_of(owner)]
    assert see(the_set, owner, *leaving).job.run.stopping
