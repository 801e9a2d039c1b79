"""Small runs from a few lines of CSV."""

from collections import defaultdict
from pathlib import Path
from textwrap import dedent

import pytest
from click.testing import CliRunner

from gpuplan.api.cli import main
from gpuplan.scenarios.simulator.simulation import Simulation
from gpuplan.scenarios.simulator.workload.inputs import Inputs
from gpuplan.scenarios.simulator.workload.settings import settings_from
from gpuplan.scenarios.simulator.workload.world import build_world
from gpuplan.scenarios.traces import parse_trace

SHARED = Path(__file__).parents[3] / "shared"
needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="the public traces are not here")


def simulation(rows=None, header="id,team,submit,duration,gpus", **options):
    """`rows` are separated by white space, and their victims exit at once. With none, the workload is generated."""
    settings = settings_from(({"workload": "trace.csv", "exit_time": 0} if rows else {"workload": "lab"}) | options)
    inputs = Inputs(parse_trace("\n".join([header, *rows.split()]))) if rows else Inputs()
    return Simulation(settings, build_world(settings, inputs))


def scenario(text, **options):
    """A run of a snapshot whose jobs have durations. It begins at midnight, 2026-01-01."""
    settings = settings_from({"workload": "scenario.yaml", "epoch": "events", "exit_time": 0} | options)
    trace = parse_trace("now: 2026-01-01T00:00:00Z\n" + dedent(text))
    return Simulation(settings, build_world(settings, Inputs(trace, trace.cluster)))


def runs_of(sim):
    """Runs to the end. Returns the figures, and for each job the hour and the nodes of each of its starts."""
    starts = defaultdict(list)

    def note(task):
        starts[task.spec.id].append((sim.cluster.now / 3600, [sim.cluster.nodes[node].id for node in task.nodes]))

    sim.cluster.on_start.append(note)
    return sim.run().figures, starts


def run(rows=None, **options):
    return simulation(rows, **options).run().figures


def first_starts(rows, **options):
    """When each job first held all its GPUs."""
    sim, seen = simulation(rows, **{"epoch": "events"} | options), {}
    sim.cluster.on_start.append(lambda task: seen.setdefault(task.spec.id, sim.cluster.now))
    sim.run()
    return seen


def gpuplan(*arguments, exit_code=0):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == exit_code, result.output
    return result
