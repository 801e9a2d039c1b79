"""Each part of the results, as plain data."""

import tempfile
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path

import click

from gpuplan.api.client import Client
from gpuplan.scenarios.bench import suite
from gpuplan.scenarios.reports.progress import progress_bars
from gpuplan.scenarios.studies import STUDIES
from gpuplan.scenarios.sweep.runner import Where, sweep
from tests.service.servers import serve
from tests.tools import slurm_loop, slurm_stream

SEEDS = range(1, 4)
LABS = ("budgets", "racks", "come-and-go", "mixed-fleet", "small-teams")
EFFECTS = {
    "checkpoints": ["cpsat"],
    "failures": ["cpsat"],
    "elastic": ["cpsat"],
    "maintenance": ["cpsat", "fairtree-limits"],
    "gangs": ["cpsat", "fifo", "pods"],
    "forecast": ["greedy"],
}
_WITHOUT_PREEMPTION = ["history", "cpsat", "fairtree", "fairtree-limits"]
TRACES = {
    "Venus": (
        "helios-venus-sept/jobs.csv.gz",
        {"nodes": 135, "checkpoint_every": "1h", "restart_cost": "5m"},
        ["cpsat", "priority", "fairtree", "compass"],
    ),
    "Mira": ("mira/mira-14d.csv.gz", {"nodes": 96, "reclaim": False}, _WITHOUT_PREEMPTION),
    "Theta": ("theta/theta-14d.csv.gz", {"nodes": 549, "reclaim": False}, _WITHOUT_PREEMPTION),
}


def parts(keep, traces):
    """By name, each with the function that measures it."""
    where = Where(keep / "runs")
    found = {name: partial(study, name, [], where) for name in LABS}
    found |= {name: partial(study, name, policies, where) for name, policies in EFFECTS.items()}
    found |= {name: partial(replay, name, traces, where) for name in TRACES}
    venus = str(traces / TRACES["Venus"][0])
    found["fragmentation"] = partial(study, "fragmentation", ["compass", "fifo", "fgd"], where, venus)
    found |= {f"live{seed}": partial(live, seed) for seed in SEEDS}
    return found | {"handovers": handovers, "speed": speed, "baseline": baseline}


def study(name, policies, where, trace=None):
    chosen = STUDIES[name]
    if name == "racks":
        # Its controls serve only a column that the page does not show.
        chosen = replace(chosen, variants=chosen.variants[:1])
    with progress_bars() as bars:
        done = _all_of(chosen.run(trace, {}, policies, len(SEEDS), where, bars))
    return {"rows": chosen.rows(done), "runs": _runs(done)}


def replay(name, traces, where):
    file, settings, policies = TRACES[name]
    with progress_bars() as bars:
        return _runs(_all_of(sweep({"workload": str(traces / file), **settings}, {"policy": policies}, where, bars)))


def _all_of(harvest):
    if harvest.failures:
        raise click.ClickException("\n".join(harvest.failures))
    return harvest.done


def _runs(done):
    return [point.labels | result.figures.model_dump(exclude={"teams", "no_team", "waits"}) for point, result in done]


def speed():
    return _bench([], ["seeds", "untidy", "rules", "roles", "huge"])


def baseline():
    return _bench(
        [f"{kind}-s{seed}" for kind in ("hgx-128", "nvl-252", "pods-1000", "partitions-1000") for seed in SEEDS],
        ["baseline"],
    )


def _bench(sources, chosen):
    results = suite.run(sources, chosen, len(SEEDS), 30.0, partial(click.echo, err=True))
    if illegal := [solve.snapshot for solve in results.solves if not solve.legal]:
        raise click.ClickException(f"the plan of {illegal[0]} breaks a rule")
    return {
        "machine": results.machine,
        "solves": [*map(asdict, results.solves)],
        "races": [*map(asdict, results.baseline)],
    }


def live(seed):
    with tempfile.TemporaryDirectory() as folder, serve(folder) as server:
        measured = slurm_stream.side_by_side(seed, 8, folder, server.url)
    return {name: figures._asdict() for name, figures in measured.items()}


def handovers():
    """By scheduler, the seconds from each job's end to the next one's script."""
    found = {"Slurm": [], "hooks": []}
    for seed in SEEDS:
        with tempfile.TemporaryDirectory() as folder, serve(folder) as server, Client(server.url) as client:
            for way, seconds in found.items():
                seconds += slurm_loop.handovers(Path(folder), client, way, seed)[1]
    return found
