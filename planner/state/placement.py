"""Where every job lies while a plan is being made, with undo."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence

from gpuplan.models.objective import Tally
from gpuplan.models.problem import Problem
from gpuplan.models.problem.budgets import Budget, Cap, Share
from gpuplan.models.problem.jobs import Job, Tier
from gpuplan.models.problem.precedence import Right
from gpuplan.models.problem.resources import GPUS, Vector, minus, plus
from gpuplan.models.problem.room import Room, keeps_its_shape
from gpuplan.models.problem.topology import Nodes
from gpuplan.planner.state.pools import Pools
from gpuplan.planner.state.reservations import Reservations


class Placement(Room):
    """It begins with every job that may stay where it runs, and with the reservations that lie ahead."""

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem.topology)
        self.problem = problem
        self.tally = Tally(problem)
        self.where: dict[Job, Nodes] = {}
        self.holds = bytearray(len(problem.jobs))
        """Whether the job of each index holds room, itself or as its twin on booked nodes."""
        self.on: list[dict[Job, Vector]] = [{} for _ in self.left]
        """What each job takes of each node."""
        self.of_leaf: defaultdict[Budget | None, dict[Job, None]] = defaultdict(dict)
        self.arrivals: dict[Job, None] = {}
        """The jobs that start or move."""
        self.victims: dict[Job, None] = {}
        """The jobs that are reclaimed."""
        self.rights: dict[Job, Right] = {}
        """The right by which a job starts. Undo does not cover it, so it is granted only to a start that is settled."""
        self.reservations = Reservations(problem)
        self.vacating = [0] * len(self.left)
        """GPUs that count as free, but only once a job has exited."""
        self.touched: list[int] = []
        """Every node that has changed, in order, for those who keep an index."""
        self._starts_under: Counter[Cap] = Counter()
        self._share_held: dict[Budget | None, dict[Share, int]] = {}
        self._log: list[tuple[Job, Nodes]] = []
        self._settle_running_jobs()
        self.tally.count_at_home(self.where)
        self.pools = Pools(problem.topology, self.left)
        for job in self.where:
            self.pools.note_instances(job.shape, job.home, 1)
        for job, reservation in problem.promised.items():
            self.reservations.make(job, reservation)

    def _settle_running_jobs(self) -> None:
        left, on = self.left, self.on
        for job in self.problem.running:
            loads = job.shape.loads(job.home)
            if job.must_leave:
                for node, load in loads.items():
                    self.vacating[node] += load[GPUS]
                continue
            self.where[job], self.holds[job.index], self.of_leaf[job.budget][job] = job.home, True, None
            for node, load in loads.items():
                on[node][job], left[node] = load, minus(left[node], load)
            for cap, amount in job.caps:
                self.capped[cap] += amount

    @property
    def worth(self) -> int:
        return self.tally.total

    def put(self, job: Job, nodes: Sequence[int]) -> None:
        """Lay a job on exactly these nodes."""
        self._log.append((job, self.where.get(job, ())))
        self._set(job, job.home if job.running and job.is_at_home(nodes) else tuple(nodes))

    def lift(self, job: Job) -> None:
        self._log.append((job, self.where[job]))
        self._set(job, ())

    def hold(self, node: int, load: Vector, sign: int = 1) -> None:
        """Take room for instances of a job that is being laid out, or give it back (-1). No undo covers this."""
        before = self.left[node]
        after = self.left[node] = minus(before, load) if sign > 0 else plus(before, load)
        self.pools.note_free_gpus(node, before[GPUS], after[GPUS])
        self.touched.append(node)

    def mark(self) -> int:
        return len(self._log)

    def changed_since(self, mark: int) -> dict[Job, Nodes]:
        """The jobs touched since a mark, each with where it lay then."""
        return dict(reversed(self._log[mark:]))

    def displaced_since(self, mark: int) -> list[Job]:
        """The jobs that held room at the mark and hold none now."""
        return [job for job, was in self.changed_since(mark).items() if was and job not in self.where]

    def undo(self, mark: int) -> None:
        for job, nodes in self.changed_since(mark).items():
            if nodes is not self.where.get(job, ()):
                self._set(job, nodes)
        del self._log[mark:]

    def settle(self, mark: int, job: Job, right: Right | None = None) -> None:
        """Make what was done for a job since the mark final: it has its right, and those it displaced lose theirs."""
        for other in self.displaced_since(mark) if self.rights else ():
            self.rights.pop(other, None)
        early = [other for other in self.changed_since(mark) if other in self.reservations.of and other in self.where]
        for other in early:
            self.reservations.drop(other)
            if other in self.problem.promised:
                self.grant(other, Right.DATE)
        if right and not job.running and right > self.rights.get(job, 0):
            self.grant(job, right)

    def grant(self, job: Job, right: Right) -> None:
        self.rights[job] = right
        self.touched += self.where[job]

    def yields(self, job: Job) -> bool:
        """Whether a job that holds room may be taken out of the plan by anyone at all."""
        if job.running:
            return job.reclaimable or (job.must_leave and self.problem.policy.reclaim)
        return self.rights.get(job, 0) < Right.BOOKING

    def shiftable(self, job: Job) -> bool:
        """Whether a job may be given other nodes."""
        return job.movable if job.running else self.rights.get(job) is not Right.BOOKING

    def accepts(self, job: Job, nodes: Sequence[int]) -> bool:
        """Whether a job that holds nothing could be put on exactly these nodes."""
        return (
            keeps_its_shape(self.topology, job.shape, nodes)
            and self.has_room(job.shape, nodes)
            and all(map(self.reservations.access(job).mask.__getitem__, nodes))
        )

    def receives(self, node: int) -> bool:
        """Whether a node gets an instance that it does not have now."""
        return any(
            not job.running or load != job.shape.loads(job.home).get(node)
            for job, load in self.on[node].items()
            if job in self.arrivals
        )

    def growing(self) -> set[Cap]:
        """The caps under which a job starts. Any other may stay exceeded."""
        return {cap for cap, starts in self._starts_under.items() if starts}

    def share_held(self, leaf: Budget, share: Share) -> int:
        """How much of a share the leaf's jobs hold, spare work aside."""
        held = self._share_held.setdefault(leaf, {})
        if share not in held:
            held[share] = sum(job.shape.taken_of(share, self.where[job]) for job in self.of_leaf[leaf] if job.tier)
        return held[share]

    def _set(self, job: Job, nodes: Nodes) -> None:
        if old := self.where.pop(job, ()):
            self._enter(job, old, -1)
            self.arrivals.pop(job, None)
            del self.of_leaf[job.budget][job]
        self.holds[job.index] = bool(nodes)
        if nodes:
            self.where[job], self.of_leaf[job.budget][job] = nodes, None
            self._enter(job, nodes, 1)
            if nodes is not job.home:
                self.arrivals[job] = None
            self.victims.pop(job, None)
        elif job.running and not job.must_leave:
            self.victims[job] = None

    def _enter(self, job: Job, nodes: Nodes, sign: int) -> None:
        at_home = nodes is job.home
        self.tally.count(job, sign, job.running and not at_home)
        loads, left, on = job.shape.loads(nodes), self.left, self.on
        for node, load in loads.items():
            before = left[node]
            if sign > 0:
                on[node][job], left[node] = load, minus(before, load)
            else:
                del on[node][job]
                left[node] = plus(before, load)
            self.pools.note_free_gpus(node, before[GPUS], left[node][GPUS])
            if at_home:
                self.vacating[node] -= sign * load[GPUS]
        self.touched += loads
        self.pools.note_instances(job.shape, nodes, sign)
        for cap, amount in job.caps:
            self.capped[cap] += sign * amount
            self._starts_under[cap] += 0 if job.running else sign
        if job.tier is not Tier.SPARE and (held := self._share_held.get(job.budget)):
            for share in held:
                held[share] += sign * job.shape.taken_of(share, nodes)
