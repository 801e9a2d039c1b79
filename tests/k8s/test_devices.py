"""Claims, ComputeDomains, slices of GPUs and other devices, on saved lists."""

import pytest

from tests.k8s.builders import (
    CHANNELS,
    DEVICES,
    GPU,
    changed,
    claim_template,
    claims,
    device,
    device_classes,
    gang,
    node,
    pod,
    request,
    resource_slice,
    tray,
    workload,
)

CHANNEL = "compute-domain.nvidia.com/channel"
FOUR_GPUS = claim_template("gpus", request("gpu.nvidia.com", 4))
IMEX = claim_template("imex", request(CHANNELS))


def trays(*sizes):
    nodes = (tray(f"r{rack}n{i}", f"r{rack}") for rack, size in enumerate(sizes) for i in range(size))
    return [*device_classes(), FOUR_GPUS, IMEX, *(item for items in nodes for item in items)]


def test_node_and_pod_are_read_from_slices_and_claims(see):
    seen = see(*trays(1), pod("p", **claims("gpus", "imex")))
    (only,) = seen.snapshot.nodes
    assert (only.gpus, only.gpu_type, only.resources) == (4, "NVIDIA-GB200", {CHANNEL: 1})
    assert (seen.job.gpus_per_instance, seen.job.resources_per_instance) == (4, {CHANNEL: 1})


def test_compute_domain_spans_cliques_only_if_none_could_hold_it(see):
    (nodes,) = see(*trays(2, 4, 3), *gang("g", 4, **claims("gpus", "imex"))).starts().values()
    assert {name[:2] for name in nodes} == {"r1"}
    assert see(*trays(3, 3), *gang("g", 4, **claims("gpus", "imex"))).starts()
    segmented = gang("g", 4, annotations={"gpuplan/segment": "2"}, **claims("gpus", "imex"))
    (nodes,) = see(*trays(3, 3), *segmented).starts().values()
    assert [len({name[:2] for name in pair}) for pair in (nodes[:2], nodes[2:])] == [1, 1]


def test_one_channel_means_one_pod_a_node(see):
    items = *trays(2), claim_template("one", request("gpu.nvidia.com"))
    starts = see(*items, *(pod(f"p{i}", **claims("one", "imex")) for i in range(3))).starts()
    assert sorted(starts.values()) == [["r0n0"], ["r0n1"]]


def test_launcher_without_a_channel_need_not_lie_in_the_clique(see):
    labels = {"gpuplan/gang": "g", "gpuplan/gang-size": "3"}
    workers = [pod(f"w{i}", labels=labels, **claims("gpus", "imex")) for i in range(2)]
    launcher = pod("launcher", 0, labels=labels, nodeSelector={"pool": "cpu"})
    (nodes,) = see(*trays(1, 2), node("cpu", 0, labels={"pool": "cpu"}), launcher, *workers).starts().values()
    assert sorted(nodes) == ["cpu", "r1n0", "r1n1"]


def test_device_plugins_gpus_go_with_a_compute_domain_and_are_not_counted_twice(see):
    _, *slices = tray("n0", "r")
    spec = {"channel": {"resourceClaimTemplate": {"name": "imex"}}}
    domain = workload("resource.nvidia.com/v1beta1", "ComputeDomain", "cd", spec)
    seen = see(node("n0", 4, "r"), *slices, domain, pod("p", **claims("imex") | {"gpus": 4}))
    assert (seen.nodes["n0"].gpus, seen.job.gpus, seen.job.resources_per_instance) == (4, 4, {CHANNEL: 1})


@pytest.mark.parametrize(
    ("where", "eligible"),
    [
        ("device.attributes['gpu.nvidia.com'].productName == 'NVIDIA A100'", ["small"]),
        ("device.attributes['gpu.nvidia.com'].productName.lowerAscii().matches('^.*h100.*$')", ["large"]),
        ("device.capacity['gpu.nvidia.com'].memory.compareTo(quantity('41Gi')) >= 0", ["large"]),
        ("device.capacity['gpu.nvidia.com'].memory.isLessThan(quantity('41Gi'))", ["small"]),
        ("device.attributes['gpu.nvidia.com'].uuid in ['large-0', 'small-0', 'small-1']", ["small"]),
        ("!has(device.attributes['other.io'].x)", ["small", "large"]),
    ],
)
def test_selectors_choose_the_nodes(see, where, eligible):
    nodes = *tray("small", None, 2, "NVIDIA A100", "40Gi"), *tray("large", None, 2, "NVIDIA H100", "80Gi")
    template = claim_template("t", request("gpu.nvidia.com", 2, where))
    assert see(*device_classes(), *nodes, template, pod("p", **claims("t"))).eligible == eligible


@pytest.mark.parametrize(
    ("asked", "words"),
    [
        (None, "ResourceClaimTemplate 't' is not found; save it"),
        (request("fpga"), "DeviceClass 'fpga' is not found"),
        (request("mig.nvidia.com"), "no ResourceSlice offers a device of mig.nvidia.com"),
        (request("gpu.nvidia.com", where="device.driver.reverse() == ''"), "calls reverse()"),
        (request("gpu.nvidia.com", where="device.driver =="), "cannot read the device selector"),
    ],
)
def test_claim_that_cannot_be_counted_waits_and_says_why(see, asked, words):
    seen = see(*trays(1), *([claim_template("t", asked)] if asked else []), pod("p", **claims("t")))
    assert not seen.jobs
    assert words in seen.warnings


def test_other_forms_of_a_request(see):
    def gpus(asked):
        return see(*trays(1), claim_template("t", asked), pod("p", **claims("t"))).job.gpus

    whole = {"deviceClassName": "gpu.nvidia.com"}
    assert gpus(whole | {"count": 3}) == 3
    assert gpus({"exactly": whole | {"allocationMode": "All"}}) == 4
    assert gpus({"firstAvailable": [{"deviceClassName": "mig.nvidia.com"}, whole | {"count": 2}]}) == 2


def test_only_the_newest_slices_and_healthy_devices_count(see):
    cards = [device(f"gpu-{i}", type="gpu") for i in range(3)]
    cards[0]["taints"] = [{"key": "xid", "effect": "NoSchedule"}]
    old_form = [{"name": card["name"], "basic": card} for card in cards]
    assert see(*trays(1), resource_slice("r0n0", "gpu.nvidia.com", old_form, generation=2)).nodes["r0n0"].gpus == 2


def allocated(name, *devices):
    claim = workload(DEVICES, "ResourceClaim", name, {"devices": {"requests": [request("gpu.nvidia.com")]}})
    results = [{"driver": "gpu.nvidia.com", "pool": "r0n1", "device": each} for each in devices]
    terms = [{"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["r0n1"]}]}]
    allocation = {"devices": {"results": results}, "nodeSelector": {"nodeSelectorTerms": terms}}
    return claim | {"status": {"allocation": allocation} if devices else {}}


def sharing(name, claim, **spec):
    return pod(name, 0, resourceClaims=[{"name": "gpu", "resourceClaimName": claim}], **spec)


def test_allocated_claim_counts_once_and_keeps_its_pod_on_its_node(see):
    claim = allocated("c", "gpu-0", "gpu-1")
    seen = see(*trays(2), claim, *(sharing(name, "c", nodeName="r0n1", schedulerName="other") for name in "pq"))
    assert [(each.gpus, each.budget) for each in seen.snapshot.jobs] == [(2, None)]
    assert see(*trays(2), claim, sharing("p", "c")).eligible == ["r0n1"]


def test_pods_that_share_a_new_claim_lie_together_or_wait_for_the_first(see):
    labels = {"gpuplan/gang": "g", "gpuplan/gang-size": "2"}
    seen = see(*trays(2), allocated("c"), *(sharing(name, "c", labels=labels) for name in "pq"))
    assert (seen.job.gpus, seen.job.within) == (1, "kubernetes.io/hostname")
    seen = see(*trays(2), allocated("c"), *(sharing(name, "c") for name in "pq"))
    assert list(seen.jobs) == ["a/pod/p"]
    assert "shares the ResourceClaim 'c'" in seen.warnings


def test_mig_slices_of_a_driver_are_a_named_resource(see):
    parts = [device(f"mig-{i}", type="mig", profile="1g.10gb") for i in range(7)]
    items = *trays(0), node("n0", 0), resource_slice("n0", "gpu.nvidia.com", parts)
    seen = see(*items, claim_template("t", request("mig.nvidia.com", 2)), pod("p", **claims("t")))
    assert (seen.nodes["n0"].gpus, seen.nodes["n0"].resources) == (0, {"gpu.nvidia.com/mig-1g.10gb": 7})
    assert (seen.job.gpus, seen.job.resources_per_instance) == (0, {"gpu.nvidia.com/mig-1g.10gb": 2})


@pytest.mark.parametrize(
    ("labels", "name"),
    [
        ({"nvidia.com/gpu.product": "A10-SHARED"}, "nvidia.com/gpu.shared"),
        ({"nvidia.com/gpu.replicas": "4"}, "nvidia.com/gpu.shared"),
        ({"nvidia.com/gpu.sharing-strategy": "mps"}, "nvidia.com/gpu.shared"),
        ({"cloud.google.com/gke-gpu-sharing-strategy": "time-sharing"}, "nvidia.com/gpu.shared"),
        ({"nvidia.com/gpu.product": "A100-SXM4-40GB-MIG-1g.5gb"}, "nvidia.com/mig-1g.5gb"),
    ],
)
def test_slices_under_the_plain_name_are_never_taken_for_whole_gpus(see, labels, name):
    sliced = node("sliced", 4, labels=labels)
    pods = pod("whole", 1), pod("part", 1, nodeSelector=labels), pod("there", 1, nodeName="sliced", schedulerName="x")
    seen = see(sliced, node("real"), *pods)
    assert (seen.nodes["sliced"].gpus, seen.nodes["sliced"].resources) == (0, {name: 4})
    assert [(each.gpus, each.resources_per_instance) for each in seen.snapshot.jobs] == [
        (0, {name: 1}),
        (1, {}),
        (0, {name: 1}),
    ]
    assert seen.starts() == {"a/pod/part": ["sliced"], "a/pod/whole": ["real"]}
    assert list(see(sliced, pod("one", 1), pod("two", 2)).starts()) == ["a/pod/one"]


@pytest.mark.parametrize(
    "name", ["nvidia.com/mig-1g.5gb", "nvidia.com/gpu.shared", "rdma/hca", "vpc.amazonaws.com/efa"]
)
def test_devices_are_counted(see, name):
    gpus = 0 if name.startswith("nvidia") else 1
    pods = [pod(f"p{i}", gpus, resources={name: "1"}) for i in range(3)]
    assert len(see(node("n0", resources={name: "2"}), node("n1"), *pods).starts()) == 2


def test_device_that_no_node_has_is_named_in_the_wait(see):
    (wait,) = see(pod("p", 0, resources={"nvidia.com/mig-9g.99gb": "1"})).plan().wait
    assert (wait.reason, "nvidia.com/mig-9g.99gb" in wait.message) == ("impossible", True)


@pytest.mark.parametrize("name", ["nvidia.com/gpu-l40", "nvidia.com/a100", "nvidia.com/GA102GL_A10"])
def test_renamed_gpus_are_gpus_that_only_their_own_name_gets(see, name):
    named = node("named", 0, labels={"nvidia.com/gpu.count": "4"}, resources={name: "4"})
    seen = see(named, node("plain", 1), pod("p", 0, resources={name: "2"}), pod("q", 2))
    assert (seen.nodes["named"].gpus, seen.jobs["a/pod/p"].gpus) == (4, 2)
    assert seen.starts() == {"a/pod/p": ["named"]}


def test_gpus_of_two_names_on_one_node_are_told_apart(see):
    mixed = changed(node("n0", 0), "status", allocatable={GPU: "2", "nvidia.com/gpu-t4": "2"})
    assert len(see(mixed, *(pod(f"p{i}", 1) for i in range(3))).starts()) == 2


def test_job_runs_on_while_its_nodes_driver_restarts(see):
    pods = [
        changed(each, "spec", nodeName=name)
        for each, name in zip(gang("g", 2, **claims("gpus")), ("r0n0", "bare"), strict=True)
    ]
    seen = see(*trays(1), node("bare", 0, "r0"), *pods)
    assert (seen.job.gpus, seen.plan().preempt) == (8, [])


def test_saved_list_without_slices_has_a_channel_on_each_node_of_a_clique(see):
    seen = see(node("n0", 4, "r"), node("alone"), IMEX, pod("p", **claims("imex") | {"gpus": 4}))
    assert seen.starts() == {"a/pod/p": ["n0"]}
    assert "no ResourceSlice is listed" in seen.warnings
