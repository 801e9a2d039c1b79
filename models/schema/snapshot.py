"""A snapshot: everything that one plan is made from."""

from __future__ import annotations

from datetime import datetime
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, ModelWrapValidatorHandler, model_validator

from gpuplan.models.schema import checks, fields, hosts, limits, scalars
from gpuplan.models.schema.fields import Record
from gpuplan.models.schema.job import Job
from gpuplan.models.schema.weights import Weights
from gpuplan.models.schema.windows import Booking, Boost, Maintenance, one_at_a_time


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
    """What a job's `node_selector` is matched against, and the levels that `within` names."""
    resources: fields.Resources = Field(default_factory=dict)
    """Whole amounts by name: MIG slices, NICs, scratch space. It has none of what it does not name."""
    maintenance: Annotated[list[Maintenance], Field(max_length=limits.WINDOWS)] = Field(default_factory=list)
    """Times in which it is `draining`."""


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
    used_by_user: fields.HoursByUser = Field(default_factory=dict)
    """Each user's part of `used_gpu_hours`."""
    boosts: Annotated[list[Boost], Field(max_length=limits.WINDOWS), AfterValidator(one_at_a_time)] = Field(
        default_factory=list
    )
    """Times in which it has another share."""


class Limit(Record):
    """A cap across the budget tree, such as a user's or a QOS's. Jobs name it in their `limits`."""

    id: fields.Id
    """Its name, unique among limits."""
    max_gpus: fields.Count | None = None
    """A cap on the GPUs that its jobs hold at once."""
    max_jobs: fields.Count | None = None
    """A cap on how many of its jobs run at once."""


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
    """If false, nothing is preempted to make room and dates come from time limits."""
    debug_gpus: fields.Count = 8
    """The GPUs of debug jobs that each budget may start ahead of the queue."""
    prices: fields.Prices = Field(default_factory=dict)
    """The price of an hour, by GPU type or resource name. By default 1 for a GPU and 0 for a named resource."""
    far_behind: fields.Fraction = 0.1
    """A leaf with more than this part of its entitlement unused is assured of its whole share."""
    floor: fields.Fraction = 0.25
    """The part of its share that any other solvent leaf is assured of."""
    patience: fields.PolicyDuration = 24 * 3600.0
    """The least that a leaf's first in line waits before its turn comes."""
    margin: fields.Fraction = 0.03
    """A budget is at the line while its deficit, either way, is within this part of its entitlement."""
    fair_between_users: fields.Flag = False
    """Within a leaf the user who has used and holds less goes first, and a priority orders only one user's jobs."""
    max_notice: fields.PolicyDuration = 1800.0
    """The longest warning that a job gets."""
    checkpoint_every: fields.Period | None = None
    """For the resumable jobs that state none."""
    weights: Weights = Field(default_factory=Weights)
    """The objective's terms."""

    def warning_stands(self, notified_at: datetime | None, now: datetime) -> bool:
        """Whether a job that was warned at this time still counts as warned."""
        return notified_at is not None and (now - notified_at).total_seconds() <= 2 * self.max_notice


Nodes = Annotated[list[Node], checks.at_most(limits.NODES, "nodes")]
Budgets = Annotated[list[Budget], checks.at_most(limits.BUDGETS, "budgets")]
Jobs = Annotated[list[Job], checks.at_most(limits.JOBS, "jobs")]
Limits = Annotated[list[Limit], checks.at_most(limits.LIMITS, "limits")]
Bookings = Annotated[list[Booking], checks.at_most(limits.BOOKINGS, "bookings")]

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
    limits: Limits = Field(default_factory=list)
    """Caps across the budget tree."""
    bookings: Bookings = Field(default_factory=list)
    """Nodes set aside for budgets."""
    policy: Policy = Field(default_factory=Policy)
    """The operator's choices."""
    capacity_gpu_hours: fields.Amount | None = None
    """What the budgets share. By default all listed GPUs and resources, at their prices, times the lookback."""

    @model_validator(mode="wrap")
    @classmethod
    def _as_a_whole(cls, data: Any, handler: ModelWrapValidatorHandler[Self]) -> Self:
        if not isinstance(data, dict):
            return handler(data)
        data = {key: value for key, value in data.items() if key not in _ANNOTATIONS}
        with fields.snapshot_scope(data.get("now")):
            snapshot = checks.validate_beside(checks.faults_between_records(data), handler, data)
        checks.refuse(checks.double_bookings(snapshot.bookings))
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
