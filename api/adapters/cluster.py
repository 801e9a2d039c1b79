"""What the loop needs from a cluster manager."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from typing import NamedTuple, Protocol, runtime_checkable

from gpuplan.api.adapters.marks import Mark, with_mark
from gpuplan.api.adapters.settings import StoredSettings
from gpuplan.models.schema import Booking, Budget, Job, Limit, Node, Policy, Snapshot
from gpuplan.planner.carry.merging import Merger

FAR_OFF = datetime(2200, 1, 1, tzinfo=UTC)
"""The `protected_until` of work that the planner must leave alone."""


class ClusterError(Exception):
    """The cluster could not be read, or refused a step. The loop logs it and goes on."""


class ClusterBusy(ClusterError):
    """The cluster asks for a pause. The epoch ends, nobody is blamed, and the next one finishes what was begun."""


class Ended(NamedTuple):
    """A run that is over."""

    job: Job
    """As it was while it ran, with its `run`."""
    at: datetime
    outcome: str | None = None
    """The cluster's own word for how it ended."""


@dataclass(frozen=True, eq=False)
class Observation:
    """One reading of a cluster."""

    now: datetime
    nodes: Sequence[Node]
    jobs: Sequence[Job]
    """The jobs that the loop may start and stop, before their marks are applied."""
    foreign: Sequence[Job] = ()
    """Work that holds resources and is never touched: no budget, protected until `FAR_OFF`."""
    marks: Mapping[str, Mark] = field(default_factory=dict)
    launching: frozenset[str] = frozenset()
    """Jobs that the cluster could start, or has half started."""
    half_started: frozenset[str] = frozenset()
    """Those of `launching` that `start` can finish. That is tried first, while their plan is fresh."""
    delays: Mapping[str, str] = field(default_factory=dict)
    """The cluster's own reason why a job in `launching` is not running, where it gives one."""
    refused: frozenset[str] = frozenset()
    """Those of `launching` whose delay is one of the site's limits. They are tried again seldom."""
    slow_starts: Mapping[str, float] = field(default_factory=dict)
    """The seconds that some of `launching` may take beyond the usual."""
    unplannable: Mapping[str, str] = field(default_factory=dict)
    """Waiting jobs that are left out of `jobs`, each with the reason to show its owner."""
    wait_reasons: Mapping[str, str] = field(default_factory=dict)
    """For some of those, a better word than `unplannable`."""
    grouped: frozenset[str] = frozenset()
    """Waiting jobs that show another's reason, as the tasks of an array do. Only a date is written on them."""
    budgets: Sequence[Budget] = ()
    """The budget tree, if the cluster keeps one."""
    warnings: Sequence[str] = ()
    limits: Sequence[Limit] = ()
    """The caps that jobs name in their `limits`."""
    bookings: Sequence[Booking] = ()
    prices: Mapping[str, float] = field(default_factory=dict)
    """The cluster's own. Where the policy names a price too, the policy's stands."""
    ended: Sequence[Ended] = ()
    """Finished runs that the cluster still lists. The same run may be given in many readings."""
    ends: Mapping[str, datetime] = field(default_factory=dict)
    """Of finished runs that the cluster is cleaning up after, and does not describe meanwhile."""
    handed_over: bool = False
    """Whether some waiting jobs are with the cluster's own scheduler, after `HasOwnScheduler.hand_over`."""
    unstoppable: frozenset[str] = frozenset()
    """Running jobs whose stop the cluster would refuse for now. They count as protected, and so are charged."""
    requeue_is_a_failure: bool = True
    """Whether a job that is back in the queue just after its start has failed to launch."""

    @cached_property
    def by_id(self) -> Mapping[str, Job]:
        return {job.id: job for job in self.jobs}

    def mark(self, job_id: str) -> Mark:
        return self.marks.get(job_id) or Mark()

    def differs_from(self, other: Observation) -> bool:
        """Whether anything has happened between the two, apart from the passing of time and the writing of marks."""
        parts = "launching", "jobs", "foreign", "nodes", "unplannable", "budgets", "bookings", "prices", "handed_over"
        return any(getattr(self, part) != getattr(other, part) for part in (*parts, "unstoppable"))

    def planner_jobs(self) -> list[Job]:
        marked = (with_mark(job, self.marks.get(job.id), self.now) for job in self.jobs)
        return [*(_for_good(job) if job.id in self.unstoppable else job for job in marked), *self.foreign]

    def snapshot(self, budgets: Sequence[Budget] | None = None, policy: Policy | None = None) -> Snapshot:
        """The reading as a whole snapshot. `budgets` replaces the cluster's own tree."""
        known = StoredSettings(budgets=list(self.budgets if budgets is None else budgets), policy=policy or Policy())
        merger = Merger(known, self)
        return Snapshot(
            now=self.now,
            nodes=list(self.nodes),
            budgets=known.budgets,
            jobs=self.planner_jobs(),
            limits=merger.limits(),
            bookings=merger.bookings(),
            policy=merger.policy(),
        )


def _for_good(job: Job) -> Job:
    return job.model_copy(update={"run": job.run and job.run.model_copy(update={"protected_until": FAR_OFF})})


class LiveCluster(Protocol):
    """Every step may be repeated, and may raise `ClusterError`. A step acts on the job as last read."""

    def read(self) -> Observation:
        """Look, and change nothing. A job has a `run` for as long as it holds anything."""

    def follow(self, ring: Callable[[], None]) -> AbstractContextManager[object]:
        """Within the block, call `ring` from any thread when a job comes, starts or ends, or a node changes."""

    def leading(self) -> bool:
        """Whether this process may act. Asked before every round of steps, and never while only watching."""

    def tend(self) -> bool:
        """Do the adapter's own chores, which need no plan. Returns whether the cluster must be read again."""

    def objection(self, job: Job, mark: Mark) -> str | None:
        """Why the start, stop, move or resize that `mark` announces would be refused. Asked before any is begun."""

    def record(self, marks: Mapping[str, Mark]) -> set[str]:
        """Store marks on their jobs, and show their reasons. Returns the ids that could not be written."""

    def notify(self, job: Job, *, stop_at: datetime, message: str) -> None:
        """Warn a running job that it will be stopped. Its mark has `stop_at`, and gets `notified_at` afterwards."""

    def stop(self, job: Job, *, requeue: bool, message: str) -> None:
        """Tell a whole job to exit, without waiting for it. A requeued job must not restart by itself."""

    def start(self, job: Job, nodes: Sequence[str]) -> None:
        """Start a whole job on these nodes, one entry an instance and role by role, without waiting for it."""

    def undo_start(self, job_id: str) -> None:
        """Put a job that did not start whole back to waiting."""


@runtime_checkable
class HasOwnScheduler(Protocol):
    """A cluster that can start the waiting jobs by itself while the service is away."""

    def hand_over(self) -> None:
        """Let it start every job that waited for a plan in the last reading."""

    def take_back(self) -> None:
        """Make the jobs that it has not yet started wait for a plan again."""


@runtime_checkable
class Resizes(Protocol):
    """A cluster whose running jobs may be elastic, or have `replace_lost`."""

    def resize(self, job: Job, mark: Mark) -> None:
        """Stop the instances that the mark's nodes leave out, and start on its other nodes those that wait."""
