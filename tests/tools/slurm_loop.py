"""Time the loop on real Slurm, with its defaults: a handover beside Slurm's own, and epochs on a long queue.

As root: `source .ci/slurm.sh && uv run python -m tests.tools.slurm_loop`.
"""

import random
import statistics
import tempfile
import time
from contextlib import nullcontext
from pathlib import Path

import click

from gpuplan.api.adapters.loop import Loop
from gpuplan.api.adapters.settings import Settings
from gpuplan.api.adapters.slurm.act.cluster import SlurmCluster
from gpuplan.api.adapters.slurm.read.commands import Slurm
from gpuplan.api.client import Client
from gpuplan.models.schema import Budget, Policy
from tests.adapters.looping import looping, metric
from tests.service.servers import serve
from tests.slurm.lab import ROOT, Lab, until

HANDOVERS = 20
ENDS = 10


class Timed(Slurm):
    def __init__(self, prefix):
        super().__init__(prefix)
        self.releases = []

    def run(self, *words):
        printed = super().run(*words)
        if words[1:2] == ("release",):
            self.releases.append(time.time())
        return printed


def new_loop(slurm, client, name):
    settings = Settings(name, apply=True, budgets=(Budget(id="all", share=1),), policy=Policy(reclaim=False))
    return Loop(SlurmCluster(slurm), client, settings)


def median(seconds):
    return f"{statistics.median(seconds):.2f} s" if seconds else "-"


def handovers(folder, client, way, seed=1):
    """Jobs follow each other on one node. The seconds from each one's end to the next release, and to its script."""
    with Lab(folder / way, blocks=1, size=1, block_sizes=1, planner=way != "Slurm") as lab:
        times, chance = lab.folder / "log/times", random.Random(seed)
        times.touch()
        times.chmod(0o666)
        if way == "no-hooks":
            lab.run("mkdir /run/gpuplan-events")
        note = "date +%s.%N >>/lab/log/times"
        for _ in range(HANDOVERS + 1):
            lab.submit("--gres=gpu:4", f"{note}; sleep {chance.uniform(1, 3):.2f}; {note}")
        slurm = Timed(lab.prefix)
        with nullcontext() if way == "Slurm" else looping(new_loop(slurm, client, way)):
            until(lambda: len(times.read_text().split()) > 2 * HANDOVERS, 600)
    moments = list(map(float, times.read_text().split()))
    ends = moments[1 : 2 * HANDOVERS : 2]
    to_release = [release - end for end, release in zip(ends, slurm.releases[1:], strict=False)]
    to_script = [begin - end for end, begin in zip(ends, moments[2::2], strict=True)]
    return to_release, to_script


def long_queue(folder, client, jobs):
    """The cluster is full. One job ends at a time, while the first reasons are still being written."""
    with Lab(folder / "long", blocks=2, size=8, block_sizes=8, settings=f"MaxJobCount={2 * jobs}\n") as lab:
        ask = "--gres=gpu:$((1 << i % 3)) -c $((1 + i % 4)) -t $((60 + i % 97))"
        submit = f"sbatch -Q -A all -o /dev/null --comment min_runtime=1h {ask} --wrap 'sleep 3600'"
        lab.run(f'bash -c "for i in $(seq {jobs}); do {submit}; done"', user="alice")
        slurm, epochs, delays = Timed(lab.prefix), [], []
        with looping(new_loop(slurm, client, "long")) as loop:
            until(lambda: metric(loop, "epoch_seconds_count") > 2, 300)
            for _ in range(ENDS):
                time.sleep(3)
                count, seconds = metric(loop, "epoch_seconds_count"), metric(loop, "epoch_seconds_sum")
                victim, slurm.releases = lab.run("squeue -h -t running -o %i").split()[0], []
                began = time.time()
                lab.run(f"scancel {victim}")
                delays.append(until(lambda: slurm.releases)[0] - began)
                time.sleep(2)
                seconds = metric(loop, "epoch_seconds_sum") - seconds
                epochs.append(seconds / (metric(loop, "epoch_seconds_count") - count))
    return f"{jobs:,} queued jobs: an epoch takes {median(epochs)}, and a freed GPU's successor {median(delays)}."


@click.command(help=__doc__)
@click.option("--jobs", default=5000, show_default=True, help="In the long queue.")
@click.option("--only-long", is_flag=True, help="Leave the handovers out.")
def main(jobs, only_long):
    if not ROOT:
        raise click.UsageError("source .ci/slurm.sh first, as root")
    with tempfile.TemporaryDirectory() as folder, serve(folder) as server, Client(server.url) as client:
        click.echo("| scheduler | from a job's end to the next one's release | to its script |\n| --- | ---: | ---: |")
        for way in () if only_long else ("Slurm", "hooks", "no-hooks"):
            to_release, to_script = handovers(Path(folder), client, way)
            click.echo(f"| {way} | {median(to_release)} | {median(to_script)} |")
        click.echo(long_queue(Path(folder), client, jobs))


if __name__ == "__main__":
    main()
