"""Writing today's answer into a scenario's file."""

from __future__ import annotations

import gzip
import json
import os
import re
import shutil
import tempfile
from pathlib import Path
from typing import Any

import yaml

from gpuplan.models.objective import TERMS
from gpuplan.models.reading import InputError, parse_document
from gpuplan.models.schema import Plan, Snapshot
from gpuplan.scenarios.regress.check import WORK_LIMIT, repeatable_plan, wrong_decisions
from gpuplan.scenarios.regress.scenario import Scenario

_PINNED = {"rights", "objective", "bound", "weights", "terms"}
_BLOCK = re.compile(r"^expect:.*\n(?:(?:[ \t].*)?\n)*", re.MULTILINE)
_END_MARK = re.compile(r"^(?:\.\.\.|---)\s*\Z", re.MULTILINE)


def pin(scenario: Scenario, work_limit: float = WORK_LIMIT) -> list[str]:
    """Pins the objective under today's weights. Returns what is wrong, and then writes nothing.

    Decisions that the file already states are a person's word: they are checked, and never overwritten.
    """
    path = Path(scenario.document.source or "")
    if not path.is_file():
        raise InputError("is not a file, so nothing can be pinned in it; save the snapshot first", str(path))
    plan = repeatable_plan(scenario.snapshot, "cpsat", work_limit)
    if plan.solver.status == "fallback":
        return [f"nothing is proved ({plan.solver.status}); raise --work-limit"]
    if scenario.expect is not None and (problems := list(wrong_decisions(scenario.expect, plan, scenario.snapshot))):
        return problems
    text = _with_expectation(scenario, _expectation(scenario, plan))
    if not _holds_the_same(text, scenario.snapshot):
        raise InputError("cannot be rewritten without changing it; save it as plain JSON or YAML", str(path))
    try:
        _replace(path.resolve(), text.encode())
    except OSError as error:
        raise InputError(f"cannot be written: {(error.strerror or str(error)).lower()}", str(path)) from None
    return []


def _expectation(scenario: Scenario, plan: Plan) -> dict[str, Any]:
    if scenario.expect is None:
        expect = _decisions(scenario.snapshot, plan)
    else:
        expect = scenario.expect.model_dump(mode="json", exclude_unset=True, exclude=_PINNED)
    expect["rights"] = plan.solver.rights and plan.solver.rights.model_dump()
    expect["objective"] = plan.solver.objective
    if plan.solver.bound != plan.solver.objective:
        expect["bound"] = plan.solver.bound
    return expect | {"terms": TERMS, "weights": scenario.snapshot.policy.weights.model_dump(mode="json")}


def _decisions(snapshot: Snapshot, plan: Plan) -> dict[str, Any]:
    """Only those of an exact optimum that both solvers share: any other would pin a coin's toss."""
    if plan.solver.objective != plan.solver.bound:
        return {}
    ours, theirs = _actions(plan), _actions(repeatable_plan(snapshot, "milp"))
    return {key: jobs for key, jobs in ours.items() if jobs == theirs.get(key)}


def _actions(plan: Plan) -> dict[str, list[str]]:
    kinds = "start", "preempt", "migrate", *["resize"] * bool(plan.resize)
    return {key: sorted(action.job for action in getattr(plan, key)) for key in kinds}


def _with_expectation(scenario: Scenario, expect: dict[str, Any]) -> str:
    """YAML keeps its comments and layout; JSON is written afresh."""
    text = scenario.document.text
    if text.lstrip().startswith("{"):
        return json.dumps({**scenario.document.value, "expect": expect}, indent=1) + "\n"
    block = yaml.safe_dump({"expect": expect}, default_flow_style=None, sort_keys=False, width=110, allow_unicode=True)
    text, found = _BLOCK.subn(lambda _: block, _END_MARK.sub("", text).rstrip("\n") + "\n")
    return text if found else text + block


def _holds_the_same(text: str, snapshot: Snapshot) -> bool:
    try:
        return parse_document(text).validate(Snapshot).model_dump() == snapshot.model_dump()
    except InputError:
        return False


def _replace(path: Path, data: bytes) -> None:
    with path.open("r+b") as file:
        zipped = file.read(2) == b"\x1f\x8b"
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".") as folder:
        fresh = Path(folder, path.name)
        fresh.write_bytes(gzip.compress(data, mtime=0) if zipped else data)
        shutil.copymode(path, fresh)
        os.replace(fresh, path)
