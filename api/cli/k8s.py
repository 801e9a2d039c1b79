"""`gpuplan k8s`: read a Kubernetes cluster, and schedule its pods by the service's plans."""

from __future__ import annotations

import re
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any

import click

from gpuplan.api.cli._adapter import (
    FILE,
    Command,
    config_option,
    print_snapshot,
    refusing_bad_input,
    run_loop,
    run_options,
)

_LIST = click.Path(exists=True, dir_okay=False, allow_dash=True, path_type=Path)


def _name(_context: click.Context, _parameter: click.Parameter, value: str) -> str:
    if not re.fullmatch(r"[a-z0-9]([-a-z0-9.]{0,52}[a-z0-9])?", value):
        raise click.BadParameter(f"{value!r} is not a Kubernetes name; use up to 54 lower-case letters, digits and -")
    return value


def _read_with(reader: str) -> Callable[[click.Context, click.Parameter, str | None], Any]:
    def read(_context: click.Context, _parameter: click.Parameter, value: str | None) -> Any:
        from gpuplan.models import reading

        try:
            return None if value is None else getattr(reading, reader)(value)
        except ValueError as error:
            raise click.BadParameter(f"{value!r} {error}") from error

    return read


def _scope_options(function: Command) -> Command:
    scheduler = "Manage the pods with this spec.schedulerName."
    namespace = "Where the adapter keeps its Lease and its progress."
    min_runtime = "For jobs that set no gpuplan/min-runtime. With 0 they are spare work."
    for flag, default, callback, metavar, text in (
        ("--min-runtime", "0", _read_with("parse_duration"), "DURATION", min_runtime),
        ("--namespace", "gpuplan", _name, "NAME", namespace),
        ("--scheduler-name", "gpuplan", _name, "NAME", scheduler),
    ):
        option = click.option(flag, default=default, show_default=True, callback=callback, metavar=metavar, help=text)
        function = option(function)
    return function


def _credential_options(function: Command) -> Command:
    found = "By default $KUBECONFIG, then ~/.kube/config, then the pod's service account."
    function = click.option("--context", metavar="NAME", help="By default the kubeconfig's current one.")(function)
    return click.option("--kubeconfig", type=FILE, help=found)(function)


def _check_mode(scheduler_name: str, apply: bool) -> None:
    if apply and scheduler_name == "default-scheduler":
        raise click.UsageError(
            "With --apply, gpuplan and kube-scheduler would both place these pods. "
            "Leave out --scheduler-name, and set `schedulerName: gpuplan` on the pods to hand over."
        )


@click.group()
def command() -> None:
    """Schedule the pods of a Kubernetes cluster by gpuplan's plans."""


@command.command()
@click.option("--nodes", type=_LIST, help="Read a saved `kubectl get nodes -o json` instead of the cluster.")
@click.option("--pods", type=_LIST, help="With --nodes: a saved `kubectl get pods,jobs -A -o json`.")
@click.option(
    "--now", callback=_read_with("parse_time"), metavar="TIME", help="When the lists were saved. By default now."
)
@config_option
@_scope_options
@_credential_options
def snapshot(
    nodes: Path | None,
    pods: Path | None,
    now: Any,
    config: Path | None,
    scheduler_name: str,
    namespace: str,
    min_runtime: float,
    kubeconfig: Path | None,
    context: str | None,
) -> None:
    """Print the cluster as a snapshot, ready for `gpuplan solve -`.

    A job's budget is its namespace. Without --config, the namespaces share evenly.
    """
    from gpuplan.api.adapters.k8s.credentials import find_credentials
    from gpuplan.api.adapters.k8s.reading import Scope, with_even_budgets
    from gpuplan.api.adapters.k8s.saved import observe_saved
    from gpuplan.api.adapters.k8s.scheduler import Scheduler

    if nodes is None and (pods or now):
        raise click.UsageError("--pods and --now are for saved lists: pass --nodes too.")
    scope = Scope(scheduler_name, min_runtime)
    with refusing_bad_input():
        if nodes:
            seen = observe_saved(nodes, pods, scope, now)
        else:
            with closing(Scheduler(find_credentials(kubeconfig, context), scope, namespace)) as scheduler:
                seen = scheduler.read()
    print_snapshot(with_even_budgets(seen), config)


@command.command()
@run_options("k8s")
@_scope_options
@_credential_options
@click.option(
    "--lease-seconds",
    type=click.IntRange(2, 3600),
    default=15,
    show_default=True,
    help="How long other replicas wait for a leader that has died.",
)
def run(
    scheduler_name: str,
    namespace: str,
    min_runtime: float,
    kubeconfig: Path | None,
    context: str | None,
    lease_seconds: int,
    **options: Any,
) -> None:
    """Plan the cluster epoch after epoch. With --apply, bind and evict its pods."""
    from gpuplan.api.adapters.k8s.credentials import find_credentials
    from gpuplan.api.adapters.k8s.reading import Scope
    from gpuplan.api.adapters.k8s.scheduler import Scheduler

    _check_mode(scheduler_name, options["apply"])
    with refusing_bad_input():
        credentials = find_credentials(kubeconfig, context)
        scheduler = Scheduler(credentials, Scope(scheduler_name, min_runtime), namespace, lease_seconds)
    with closing(scheduler):
        run_loop(scheduler, **options)


@command.command()
@click.option("--image", required=True, help="An image with gpuplan on its PATH.")
@click.option("--service", required=True, metavar="URL", help="Where `gpuplan serve` listens, as seen from a pod.")
@click.option("--cluster", default="k8s", show_default=True, help="Its name at the service.")
@click.option("--apply", is_flag=True, help="Let it bind and evict pods. Without it, it may only list.")
@config_option
@_scope_options
def manifests(
    image: str,
    service: str,
    cluster: str,
    apply: bool,
    config: Path | None,
    scheduler_name: str,
    namespace: str,
    min_runtime: float,
) -> None:
    """Print the RBAC and the Deployment that run the adapter, ready for `kubectl apply -f -`."""
    from gpuplan.api.adapters.k8s.manifests import render
    from gpuplan.api.adapters.k8s.reading import Scope

    _check_mode(scheduler_name, apply)
    with refusing_bad_input():
        click.echo(render(Scope(scheduler_name, min_runtime), namespace, image, service, cluster, config, apply))
