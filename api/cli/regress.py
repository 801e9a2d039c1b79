from __future__ import annotations

import json

import click

from gpuplan.api.cli import _common


@click.command("regress")
@click.argument("sources", metavar="[FILE_OR_FOLDER]...", nargs=-1)
@_common.engines_option("cpsat")
@click.option(
    "--work-limit", type=_common.Seconds(), default=10.0, show_default=True, help="Deterministic work a plan."
)
@click.option("--pin", "pinning", is_flag=True, help="Write today's answer into each file, under `expect`.")
@_common.json_option
def command(
    sources: tuple[str, ...], engines: tuple[str, ...], work_limit: float, pinning: bool, as_json: bool
) -> None:
    """Check that scenarios still get the answers that they carry.

    With no argument it checks the bundled ones. Exits with 1 if any answer is wrong.
    """
    from gpuplan.scenarios import library
    from gpuplan.scenarios.regress.check import check, notes
    from gpuplan.scenarios.regress.pin import pin
    from gpuplan.scenarios.regress.scenario import read_scenarios

    if pinning and (not sources or engines != ("cpsat",)):
        raise click.UsageError("--pin needs the files or folders to write to, and takes its answers from cpsat.")
    results = []
    with _common.refusing():
        for name, scenario in read_scenarios(sources or [str(library.FOLDER)], need_answers=not pinning).items():
            for engine in engines:
                problems = pin(scenario, work_limit) if pinning else check(scenario, engine, work_limit)
                unchecked = [] if pinning else notes(scenario)
                results.append(
                    {"scenario": name, "engine": engine, "ok": not problems, "problems": problems, "notes": unchecked}
                )
                if not as_json:
                    verdict = "WRONG " if problems else "pinned" if pinning else "ok    "
                    _common.print_lines(
                        [f"{verdict} {name} ({engine})", *(f"         {text}" for text in (*problems, *unchecked))]
                    )
    right = sum(bool(result["ok"]) for result in results)
    tally = f"{right} of {len(results)} {'pinned' if pinning else 'right'}"
    _common.print_data(json.dumps(results, indent=1) if as_json else tally)
    if right < len(results):
        raise SystemExit(1)
