"""Whether an engine still gives a scenario's right answer."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from datetime import datetime

from gpuplan.models.reading import format_time
from gpuplan.models.schema import Plan, Snapshot, SolverReport
from gpuplan.models.words import rights_in_words
from gpuplan.planner import epoch
from gpuplan.planner.carry.advance import advance
from gpuplan.planner.verify import verify
from gpuplan.scenarios.regress.scenario import Expectation, Scenario

WORK_LIMIT = 10.0
"""Deterministic seconds, so that a verdict does not depend on the machine."""
ROUNDS = 5
_OPTIMAL_GAP = 0.001
_SHOWN = 12


def repeatable_plan(snapshot: Snapshot, engine: str, work_limit: float = WORK_LIMIT) -> Plan:
    return epoch.plan(snapshot, engine, time_limit=None, work_limit=work_limit)


def check(scenario: Scenario, engine: str, work_limit: float = WORK_LIMIT) -> list[str]:
    """What is wrong. Every engine must keep the rules and settle; greedy is not held to the answer."""
    snapshot = scenario.with_pinned_weights()
    plan = repeatable_plan(snapshot, engine, work_limit)
    problems = [str(fault) for fault in verify(snapshot, plan)]
    if plan.solver.status == "fallback":
        problems.append(f"the solver gave no usable answer: {' '.join(plan.warnings)}")
    if scenario.expect is not None and engine != "greedy":
        problems += [*wrong_decisions(scenario.expect, plan, snapshot), *_wrong_objective(scenario.expect, plan.solver)]
    if not _settles(snapshot, plan, work_limit):
        problems.append(f"still acting after {ROUNDS} more plans with the clock stopped")
    return problems


def notes(scenario: Scenario) -> list[str]:
    """What is not checked, and why."""
    if scenario.expect is None or scenario.expect.objective is None or scenario.expect.same_objective:
        return []
    return [
        "objective: not compared, as the measure of a plan has changed since it was pinned; pin it again with --pin"
    ]


def wrong_decisions(expect: Expectation, plan: Plan, snapshot: Snapshot) -> Iterator[str]:
    yield from _wrong_jobs("start", expect.start, [start.job for start in plan.start])
    yield from _wrong_jobs("preempt", expect.preempt, [victim.job for victim in plan.preempt])
    yield from _wrong_jobs("migrate", expect.migrate, [move.job for move in plan.migrate])
    yield from _wrong_jobs("resize", expect.resize, [resize.job for resize in plan.resize])
    yield from _wrong_jobs("notify", expect.notify, [notice.job for notice in plan.notify])
    yield from _wrong_jobs("charged", expect.charged, plan.charged)
    nodes = {action.job: action.nodes for actions in (plan.start, plan.resize) for action in actions}
    yield from _wrong_entries("nodes", expect.nodes, nodes)
    runs = ((job.id, job.run) for job in advance(snapshot, plan).jobs) if expect.sizes else ()
    yield from _wrong_entries("sizes", expect.sizes, {name: len(run.nodes) if run else 0 for name, run in runs})
    after = {action.job: action.after for actions in (plan.start, plan.migrate, plan.resize) for action in actions}
    yield from _wrong_entries("after", expect.after, after)
    yield from _wrong_entries("protected", expect.protected, {start.job: start.protected_until for start in plan.start})
    yield from _wrong_entries("reasons", expect.reasons, {wait.job: wait.reason for wait in plan.wait})
    dates = {wait.job: wait.reservation.start_by for wait in plan.wait if wait.reservation}
    yield from _wrong_entries("reserved", expect.reserved, dates)
    timed = plan.notify, plan.preempt, plan.migrate, plan.resize
    stops = {action.job: action.stop_at for actions in timed for action in actions}
    yield from _wrong_entries("stop_at", expect.stop_at, stops)
    hours = {name: round(wanted) for name, wanted in expect.entitled.items()}
    yield from _wrong_entries("entitled", hours, {row.id: round(row.entitled_gpu_hours) for row in plan.budgets})
    figures = expect.fragmentation.model_dump(exclude_none=True)
    yield from _wrong_entries("fragmentation", figures, dict(plan.fragmentation))


def _wrong_jobs(key: str, wanted: list[str] | int | None, got: list[str]) -> Iterator[str]:
    if isinstance(wanted, int) and wanted != len(got):
        yield f"{key}: expected {wanted} jobs, got {len(got)}: {_text(got)}"
    elif isinstance(wanted, list) and set(wanted) != set(got):
        sides = {"missing": [*{*wanted} - {*got}], "not expected": [*{*got} - {*wanted}]}
        yield f"{key}: " + "; ".join(f"{side} {_text(jobs)}" for side, jobs in sides.items() if jobs)


def _wrong_entries(key: str, wanted: Mapping[str, object], got: Mapping[str, object]) -> Iterator[str]:
    for name, value in wanted.items():
        if not _same(value, got.get(name)):
            yield f"{key}.{name}: expected {_text(value)}, got {_text(got.get(name))}"


def _same(wanted: object, got: object) -> bool:
    if isinstance(wanted, list) and isinstance(got, list):
        return sorted(wanted) == sorted(got)
    if isinstance(wanted, float) and isinstance(got, float):
        return math.isclose(wanted, got, abs_tol=5e-4)
    return wanted == got


def _wrong_objective(expect: Expectation, solver: SolverReport) -> Iterator[str]:
    """Two runs may stop at different plans within the gap, but neither may contradict the other's proof."""
    if not expect.same_objective:
        return
    if expect.rights and solver.rights and expect.rights != solver.rights:
        yield f"rights: expected {rights_in_words(expect.rights)}; got {rights_in_words(solver.rights)}"
        return
    if expect.objective is None:
        return
    pinned_bound = expect.objective if expect.bound is None else expect.bound
    if solver.objective > pinned_bound:
        yield f"objective: {solver.objective:,} is above the pinned bound of {pinned_bound:,}"
    elif solver.bound is not None and solver.bound < expect.objective:
        yield f"objective: the bound of {solver.bound:,} is below the pinned objective of {expect.objective:,}"
    elif expect.objective - solver.objective > _OPTIMAL_GAP * abs(solver.bound or expect.objective):
        yield f"objective: expected {expect.objective:,}, got {solver.objective:,} ({solver.status})"


def _settles(snapshot: Snapshot, plan: Plan, work_limit: float) -> bool:
    for _ in range(ROUNDS):
        snapshot = advance(snapshot, plan)
        plan = repeatable_plan(snapshot, plan.solver.engine, work_limit)
        if not plan.acts:
            return True
    return False


def _text(value: object) -> str:
    if isinstance(value, list):
        return f"[{', '.join(sorted(value)[:_SHOWN] + ['...'] * (len(value) > _SHOWN))}]"
    if isinstance(value, datetime):
        return format_time(value)
    return "none" if value is None else str(value).lower() if isinstance(value, bool) else str(value)
