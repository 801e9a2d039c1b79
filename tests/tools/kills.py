"""`kill -9` the server or its worker in mid-epoch, and count GPU hours: `uv run python -m tests.tools.kills`.

Jobs come and go by a script, so the true hours are known. After each kill the request is sent again, as an adapter
would, and every budget must show exactly its true hours. With GPUPLAN_TEST_POSTGRES set it runs on both databases.
"""

import itertools
import random
import sqlite3
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from functools import partial

import click
import httpx
import psycopg

from tests.service.labs import Lab, ended, job, ok, used
from tests.service.servers import serve, wait_until
from tests.tools.databases import on_each_database

TEAMS = "abcd"
NODES = 128
STEP = 0.25
# A commit takes a few milliseconds, which a kill at a random time would seldom hit.
AIMS = ("server at any time", "server while writing", "server once committed", "worker")


class Script:
    """One job a node. Each epoch some end, and others begin, at some time since the last. Every end is reported."""

    def __init__(self, chance):
        self.now, self.hours, self._chance = 0.0, dict.fromkeys(TEAMS, 0.0), chance
        self._running, self._names = {}, (f"job{number}" for number in itertools.count())

    def step(self):
        chance, self.now, self.ended = self._chance, self.now + STEP, []
        for node in range(NODES):
            ran = STEP
            if node not in self._running or chance.random() < 0.2:
                ran = chance.randint(1, 899) / 3600
                if last := self._running.get(node):
                    lasted = chance.randint(0, 900 - round(3600 * ran)) / 3600
                    self.ended.append(ended(last["id"], self.now - STEP + lasted))
                    self.hours[last["budget"]] += lasted * last["gpus_per_instance"]
                shape = {"on": [f"n{node}"], "gpus_per_instance": chance.choice([1, 2, 4, 8])}
                self._running[node] = job(next(self._names), chance.choice(TEAMS), self.now - ran, **shape)
            self.hours[self._running[node]["budget"]] += ran * self._running[node]["gpus_per_instance"]
        # No script starts these. They give the solver work, and a plan's starts must cost nothing.
        pending = [
            job(f"wait{n}", TEAMS[n % 4], instances=1 + n % 3, gpus_per_instance=2 ** (n % 4)) for n in range(60)
        ]
        return [*self._running.values(), *pending]


@contextmanager
def write_detector(database):
    """A function that says whether a write transaction is open."""

    def sqlite_is_locked():
        try:
            connection.executescript("BEGIN IMMEDIATE; ROLLBACK")
        except sqlite3.OperationalError:
            return True
        return False

    if database.startswith("sqlite"):
        with closing(sqlite3.connect(database.removeprefix("sqlite:///"), timeout=0)) as connection:
            yield sqlite_is_locked
    else:
        writers = "SELECT 1 FROM pg_stat_activity WHERE datname = current_database() AND backend_xid IS NOT NULL"
        with psycopg.connect(database, autocommit=True) as connection:
            yield lambda: bool(connection.execute(writers).fetchone())


def kill(server, database, aim, request, typical, chance):
    """Says whether the request was still unanswered when the signal went."""
    if aim in ("server while writing", "server once committed"):
        with write_detector(database) as writing:
            while not request.done() and not writing():
                time.sleep(0.0005)
            while aim == "server once committed" and writing():
                pass
        time.sleep(chance.uniform(0, 0.008) if aim == "server while writing" else 0)
    else:
        time.sleep(chance.uniform(0, typical))
    victim = server.workers()[0] if aim == "worker" else server.process
    if request.done():
        return False
    victim.kill()
    return True


def interrupted_epoch(lab, database, aim, post, typical, chance):
    """What the kill left of the epoch, or None if it came too late."""
    server, before = lab.server, ok(lab.get())["last_epoch"]
    with ThreadPoolExecutor(1) as thread:
        request = thread.submit(post)
        if not kill(server, database, aim, request, typical, chance):
            return None
    if aim == "worker":
        fell_back = ok(request.result())["solver"]["status"] == "fallback"
        return "worker: greedy stood in" if fell_back else "worker: had answered"
    server.stop()
    server.start()
    if not isinstance(request.exception(), httpx.TransportError):
        return None
    return f"{aim}: {'all' if ok(lab.get())['last_epoch'] > before else 'none'} of the epoch stored"


def next_request(lab, script):
    """A function that posts the script's next epoch."""
    jobs = script.step()
    return partial(lab.post, script.now, *jobs, ended=script.ended, engine="cpsat")


def run(folder, database, kills):
    chance, outcomes, errors = random.Random(0), Counter(), []
    script, aims = Script(chance), itertools.cycle(AIMS)
    with serve(folder, "--database", database) as server:
        lab = Lab(server, nodes=[{"id": f"n[0-{NODES - 1}]", "gpus": 8}])
        lab.create([{"id": team, "share": 1} for team in TEAMS], capacity_gpu_hours=1e9, policy={"lookback": "365d"})
        while outcomes.total() < kills:
            wait_until(lambda: server.metric("gpuplan_workers_ready") == 1)
            typical = next_request(lab, script)().raise_for_status().elapsed.total_seconds()
            post = next_request(lab, script)
            if outcome := interrupted_epoch(lab, database, next(aims), post, typical, chance):
                outcomes[outcome] += 1
            ok(post())
            # A plan rounds its hours, and the snapshot does not.
            charged = used(lab.stored())
            errors += [abs(charged[team] - script.hours[team]) for team in TEAMS]
        return {
            "kills": dict(sorted(outcomes.items())),
            "epochs": {"sent": round(script.now / STEP), "stored": ok(lab.get())["last_epoch"]},
            "gpu_hours": {
                "true": round(sum(script.hours.values()), 4),
                "ledger": round(sum(float(row["gpu_hours"]) for row in lab.ledger()), 4),
            },
            "worst_error": max(errors),
        }


def exact(figures):
    epochs, hours = figures["epochs"], figures["gpu_hours"]
    return epochs["sent"] == epochs["stored"] and hours["true"] == hours["ledger"] and figures["worst_error"] < 1e-6


@click.command(help=__doc__)
@click.option("--kills", type=click.IntRange(1), default=50, show_default=True, help="On each database.")
def main(kills):
    on_each_database(partial(run, kills=kills), exact)


if __name__ == "__main__":
    main()
