"""What a worker process does. A plan takes two calls, so that the server can time the solve apart from the reading."""

from __future__ import annotations

import ctypes
import os
import sys
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

from gpuplan.api.service.clusters.bodies import Question
from gpuplan.api.service.clusters.bookkeeper import Bookkeeper, Draft, Repeated
from gpuplan.api.service.clusters.reports import Reader
from gpuplan.api.service.workers.orders import Order, Planned
from gpuplan.api.store.database import opened_by_the_server
from gpuplan.models.collector import collector_paused
from gpuplan.models.reading import parse_snapshot
from gpuplan.models.schema import Plan, Snapshot
from gpuplan.planner import epoch

_CLUSTERS_KEPT = 8


class _InHand(NamedTuple):
    order: Order
    snapshot: Snapshot
    epoch: tuple[Bookkeeper, Draft, str] | None = None


_in_hand: list[_InHand] = []


def warm_up() -> int:
    """Imports the solver, and returns the process's id."""
    epoch.preload("cpsat")
    return os.getpid()


@collector_paused()
def read(order: Order, database: str) -> int | Planned:
    """Takes the order in hand, and returns how many nodes and jobs it has; or the answer, if that is stored."""
    read = _InHand(order, parse_snapshot(order.body)) if order.cluster is None else _draft(order, database)
    if isinstance(read, Planned):
        return read
    epoch.preload(order.engine_to_run)
    _in_hand[:] = [read]
    return len(read.snapshot.nodes) + len(read.snapshot.jobs)


@collector_paused()
def solve() -> Planned:
    """Plans the order in hand."""
    try:
        return _planned(_in_hand.pop())
    finally:
        _give_back_memory()


@lru_cache(maxsize=_CLUSTERS_KEPT)
def _desk(database: str, cluster: str) -> tuple[Reader, Bookkeeper]:
    return Reader(), Bookkeeper(opened_by_the_server(database), cluster)


def _draft(order: Order, database: str) -> _InHand | Planned:
    reader, bookkeeper = _desk(database, order.cluster)
    asked = reader.read(order.body, order.dry_run)
    if isinstance(asked, Question):
        draft, tag = bookkeeper.draft_question(asked), ""
    else:
        found, tag = bookkeeper.draft(asked, order.engine, order.clock_tolerance), asked.tag
        if not order.dry_run:
            reader.keep(asked)
        if isinstance(found, Repeated):
            answer = _steps(Plan.model_validate_json(found.plan)) if order.only_steps else found.plan
            return Planned(answer, tag=tag, number=found.number)
        draft = found
    return _InHand(replace(order, warnings=draft.warnings + order.warnings), draft.snapshot, (bookkeeper, draft, tag))


def _planned(in_hand: _InHand) -> Planned:
    order = in_hand.order
    plan = _annotated(epoch.plan(in_hand.snapshot, engine=order.engine_to_run, time_limit=order.time_limit), order)
    document = plan.model_dump_json().encode()
    planned = Planned(_steps(plan) if order.only_steps else document, plan.solver.status, plan.solver.seconds)
    if in_hand.epoch is None:
        return planned
    bookkeeper, draft, tag = in_hand.epoch
    if order.dry_run:
        return replace(planned, snapshot=draft.document)
    outcome = bookkeeper.outcome(draft, plan, document, order.time_limit)
    return replace(planned, tag=tag, number=draft.cluster.last_epoch + 1, outcome=outcome)


def _steps(plan: Plan) -> bytes:
    """Only what must be acted on: the steps, and the waits that hold a date."""
    parts = {
        "wait": [wait for wait in plan.wait if wait.reservation],
        "classes": {start.job: plan.classes[start.job] for start in plan.start if start.job in plan.classes},
        "charged": [],
        "costs": {},
        "budgets": [],
    }
    return plan.model_copy(update=parts).model_dump_json().encode()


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
