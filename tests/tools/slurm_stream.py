"""Give the same seeded stream of short jobs to Slurm's own scheduler and to gpuplan, each on a real Slurm of its own.

As root: `source .ci/slurm.sh && uv run python -m tests.tools.slurm_stream`. All figures come from `sacct`.
"""

import math
import random
import shlex
import subprocess
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

import click

from gpuplan.api.adapters.slurm.read import tres
from tests.service.servers import GPUPLAN, environment, serve
from tests.slurm.lab import ROOT, Lab

BLOCKS, BLOCK_NODES, GPUS = 2, 8, 64
SHARES = {"large": 50, "middle": 30, "small": 20}
DEMAND = {"large": 0.6, "middle": 0.4, "small": 0.5}
"""What each account asks for, as a part of the cluster. Each asks for more than its share."""
SIZES = {(1, 1): 40, (1, 2): 20, (1, 4): 20, (2, 4): 12, (4, 4): 6, (8, 4): 2}
"""Nodes and GPUs on each, with their weights."""
SHORTEST, LONGEST, WARM_UP = 20, 100, 60

# Both are scaled to a run of minutes: they remember use for about ten of them.
FAIR_TREE = """\
PriorityType=priority/multifactor
PriorityWeightFairshare=100000
PriorityWeightAge=1000
PriorityMaxAge=10
PriorityDecayHalfLife=5
PriorityCalcPeriod=1
"""
# The lab's two H100 nodes take no part, and at a price of 0 they add nothing to the budgets.
POLICIES = {
    "Slurm": None,
    "gpuplan, `reclaim: false`": "policy: {lookback: 10m, patience: 2m, prices: {h100: 0}, reclaim: false}",
    "gpuplan": "policy: {lookback: 10m, patience: 2m, prices: {h100: 0}}",
}


class Arrival(NamedTuple):
    at: float
    account: str
    nodes: int
    gpus: int
    seconds: int
    limit_minutes: int


class Figures(NamedTuple):
    """GPU seconds, after the warm-up."""

    offered: float
    held: Counter
    lost: float
    """In runs that were preempted. The jobs save nothing."""
    longest_wait: float
    mean_wait: float
    preemptions: int
    finished: int


def arrivals(seed, seconds):
    """Poisson arrivals. A limit is 1.2 to 2 times the run, rounded up to Slurm's whole minutes."""
    rng, stream = random.Random(seed), []
    mean_gpus = sum(nodes * gpus * weight for (nodes, gpus), weight in SIZES.items()) / sum(SIZES.values())
    for account, part in DEMAND.items():
        rate, at = part * GPUS / (mean_gpus * (SHORTEST + LONGEST) / 2), 0.0
        while (at := at + rng.expovariate(rate)) < seconds:
            (size,), lasts = rng.choices(list(SIZES), list(SIZES.values())), rng.randint(SHORTEST, LONGEST)
            stream.append(Arrival(at, account, *size, lasts, math.ceil(lasts * rng.uniform(1.2, 2) / 60)))
    return sorted(stream)


@contextmanager
def cluster(folder, policy, service, name):
    """A Slurm with its accounts, and with an adapter if there is a `policy`."""
    shape = {"blocks": BLOCKS, "size": BLOCK_NODES, "block_sizes": BLOCK_NODES}
    with Lab(folder, **shape, accounting=True, planner=bool(policy), settings=FAIR_TREE) as lab:
        lab.run("scontrol update PartitionName=nvl TRESBillingWeights=gres/gpu=1")
        for account, share in SHARES.items():
            lab.run(f"sacctmgr -i add account {account} fairshare={share}")
            lab.run(f"sacctmgr -i add user alice account={account}")
        if policy is None:
            yield lab
            return
        (folder / "policy.yml").write_text(policy)
        command = [*GPUPLAN, "slurm", "run", "--apply", "--min-runtime", "4m", "--cluster", name]
        command += ["--config", folder / "policy.yml", "--service", service, "--prefix", shlex.join(lab.prefix)]
        with (
            (folder / "adapter.log").open("w") as log,
            subprocess.Popen(command, env=environment(), stderr=log) as adapter,
        ):
            try:
                yield lab
            finally:
                adapter.terminate()


def play(lab, stream, seconds):
    began = time.time()
    for job in stream:
        time.sleep(max(began + job.at - time.time(), 0))
        options = f"-A {job.account} -N{job.nodes} --gres=gpu:{job.gpus} -t {job.limit_minutes}"
        lab.submit(options, f"sleep {job.seconds}")
    # The accounting lags a little behind.
    time.sleep(max(began + seconds + 5 - time.time(), 0))
    return figures(lab, began + WARM_UP, began + seconds)


def figures(lab, since, until):
    """A job's wait is all its time in the queue. One that is still there has waited until the end."""
    runs = lab.run("env SLURM_TIME_FORMAT=%s sacct -aXDPn -o JobID,Account,State,Submit,Start,End,AllocTRES")
    queue = lab.run("env SLURM_TIME_FORMAT=%s squeue -h -t pending -o %i|%a|PENDING|%V|||")
    # sacct lists only some of the waiting jobs.
    rows = [*(row for row in runs.splitlines() if "|PENDING|" not in row), *queue.splitlines()]
    held, waits, states, lost = Counter(), Counter(), Counter(), 0
    for job, account, state, submit, *times, allocated in (row.split("|") for row in rows):
        start, end = (min(int(text), until) if text.isdecimal() else until for text in times)
        used = tres.gpus(allocated) * max(end - max(start, since), 0)
        held[account] += used
        lost += used * (state == "REQUEUED")
        waits[job] += max(start - int(submit), 0)
        states[state] += end < until
    mean_wait = waits.total() / len(waits)
    return Figures(
        GPUS * (until - since), held, lost, max(waits.values()), mean_wait, states["REQUEUED"], states["COMPLETED"]
    )


def side_by_side(seed, minutes, folder, service):
    """Each scheduler's figures."""
    stream = arrivals(seed, minutes * 60)
    with ExitStack() as stack, ThreadPoolExecutor(len(POLICIES)) as pool:
        names = {f"s{seed}-{index}": policy for index, policy in enumerate(POLICIES.values())}
        labs = [
            stack.enter_context(cluster(Path(folder, name), policy, service, name)) for name, policy in names.items()
        ]
        results = [pool.submit(play, lab, stream, minutes * 60) for lab in labs]
        return {name: result.result() for name, result in zip(POLICIES, results, strict=True)}


def row(name, seed, one):
    total = one.held.total()
    shares = " / ".join(f"{one.held[account] / total:.0%}" for account in SHARES)
    parts = f"{total / one.offered:.1%} | {(total - one.lost) / one.offered:.1%}"
    waits = f"{one.longest_wait:.0f} s | {one.mean_wait:.0f} s"
    return f"| {seed} | {name} | {parts} | {shares} | {waits} | {one.finished} | {one.preemptions} |"


@click.command()
@click.option("--seed", "seeds", multiple=True, type=int, default=(1, 2, 3), show_default=True)
@click.option("--minutes", default=8, show_default=True, help="For each seed. The schedulers run side by side.")
@click.option("--keep", type=click.Path(file_okay=False, path_type=Path), help="A new folder for the logs.")
def main(seeds, minutes, keep):
    if not ROOT:
        raise click.UsageError("source .ci/slurm.sh first, as root")
    shares = " / ".join(map(str, SHARES.values()))
    headings = f"occupancy | less lost work | shares ({shares}) | longest wait | mean wait | finished | preempted"
    click.echo(f"| seed | scheduler | {headings} |")
    click.echo("|" + " --- |" * 9)
    with tempfile.TemporaryDirectory() as scratch, serve(keep or scratch) as server:
        for seed in seeds:
            for name, measured in side_by_side(seed, minutes, keep or scratch, server.url).items():
                click.echo(row(name, seed, measured))


if __name__ == "__main__":
    main()
