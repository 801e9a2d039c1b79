"""A job in a snapshot: its roles, its run and its reservation."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Annotated, Any, Protocol, Self

from pydantic import (
    ConfigDict,
    Field,
    ModelWrapValidatorHandler,
    SerializerFunctionWrapHandler,
    model_serializer,
    model_validator,
)

from gpuplan.models.schema import checks, fields, limits
from gpuplan.models.schema.fields import Record


class Run(Record):
    """Where a job runs now."""

    started_at: fields.StartTime
    """When this run began."""
    nodes: fields.NodeList
    """One entry an instance, role by role and segment by segment. Host ranges may be used."""
    protected_until: fields.Time | None = None
    """Copied from the plan that started the job. By default `started_at + min_runtime` for a job with a budget."""
    stopping: fields.Flag = False
    """It has already been told to exit."""
    checkpointed_at: fields.Time | None = None
    """When it last saved its work."""
    notified_at: fields.Time | None = None
    """When it was warned of a stop. A warning lapses after twice `policy.max_notice`."""
    role_sizes: fields.RoleSizes = Field(default_factory=dict)
    """How many of `nodes` each role has, for the roles that are short."""
    resizes: fields.Count = 0
    """How often this run has been resized. The more often, the dearer the next time."""


class Reservation(Record):
    """A date and nodes promised to a waiting job."""

    start_by: fields.Time
    """The job starts at this time at the latest."""
    nodes: fields.NodeList
    """One entry an instance, role by role and segment by segment. Host ranges may be used."""
    role_sizes: fields.RoleSizes = Field(default_factory=dict)
    """As in a run."""


class Place(Protocol):
    """A run, a reservation, or a step of a plan."""

    @property
    def nodes(self) -> Sequence[str]: ...

    @property
    def role_sizes(self) -> Mapping[str, int]: ...


class Instances(Record):
    """Like instances: those of a role, or all those of a job that has no roles."""

    gpus_per_instance: fields.InstanceGpus
    """An instance lies on one node."""
    instances: fields.Instances = 1
    """They start, move and stop together."""
    min_instances: fields.Instances | None = None
    """It runs on any number from this up to `instances`, in whole segments. By default `instances`."""
    segment: fields.Segment | None = None
    """How many instances must share a domain. `auto`: all of them, or the largest of 16, 8, 4, 2, 1 that fits."""
    distinct_nodes: fields.Flag = False
    """At most one instance a node."""
    distinct_domains: fields.Flag = False
    """At most one segment in a domain."""
    within: fields.OptionalId = None
    """A label's key, or `domain`: all instances lie on nodes with one value of it."""
    prefer_within: fields.Names = Field(default_factory=list)
    """Such keys, the one that matters most first. The instances span as few values as the free room allows."""
    gpu_types: fields.GpuTypes = Field(default_factory=list)
    """The types that it may use; all instances of a role get the same one. Empty: any, or for a role the job's."""
    node_selector: fields.Selector = Field(default_factory=dict)
    """Labels that a node must have, each with a value or a list of allowed values. Empty, for a role: the job's."""
    cpus_per_instance: fields.Resource = 0.0
    """Counted against a node's `cpus`."""
    memory_gib_per_instance: fields.Resource = 0.0
    """Counted against a node's `memory_gib`."""
    resources_per_instance: fields.Resources = Field(default_factory=dict)
    """Counted against a node's `resources`."""

    @property
    def fewest(self) -> int:
        """The instances that it cannot do without."""
        return self.min_instances or self.instances


class Role(Instances):
    """One part of a gang of unlike instances."""

    name: fields.Id
    """Unique in its job."""


Roles = Annotated[list[Role], Field(max_length=limits.ROLES)]


def _size_or_roles(schema: dict[str, Any]) -> None:
    schema["anyOf"] = [{"required": ["gpus_per_instance"]}, {"required": ["roles"]}]
    schema["properties"]["gpus_per_instance"].pop("default", None)


class Job(Instances):
    """A gang, pending or running."""

    model_config = ConfigDict(json_schema_extra=_size_or_roles)

    id: fields.Id
    """Its name, unique among jobs."""
    gpus_per_instance: fields.InstanceGpus = 0
    """An instance lies on one node. Required, unless the job has `roles`."""
    roles: Roles = Field(default_factory=list)
    """Unlike parts of one gang, in place of `instances` and `gpus_per_instance`."""
    budget: fields.OptionalId = None
    """A leaf of the budget tree. Any other name counts as none, with a warning."""
    user: fields.OptionalId = None
    """Whose job it is."""
    usage_factor: fields.Resource = 1.0
    """Its hours are charged so many times."""
    limits: fields.Names = Field(default_factory=list)
    """Ids in the snapshot's `limits`."""
    min_runtime: fields.Duration = 0.0
    """The protection that it asks for, cut to `policy.max_min_runtime`. With 0 it is spare work."""
    time_limit: fields.TimeLimit | None = None
    """The cluster ends a run after so long. It cuts `min_runtime`."""
    notice: fields.Duration = 0.0
    """The warning that it gets before it is stopped or moved, cut to `policy.max_notice`."""
    restart_cost: fields.Duration = 0.0
    """How long it takes to get going again."""
    checkpoint_every: fields.Period | None = None
    """It saves its work so often, counted from `checkpointed_at` or, before its first, from when it got going."""
    resumable: fields.Flag = True
    """It is requeued if it is preempted."""
    migratable: fields.Flag = False
    """It may be moved by checkpoint and restore."""
    replace_lost: fields.Flag = False
    """When it loses an instance, the others can wait for a replacement."""
    preempts: fields.Flag = True
    """If false, nothing is ever stopped for it."""
    expedite: fields.Flag = False
    """An operator's order: it is funded, and its turn has come, before any other's."""
    priority: fields.Integer = 0
    """Higher goes first, within its own budget only."""
    submitted_at: fields.Time | None = None
    """Among like jobs the older goes first. By default `now`."""
    queued_at: fields.Time | None = None
    """When it last joined the queue. By default `submitted_at` if `restarts` is 0, and else `now`."""
    not_before: fields.Time | None = None
    """It does not start before this time. Backs off a job that failed to launch."""
    restarts: fields.Count = 0
    """Its earlier runs."""
    run: Run | None = None
    """Absent while it is pending."""
    reservation: Reservation | None = None
    """Copied from the last plan."""

    @property
    def parts(self) -> list[Role] | list[Job]:
        """Its roles, in the order of its lists of nodes. A job that has none is its own one part."""
        return self.roles or [self]

    @property
    def instance_count(self) -> int:
        """The instances of all its roles."""
        return sum(role.instances for role in self.roles) if self.roles else self.instances

    @property
    def gpus(self) -> int:
        """The GPUs of all its instances."""
        if self.roles:
            return sum(role.instances * role.gpus_per_instance for role in self.roles)
        return self.instances * self.gpus_per_instance

    @property
    def elastic(self) -> bool:
        """Whether it runs on more than one number of instances."""
        if not self.roles:
            return self.min_instances is not None and self.min_instances < self.instances
        return any(role.fewest < role.instances for role in self.roles)

    def sizes(self, place: Place) -> list[int]:
        """The instances of each role in a list of nodes.

        Where that is not stated, the elastic roles are short, the last one first, and only then the others.
        """
        if not self.roles:
            return [len(place.nodes)]
        sizes = [place.role_sizes.get(role.name, role.instances) for role in self.roles]
        for floors in ([role.fewest for role in self.roles], [0] * len(sizes)):
            for position in reversed(range(len(sizes))):
                sizes[position] -= max(0, min(sum(sizes) - len(place.nodes), sizes[position] - floors[position]))
        return sizes

    def gpus_in(self, place: Place) -> int:
        """The GPUs that it holds on a list of nodes."""
        if not self.roles:
            return len(place.nodes) * self.gpus_per_instance
        return sum(size * part.gpus_per_instance for size, part in zip(self.sizes(place), self.parts, strict=True))

    @property
    def promise(self) -> Reservation | None:
        """Its reservation, which covers only the first `min_instances` of each role."""
        given = self.reservation
        if given is None or not self.elastic:
            return given
        nodes, first = [], 0
        for size, part in zip(self.sizes(given), self.parts, strict=True):
            nodes += given.nodes[first : first + min(size, part.fewest)]
            first += size
        return Reservation.model_construct(start_by=given.start_by, nodes=nodes)

    def exiting(self, now: datetime) -> bool:
        """Whether it runs, but has been told to exit or has reached its time limit."""
        if self.run is None:
            return False
        timed_out = self.time_limit is not None and (now - self.run.started_at).total_seconds() >= self.time_limit
        return self.run.stopping or timed_out

    @model_validator(mode="wrap")
    @classmethod
    def _as_a_whole(cls, data: Any, handler: ModelWrapValidatorHandler[Self]) -> Self:
        if not isinstance(data, dict):
            return handler(data)
        return checks.validate_beside(checks.faults_in_job(data), handler, data)

    @model_serializer(mode="wrap")
    def _readable_again(self, handler: SerializerFunctionWrapHandler):  # type: ignore[no-untyped-def]
        """Beside roles, a job's own size would be refused. A return type would take the place of the JSON Schema."""
        written = handler(self)
        for name in checks.ROLE_ONLY_FIELDS if self.roles else ():
            written.pop(name, None)
        if not self.roles:
            written.setdefault("gpus_per_instance", self.gpus_per_instance)
        return written
