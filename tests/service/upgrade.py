"""An earlier release fills a database, and this one opens it: `uv run python -m tests.service.upgrade OLD_GPUPLAN`.

OLD_GPUPLAN is the `gpuplan` command of that release. It fails unless the settings, every epoch and the ledger come
back as they were, the next epoch is given the hours, protection and dates that the old release would have given it,
and every page opens.
"""

import random
from functools import partial

import click

from gpuplan.models.schema import Plan, Snapshot
from gpuplan.scenarios.bench.generator import by_name
from tests.service.labs import Lab, ok, used
from tests.service.servers import serve
from tests.service.soak import next_snapshot
from tests.tools.databases import on_each_database

PAGES = ("", "/nodes", "/queue", "/queue?running=1", "/queue?ended=1", "/calendar", "/plans", "/epochs/1")
OLD_COLUMNS = ("budget", "job", "import", "start", "end", "gpus", "gpu_hours", "charged")


def post(lab, snapshot, **query):
    """Without what the service itself adds, so that it has to remember it."""
    hidden = {"reservation": True, "queued_at": True, "run": {"protected_until"}}
    body = snapshot.model_dump(mode="json", exclude_defaults=True, exclude={"jobs": {"__all__": hidden}})
    state = {part: body[part] for part in ("now", "nodes", "jobs")}
    return ok(lab.server.http.post(f"{lab.path}/plan", json=state, params={"engine": "greedy", **query}))


def write_history(lab, epochs):
    """Returns the snapshot that comes next, and the last plan."""
    chance, names = random.Random(0), (f"again-{number}" for number in range(10**9))
    given = by_name("hgx-128")
    snapshot, budgets = Snapshot.model_validate(given), given["budgets"]
    lab.create([*budgets, {"id": "gone", "parent": budgets[0]["id"], "share": 1}])
    past = {"budget": "gone", "start": given["now"], "end": "9000-01-01T00:00:00Z", "gpu_hours": 1e9}
    ok(lab.server.http.put(f"{lab.path}/imports/past", json={"usage": [past]}))
    ok(lab.put(budgets=budgets))
    for _ in range(epochs):
        plan = Plan.model_validate(post(lab, snapshot))
        snapshot = next_snapshot(snapshot, plan, chance, names)
    return snapshot, plan


def contents(lab, epochs):
    kept = ("version", "changed_at", "retired", "capacity_gpu_hours")
    versions = ok(lab.get("/history"))
    documents = [f"/epochs/{number + 1}/{part}" for number in range(epochs) for part in ("snapshot", "plan")]
    return {
        "settings": [[version[part] for part in kept] for version in versions],
        "budgets": [[(one["id"], one["share"], one["used_gpu_hours"]) for one in v["budgets"]] for v in versions],
        "epochs": [lab.get(path).raise_for_status().content for path in documents],
        "ledger": [[row[name] for name in OLD_COLUMNS] for row in lab.ledger(days=99) if " " not in row["import"]],
    }


def run(folder, url, program, epochs):
    with serve(folder, "--database", url, program=[program]) as server:
        lab = Lab(server)
        snapshot, plan = write_history(lab, epochs)
        before, hours = contents(lab, epochs), used(post(lab, snapshot, dry_run=True))
    with serve(folder, "--database", url) as server:
        lab = Lab(server)
        after = contents(lab, epochs)
        same = {part: after[part] == before[part] for part in before}
        pages = [
            *PAGES,
            f"/job?id={before['ledger'][-1][1]}",
            f"/budget?id={before['ledger'][-1][0]}",
            "/budget?id=gone",
        ]
        same["pages"] = all(server.http.get(f"/clusters/lab{page}").status_code == 200 for page in pages)
        same["next_hours"] = used(post(lab, snapshot)) == hours
        jobs = {job.id: job for job in Snapshot.model_validate(lab.stored()).jobs}
    dates = {wait.job: wait.reservation for wait in plan.wait if wait.reservation}
    # Each of these was submitted during the history, so a stored plan started it.
    protected = {job.id: job.run.protected_until for job in snapshot.jobs if job.run and job.id.startswith("again")}
    same["dates"] = all(jobs[name].reservation == date for name, date in dates.items())
    same["protection"] = all(jobs[name].run.protected_until == until for name, until in protected.items())
    counts = {"epochs": epochs, "ledger_rows": len(before["ledger"]), "dates": len(dates), "protected": len(protected)}
    return {**counts, "same": same}


@click.command(help=__doc__)
@click.argument("program", metavar="OLD_GPUPLAN", type=click.Path(exists=True, dir_okay=False, resolve_path=True))
@click.option("--epochs", type=click.IntRange(1, 1000), default=100, show_default=True)
def main(program, epochs):
    on_each_database(partial(run, program=program, epochs=epochs), lambda figures: all(figures["same"].values()))


if __name__ == "__main__":
    main()
