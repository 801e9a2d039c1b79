from __future__ import annotations

import json

import click

from gpuplan.api.cli import _common


@click.command("schema")
@click.argument("kind", type=click.Choice(["snapshot", "plan"]), default="snapshot")
def command(kind: str) -> None:
    """Print the JSON Schema of a snapshot or a plan."""
    from gpuplan.models.schema import Plan, Snapshot

    schema = Plan.model_json_schema(mode="serialization") if kind == "plan" else Snapshot.model_json_schema()
    _common.print_data(json.dumps({"$schema": "https://json-schema.org/draft/2020-12/schema", **schema}, indent=1))
