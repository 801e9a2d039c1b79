"""How a rehearsal is judged, on Slurm and on Kubernetes alike."""

import click

from tests.service.labs import Lab

LEDGER_TOLERANCE = 0.01


def charged_seconds(server, cluster):
    """In GPU seconds, by the ledger's export."""
    return sum(float(row["gpu_hours"]) for row in Lab(server, cluster).ledger() if row["charged"] == "true") * 3600


def print_harm(theirs, ours):
    """A table's row for each kind. Both hold the names that came to it: without gpuplan, and with it."""
    for kind in ours:
        click.echo(f"| {kind} | {len(theirs[kind])} | {len(ours[kind])} |")


def conclude(theirs, ours, held, charged, counted):
    """Exits with 1 if any harm came only with gpuplan, or the ledger is off."""
    click.echo(f"GPU seconds: {held:,.0f} {counted}, {charged:,.0f} in the ledger ({charged / held - 1:+.2%})")
    if worse := {kind: sorted(ours[kind] - theirs[kind]) for kind in ours if ours[kind] - theirs[kind]}:
        click.echo(f"Only with gpuplan: {worse}")
    raise SystemExit(bool(worse) or abs(charged / held - 1) > LEDGER_TOLERANCE)
