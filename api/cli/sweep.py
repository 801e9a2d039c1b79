"""`gpuplan sweep`."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import click

from gpuplan.api.cli import _simulation as shared
from gpuplan.api.cli._common import print_data, print_lines


@click.command("sweep")
@click.argument("workload")
@click.option(
    "--vary",
    metavar="NAME=A,B",
    multiple=True,
    help="An option and its values, such as lookback=1d,7d, segment=4,16, shares.TEAM=5,10 or weights.TERM=1,2.",
)
@shared.many_runs_options
@shared.run_options
@shared.world_options
@shared.output_options
def command(
    vary: tuple[str, ...],
    policies: list[str],
    seeds: int | None,
    workers: int | None,
    scheduler: str | None,
    results: Path | None,
    kept: bool,
    as_json: bool,
    as_csv: bool,
    **options: Any,
) -> None:
    """Simulate every combination of some settings, on Dask.

    WORKLOAD and the options are those of `simulate`. Finished runs are kept: give the command again to go on.
    """
    shared.one_form(as_json, as_csv)

    from gpuplan.api.cli._table import figure_table
    from gpuplan.scenarios.reports import labels, tables
    from gpuplan.scenarios.reports.progress import progress_bars
    from gpuplan.scenarios.sweep.grid import parse_axes
    from gpuplan.scenarios.sweep.runner import Where, sweep

    with shared.reported(), progress_bars() as bars:
        axes = {"policy": policies or ["greedy"]} | parse_axes(vary) | ({"seed": range(1, seeds + 1)} if seeds else {})
        harvest = sweep(shared.given(options), axes, Where(results, workers, scheduler, kept), bars)
    runs = [(point.labels, result.figures) for point, result in harvest.done]
    if as_json:
        shared.echo_json([{"settings": varied, **figures.model_dump()} for varied, figures in runs])
    elif as_csv:
        print_data(tables.to_csv([varied | tables.flat(figures) for varied, figures in runs]))
    elif runs:
        print_lines(figure_table(labels.run_by_run(runs)))
    shared.finish(harvest)
