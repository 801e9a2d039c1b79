"""From a snapshot to the problem that every engine solves."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from gpuplan.models.problem import Account, Gang, Host, Pool, Problem, Tier
from gpuplan.models.schema import Job, Policy, Run, Snapshot
from gpuplan.models.schema.durations import format_duration
from gpuplan.planner import fairshare
from gpuplan.planner.catalogue import Catalogue
from gpuplan.planner.loads import Loads
from gpuplan.planner.promises import examine_reservations
from gpuplan.planner.words import listed

DEBUG_SECONDS = 15 * 60
DEBUG_JOB_GPUS = 8


def prepare(snapshot: Snapshot) -> Problem:
    now, policy = snapshot.now.timestamp(), snapshot.policy
    catalogue = Catalogue(snapshot)
    hosts = catalogue.hosts
    capacity = snapshot.capacity_gpu_hours or sum(host.gpus for host in hosts) * policy.lookback / 3600
    accounts = fairshare.open_accounts(snapshot.budgets, capacity)
    leaves: dict[str | None, Account] = {account.id: account for account in accounts if not account.children}
    jobs = sorted(snapshot.jobs, key=lambda job: (job.submitted_at or snapshot.now, job.id))
    gangs = [_gang(index, job, leaves.get(job.budget), catalogue, policy, now) for index, job in enumerate(jobs)]
    up = [index for index, host in enumerate(hosts) if host.state == "up"]
    problem = Problem(now, policy, hosts, accounts, gangs, up, _pools(hosts, up), [])
    overbooked = _overbooked(problem)
    problem.warnings += _warnings(problem, catalogue, overbooked)
    _pin_gangs_on(problem, overbooked)
    examine_reservations(problem, catalogue.index)
    _mark_queues(problem)
    fairshare.set_targets(accounts, _demand(gangs), _shared_gpus(problem), policy.weights)
    return problem


def _gang(index: int, job: Job, account: Account | None, catalogue: Catalogue, policy: Policy, now: float) -> Gang:
    shape, gpus = catalogue.shape(job), job.instances * job.gpus_per_instance
    min_runtime = min(job.min_runtime, policy.max_min_runtime)
    tier = Tier.SPARE if account is None or not min_runtime else Tier.FUNDED if account.solvent else Tier.OVER_BUDGET
    gang = Gang(index, job, job.id, account, shape, job.instances, gpus, job.priority, min_runtime, tier, now)
    gang.possible = job.instances % shape.segment == 0 and job.instances <= catalogue.largest(shape)
    if account and account.caps and any(gpus > cap for _, cap in account.caps):
        gang.possible = False
    if job.run:
        _mark_running(gang, job.run, catalogue, policy, now)
    else:
        gang.ready = job.not_before is None or job.not_before.timestamp() <= now
        if tier is Tier.FUNDED:
            gang.until = round(now + min_runtime, 6)
    return gang


def _mark_running(gang: Gang, run: Run, catalogue: Catalogue, policy: Policy, now: float) -> None:
    if run.protected_until:
        gang.until = run.protected_until.timestamp()
    else:
        gang.until = round(run.started_at.timestamp() + (gang.min_runtime if gang.account else 0), 6)
    gang.running, gang.stopping, gang.protected = True, run.stopping, gang.until > now
    gang.home = tuple(map(catalogue.index.__getitem__, run.nodes))
    states = {catalogue.hosts[node].state for node in gang.home}
    gang.broken = "down" in states or len(gang.home) < gang.instances
    gang.draining = "draining" in states
    if not (gang.stopping or gang.broken):
        gang.reclaimable = policy.reclaim and not gang.protected and not gang.draining
        gang.movable = (
            gang.job.migratable
            and gang.job.resumable
            and (policy.migrate_protected or not gang.protected)
            and gang.instances % gang.shape.segment == 0
        )


def _pools(hosts: Sequence[Host], up: Sequence[int]) -> dict[Pool, list[int]]:
    pools: dict[Pool, list[int]] = {}
    for node in up:
        pools.setdefault((hosts[node].gpu_type, hosts[node].gpus), []).append(node)
    return dict(sorted(pools.items()))


def _mark_queues(problem: Problem) -> None:
    """Which budgets rank their jobs, and which pending jobs may use what is left of the allowance for debugging."""
    debugging: Counter[Account] = Counter()
    first_priority: dict[Account, int] = {}
    candidates = []
    for gang in problem.gangs:
        if gang.account is None:
            continue
        if first_priority.setdefault(gang.account, gang.priority) != gang.priority:
            gang.account.ranked = True
        if 0 < gang.min_runtime <= DEBUG_SECONDS and gang.gpus <= DEBUG_JOB_GPUS and not gang.job.restarts:
            if not gang.running:
                candidates.append((gang, gang.account))
            elif not gang.must_leave:
                debugging[gang.account] += gang.gpus
    for account in problem.accounts:
        account.debug_room = max(0, problem.policy.debug_gpus - debugging[account])
    for gang, account in candidates:
        gang.debug = gang.gpus <= account.debug_room


def _demand(gangs: Sequence[Gang]) -> Counter[Account]:
    demand: Counter[Account] = Counter()
    for gang in gangs:
        if gang.account and gang.tier and not gang.stopping and (gang.running or (gang.possible and gang.ready)):
            demand[gang.account] += gang.gpus
    return demand


def _shared_gpus(problem: Problem) -> int:
    """The GPUs that targets divide: those of `up` nodes and those at work on cordoned ones, less unmanaged work."""
    hosts, horizon = problem.hosts, problem.now + problem.policy.max_min_runtime
    gpus = sum(hosts[node].gpus for node in problem.up)
    cordons = any(host.state == "cordoned" for host in hosts)
    for gang in problem.gangs:
        if gang.running and not gang.must_leave:
            if gang.account is None and gang.until > horizon:
                gpus -= gang.shape.gpus * sum(hosts[node].state == "up" for node in gang.home)
            elif cordons and gang.tier:
                gpus += gang.shape.gpus * sum(hosts[node].state == "cordoned" for node in gang.home)
    return max(0, gpus)


def _overbooked(problem: Problem) -> list[int]:
    loads = Loads(problem, ((gang, gang.home) for gang in problem.gangs if gang.running and not gang.stopping))
    return [node for node, host in enumerate(problem.hosts) if loads.overbooked(node) and host.state != "down"]


def _pin_gangs_on(problem: Problem, overbooked: Sequence[int]) -> None:
    """A gang that moved could leave an instance on an overbooked node, which would neither stay nor arrive there."""
    nodes = {node for node in overbooked if problem.hosts[node].state == "up"}
    for gang in problem.gangs if nodes else ():
        if gang.instances > 1 and not nodes.isdisjoint(gang.home):
            gang.movable = False


def _warnings(problem: Problem, catalogue: Catalogue, overbooked: Sequence[int]) -> list[str]:
    gangs, warnings = problem.gangs, []
    strays: dict[str, list[str]] = {}
    for gang in gangs:
        if gang.account is None and gang.job.budget is not None:
            strays.setdefault(gang.job.budget, []).append(gang.id)
    for budget, names in sorted(strays.items()):
        warnings.append(
            f"Budget {budget} is not a leaf of the budget tree, so it counts as none for {listed(names)}. "
            "Name a budget that has no children."
        )
    if cut := [gang.id for gang in gangs if gang.job.min_runtime > gang.min_runtime]:
        limit = format_duration(problem.policy.max_min_runtime)
        warnings.append(f"min_runtime is cut to policy.max_min_runtime, {limit}, for {listed(cut)}.")
    if catalogue.unlisted:
        warnings.append(f"Jobs run on unlisted nodes, which are taken as cordoned: {listed(catalogue.unlisted)}.")
    listed_nodes = len(problem.hosts) - len(catalogue.unlisted)
    if over := [problem.hosts[node].id for node in overbooked if node < listed_nodes]:
        warnings.append(f"Nodes hold more than they have, and take nothing new until that ends: {listed(over)}.")
    return warnings
