"""Kubernetes objects, as small as the API server accepts."""

GPU = "nvidia.com/gpu"


def node(name, gpus=4, rack=None, labels=None, taints=(), cpu="64", resources=None):
    room = {"cpu": cpu, "memory": "512Gi", "pods": "110"} | ({GPU: str(gpus)} if gpus else {}) | (resources or {})
    labels = {"kubernetes.io/hostname": name} | ({"nvidia.com/gpu.clique": rack} if rack else {}) | (labels or {})
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": name, "labels": labels},
        "spec": {"taints": list(taints)},
        "status": {"capacity": room, "allocatable": room, "conditions": [{"type": "Ready", "status": "True"}]},
    }


def pod(name, gpus=4, team="a", labels=None, annotations=None, resources=None, owner=None, phase=None, **spec):
    limits = ({GPU: str(gpus)} if gpus else {}) | (resources or {})
    metadata = {"name": name, "namespace": team, "labels": labels or {}, "annotations": annotations or {}}
    if owner:
        typed = {key: owner[key] for key in ("apiVersion", "kind")}
        uid = owner["metadata"].get("uid", f"uid-of-{owner['metadata']['name']}")
        metadata["ownerReferences"] = [typed | {"name": owner["metadata"]["name"], "uid": uid, "controller": True}]
    container = {"name": "main", "image": "none", "resources": {"limits": limits}}
    spec = {"schedulerName": "gpuplan", "restartPolicy": "Never", "containers": [container]} | spec
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec} | (
        {"status": {"phase": phase}} if phase else {}
    )


def gang(name, size, labels=None, **options):
    labels = {"gpuplan/gang": name, "gpuplan/gang-size": str(size)} | (labels or {})
    return [pod(f"{name}-{rank}", labels=labels, **options) for rank in range(size)]


def job(name, size, completions=None, team="a", **options):
    """An Indexed Job that does not count an eviction as a failure, and fails on anything else."""
    template = pod(name, **options)
    forgive = {"action": "Ignore", "onPodConditions": [{"type": "DisruptionTarget"}]}
    spec = {
        "parallelism": size,
        "completions": completions or size,
        "completionMode": "Indexed",
        "backoffLimit": 0,
        "podFailurePolicy": {"rules": [forgive]},
        "template": {
            "metadata": {key: template["metadata"][key] for key in ("labels", "annotations")},
            "spec": template["spec"],
        },
    }
    return workload("batch/v1", "Job", name, spec, team)


def workload(api_version, kind, name, spec, team="a", annotations=None):
    metadata = {"name": name, "namespace": team, "annotations": annotations or {}}
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": spec}


TRAINER = workload("example.com/v1", "Trainer", "t", {})
"""An owner with no controller, for pods that count as coming back."""


def funded(seconds):
    return {"gpuplan/min-runtime": f"{seconds}s"}


def required(kind, terms):
    return {kind: {"requiredDuringSchedulingIgnoredDuringExecution": terms}}


def node_affinity(key, operator, *values):
    rule = {"key": key, "operator": operator} | ({"values": list(values)} if values else {})
    return required("nodeAffinity", {"nodeSelectorTerms": [{"matchExpressions": [rule]}]})


def pod_affinity(kind, topology, **labels):
    return required(kind, [{"topologyKey": topology, "labelSelector": {"matchLabels": labels}}])


def changed(item, part, **fields):
    return item | {part: item.get(part, {}) | fields}


def racks(*sizes, gpus=4):
    """Racks r0, r1... of so many nodes, two racks to a block."""
    return [
        node(f"r{rack}n{i}", gpus, f"r{rack}", {"rack": f"r{rack}", "block": f"b{rack // 2}"})
        for rack, size in enumerate(sizes)
        for i in range(size)
    ]


def job_set(name, *roles, **spec):
    """A JobSet, and then its Jobs as its controller makes them. A role is `(name, replicas, Job, further fields)`."""
    replicated = [
        {"name": role, "replicas": replicas, "template": {"spec": template["spec"]}} | (more[0] if more else {})
        for role, replicas, template, *more in roles
    ]
    team = roles[0][2]["metadata"]["namespace"]
    found = [workload("jobset.x-k8s.io/v1alpha2", "JobSet", name, {"replicatedJobs": replicated} | spec, team)]
    for role, replicas, template, *_ in roles:
        labels = {"jobset.sigs.k8s.io/jobset-name": name, "jobset.sigs.k8s.io/replicatedjob-name": role}
        inner = template["spec"]["template"]
        inner = changed(inner, "metadata", labels=inner["metadata"]["labels"] | labels)
        labelled = changed(template, "spec", template=inner)
        found += (changed(labelled, "metadata", name=f"{name}-{role}-{index}") for index in range(replicas))
    return found


def pods_of(owner):
    """As the Job controller makes them."""
    name, team, template = owner["metadata"]["name"], owner["metadata"]["namespace"], owner["spec"]["template"]
    pods = []
    for index in range(owner["spec"]["parallelism"]):
        labels = template["metadata"]["labels"] | {"batch.kubernetes.io/job-completion-index": str(index)}
        made = pod(f"{name}-{index}", 0, team, labels, template["metadata"]["annotations"], owner=owner)
        pods.append(made | {"spec": template["spec"]})
    return pods


DEVICES = "resource.k8s.io/v1"
CHANNELS = "compute-domain-default-channel.nvidia.com"


def device_classes():
    """NVIDIA's."""

    def device_class(name, driver, kind, more=""):
        expression = f"device.driver == '{driver}' && device.attributes['{driver}'].type == '{kind}'{more}"
        spec = {"selectors": [{"cel": {"expression": expression}}]}
        return {"apiVersion": DEVICES, "kind": "DeviceClass", "metadata": {"name": name}, "spec": spec}

    first = " && device.attributes['compute-domain.nvidia.com'].id == 0"
    return [
        device_class("gpu.nvidia.com", "gpu.nvidia.com", "gpu"),
        device_class("mig.nvidia.com", "gpu.nvidia.com", "mig"),
        device_class(CHANNELS, "compute-domain.nvidia.com", "channel", first),
    ]


def device(name, capacity=None, **attributes):
    typed = {key: {"int" if isinstance(value, int) else "string": value} for key, value in attributes.items()}
    return {"name": name, "attributes": typed, "capacity": {k: {"value": v} for k, v in (capacity or {}).items()}}


def resource_slice(on, driver, devices, generation=1):
    pool = {"name": on, "generation": generation, "resourceSliceCount": 1}
    spec = {"driver": driver, "nodeName": on, "pool": pool, "devices": devices}
    name = f"{on}-{driver}-{generation}"
    return {"apiVersion": DEVICES, "kind": "ResourceSlice", "metadata": {"name": name}, "spec": spec}


def tray(name, rack, gpus=4, product="NVIDIA GB200", memory="186Gi"):
    """A node whose GPUs and IMEX channels are in ResourceSlices alone. The class selects only the first channel."""
    cards = [
        device(f"gpu-{i}", {"memory": memory}, type="gpu", productName=product, uuid=f"{name}-{i}") for i in range(gpus)
    ]
    imex = [*(device(f"channel-{i}", type="channel", id=i) for i in range(2)), device("daemon-0", type="daemon", id=0)]
    return [
        node(name, 0, rack),
        resource_slice(name, "gpu.nvidia.com", cards),
        resource_slice(name, "compute-domain.nvidia.com", imex),
    ]


def request(device_class, count=1, where=None):
    selectors = {"selectors": [{"cel": {"expression": where}}]} if where else {}
    return {"name": "device", "exactly": {"deviceClassName": device_class, "count": count} | selectors}


def claim_template(name, *requests, team="a"):
    return workload(DEVICES, "ResourceClaimTemplate", name, {"spec": {"devices": {"requests": list(requests)}}}, team)


def claims(*templates):
    """The options of a pod that gets all its devices through these templates."""
    return {"gpus": 0, "resourceClaims": [{"name": name, "resourceClaimTemplateName": name} for name in templates]}


GATE = {"name": "gpuplan/plan"}
GATED = {"schedulerName": "default-scheduler", "schedulingGates": [GATE]}
