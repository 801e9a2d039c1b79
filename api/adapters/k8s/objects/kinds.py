"""The kinds of object that the adapter reads, and where the API server lists them."""

from __future__ import annotations

from typing import Any, NamedTuple

Json = dict[str, Any]


class Reference(NamedTuple):
    """Names an object in any version of its API group. One that has no namespace is in `default`."""

    group: str
    kind: str
    namespace: str
    name: str


class ObjectKind(NamedTuple):
    """A kind of object. `versions` are those whose fields the adapter understands, the newest first."""

    group: str
    name: str
    plural: str
    versions: tuple[str, ...] = ("v1",)

    def path(self, version: str) -> str:
        """Where all its objects are listed."""
        return f"/apis/{self.group}/{version}/{self.plural}" if self.group else f"/api/{version}/{self.plural}"

    def address(self, named: Reference) -> str:
        """Where one of its objects is, for a kind that has one version and namespaces."""
        return f"/apis/{self.group}/{self.versions[0]}/namespaces/{named.namespace}/{self.plural}/{named.name}"

    def named(self, namespace: str, name: str) -> Reference:
        """A reference to one of its objects."""
        return Reference(self.group, self.name, namespace, name)

    def includes(self, reference: Reference | None) -> bool:
        """Whether the object is of this kind."""
        return reference is not None and reference.kind == self.name and reference.group == self.group


NODE = ObjectKind("", "Node", "nodes")
POD = ObjectKind("", "Pod", "pods")
VOLUME = ObjectKind("", "PersistentVolume", "persistentvolumes")
VOLUME_CLAIM = ObjectKind("", "PersistentVolumeClaim", "persistentvolumeclaims")
STORAGE_CLASS = ObjectKind("storage.k8s.io", "StorageClass", "storageclasses")
DISRUPTION_BUDGET = ObjectKind("policy", "PodDisruptionBudget", "poddisruptionbudgets")
PRIORITY_CLASS = ObjectKind("scheduling.k8s.io", "PriorityClass", "priorityclasses")
KUEUE_PRIORITY = ObjectKind(
    "kueue.x-k8s.io", "WorkloadPriorityClass", "workloadpriorityclasses", ("v1beta2", "v1beta1")
)
HYPER_NODE = ObjectKind("topology.volcano.sh", "HyperNode", "hypernodes", ("v1alpha1",))

_DEVICE_VERSIONS = ("v1", "v1beta2", "v1beta1")
RESOURCE_SLICE = ObjectKind("resource.k8s.io", "ResourceSlice", "resourceslices", _DEVICE_VERSIONS)
DEVICE_CLASS = ObjectKind("resource.k8s.io", "DeviceClass", "deviceclasses", _DEVICE_VERSIONS)
RESOURCE_CLAIM = ObjectKind("resource.k8s.io", "ResourceClaim", "resourceclaims", _DEVICE_VERSIONS)
CLAIM_TEMPLATE = ObjectKind("resource.k8s.io", "ResourceClaimTemplate", "resourceclaimtemplates", _DEVICE_VERSIONS)

JOB = ObjectKind("batch", "Job", "jobs")
REPLICA_SET = ObjectKind("apps", "ReplicaSet", "replicasets")
STATEFUL_SET = ObjectKind("apps", "StatefulSet", "statefulsets")
VOLCANO_JOB = ObjectKind("batch.volcano.sh", "Job", "jobs", ("v1alpha1",))
TRAIN_JOB = ObjectKind("trainer.kubeflow.org", "TrainJob", "trainjobs", ("v1alpha1",))
KUBEFLOW_JOBS = (
    ObjectKind("kubeflow.org", "MPIJob", "mpijobs", ("v2beta1",)),
    *(ObjectKind("kubeflow.org", name, f"{name.lower()}s") for name in ("PyTorchJob", "TFJob", "JAXJob", "XGBoostJob")),
)
JOB_SET = ObjectKind("jobset.x-k8s.io", "JobSet", "jobsets", ("v1alpha2",))
LEADER_WORKER_SET = ObjectKind("leaderworkerset.x-k8s.io", "LeaderWorkerSet", "leaderworkersets")
RAY_CLUSTER = ObjectKind("ray.io", "RayCluster", "rayclusters")
GROVE_GANG = ObjectKind("scheduler.grove.io", "PodGang", "podgangs", ("v1alpha1",))
VOLCANO_GROUP = ObjectKind("scheduling.volcano.sh", "PodGroup", "podgroups", ("v1beta1",))
KAI_GROUP = ObjectKind("scheduling.run.ai", "PodGroup", "podgroups", ("v2alpha2",))
COSCHEDULING_GROUP = ObjectKind("scheduling.x-k8s.io", "PodGroup", "podgroups", ("v1alpha1",))
NATIVE_WORKLOAD = ObjectKind("scheduling.k8s.io", "Workload", "workloads", ("v1alpha1",))
NATIVE_GROUP = ObjectKind("scheduling.k8s.io", "PodGroup", "podgroups", ("v1beta1", "v1alpha3", "v1alpha2"))

_NAMED_BY_PODS = (
    JOB,
    REPLICA_SET,
    STATEFUL_SET,
    VOLCANO_JOB,
    JOB_SET,
    LEADER_WORKER_SET,
    RAY_CLUSTER,
    GROVE_GANG,
    VOLCANO_GROUP,
    KAI_GROUP,
    COSCHEDULING_GROUP,
    NATIVE_WORKLOAD,
    NATIVE_GROUP,
    *KUBEFLOW_JOBS,
    RESOURCE_CLAIM,
    CLAIM_TEMPLATE,
)
NAMED_BY_PODS = {(kind.group, kind.name): kind for kind in _NAMED_BY_PODS}
"""The kinds that are read only while some pod refers to one, by group and name."""

SUSPENDABLE = {(kind.group, kind.name): kind for kind in (JOB, JOB_SET, TRAIN_JOB, *KUBEFLOW_JOBS)}

ALL = (
    *(NODE, POD, VOLUME, VOLUME_CLAIM, STORAGE_CLASS, DISRUPTION_BUDGET, HYPER_NODE, RESOURCE_SLICE, DEVICE_CLASS),
    *(PRIORITY_CLASS, KUEUE_PRIORITY, TRAIN_JOB),
    *_NAMED_BY_PODS,
)
"""What the adapter's account must be allowed to list."""
