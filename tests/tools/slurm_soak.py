"""Run the service and the Slurm adapter on the stream of short jobs. Fails if memory grows or the ledger is wrong.

As root: `source .ci/slurm.sh && uv run python -m tests.tools.slurm_soak`.
"""

import csv
import statistics
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import click
import psutil

from gpuplan.api.adapters.slurm.read import tres
from tests.service.servers import serve
from tests.slurm.lab import ROOT
from tests.tools.slurm_stream import arrivals, cluster, play

POLICY = "policy: {patience: 2m, reclaim: false}"
"""Every job is charged, and the lookback outlasts the run."""
MOST_GROWTH = 0.05
ROUNDING = 0.01
"""In GPU seconds, for each row of the ledger's export."""


def mebibytes(processes):
    return sum(process.memory_info().rss for process in processes) / 2**20


def memory(server):
    ours = [child for child in psutil.Process().children() if "--apply" in child.cmdline()]
    service = psutil.Process(server.process.pid)
    return {"adapter": mebibytes(ours), "service": mebibytes([service, *service.children(recursive=True)])}


def by_slurm(lab):
    rows = lab.run("env SLURM_TIME_FORMAT=%s sacct -aXDPn -o JobID,Start,End,AllocTRES").splitlines()
    held = Counter()
    for job, start, end, allocated in (row.split("|") for row in rows):
        if start.isdecimal() and end.isdecimal():
            held[job] += tres.gpus(allocated) * (int(end) - int(start))
    return +held


def by_ledger(server):
    held = Counter()
    for row in csv.DictReader(server.http.get("/v1/clusters/soak/usage.csv").text.lstrip("\ufeff").splitlines()):
        held[row["job"]] += float(row["gpu_hours"]) * 3600
    return +held


@click.command(help=__doc__)
@click.option("--minutes", default=30, show_default=True)
def main(minutes):
    if not ROOT:
        raise click.UsageError("source .ci/slurm.sh first, as root")
    with (
        tempfile.TemporaryDirectory() as folder,
        serve(folder) as server,
        cluster(Path(folder, "lab"), POLICY, server.url, "soak") as lab,
        ThreadPoolExecutor(1) as pool,
    ):
        playing, samples = pool.submit(play, lab, arrivals(1, minutes * 60), minutes * 60), []
        while not playing.done():
            time.sleep(5)
            samples.append(memory(server))
        playing.result()
        lab.run("scancel --user=alice --state=pending")
        lab.clear()
        # The last ends must reach both the accounting and the ledger.
        time.sleep(15)
        slurm, ledger = by_slurm(lab), by_ledger(server)
        epochs = server.http.get("/v1/clusters/soak").json()["last_epoch"]
    wrong = {job: (slurm[job], ledger[job]) for job in slurm | ledger if abs(slurm[job] - ledger[job]) > ROUNDING}
    click.echo(f"{epochs:,} epochs and {len(slurm):,} jobs, of which {len(wrong)} differ: {list(wrong.items())[:10]}")
    click.echo(f"GPU seconds: {slurm.total():,.1f} by sacct, {ledger.total():,.1f} in the ledger")
    third, grown = len(samples) // 3, False
    for name in samples[0]:
        middle, last = (
            statistics.median(one[name] for one in part) for part in (samples[third:-third], samples[-third:])
        )
        click.echo(f"{name}: {middle:.0f} MiB in the middle third, {last:.0f} MiB in the last")
        grown |= last > middle * (1 + MOST_GROWTH)
    raise SystemExit(bool(wrong or grown))


if __name__ == "__main__":
    main()
