"""A ledger of a million runs: `uv run python -m tests.tools.million`.

The runs are written straight into the store, as the service writes them. More then arrive through epochs, so that the
oldest are pruned. It fails if the ledger's rows grow past their bound, or if an hour is lost.
"""

import statistics
from contextlib import closing
from functools import partial

import click
import sqlalchemy as sa

from gpuplan.api.store import clusters, runs, tables
from gpuplan.api.store.database import Database
from gpuplan.api.store.holdings import request_text
from gpuplan.api.store.ledger import Entry, Stretch
from gpuplan.api.store.memory import Event
from gpuplan.api.store.tables import DAY, HOUR, micros
from gpuplan.models.schema import Job
from tests.service.labs import NOON, Lab, ended, job
from tests.service.servers import serve
from tests.tools.databases import on_each_database

TEAMS = [f"team{number}" for number in range(20)]
NODES = 125
RUNS_AN_EPOCH = 8 * NODES
BATCH = 20_000


def fill(url, count, days):
    """Each job has two runs of an hour on one GPU, and a plan stopped the first."""
    request = request_text(Job(id="any", gpus_per_instance=1, min_runtime="1h", time_limit="4h", submitted_at=NOON))
    cause = (
        "Preempted. It gives up 1 GPU on n1 for another job. It is past its protection, and goes back into the queue."
    )
    with closing(Database(url)) as database:
        for first in range(0, count, BATCH):
            timelines, events = {}, []
            for number in range(first, min(count, first + BATCH)):
                name, since = f"old{number // 2}", micros(NOON) - HOUR - days * DAY * (count - number) // count
                owner = TEAMS[number // 2 % len(TEAMS)], f"user{number // 2 % 200}"
                run = Stretch(name, since, *owner, 1, 1.0, since, since + HOUR, True, since, "n1", request, "COMPLETED")
                timelines[number] = [run]
                events += [Event(name, since, 1, since + HOUR, "stopped", cause)] * (1 - number % 2)
            with database.writing() as connection:
                runs.record(connection, clusters.find(connection, "lab"), Entry(timelines, ()).changed, events)


def holdings(url):
    """The ledger's rows, all its hours, and the database's size."""
    ran = (tables.stretches.c.until - tables.stretches.c.since) * tables.stretches.c.cost / float(HOUR)
    sqlite_bytes = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
    size = sqlite_bytes if url.startswith("sqlite") else "SELECT pg_database_size(current_database())"
    with closing(Database(url)) as database, database.reading() as connection:
        count, hours = connection.execute(sa.select(sa.func.count(), sa.func.sum(ran))).one()
        totals = connection.scalar(sa.select(sa.func.sum(tables.imports.c.gpu_hours))) or 0
        return {"runs": count, "hours": round(hours + totals, 3), "mib": connection.scalar(sa.text(size)) >> 20}


def page_seconds(lab, path, **query):
    replies = [lab.server.http.get(f"/clusters/lab{path}", params=query).raise_for_status() for _ in range(5)]
    return round(statistics.median(reply.elapsed.total_seconds() for reply in replies), 3)


def run(folder, url, count, days, epochs):
    with serve(folder, "--database", url, "--keep-runs", count, "--keep-epochs", 5) as server:
        lab = Lab(server, nodes=[{"id": f"n[0-{NODES - 1}]", "gpus": 8}])
        lab.create([{"id": team, "share": 1} for team in TEAMS], capacity_gpu_hours=1e9)
        lab.epoch(0)
        fill(url, count, days)
        figures, seconds, last = {"filled": holdings(url)}, [], []
        for now in range(1, epochs + 2):
            jobs = [
                job(f"new{now}-{n}", TEAMS[n % len(TEAMS)], now - 0.5, on=[f"n{n // 8}"], gpus_per_instance=1)
                for n in range(RUNS_AN_EPOCH if now <= epochs else 0)
            ]
            reply = lab.post(now, *jobs, ended=[ended(one["id"], now - 0.5, now - 1.5) for one in last])
            seconds.append(reply.raise_for_status().elapsed.total_seconds())
            last = jobs
        figures["at_the_end"] = holdings(url)
        figures["true_hours"] = count + epochs * RUNS_AN_EPOCH
        figures["seconds"] = {
            "job_page": page_seconds(lab, "/job", id=f"old{count // 3}"),
            "search_by_id": page_seconds(lab, "/queue", q=f"old{count // 3}"),
            "budget_page": page_seconds(lab, "/budget", id=TEAMS[0]),
            "epoch": round(statistics.median(seconds), 3),
        }
    return figures


def bounded_and_whole(figures):
    end = figures["at_the_end"]
    return end["hours"] == figures["true_hours"] and end["runs"] <= figures["filled"]["runs"] + RUNS_AN_EPOCH


@click.command(help=__doc__)
@click.option("--runs", "count", type=click.IntRange(2000), default=1_000_000, show_default=True)
@click.option("--days", type=click.IntRange(8), default=90, show_default=True, help="The runs are spread over these.")
@click.option("--epochs", type=click.IntRange(1), default=50, show_default=True, help="Each brings 1,000 more runs.")
def main(count, days, epochs):
    on_each_database(partial(run, count=count, days=days, epochs=epochs), bounded_and_whole)


if __name__ == "__main__":
    main()
