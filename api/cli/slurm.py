"""`gpuplan slurm`."""

from __future__ import annotations

import shlex
from pathlib import Path
from typing import Any

import click

from gpuplan.api.cli._adapter import (
    FILE,
    BadInput,
    config_option,
    print_snapshot,
    refusing_bad_input,
    run_loop,
    run_options,
)

_SAVED = click.Path(exists=True, dir_okay=False, allow_dash=True, path_type=Path)


def _words(context: click.Context, parameter: click.Parameter, text: str) -> list[str]:
    try:
        return shlex.split(text)
    except ValueError as error:
        raise click.BadParameter(str(error)) from None


_prefix = click.option(
    "--prefix",
    default="",
    callback=_words,
    metavar="COMMAND",
    help="Put before each Slurm command, such as `sudo` or `ssh head`.",
)
_topology = click.option(
    "--topology", type=FILE, help="topology.conf, topology.yaml or saved `scontrol show topology`."
)
_adopt = click.option(
    "--adopt/--no-adopt",
    default=None,
    help="Plan every GPU job, not only those held for the planner. By default a report does so until some job "
    "has been handed over, and --apply never does.",
)


@click.group()
def command() -> None:
    """Watch a Slurm cluster, or run it by plans."""


@command.command()
@click.option("--nodes", type=_SAVED, help="Saved `scontrol show nodes --json`, or `sinfo`.")
@click.option("--jobs", type=_SAVED, help="Saved `squeue --json`.")
@_topology
@click.option("--accounts", type=FILE, help="Saved `sacctmgr -P show associations`.")
@click.option("--partitions", type=FILE, help="Saved `scontrol show partitions`.")
@config_option
@_adopt
@_prefix
def snapshot(config: Path | None, adopt: bool | None, prefix: list[str], **files: Path | None) -> None:
    """Print the cluster as a snapshot, ready for `gpuplan solve -`.

    Reads the saved files if --nodes or --jobs is given, and the live cluster if not.
    """
    from gpuplan.api.adapters.slurm.report import report

    with refusing_bad_input():
        seen = report(files, prefix=prefix, config=config, adopt=adopt)
    print_snapshot(seen, config)


@command.command()
@run_options("slurm")
@_topology
@_adopt
@_prefix
def run(prefix: list[str], topology: Path | None, adopt: bool | None, **options: Any) -> None:
    """Plan epoch after epoch, and with --apply start and preempt jobs."""
    from gpuplan.api.adapters.slurm.control import SlurmCluster
    from gpuplan.api.adapters.slurm.report import connect

    with refusing_bad_input():
        slurm = connect(prefix, topology, options["config"])
    run_loop(SlurmCluster(slurm, bool(adopt) if options["apply"] else adopt), **options)


@command.command("site-files")
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
def site_files(folder: Path) -> None:
    """Write the plugins, the slurm.conf lines and a systemd unit to FOLDER."""
    from gpuplan.api.adapters.slurm.sitefiles import write_site_files

    with refusing_bad_input():
        click.echo("\n".join(map(str, write_site_files(folder))))


@command.command("hand-back")
@_prefix
def hand_back(prefix: list[str]) -> None:
    """Return the planner's jobs to Slurm's own scheduler. Stop `run` first."""
    from gpuplan.api.adapters.slurm import handback
    from gpuplan.api.adapters.slurm.commands import Slurm

    left = 0
    with refusing_bad_input():
        for outcome in handback.hand_back(Slurm(prefix, use_accounts=False)):
            click.echo(f"{outcome.job}: {outcome.words}", err=not outcome.done)
            left += not outcome.done
    if left:
        raise BadInput(f"{left} could not be handed back. Run this again.")
