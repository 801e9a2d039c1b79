"""Jobs, and their shapes. A shape is a list of roles, usually of one."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from typing import TYPE_CHECKING

from gpuplan.models import schema
from gpuplan.models.problem.budgets import Cap, Curve, PlannedBudget, Share
from gpuplan.models.problem.checkpoints import Saves
from gpuplan.models.problem.resources import Vector, plus
from gpuplan.models.problem.shares import Floor, Part
from gpuplan.models.problem.topology import GPU_TYPE, Nodes, NodeSet

if TYPE_CHECKING:
    from gpuplan.models.problem.elastic import Growth, Pieces

DEBUG_SECONDS = 15 * 60
DEBUG_JOB_GPUS = 8
GPU_PARTS = 8
"""Where work is weighed, an instance with no GPU counts as one such part of a GPU."""


class Tier(IntEnum):
    """A class of work."""

    SPARE = 0
    OVER_BUDGET = 1
    FUNDED = 2


class Right(IntEnum):
    """Why a waiting job may start whatever the objective says. A start keeps its room against the weaker ones."""

    NONE = 0
    SHARE = 1
    DEBUG = 2
    TURN = 3
    BOOKING = 4
    DATE = 5


@dataclass(slots=True, eq=False)
class PlannedRole:
    """Like instances. Equal roles are one object."""

    instances: int
    need: Vector
    gpus: int
    """Of one instance."""
    nodes: NodeSet
    """The nodes, in any state, that it may use and that would hold an instance if they were empty."""
    segment: int = 1
    distinct_nodes: bool = False
    distinct_domains: bool = False
    within: str | None = None
    prefer_within: tuple[str, ...] = ()
    fewest: int = 0
    """Its `min_instances`, if it is elastic."""

    @property
    def levels(self) -> tuple[str, ...]:
        """The levels at which all its instances must agree."""
        if self.instances == 1 and not self.fewest:
            return ()
        return (GPU_TYPE,) * bool(self.gpus) + ((self.within,) if self.within else ())

    @property
    def in_segments(self) -> bool:
        """Whether domains matter to it."""
        return self.segment > 1 or self.distinct_domains

    @property
    def most_on_a_node(self) -> int:
        return 1 if self.distinct_nodes else self.instances


@dataclass(slots=True, eq=False)
class Shape:
    """What a job asks of the nodes. Equal shapes are one object."""

    roles: tuple[PlannedRole, ...]
    within: str | None
    """The level at which all roles must agree. A job that names no roles has it on its one role."""
    prefer_within: tuple[str, ...]
    share: Share
    instances: int
    gpus: int
    amount: int
    """How much it takes of the resource that its share is reckoned in."""
    weight: float
    """Its GPUs or, if it has none, what its instances count as."""
    elastic: bool = False

    @property
    def simple(self) -> bool:
        """Whether its one role says all there is to say."""
        return len(self.roles) == 1 and not self.within

    @property
    def prefers(self) -> bool:
        """Whether it, or any role, has a `prefer_within`."""
        return bool(self.prefer_within) or any(role.prefer_within for role in self.roles)

    def by_role(self, nodes: Sequence[int]) -> Iterator[tuple[PlannedRole, Sequence[int]]]:
        """Each role with its part of a job's nodes."""
        first = 0
        for role in self.roles:
            yield role, nodes[first : first + role.instances]
            first += role.instances

    def role_at(self, entry: int) -> PlannedRole:
        """The role of an entry in a job's list of nodes."""
        for role in self.roles:
            if entry < role.instances:
                break
            entry -= role.instances
        return role

    def taken_of(self, share: Share, nodes: Sequence[int]) -> int:
        """How much of a share's resource a job takes on the share's nodes, if it lies on these."""
        inside = share.nodes.flags.__getitem__
        if len(self.roles) == 1:
            return self.roles[0].need[share.resource] * sum(map(inside, nodes))
        return sum(role.need[share.resource] * sum(map(inside, part)) for role, part in self.by_role(nodes))

    def loads(self, nodes: Sequence[int]) -> dict[int, Vector]:
        """What a job takes of each node if it lies on these."""
        if self.instances == 1 == len(nodes):
            return {nodes[0]: self.roles[0].need}
        if len(self.roles) == 1:
            loads = dict.fromkeys(nodes, self.roles[0].need)
            if len(loads) == len(nodes):
                return loads
        loads = {}
        for role, part in self.by_role(nodes):
            for node in part:
                loads[node] = plus(loads[node], role.need) if node in loads else role.need
        return loads


@dataclass(slots=True, eq=False)
class PlannedJob:
    """A job, waiting or running. An elastic one stands here for its minimum, and `elastic` says what else it has."""

    index: int
    """Its place by age."""
    spec: schema.Job = field(repr=False)
    id: str
    budget: PlannedBudget | None = field(repr=False)
    shape: Shape = field(repr=False)
    gpus: int
    priority: int
    min_runtime: float
    tier: Tier
    until: float
    """The end of its protection: of the window it has, or of the one that a start now would give it."""
    caps: tuple[tuple[Cap, int], ...] = ()
    """Each cap that it counts against, and by how much."""
    ends: float = math.inf
    """When its time limit ends its run, or would end one that starts now."""
    stoppable_at: float = 0.0
    """When its notice would end, if it started or moved now and the next plan warned it."""
    delay: float = 0.0
    """How long its start or its move may have to wait for the notices of others."""
    user: str | None = None
    """None unless the policy is fair between users."""
    standing: tuple[float, int] = (0.0, 0)
    """Its user's place in its leaf. The lower goes first."""
    preempts: bool = True
    """Whether other jobs may be stopped for it."""
    ready: bool = True
    possible: bool = True
    debug: bool = False
    """It is small, short and on its first run."""
    turn_at: float | None = None
    """Set for its leaf's first in line, and for an expedited job."""
    turn: int | None = None
    """Its place among the turns that have come."""
    right: Right = Right.NONE
    """The strongest that it has."""
    awaits_checkpoint: bool = False
    """Its turn or its share is served by a date within the hour, at which its victims lose less."""
    head_start: bool = False
    """It is a debug job that starts ahead of the queue."""
    part: Part | None = None
    """Set if it waits within its share."""
    floors: tuple[Floor, ...] = ()
    """Those that it helps to hold."""
    booked: bool = False
    """It runs on its budget's booking, or is the twin that would start there."""
    only_on: NodeSet | None = None
    """The nodes that its booking confines its start to, or on which no notice would make it late for its date."""

    running: bool = False
    home: Nodes = ()
    stopping: bool = False
    broken: bool = False
    protected: bool = False
    draining: bool = False
    must_leave: bool = False
    movable: bool = False
    reclaimable: bool = False
    within_share: bool = False
    """It is one of the jobs by which its leaf's floors were reckoned."""
    saves: Saves | None = None
    warned: bool = False
    notice_left: float = 0.0
    """How long after now it could be stopped."""

    curve: Curve | None = field(default=None, repr=False)
    """Where its GPUs count in the objective. Spare work is on no curve."""
    worth: int = 0
    """What it adds beside its curve while it holds its room."""
    stop_cost: int = 0
    untimely_cost: int = 0
    """The part of that which waiting for its checkpoint would save."""
    about_to_save: bool = False
    """It has a budget and unsaved work, and saves that within the hour."""
    core: PlannedJob | None = field(default=None, repr=False)
    """Set if it is only a piece of that job: a segment beyond its minimum, or the replacement of what it has lost."""
    extra: bool = False
    """It is such a segment, of the role at `position`."""
    position: int = 0
    growth: tuple[Growth, ...] = field(default=(), repr=False)
    """For each role that could have more segments."""
    pieces: Pieces | None = field(default=None, repr=False)
    """Set if its run may be resized."""
    whole: Shape | None = field(default=None, repr=False)
    """Its full size, if `shape` is not that."""

    @property
    def rigid(self) -> bool:
        """Whether it is a whole job, which has one size."""
        return self.whole is None and self.core is None

    @property
    def period(self) -> float | None:
        """How often its run saves its work, if that is known."""
        return self.saves.every if self.saves else None

    @property
    def times(self) -> tuple[float, float, float, float]:
        """All that decides how long it could be in the way of a window, a booking or a date."""
        return self.until, self.ends, self.stoppable_at, self.delay

    def ahead_of(self, other: PlannedJob) -> bool:
        """The order within a leaf."""
        return (self.standing, -self.priority, self.index) < (other.standing, -other.priority, other.index)

    def is_at_home(self, nodes: Sequence[int]) -> bool:
        """Whether these nodes are where it runs, in any order within each role."""
        if not self.running or len(nodes) != len(self.home):
            return False
        pairs = zip(self.shape.by_role(nodes), self.shape.by_role(self.home), strict=True)
        return all(sorted(here) == sorted(home) for (_, here), (_, home) in pairs)
