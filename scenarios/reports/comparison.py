"""One workload through several policies, with what a user should know about it."""

from __future__ import annotations

import math
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gpuplan.models.reading import format_duration
from gpuplan.models.words import counted
from gpuplan.scenarios.reports.progress import Bars
from gpuplan.scenarios.simulator.capture import Capture, moments
from gpuplan.scenarios.simulator.engine import PlanFailed
from gpuplan.scenarios.simulator.figures.summary import Result
from gpuplan.scenarios.simulator.simulation import Simulation
from gpuplan.scenarios.simulator.workload.inputs import Inputs, read_inputs
from gpuplan.scenarios.simulator.workload.settings import HISTORY, Settings
from gpuplan.scenarios.simulator.workload.world import World, build_world


@dataclass(frozen=True)
class Comparison:
    """Each policy's result. `skipped` counts the trace's unused rows by reason."""

    settings: Settings
    notes: list[str]
    skipped: dict[str, int]
    results: dict[str, Result]

    def as_json(self) -> dict[str, Any]:
        """The figures by policy, each with the notes."""
        return {
            policy: result.figures.model_dump() | {"skipped_rows": self.skipped, "notes": self.notes}
            for policy, result in self.results.items()
        }


def describe(settings: Settings, inputs: Inputs, world: World) -> list[str]:
    """What was read, what it is run on, and what had to be made up."""
    cluster = f"{counted(len(world.nodes), 'node')} with {counted(sum(node.gpus for node in world.nodes), 'GPU')}"
    pace = "at every event" if settings.epoch == "events" else f"every {format_duration(settings.epoch)}"
    if (trace := inputs.trace) is None:
        return [f"Generated jobs, seed {settings.seed}, on {cluster}, planned {pace}.", *world.notes]
    read = f"Read {counted(len(trace.jobs), 'job')} as {trace.format}; replayed on {cluster}, planned {pace}."
    return [read, *(f"Rows: {line}." for line in trace.skipped_lines()), *trace.notes, *world.notes]


def compare_policies(
    runs: Sequence[Settings], save_at: Sequence[str], save_to: Path, bars: Bars, with_history: bool = False
) -> Comparison:
    """`runs` differ in their policy alone. Whatever can be refused is refused before the first begins."""
    inputs = read_inputs(runs[0])
    world = build_world(runs[0], inputs)
    if with_history and world.has_history and all(run.policy != HISTORY for run in runs):
        runs = [runs[0].model_copy(update={"policy": HISTORY}), *runs]
    simulations, due = [Simulation(settings, world) for settings in runs], moments(save_at, world)
    notes = describe(runs[0], inputs, world)
    for note in notes:
        bars.say(note)
    if due:
        save_to.mkdir(parents=True, exist_ok=True)
    results = {
        str(each.settings.policy): _run(each, Capture([] if each.is_history else due, save_to), bars)
        for each in simulations
    }
    skipped = {reason: entry.rows for reason, entry in inputs.trace.skipped.items()} if inputs.trace else {}
    return Comparison(runs[0], notes, skipped, results)


def _run(simulation: Simulation, capture: Capture, bars: Bars) -> Result:
    policy = simulation.settings.policy
    with bars.simulation(policy) as show:

        def watch(simulation: Simulation) -> None:
            show(simulation)
            capture(simulation)

        try:
            result = simulation.run(watch)
        except PlanFailed as error:
            with tempfile.NamedTemporaryFile(
                "w", encoding="utf-8", prefix="gpuplan-", suffix=".json", delete=False
            ) as file:
                file.write(error.snapshot.model_dump_json(exclude_defaults=True))
            raise PlanFailed(f"{error} The snapshot is {file.name}", error.snapshot) from error
    for path in capture.saved:
        bars.say(f"Saved {path}")
    for moment in capture.due:
        bars.say(f"Nothing is saved for {format_duration(moment)}: {policy}'s last plan came before it.")
    if refused := result.figures.refused:
        bars.say(f"{policy} refused {refused:,} jobs as larger than the cluster, a max_gpus or a quota.")
    if simulation.world.stop == math.inf and (left := len(simulation.cluster.running | simulation.cluster.pending)):
        bars.say(f"{policy} left {left:,} jobs unfinished: they got no further.")
    return result
