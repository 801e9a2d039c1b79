"""What a worker process does. A plan takes two calls, so that the server can time the solve apart from the reading."""

from __future__ import annotations

import ctypes
import os
import sys

from gpuplan.api.service.errors import Error, describe
from gpuplan.api.service.orders import Order, Planned
from gpuplan.models.reading import InputError, parse_snapshot
from gpuplan.models.schema import Plan, Snapshot
from gpuplan.planner import epoch

_in_hand: list[tuple[Order, Snapshot]] = []


def warm_up() -> int:
    """Imports the solver, and returns the process's id."""
    epoch.preload("cpsat")
    return os.getpid()


def read(order: Order) -> int | Error:
    """Takes the order in hand, and returns how many nodes and jobs it has."""
    try:
        snapshot = parse_snapshot(order.snapshot)
    except InputError as error:
        return describe(error)
    epoch.preload(order.engine_to_run)
    _in_hand[:] = [(order, snapshot)]
    return len(snapshot.nodes) + len(snapshot.jobs)


def solve() -> Planned | Error:
    """Plans the order in hand."""
    try:
        return _planned(*_in_hand.pop())
    except InputError as error:
        return describe(error)
    finally:
        _give_back_memory()


def _planned(order: Order, snapshot: Snapshot) -> Planned:
    plan = _annotated(epoch.plan(snapshot, engine=order.engine_to_run, time_limit=order.time_limit), order)
    return Planned(plan.model_dump_json().encode(), plan.solver.status, plan.solver.seconds)


def _annotated(plan: Plan, order: Order) -> Plan:
    solver, warnings = plan.solver, [*plan.warnings, *order.warnings]
    if order.rescue and order.engine != "greedy":
        solver = solver.model_copy(update={"engine": order.engine, "status": "fallback", "timed_out": order.timed_out})
        warnings.append(f"The {order.engine} engine {order.rescue}, so this is greedy's plan.")
    return plan.model_copy(update={"solver": solver, "warnings": type(plan.warnings)(warnings)})


def _give_back_memory() -> None:
    """glibc keeps what a solve has freed, so a worker would stay as large as its hardest solve made it."""
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)
