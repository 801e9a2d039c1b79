"""A worker process: reads snapshots, plans them one at a time, and ends when its server does."""

from __future__ import annotations

import ctypes
import os
import pickle
import signal
import sys
import threading
import time
from collections.abc import Iterator

from gpuplan.api.service import logs
from gpuplan.api.service.errors import describe
from gpuplan.api.service.orders import LENGTH, Failed, Order, Planned, Ready, Reply, Solving, framed
from gpuplan.models.reading import InputError, parse_snapshot
from gpuplan.models.schema import Plan
from gpuplan.planner import epoch


def main(server: int) -> None:
    # A service manager signals every process at once, and the plans in hand should still be finished.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    threading.Thread(target=_end_with, args=(server,), daemon=True).start()
    logs.configure()
    # Solvers print to descriptor 1, which must not reach the server's pipe.
    pipe = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    epoch.preload("cpsat")
    for reply in _replies():
        try:
            pipe.write(framed(reply))
            pipe.flush()
        except BrokenPipeError:
            os._exit(0)


def _end_with(server: int) -> None:
    while os.getppid() == server:
        time.sleep(0.5)
    os._exit(0)


def _replies() -> Iterator[Reply]:
    yield Ready()
    while (order := _next_order()) is not None:
        try:
            yield from _carry_out(order)
        except InputError as error:
            yield describe(error)
        except Exception as error:
            logs.exception("planner raised", engine=order.engine)
            yield Failed(f"raised {type(error).__name__}")
        _give_back_memory()


def _give_back_memory() -> None:
    """glibc keeps what a solve has freed, so a worker would stay as large as its hardest solve made it."""
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)


def _next_order() -> Order | None:
    try:
        (length,) = LENGTH.unpack(sys.stdin.buffer.read(LENGTH.size) or bytes(LENGTH.size))
        order: Order = pickle.loads(sys.stdin.buffer.read(length))
    except (EOFError, pickle.UnpicklingError):
        return None
    return order


def _carry_out(order: Order) -> Iterator[Reply]:
    snapshot = parse_snapshot(order.snapshot)
    engine = "greedy" if order.rescue else order.engine
    epoch.preload(engine)
    yield Solving(len(snapshot.nodes) + len(snapshot.jobs))
    plan = _annotated(epoch.plan(snapshot, engine=engine, time_limit=order.time_limit), order)
    yield Planned(plan.model_dump_json().encode(), plan.solver.status, plan.solver.seconds)


def _annotated(plan: Plan, order: Order) -> Plan:
    solver, warnings = plan.solver, [*plan.warnings, *order.warnings]
    if order.rescue and order.engine != "greedy":
        solver = solver.model_copy(update={"engine": order.engine, "status": "fallback", "timed_out": order.timed_out})
        warnings.append(f"The {order.engine} engine {order.rescue}, so this is greedy's plan.")
    return plan.model_copy(update={"solver": solver, "warnings": type(plan.warnings)(warnings)})


if __name__ == "__main__":
    main(int(sys.argv[1]))
