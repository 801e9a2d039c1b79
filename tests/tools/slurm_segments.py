"""Give the same seeded queue of segmented jobs to Slurm's own scheduler and to gpuplan, on the same real Slurm.

As root: `source .ci/slurm.sh && uv run python -m tests.tools.slurm_segments`
"""

import logging
import random
import tempfile
import time
from pathlib import Path

import click
from ortools.sat.python import cp_model

from gpuplan.api.adapters.loop import Loop
from gpuplan.api.adapters.settings import Settings
from gpuplan.api.adapters.slurm.act.cluster import SlurmCluster
from gpuplan.api.adapters.slurm.read.commands import Slurm
from gpuplan.api.client import Client
from gpuplan.models.schema import Budget
from tests.service.servers import serve
from tests.slurm.lab import ROOT, Lab

RACKS, RACK_NODES, NODE_GPUS = 8, 18, 4
SHAPES = [(2, 2), (4, 4), (8, 4), (8, 8), (12, 12), (16, 8), (16, 16), (32, 16)]
"""Nodes and segment."""
QUIET_SECONDS = 6


def workload(seed, load):
    """Up to two nodes of each rack are out of service, and the queue asks for `load` times the rest."""
    rng = random.Random(seed)
    racks = [range(rack * RACK_NODES + 1, (rack + 1) * RACK_NODES + 1) for rack in range(RACKS)]
    drained = [f"n{node}" for rack in racks for node in rng.sample(rack, rng.randrange(3))]
    queue = []
    while sum(nodes for nodes, _, _ in queue) < load * (RACKS * RACK_NODES - len(drained)):
        queue.append((*rng.choice(SHAPES), rng.choice((1, 2, 4, 8))))
    return drained, queue


def most_gpus(drained, queue):
    """The best that any choice of jobs and racks could do, from a model of its own."""
    free = [
        sum(f"n{rack * RACK_NODES + node + 1}" not in drained for node in range(RACK_NODES)) for rack in range(RACKS)
    ]
    model = cp_model.CpModel()
    segments = [[model.new_int_var(0, RACK_NODES, "") for _ in free] for _ in queue]
    for (nodes, segment, _), counts in zip(queue, segments, strict=True):
        model.add(segment * sum(counts) == nodes * model.new_bool_var(""))
    used = [sum(job[1] * counts[rack] for job, counts in zip(queue, segments, strict=True)) for rack in range(RACKS)]
    for taken, room in zip(used, free, strict=True):
        model.add(taken <= room)
    model.maximize(sum(used))
    solver = cp_model.CpSolver()
    assert solver.solve(model) == cp_model.OPTIMAL
    return NODE_GPUS * round(solver.objective_value)


def could_start(lab, queue):
    """How many waiting jobs fit the idle nodes. Any at all would mean that a scheduler was cut short, or held back."""
    idle = set(lab.run("sinfo -hN -t idle -o %N:%T").split())
    free = [sum(f"{node}:idle" in idle for node in rack) for rack in lab.blocks.values()]
    waiting = (queue[int(name)] for name in lab.run("squeue -h -t pending -o %j").split())
    return sum(sum(room // segment for room in free) * segment >= nodes for nodes, segment, _ in waiting)


def settled_gpus(lab, step):
    """What Slurm reports running, once that has stood still through several scheduling passes."""
    last, since = None, time.monotonic()
    while time.monotonic() - since < QUIET_SECONDS:
        step()
        if (running := sorted(lab.run("squeue -h -t running -o %i:%D").split())) != last:
            last, since = running, time.monotonic()
        time.sleep(0.5)
    return NODE_GPUS * sum(int(job.partition(":")[2]) for job in last)


def trial(lab, client, name, drained, queue):
    """Both schedulers see the whole queue at once. `client` is None for Slurm's own."""
    lab.clear()
    if drained:
        lab.run(f"scontrol update NodeName={','.join(drained)} State=DRAIN Reason=repair")
    lab.run("scontrol update PartitionName=nvl State=DOWN")
    for position, (nodes, segment, hours) in enumerate(queue):
        options = f"-J {position} -N{nodes} --segment={segment} --gres=gpu:{NODE_GPUS} -t {hours}:00:00"
        lab.submit(f"{options} -A team --comment min_runtime={hours}h", "sleep 3600")
    lab.run("scontrol update PartitionName=nvl State=UP")
    settings = Settings(name=name, apply=True, budgets=(Budget(id="team", share=1),))
    step = Loop(SlurmCluster(Slurm(lab.prefix)), client, settings).epoch if client else lambda: None
    gpus = settled_gpus(lab, step)
    click.echo(f"{name}: {gpus} GPUs run, and {could_start(lab, queue)} waiting jobs would fit", err=True)
    return gpus


@click.command()
@click.option("--seeds", default=8, show_default=True)
@click.option("--load", default=1.25, show_default=True, help="The queue's GPUs over the cluster's.")
def main(seeds, load):
    if not ROOT:
        raise click.UsageError("source .ci/slurm.sh first, as root")
    workloads = [workload(seed, load) for seed in range(seeds)]
    rows = {"in service": [NODE_GPUS * (RACKS * RACK_NODES - len(drained)) for drained, _ in workloads]}
    rows["best possible"] = [most_gpus(*each) for each in workloads]
    logging.disable(logging.WARNING)
    with tempfile.TemporaryDirectory() as folder, serve(folder) as server, Client(server.url) as client:
        for scheduler in ("Slurm", "gpuplan"):
            click.echo(scheduler, err=True)
            planner = scheduler == "gpuplan"
            shape = {"blocks": RACKS, "size": RACK_NODES, "block_sizes": RACK_NODES}
            with Lab(Path(folder, scheduler), **shape, planner=planner) as lab:
                rows[scheduler] = [
                    trial(lab, client if planner else None, f"seed{seed}", *workloads[seed]) for seed in range(seeds)
                ]
    click.echo(f"| GPUs | {' | '.join(f'seed {seed}' for seed in range(seeds))} | all |\n|{' --- |' * (seeds + 2)}")
    for name, gpus in rows.items():
        click.echo(f"| {name} | {' | '.join(map(str, gpus))} | {sum(gpus) / sum(rows['in service']):.1%} |")


if __name__ == "__main__":
    main()
