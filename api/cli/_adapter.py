"""What the adapters' `snapshot` and `run` commands share."""

from __future__ import annotations

import logging
import os
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

if TYPE_CHECKING:
    from gpuplan.api.adapters.cluster import LiveCluster, Observation
    from gpuplan.api.client import Client
    from gpuplan.models.schema import Plan, Snapshot

Command = TypeVar("Command", bound=Callable[..., Any])
FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
_SECONDS = click.FloatRange(min=0, min_open=True, max=86400)

config_option = click.option("--config", type=FILE, help="YAML with `budgets`, `policy` or both, as in a snapshot.")


class BadInput(click.ClickException):
    exit_code = 2


@contextmanager
def refusing_bad_input() -> Iterator[None]:
    """Turn an unreadable file or cluster into a message and exit code 2."""
    from gpuplan.api.adapters.cluster import ClusterError

    try:
        yield
    except (ClusterError, ValueError, OSError) as error:
        raise BadInput(str(error)) from error


def print_snapshot(seen: Observation, config: Path | None) -> None:
    """The snapshot alone goes to standard output, and whatever was left out of it to standard error."""
    from gpuplan.api.adapters.config import read_config
    from gpuplan.models.reading import printable

    with refusing_bad_input():
        snapshot = seen.snapshot(*read_config(config))
    for warning in (*seen.warnings, *(f"{job} is left out: {why}" for job, why in seen.unplannable.items())):
        click.echo(f"warning: {printable(warning)}", err=True)
    click.echo(snapshot.model_dump_json(indent=1, exclude_defaults=True))


def service_options(default_name: str) -> Callable[[Command], Command]:
    """`--service`, and `--cluster` as `name`."""
    address = click.option(
        "--service",
        default="http://127.0.0.1:8000",
        show_default=True,
        metavar="URL",
        help="Where `gpuplan serve` listens. A token is read from GPUPLAN_TOKEN.",
    )
    name = click.option("--cluster", "name", default=default_name, show_default=True, help="Its name at the service.")
    return lambda command: address(name(command))


@contextmanager
def connect_to_service(url: str, timeout: float = 120.0) -> Iterator[Client]:
    """A client with the token from the environment. A refusal that is not handled gives a message and exit code 2."""
    from gpuplan.api.client import Client, ServiceError

    try:
        with Client(url, os.environ.get("GPUPLAN_TOKEN"), timeout=timeout) as client:
            yield client
    except ServiceError as error:
        raise BadInput(str(error)) from error


def run_options(default_name: str, *, hands_over: bool = False) -> Callable[[Command], Command]:
    """The options of `run`. Pass their values on to `run_loop`.

    `hands_over` is for a cluster that is a `HasOwnScheduler`.
    """

    def seconds(flag: str, default: float, text: str) -> Callable[[Command], Command]:
        return click.option(flag, type=_SECONDS, default=default, show_default=True, metavar="SECONDS", help=text)

    options: list[Callable[[Command], Command]] = [
        click.option("--apply", is_flag=True, help="Start and stop jobs. Without it, only report what would be done."),
        click.option("--once", is_flag=True, help="Take one epoch, and exit with 2 if it gave no usable plan."),
        service_options(default_name),
        config_option,
        click.option("--engine", type=click.Choice(["cpsat", "milp", "greedy"]), default="cpsat", show_default=True),
        seconds("--time-limit", 2.0, "For each plan."),
        seconds("--interval", 10.0, "The longest time between plans. Events bring them sooner."),
        seconds("--max-plan-age", 60.0, "Drop a plan made from an older reading of the cluster."),
        seconds("--stop-wait", 30.0, "With --once, wait this long for victims to exit."),
        seconds("--start-wait", 30.0, "Back off a started job that is not running after this long."),
        click.option("--metrics", callback=_address, metavar="[HOST:]PORT", help="Serve Prometheus metrics here."),
        click.option(
            "--without-service",
            type=click.Choice(["plan", "hand-over", "wait"] if hands_over else ["plan", "wait"]),
            default="plan",
            show_default=True,
            help="If the service stays away: plan in the adapter, "
            + ("hand the queue to the cluster's own scheduler, " if hands_over else "")
            + "or start nothing.",
        ),
        click.option(
            "--service-grace",
            type=click.FloatRange(min=0, max=86400),
            default=60.0,
            show_default=True,
            metavar="SECONDS",
            help="How long the service may give no plan before --without-service applies.",
        ),
    ]

    def decorate(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def _address(context: click.Context, parameter: click.Parameter, text: str | None) -> tuple[str, int] | None:
    if text is None:
        return None
    host, _, port = text.rpartition(":")
    if not (port.isdecimal() and 0 < int(port) < 2**16):
        raise click.BadParameter(f"{text!r} must end with a port from 1 to 65535")
    return host.strip("[]") or "127.0.0.1", int(port)


def run_loop(
    cluster: LiveCluster,
    *,
    once: bool,
    service: str,
    config: Path | None,
    metrics: tuple[str, int] | None,
    **options: Any,
) -> None:
    """Run until SIGTERM or SIGINT. Either lets the steps in hand finish."""
    from prometheus_client import start_http_server

    from gpuplan.api.adapters.config import read_config
    from gpuplan.api.adapters.loop import Loop
    from gpuplan.api.adapters.settings import Settings

    with refusing_bad_input():
        budgets, policy = read_config(config)
        settings = Settings(budgets=budgets, policy=policy, **options)
    with connect_to_service(service, settings.time_limit + 30) as client:
        loop = Loop(cluster, client, settings, _plan_here)
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda *_: loop.halt())
        if metrics:
            try:
                start_http_server(metrics[1], metrics[0], loop.metrics.registry)
            except OSError as error:
                raise BadInput(f"--metrics cannot listen on {metrics[0]}:{metrics[1]}: {error.strerror}.") from None
        mode = "applying plans" if settings.apply else "watching only: --apply carries plans out"
        log_to_stderr().info("%s", mode)
        if not once:
            loop.run()
        elif loop.epoch() is None:
            raise SystemExit(BadInput.exit_code)


def _plan_here(snapshot: Snapshot, engine: str, time_limit: float) -> Plan:
    """The planner is loaded only once the service has stayed away."""
    from gpuplan.planner.epoch import plan, preload

    preload(engine)
    return plan(snapshot, engine, time_limit)


class _OneLine(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:
        """Users name their jobs, and must not be able to forge a log line or steer a terminal."""
        from gpuplan.models.reading import printable

        return printable(super().formatMessage(record))


def log_to_stderr() -> logging.Logger:
    """The adapters' log, one line an entry."""
    handler = logging.StreamHandler()
    handler.setFormatter(_OneLine("%(asctime)s %(levelname)s %(message)s", "%Y-%m-%dT%H:%M:%S%z"))
    logger = logging.getLogger("gpuplan.api.adapters")
    logger.handlers = [handler]
    logger.setLevel(logging.INFO)
    return logger
