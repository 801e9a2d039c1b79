"""`gpuplan bench`."""

from __future__ import annotations

import click

from gpuplan.api.cli import _common

_PARTS = ("files", "seeds", "untidy", "rules", "roles", "huge", "milp", "baseline", "growth", "limits", "forecast")


@click.command("bench")
@click.argument("sources", metavar="[FILE_OR_FOLDER]...", nargs=-1)
@click.option("--part", "parts", type=click.Choice(_PARTS), multiple=True, help="Take only these.  [default: all]")
@click.option("--seeds", type=click.IntRange(1, 1000), default=3, show_default=True, help="Of each generated kind.")
@click.option(
    "--baseline-limit", type=_common.Seconds(), default=30.0, show_default=True, help="Stop the baseline here."
)
@click.option("--markdown", is_flag=True, help="Print the tables as Markdown.")
@_common.json_option
def command(
    sources: tuple[str, ...],
    parts: tuple[str, ...],
    seeds: int,
    baseline_limit: float,
    markdown: bool,
    as_json: bool,
) -> None:
    """Measure speed and memory, beside a job x node baseline.

    It plans the given snapshots and generated ones, one at a time. Run it on a quiet machine.
    """
    from gpuplan.api.cli import _figures
    from gpuplan.models.reading import printable
    from gpuplan.scenarios import library
    from gpuplan.scenarios.bench import suite

    def note(step: str) -> None:
        click.echo(f"measuring: {printable(step)}", err=True)

    if "files" in parts and not sources:
        raise click.UsageError("--part files needs a file or a folder.")
    if markdown and as_json:
        raise click.UsageError("give one form of output")
    with _common.refusing():
        results = suite.run(library.find_sources(sources), parts or _PARTS, seeds, baseline_limit, note)
    if as_json:
        _common.print_data(_figures.to_json(results))
    else:
        _common.print_lines(_figures.markdown(results) if markdown else _figures.lines(results))
    if not all(solve.legal for solve in results.solves):
        raise SystemExit(1)
