"""What the tests on real Slurm share."""

import shlex
import subprocess
from contextlib import contextmanager

from click.testing import CliRunner

from gpuplan.api.adapters.slurm.jobs.admin_comment import read_stamp
from gpuplan.api.cli import main
from tests.service.servers import GPUPLAN, environment
from tests.slurm.lab import until

WHOLE = "--gres=gpu:4"
ROUNDING = 0.00051
"""A plan gives hours to three places."""
SPARE = "--comment min_runtime=0"


def funded(runtime="1h"):
    return f"--comment min_runtime={runtime}"


def stamp(lab, job):
    return read_stamp(lab.job(job)["admin_comment"].partition(" gpuplan-notes=")[0])


def mark(lab, job):
    return stamp(lab, job).mark


def plan_until(epoch, condition):
    until(lambda: epoch() and condition(), pause=0.3)


def keep_only(lab, count):
    lab.run(f"scontrol update NodeName=n[{count + 1}-16] State=DRAIN Reason=test")


def gpuplan(lab, *words, exit_code=0):
    result = CliRunner().invoke(main, ["slurm", *words, "--prefix", shlex.join(lab.prefix)], catch_exceptions=False)
    assert result.exit_code == exit_code, result.output
    return result.stderr if exit_code else result.stdout


@contextmanager
def adapter(lab, service, name, log, *options):
    """`gpuplan slurm run --apply` as a process of its own. It must exit cleanly when it is told to."""
    command = [*GPUPLAN, "slurm", "run", "--apply", "--interval", "0.3", "--service", service, "--cluster", name]
    command += ["--engine", "greedy", "--prefix", shlex.join(lab.prefix), *options]
    with log.open("w") as file, subprocess.Popen(command, env=environment(), stderr=file) as process:
        try:
            yield process
        finally:
            process.terminate()
    assert process.returncode == 0, log.read_text()
