"""Why each job waits or is preempted, in an operator's words and with the numbers."""

from __future__ import annotations

from collections.abc import Hashable
from functools import cached_property
from operator import itemgetter

from gpuplan.models.problem import Account, Gang, Host, Promise, Shape, Tier
from gpuplan.models.schema.hosts import compress_hosts
from gpuplan.models.shapes import PlainShapes
from gpuplan.planner.loads import Loads, in_whole_segments
from gpuplan.planner.placement import Placement
from gpuplan.planner.words import clock, counted, listed

_LONGEST_HOST_LIST = 60
_ROOMS = {
    "free": "the free room",
    "unprotected": "the free or reclaimable room",
    "up": "the rest, even empty,",
    "all": "the cluster, with every node up and empty,",
}


class Explainer:
    def __init__(self, state: Placement) -> None:
        self._state, self._problem = state, state.problem
        self._plain = PlainShapes(state.problem)
        self._said: dict[Hashable, tuple[str, str]] = {}
        self._nodes: dict[str, list[int]] = {}
        self._domains: dict[Hashable, dict[tuple[str, str | int], int]] = {}
        self._rooms: dict[Hashable, tuple[int, int, str | None]] = {}

    def wait(self, gang: Gang) -> tuple[str, str]:
        """The reason and the message."""
        if promise := self._state.promises.get(gang):
            reason, text = self._promised(gang, promise)
        elif not gang.ready and gang.possible and gang.job.not_before:
            when = clock(gang.job.not_before.timestamp(), self._problem.now)
            reason, text = "not_before", f"may not start before {when}, its not_before."
        else:
            job = gang.job
            # Jobs that ask in different words may still have one shape, and each is answered in its own.
            asked = (
                *job.gpu_types,
                job.cpus_per_instance,
                job.memory_gib_per_instance,
                gang.possible or str(job.node_selector),
            )
            key = gang.account, gang.shape, gang.instances, gang.tier, gang.until, asked
            if key not in self._said:
                self._said[key] = self._obstacle(gang) if gang.possible else ("impossible", self._impossible(gang))
            reason, text = self._said[key]
        return reason, f"{gang.id} {text}"

    def _promised(self, gang: Gang, promise: Promise) -> tuple[str, str]:
        hosts = [self._problem.hosts[node] for node in dict.fromkeys(promise.nodes)]
        date = clock(promise.start_by, self._problem.now)
        text = (
            f"waits for {_need(gang)}; {self._supply(gang, 'unprotected')}. "
            f"It is promised {_where(hosts)} at {date}, when the last protection in its way ends."
        )
        return "promised" if gang.possible else "impossible", text

    def _impossible(self, gang: Gang) -> str:
        shape = gang.shape
        if gang.instances % shape.segment:
            return f"can never run: its {gang.instances} instances do not divide into segments of {shape.segment}."
        for account, cap in gang.caps:
            if gang.gpus > cap:
                return f"can never run: it needs {counted(gang.gpus, 'GPU')}, and {account.id} has a max_gpus of {cap}."
        suited = [host for host in self._problem.hosts if host.make in shape.makes and host.gpus]
        if not suited:
            asked = [*gang.job.gpu_types, *(f"{key}={'|'.join(of)}" for key, of in gang.job.node_selector.items())]
            return f"can never run: no node with GPUs matches {listed(asked) or 'it'}."
        if shape.gpus > (largest := max(host.gpus for host in suited)):
            needs = counted(shape.gpus, "GPU")
            return f"can never run: an instance needs {needs}, and the largest node for it has {largest}."
        if not any(shape.room(host.gpus, host.cpus, host.memory) for host in suited):
            return f"can never run: an instance needs {_beside_gpus(gang)}, and no node for it has so much."
        return f"can never run: it needs {_need(gang)}, and {self._supply(gang, 'all')}."

    def _obstacle(self, gang: Gang) -> tuple[str, str]:
        state, waits = self._state, f"waits for {_need(gang)}"
        if account := state.cap_in_the_way(gang):
            held = counted(state.capped[account], "GPU")
            return "max_gpus", f"{waits}; {account.id} holds {held}, and its max_gpus is {account.max_gpus}."
        if self._fits(gang, "free"):
            if not self._fits(gang, "free", fenced=True):
                return "reserved", f"{waits}; {self._fence(gang)}"
            bound = self._problem.policy.max_avoidable_partial_nodes
            return "sif", f"{waits}; it fits, but would leave more than {bound} nodes needlessly part used."
        if len(self._problem.up) < len(state.hosts) and not self._fits(gang, "up"):
            down = counted(len(state.hosts) - len(self._problem.up), "node")
            return "nodes_unavailable", f"{waits}; with {down} not up, {self._supply(gang, 'up')}."
        free = f"{waits}; {self._supply(gang, 'free')}"
        if gang.tier is Tier.SPARE or gang.account is None:
            return "spare", f"{free}. It has no {'min_runtime' if gang.account else 'budget'}, so it preempts nothing."
        standing = self._standing(gang.account)
        if gang.tier is Tier.OVER_BUDGET:
            return "over_budget", f"{free}, and funded work goes first. {standing}"
        if not self._problem.policy.reclaim:
            return "no_room", f"{free}, and the policy preempts nothing to make room."
        if not self._fits(gang, "unprotected"):
            return "protected", f"{waits}; {self._supply(gang, 'unprotected')}. {standing}"
        if not self._fits(gang, "unprotected", fenced=True):
            return "reserved", f"{waits}; {self._fence(gang)}"
        return "fair_share", f"{free}, and the work that it could displace is worth as much or more. {standing}"

    def _fence(self, gang: Gang) -> str:
        holders = [other.id for other, promise in self._state.promises.items() if promise.start_by < gang.until]
        until = clock(gang.until, self._problem.now)
        return f"the room is reserved for {listed(holders)}, due before its protection would end at {until}."

    def _standing(self, account: Account) -> str:
        return (
            f"Budget {account.id} holds {counted(self._state.tally.held[account], 'GPU')} against a target of "
            f"{account.target_gpus:,}, and has used {account.used_gpu_hours:,.0f} of "
            f"{account.entitled_gpu_hours:,.0f} GPU hours."
        )

    @cached_property
    def _empty(self) -> Loads:
        return Loads(self._problem)

    @cached_property
    def _unprotected(self) -> Loads:
        now = self._problem.now
        return Loads(self._problem, (pair for pair in self._state.where.items() if pair[0].until > now))

    def _loads(self, among: str) -> Loads:
        return self._state if among == "free" else self._unprotected if among == "unprotected" else self._empty

    def _by_domain(self, shape: Shape, among: str) -> dict[tuple[str, str | int], int]:
        key = shape.gpus, shape.cpus, shape.memory, shape.distinct, shape.makes, among
        if key not in self._domains:
            self._domains[key] = self._loads(among).room_by_domain(shape, self._with_gpus(among))
        return self._domains[key]

    def _with_gpus(self, among: str) -> list[int]:
        if among not in self._nodes:
            left = self._loads(among).gpus
            nodes = range(len(left)) if among == "all" else self._problem.up
            self._nodes[among] = [node for node in nodes if left[node] > 0]
        return self._nodes[among]

    def _room(self, shape: Shape, among: str, until: float | None = None) -> tuple[int, int, str | None]:
        """The largest gang that fits, and the most instances in one domain, with its name.

        With `until`, nodes that are reserved for an earlier date are left out.
        """
        shape = shape if among == "all" else self._plain[shape]
        key = shape, among, until
        if key not in self._rooms:
            rooms = self._by_domain(shape, among)
            if until is not None:
                fenced = (node for node, date in self._state.fences.items() if date < until)
                lost = self._loads(among).room_by_domain(shape, fenced)
                rooms = rooms | {domain: rooms[domain] - count for domain, count in lost.items()}
            (_, domain), most = max(rooms.items(), key=itemgetter(1), default=(("", 0), 0))
            self._rooms[key] = in_whole_segments(shape, rooms), most, domain if isinstance(domain, str) else None
        return self._rooms[key]

    def _fits(self, gang: Gang, among: str, fenced: bool = False) -> bool:
        until = gang.until if fenced and self._state.fences else None
        return self._room(gang.shape, among, until)[0] >= gang.instances

    def _supply(self, gang: Gang, among: str) -> str:
        largest, in_domain, domain = self._room(gang.shape, among)
        room = _ROOMS[among]
        if gang.instances == 1 and not largest:
            return f"{room} has no place for it"
        if domain and gang.shape.segment > in_domain:
            return f"{room} holds {in_domain:,} in the best domain, {domain}"
        return f"{room} holds {largest:,} of them" if largest else f"{room} holds none"

    def preemption(self, gang: Gang) -> str:
        hosts = [self._problem.hosts[node] for node in dict.fromkeys(gang.home)]
        fate = "It goes back into the queue." if gang.job.resumable else "It is not resumable, so it ends."
        if gang.broken:
            down = [host.id for host in hosts if host.state == "down"]
            lost = (
                f"{listed(down)} went down" if down else f"only {len(gang.home)} of its {gang.instances} instances run"
            )
            return f"{gang.id} is stopped, as {lost}, which frees its {counted(gang.gpus, 'GPU')}. {fate}"
        if gang.draining:
            draining = listed([host.id for host in hosts if host.state == "draining"])
            return f"{gang.id} is unprotected, and gives up {counted(gang.gpus, 'GPU')} to drain {draining}. {fate}"
        return f"{gang.id} gives up {counted(gang.gpus, 'GPU')} {self._reclaimed(gang, hosts)} {fate}"

    def _reclaimed(self, gang: Gang, hosts: list[Host]) -> str:
        state = self._state
        takers = list({other: None for node in gang.home for other in state.on[node] if other in state.arrivals})
        takers.sort(key=lambda other: (-other.tier, other.index))
        if takers:
            cause = f"on {_where(hosts)} for {listed([other.id for other in takers])}."
        else:
            capped = state.cap_in_the_way(gang)
            cause = (
                f"so that {capped.id} stays within its max_gpus of {capped.max_gpus}." if capped else "to make room."
            )
        if gang.tier is Tier.SPARE or gang.account is None:
            return f"{cause} It is spare work."
        own = [other.priority for other in takers if other.account is gang.account and other.priority > gang.priority]
        if own:
            return f"{cause} Priority {max(own)} goes before {gang.priority} in budget {gang.account.id}."
        status = "over budget" if gang.tier is Tier.OVER_BUDGET else "past its protection"
        return f"{cause} It is {status}. {self._standing(gang.account)}"


def _need(gang: Gang) -> str:
    shape, job = gang.shape, gang.job
    each = counted(shape.gpus, f"{'/'.join(job.gpu_types)} GPU".lstrip())
    if shape.cpus or shape.memory:
        each += f" with {_beside_gpus(gang)}"
    if gang.instances == 1:
        return f"{each} on one node"
    need = f"{gang.instances:,} instances of {each}" + (" on distinct nodes" if shape.distinct else "")
    if shape.segment == 1:
        return need
    return f"{need} in one domain" if shape.segment == gang.instances else f"{need}, {shape.segment} to a domain"


def _beside_gpus(gang: Gang) -> str:
    amounts = (gang.job.cpus_per_instance, "CPUs"), (gang.job.memory_gib_per_instance, "GiB")
    return listed([f"{amount:g} {unit}" for amount, unit in amounts if amount])


def _where(hosts: list[Host]) -> str:
    names = compress_hosts(sorted(host.id for host in hosts))
    if len(names) <= _LONGEST_HOST_LIST:
        return names
    domains = sorted({host.domain for host in hosts if host.domain})
    return counted(len(hosts), "node") + (f" in {listed(domains)}" if domains else "")
