from __future__ import annotations

import click

from gpuplan.api.cli import _common


@click.command("solve")
@click.argument("file")
@click.option("--engine", type=click.Choice(_common.ENGINES, case_sensitive=False), default="cpsat", show_default=True)
@_common.time_limit_option
@_common.work_limit_option
@click.option("--all", "everything", is_flag=True, help="List every job in the summary, not only the largest.")
@_common.json_option
def command(
    file: str, engine: str, time_limit: float | None, work_limit: float | None, everything: bool, as_json: bool
) -> None:
    """Plan one snapshot.

    FILE is JSON or YAML, maybe gzipped; or - for standard input; or a name from `gpuplan examples`.
    """
    from gpuplan.models.schema import Snapshot
    from gpuplan.scenarios.library import open_source

    with _common.refusing():
        snapshot = open_source(file).validate(Snapshot)

    from gpuplan.api.cli._summary import Summary
    from gpuplan.planner import epoch

    epoch.preload(engine)
    plan = epoch.plan(snapshot, engine, _common.time_limit_beside(time_limit, work_limit), work_limit)
    if as_json:
        _common.print_data(plan.model_dump_json(indent=1))
    else:
        _common.print_lines(Summary(snapshot, plan, everything).lines())
