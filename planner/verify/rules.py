"""The rules that the programme also holds. Each function bears its rule's name and yields what breaks it."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator

from gpuplan.models.problem import Gang, Tier, at_home
from gpuplan.planner.loads import Loads
from gpuplan.planner.verify.outcome import Outcome
from gpuplan.planner.words import clock


def gang(out: Outcome) -> Iterator[str]:
    """A job starts and moves whole."""
    for job in out.arrivals:
        if len(out.placed[job]) != job.instances:
            yield f"{job.id} is given {len(out.placed[job])} of its {job.instances} instances"
        elif at_home(job, out.placed[job]):
            yield f"{job.id} moves to where it is"


def capacity(out: Outcome) -> Iterator[str]:
    """A node that receives an instance ends within its means, and stays within them while jobs are leaving."""
    leaving = [job for job in out.problem.gangs if job.running and (job not in out.placed or job in out.moves)]
    names = {job.id for job in leaving}
    goes: defaultdict[int, Counter[Gang]] = defaultdict(Counter)
    comes: defaultdict[int, Counter[Gang]] = defaultdict(Counter)
    for job in leaving:
        for node in job.home:
            goes[node][job] += 1
    after = {job: set(action.after) for job, action in out.arrivals.items()}
    for job in out.arrivals:
        for node in out.placed[job]:
            if node in goes:
                comes[node][job] += 1
    for job in out.arrivals:
        if not after[job] <= names:
            yield f"{job.id} waits for a job that does not leave"
        for node in out.gained(job):
            if out.loads.overbooked(node):
                yield f"{job.id} overbooks {out.name(node)}"
            elif node in goes and _early(out.loads, node, job, goes[node], comes[node], after):
                yield f"{job.id} takes {out.name(node)} without waiting for the jobs that leave it"


def _early(
    loads: Loads, node: int, job: Gang, goes: Counter[Gang], comes: Counter[Gang], after: dict[Gang, set[str]]
) -> bool:
    """Whether the node is overbooked while those that the job does not wait for are still on it."""
    lingering = {other: count for other, count in goes.items() if other is not job and other.id not in after[job]}
    names = {other.id for other in lingering}
    change = list(lingering.items())
    change += [
        (other, -count)
        for other, count in comes.items()
        if other is not job and (other in lingering or not names.isdisjoint(after[other]))
    ]
    return (
        sum(other.shape.gpus * count for other, count in change) > loads.gpus[node]
        or sum(other.shape.cpus * count for other, count in change) > loads.cpus[node]
        or sum(other.shape.memory * count for other, count in change) > loads.memory[node]
    )


def eligibility(out: Outcome) -> Iterator[str]:
    """Instances go to `up` nodes of one allowed type that match the selector, within `not_before` and `max_gpus`."""
    for job in out.arrivals:
        hosts = [out.problem.hosts[node] for node in out.placed[job]]
        if barred := next((host for host in hosts if host.state != "up" or host.make not in job.shape.makes), None):
            why = "lacks its GPU type or labels" if barred.state == "up" else f"is {barred.state}"
            yield f"{job.id} is put on {barred.id}, which {why}"
        if len({host.gpu_type for host in hosts}) > 1:
            yield f"{job.id} is spread over more than one GPU type"
        if job.shape.distinct and len(set(hosts)) < len(hosts):
            yield f"{job.id} asks for distinct nodes, and has two instances on one"
    for job in out.starts:
        if not job.ready:
            yield f"{job.id} starts before its not_before"
        for account, cap in job.caps:
            if out.loads.capped[account] > cap:
                yield f"{job.id} takes {account.id} to {out.loads.capped[account]} GPUs, past its max_gpus of {cap}"


def segment(out: Outcome) -> Iterator[str]:
    """Each run of `segment` instances lies in one domain."""
    for job in out.arrivals:
        if not out.loads.segments_kept(job, out.placed[job]):
            yield f"{job.id} does not have each segment of {job.shape.segment} instances inside one domain"


def protection(out: Outcome) -> Iterator[str]:
    """Protected jobs stay, only movable jobs move, and a start gets the window that its class earns."""
    now = out.problem.now
    for job, victim in out.victims.items():
        if job.protected and not job.broken:
            yield f"{job.id} is preempted, though protected until {clock(job.until, now)}"
        if victim.requeue != job.job.resumable:
            yield f"{job.id} has requeue {victim.requeue}, but resumable {job.job.resumable}"
    for job in out.moves:
        if not job.movable:
            yield f"{job.id} moves, but is not migratable, not resumable, broken or protected"
    for job, start in out.starts.items():
        if abs(start.protected_until.timestamp() - job.until) > 1:
            yield f"{job.id} should be protected until {clock(job.until, now)}"


def drain(out: Outcome) -> Iterator[str]:
    """Broken gangs leave at once, and jobs on draining nodes once they are unprotected."""
    for job in out.running:
        if victim := out.victims.get(job):
            reason = "broken_gang" if job.broken else "drain" if job.draining else "reclaimed"
            if victim.reason != reason:
                yield f"{job.id} is preempted as {victim.reason}, which should be {reason}"
        elif job.broken:
            yield f"{job.id} has lost an instance, and must be preempted"
        elif job.draining and not job.protected and job not in out.moves:
            yield f"{job.id} is unprotected on a draining node, and must leave"


def reservation(out: Outcome) -> Iterator[str]:
    """Promises are kept, and new ones can be."""
    problem = out.problem
    for job, given in (problem.due | problem.promised).items():
        kept = out.promises.get(job)
        if job not in out.starts and (kept is None or job in problem.due or kept.start_by > given.start_by):
            yield f"the promise that {job.id} starts by {clock(given.start_by, problem.now)} is not kept"
    if sum(len(set(promise.nodes)) for promise in out.promises.values()) > len(out.fences):
        yield "two reservations share a node"
    for job in out.arrivals if out.fences else ():
        if late := [node for node in out.placed[job] if out.fences.get(node, job.until) < job.until]:
            yield f"{job.id} is protected on {out.name(late[0])} past the date for which it is reserved"
    if out.promises:
        yield from _unsound_promises(out)


def _unsound_promises(out: Outcome) -> Iterator[str]:
    problem, pinned = out.problem, Loads(out.problem)
    for job, nodes in out.placed.items():
        if job.until > problem.now:
            pinned.charge(job, [node for node in nodes if out.fences.get(node, job.until) < job.until])
    for job, (date, nodes) in out.promises.items():
        not_before = job.job.not_before.timestamp() if job.job.not_before else date
        if job.tier is not Tier.FUNDED or not problem.policy.reclaim or date <= problem.now or date < not_before:
            yield f"{job.id} may not be promised {clock(date, problem.now)}"
        if not pinned.holds(job, nodes):
            yield f"the nodes promised to {job.id} will not hold it by {clock(date, problem.now)}"


def sif(out: Outcome) -> Iterator[str]:
    """Each pool's avoidable partial nodes are within `allowed`, and the figures say what is so."""
    report, bound = out.plan.fragmentation, out.problem.policy.max_avoidable_partial_nodes
    reported = {(pool.gpu_type.lower(), pool.gpus_per_node): pool for pool in report.pools}
    for pool, count in out.pools.items():
        name, row = f"the pool of {pool[1]}-GPU {pool[0]} nodes".replace("  ", " "), reported.get(pool)
        if row is None or (row.partial_nodes, row.inherent_partial_nodes) != count[:2]:
            yield f"{name} has {count.partial} partial nodes, {count.inherent} inherent; the plan says otherwise"
        allowed = bound if row is None or row.allowed is None else row.allowed
        if allowed is not None and count.avoidable > allowed:
            yield f"{name} has {count.avoidable} avoidable partial nodes, and {allowed} are allowed"
    counts = out.pools.values()
    partial, inherent = sum(count.partial for count in counts), sum(count.inherent for count in counts)
    if (
        (report.partial_nodes, report.inherent_partial_nodes) != (partial, inherent)
        or abs(report.sif - (partial - inherent) / max(1, len(out.problem.up))) > 1e-6
        or report.bound_met != (bound is None or all(count.avoidable <= bound for count in counts))
    ):
        yield f"the totals do not follow from {partial} partial nodes, {inherent} of them inherent"
