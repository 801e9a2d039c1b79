from __future__ import annotations

import json

import click

from gpuplan.api.cli import _common


@click.command("verify")
@click.argument("snapshot")
@click.argument("plan")
@_common.json_option
def command(snapshot: str, plan: str, as_json: bool) -> None:
    """Check a plan against every rule, without a solver.

    SNAPSHOT is what `solve` takes, and PLAN what `solve --json` printed; either may be - for standard input.
    Exits with 1 if the plan breaks a rule.
    """
    from gpuplan.models.reading import read_plan
    from gpuplan.models.schema import Snapshot
    from gpuplan.planner.verify import verify
    from gpuplan.scenarios.library import open_source

    if snapshot == plan == "-":
        raise click.UsageError("Only one of SNAPSHOT and PLAN can come from standard input.")
    with _common.refusing():
        faults = verify(open_source(snapshot).validate(Snapshot), read_plan(plan))
    if as_json:
        found = [{"rule": fault.rule, "message": fault.message} for fault in faults]
        _common.print_data(json.dumps({"ok": not faults, "faults": found}, indent=1))
    else:
        _common.print_lines(map(str, faults) if faults else ["ok: the plan keeps every rule"])
    if faults:
        raise SystemExit(1)
