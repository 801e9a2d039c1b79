"""A simulated lab, epoch by epoch, for whoever needs a cluster to show."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime

from gpuplan.models.schema import Snapshot
from gpuplan.scenarios.simulator.inputs import Inputs
from gpuplan.scenarios.simulator.settings import settings_from
from gpuplan.scenarios.simulator.simulation import Simulation
from gpuplan.scenarios.simulator.world import build_world


def demo_snapshots(start: datetime, days: float, epoch: float = 1800, racks: int = 4) -> Iterator[Snapshot]:
    """What the planner is given at each epoch of the generated lab on NVL72 racks, with greedy's plans carried out."""
    lively = {"quiet": 0.15, "migratable": 0.3, "failures": 0.5, "drains": 1}
    settings = settings_from(
        {"workload": "racks", "nodes": 18 * racks, "days": days, "warmup_days": 0, "epoch": epoch, **lively}
    )
    simulation = Simulation(settings, replace(build_world(settings, Inputs()), origin=start))
    for _ in simulation.epochs():
        yield simulation.camera.take()
