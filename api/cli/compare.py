from __future__ import annotations

import click

from gpuplan.api.cli import _common


@click.command("compare")
@click.argument("sources", metavar="FILE_OR_FOLDER...", nargs=-1, required=True)
@_common.engines_option("greedy", "cpsat", "milp")
@_common.time_limit_option
@_common.work_limit_option
@click.option("--csv", "as_csv", is_flag=True, help="Print CSV, and nothing else.")
@_common.json_option
def command(
    sources: tuple[str, ...],
    engines: tuple[str, ...],
    time_limit: float | None,
    work_limit: float | None,
    as_csv: bool,
    as_json: bool,
) -> None:
    """Plan snapshots with every engine, and show where they differ."""
    from gpuplan.models.schema import Snapshot
    from gpuplan.scenarios import library

    if as_csv and as_json:
        raise click.UsageError("Give --csv or --json, not both.")
    with _common.refusing():
        names = library.short_names(library.find_sources(sources))
        snapshots = {name: library.open_source(source).validate(Snapshot) for source, name in names.items()}

    from gpuplan.api.cli import _comparison
    from gpuplan.scenarios.compare import compare

    frame = compare(snapshots, engines, _common.time_limit_beside(time_limit, work_limit), work_limit)
    if as_json or as_csv:
        _common.print_data(_comparison.to_json(frame) if as_json else _comparison.to_csv(frame))
    else:
        _common.print_lines(_comparison.lines(frame))
