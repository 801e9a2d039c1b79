"""`gpuplan simulate`."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

import click

from gpuplan.api.cli import _simulation as shared
from gpuplan.api.cli._common import print_data, print_lines


@click.command("simulate")
@click.argument("workload")
@shared.run_options
@shared.world_options
@shared.output_options
@click.option("--by-team", is_flag=True, help="Add a table of each team's hours, waits and preemptions.")
@click.option("--report", type=click.Path(dir_okay=False, writable=True, path_type=Path), help="Write an HTML report.")
@click.option("--save-epoch", metavar="WHEN", multiple=True, help="Save the snapshot at 3d12h, or at a date and time.")
@click.option("--save-to", type=click.Path(file_okay=False, path_type=Path), default=".", help="The folder for those.")
def command(
    policies: list[str],
    as_json: bool,
    as_csv: bool,
    by_team: bool,
    report: Path | None,
    save_epoch: tuple[str, ...],
    save_to: Path,
    **options: Any,
) -> None:
    """Replay weeks of a cluster, and compare policies.

    WORKLOAD is a trace (sacct, PBS, Helios, Philly, SWF or CSV), a snapshot whose jobs have a duration, or a
    generator: lab, racks, poisson, fleet, crowd or roles.
    A trace is replayed whole, and a generator for 30 days after 7 of warm-up. The default policy is greedy.
    Where a trace has starts, the table and the report also show the history as it really ran.
    """
    shared.one_form(as_json, as_csv)
    for_programs = as_json or as_csv
    if report and not os.access(report.parent, os.W_OK):
        raise click.BadParameter(f"{report.parent} is not a folder that can be written to", param_hint="--report")

    from gpuplan.api.cli._table import figure_table
    from gpuplan.scenarios.reports import html, labels, tables
    from gpuplan.scenarios.reports.comparison import compare_policies
    from gpuplan.scenarios.reports.progress import progress_bars
    from gpuplan.scenarios.simulator.workload.settings import settings_from

    with shared.reported():
        runs = [settings_from(shared.given(options) | {"policy": policy}) for policy in policies or ["greedy"]]
        with progress_bars() as bars:
            comparison = compare_policies(
                runs, save_epoch, save_to, bars, with_history=bool(report) or not for_programs
            )
        figures = {policy: result.figures for policy, result in comparison.results.items()}
        # First, so that a pipe that closes early does not cost the report.
        if report:
            report.write_text(html.render(comparison), encoding="utf-8")
        if as_json:
            shared.echo_json({run.policy: comparison.as_json()[run.policy] for run in runs})
        elif as_csv:
            print_data(tables.to_csv([{"policy": run.policy} | tables.flat(figures[run.policy]) for run in runs]))
        else:
            print_lines(figure_table(labels.side_by_side(figures)))
            if by_team:
                print_lines(["", *figure_table(labels.team_by_team(figures))])
