from __future__ import annotations

from pathlib import Path

import click

from gpuplan.api.cli import _common


@click.command("export")
@click.argument("file")
@click.option(
    "--format",
    "kind",
    type=click.Choice(["lp", "mps"], case_sensitive=False),
    help="[default: mps if the output's name ends in .mps, else lp]",
)
@click.option("-o", "--output", type=click.Path(dir_okay=False), default="-", help="[default: standard output]")
def command(file: str, kind: str | None, output: str) -> None:
    """Write a snapshot's integer programme as LP or MPS, for any other solver.

    FILE is what `solve` takes.
    """
    from gpuplan.models.backends.export import export
    from gpuplan.models.schema import Snapshot
    from gpuplan.planner.epoch import programme_for
    from gpuplan.scenarios.library import open_source

    with _common.refusing():
        snapshot = open_source(file).validate(Snapshot)
    mps = kind == "mps" or (kind is None and output.lower().endswith(".mps"))
    text = export(programme_for(snapshot), "mps" if mps else "lp")
    if output == "-":
        click.echo(text, nl=False)
        return
    try:
        if Path(file).exists() and Path(output).exists() and Path(output).samefile(file):
            raise _common.BadInput(f"{output} is the snapshot itself; name another output")
        Path(output).write_text(text, encoding="ascii")
    except OSError as error:
        raise _common.BadInput(f"{output} cannot be written: {error.strerror}") from None
