"""`gpuplan study`."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import click

from gpuplan.api.cli import _simulation as shared
from gpuplan.api.cli._common import print_data, print_lines

_NAMES = (
    "budgets",
    "racks",
    "racks-278",
    "racks-278-many",
    "come-and-go",
    "mixed-fleet",
    "small-teams",
    "maintenance",
    "checkpoints",
    "elastic",
    "failures",
    "forecast",
    "fragmentation",
    "gangs",
)


@click.command("study")
@click.argument("name", type=click.Choice(_NAMES))
@click.option("--trace", metavar="FILE", help="The trace that `fragmentation` or `forecast` replays.")
@click.option("--nodes", metavar="N", help="The cluster's size, in place of the study's own.")
@click.option("--reclaim/--no-reclaim", default=None, help="Whether the planner may preempt to make room.")
@shared.run_options
@shared.many_runs_options
@shared.output_options
@click.option("--markdown", is_flag=True, help="Print the table as Markdown.")
def command(
    name: str,
    trace: str | None,
    policies: list[str],
    seeds: int | None,
    workers: int | None,
    scheduler: str | None,
    results: Path | None,
    kept: bool,
    as_json: bool,
    as_csv: bool,
    markdown: bool,
    **options: Any,
) -> None:
    """Run a standard study, and print its table.

    The options make a study shorter or try other weights. Finished runs are kept: give the command again to go on.
    """
    shared.one_form(as_json, as_csv, markdown)

    from gpuplan.api.cli._table import figure_table
    from gpuplan.scenarios.reports import tables
    from gpuplan.scenarios.reports.progress import progress_bars
    from gpuplan.scenarios.studies import STUDIES
    from gpuplan.scenarios.sweep.runner import Where

    study, where = STUDIES[name], Where(results, workers, scheduler, kept)
    with shared.reported(), progress_bars() as bars:
        harvest = study.run(trace, shared.given(options), policies, seeds, where, bars)
    rows = study.rows(harvest.done)
    if as_json:
        shared.echo_json({row.pop("policy"): row for row in rows})
    elif as_csv:
        print_data(tables.to_csv(rows))
    elif markdown:
        print_lines(tables.to_markdown(study.cells(rows)))
    else:
        print_lines(figure_table(study.cells(rows)))
    shared.finish(harvest)
