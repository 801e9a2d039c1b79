"""Every real placement of a tiny problem that keeps the programme's rules. It counts nothing, and groups nothing."""

from collections import Counter
from functools import cache
from itertools import combinations_with_replacement, product
from operator import add, le

from gpuplan.models.objective import score


def best_worth(problem, conditions, stoppable):
    """Of the placements that keep the conditions, and stop only the `stoppable` jobs and those that must leave."""
    best = float("-inf")
    for worth, packings in outcomes(problem, conditions, stoppable):
        if worth > best and next(packings, None) is not None:
            best = worth
    return best


def outcomes(problem, conditions, stoppable):
    """Each choice of who stays, moves and starts, as its worth and the placements that carry it out, if any do."""
    on_bookings = {job: funded for job, funded in problem.booked.items() if funded in conditions.fixed}
    jobs = [on_bookings.get(job, job) for job in problem.jobs]
    for decisions in product(*(_decisions(problem, conditions, stoppable, job) for job in jobs)):
        options = {job: lists for job, lists in zip(jobs, decisions, strict=True) if lists}
        if _within_caps(options) and _in_order(options, conditions) and _above_floors(options, conditions):
            worth = score(problem, {job: lists[0] for job, lists in options.items()})
            packings = _packings(problem, list(options.items()), {}, {}, frozenset())
            yield worth, (placed for placed in packings if _within_sif(problem, placed, conditions.allowed))


def _decisions(problem, conditions, stoppable, job):
    """Staying, moving, starting and holding nothing, as far as they are open to a job: each as its lists of nodes."""
    if job in conditions.fixed:
        return [[conditions.fixed[job]] if conditions.fixed[job] else []]
    may_arrive = job.movable if job.running else job in problem.startable
    elsewhere = _node_lists(problem, job, conditions.open_to(job)) if may_arrive else []
    decisions = [elsewhere] if elsewhere else []
    if job.running and not job.must_leave:
        decisions.append([job.home])
    may_hold_nothing = job.must_leave or job in stoppable if job.running else job not in conditions.required
    return decisions + [[]] * may_hold_nothing


def _packings(problem, options, placed, loads, receiving):
    """Each choice of a list of nodes for every job that overbooks no node which receives an instance."""
    if not options:
        yield placed
        return
    (job, lists), *rest = options
    needs = [role.need for role in job.shape.roles for _ in range(role.instances)]
    for nodes in lists:
        more = dict(loads)
        for node, need in zip(nodes, needs, strict=True):
            more[node] = tuple(map(add, more[node], need)) if node in more else need
        taking = receiving if nodes == job.home else receiving | set(nodes)
        if all(all(map(le, more[node], problem.topology.nodes[node].has)) for node in taking):
            yield from _packings(problem, rest, placed | {job: nodes}, more, taking)


def _node_lists(problem, job, open_nodes):
    shape, found = job.shape, []
    for parts in product(*(_role_lists(problem, role, open_nodes) for role in shape.roles)):
        nodes = sum(parts, ())
        if _agree(problem, nodes, shape.within) and not job.is_at_home(nodes):
            found.append(nodes)
    return found


def _role_lists(problem, role, open_nodes):
    nodes = problem.topology.nodes
    usable = [number for number in range(len(nodes)) if open_nodes.flags[number] and role.nodes.flags[number]]
    for chosen in combinations_with_replacement(usable, role.instances):
        in_domains = Counter(nodes[number].domain or number for number in chosen)
        if (
            all(count % role.segment == 0 for count in in_domains.values())
            and not (role.distinct_domains and max(in_domains.values()) > role.segment)
            and not (role.distinct_nodes and len(set(chosen)) < len(chosen))
            and not (role.gpus and len({nodes[number].gpu_type for number in chosen}) > 1)
            and _agree(problem, chosen, role.within)
        ):
            yield tuple(sorted(chosen, key=lambda number: nodes[number].domain or str(number)))


def _agree(problem, numbers, level):
    """Whether the nodes have one value at a level."""
    if level is None:
        return True
    nodes = [problem.topology.nodes[number] for number in numbers]
    values = {(node.domain or node) if level == "domain" else node.labels.get(level) for node in nodes}
    return len(values) == 1 and None not in values


def _within_caps(holding):
    held = Counter()
    for job in holding:
        held.update(dict(job.caps))
    return all(held[cap] <= cap.most for job in holding if not job.running for cap, _ in job.caps)


def _above_floors(holding, conditions):
    return all(
        sum(job.gpus for job in holding if job.budget is leaf and job.tier) >= least
        for leaf, least in conditions.floors.items()
    )


def _in_order(holding, conditions):
    """Whether each job that goes `before` another starts if that holds room, and each `first` if a lower one starts."""
    if any(lower in holding and higher not in holding for higher, lower in conditions.before):
        return False
    starts = [job for job in holding if not job.running and job not in conditions.fixed]
    return not any(
        (job.budget, job.tier, job.user) == (leader.budget, leader.tier, leader.user) and job.priority < leader.priority
        for leader in conditions.first
        if leader not in holding
        for job in starts
    )


def _within_sif(problem, placed, allowed):
    for pool, most in allowed.items():
        members = set(problem.topology.pools[pool])
        instances = [
            (node, role.gpus)
            for job, nodes in placed.items()
            for role, part in job.shape.by_role(nodes)
            for node in part
            if node in members and role.gpus
        ]
        used = Counter()
        for node, gpus in instances:
            used[node] += gpus
        partial = sum(gpus < pool.size for gpus in used.values())
        small = tuple(sorted(gpus for _, gpus in instances if gpus < pool.size))
        if partial - fewest_partial(pool.size, small) > most:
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
