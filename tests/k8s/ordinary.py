"""Workloads as their owners write them: for the default scheduler, and with Kubernetes' defaults."""

from tests.k8s import builders
from tests.k8s.builders import workload

DEFAULT = {"schedulerName": "default-scheduler"}
SLOW_DISKS = {
    "apiVersion": "storage.k8s.io/v1",
    "kind": "StorageClass",
    "metadata": {"name": "slow"},
    "provisioner": "example.com/slow",
    "volumeBindingMode": "WaitForFirstConsumer",
}
_DISK = {"accessModes": ["ReadWriteOnce"], "storageClassName": "slow"}


def pod(*arguments, **options):
    return builders.pod(*arguments, **DEFAULT | options)


def gang(*arguments, **options):
    return builders.gang(*arguments, **DEFAULT | options)


def _template(name, **options):
    made = pod(name, **options)
    labels = made["metadata"]["labels"] | {"app": name}
    return {"metadata": {"labels": labels, "annotations": made["metadata"]["annotations"]}, "spec": made["spec"]}


def job(name, size, team, spec=None, **options):
    sizes = {"parallelism": size, "completions": size, "completionMode": "Indexed"}
    return workload("batch/v1", "Job", name, sizes | {"template": _template(name, **options)} | (spec or {}), team)


def replicated(kind, name, size, team, **options):
    """A Deployment or a StatefulSet."""
    template = _template(name, restartPolicy="Always", **options)
    spec = {"replicas": size, "selector": {"matchLabels": {"app": name}}, "template": template}
    return workload("apps/v1", kind, name, spec, team)


def is_rolled_out(item):
    status, size = item["status"], item["spec"]["replicas"]
    counts = {status.get(key, 0) for key in ("replicas", "updatedReplicas", "readyReplicas")}
    return status.get("observedGeneration") == item["metadata"]["generation"] and counts == {size}


def disruption_budget(name, team, most=1):
    spec = {"maxUnavailable": most, "selector": {"matchLabels": {"app": name}}}
    return workload("policy/v1", "PodDisruptionBudget", name, spec, team)


def disk(name, team):
    return workload("v1", "PersistentVolumeClaim", name, _DISK | {"resources": {"requests": {"storage": "1Gi"}}}, team)


def mounting(name):
    return {"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": name}}]}


def is_wanted(claim):
    """Whether kube-scheduler waits for its volume."""
    asked = "volume.kubernetes.io/selected-node" in claim["metadata"].get("annotations", {})
    return asked and "volumeName" not in claim["spec"]


def provision(lab, claim):
    """As a driver and the volume controller would."""
    meta, name = claim["metadata"], f"pvc-{claim['metadata']['uid']}"
    spec = _DISK | {"capacity": {"storage": "1Gi"}, "hostPath": {"path": "/data"}}
    spec["claimRef"] = {key: meta[key] for key in ("namespace", "name", "uid")}
    lab.create(workload("v1", "PersistentVolume", name, spec))
    address = f"/api/v1/namespaces/{meta['namespace']}/persistentvolumeclaims/{meta['name']}"
    bound = {"annotations": {"pv.kubernetes.io/bind-completed": "yes"}}
    lab.patch(address, {"metadata": bound, "spec": {"volumeName": name}})
    lab.patch(f"{address}/status", {"status": {"phase": "Bound"}})
