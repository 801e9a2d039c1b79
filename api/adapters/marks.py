"""What an adapter remembers about a job. It is stored on the job itself, so a restart loses nothing."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Any, Literal

from pydantic import AwareDatetime, BaseModel, ConfigDict, ValidationError

from gpuplan.models.schema import Job, Reservation

FIRST_BACK_OFF = timedelta(seconds=30)
FIRST_PAUSE_AT_A_LIMIT = timedelta(minutes=15)
LONGEST_BACK_OFF = timedelta(hours=1)
# A promise that nobody collected, because the job was held or the adapter was away, lapses.
OLDEST_PROMISE = timedelta(hours=1)
RUNS_SHORT = "runs_short"
"""The reason of a run that was not stopped for a lost instance. It may still be stopped for another job."""


class Mark(BaseModel):
    """A job's progress. Each phase is written before the step that it announces is taken."""

    model_config = ConfigDict(frozen=True, extra="ignore")

    version: Literal[1] = 1
    phase: Literal["waiting", "starting", "running", "stopping"] = "waiting"
    reason: str = ""
    message: str = ""
    since: AwareDatetime | None = None
    """When the phase began."""
    nodes: tuple[str, ...] = ()
    """Where the job is promised, starting or moving: one entry an instance, role by role."""
    sizes: tuple[int, ...] = ()
    """How many of `nodes` each role has, if the job has roles that bend."""
    after: tuple[str, ...] = ()
    start_by: AwareDatetime | None = None
    """Its date or, while it starts, that of its claim."""
    protected_until: AwareDatetime | None = None
    moving: bool = False
    requeue: bool = True
    failures: int = 0
    not_before: AwareDatetime | None = None
    """No start, or for a running job no stop, is tried again until then."""
    refused: str = ""
    """The limit, in the cluster's words, for which its last start was refused."""
    queued_at: AwareDatetime | None = None
    """When the job last came back to the queue, or was told to."""
    expected_start: AwareDatetime | None = None
    """The forecast's best guess, to show its owner."""
    notified_at: AwareDatetime | None = None
    """When its run was warned of a stop."""
    stop_at: AwareDatetime | None = None
    """When a warned run is to stop."""

    def encode(self) -> str:
        return self.model_dump_json(include={"version"} | self._changed_fields())

    @classmethod
    def decode(cls, text: str | None) -> Mark | None:
        """The mark in `text`, or None if it holds anything else."""
        try:
            mark = cls.model_validate_json(text or "")
        except ValidationError:
            return None
        return mark if "version" in mark.model_fields_set else None

    def but(self, **changes: Any) -> Mark:
        return self.model_copy(update=changes)

    def afresh(self, **fields: Any) -> Mark:
        """A new mark that keeps only what a job carries through its wait: its failures and its time in the queue."""
        return Mark(**{"failures": self.failures, "refused": self.refused, "queued_at": self.queued_at} | fields)

    def running_on(self) -> Mark:
        """The mark of a run that is not stopped after all. It keeps its protection, and stays warned."""
        return Mark(
            phase="running", since=self.since, protected_until=self.protected_until, notified_at=self.notified_at
        )

    def backed_off(self, now: datetime, first: timedelta = FIRST_BACK_OFF) -> Mark:
        """This mark after one more failure: the pause doubles each time."""
        pause = min(first * 2 ** min(self.failures, 10), LONGEST_BACK_OFF)
        return self.but(failures=self.failures + 1, not_before=now + pause)

    def stops(self, job: Job) -> bool:
        """Whether this mark announces the end of the job's present run, and not of an earlier one."""
        if self.phase != "stopping" or job.run is None or self.since is None:
            return False
        return job.run.started_at <= self.since

    def _changed_fields(self) -> set[str]:
        return {name for name, field in Mark.model_fields.items() if getattr(self, name) != field.default}


def with_mark(job: Job, mark: Mark | None, now: datetime) -> Job:
    """The job as the planner must see it: with its protection, warning, promised nodes and back-off."""
    if mark is None:
        return job
    if job.run is None:
        if not (mark.not_before or mark.queued_at or mark.nodes):
            return job
        times = {
            "not_before": _latest(job.not_before, mark.not_before),
            "queued_at": _latest(job.queued_at, mark.queued_at),
        }
        return job.model_copy(update=times | _promise(job, mark, now))
    # A job that refused to stop counts as protected for a while, so that plans go round it.
    pinned = mark.not_before if mark.phase == "running" and mark.reason != RUNS_SHORT else None
    granted = mark.protected_until if mark.phase != "waiting" else None
    protected_until = _latest(granted, pinned) or job.run.protected_until
    warned = mark.notified_at if mark.notified_at and mark.notified_at >= job.run.started_at else None
    granted_run = {"protected_until": protected_until, "notified_at": _latest(warned, job.run.notified_at)}
    return job.model_copy(update={"run": job.run.model_copy(update=granted_run)})


def fits(job: Job, nodes: Sequence[str]) -> bool:
    """Whether the job runs on so many instances."""
    return sum(part.fewest for part in job.parts) <= len(nodes) <= job.instance_count


def role_sizes(job: Job, mark: Mark) -> list[int]:
    """How many of the mark's nodes each role has."""
    if len(mark.sizes) == len(job.roles) > 0:
        return list(mark.sizes)
    return job.sizes(Reservation.model_construct(start_by=datetime.min, nodes=list(mark.nodes), role_sizes={}))


def clock(time: datetime | None) -> str:
    """A time as the messages on jobs and in the log give it."""
    return f"{time:%F %T %Z}"


def _promise(job: Job, mark: Mark, now: datetime) -> dict[str, Reservation]:
    if not fits(job, mark.nodes) or now - (mark.start_by or mark.since or now) > OLDEST_PROMISE:
        return {}
    if mark.phase == "waiting" and mark.start_by:
        return {"reservation": Reservation(start_by=mark.start_by, nodes=list(mark.nodes))}
    protected = mark.protected_until and mark.since and mark.protected_until > mark.since
    if mark.phase == "starting" and (mark.start_by or protected):
        sizes = {role.name: size for role, size in zip(job.roles, mark.sizes, strict=False) if size < role.instances}
        return {"reservation": Reservation(start_by=now, nodes=list(mark.nodes), role_sizes=sizes)}
    return {}


def _latest(*times: datetime | None) -> datetime | None:
    return max((time for time in times if time), default=None)
