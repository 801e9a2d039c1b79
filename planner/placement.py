"""Where every job lies while a plan is being made: the one mutable state, with undo."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence

from gpuplan.models.objective import Tally
from gpuplan.models.problem import Account, Gang, Nodes, Pool, Problem, Promise, Tier, at_home
from gpuplan.planner.fragmentation import PoolCount, count_pool
from gpuplan.planner.loads import Loads


class Placement(Loads):
    """It begins with every job that may stay where it runs, and with the reservations that lie ahead."""

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self.problem = problem
        self.tally = Tally(problem)
        self.where: dict[Gang, Nodes] = {}
        self.on: list[dict[Gang, int]] = [{} for _ in problem.hosts]
        """The instances that each job has on each node."""
        self.arrivals: dict[Gang, None] = {}
        """The jobs that start or move."""
        self.victims: dict[Gang, None] = {}
        """The jobs that are reclaimed."""
        self.vacating = [0] * len(problem.hosts)
        """GPUs that count as free, but only once a job has exited."""
        self.free_gpus = sum(problem.hosts[node].gpus for node in problem.up)
        self.touched: list[int] = []
        """Every node that has changed, in order, for those who keep an index."""
        self.refenced: list[int] = []
        """The same for the nodes that have been reserved or released."""
        self.promises: dict[Gang, Promise] = {}
        """Kept when their jobs start early, so that undoing the start brings them back."""
        self.fences: dict[int, float] = {}
        """For each reserved node, the date past which nothing new may be protected on it."""
        self.placing: Gang | None = None
        """The job whose instances are being laid out."""
        self._partial = dict.fromkeys(problem.pools, 0)
        self._sizes = {pool: [0] * pool[1] for pool in problem.pools}
        self._pool: list[Pool | None] = [None] * len(problem.hosts)
        for pool, nodes in problem.pools.items():
            for node in nodes:
                self._pool[node] = pool
        self._starts: Counter[Account] = Counter()
        self._log: list[tuple[Gang, Nodes]] = []
        for gang in problem.gangs:
            if gang.running:
                for node in gang.home:
                    self.vacating[node] += gang.shape.gpus
                if not gang.must_leave:
                    self._set(gang, gang.home)
        for gang, promise in problem.promised.items():
            self.promise(gang, promise)
        self.touched.clear()

    @property
    def worth(self) -> int:
        return self.tally.total

    def put(self, gang: Gang, nodes: Sequence[int]) -> None:
        """Lay a job on exactly these nodes."""
        self._log.append((gang, self.where.get(gang, ())))
        self._set(gang, gang.home if at_home(gang, nodes) else tuple(nodes))

    def hold(self, gang: Gang, nodes: Sequence[int], sign: int = 1) -> None:
        """Take room for some instances of a job that is being placed, or give it back (-1). No undo covers this."""
        self._load(gang, nodes, sign)

    def lift(self, gang: Gang) -> None:
        self.put(gang, ())

    def mark(self) -> int:
        return len(self._log)

    def changed_since(self, mark: int) -> dict[Gang, Nodes]:
        """The jobs touched since a mark, each with where it lay then."""
        return dict(reversed(self._log[mark:]))

    def undo(self, mark: int) -> None:
        for gang, nodes in self.changed_since(mark).items():
            if nodes is not self.where.get(gang, ()):
                self._set(gang, nodes)
        del self._log[mark:]

    def promise(self, gang: Gang, promise: Promise) -> None:
        self.promises[gang] = promise
        self._fence(promise, True)

    def open_promises(self) -> dict[Gang, Promise]:
        return {gang: promise for gang, promise in self.promises.items() if gang not in self.where}

    def release_promises(self) -> bool:
        """Drop the reservations of jobs that start, and free their nodes. This cannot be undone."""
        kept = [gang for gang in self.promises if gang in self.where]
        self.forget_promises(kept)
        return bool(kept)

    def forget_promises(self, gangs: Sequence[Gang]) -> None:
        for gang in gangs:
            self._fence(self.promises.pop(gang), False)

    def bound_to_start(self, gang: Gang) -> bool:
        """Whether the job has a reservation that nothing but its start now keeps."""
        return gang in self.problem.due or (gang in self.problem.promised and gang not in self.promises)

    def yields(self, gang: Gang) -> bool:
        """Whether a job that holds GPUs may be taken out of the plan: it is unprotected, now and once started."""
        if gang.running:
            return gang.reclaimable or (gang.must_leave and self.problem.policy.reclaim)
        return gang.tier is not Tier.FUNDED

    def shiftable(self, gang: Gang) -> bool:
        return gang.movable or not gang.running

    def fenced(self, gang: Gang, node: int) -> bool:
        if self.fences.get(node, gang.until) >= gang.until:
            return False
        return gang not in self.promises or node not in self.promises[gang].nodes

    def accepts(self, gang: Gang, nodes: Sequence[int]) -> bool:
        """Whether a job that holds nothing could be put on exactly these nodes."""
        return self.holds(gang, nodes) and not any(self.fenced(gang, node) for node in nodes)

    def receives(self, node: int) -> bool:
        return any(gang in self.arrivals and count > gang.home.count(node) for gang, count in self.on[node].items())

    def growing(self) -> set[Account]:
        """The capped budgets that start a job."""
        return {account for account, starts in self._starts.items() if starts}

    def count(self, pool: Pool) -> PoolCount:
        return count_pool(self._partial[pool], self._sizes[pool], len(self.problem.pools[pool]))

    def excess(self, allowed: Mapping[Pool, int]) -> int:
        """The avoidable partial nodes beyond what each pool is allowed."""
        return sum(
            max(0, self.count(pool).avoidable - most) for pool, most in allowed.items() if self._partial[pool] > most
        )

    def _fence(self, promise: Promise, raised: bool) -> None:
        for node in set(promise.nodes):
            if raised:
                self.fences[node] = promise.start_by
            else:
                del self.fences[node]
        self.refenced += promise.nodes

    def _set(self, gang: Gang, nodes: Nodes) -> None:
        if old := self.where.pop(gang, ()):
            self._enter(gang, old, -1)
            self.arrivals.pop(gang, None)
        if nodes:
            self.where[gang] = nodes
            self._enter(gang, nodes, 1)
            if nodes is not gang.home:
                self.arrivals[gang] = None
            self.victims.pop(gang, None)
        elif gang.running and not gang.must_leave:
            self.victims[gang] = None

    def _enter(self, gang: Gang, nodes: Nodes, sign: int) -> None:
        home = nodes is gang.home
        self.tally.count(gang, sign, not home)
        self._load(gang, nodes, sign)
        for account, _ in () if gang.running else gang.caps:
            self._starts[account] += sign
        if home:
            for node in nodes:
                self.vacating[node] -= sign * gang.shape.gpus

    def _load(self, gang: Gang, nodes: Sequence[int], sign: int) -> None:
        gpus, left = gang.shape.gpus, self.gpus
        step = sign * gpus
        for node in nodes:
            on = self.on[node]
            if count := on.get(gang, 0) + sign:
                on[gang] = count
            else:
                del on[gang]
            before = left[node]
            after = left[node] = before - step
            if pool := self._pool[node]:
                size = pool[1]
                self.free_gpus += (after if after > 0 else 0) - (before if before > 0 else 0)
                if gpus < size:
                    self._sizes[pool][gpus] += sign
                if change := (0 < after < size) - (0 < before < size):
                    self._partial[pool] += change
        self.charge_beside_gpus(gang, nodes, sign)
        self.touched += nodes
