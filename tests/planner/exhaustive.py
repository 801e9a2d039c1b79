"""The best worth over every real placement of a tiny problem that keeps the programme's rules. It counts nothing."""

from collections import Counter
from functools import cache
from itertools import product

from gpuplan.models.objective import score


def best_worth(problem, promises, required, allowed, early_starts=True):
    gangs = problem.gangs
    options = [_options(problem, gang, promises, required, early_starts) for gang in gangs]
    best = None

    def search(depth, placed, load, receiving):
        nonlocal best
        if depth == len(gangs):
            worth = score(problem, placed)
            if (best is None or worth > best) and _within_caps(placed) and _within_sif(problem, placed, allowed):
                best = worth
            return
        gang = gangs[depth]
        for nodes in options[depth]:
            if nodes is None:
                search(depth + 1, placed, load, receiving)
                continue
            more = dict(load)
            for node in nodes:
                gpus, cpus, memory = more.get(node, (0, 0, 0))
                more[node] = gpus + gang.shape.gpus, cpus + gang.shape.cpus, memory + gang.shape.memory
            taking = receiving if nodes is gang.home else receiving | set(nodes)
            if all(_within(problem.hosts[node], more[node]) for node in taking):
                search(depth + 1, placed | {gang: nodes}, more, taking)

    search(0, {}, {}, frozenset())
    return best


def _within(host, load):
    return load[0] <= host.gpus and load[1] <= host.cpus and load[2] <= host.memory


def _options(problem, gang, promises, required, early_starts):
    """None stands for holding nothing."""
    if gang.running:
        options = [] if gang.must_leave else [gang.home]
        options += [None] if gang.must_leave or gang.reclaimable else []
        return options + (_placements(problem, gang, promises) if gang.movable else [])
    may_start = gang.ready and (early_starts or gang not in promises)
    return ([] if gang in required else [None]) + (_placements(problem, gang, promises) if may_start else [])


def _placements(problem, gang, promises):
    hosts, size = problem.hosts, gang.shape.segment
    fenced = {n for other, (date, nodes) in promises.items() if other is not gang and date < gang.until for n in nodes}
    usable = [node for node in problem.up if hosts[node].make in gang.shape.makes and node not in fenced]
    found = {}
    for nodes in product(usable, repeat=gang.instances) if gang.instances % size == 0 else ():
        domains = [hosts[node].domain or node for node in nodes]
        if (
            len({hosts[node].gpu_type for node in nodes}) == 1
            and all(domain == domains[index - index % size] for index, domain in enumerate(domains))
            and not (gang.shape.distinct and len(set(nodes)) < len(nodes))
        ):
            found[tuple(sorted(nodes))] = nodes
    found.pop(tuple(sorted(gang.home)), None)
    return list(found.values())


def _within_caps(placed):
    held = Counter()
    for gang in placed:
        held.update({account: gang.gpus for account, _ in gang.caps})
    return all(held[account] <= cap for gang in placed if not gang.running for account, cap in gang.caps)


def _within_sif(problem, placed, allowed):
    for (gpu_type, size), most in allowed.items():
        members = set(problem.pools[gpu_type, size])
        instances = [(node, gang.shape.gpus) for gang, nodes in placed.items() for node in nodes if node in members]
        used = Counter()
        for node, gpus in instances:
            used[node] += gpus
        partial = sum(gpus < size for gpus in used.values())
        if partial - fewest_partial(size, tuple(sorted(gpus for _, gpus in instances if gpus < size))) > most:
            return False
    return True


@cache
def fewest_partial(size, instances, loads=()):
    """Try every node for every instance."""
    if not instances:
        return sum(load < size for load in loads)
    *rest, gpus = instances
    choices = {
        tuple(sorted((*loads[:i], load + gpus, *loads[i + 1 :])))
        for i, load in enumerate((*loads, 0))
        if load + gpus <= size
    }
    return min(fewest_partial(size, tuple(rest), choice) for choice in choices)
