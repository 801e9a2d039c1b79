"""Makes the runs that are not kept yet, here or on Dask."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from gpuplan.models.reading import InputError
from gpuplan.scenarios.reports.comparison import describe
from gpuplan.scenarios.reports.progress import Bars
from gpuplan.scenarios.simulator.engine import PlanFailed
from gpuplan.scenarios.simulator.figures.summary import Result
from gpuplan.scenarios.simulator.simulation import Simulation
from gpuplan.scenarios.simulator.workload.inputs import Inputs, read_inputs
from gpuplan.scenarios.simulator.workload.settings import Settings
from gpuplan.scenarios.simulator.workload.world import build_world
from gpuplan.scenarios.sweep.grid import Point, grid
from gpuplan.scenarios.sweep.store import Store, default_folder

_Outcome = Result | BaseException


@dataclass(frozen=True)
class Where:
    """By default there is a worker for each core. With one worker, runs are made in this process."""

    folder: Path | None = None
    workers: int | None = None
    scheduler: str | None = None
    kept_only: bool = False


@dataclass
class Harvest:
    """The runs that ended well, in the order of the grid, and a line for each that did not."""

    done: list[tuple[Point, Result]] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def run_one(settings: Settings, inputs: Inputs, watch: Callable[[Simulation], None] | None = None) -> _Outcome:
    """A failure is returned and not raised, so that it comes back whole from a worker."""
    try:
        return Simulation(settings, build_world(settings, inputs)).run(watch)
    except (PlanFailed, InputError) as error:
        return error


def sweep(base: Mapping[str, Any], axes: Mapping[str, Sequence[Any]], where: Where, bars: Bars) -> Harvest:
    """Runs every combination of the axes, each over the settings `base`."""
    points = grid(base, axes)
    first = points[0].settings
    inputs = read_inputs(first)
    for note in describe(first, inputs, build_world(first, inputs))[first.generated :]:
        bars.say(note)
    return run_all(points, inputs, where, bars)


def run_all(points: Sequence[Point], inputs: Inputs, where: Where, bars: Bars) -> Harvest:
    """A run is kept as soon as it ends. One that fails does not stop the others."""
    store, harvest = Store(where.folder or default_folder(), inputs.digest()), Harvest()
    results = [store.get(point.settings) for point in points]
    missing = [index for index, result in enumerate(results) if result is None]
    if where.kept_only:
        for index in missing:
            results[index] = store.get(points[index].settings, any_code=True)
        absent = results.count(None)
        counts = {"Missing runs": absent, "Runs made by another version": len(missing) - absent}
        harvest.notes += [f"{what}: {count}." for what, count in counts.items() if count]
    elif missing:
        bars.say(f"{len(points) - len(missing)} of {len(points)} runs are already kept in {store.folder}.")
        tick = bars.count("runs", len(missing))
        todo = [points[index] for index in missing]
        alone = not where.scheduler and 1 in (where.workers, len(todo))
        outcomes = _here(todo, inputs, bars) if alone else _on_dask(todo, inputs, where, bars)
        for place, outcome in outcomes:
            if isinstance(outcome, Result):
                store.put(todo[place].settings, outcome)
                results[missing[place]] = outcome
            else:
                harvest.failures.append(_failure(todo[place], outcome, store))
            tick(str(todo[place]))
    harvest.done = [(point, result) for point, result in zip(points, results, strict=True) if result]
    return harvest


def _failure(point: Point, error: BaseException, store: Store) -> str:
    if isinstance(error, PlanFailed):
        return f"{point}: {error} The snapshot is {store.put_failure(point.settings, error.snapshot)}"
    return f"{point}: {error if isinstance(error, InputError) else repr(error)}"


def _here(points: Sequence[Point], inputs: Inputs, bars: Bars) -> Iterator[tuple[int, _Outcome]]:
    for place, point in enumerate(points):
        with bars.simulation(str(point)) as watch:
            outcome = run_one(point.settings, inputs, watch)
        yield place, outcome


def _on_dask(points: Sequence[Point], inputs: Inputs, where: Where, bars: Bars) -> Iterator[tuple[int, _Outcome]]:
    from dask.delayed import delayed
    from distributed import as_completed

    from gpuplan.scenarios.sweep.workers import dask_client

    with dask_client(where.scheduler, where.workers, len(points)) as client:
        if not client.nthreads():
            bars.say("The scheduler has no workers yet; start some with `dask worker`.")
        # The files travel once, as a task's result, which Dask can make again if the worker that holds it is lost.
        shared = client.compute(delayed(inputs, traverse=False))
        places = {client.submit(run_one, p.settings, shared, pure=False): place for place, p in enumerate(points)}
        for future in as_completed(places, loop=client.loop):
            try:
                yield places[future], future.result()
            except Exception as error:
                yield places[future], error
