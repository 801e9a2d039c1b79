"""A trace, whichever format it came in."""

from __future__ import annotations

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from gpuplan.models.costs import part_of_a_gpu
from gpuplan.models.reading import InputError
from gpuplan.models.schema import Job, Snapshot, limits

NO_TEAM = "all"
_NO_TEXT = re.compile("[\0\ud800-\udfff]")
_LONGEST = 100 * 365 * 86_400


class Unusable(ValueError):
    """A row that gives no job. Rows are counted by `reason`, and the first one's `detail` is shown."""

    def __init__(self, reason: str, detail: str = "") -> None:
        super().__init__(reason, detail)
        self.reason, self.detail = reason, detail


@dataclass(frozen=True, slots=True)
class Stretch:
    """A time in which a job really held GPUs."""

    start: float
    end: float
    gpus: int

    @property
    def gpu_seconds(self) -> float:
        return self.gpus * (self.end - self.start)


def stretches_of(start: float | None, end: float | None, duration: float, gpus: int) -> tuple[Stretch, ...]:
    """When a run held its GPUs. Records tell how long it was suspended but not when, so that is put in the middle."""
    if start is None:
        return ()
    if end is None or end - start <= duration + 1:
        return (Stretch(start, start + duration, gpus),)
    return Stretch(start, start + duration / 2, gpus), Stretch(end - duration / 2, end, gpus)


@dataclass(frozen=True, slots=True)
class TraceJob:
    """Times are seconds, and amounts are the whole job's. None is a field that the trace does not have."""

    id: str
    team: str
    submit: float
    """When it could first have started: once it was submitted, and no hold or dependency was left."""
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
    """Those that it asked for."""
    ran_on: str | None = None
    """The GPU type that it got."""
    user: str | None = None
    cpus: float | None = None
    memory_gib: float | None = None
    billing: float | None = None
    """What Slurm charged for an hour of it."""
    resources: tuple[tuple[str, int], ...] = ()
    """Named resources, each with its amount."""
    notice: float | None = None
    restart_cost: float | None = None
    checkpoint_every: float | None = None
    request: Job | None = None
    """All that it asks for, where the trace is a snapshot."""
    stretches: tuple[Stretch, ...] = ()
    """When it really ran, in order. Their GPU seconds add up to `gpus` times `duration`."""

    @property
    def start(self) -> float | None:
        """When it really first started."""
        return self.stretches[0].start if self.stretches else None

    @property
    def end(self) -> float | None:
        """When it really last ended."""
        return self.stretches[-1].end if self.stretches else None


@dataclass
class Skipped:
    """The rows that were left out for one reason, and where the first is."""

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
    cluster: Snapshot | None = None
    """Where it ran, if the file says."""

    @property
    def has_starts(self) -> bool:
        """Whether it tells when its jobs really ran."""
        return any(job.stretches for job in self.jobs)

    def add(self, job: TraceJob) -> None:
        """Takes a job, or raises Unusable."""
        if job.gpus <= 0:
            raise Unusable("no GPUs")
        if (types := [job.ran_on] if job.ran_on else job.gpu_types) and all(part_of_a_gpu(one) < 1 for one in types):
            raise Unusable("a MIG slice, which is a fraction of a GPU", types[0])
        if job.duration <= 0:
            raise Unusable("ran for no time")
        times = (job.submit, job.start or 0, job.end or 0)
        amounts = (job.cpus or 0, job.memory_gib or 0, job.billing or 0)
        if (
            job.gpus > limits.CLUSTER_GPUS
            or job.duration > _LONGEST
            or not all(0 <= time < 2 * _LONGEST for time in times)
            or not all(0 <= amount <= limits.RESOURCE for amount in amounts)
        ):
            raise Unusable("an amount or time out of range")
        if max(len(job.id), len(job.team), len(job.user or "")) > limits.NAME_CHARACTERS // 2:
            raise Unusable("a name is too long")
        if _NO_TEXT.search("".join((job.id, job.team, job.user or "", job.ran_on or "", *job.gpu_types))):
            raise Unusable("a name holds a NUL or a broken character")
        if job.start is not None and job.start < job.submit:
            job = replace(job, submit=job.start)
        self.jobs.append(job)

    def skip(self, where: str, why: Unusable) -> None:
        """Counts a row that gave no job."""
        first = f"{where}: {why.detail}" if why.detail else where
        self.skipped.setdefault(why.reason, Skipped(0, first)).rows += 1

    def close(self) -> Trace:
        """Puts the jobs in order once all are read. Raises InputError if there is none."""
        if not self.jobs:
            why = "; ".join(self.skipped_lines()) or "it has no rows"
            raise InputError(f"no job can be replayed from this {self.format} trace: {why}")
        self._name_apart()
        self._spell_alike()
        self.jobs.sort(key=lambda job: job.submit)
        return self

    def skipped_lines(self) -> list[str]:
        """A line for each reason for which rows were left out."""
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

    def _spell_alike(self) -> None:
        """`VISION` and `vision` are one team, and so it is with users. The commonest spelling stands."""
        teams = self._respellings("teams", [job.team for job in self.jobs])
        users = self._respellings("users", [job.user for job in self.jobs if job.user])
        for index, job in enumerate(self.jobs):
            if job.team in teams or job.user in users:
                user = job.user and users.get(job.user, job.user)
                self.jobs[index] = replace(job, team=teams.get(job.team, job.team), user=user)

    def _respellings(self, kind: str, names: list[str]) -> dict[str, str]:
        counts = Counter(names)
        commonest_first = sorted(counts, key=lambda name: (-counts[name], name.swapcase()))
        usual: dict[str, str] = {}
        for name in commonest_first:
            usual.setdefault(folded(name), name)
        changes = {name: usual[folded(name)] for name in commonest_first if usual[folded(name)] != name}
        if changes:
            listed = ", ".join(f"{name} as {spelling}" for name, spelling in list(changes.items())[:10])
            self.notes.append(f"Names of {kind} that differ only in case are read as one: {listed}.")
        return changes


def same_names(names: Iterable[str], known: Iterable[str]) -> dict[str, str]:
    """Each name's spelling among `known`, without regard to case. A name that is not there keeps its own."""
    exact = set(known)
    by_folded = {folded(name): name for name in sorted(exact)}
    return {name: name if name in exact else by_folded.get(folded(name), name) for name in names}


def folded(name: str) -> str:
    """The form in which names are compared."""
    return unicodedata.normalize("NFKC", name).casefold()
