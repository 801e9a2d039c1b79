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


def funded(seconds):
    return {"gpuplan/min-runtime": f"{seconds}s"}


def required(kind, terms):
    return {kind: {"requiredDuringSchedulingIgnoredDuringExecution": terms}}


def node_affinity(key, operator, *values):
    rule = {"key": key, "operator": operator} | ({"values": list(values)} if values else {})
    return required("nodeAffinity", {"nodeSelectorTerms": [{"matchExpressions": [rule]}]})


def pod_affinity(kind, topology, **labels):
    return required(kind, [{"topologyKey": topology, "labelSelector": {"matchLabels": labels}}])
