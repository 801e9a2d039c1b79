"""Time an epoch on saved output of 2,000 nodes and 50,000 queued tasks.

The records are real Slurm's, with all their fields and in its layout, copied with other ids, owners and sizes.
As root: `source .ci/slurm.sh && uv run python -m tests.tools.slurm_reading FOLDER`. The files stay there.
"""

import json
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import click

from tests.slurm.lab import ROOT, Lab, until
from tests.slurm.saved import number

NODES, RACK, TASKS, ARRAY, USERS, ACCOUNTS = 2000, 18, 50_000, 100, 400, 40
GPUPLAN = str(Path(sys.executable).with_name("gpuplan"))


def real_records():
    """A node, a running job and a waiting one."""
    with tempfile.TemporaryDirectory() as folder, Lab(folder, blocks=1, size=2, block_sizes=2) as lab:
        running, waiting = lab.submit("--gres=gpu:4 -c4"), lab.submit("--gres=gpu:1")
        lab.run(f"scontrol release {running}")
        until(lambda: lab.nodes(running))
        jobs = {str(job["job_id"]): job for job in json.loads(lab.run("squeue --json"))["jobs"]}
        return json.loads(lab.run("scontrol --json show node n1"))["nodes"][0], jobs[running], jobs[waiting]


def owner(rng):
    user = rng.randrange(USERS)
    return {"user_name": f"u{user}", "account": f"a{user % ACCOUNTS}", "qos": "normal"}


def runs(record, rng):
    """Nine nodes in ten are busy."""
    for node in rng.sample(range(1, NODES + 1), NODES * 9 // 10):
        resources = json.loads(json.dumps(record["job_resources"]).replace(f'"{record["nodes"]}"', f'"n{node}"'))
        began = number(record["start_time"]["number"] - rng.randrange(6 * 3600))
        placed = {"job_id": node, "nodes": f"n{node}", "job_resources": resources, "time_limit": number(720)}
        yield record | owner(rng) | placed | {"start_time": began, "submit_time": began}


def queue(record, rng, tasks_each):
    """Jobs of 1 to 32 GPUs, in some thousands of combinations of size, CPUs, memory and time limit."""
    for job_id in range(10_000, 10_000 + TASKS, tasks_each):
        nodes, gpus = rng.choices([(1, 1), (1, 2), (1, 4), (2, 4), (8, 4)], [70, 10, 12, 6, 2])[0]
        cpus = rng.randint(1, 4) * gpus
        array = {"array_job_id": number(job_id), "array_task_string": f"1-{tasks_each}"} if tasks_each > 1 else {}
        yield (
            record
            | owner(rng)
            | array
            | {
                "job_id": job_id,
                "node_count": number(nodes),
                "tasks": number(nodes),
                "cpus": number(nodes * cpus),
                "cpus_per_task": number(cpus),
                "memory_per_cpu": number(rng.randrange(500, 4000, 250)),
                "tres_per_node": f"gres/gpu:{gpus}",
                "tres_req_str": f"cpu={nodes * cpus},node={nodes},gres/gpu={nodes * gpus}",
                "time_limit": number(rng.choice((10, 30, 60, 120, 240, 480, 720, 1440, 2880))),
                "submit_time": number(record["submit_time"]["number"] - rng.randrange(86_400)),
                "admin_comment": f'behind: {job_id} waits behind other jobs. gpuplan={{"version":1,"submitted":0}}',
            }
        )


def write_files(folder):
    node, running, waiting = real_records()
    rng = random.Random(0)
    nodes = [node | {"name": f"n{index}", "gres_used": "", "alloc_cpus": 0} for index in range(1, NODES + 1)]
    racks = (f"BlockName=b{first} Nodes=n[{first}-{first + RACK - 1}]" for first in range(1, NODES - RACK, RACK))
    accounts = [f"a{index}||root|1|gres/gpu=800" for index in range(ACCOUNTS)]
    accounts += [f"a{user % ACCOUNTS}|u{user}||1|" for user in range(USERS)]
    (folder / "nodes").write_text(json.dumps({"nodes": nodes}, indent=2))
    (folder / "topology").write_text("\n".join([*racks, f"BlockSizes={RACK}"]))
    (folder / "accounts").write_text("\n".join(["Account|User|ParentName|Share|GrpTRES", *accounts]))
    for name, tasks_each in (("arrays", ARRAY), ("jobs", 1)):
        with (folder / name).open("w") as file:
            json.dump({"jobs": [*runs(running, rng), *queue(waiting, rng, tasks_each)]}, file, indent=2)


def measured(command, output):
    """Seconds of CPU, seconds on the clock, and peak MiB."""
    began = time.monotonic()
    with output.open("w") as file, subprocess.Popen(command, stdout=file) as process:
        _, status, used = os.wait4(process.pid, 0)
    assert status == 0, command
    return f"{used.ru_utime + used.ru_stime:.1f} s CPU, {time.monotonic() - began:.1f} s, {used.ru_maxrss >> 10} MiB"


@click.command()
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@click.option("--gpuplan", default=GPUPLAN, help="The command to measure, such as an earlier release's.")
@click.option("--plan/--no-plan", default=True, help="Also time `gpuplan solve` on each snapshot.")
@click.option("--only-write", is_flag=True, hidden=True)
def main(folder, gpuplan, plan, only_write):
    if only_write:
        write_files(folder)
        return
    if not (folder / "jobs").exists():
        if not ROOT:
            raise click.UsageError("source .ci/slurm.sh first, as root")
        folder.mkdir(parents=True, exist_ok=True)
        # In a process of its own: a child's peak memory begins at its parent's.
        subprocess.run([sys.executable, "-m", __spec__.name, "--only-write", folder], check=True)
    files = [word for name in ("nodes", "topology", "accounts") for word in (f"--{name}", folder / name)]
    for name in ("arrays", "jobs"):
        snapshot = folder / f"{name}.snapshot"
        reading = measured([gpuplan, "slurm", "snapshot", *files, "--jobs", folder / name], snapshot)
        click.echo(f"{name}, {(folder / name).stat().st_size / 1e6:.0f} MB: read and printed in {reading}")
        if plan:
            click.echo(f"  planned in {measured([gpuplan, 'solve', '--json', snapshot], folder / f'{name}.plan')}")


if __name__ == "__main__":
    main()
