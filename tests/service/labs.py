"""A small named cluster to tell stories on. Times are hours after noon of one day."""

import csv
import io
from datetime import UTC, datetime, timedelta

from markupsafe import Markup

NOON = datetime(2026, 10, 9, 12, tzinfo=UTC)
NODES = [{"id": "n[1-2]", "gpus": 8}]
BUDGETS = [{"id": "a", "share": 1}, {"id": "b", "share": 1}]
DIVISIONS = [
    {"id": "north", "share": 1},
    *(budget | {"parent": "north"} for budget in BUDGETS),
    {"id": "south", "share": 1},
    {"id": "c", "share": 1, "parent": "south"},
]
NAMED_TOKENS = """tokens:
  - {name: Ada, token: ada-secret, right: admin}
  - {name: Maria, token: maria-secret, budget: north}
  - {name: Omar, token: omar-secret, budget: north, cluster: elsewhere}
  - {name: Rita, token: rita-secret}
"""
NO_SHARES = {"far_behind": 1, "floor": 0}
"""A policy under which a gang may be promised the room of another budget's share."""


def at(hours):
    return (NOON + timedelta(hours=hours)).isoformat().replace("+00:00", "Z")


def job(name, budget="a", since=None, on=("n1",), **fields):
    """A funded job of one node's GPUs, running if `since` is given."""
    made = {"id": name, "budget": budget, "gpus_per_instance": 8, "min_runtime": "2h", **fields}
    if since is not None:
        made |= {"instances": len(on), "run": {"started_at": at(since), "nodes": list(on), **fields.get("run", {})}}
    return made


def ended(name, until, since=None, **fields):
    return {"job": name, "ended_at": at(until), "started_at": None if since is None else at(since), **fields}


def window(start, end, **fields):
    return {"start": at(start), "end": at(end), **fields}


def snapshot():
    return {"now": at(0), "nodes": NODES, "budgets": BUDGETS, "jobs": [job("x"), job("y", "b"), job("z", "b")]}


def used(plan):
    return {budget["id"]: budget["used_gpu_hours"] for budget in plan["budgets"]}


def ok(reply):
    assert reply.status_code == 200, reply.text
    return reply.json()


class Lab:
    def __init__(self, server, name="lab", nodes=NODES):
        self.server, self.name, self.nodes = server, name, nodes
        self.path = f"/v1/clusters/{name}"

    def create(self, budgets=BUDGETS, **parts):
        ok(self.put(budgets=budgets, **parts))
        return self

    def put(self, **parts):
        return self.server.http.put(self.path, json=parts)

    def edit(self, action, token=None, dry_run=False, **body):
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        return self.server.http.post(f"{self.path}/{action}", json=body, params={"dry_run": dry_run}, headers=headers)

    def tree(self):
        return {budget["id"]: (budget["parent"], budget["share"]) for budget in ok(self.get())["budgets"]}

    def get(self, path="", **query):
        return self.server.http.get(self.path + path, params=query)

    def post(self, hours, *jobs, engine="greedy", **query):
        reported = {part: query.pop(part) for part in ("ended", "limits", "bookings", "prices") if part in query}
        body = {"now": at(hours), "nodes": self.nodes, "jobs": list(jobs), **reported}
        return self.server.http.post(f"{self.path}/plan", json=body, params={"engine": engine, **query})

    def epoch(self, hours, *jobs, **query):
        return ok(self.post(hours, *jobs, **query))

    def import_usage(self, label, *records):
        usage = [
            {"budget": budget, "start": at(a), "end": at(b), "gpu_hours": hours} for budget, a, b, hours in records
        ]
        return self.server.http.put(f"{self.path}/imports/{label}", json={"usage": usage})

    def stored(self):
        """The snapshot of the last epoch, as it was planned."""
        return ok(self.get("/epochs/latest/snapshot"))

    def page(self, path="", **query):
        """A page's text, without its markup."""
        reply = self.server.http.get(f"/clusters/{self.name}{path}", params=query)
        assert reply.status_code == 200, reply.text
        return Markup(reply.text.replace("><", "> <")).striptags()

    def planned(self, name):
        """The job as the planner was given it in the last epoch."""
        return next(one for one in self.stored()["jobs"] if one["id"] == name)

    def ledger(self, **query):
        return list(csv.DictReader(io.StringIO(self.get("/usage.csv", **query).content.decode("utf-8-sig"))))
