"""Saving epochs of a run as snapshots for `gpuplan solve`."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from gpuplan.models.reading import InputError, format_duration, parse_duration, parse_time
from gpuplan.scenarios.simulator.simulation import Simulation
from gpuplan.scenarios.simulator.workload.world import World


def moments(texts: Sequence[str], world: World) -> list[float]:
    """Each is a duration since the run began, or a date and time."""
    return sorted({_moment(text, world) for text in texts})


def _moment(text: str, world: World) -> float:
    try:
        return parse_duration(text)
    except ValueError:
        try:
            return (parse_time(text) - world.origin).total_seconds()
        except ValueError:
            raise InputError(f"--save-epoch {text} is no time; write 3d12h, or 2026-01-04T12:00:00Z") from None


class Capture:
    """Saves what the policy is given at the first epoch at or after each moment."""

    def __init__(self, due: Sequence[float], folder: Path) -> None:
        self.due, self._folder = list(due), folder
        self.saved: list[Path] = []

    def __call__(self, simulation: Simulation) -> None:
        now = simulation.cluster.now
        if self.due and self.due[0] <= now:
            self.due = [moment for moment in self.due if moment > now]
            path = self._folder / f"{simulation.settings.policy}-{format_duration(now)}.json"
            path.write_text(simulation.camera.take().model_dump_json(exclude_defaults=True), encoding="utf-8")
            self.saved.append(path)
