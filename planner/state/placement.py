"""Where every job lies while a plan is being made, with undo."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence

from gpuplan.models.objective import Tally
from gpuplan.models.problem import Problem
from gpuplan.models.problem.budgets import Cap, PlannedBudget
from gpuplan.models.problem.elastic import open_to_a_segment
from gpuplan.models.problem.jobs import PlannedJob, Right
from gpuplan.models.problem.reservations import Access, Reservations
from gpuplan.models.problem.resources import GPUS, Vector, minus, plus
from gpuplan.models.problem.room import Room, keeps_its_shape
from gpuplan.models.problem.shares import Headroom, Part
from gpuplan.models.problem.topology import Nodes
from gpuplan.models.score import Score, rights_served
from gpuplan.planner.state.pools import Pools


class Placement(Room):
    """It begins with every job that may stay where it runs, and with the reservations that lie ahead."""

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem.topology)
        self.problem = problem
        self.tally = Tally(problem)
        self.where: dict[PlannedJob, Nodes] = {}
        self.holds = bytearray(len(problem.jobs))
        """Whether the job of each index holds room, itself or as its twin on booked nodes."""
        self.on: list[dict[PlannedJob, Vector]] = [{} for _ in self.left]
        """What each job takes of each node."""
        self.of_leaf: defaultdict[PlannedBudget | None, dict[PlannedJob, None]] = defaultdict(dict)
        self.arrivals: dict[PlannedJob, None] = {}
        """The jobs that start or move."""
        self.victims: dict[PlannedJob, None] = {}
        """The jobs that are reclaimed."""
        self.extras: defaultdict[PlannedJob, dict[PlannedJob, None]] = defaultdict(dict)
        """Those of each job that hold room."""
        self.floor_held = {floor: floor.held for floor in problem.floors}
        self.thinned: Counter[PlannedBudget | None] = Counter()
        """How many of the jobs by which each leaf's floors were reckoned are reclaimed."""
        self.filled: Counter[Headroom] = Counter()
        """The parts of all the starts that are within their shares, and of the jobs that wait for a checkpoint."""
        self.reservations = Reservations(problem)
        self.vacating = [0] * len(self.left)
        """GPUs that count as free, but only once a job has exited."""
        self.touched: list[int] = []
        """Every node that has changed, in order, for those who keep an index."""
        self._starts_under: Counter[Cap] = Counter()
        self._log: list[tuple[PlannedJob, Nodes]] = []
        self._settle_running_jobs()
        self.tally.count_at_home(self.where)
        self.pools = Pools(problem.topology, self.left, problem.policy.max_avoidable_partial_nodes)
        for job in self.where:
            self.pools.note_instances(job.shape, job.home, 1)
        for job, reservation in problem.promised.items():
            self.reservations.make(job, reservation)
            if job.part and job.awaits_checkpoint:
                self._fill(job.part, 1)

    def _settle_running_jobs(self) -> None:
        left, on = self.left, self.on
        for job in self.problem.running:
            loads = job.shape.loads(job.home)
            if job.must_leave:
                for node, load in loads.items():
                    self.vacating[node] += load[GPUS]
                continue
            self.where[job], self.holds[job.index], self.of_leaf[job.budget][job] = job.home, True, None
            if job.core:
                self.extras[job.core][job] = None
            for node, load in loads.items():
                on[node][job], left[node] = load, minus(left[node], load)
            for cap, amount in job.caps:
                self.capped[cap] += amount

    @property
    def worth(self) -> int:
        return self.tally.total

    def put(self, job: PlannedJob, nodes: Sequence[int]) -> None:
        """Lay a job on exactly these nodes."""
        self._log.append((job, self.where.get(job, ())))
        self._set(job, job.home if job.running and job.is_at_home(nodes) else tuple(nodes))

    def lift(self, job: PlannedJob) -> Nodes:
        """Take a job out, if it is in, and return the nodes that are left.

        Its extras go with it. One that runs takes along those that its job would gain, as no resize does both.
        """
        if job not in self.where:
            return ()
        along = list(self.extras[job]) if job in self.extras else []
        if job.core and job.running:
            along = [other for other in self.extras[job.core] if not other.running]
        nodes = self.where[job] + tuple([node for other in along for node in self.lift(other)])
        self._log.append((job, self.where[job]))
        self._set(job, ())
        return nodes

    def by_role(self, job: PlannedJob) -> list[list[int]]:
        """The nodes of a job that holds room, with those of its extras."""
        held = [list(part) for _, part in job.shape.by_role(self.where[job])]
        for extra in self.extras.get(job, ()):
            held[extra.position] += self.where[extra]
        return held

    def access(self, job: PlannedJob) -> Access:
        """Where a job may arrive now. An extra must agree with the rest of its job, which must not be shrinking."""
        access, core = self.reservations.access(job), job.core
        if not (job.extra and core and core.whole):
            return access
        if core in self.where and not self.shrinks(core):
            mask = open_to_a_segment(self.topology, core.whole, job.position, self.by_role(core))
        else:
            mask = self.topology.mask_of(())
        return access.only(self.topology.subset(mask), mask)

    def shrinks(self, job: PlannedJob) -> bool:
        """Whether any extra of a run is reclaimed."""
        return job.pieces is not None and not self.victims.keys().isdisjoint(job.pieces.extras)

    def hold(self, node: int, load: Vector, sign: int = 1) -> None:
        """Take room for instances of a job that is being laid out, or give it back (-1). No undo covers this."""
        before = self.left[node]
        after = self.left[node] = minus(before, load) if sign > 0 else plus(before, load)
        self.pools.note_free_gpus(node, before[GPUS], after[GPUS])
        self.touched.append(node)

    def mark(self) -> int:
        return len(self._log)

    def changed_since(self, mark: int) -> dict[PlannedJob, Nodes]:
        """The jobs touched since a mark, each with where it lay then."""
        return dict(reversed(self._log[mark:]))

    def displaced_since(self, mark: int) -> list[PlannedJob]:
        """The jobs that held room at the mark and hold none now."""
        return [job for job, was in self.changed_since(mark).items() if was and job not in self.where]

    def undo(self, mark: int) -> None:
        for job, nodes in self.changed_since(mark).items():
            if nodes is not self.where.get(job, ()):
                self._set(job, nodes)
        del self._log[mark:]

    def yields(self, job: PlannedJob) -> bool:
        """Whether a job that holds room may be taken out of the plan by anyone at all."""
        if job.running:
            return job.reclaimable or (job.must_leave and self.problem.policy.reclaim)
        return job.right < Right.BOOKING

    def shiftable(self, job: PlannedJob) -> bool:
        """Whether a job may be given other nodes."""
        return (job.movable or not job.running) and not (job.growth and self.extras[job])

    def is_surplus(self, job: PlannedJob) -> bool:
        """Whether its leaf's floors would hold without it, though not perhaps without others too."""
        return not job.floors or all(self.floor_held[floor] - job.shape.amount >= floor.amount for floor in job.floors)

    def is_beyond_its_share(self, job: PlannedJob) -> bool:
        """Whether they would hold without it and all others of which this is so."""
        return not job.floors or not (job.within_share or self.thinned[job.budget])

    def is_missed(self, job: PlannedJob) -> bool:
        """Whether a job that holds nothing would help to hold a floor that its leaf is below."""
        return any(self.floor_held[floor] < floor.amount for floor in job.floors)

    def has_headroom(self, job: PlannedJob) -> bool:
        """Whether a job that holds nothing is within its share beside its leaf's starts."""
        if job.part is None or job.awaits_checkpoint:
            return False
        headroom, amount = job.part
        return all(self.filled[each] + amount <= each.amount for each in (headroom, headroom.joint) if each)

    def score(self) -> Score:
        return Score(rights_served(self.problem, self.where, self.victims), self.worth)

    def accepts(self, job: PlannedJob, nodes: Sequence[int]) -> bool:
        """Whether a job that holds nothing could be put on exactly these nodes."""
        return (
            keeps_its_shape(self.topology, job.shape, nodes)
            and self.has_room(job.shape, nodes)
            and all(map(self.access(job).mask.__getitem__, nodes))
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

    def _set(self, job: PlannedJob, nodes: Nodes) -> None:
        if old := self.where.pop(job, ()):
            self._enter(job, old, -1)
            self.arrivals.pop(job, None)
            del self.of_leaf[job.budget][job]
        if job.index < len(self.holds):
            self.holds[job.index] = bool(nodes)
        if job.extra and job.core:
            self.extras[job.core].pop(job, None)
            self.extras[job.core].update([(job, None)] if nodes else [])
        if nodes:
            self.where[job], self.of_leaf[job.budget][job] = nodes, None
            self._enter(job, nodes, 1)
            if nodes is not job.home:
                self.arrivals[job] = None
            self.victims.pop(job, None)
        elif job.running and not job.must_leave:
            self.victims[job] = None

    def _enter(self, job: PlannedJob, nodes: Nodes, sign: int) -> None:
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
        for floor in job.floors:
            self.floor_held[floor] += sign * job.shape.amount
        if job.within_share:
            self.thinned[job.budget] -= sign
        elif job.part and not job.awaits_checkpoint:
            self._fill(job.part, sign)

    def _fill(self, part: Part, sign: int) -> None:
        for headroom in filter(None, (part.headroom, part.headroom.joint)):
            self.filled[headroom] += sign * part.amount
