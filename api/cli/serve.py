"""`gpuplan serve`."""

from __future__ import annotations

import os

import click

_EPILOG = """Tokens come from GPUPLAN_READ_TOKEN, GPUPLAN_PLAN_TOKEN and GPUPLAN_ADMIN_TOKEN, and from --tokens.
Once one is set, every route that touches a cluster or a plan needs one."""


class _CannotStart(click.ClickException):
    exit_code = 2


@click.command("serve", epilog=_EPILOG, context_settings={"show_default": True})
@click.option("--host", default="127.0.0.1", help="The address to listen on. Beyond loopback it needs tokens.")
@click.option("--port", type=click.IntRange(0, 65535), default=8000, help="0 takes any free port.")
@click.option(
    "--database",
    metavar="URL",
    envvar="GPUPLAN_DATABASE",
    show_envvar=True,
    help="A SQLite file or a postgresql:// URL. By default ./gpuplan.db, made when the first cluster is.",
)
@click.option("--demo", is_flag=True, help="Fill a temporary database with a simulated cluster, to try the pages.")
@click.option("--workers", type=click.IntRange(1, 256), help="Solver processes. By default one a core, up to 4.")
@click.option("--queue", type=click.IntRange(0), default=32, help="Plans that may wait for a worker; more get 503.")
@click.option(
    "--max-time-limit", type=click.IntRange(1, 3600), default=30, help="Seconds. A longer time_limit is cut to this."
)
@click.option("--max-body-mib", type=click.IntRange(1, 64), default=32, help="A larger body gets 413.")
@click.option("--keep-epochs", type=click.IntRange(1, 10**9), default=1000, help="Epochs kept of each cluster.")
@click.option(
    "--keep-runs",
    type=click.IntRange(1, 10**9),
    default=1_000_000,
    help="Ended runs kept of each cluster. Older ones become daily totals.",
)
@click.option(
    "--clock-tolerance",
    type=click.IntRange(0),
    default=600,
    help="Seconds by which an epoch may be ahead of this machine's clock. Raise it for simulated time.",
)
@click.option(
    "--tokens",
    "token_file",
    metavar="FILE",
    envvar="GPUPLAN_TOKENS",
    show_envvar=True,
    help="Tokens with names, such as those of managers.",
)
@click.option("--no-tokens", is_flag=True, help="Allow an address beyond loopback though no token is set.")
def command(
    host: str,
    port: int,
    database: str | None,
    demo: bool,
    workers: int | None,
    queue: int,
    max_time_limit: int,
    max_body_mib: int,
    keep_epochs: int,
    keep_runs: int,
    clock_tolerance: int,
    token_file: str | None,
    no_tokens: bool,
) -> None:
    """Serve plans over HTTP, with a ledger and pages for named clusters."""
    from gpuplan.api.service.core import Options
    from gpuplan.api.service.server import StartError, serve

    workers = workers or min(4, os.cpu_count() or 1)
    options = Options(
        workers,
        queue,
        max_time_limit,
        max_body_mib << 20,
        keep_epochs,
        keep_runs=keep_runs,
        clock_tolerance=clock_tolerance,
    )
    try:
        serve(
            options,
            host,
            port,
            database,
            token_file,
            no_tokens,
            demo,
            announce=lambda url: click.echo(f"Serving on {url}"),
        )
    except StartError as error:
        raise _CannotStart(str(error)) from None
