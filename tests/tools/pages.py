"""Time every page of a large cluster in Chromium: `uv run python -m tests.tools.pages`.

The cluster has 20,016 GPUs and 2,000 budgets, with a week of runs and balances. Each visit follows a new epoch, so that
it finds nothing at hand. It fails if a page takes over a second.
"""

import random
import statistics
import time
from contextlib import closing
from datetime import datetime, timedelta

import click

from gpuplan.api.store import balances, clusters, runs
from gpuplan.api.store.database import Database
from gpuplan.api.store.ledger import Stretch
from gpuplan.api.store.tables import HOUR, micros
from gpuplan.models.schema import Plan
from gpuplan.scenarios.bench.generator import by_name
from tests.service.browsers import chromium
from tests.service.labs import Lab, ok
from tests.service.servers import serve
from tests.tools.databases import on_each_database

DIVISIONS, TEAMS, PAST_RUNS, VISITS = 40, 1960, 80_000, 3


def large_cluster():
    snapshot = by_name("nvl-5004-s1")
    chance = random.Random(1)
    budgets = [{"id": f"division{n}", "share": chance.randint(1, 9)} for n in range(DIVISIONS)]
    budgets += [{"id": f"team{n}", "share": 1, "parent": f"division{n % DIVISIONS}"} for n in range(TEAMS)]
    jobs = [job | {"budget": f"team{chance.randrange(TEAMS)}"} for job in snapshot["jobs"]]
    return budgets, {"now": snapshot["now"], "nodes": snapshot["nodes"], "jobs": jobs}


def add_a_week(url, plan):
    now = micros(plan.now)
    with closing(Database(url)) as database, database.writing() as connection:
        cluster = clusters.find(connection, "lab")
        for quarter in range(7 * 96, 0, -1):
            balances.sample(connection, cluster, now - quarter * HOUR // 4, plan.budgets)
        starts = {n: now - HOUR - n * 167 * HOUR // PAST_RUNS for n in range(PAST_RUNS)}
        past = (
            Stretch(
                f"old{n}", at, f"team{n % TEAMS}", f"user{n % 500}", 1, 1.0, at, at + HOUR, True, outcome="COMPLETED"
            )
            for n, at in starts.items()
        )
        runs.add(connection, cluster, past)


def run(folder, url):
    budgets, state = large_cluster()
    with serve(folder, "--database", url) as server, chromium() as browser:
        lab, page = Lab(server).create(budgets), browser.new_page()

        def epoch():
            state["now"] = (datetime.fromisoformat(state["now"]) + timedelta(seconds=1)).isoformat()
            return Plan(**ok(server.http.post(f"{lab.path}/plan?engine=greedy", json=state)))

        def visit(path):
            epoch()
            began = time.perf_counter()
            assert page.goto(f"{server.url}/clusters/lab{path}").ok
            seconds = time.perf_counter() - began
            page.goto("about:blank")
            return seconds

        plan = epoch()
        add_a_week(url, plan)
        for share in range(2, 22):
            ok(lab.edit("budgets/shares", shares={"team1": share}))
        paths = [
            *("", "/budget?id=division1", "/nodes", "/nodes?q=free", "/calendar", "/plans", "/epochs/1", "/ask"),
            *("/changes", "/edit/budgets/shares?under=division1", "/edit/budgets/move?id=team1", "/queue?running=1"),
            *("/queue?ended=1", "/queue", "/queue?q=old12+compl", f"/job?id={plan.wait[0].job}"),
        ]
        pages = {path or "/": round(statistics.median(visit(path) for _ in range(VISITS)), 2) for path in paths}
        edits = {
            name: round(
                lab.edit("budgets/shares", dry_run=dry_run, shares={"division1": 50}).elapsed.total_seconds(), 2
            )
            for name, dry_run in (("preview", True), ("save", False))
        }
    return {"pages": pages, **edits}


if __name__ == "__main__":
    click.command(help=__doc__)(lambda: on_each_database(run, lambda figures: max(figures["pages"].values()) <= 1))()
