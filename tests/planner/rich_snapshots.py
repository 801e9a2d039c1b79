"""The seeded random snapshots, with the fields for fairness, time and shapes strewn over them."""

import random

from tests.planner.snapshots import at, random_snapshot


def rich_snapshot(seed, most_nodes=10, most_jobs=16, most_instances=6):
    snapshot, rng = random_snapshot(seed, most_nodes, most_jobs, most_instances), random.Random(f"rich {seed}")
    for add in FEATURES:
        if rng.random() < 0.3:
            add(rng, snapshot)
    return snapshot


def elastic_snapshot(seed, most_nodes=10, most_jobs=14, most_instances=6):
    """Most gangs have a minimum or wait for replacements, many runs are short, and a node may have just failed."""
    snapshot, rng = rich_snapshot(seed, most_nodes, most_jobs, most_instances), random.Random(f"elastic {seed}")
    for job in some(rng, snapshot["jobs"], 0.7):
        job |= {"replace_lost": rng.random() < 0.5, "restart_cost": rng.choice([0, 0, "5m", "1h"])}
        parts, run = job.get("roles", [job]), job.get("run")
        held = [part.get("instances", 1) for part in parts]
        for part, size in zip(parts, held, strict=True):
            step = part["segment"] if isinstance(part.get("segment"), int) else 1
            if rng.random() < 0.7 and not size % step:
                part["instances"] = min(max(size, most_instances // step * step), size + step * rng.randrange(3))
                part["min_instances"] = step * rng.randint(1, size // step)
        if run and rng.random() < 0.2:
            run["resizes"] = rng.choice([1, 30])
        if run and "roles" in job and len(run["nodes"]) == sum(held):
            run["role_sizes"] = {part["name"]: size for part, size in zip(parts, held, strict=True)}
    for node in some(rng, snapshot["nodes"], rng.choice([0, 0.2])):
        node["state"] = "down"
    return snapshot


def one_domain_snapshot(seed):
    """The elastic jobs that wait must each lie in one domain."""
    snapshot = elastic_snapshot(seed)
    for job in snapshot["jobs"]:
        if "min_instances" in job and not ("run" in job or "reservation" in job):
            job["within"] = "domain"
    return snapshot


def tiny_elastic_snapshot(seed):
    return elastic_snapshot(seed, most_nodes=4, most_jobs=4, most_instances=3)


TINY_SEEDS = range(622)


def tiny_snapshot(seed):
    """Small enough to try every placement. Left to chance, few would have a rule in the way, so most are made to."""
    if seed == TINY_SEEDS[-1]:
        return share_against_worth()
    if seed >= 500:
        return rivals(seed) if seed % 2 else spines(seed)
    return crowded(seed) if seed % 2 else rich_snapshot(seed, most_nodes=4, most_jobs=6, most_instances=3)


def share_against_worth():
    """All GPUs are worth the same, so b's 4 and 4 would beat the 3 and 4 that leave each team its share."""
    sizes = {"a1": 3, "a2": 3, "b1": 4, "b2": 4}
    return {
        "now": at(0),
        "nodes": [{"id": "n0", "gpus": 8}],
        "budgets": [{"id": name, "share": 1} for name in "ab"],
        "jobs": [
            {"id": name, "budget": name[0], "gpus_per_instance": gpus, "min_runtime": "1h"}
            for name, gpus in sizes.items()
        ],
        "policy": {"weights": {"first_half": 200, "second_half": 200}},
    }


def rivals(seed):
    """Two solvent teams on three nodes, so that shares decide."""
    rng = random.Random(f"rivals {seed}")
    budgets = [{"id": name, "share": rng.choice([1, 2]), "used_gpu_hours": rng.choice([0, 500])} for name in "ab"]
    jobs = [
        {
            "id": f"j{number}",
            "budget": rng.choice("ab"),
            "gpus_per_instance": rng.choice([1, 2, 3, 4, 4]),
            "min_runtime": "1h",
        }
        for number in range(7)
    ]
    for number, job in enumerate(some(rng, jobs[:3], 0.6)):
        job["run"] = {"started_at": at(-200), "nodes": [f"n{number}"]}
    for job in some(rng, jobs[5:], 0.6):
        job["instances"] = 2
    return {"now": at(0), "nodes": [{"id": "n[0-2]", "gpus": 4}], "budgets": budgets, "jobs": jobs, "policy": {}}


def spines(seed):
    """Gangs that ask for levels, roles and named resources, on four like nodes in two racks."""
    rng = random.Random(f"spines {seed}")
    nodes = [{"id": f"n{number}", "gpus": 4, "domain": rng.choice("rs")} for number in range(4)]
    jobs = [
        {"id": f"j{number}", "gpus_per_instance": rng.choice([2, 3, 4]), "instances": rng.choice([2, 2, 3])}
        for number in range(3)
    ]
    snapshot = {"now": at(0), "nodes": nodes, "budgets": [], "jobs": jobs, "policy": {}}
    for add in (levels, resources, roles):
        add(rng, snapshot)
    return snapshot


def crowded(seed):
    """Jobs with priorities vie for two nodes."""
    snapshot, rng = rich_snapshot(seed, most_nodes=2, most_jobs=8, most_instances=2), random.Random(f"tiny {seed}")
    parents = {budget.get("parent") for budget in snapshot["budgets"]}
    leaves = [budget["id"] for budget in snapshot["budgets"] if budget["id"] not in parents]
    for job in some(rng, snapshot["jobs"], 0.8):
        job |= {"priority": rng.randrange(3), "budget": rng.choice(leaves[:2] or [None])}
    return snapshot


def some(rng, records, chance):
    return [record for record in records if rng.random() < chance]


def turns(rng, snapshot):
    snapshot["policy"]["patience"] = rng.choice(["1h", "3h", 0])
    for job in some(rng, snapshot["jobs"], 0.3):
        job["queued_at"] = at(-rng.choice([10, 2000, 20_000]))


def orders(rng, snapshot):
    for job in some(rng, snapshot["jobs"], 0.25):
        job |= rng.choice([{"expedite": True}, {"preempts": False}, {"preempts": False}])


def users(rng, snapshot):
    snapshot["policy"]["fair_between_users"] = True
    for job in some(rng, snapshot["jobs"], 0.9):
        job["user"] = rng.choice("uvw")
    for budget in snapshot["budgets"]:
        budget["used_by_user"] = {"u": budget["used_gpu_hours"] / 2}


def limits(rng, snapshot):
    snapshot["limits"] = [
        {"id": "gpus", "max_gpus": rng.choice([4, 8, 16])},
        {"id": "jobs", "max_jobs": rng.randrange(4)},
    ]
    for job in some(rng, snapshot["jobs"], 0.5):
        job["limits"] = rng.sample(["gpus", "jobs"], rng.randint(1, 2))


def the_line(rng, snapshot):
    hours = sum(node["gpus"] for node in snapshot["nodes"]) * 168
    count = rng.randint(2, 3)
    snapshot["budgets"] = [
        {"id": f"b{number}", "share": 1, "used_gpu_hours": hours / count * rng.choice([0, 0.95, 0.99, 1.01, 1.01, 1.2])}
        for number in range(count)
    ]
    for job in some(rng, snapshot["jobs"], 0.9):
        job["budget"] = f"b{rng.randrange(count)}"


def prices(rng, snapshot):
    snapshot["policy"]["prices"] = {"h100": 2, "B200": rng.choice([0, 3.5]), "nic": 0.25}


def time_limits(rng, snapshot):
    snapshot["policy"]["reclaim"] = rng.random() < 0.5
    for job in some(rng, snapshot["jobs"], 0.8):
        job["time_limit"] = rng.choice(["30m", "2h", "6h", "20h", "2d"])


def notice(rng, snapshot):
    for job in some(rng, snapshot["jobs"], 0.6):
        job |= {"notice": rng.choice(["5m", "25m", "2h"]), "restart_cost": rng.choice([0, "10m"])}
        if "run" in job:
            job["run"] |= rng.choice([{}, {"notified_at": at(-rng.choice([3, 20, 100]))}, {"checkpointed_at": at(-4)}])


def maintenance(rng, snapshot):
    for node in some(rng, snapshot["nodes"], 0.4):
        start = rng.choice([-30, 10, 10, 120, 3000])
        node["maintenance"] = [{"start": at(start), "end": at(start + 200), "by_limit": rng.random() < 0.3}]


def bookings(rng, snapshot):
    if snapshot["budgets"]:
        start, budget = rng.choice([-30, -30, 10, 120]), rng.choice(snapshot["budgets"])
        if nodes := [node["id"] for node in some(rng, snapshot["nodes"], 0.5)]:
            window = {"start": at(start), "end": at(start + 300)}
            snapshot["bookings"] = [{"id": "course", "budget": budget["id"], "nodes": nodes, **window}]
            budget["boosts"] = [{"share": 3, **window}]


def levels(rng, snapshot):
    for node in some(rng, snapshot["nodes"], 0.9):
        node["labels"] = node.get("labels", {}) | {"spine": rng.choice("xy")}
    for job in some(rng, snapshot["jobs"], 0.6):
        job |= rng.choice(
            [
                {"within": "spine"},
                {"within": "domain"},
                {"distinct_domains": True},
                {"prefer_within": ["domain", "spine"]},
            ]
        )


def resources(rng, snapshot):
    for node in some(rng, snapshot["nodes"], 0.7):
        node["resources"] = {"nic": rng.choice([1, 2, 4])}
    for job in some(rng, snapshot["jobs"], 0.4):
        job["resources_per_instance"] = {"nic": 1}
        if rng.random() < 0.4:
            job["gpus_per_instance"] = 0


def roles(rng, snapshot):
    """A job's first instance becomes a role of its own."""
    own = ("gpus_per_instance", "cpus_per_instance", "memory_gib_per_instance", "resources_per_instance")
    for job in some(rng, snapshot["jobs"], 0.7):
        if job["instances"] > 1:
            shared = {field: job.pop(field) for field in own if field in job}
            layout = {
                field: job.pop(field) for field in ("segment", "distinct_nodes", "distinct_domains") if field in job
            }
            leader = shared | {"name": "leader", "gpus_per_instance": rng.randint(0, shared["gpus_per_instance"])}
            workers = shared | layout | {"name": "worker", "instances": job.pop("instances") - 1}
            job["roles"] = [leader, workers | rng.choice([{}, {}, {"within": "domain"}])]


def checkpoints(rng, snapshot):
    snapshot["policy"]["checkpoint_every"] = rng.choice([None, None, "1h"])
    for job in some(rng, snapshot["jobs"], 0.7):
        job |= {"checkpoint_every": rng.choice(["10m", "47m", "1h", "3h", "2d"]), "restart_cost": rng.choice([0, "5m"])}


FEATURES = (
    the_line,
    turns,
    orders,
    users,
    limits,
    prices,
    time_limits,
    notice,
    maintenance,
    bookings,
    levels,
    resources,
    roles,
    checkpoints,
)
