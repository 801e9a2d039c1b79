"""A snapshot: everything that one plan is made from."""

from __future__ import annotations

from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import BeforeValidator, ConfigDict, Field, ModelWrapValidatorHandler, model_validator

from gpuplan.models.schema import checks, fields, hosts, limits, scalars
from gpuplan.models.schema.fields import Record
from gpuplan.models.schema.weights import Weights


class Node(Record):
    """A machine, or a range of like machines."""

    id: fields.Hosts
    """Its name, or a Slurm host range such as `gb[01-18]`."""
    gpus: fields.NodeGpus
    """Its working GPUs."""
    gpu_type: fields.GpuType = ""
    """Compared without regard to case."""
    domain: fields.OptionalId = None
    """Its NVLink domain. By default the node is a domain alone."""
    state: fields.State = "up"
    """A `cordoned` node takes nothing new and evicts nothing; a `draining` one is to be emptied."""
    cpus: fields.Resource | None = None
    """CPUs that the jobs in this snapshot may use. Unlimited by default."""
    memory_gib: fields.Resource | None = None
    """Memory that the jobs in this snapshot may use. Unlimited by default."""
    labels: fields.Labels = Field(default_factory=dict)
    """What a job's `node_selector` is matched against."""


class Budget(Record):
    """A team's or a division's claim on the cluster."""

    id: fields.Id
    """Its name, unique in the whole tree."""
    share: fields.Share
    """A weight among siblings. Siblings that are all 0 split evenly."""
    parent: fields.OptionalId = None
    """The budget above it. Jobs belong to leaves."""
    used_gpu_hours: fields.Amount = 0.0
    """Charged to it inside the lookback window. A parent's use is its own plus its children's."""
    max_gpus: fields.Count | None = None
    """A cap on the GPUs held at once by all jobs under it."""


class Run(Record):
    """Where a job runs now."""

    started_at: fields.StartTime
    """When this run began."""
    nodes: fields.NodeList
    """One entry an instance, segment by segment. Host ranges may be used."""
    protected_until: fields.Time | None = None
    """Copied from the plan that started the job. By default `started_at + min_runtime` for a job with a budget."""
    stopping: fields.Flag = False
    """It has already been told to exit."""


class Reservation(Record):
    """A date and nodes promised to a waiting job."""

    start_by: fields.Time
    """The job starts at this time at the latest."""
    nodes: fields.NodeList
    """One entry an instance, segment by segment. Host ranges may be used."""


class Job(Record):
    """A gang of like instances, pending or running."""

    id: fields.Id
    """Its name, unique among jobs."""
    gpus_per_instance: fields.InstanceGpus
    """An instance lies on one node."""
    instances: fields.Instances = 1
    """They start, move and stop together."""
    budget: fields.OptionalId = None
    """A leaf of the budget tree. Any other name counts as none, with a warning."""
    min_runtime: fields.Duration = 0.0
    """The protection that it asks for, cut to `policy.max_min_runtime`. With 0 it is spare work."""
    resumable: fields.Flag = True
    """It is requeued if it is preempted."""
    migratable: fields.Flag = False
    """It may be moved by checkpoint and restore."""
    segment: fields.Segment | None = None
    """How many instances must share a domain. `auto`: the whole job, or the largest of 16, 8, 4, 2, 1 that fits."""
    distinct_nodes: fields.Flag = False
    """At most one instance a node."""
    gpu_types: fields.GpuTypes = Field(default_factory=list)
    """The types that it may use; all its instances get the same one. Empty: any."""
    node_selector: fields.Selector = Field(default_factory=dict)
    """Labels that a node must have, each with a value or a list of allowed values."""
    cpus_per_instance: fields.Resource = 0.0
    """Counted against a node's `cpus`."""
    memory_gib_per_instance: fields.Resource = 0.0
    """Counted against a node's `memory_gib`."""
    priority: fields.Integer = 0
    """Higher goes first, within its own budget only."""
    submitted_at: fields.Time | None = None
    """Among like jobs the older goes first. By default `now`."""
    not_before: fields.Time | None = None
    """It does not start before this time. Backs off a job that failed to launch."""
    restarts: fields.Count = 0
    """Its earlier runs."""
    run: Run | None = None
    """Absent while it is pending."""
    reservation: Reservation | None = None
    """Copied from the last plan."""

    @model_validator(mode="wrap")
    @classmethod
    def _run_fits(cls, data: Any, handler: ModelWrapValidatorHandler[Self]) -> Self:
        if not isinstance(data, dict) or data.get("run") is None:
            return handler(data)
        return checks.validate_beside(checks.oversized_run(data), handler, data)


class Policy(Record):
    """The operator's choices."""

    meaningful_nulls: ClassVar[frozenset[str]] = frozenset({"max_avoidable_partial_nodes"})

    lookback: fields.PolicyDuration = 7 * 86_400.0
    """The window that `used_gpu_hours` covers."""
    max_min_runtime: fields.PolicyDuration = 8 * 3600.0
    """The longest protection that a job gets."""
    max_avoidable_partial_nodes: fields.Count | None = 2
    """The bound on fragmentation in each pool: SIF times the number of nodes. Null turns it off."""
    migrate_protected: fields.Flag = False
    """Migratable jobs may also move while they are protected."""
    reclaim: fields.Flag = True
    """If false, nothing is preempted to make room and no date is promised."""
    debug_gpus: fields.Count = 8
    """The GPUs of debug jobs that each budget may start ahead of the queue."""
    weights: Weights = Field(default_factory=Weights)
    """The objective's terms."""


Nodes = Annotated[list[Node], checks.at_most(limits.NODES, "nodes")]
Budgets = Annotated[list[Budget], checks.at_most(limits.BUDGETS, "budgets")]
Jobs = Annotated[list[Job], checks.at_most(limits.JOBS, "jobs")]

_ANNOTATIONS = {
    "$schema": {"type": "string", "description": "For editors. Planning ignores it."},
    "expect": {"type": "object", "description": "The right answer, for `gpuplan regress`. Planning ignores it."},
}


def _allow_annotations(schema: dict[str, Any]) -> None:
    schema["properties"].update(_ANNOTATIONS)


class Snapshot(Record):
    """A cluster at one moment: its nodes, budgets and jobs, and the policy to plan them by."""

    model_config = ConfigDict(json_schema_extra=_allow_annotations)

    version: Annotated[Literal[1], BeforeValidator(scalars.read_integer)] = 1
    """The version of this format."""
    now: fields.Now
    """The moment to plan for. Times with no offset take this one's."""
    nodes: Nodes
    """Every node, whatever its state."""
    budgets: Budgets = Field(default_factory=list)
    """The budget tree."""
    jobs: Jobs = Field(default_factory=list)
    """Running and pending jobs."""
    policy: Policy = Field(default_factory=Policy)
    """The operator's choices."""
    capacity_gpu_hours: fields.Amount | None = None
    """What the budgets share. By default all listed GPUs times the lookback."""

    @model_validator(mode="wrap")
    @classmethod
    def _as_a_whole(cls, data: Any, handler: ModelWrapValidatorHandler[Self]) -> Self:
        if not isinstance(data, dict):
            return handler(data)
        data = {key: value for key, value in data.items() if key not in _ANNOTATIONS}
        with fields.snapshot_scope(data.get("now")):
            snapshot = checks.validate_beside(checks.faults_between_records(data), handler, data)
        # Only now is it known that the ranges stay within the limit on nodes.
        snapshot.nodes[:] = _spell_out(snapshot.nodes)
        return snapshot


def _spell_out(nodes: list[Node]) -> list[Node]:
    spelled: list[Node] = []
    for node in nodes:
        if hosts.is_range(node.id):
            spelled += (node.model_copy(update={"id": name}) for name in hosts.expand_hosts(node.id))
        else:
            spelled.append(node)
    return spelled
