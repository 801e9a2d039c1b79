"""The options that `simulate`, `sweep` and `study` share."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from gpuplan.api.cli._common import BadInput

if TYPE_CHECKING:
    from gpuplan.scenarios.sweep.runner import Harvest

F = TypeVar("F", bound=Callable[..., Any])
BASELINES = ("priority", "quota", "fairtree", "fairtree-limits", "fifo", "fgd", "pods", "compass")
POLICIES = ("greedy", "cpsat", "milp", "history", *BASELINES)


@contextmanager
def reported() -> Iterator[None]:
    """Turns bad input and a failed plan into a message and an exit code."""
    from gpuplan.models.reading import InputError, printable
    from gpuplan.scenarios.simulator.engine import PlanFailed

    try:
        yield
    except InputError as error:
        raise BadInput(str(error)) from None
    except PlanFailed as error:
        raise click.ClickException(printable(str(error))) from None
    except OSError as error:
        if error.filename is None:
            raise
        raise BadInput(printable(f"{error.filename} cannot be written: {error.strerror}")) from None


def _policies(_: click.Context, __: click.Parameter, given: Sequence[str]) -> list[str]:
    names = [name.strip().lower() for text in given for name in text.split(",")]
    if unknown := [name for name in names if name not in (*POLICIES, "baselines")]:
        raise click.BadParameter(f"there is no {unknown[0]!r}; choose from {', '.join(POLICIES)}, or baselines")
    return list(dict.fromkeys(each for name in names for each in (BASELINES if name == "baselines" else [name])))


def _pairs(_: click.Context, __: click.Parameter, given: Sequence[str]) -> dict[str, str] | None:
    pairs = [entry.rpartition("=") for text in given for entry in text.split(",")]
    if not all(name and value for name, _, value in pairs):
        raise click.BadParameter("write it as NAME=NUMBER")
    return {name.strip(): value for name, _, value in pairs} or None


def _options(*options: Callable[[Any], Any]) -> Callable[[F], F]:
    def decorate(function: F) -> F:
        for option in reversed(options):
            function = option(function)
        return function

    return decorate


def _setting(name: str, metavar: str, text: str) -> Callable[[Any], Any]:
    return click.option(name, metavar=metavar, help=text)


def _switch(name: str, text: str) -> Callable[[Any], Any]:
    return click.option(name, is_flag=True, default=None, help=text)


run_options = _options(
    click.option(
        "--policy",
        "policies",
        metavar="NAME",
        multiple=True,
        callback=_policies,
        help=f"One or more of {', '.join(POLICIES)}; `baselines` is the last eight.",
    ),
    _setting("--days", "N", "Days to measure."),
    _setting("--warmup-days", "N", "Days to run before measuring."),
    click.option(
        "--weight", "weights", metavar="TERM=N", multiple=True, callback=_pairs, help="A term of the objective."
    ),
    _setting("--work-limit", "N", "The solver's limit for a plan, in deterministic seconds. [default: 1]"),
)

world_options = _options(
    _setting("--epoch", "TIME", "Time between plans, or `events` for every arrival and departure. [default: 5m]"),
    _setting("--seed", "N", "Seeds generated jobs, failures and drains. [default: 1]"),
    _setting("--nodes", "N", "How many nodes. For a trace, by default what it needs."),
    _setting("--gpus-per-node", "N", "[default: 8; for racks 4]"),
    _setting("--rack-nodes", "N", "Nodes in an NVLink domain. [default: none; for racks 18]"),
    _setting(
        "--cluster", "FILE", "A snapshot for all but its jobs, maintenance and bookings too, or a table of nodes."
    ),
    _setting("--quotas", "FILE", "A table of the teams' shares, for a trace."),
    click.option("--share", "shares", metavar="TEAM=N", multiple=True, callback=_pairs, help="One budget's share."),
    click.option(
        "--price", "prices", metavar="TYPE=N", multiple=True, callback=_pairs, help="An hour of a GPU type or resource."
    ),
    _setting("--patience", "TIME", "The least that a first in line waits for its turn. [default: 24h]"),
    click.option(
        "--fair-between-users/--no-fair-between-users", default=None, help="Whether a team's users take turns."
    ),
    _setting("--lookback", "TIME", "The ledger's window. [default: 7d]"),
    _setting("--max-min-runtime", "TIME", "The longest protection. [default: 8h]"),
    click.option("--reclaim/--no-reclaim", default=None, help="Whether the planner may preempt to make room."),
    click.option(
        "--migrate-protected/--no-migrate-protected", default=None, help="Whether it may move protected jobs."
    ),
    _setting("--min-runtime", "TIME", "For a trace's jobs that have none. [default: 4h]"),
    _setting("--segment", "N", "The largest segment; 1 ignores racks. [default: 16 on racks]"),
    _setting("--migratable", "SHARE", "Of jobs that may be moved, from 0 to 1. [default: 0]"),
    _setting("--non-resumable", "SHARE", "Of jobs that a preemption kills. [default: 0]"),
    _setting("--elastic", "SHARE", "Of gangs of 32 GPUs or more that run on as few as half. [default: 0]"),
    _setting("--elastic-segment", "N", "The largest segment of those gangs. [default: as other jobs']"),
    _switch("--rigid", "The same gangs, but with no minimum, to compare with."),
    _setting("--efficiency", "N", "Twice the instances make one so much of twice as fast. [default: 0.9]"),
    _setting("--replace-lost", "SHARE", "Of gangs that can wait for a lost instance's replacement. [default: 0]"),
    _switch("--roll-back", "A job that outlives a lost node goes back to its last checkpoint all the same."),
    _setting("--quiet", "SHARE", "Of the time that a generated team is away. [default: 0]"),
    _setting("--sizes-as-on", "GPUS", "Generate jobs as large as on a cluster of this size. [default: its own]"),
    _setting("--load", "N", "What `poisson` asks for, as a share of the cluster. [default: 0.9]"),
    _setting("--users", "N", "Deal each team's jobs that have no user among so many."),
    _switch("--time-limits", "Give jobs that have no time limit one of up to twice their length."),
    _setting("--notice", "TIME", "The warning that jobs ask for, in which they save their work. [default: 0]"),
    _setting("--checkpoint-every", "TIME", "How often jobs save their work, or 0. [default: 1h if generated]"),
    _setting("--restart-cost", "TIME", "How long a stopped job takes to get going again. [default: 5m if generated]"),
    _setting("--exit-time", "TIME", "How long a stopped job takes to exit. [default: 30s]"),
    _switch("--hide-checkpoints", "Do not tell the planner of checkpoints and restart costs."),
    _setting("--lost-work", "TIME", "Work that a job with no checkpoints does again after a stop. [default: 5m]"),
    _setting("--move-cost", "TIME", "How long a moved job stands still. [default: 1m]"),
    _setting("--failures", "N", "Node failures a day. [default: 0]"),
    _setting("--drains", "N", "Nodes drained a day. [default: 0]"),
    _setting("--repair", "TIME", "How long a failed or drained node is down. [default: 4h]"),
    _setting("--maintenance", "SHARE", "Of the nodes that have a maintenance window. [default: 0]"),
    _setting("--maintenance-at", "TIME", "When it begins, counted from the start of the warm-up."),
    _setting("--maintenance-for", "TIME", "How long it lasts. [default: 12h]"),
    _switch("--by-limit", "Before it, the planner drains the nodes by time limits, as Slurm does."),
    _setting("--timezone", "NAME", "That of a trace's times, such as Europe/Oslo."),
    _setting("--columns", "LIST", "For sacct output with no header: what `sacct -o` was given."),
    click.option("--dates", type=click.Choice(["dmy", "mdy"]), help="How to read a date such as 01/02/2026."),
)

many_runs_options = _options(
    click.option("--seeds", type=click.IntRange(1, 10_000), metavar="N", help="Run seeds 1 to N."),
    click.option("--workers", type=click.IntRange(1, 1024), metavar="N", help="Local processes. [default: one a core]"),
    click.option("--scheduler", metavar="ADDRESS", help="A Dask scheduler to run on, such as tcp://head:8786."),
    click.option(
        "--results",
        type=click.Path(file_okay=False, path_type=Path),
        metavar="FOLDER",
        help="Where finished runs are kept. [default: ~/.cache/gpuplan/runs]",
    ),
    click.option("--kept", is_flag=True, help="Run nothing: show the runs that are kept, whichever release made them."),
)

output_options = _options(
    click.option("--json", "as_json", is_flag=True, help="Print JSON."),
    click.option("--csv", "as_csv", is_flag=True, help="Print CSV."),
)


def given(options: Mapping[str, Any]) -> dict[str, Any]:
    """The options that were on the command line."""
    return {name: value for name, value in options.items() if value is not None}


def one_form(*chosen: bool) -> None:
    """Refuses two forms of output at once."""
    if sum(chosen) > 1:
        raise click.UsageError("give one form of output")


def echo_json(value: object) -> None:
    """Print JSON."""
    click.echo(json.dumps(value, indent=2))


def finish(harvest: Harvest) -> None:
    """Print the notes, and exit with 1 if a run failed."""
    from gpuplan.models.reading import printable

    for line in harvest.notes + [f"Failed: {failure}" for failure in harvest.failures]:
        click.echo(printable(line), err=True)
    if harvest.failures:
        raise SystemExit(1)
