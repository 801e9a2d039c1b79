"""Dependencies between jobs. Slurm checks a held job's only once a minute, so they are checked here too."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from gpuplan.api.adapters.slurm.read.records import JobRecord

_CONDITION = re.compile(r"(\w+)(?::(\d+)(?:_(\*|\d+))?(\+\d+)?)?(?:\((\w+)\))?")


class _Condition(NamedTuple):
    """Such as `afterok:12_*(unfulfilled)`."""

    kind: str
    job: str
    task: str
    delay: str
    state: str


class Dependencies:
    """Those of one reading. Slurm checks again when a job is released, so a mistake here starts nothing early."""

    def __init__(self, jobs: Sequence[JobRecord]) -> None:
        self._jobs = jobs

    def waits(self, job: JobRecord) -> bool:
        """Whether it still waits for another job."""
        met = [self._is_met(job, condition) for condition in _conditions(job)]
        return bool(met) and not (any(met) if "?" in job.dependency else all(met))

    def on(self, job: JobRecord) -> set[str]:
        """What waits for this job's end: `job`, `array` if the way that its whole array ends matters, or nothing."""
        found = set()
        for other in self._jobs:
            for condition in _conditions(other) if other.pending else ():
                if condition.kind == "singleton" and job in self._namesakes[other.user_name, other.name]:
                    found.add("job")
                elif condition.kind != "after" and job in self._named(condition.job, condition.task):
                    found.add("array" if condition.task == "*" and condition.kind.endswith("ok") else "job")
        return found

    def _is_met(self, job: JobRecord, condition: _Condition) -> bool:
        if condition.state == "failed" or condition.delay:
            return False
        if condition.kind == "singleton":
            namesakes = self._namesakes[job.user_name, job.name]
            return not any(one.holds_nodes or (one.pending and one.job_id < job.job_id) for one in namesakes)
        corresponds = condition.kind == "aftercorr" and job.array_task_id is not None
        others = self._named(condition.job, str(job.array_task_id) if corresponds else condition.task)
        if not others or any(other.pending for other in others):
            return False
        ended = not any(other.holds_nodes or other.completing for other in others)
        well = all("COMPLETED" in other.job_state for other in others)
        kinds = {"after": True, "afterany": ended, "afternotok": ended and not well}
        return kinds.get(condition.kind, ended and well and condition.kind in ("afterok", "aftercorr"))

    def _named(self, job_id: str, task: str) -> Sequence[JobRecord]:
        return self._by_name.get(f"{job_id}_{task}" if task else job_id, ())

    @cached_property
    def _by_name(self) -> dict[str, list[JobRecord]]:
        names = defaultdict(list)
        for job in self._jobs:
            names[str(job.job_id)].append(job)
            for name in (
                (f"{job.array_job_id}_*", f"{job.array_job_id}_{job.array_task_id}") if job.array_job_id else ()
            ):
                names[name].append(job)
        return names

    @cached_property
    def _namesakes(self) -> dict[tuple[str, str], list[JobRecord]]:
        namesakes = defaultdict(list)
        for job in self._jobs:
            namesakes[job.user_name, job.name].append(job)
        return namesakes


def _conditions(job: JobRecord) -> Iterator[_Condition]:
    return map(_Condition._make, _CONDITION.findall(job.dependency.removeprefix("(null)")))
