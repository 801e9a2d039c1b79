"""`gpuplan slurm`."""

from __future__ import annotations

import shlex
import signal
import subprocess
import sys
import threading
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from gpuplan.api.cli._adapter import (
    FILE,
    BadInput,
    config_option,
    connect_to_service,
    log_to_stderr,
    print_snapshot,
    refusing_bad_input,
    run_loop,
    run_options,
    service_options,
)

if TYPE_CHECKING:
    from gpuplan.api.adapters.slurm.act.orders import Outcome

LEASE_SECONDS = 120
"""How long an adapter that has died on another host keeps the next one out, beyond the time of an epoch."""

_SAVED = click.Path(exists=True, dir_okay=False, allow_dash=True, path_type=Path)


def _words(context: click.Context, parameter: click.Parameter, text: str) -> list[str]:
    try:
        return shlex.split(text)
    except ValueError as error:
        raise click.BadParameter(str(error)) from None


def _duration(context: click.Context, parameter: click.Parameter, text: str | None) -> float | None:
    from gpuplan.models.reading import parse_duration

    try:
        return None if text is None else parse_duration(text)
    except ValueError as error:
        raise click.BadParameter(f"{text!r} {error}") from None


def _settings(context: click.Context, parameter: click.Parameter, text: str | None) -> frozenset[str]:
    from gpuplan.api.adapters.slurm.jobs.comment import KEYS

    names = frozenset(KEYS if text is None else text.lower().replace("-", "_").replace(",", " ").split()) - {"none"}
    if unknown := sorted(names - set(KEYS)):
        raise click.BadParameter(f"{unknown[0]!r} is no setting of a job. Choose from {', '.join(KEYS)}, or none.")
    return names


_owner_settings = click.option(
    "--owner-settings",
    callback=_settings,
    metavar="NAMES",
    help="The settings that a job's comment may make, with commas between them, or `none`.  [default: all]",
)
_min_runtime = click.option(
    "--min-runtime",
    default="0",
    show_default=True,
    callback=_duration,
    metavar="DURATION",
    help="The protection of jobs that set no min_runtime in their comment. With 0 they are spare work, and uncharged.",
)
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
@click.option("--qos", type=FILE, help="Saved `sacctmgr -P show qos`.")
@click.option("--reservations", type=FILE, help="Saved `scontrol show reservations --json`.")
@click.option("--licenses", type=FILE, help="Saved `scontrol show licenses`.")
@config_option
@_min_runtime
@_owner_settings
@_adopt
@_prefix
def snapshot(
    config: Path | None,
    min_runtime: float,
    owner_settings: frozenset[str],
    adopt: bool | None,
    prefix: list[str],
    **files: Path | None,
) -> None:
    """Print the cluster as a snapshot, ready for `gpuplan solve -`.

    Reads the saved files if --nodes or --jobs is given, and the live cluster if not.
    """
    from gpuplan.api.adapters.slurm.jobs.terms import SiteTerms
    from gpuplan.api.adapters.slurm.snapshot import report
    from gpuplan.models.collector import collector_paused

    with collector_paused(), refusing_bad_input():
        seen = report(files, prefix=prefix, config=config, adopt=adopt, chosen=SiteTerms(min_runtime, owner_settings))
        print_snapshot(seen, config)


@command.command()
@run_options("slurm", hands_over=True)
@_min_runtime
@_owner_settings
@_topology
@_adopt
@_prefix
def run(
    prefix: list[str],
    topology: Path | None,
    min_runtime: float,
    owner_settings: frozenset[str],
    adopt: bool | None,
    **options: Any,
) -> None:
    """Plan epoch after epoch, and with --apply start and preempt jobs."""
    from gpuplan.api.adapters.slurm.act.cluster import SlurmCluster
    from gpuplan.api.adapters.slurm.act.lease import Lease
    from gpuplan.api.adapters.slurm.jobs.terms import SiteTerms
    from gpuplan.api.adapters.slurm.snapshot import connect

    with refusing_bad_input():
        slurm = connect(prefix, topology, options["config"])
    chosen = SiteTerms(min_runtime, owner_settings)
    if not options["apply"]:
        run_loop(SlurmCluster(slurm, adopt, chosen), **options)
        return
    lease = Lease(slurm, LEASE_SECONDS + options["interval"] + options["time_limit"])
    try:
        with refusing_bad_input():
            lease.acquire()
        run_loop(SlurmCluster(slurm, bool(adopt), chosen, lease), **options)
    finally:
        lease.release()


@command.command()
@click.option(
    "--grace",
    type=click.FloatRange(min=0, min_open=True, max=86400),
    default=60.0,
    show_default=True,
    metavar="SECONDS",
    help="How long there may be no adapter.",
)
@_prefix
def watchdog(grace: float, prefix: list[str]) -> None:
    """While no adapter applies plans, release the planner's jobs to Slurm. The next adapter takes them back."""
    from gpuplan.api.adapters.slurm.act.hand_over import watch
    from gpuplan.api.adapters.slurm.read.commands import Slurm

    halted = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: halted.set())
    log_to_stderr().info("Slurm gets the queue if there is no adapter for %g s", grace)
    watch(Slurm(prefix), grace, halted)


@command.command("import-usage")
@service_options("slurm")
@config_option
@click.option(
    "--since", callback=_duration, metavar="DURATION", help="How far back to go.  [default: the policy's lookback]"
)
@click.option("--adopt", is_flag=True, help="Leave out the runs that go on: `run --adopt` charges those itself.")
@_prefix
def import_usage(
    service: str, name: str, config: Path | None, since: float | None, adopt: bool, prefix: list[str]
) -> None:
    """Put past usage from `sacct` in the ledger, in place of what this command put there before."""
    from gpuplan.api.adapters.config import read_config
    from gpuplan.api.adapters.slurm.past_usage import import_past
    from gpuplan.api.adapters.slurm.snapshot import connect

    with refusing_bad_input(), connect_to_service(service) as client:
        usage = import_past(
            connect(prefix, None, config), client, name, *read_config(config), seconds=since, adopt=adopt
        )
    for account, hours in sorted(usage.without_budget.items()):
        click.echo(
            f"warning: {account or 'no account'} has no budget, so its {hours:,.1f} hours are left out.", err=True
        )
    if not usage.runs:
        click.echo("warning: no run with GPUs was found. Is gres/gpu in AccountingStorageTRES?", err=True)
    hours = sum(record["gpu_hours"] for record in usage.records)
    click.echo(f"Imported {hours:,.1f} GPU hours from {usage.runs:,} run{'s' * (usage.runs != 1)} into {name}.")


@command.command("site-files")
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
def site_files(folder: Path) -> None:
    """Write the plugins, the slurm.conf lines, a first policy and the systemd units to FOLDER."""
    from gpuplan.api.adapters.slurm.site_files import write_site_files

    with refusing_bad_input():
        click.echo("\n".join(map(str, write_site_files(folder))))


@command.command()
@click.argument("jobs", nargs=-1, required=True)
@_prefix
def start(jobs: tuple[str, ...], prefix: list[str]) -> None:
    """Expedite JOBS: the next plan starts them ahead of all others, and stops unprotected work for them."""
    from gpuplan.api.adapters.slurm.act import orders
    from gpuplan.api.adapters.slurm.read.commands import Slurm

    with refusing_bad_input():
        if left := _tell(orders.expedite(Slurm(prefix), jobs)):
            raise BadInput(f"{left} could not be expedited.")


@command.command("hand-back")
@click.argument("jobs", nargs=-1)
@click.option("--follow", is_flag=True, help="Return nothing more, and wait for the jobs that run on a plan's nodes.")
@_prefix
def hand_back(jobs: tuple[str, ...], follow: bool, prefix: list[str]) -> None:
    """Return JOBS to Slurm's own scheduler. With none, return all the planner's jobs: stop `run` first.

    A running job is bound to its nodes. A process stays in the background to free each one that is requeued.
    """
    from gpuplan.api.adapters.slurm.act import orders
    from gpuplan.api.adapters.slurm.read.commands import Slurm

    slurm = Slurm(prefix)
    with refusing_bad_input():
        if follow:
            orders.unpin_to_the_last(slurm)
            return
        left = _tell(orders.hand_back(slurm, jobs))
        if running := orders.unpin(slurm):
            click.echo(
                f"{running} running {'job is' if running == 1 else 'jobs are'} still bound to the planned nodes. "
                f"Process {_follow_in_the_background(prefix)} frees any that is requeued, and ends with the last.",
                err=True,
            )
        if left:
            raise BadInput(f"{left} could not be handed back.{'' if jobs else ' Run this again.'}")


def _follow_in_the_background(prefix: list[str]) -> int:
    program = sys.executable, "-c", "from gpuplan.api.cli import main; main()"
    command, quiet = [*program, "slurm", "hand-back", "--follow", "--prefix", shlex.join(prefix)], subprocess.DEVNULL
    return subprocess.Popen(command, stdin=quiet, stdout=quiet, stderr=quiet, start_new_session=True).pid


def _tell(outcomes: Iterable[Outcome]) -> int:
    """Print each, and return how many orders were not carried out."""
    left = 0
    for outcome in outcomes:
        click.echo(f"{outcome.job}: {outcome.words}", err=not outcome.done)
        left += not outcome.done
    return left
