"""Small snapshots in few words. Times are hours from NOW, and the budgets share 1,000 hours."""

from datetime import UTC, datetime, timedelta

NOW = datetime(2027, 3, 2, 9, tzinfo=UTC)
MINUTE = 1 / 60


def at(hours):
    return NOW + timedelta(seconds=round(hours * 3600))


def nodes(names, gpus=8, **more):
    return {"id": names, "gpus": gpus, **more}


def window(start, end, **more):
    return {"start": at(start), "end": at(end), **more}


def team(name, used=0, share=1, **more):
    return {"id": name, "share": share, "used_gpu_hours": used, **more}


def job(name, budget, gpus=8, instances=1, *, waited=0, **more):
    """A waiting job that asks for two hours of protection."""
    size = {} if "roles" in more else {"gpus_per_instance": gpus, "instances": instances}
    return {"id": name, "budget": budget, "min_runtime": "2h", "submitted_at": at(-waited), **size, **more}


def running(name, budget, on, gpus=8, *, since=-5, run=None, **more):
    """A job with an instance on each of these nodes, past its protection. It was submitted as it started."""
    names = on.split()
    where = {"started_at": at(since), "nodes": names, **(run or {})}
    return job(name, budget, gpus, len(names), **{"waited": -since, "run": where, **more})


def protected(name, budget, on, gpus=8, *, until=1, **more):
    """A running job whose two hours of protection end then."""
    return running(name, budget, on, gpus, since=until - 2, **more)


def spare(name, on, gpus=8, **more):
    return running(name, None, on, gpus, min_runtime=0, **more)


def role(name, gpus, instances=1, **more):
    return {"name": name, "gpus_per_instance": gpus, "instances": instances, **more}


def date(hours, on):
    return {"start_by": at(hours), "nodes": on.split()}


def booking(budget, on, start, end):
    return window(start, end, id=f"for-{budget}", budget=budget, nodes=on.split())


def cluster(machines, budgets, *jobs, limits=(), bookings=(), capacity=1000, **policy):
    """`machines` is a host range of 8-GPU nodes, or records. `budgets` maps equal teams to their use, or is records."""
    if isinstance(machines, str):
        machines = nodes(machines)
    return {
        "now": NOW,
        "nodes": machines if isinstance(machines, list) else [machines],
        "budgets": budgets if isinstance(budgets, list) else [team(name, used) for name, used in budgets.items()],
        "jobs": list(jobs),
        "limits": list(limits),
        "bookings": list(bookings),
        "capacity_gpu_hours": capacity,
        "policy": policy,
    }
