"""Slurm's records grouped as their owners submitted them: which are the planner's, and which of those may start."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from operator import attrgetter
from typing import NamedTuple

from gpuplan.api.adapters.slurm.jobs.admin_comment import LEFT_TO_SLURM, Stamp, read_stamp
from gpuplan.api.adapters.slurm.jobs.comment import settings_in
from gpuplan.api.adapters.slurm.jobs.dependencies import Dependencies
from gpuplan.api.adapters.slurm.jobs.gpus import asks_for_gpus, asks_for_shards
from gpuplan.api.adapters.slurm.read.notes import OWNER_HOLD
from gpuplan.api.adapters.slurm.read.records import JobRecord

MOST_TASKS = 4_000_001

_OPERATOR_HOLDS = ("JobHeldAdmin", "JobHoldMaxRequeue")
_HOLDS_NODES = attrgetter("holds_nodes")


class Submission(NamedTuple):
    """A job, a task of an array, the tasks of an array that still share one record, or a heterogeneous job."""

    handle: str
    """What names all of it to `scontrol`."""
    parts: tuple[JobRecord, ...]
    """One record, or one for each component of a heterogeneous job."""
    stamp: Stamp | None
    managed: bool
    """Whether the planner starts and stops it."""
    dependent: bool
    """Whether it waits for another job."""

    @property
    def lead(self) -> JobRecord:
        """The record that has the script, and so speaks for the whole."""
        return self.parts[0]

    @property
    def holds_nodes(self) -> bool:
        """It runs, or has not yet left its nodes."""
        return any(map(_HOLDS_NODES, self.parts))

    @property
    def held_by_person(self) -> bool:
        """Its owner or an operator holds it, beside the planner."""
        return any(map(_held_by_person, self.parts))

    @property
    def ineligible(self) -> bool:
        """It waits for a person or for another job, and not for a plan."""
        return self.dependent or self.held_by_person

    @property
    def released(self) -> bool:
        """Nothing holds it. Or it is parked for a placement that Slurm refused, which any update would release."""
        return all(map(_released, self.parts))

    @property
    def keeps_room(self) -> bool:
        """It is released onto nodes that have no room for it yet, and is not being started."""
        return bool(self.stamp and self.stamp.room) and self.released

    @property
    def nice(self) -> int:
        """As its owner or an operator has set it."""
        return self.lead.nice or (self.stamp.nice if self.stamp else 0)

    @property
    def with_slurm(self) -> bool:
        """It waits for Slurm's own scheduler, which the adapter or an operator has given it to.

        The adapter pins a job before it releases it, and Slurm's own requeue leaves the mark of a run. So a job that is
        released with neither was released by an operator.
        """
        stamp = self.stamp
        if stamp is None or stamp.handed_over:
            return stamp is not None
        unpinned = stamp.excluded is None and stamp.mark.phase in ("waiting", "starting")
        return unpinned and self.lead.priority != 0 and self.released

    def ids(self) -> Iterator[str]:
        """The jobs that it stands for, in their order."""
        if self.lead.array_task_string:
            return (f"{self.lead.array_job_id}_{task}" for task in _tasks_of(self.lead))
        return iter([self.handle])


def submissions(jobs: Sequence[JobRecord], adopt: bool | None) -> list[Submission]:
    """With `adopt` every GPU job is the planner's. None decides by the queue: yes until some job is stamped."""
    if adopt is None:
        adopt = not any(read_stamp(job.admin_comment) for job in jobs)
    groups: dict[int, list[JobRecord]] = defaultdict(list)
    for job in jobs:
        groups[job.het_job_id or job.job_id].append(job)
    dependencies = Dependencies(jobs)
    return [_submission(records, adopt, dependencies) for records in groups.values()]


def _submission(records: list[JobRecord], adopt: bool, dependencies: Dependencies) -> Submission:
    lead = records[0]
    if lead.het_job_id:
        records.sort(key=lambda record: record.het_job_offset)
        # The plugin sees one component at a time, and stamps those with GPUs.
        stamp = next(filter(None, (read_stamp(record.admin_comment) for record in records)), None)
        handle = str(lead.het_job_id)
    else:
        stamp = read_stamp(lead.admin_comment)
        handle = f"{lead.array_job_id}_[{_task_list(lead)}]" if lead.array_task_string else lead.id
    dependent = bool(lead.dependency) and dependencies.waits(records[0])
    return Submission(handle, tuple(records), stamp, _is_managed(records, stamp, adopt), dependent)


def _is_managed(records: Sequence[JobRecord], stamp: Stamp | None, adopt: bool) -> bool:
    """Stamped by the site's plugin, adopted, or handed over by its owner with a hold and a `min_runtime`."""
    lead = records[0]
    if "SUSPENDED" in lead.job_state or "STOPPED" in lead.job_state:
        return False
    if not (any(map(asks_for_gpus, records)) or any(map(asks_for_shards, records))):
        return False
    if stamp:
        return True
    if any(record.admin_comment.startswith(LEFT_TO_SLURM) for record in records):
        return False
    if adopt:
        return not any(record.resv_name for record in records)
    return lead.pending and lead.state_reason == "JobHeldUser" and "min_runtime" in settings_in(lead.comment)


def _held_by_person(job: JobRecord) -> bool:
    return job.state_reason in _OPERATOR_HOLDS or "SPECIAL_EXIT" in job.job_state or OWNER_HOLD in job.notes


def _released(job: JobRecord) -> bool:
    return (job.priority != 0 or job.state_reason == "BadConstraints") and job.pending and not _held_by_person(job)


def _tasks_of(job: JobRecord) -> Iterator[int]:
    """From text such as `0,4-20:2%5`."""
    for first, last, step in re.findall(r"(\d+)(?:-(\d+)(?::(\d+))?)?", _task_list(job)):
        yield from range(int(first), min(int(last or first) + 1, MOST_TASKS), int(step or 1) or 1)


def _task_list(job: JobRecord) -> str:
    """Slurm may cut a long list short with dots, in the middle of a number."""
    return re.sub(r",?[^,]*\.\.\..*|%.*", "", job.array_task_string)
