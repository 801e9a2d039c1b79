"""Which jobs are the planner's, and which of those may start."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from gpuplan.api.adapters.slurm.demand import asks_for_gpus
from gpuplan.api.adapters.slurm.records import JobRecord
from gpuplan.api.adapters.slurm.stamp import read_stamp
from gpuplan.api.adapters.slurm.wishes import settings_in

OWNER_HOLD = "held_by_owner"
"""The site's plugin writes this in a job's `Extra`, since Slurm shows the planner's hold as the owner's too."""
_MOST_TASKS = 4_000_001


def is_managed(job: JobRecord, adopt: bool) -> bool:
    """Stamped by the site's plugin, or handed over by its owner with a hold and a `min_runtime`."""
    if not asks_for_gpus(job) or {"SUSPENDED", "STOPPED"} & set(job.job_state):
        return False
    if read_stamp(job.admin_comment):
        return True
    if job.tasks_per_tres:
        # Slurm 24.11 cuts the tasks and CPUs of a job with --ntasks-per-gpu at any update, a release included.
        return False
    if adopt:
        return not (job.resv_name or job.het_job_id)
    return job.pending and job.state_reason == "JobHeldUser" and "min_runtime" in settings_in(job.comment)


def held_by_person(job: JobRecord) -> bool:
    by_operator = job.state_reason in ("JobHeldAdmin", "JobHoldMaxRequeue") or "SPECIAL_EXIT" in job.job_state
    return by_operator or OWNER_HOLD in job.extra.split()


def left_alone(job: JobRecord) -> bool:
    return held_by_person(job) or job.dependency not in ("", "(null)")


def could_start_unplanned(job: JobRecord) -> bool:
    """Released, requeued by Slurm, or parked for a placement that Slurm refused: any update would release that."""
    return job.pending and not held_by_person(job) and (job.priority != 0 or job.state_reason == "BadConstraints")


def ids_of(job: JobRecord) -> Iterator[str]:
    """The jobs that a record stands for: an array's waiting tasks share one."""
    if job.array_task_string:
        return (f"{job.array_job_id}_{task}" for task in tasks_of(job))
    return iter([job.id])


def handle_of(job: JobRecord) -> str:
    """What names a whole record to `scontrol`."""
    return f"{job.array_job_id}_[{_task_list(job)}]" if job.array_task_string else job.id


def tasks_of(job: JobRecord) -> Iterator[int]:
    """From text such as `0,4-20:2%5`."""
    for first, last, step in re.findall(r"(\d+)(?:-(\d+)(?::(\d+))?)?", _task_list(job)):
        yield from range(int(first), min(int(last or first) + 1, _MOST_TASKS), int(step or 1) or 1)


def _task_list(job: JobRecord) -> str:
    """Slurm may cut a long list short with dots, in the middle of a number."""
    return re.sub(r",?[^,]*\.\.\..*|%.*", "", job.array_task_string)


class Throttles:
    """How many more tasks of each array may be offered to the planner: `--array=0-99%4` allows four at once."""

    def __init__(self, jobs: Sequence[JobRecord]) -> None:
        self._taken = Counter(job.array_job_id for job in jobs if job.holds_nodes)
        # Slurm keeps the limit on one of an array's records only.
        self._limits = {job.array_job_id: job.array_max_tasks for job in jobs if job.array_max_tasks}

    def admit(self, job: JobRecord) -> bool:
        self._taken[job.array_job_id] += 1
        return self._taken[job.array_job_id] <= self._limits.get(job.array_job_id, _MOST_TASKS)
