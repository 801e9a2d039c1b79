from __future__ import annotations

import click

from gpuplan.api.cli import _common


@click.command("examples")
@click.argument("name", required=False)
def command(name: str | None) -> None:
    """List the bundled scenarios, or print one.

    Other commands take these names in place of a file. `gpuplan examples starter > mine.yaml` gives you one to edit.
    """
    import json

    from gpuplan.api.cli._table import table
    from gpuplan.scenarios import library

    if name is not None:
        with _common.refusing():
            document = library.open_source(name)
        _common.print_data(document.text.rstrip("\n") or json.dumps(document.value))
        return
    for title, found in (("Clusters", library.examples()), ("\nCases, each for one behaviour", library.cases())):
        click.echo(title)
        _common.print_lines(table(["", ""], ([name, library.about(path)] for name, path in found.items()), "  "))
    click.echo("\nGenerated at any size: hgx-NODES or nvl-NODES, then -sSEED and -reserved, as in nvl-5004-s2-reserved")
    click.echo("Plan one with: gpuplan solve lab-1024")
