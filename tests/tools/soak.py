"""Eight clients send 1,024-GPU snapshots without pause: `uv run python -m tests.tools.soak`.

Half use /v1/plan, and half run a named cluster each and ask for its forecast, as adapters do. Every plan is verified
here, against the snapshot that was sent or stored.
It fails on any answer but 200, on an illegal plan, and on memory that grows.
"""

import itertools
import random
import statistics
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from functools import partial

import click
import psutil

from gpuplan.models.schema import Plan, Snapshot
from gpuplan.planner.carry.advance import advance
from gpuplan.planner.verify import verify
from gpuplan.scenarios.bench.generator import by_name
from tests.service.labs import Lab, ok
from tests.service.servers import serve
from tests.tools.databases import on_each_database

CLIENTS = 8
ENGINES = ["cpsat"] * 8 + ["milp", "greedy"]
MOST_GROWTH = 0.05


def next_snapshot(snapshot, plan, chance, names):
    """Five minutes on: the plan is carried out, and some jobs have ended and been submitted again."""
    after = advance(snapshot, plan)
    now = after.now + timedelta(minutes=5)
    fresh = {"run": None, "restarts": 0, "submitted_at": now}
    jobs = [
        job.model_copy(update={**fresh, "id": next(names)}) if job.run and chance.random() < 0.03 else job
        for job in after.jobs
    ]
    return after.model_copy(update={"now": now, "jobs": jobs})


def run_client(server, number, deadline):
    """For each request: its HTTP status, its seconds, the solver's status and the plan's faults."""
    chance, names, outcomes = random.Random(number), (f"again-{count}" for count in itertools.count()), []
    snapshot = Snapshot.model_validate(by_name(f"hgx-128-s{number}"))
    lab = Lab(server, f"soak{number}") if number % 2 else None
    if lab:
        ok(lab.put(**snapshot.model_dump(mode="json", include={"budgets", "policy"})))
    while not outcomes or time.monotonic() < deadline:
        body = snapshot.model_dump_json(exclude_defaults=True, include={"now", "nodes", "jobs"} if lab else None)
        reply = server.http.post(
            f"{lab.path}/plan" if lab else "/v1/plan", content=body, params={"engine": chance.choice(ENGINES)}
        )
        if reply.status_code != 200:
            outcomes.append((reply.status_code, reply.elapsed.total_seconds(), "none", 0))
            continue
        plan = Plan.model_validate_json(reply.content)
        if lab:
            lab.get("/forecast", wait=False).raise_for_status()
        planned = Snapshot.model_validate_json(lab.get("/epochs/latest/snapshot").content) if lab else snapshot
        outcomes.append((200, reply.elapsed.total_seconds(), plan.solver.status, len(verify(planned, plan))))
        snapshot = next_snapshot(snapshot, plan, chance, names)
    return outcomes


def watch(server, deadline):
    """Each second: how long /healthz took, and the memory of the server with its workers."""
    samples = []
    while time.monotonic() < deadline:
        reply = server.http.get("/healthz").raise_for_status()
        processes = [psutil.Process(server.process.pid), *server.workers()]
        samples.append((reply.elapsed.total_seconds(), sum(one.memory_info().rss for one in processes) / 2**20))
        time.sleep(1)
    return samples


def soak(folder, database, seconds):
    options = ("--database", database, "--workers", 2, "--keep-epochs", 100)
    with serve(folder, *options) as server, ThreadPoolExecutor(CLIENTS) as threads:
        deadline = time.monotonic() + seconds
        clients = [threads.submit(run_client, server, number, deadline) for number in range(CLIENTS)]
        health, memory = zip(*watch(server, deadline), strict=True)
        statuses, times, solved, faults = zip(*(one for client in clients for one in client.result()), strict=True)
        forecasts = server.metric('gpuplan_requests_total{route="/v1/clusters/{name}/forecast",status="200"}')
        worker_exits = server.metric("gpuplan_worker_exits_total")
    step = max(1, len(memory) // 10)
    percentiles = statistics.quantiles(times, n=100, method="inclusive")
    return {
        "answers": dict(Counter(statuses)),
        "solver": dict(Counter(solved)),
        "illegal_plans": sum(map(bool, faults)),
        "forecasts_served": forecasts,
        "worker_exits": worker_exits,
        "seconds": {"median": round(percentiles[49], 2), "p99": round(percentiles[98], 2)},
        "healthz_seconds": {"median": round(statistics.median(health), 3), "worst": round(max(health), 3)},
        "mib_by_tenth": [round(statistics.median(memory[at : at + step])) for at in range(0, len(memory), step)][:10],
    }


def sound(figures):
    # The first tenths are warm-up: imports, caches and the allocator's arenas.
    memory = figures["mib_by_tenth"]
    flat = memory[-1] <= (1 + MOST_GROWTH) * memory[2]
    return flat and set(figures["answers"]) == {200} and not figures["illegal_plans"]


@click.command(help=__doc__)
@click.option("--minutes", type=click.FloatRange(0.5), default=10.0, show_default=True)
def main(minutes):
    on_each_database(partial(soak, seconds=60 * minutes), sound)


if __name__ == "__main__":
    main()
