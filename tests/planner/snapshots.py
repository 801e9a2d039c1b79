"""Seeded random snapshots, as plain dicts, in every state that a live cluster gets into."""

import random
from datetime import UTC, datetime, timedelta

NOW = datetime(2026, 10, 9, 12, tzinfo=UTC)


def at(minutes):
    return (NOW + timedelta(minutes=minutes)).isoformat()


def random_snapshot(seed, most_nodes=10, most_jobs=16, most_instances=6):
    rng = random.Random(seed)
    features = {name for name in FEATURES if rng.random() < 0.35}
    nodes = _nodes(rng, features, rng.randint(0 if seed % 50 == 0 else 1, most_nodes))
    budgets = _budgets(rng, features, sum(node["gpus"] for node in nodes))
    leaves = sorted({budget["id"] for budget in budgets} - {budget.get("parent") for budget in budgets})
    free = {node["id"]: node["gpus"] for node in nodes}
    count = rng.randint(0 if seed % 40 == 0 else most_jobs // 3, most_jobs)
    jobs = [_job(rng, features, f"j{number}", leaves, nodes, most_instances) for number in range(count)]
    busy = rng.choice([0, 0.4, 0.6, 0.8])
    for job in jobs:
        if rng.random() < busy:
            _run(rng, features, job, nodes, free)
        if "run" not in job and "reservations" in features and nodes and rng.random() < 0.4:
            chosen = [rng.choice(nodes)["id"] for _ in range(job["instances"])]
            job["reservation"] = {"start_by": at(rng.choice([-5, 0, 20, 90, 300])), "nodes": sorted(chosen)}
    policy = {
        "max_avoidable_partial_nodes": rng.choice([2, 2, 2, 1, 0, 0, None]),
        "migrate_protected": rng.random() < 0.25,
        "reclaim": rng.random() < 0.85,
        "debug_gpus": rng.choice([8, 8, 3, 0]),
    }
    return {"now": at(0), "nodes": nodes, "budgets": budgets, "jobs": jobs, "policy": policy}


FEATURES = (
    *("sizes", "types", "racks", "states", "cpus", "labels", "caps", "odd"),
    *("distinct", "priorities", "reservations", "damage", "migratable"),
)


def _nodes(rng, features, count):
    size, nodes = rng.choice([4, 8]), []
    for number in range(count):
        node = {"id": f"n{number}", "gpus": rng.choice([0, 2, 3, 4, 6, 8, 8, 16]) if "sizes" in features else size}
        if "types" in features:
            node["gpu_type"] = rng.choice(["H100", "h100", "B200"])
        if "racks" in features and rng.random() < 0.9:
            node["domain"] = f"rack{rng.randrange(1 + count // 4)}"
        if "states" in features:
            node["state"] = rng.choice(["up"] * 5 + ["cordoned", "draining", "down"])
        if "cpus" in features:
            node |= {"cpus": rng.choice([16, 32]), "memory_gib": rng.choice([64, 100.5])}
        if "labels" in features:
            node["labels"] = {"zone": rng.choice("ab")}
        nodes.append(node)
    return nodes


def _budgets(rng, features, gpus):
    budgets = []
    for number in range(rng.choice([0, 1, 2, 2, 3, 4, 6])):
        used = rng.choice([0, 0.05, 0.2, 0.5, 1]) * gpus * 168
        budget = {"id": f"b{number}", "share": rng.choice([0, 1, 1, 2, 5]), "used_gpu_hours": used}
        if budgets and rng.random() < 0.4:
            budget["parent"] = rng.choice(budgets)["id"]
        if "caps" in features and rng.random() < 0.6:
            budget["max_gpus"] = rng.randint(0, gpus)
        budgets.append(budget)
    return budgets


def _job(rng, features, name, leaves, nodes, most_instances):
    sizes = [1, 1, 2, 4, 4, 8] + ([3, 3, 5, 6, 7] if "odd" in features else [])
    job = {
        "id": name,
        "gpus_per_instance": min(rng.choice(sizes), max([1, *(node["gpus"] for node in nodes)])),
        "instances": min(most_instances, rng.choice([1, 1, 1, 1, 2, 2, 3, 4, 6])),
        "min_runtime": rng.choice([0, 600, 3600, 3600, 4 * 3600, 10 * 3600]),
        "submitted_at": at(-rng.randrange(600)),
        "resumable": rng.random() < 0.85,
        "migratable": "migratable" in features and rng.random() < 0.7,
    }
    options = {
        "budget": (bool(leaves), 0.9, [*leaves * 9, "nobody"]),
        "segment": (True, 0.5 if "racks" in features else 0.1, [1, 2, 2, 3, 4, "auto"]),
        "gpu_types": ("types" in features, 0.5, [["H100"], ["b200"], ["H100", "B200"]]),
        "node_selector": ("labels" in features, 0.4, [{"zone": "a"}, {"zone": ["a", "b"]}, {"zone": "b"}]),
        "cpus_per_instance": ("cpus" in features, 0.7, [1, 4, 7.5, 16]),
        "memory_gib_per_instance": ("cpus" in features, 0.4, [8, 33.5, 60]),
        "distinct_nodes": ("distinct" in features, 0.5, [True]),
        "priority": ("priorities" in features, 0.7, [-1, 1, 2, 10**9]),
        "not_before": (True, 0.07, [at(-5), at(30)]),
        "restarts": (True, 0.1, [1]),
    }
    for key, (enabled, chance, values) in options.items():
        if enabled and rng.random() < chance:
            job[key] = rng.choice(values)
    return job


def _run(rng, features, job, nodes, free):
    damaged = "damage" in features and rng.random() < 0.25
    left, chosen = dict(free), []
    for _ in range(job["instances"]):
        fitting = [name for name in left if damaged or left[name] >= job["gpus_per_instance"]]
        if not fitting:
            return
        chosen.append(rng.choice([*fitting, "ghost"] if damaged else fitting))
        left[chosen[-1]] = left.get(chosen[-1], 0) - job["gpus_per_instance"]
    if damaged and len(chosen) > 1 and rng.random() < 0.3:
        chosen.pop()
    free.update({name: gpus for name, gpus in left.items() if name in free})
    job["run"] = {"started_at": at(-rng.choice([5, 50, 200, 1000, 1000])), "nodes": sorted(chosen)}
    if rng.random() < 0.2:
        job["run"]["protected_until"] = at(rng.choice([-1, 0, 45, 100_000]))
    if rng.random() < 0.08:
        job["run"]["stopping"] = True
