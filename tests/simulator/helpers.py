"""Small runs from a few lines of CSV."""

from pathlib import Path

import pytest
from click.testing import CliRunner

from gpuplan.api.cli import main
from gpuplan.scenarios.simulator.inputs import Inputs
from gpuplan.scenarios.simulator.settings import settings_from
from gpuplan.scenarios.simulator.simulation import Simulation
from gpuplan.scenarios.simulator.world import build_world
from gpuplan.scenarios.traces import parse_trace

SHARED = Path(__file__).parents[3] / "shared"
needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="the public traces are not here")


def simulation(rows=None, header="id,team,submit,duration,gpus", **options):
    """`rows` are separated by white space. With none, the workload is generated."""
    settings = settings_from({"workload": "trace.csv" if rows else "lab"} | options)
    inputs = Inputs(parse_trace("\n".join([header, *rows.split()]))) if rows else Inputs()
    return Simulation(settings, build_world(settings, inputs))


def run(rows=None, **options):
    return simulation(rows, **options).run().figures


def first_starts(rows, **options):
    """When each job first held all its GPUs."""
    sim, seen = simulation(rows, **{"epoch": "events"} | options), {}
    start = sim.cluster.start

    def noting(task, *where):
        seen.setdefault(task.spec.id, sim.cluster.now)
        start(task, *where)

    sim.cluster.start = noting
    sim.run()
    return seen


def gpuplan(*arguments, exit_code=0):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == exit_code, result.output
    return result
