"""The study of the forecast: made every few hours of a simulation, and held against what then happened.

A forecast gets that epoch's snapshot and plan, the jobs that have ended and the hours charged so far, as a named
cluster's does. It never sees a job's true length, or one that is still to come.
"""

from __future__ import annotations

import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from gpuplan.models.reading import InputError
from gpuplan.models.schema import Job, Plan, Snapshot
from gpuplan.models.schema.forecast import Charge, History, PastJob
from gpuplan.planner import epoch
from gpuplan.planner.forecast import forecast
from gpuplan.scenarios.reports.labels import Label, span, whole
from gpuplan.scenarios.reports.progress import Bars
from gpuplan.scenarios.simulator.baselines.estimate import estimate_by_limits
from gpuplan.scenarios.simulator.figures.summary import Result
from gpuplan.scenarios.simulator.simulation import Simulation
from gpuplan.scenarios.simulator.workload.inputs import read_inputs
from gpuplan.scenarios.simulator.workload.jobs import DAY, HOUR
from gpuplan.scenarios.simulator.workload.settings import ENGINES, settings_from
from gpuplan.scenarios.simulator.workload.task import Task
from gpuplan.scenarios.simulator.workload.world import build_world
from gpuplan.scenarios.studies.study import Study
from gpuplan.scenarios.sweep.grid import Point, grid
from gpuplan.scenarios.sweep.runner import Harvest, Where

EVERY = 5 * HOUR
"""Not a divisor of a day, so that forecasts fall at all hours."""
HORIZON = 4 * DAY
_COLUMNS = {
    "starts": Label("Starts foretold", whole),
    "median_error_seconds": Label("Median error", span),
    "p90_error_seconds": Label("90th percentile", span),
    "median_wait_seconds": Label("Median wait", span),
    "jobs": Label("All waiting jobs", whole),
    "median_error_of_all_seconds": Label("Their median error", span),
    "with_latest": Label("With a latest", whole),
    "after_latest": Label("Started after it", whole),
}


class Moment(NamedTuple):
    """All that was known at one epoch."""

    at: float
    snapshot: Snapshot
    plan: Plan
    history: History


class Guess(NamedTuple):
    """Seconds from the moment."""

    expected: float
    latest: float = math.inf


class Outcome(NamedTuple):
    """A guess beside the wait that followed, which is infinite if the job never started."""

    guess: Guess
    wait: float
    late: bool

    @property
    def error(self) -> float:
        """Seconds between the guess and the start, neither counted past the horizon."""
        return abs(min(self.guess.expected, HORIZON) - min(self.wait, HORIZON))


class ForecastResult(Result):
    """A run, with each way of guessing and how its guesses came out."""

    outcomes: dict[str, list[Outcome]]


class Witness:
    """Watches a simulation: keeps its history as the service would, and notes every start."""

    def __init__(self, simulation: Simulation) -> None:
        self.moments: list[Moment] = []
        self.starts: dict[str, list[float]] = defaultdict(list)
        self.epochs: list[float] = []
        self._simulation = simulation
        self._ended: list[PastJob] = []
        self._charges: list[Charge] = []
        self._charged_until = 0.0
        simulation.cluster.on_start.append(lambda task: self.starts[task.spec.id].append(simulation.cluster.now))
        simulation.cluster.on_leave.append(self._remember)

    def watch(self, simulation: Simulation) -> None:
        """Call it before each plan."""
        now, world, settings = simulation.cluster.now, simulation.world, simulation.settings
        self.epochs.append(now)
        if now >= self._charged_until + HOUR:
            self._note_charges(now)
        due = self.moments[-1].at + EVERY if self.moments else max(world.begin, DAY)
        if due <= now <= min(world.horizon, world.stop - HORIZON):
            snapshot = simulation.camera.take()
            plan = epoch.plan(snapshot, settings.policy, time_limit=None, work_limit=settings.work_limit)
            history = History.model_construct(jobs=list(self._ended), charges=list(self._charges))
            self.moments.append(Moment(now, snapshot, plan, history))

    def outcomes(self, guesser: Callable[[Moment], Mapping[str, Guess]]) -> Iterator[Outcome]:
        """For each job that a moment's plan left waiting."""
        for moment in self.moments:
            guesses = guesser(moment)
            for wait in moment.plan.wait:
                guess = guesses[wait.job]
                start = next((start for start in self.starts[wait.job] if start >= moment.at), math.inf)
                # Jobs start only at epochs, so a date is kept by the first epoch that does not precede it.
                in_time = bisect_left(self.epochs, moment.at + guess.latest - 1e-3)
                late = in_time < len(self.epochs) - 1 and start > self.epochs[in_time]
                yield Outcome(guess, start - moment.at, late)

    def _remember(self, task: Task) -> None:
        spec = task.spec
        past = PastJob(
            ran_for=min(spec.duration, spec.time_limit or math.inf),
            budget=spec.team,
            user=spec.user,
            min_runtime=spec.min_runtime,
            time_limit=spec.time_limit,
        )
        self._ended.append(past)

    def _note_charges(self, now: float) -> None:
        """A budget's new hours are the growth of its use, and what has left the window meanwhile."""
        cluster, camera = self._simulation.cluster, self._simulation.camera
        start, end = camera.moment(self._charged_until), camera.moment(now)
        window_opens = camera.moment(now - camera.policy.lookback)
        self._charges = [charge for charge in self._charges if charge.end > window_opens]
        known: dict[str, float] = defaultdict(float)
        for charge in self._charges:
            known[charge.budget] += charge.gpu_hours * min(1, (charge.end - window_opens) / (charge.end - charge.start))
        for budget, used in cluster.used_gpu_hours().items():
            if (hours := used - known[budget]) > 1e-6:
                self._charges.append(Charge(budget=budget, start=start, end=end, gpu_hours=hours))
        self._charged_until = now


def _forecast(moment: Moment, history: History | None) -> dict[str, Guess]:
    found = forecast(moment.snapshot, history, horizon=HORIZON, plan=moment.plan)
    guesses = {}
    for row in found.jobs:
        times = (row.expected_start, row.latest)
        guesses[row.job] = Guess(*((time - found.now).total_seconds() if time else math.inf for time in times))
    return guesses


def _by_limits(moment: Moment, fair_share: bool) -> dict[str, Guess]:
    """The queue is in order of priority and age; with `fair_share`, the teams that have used least come first."""
    used = {
        row.id: row.used_gpu_hours / row.entitled_gpu_hours for row in moment.plan.budgets if row.entitled_gpu_hours
    }

    def place(job: Job) -> tuple[object, ...]:
        standing = used.get(job.budget or "", math.inf) if fair_share else 0
        return not job.min_runtime, standing, -job.priority, job.submitted_at, job.id

    queue = sorted((job for job in moment.snapshot.jobs if not job.run), key=place)
    return {name: Guess(start) for name, start in estimate_by_limits(moment.snapshot, queue).items()}


GUESSERS: dict[str, Callable[[Moment], Mapping[str, Guess]]] = {
    "forecast": lambda moment: _forecast(moment, moment.history),
    "forecast with no history": lambda moment: _forecast(moment, None),
    "limits in order of age": lambda moment: _by_limits(moment, fair_share=False),
    "limits in order of fair share": lambda moment: _by_limits(moment, fair_share=True),
}


def score(outcomes: Sequence[Outcome]) -> dict[str, float | None]:
    """The errors for the jobs that started within the horizon, and for all."""
    started = [outcome for outcome in outcomes if outcome.wait <= HORIZON]
    errors = [outcome.error for outcome in started]
    dated = [outcome for outcome in outcomes if outcome.guess.latest < math.inf]
    return {
        "starts": len(started),
        "median_error_seconds": float(np.median(errors)) if started else None,
        "p90_error_seconds": float(np.percentile(errors, 90)) if started else None,
        "median_wait_seconds": float(np.median([outcome.wait for outcome in started])) if started else None,
        "jobs": len(outcomes),
        "median_error_of_all_seconds": float(np.median([outcome.error for outcome in outcomes])) if outcomes else None,
        "with_latest": len(dated) or None,
        "after_latest": sum(outcome.late for outcome in dated) if dated else None,
    }


@dataclass(frozen=True)
class ForecastStudy(Study):
    """On the lab, or on a trace if one is given. Its runs are made in this process, and are not kept."""

    def run(
        self,
        trace: str | None,
        changes: Mapping[str, Any],
        policies: Sequence[str],
        seeds: int | None,
        where: Where,
        bars: Bars,
    ) -> Harvest:
        """Simulate, and try each way of guessing on the same moments."""
        if where.kept_only or where.scheduler:
            raise InputError("this study makes its runs here and keeps none; leave out --kept and --scheduler")
        if others := [policy for policy in policies if policy not in ENGINES]:
            raise InputError(f"{others[0]} makes no forecast; choose --policy from {', '.join(ENGINES)}")
        base = {**({"workload": trace} if trace else self.settings), **changes}
        inputs = read_inputs(settings_from(base))
        axes = {"policy": policies or self.policies, "seed": range(1, (seeds or self.seeds) + 1)}
        harvest = Harvest()
        for point in grid(base, axes):
            simulation = Simulation(point.settings, build_world(point.settings, inputs))
            with bars.simulation(str(point)) as show:
                harvest.done.append((point, _judged(simulation, show)))
        return harvest

    def rows(self, done: Sequence[tuple[Point, Result]]) -> list[dict[str, Any]]:
        """A row for each engine and way of guessing, over all seeds."""
        runs: dict[str, list[list[Outcome]]] = defaultdict(list)
        for point, result in done:
            assert isinstance(result, ForecastResult)
            for way, outcomes in result.outcomes.items():
                runs[f"{point.settings.policy}, {way}"].append(outcomes)
        return [
            {"policy": name, "runs": len(each), **score([outcome for outcomes in each for outcome in outcomes])}
            for name, each in runs.items()
        ]

    def cells(self, rows: Sequence[Mapping[str, Any]]) -> list[list[str]]:
        """The rows as text, under a header."""
        header = ["Engine and guess", *(label.title for label in _COLUMNS.values())]
        return [header] + [
            [row["policy"], *(label.show(row[name]) for name, label in _COLUMNS.items())] for row in rows
        ]


def _judged(simulation: Simulation, show: Callable[[Simulation], None]) -> ForecastResult:
    world = simulation.world
    if min(world.horizon, world.stop - HORIZON) < max(world.begin, DAY):
        needs = f"a day of history before a forecast and {HORIZON / DAY:.0f} days after it"
        raise InputError(f"the run is too short: this study needs {needs}; give more --days, or a longer trace")
    witness = Witness(simulation)

    def watch(simulation: Simulation) -> None:
        show(simulation)
        witness.watch(simulation)

    result = simulation.run(watch)
    outcomes = {way: list(witness.outcomes(guesser)) for way, guesser in GUESSERS.items()}
    return ForecastResult(**dict(result), outcomes=outcomes)


FORECAST = ForecastStudy(
    settings={"workload": "lab", "time_limits": True, "warmup_days": 7, "days": 8}, policies=["greedy"], columns=[]
)
