"""Seeded workloads: a research lab whose teams always want more than their share."""

from __future__ import annotations

import heapq
import itertools
import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from random import Random

from gpuplan.models.schema import Budget
from gpuplan.scenarios.simulator.workload.jobs import DAY, DEBUG_GPUS, HOUR, MINUTE, JobSpec, Part, segment_for, shape

# Each team's share of the whole cluster, in per cent.
PROGRAMMES = {
    "language": {"pretraining": 35, "post-training": 8, "evaluation": 4, "data": 3},
    "vision": {"video": 12, "images": 5, "documents": 3, "mapping": 2},
    "robotics": {"manipulation": 6, "navigation": 4, "simulation": 4, "drones": 2},
    "science": {"climate": 5, "proteins": 4, "materials": 3},
}
FUNDED_DEMAND, SPARE_DEMAND, LARGEST_JOB = 2.0, 0.3, 1.5  # times the team's share
SHORTEST, LONGEST = 2 * HOUR, 3 * DAY
DEBUG_EVERY, DEBUG_LENGTH = 3 * HOUR, 10 * MINUTE
QUIET_SPELL = 3 * DAY


Programmes = Mapping[str, Mapping[str, float]]


def lab_budgets(programmes: Programmes = PROGRAMMES) -> list[Budget]:
    """A budget for each programme, and under it one for each of its teams."""
    parents = [Budget(id=name, share=sum(teams.values())) for name, teams in programmes.items()]
    return parents + [
        Budget(id=team, parent=name, share=share) for name, teams in programmes.items() for team, share in teams.items()
    ]


@dataclass(frozen=True)
class ScarceType:
    """A type of GPU that some teams have jobs for which can use no other."""

    name: str
    gpus: int
    teams: frozenset[str]


@dataclass(frozen=True)
class Habits:
    """What the teams have in common."""

    seed: int
    cluster_gpus: int
    node_gpus: int
    segment: int = 1
    migratable: float = 0.0
    non_resumable: float = 0.0
    quiet: float = 0.0
    sizes_as_on: int | None = None  # jobs are as large as they would be on a cluster of this many GPUs
    programmes: Programmes = field(default_factory=lambda: PROGRAMMES)
    debug_every: float = DEBUG_EVERY
    least_largest_job: int = 1  # however small a team is, its jobs reach this size
    scarce: ScarceType | None = None
    finish: Callable[[JobSpec], JobSpec] = lambda job: job  # gives a job its roles, its time limit and the like

    def teams(self) -> dict[str, float]:
        """Each team's share in GPUs."""
        shares = (entry for teams in self.programmes.values() for entry in teams.items())
        return {team: share / 100 * self.cluster_gpus for team, share in shares}


def job_sizes(largest: float, node_gpus: int) -> dict[int, float]:
    """Sizes of 2^k GPUs, and of 3 x 2^k in whole nodes, weighted so that each doubling is as likely as the next."""
    sizes: dict[int, float] = {}
    for power in (2**k for k in range(max(1, int(largest)).bit_length())):
        between = power * 3 // 2
        if power > 1 and between % node_gpus == 0 and between <= largest:
            sizes |= {power: 0.5, between: 0.5}
        else:
            sizes[power] = 1.0
    return sizes


class _Stream:
    """One team's jobs of one kind. It has its own random numbers, so every policy meets the same jobs in order."""

    def __init__(self, habits: Habits, team: str, kind: str, share_gpus: float) -> None:
        self.habits, self.team, self.kind = habits, team, kind
        self.random = Random(f"{habits.seed}/{team}/{kind}")
        self.gpu_types: tuple[str, ...] = ()
        if kind == "scarce" and habits.scarce:
            self.gpu_types = (habits.scarce.name,)
            share_gpus *= habits.scarce.gpus / habits.cluster_gpus
        self.level = {"job": FUNDED_DEMAND, "scarce": FUNDED_DEMAND, "spare": SPARE_DEMAND, "debug": 0}[
            kind
        ] * share_gpus
        unit = share_gpus * (habits.sizes_as_on / habits.cluster_gpus if habits.sizes_as_on else 1)
        largest = {
            "job": max(LARGEST_JOB * unit, habits.least_largest_job),
            "scarce": max(LARGEST_JOB * unit, habits.node_gpus),
            "spare": SPARE_DEMAND * unit,
            "debug": min(DEBUG_GPUS, LARGEST_JOB * unit),
        }
        self.sizes = job_sizes(largest[kind], habits.node_gpus)
        self.requested = 0
        self.due = False
        self._numbers = itertools.count(1)

    def draw(self, now: float) -> JobSpec:
        """The next job."""
        random, habits = self.random, self.habits
        (gpus,) = random.choices(list(self.sizes), list(self.sizes.values()))
        instances, size = shape(gpus, habits.node_gpus)
        duration, min_runtime = SHORTEST * (LONGEST / SHORTEST) ** random.random(), random.randint(1, 8) * HOUR
        if self.kind == "debug":
            duration = min_runtime = DEBUG_LENGTH
        job = JobSpec(
            id=f"{self.team}-{self.kind}-{next(self._numbers)}",
            team=self.team,
            submit=now,
            duration=float(round(duration)),
            parts=(Part(instances, size, segment=segment_for(instances, habits.segment), gpu_types=self.gpu_types),),
            min_runtime=0.0 if self.kind == "spare" else min_runtime,
            resumable=random.random() >= habits.non_resumable,
            migratable=random.random() < habits.migratable,
        )
        return habits.finish(job)

    def pause(self, mean: float) -> float:
        """The time until the next of jobs that come at random."""
        return float(round(self.random.expovariate(1 / mean)))


class _Absences:
    """When a team is away and submits nothing. Times asked about never decrease."""

    def __init__(self, habits: Habits, team: str) -> None:
        self._spells = self._draw(Random(f"{habits.seed}/{team}/quiet"), habits.quiet)
        self._leaves, self._returns = next(self._spells)

    @staticmethod
    def _draw(random: Random, quiet: float) -> Iterator[tuple[float, float]]:
        returns = 0.0
        while quiet:
            leaves = returns + random.expovariate(quiet / (1 - quiet) / QUIET_SPELL)
            returns = leaves + random.expovariate(1 / QUIET_SPELL)
            yield round(leaves), round(returns)
        yield math.inf, math.inf

    def next_active(self, at: float) -> float:
        """This time, or the team's return if it is away then."""
        while self._returns <= at:
            self._leaves, self._returns = next(self._spells)
        return at if at < self._leaves else self._returns


class Lab:
    """Teams submit whenever what they have running and queued falls below their level, so the queue never empties."""

    def __init__(self, habits: Habits) -> None:
        self._due: list[tuple[float, int, _Stream]] = []
        self._order = itertools.count()
        self._source: dict[str, _Stream] = {}
        self._absences: dict[_Stream, _Absences] = {}
        for team, share_gpus in habits.teams().items():
            choosy = ["scarce"] if habits.scarce and team in habits.scarce.teams else []
            for kind in ("job", *choosy, "spare", "debug"):
                stream = _Stream(habits, team, kind, share_gpus)
                self._absences[stream] = _Absences(habits, team)
                self._schedule(stream, 0.0)

    def next_at(self) -> float:
        return self._due[0][0]

    def pop(self) -> JobSpec:
        now, _, stream = heapq.heappop(self._due)
        job = stream.draw(now)
        stream.due = False
        if stream.kind != "debug":
            stream.requested += job.gpus
            self._source[job.id] = stream
        self._schedule(stream, now)
        return job

    def left(self, job: JobSpec, now: float) -> None:
        if stream := self._source.pop(job.id, None):
            stream.requested -= job.gpus
            self._schedule(stream, now)

    def _schedule(self, stream: _Stream, now: float) -> None:
        if stream.kind == "debug":
            now += stream.pause(stream.habits.debug_every)
        elif stream.due or stream.requested >= stream.level:
            return
        stream.due = True
        heapq.heappush(self._due, (self._absences[stream].next_active(now), next(self._order), stream))


def poisson_jobs(habits: Habits, load: float, until: float) -> list[JobSpec]:
    """The lab's kinds of job at random times, each team asking for `load` times its share on average."""
    jobs = []
    mean_duration = (LONGEST - SHORTEST) / math.log(LONGEST / SHORTEST)
    for team, share_gpus in habits.teams().items():
        work, debug = (_Stream(habits, team, kind, share_gpus) for kind in ("job", "debug"))
        mean_gpus = sum(size * weight for size, weight in work.sizes.items()) / sum(work.sizes.values())
        for stream, gap in ((work, mean_gpus * mean_duration / (load * share_gpus)), (debug, habits.debug_every)):
            absences, at = _Absences(habits, team), 0.0
            while (at := absences.next_active(at + stream.pause(gap))) < until:
                jobs.append(stream.draw(at))
    return jobs


def typical_jobs(habits: Habits) -> list[JobSpec]:
    """A sample of the lab's jobs, for a baseline that needs to know their sizes."""
    lab = Lab(replace(habits, quiet=0.0))
    return [lab.pop() for _ in range(500)]
