"""A trace, whichever format it came in."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from gpuplan.models.reading import InputError
from gpuplan.models.schema import limits

NO_TEAM = "all"
_LONGEST = 100 * 365 * 86_400


class Unusable(ValueError):
    """A row that gives no job. Rows are counted by `reason`, and the first one's `detail` is shown."""

    def __init__(self, reason: str, detail: str = "") -> None:
        super().__init__(reason, detail)
        self.reason, self.detail = reason, detail


@dataclass(frozen=True, slots=True)
class TraceJob:
    """Times are seconds. None is a field that the trace does not have."""

    id: str
    team: str
    submit: float
    duration: float
    gpus: int
    nodes: int | None = None
    time_limit: float | None = None
    min_runtime: float | None = None
    segment: int | None = None
    priority: int = 0
    resumable: bool | None = None
    migratable: bool | None = None
    gpu_types: tuple[str, ...] = ()


@dataclass
class Skipped:
    rows: int
    first: str


@dataclass
class Trace:
    """`jobs` are in order of submission and have distinct ids. `dated` says that their times are Unix seconds."""

    format: str
    dated: bool = True
    jobs: list[TraceJob] = field(default_factory=list)
    skipped: dict[str, Skipped] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def add(self, job: TraceJob) -> None:
        if job.gpus <= 0:
            raise Unusable("no GPUs")
        if job.duration <= 0:
            raise Unusable("ran for no time")
        if job.gpus > limits.CLUSTER_GPUS or job.duration > _LONGEST or not 0 <= job.submit < 2 * _LONGEST:
            raise Unusable("an amount or time out of range")
        if max(len(job.id), len(job.team)) > limits.NAME_CHARACTERS // 2:
            raise Unusable("a name is too long")
        self.jobs.append(job)

    def skip(self, where: str, why: Unusable) -> None:
        first = f"{where}: {why.detail}" if why.detail else where
        self.skipped.setdefault(why.reason, Skipped(0, first)).rows += 1

    def close(self) -> Trace:
        if not self.jobs:
            why = "; ".join(self.skipped_lines()) or "it has no rows"
            raise InputError(f"no job can be replayed from this {self.format} trace: {why}")
        self._name_apart()
        self.jobs.sort(key=lambda job: job.submit)
        return self

    def skipped_lines(self) -> list[str]:
        return [
            f"{entry.rows:,} skipped, {reason} ({'first at ' * (entry.rows > 1)}{entry.first})"
            for reason, entry in self.skipped.items()
        ]

    def _name_apart(self) -> None:
        taken, seen, renamed = {job.id for job in self.jobs}, set(), 0
        for index, job in enumerate(self.jobs):
            if job.id in seen:
                name = f"{job.id}#{index + 1}"
                while name in taken:
                    name += "#"
                self.jobs[index], renamed = replace(job, id=name), renamed + 1
            seen.add(job.id)
        if renamed:
            self.notes.append(f"{renamed:,} jobs repeat an id, and are replayed as jobs of their own.")
