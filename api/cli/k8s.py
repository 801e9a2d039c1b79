"""`gpuplan k8s`: read a Kubernetes cluster, and start and stop its pods by the service's plans."""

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


def _namespaces(_context: click.Context, _parameter: click.Parameter, values: tuple[str, ...]) -> tuple[str, ...]:
    names = tuple(dict.fromkeys(name for value in values for name in re.split(r"[\s,]+", value.strip())))
    for name in names:
        if not re.fullmatch(r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?", name):
            raise click.BadParameter(f"{name!r} is not a namespace's name; use lower-case letters, digits and -")
    return names


def _name_option(flag: str, text: str) -> Callable[[Command], Command]:
    return click.option(flag, default="gpuplan", show_default=True, callback=_name, metavar="NAME", help=text)


def _scope_options(function: Command) -> Command:
    function = click.option(
        "--min-runtime",
        default="0",
        show_default=True,
        callback=_read_with("parse_duration"),
        metavar="DURATION",
        help="For jobs that set no gpuplan/min-runtime. With 0 they are spare work.",
    )(function)
    return _installation_options(function)


def _installation_options(function: Command) -> Command:
    function = _name_option("--namespace", "Where the adapter keeps its Lease and its progress.")(function)
    return _name_option("--scheduler-name", "Manage the pods with this spec.schedulerName.")(function)


_gates_option = click.option(
    "--gates", is_flag=True, help="Also manage the pods behind gpuplan's scheduling gate. kube-scheduler binds those."
)


_gated_option = click.option(
    "--gated",
    multiple=True,
    callback=_namespaces,
    metavar="NAMESPACES",
    help="Those that the manifests gate. Every pod that holds GPUs in one is charged, and can be preempted.",
)


def _credential_options(function: Command) -> Command:
    found = "By default $KUBECONFIG, then ~/.kube/config, then the pod's service account."
    function = click.option("--context", metavar="NAME", help="By default the kubeconfig's current one.")(function)
    return click.option("--kubeconfig", type=FILE, help=found)(function)


def _check_mode(scheduler_name: str, apply: bool) -> None:
    if apply and scheduler_name == "default-scheduler":
        raise click.UsageError(
            "With --apply, gpuplan and kube-scheduler would both place these pods. "
            "Leave out --scheduler-name, and either use gates or set `schedulerName: gpuplan` on the pods."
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
@_gated_option
@_gates_option
@_scope_options
@_credential_options
def snapshot(
    nodes: Path | None,
    pods: Path | None,
    now: Any,
    config: Path | None,
    gated: tuple[str, ...],
    gates: bool,
    scheduler_name: str,
    namespace: str,
    min_runtime: float,
    kubeconfig: Path | None,
    context: str | None,
) -> None:
    """Print the cluster as a snapshot, ready for `gpuplan solve -`.

    A job's budget is its namespace. Without --config, the namespaces share evenly.
    """
    from gpuplan.api.adapters.k8s.act.cluster import KubernetesCluster
    from gpuplan.api.adapters.k8s.client.credentials import find_credentials
    from gpuplan.api.adapters.k8s.objects.scope import Scope
    from gpuplan.api.adapters.k8s.saved import observe_saved
    from gpuplan.api.adapters.k8s.translate.observe import with_even_budgets

    if nodes is None and (pods or now):
        raise click.UsageError("--pods and --now are for saved lists: pass --nodes too.")
    scope = Scope(scheduler_name, min_runtime, gates or bool(gated), frozenset(gated))
    with refusing_bad_input():
        if nodes:
            seen = observe_saved(nodes, pods, scope, now)
        else:
            with closing(KubernetesCluster(find_credentials(kubeconfig, context), scope, namespace)) as scheduler:
                seen = scheduler.read()
    print_snapshot(with_even_budgets(seen), config)


@command.command()
@run_options("k8s")
@_gated_option
@_gates_option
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
    gated: tuple[str, ...],
    gates: bool,
    scheduler_name: str,
    namespace: str,
    min_runtime: float,
    kubeconfig: Path | None,
    context: str | None,
    lease_seconds: int,
    **options: Any,
) -> None:
    """Plan the cluster epoch after epoch. With --apply, start and stop its pods."""
    from gpuplan.api.adapters.k8s.act.cluster import KubernetesCluster
    from gpuplan.api.adapters.k8s.client.credentials import find_credentials
    from gpuplan.api.adapters.k8s.objects.scope import Scope

    _check_mode(scheduler_name, options["apply"])
    scope = Scope(scheduler_name, min_runtime, gates or bool(gated), frozenset(gated))
    with refusing_bad_input():
        credentials = find_credentials(kubeconfig, context)
        scheduler = KubernetesCluster(credentials, scope, namespace, lease_seconds)
    with closing(scheduler):
        run_loop(scheduler, **options)


@command.command()
@click.option("--image", required=True, help="An image with gpuplan on its PATH.")
@click.option("--service", metavar="URL", help="Where `gpuplan serve` listens, as seen from a pod.")
@click.option("--with-service", is_flag=True, help="Install the service too, in place of --service.")
@click.option("--cluster", default="k8s", show_default=True, help="Its name at the service.")
@click.option("--apply", is_flag=True, help="Let it start and stop pods. Without it, it may only read.")
@click.option(
    "--gate",
    "gated",
    multiple=True,
    callback=_namespaces,
    metavar="NAMESPACES",
    help="Put the gate on the GPU pods of these namespaces, and run the adapter with --gates.",
)
@click.option(
    "--gate-with",
    type=click.Choice(["webhook", "policy", "beta-policy"]),
    default="webhook",
    show_default=True,
    help="A MutatingAdmissionPolicy needs no pod of its own, but Kubernetes 1.36, or its beta switched on.",
)
@config_option
@_scope_options
def manifests(scheduler_name: str, min_runtime: float, with_service: bool, **choices: Any) -> None:
    """Print what runs the adapter in a cluster, ready for `kubectl apply -f -`."""
    from gpuplan.api.adapters.k8s.install.manifests import Installation, render
    from gpuplan.api.adapters.k8s.objects.scope import Scope

    chosen = Installation(Scope(scheduler_name, min_runtime, gates=bool(choices["gated"])), **choices)
    _check_mode(scheduler_name, chosen.apply)
    if with_service == bool(chosen.service):
        raise click.UsageError("Pass either --service with the address of one that runs, or --with-service.")
    if chosen.gated and not chosen.apply:
        raise click.UsageError("--gate needs --apply: an adapter that only watches would never lift the gates.")
    if vital := {chosen.namespace, "kube-system"}.intersection(chosen.gated):
        raise click.UsageError(f"The pods of {min(vital)} must start without gpuplan; leave it out of --gate.")
    with refusing_bad_input():
        click.echo(render(chosen))


@command.command("lift-gates")
@_name_option("--scheduler-name", "As it was given to `manifests`.")
@_credential_options
def lift_gates(scheduler_name: str, kubeconfig: Path | None, context: str | None) -> None:
    """Go back to kube-scheduler alone: stop setting the gate, and lift it from every pod.

    Waiting pods need not be submitted again, and running pods run on.
    """
    from gpuplan.api.adapters.k8s.client.credentials import find_credentials
    from gpuplan.api.adapters.k8s.client.server import Server
    from gpuplan.api.adapters.k8s.install.lifting import lift_all

    with refusing_bad_input(), closing(Server(find_credentials(kubeconfig, context))) as server:
        lifted = lift_all(server, scheduler_name)
    click.echo(f"Gates lifted: {len(lifted.waiting):,}. Running pods that gpuplan has let go: {len(lifted.placed):,}.")
    for pod, node in sorted(lifted.pinned.items()):
        click.echo(f"warning: {pod} was being started, and can only run on {node}", err=True)


@command.command()
@click.argument("job")
@click.option("--undo", is_flag=True, help="Withdraw the order.")
@_installation_options
@_credential_options
def expedite(
    job: str, undo: bool, scheduler_name: str, namespace: str, kubeconfig: Path | None, context: str | None
) -> None:
    """Put JOB, such as team/job/train, before every other. Protected work still runs out its time.

    This writes a ConfigMap in the adapter's namespace, so it takes an operator's rights.
    """
    from gpuplan.api.adapters.k8s.act.cluster import KubernetesCluster
    from gpuplan.api.adapters.k8s.act.orders import Orders
    from gpuplan.api.adapters.k8s.client.credentials import find_credentials
    from gpuplan.api.adapters.k8s.client.server import Server
    from gpuplan.api.adapters.k8s.objects.scope import Scope

    with refusing_bad_input():
        credentials = find_credentials(kubeconfig, context)
        with closing(KubernetesCluster(credentials, Scope(scheduler_name, gates=True), namespace)) as scheduler:
            scheduler.read()
        with closing(Server(credentials)) as server:
            Orders(server, namespace, scheduler_name).change(job, not undo, scheduler.gangs)
    click.echo(f"{job} is {'no longer ' if undo else ''}expedited.")


@command.command()
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option("--port", type=click.IntRange(0, 65535), default=8443, show_default=True)
@click.option("--certificate", type=FILE, required=True, help="In PEM.")
@click.option("--key", type=FILE, required=True, help="The certificate's private key, in PEM.")
def webhook(host: str, port: int, certificate: Path, key: Path) -> None:
    """Serve the admission webhook that puts the gate on new pods. The manifests run this."""
    from gpuplan.api.adapters.k8s.install.webhook import serve

    with refusing_bad_input():
        serve(host, port, certificate, key)
