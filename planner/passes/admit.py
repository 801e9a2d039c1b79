"""One pass down the queue: each job starts if that raises the objective or its priority demands it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable
from functools import cached_property
from itertools import islice

from gpuplan.models import tuning
from gpuplan.models.problem.jobs import PlannedJob, Tier
from gpuplan.models.problem.precedence import may_stop
from gpuplan.planner.passes.context import Context
from gpuplan.planner.passes.priority import Priorities
from gpuplan.planner.passes.queue import Line
from gpuplan.planner.passes.refusals import Refusals
from gpuplan.planner.search.terms import Terms, narrowed


def admit(context: Context, wanted: Callable[[PlannedJob], bool] | None = None) -> bool:
    """Says whether any job lost its place that another pass may find a new one for."""
    return _Admission(context).run(wanted)


class _Admission:
    def __init__(self, context: Context) -> None:
        self._context, self._state, self._placer = context, context.state, context.placer
        self._refused = Refusals()
        self._failures: Counter[Hashable] = Counter()
        self._displaced = False

    def run(self, wanted: Callable[[PlannedJob], bool] | None) -> bool:
        context = self._context
        priorities = Priorities(context, by_custom=True)
        passed_over: dict[int, list[PlannedJob]] = {}
        context.try_moves_again()
        for job in context.queue(wanted):
            if context.start_in_free_room(job):
                continue
            if job.tier and (self._once(self._reclaim, job) or self._shift_others(job)):
                continue
            free = self._state.pools.free_gpus
            if priorities.take_over(job):
                self._displaced = True
                self._refill(passed_over, free)
            else:
                passed_over.setdefault(job.gpus, []).append(job)
        return self._displaced

    def _refill(self, passed_over: dict[int, list[PlannedJob]], free_before: int) -> None:
        """Room that a handover leaves over goes to the jobs that were tried before it came free, the best first."""
        state = self._state
        for _ in range(tuning.QUICK_TRIES):
            sizes = [jobs for gpus, jobs in passed_over.items() if jobs and gpus <= state.pools.free_gpus - free_before]
            if not sizes:
                return
            job = max(sizes, key=lambda jobs: state.tally.gain(jobs[0]) / jobs[0].shape.weight).pop(0)
            if not state.holds[job.index]:
                self._context.start(job)

    def _once(self, way: Callable[[PlannedJob], bool], job: PlannedJob, patience: int = tuning.PATIENCE) -> bool:
        """Later jobs are worth less, so a way that failed for one is not tried for its like or anything larger."""
        state = self._state
        if job in state.reservations.of:
            return way(job)
        effort: Hashable = way.__name__, job.tier, job.preempts
        if job.caps and (cap := state.cap_in_the_way(job)):
            effort, patience = (effort, cap), tuning.LITTLE_PATIENCE
        how = effort, state.reservations.access(job).key
        if (
            self._failures[effort] >= patience
            or self._refused.cover(how, job)
            or self._refused.cover((how, job.budget), job)
        ):
            return False
        overestimates = self._placer.tables.overestimates
        if way(job):
            return True
        # Where its own budget's jobs were in the way, another budget may fare better.
        self._refused.add(how if self._placer.tables.overestimates == overestimates else (how, job.budget), job)
        self._failures[effort] += 1
        return False

    def _terms(self, job: PlannedJob) -> Terms:
        bases = self._context.bases

        def gives_way(other: PlannedJob) -> bool:
            if other.tier < job.tier:
                return job.preempts or not other.running
            if other.tier > job.tier or (other.budget is job.budget and not other.extra):
                return False
            return (
                other.running and may_stop(job, other) and not other.booked and self._state.is_beyond_its_share(other)
            )

        basis = bases.starts if not job.preempts else bases.reclaimable if job.tier is Tier.FUNDED else bases.unfunded
        return narrowed(basis, gives_way)

    def _reclaim(self, job: PlannedJob) -> bool:
        """Take the victims that are cheapest by the GPU. If that strands room, see whether smaller ones cost less."""
        state, terms = self._state, self._terms(job)
        price = self._placer.least_price(job, terms.basis)
        if price is None or price >= state.tally.gain(job):
            return False
        mark, worth, free = state.mark(), state.worth, state.pools.free_gpus
        for waste in (terms.waste, 1.0):
            if not self._placer.place(job, terms._replace(waste=waste)):
                return False
            victims = self._placer.save_victims(mark)
            stranded = state.pools.free_gpus - free
            if state.worth <= worth and stranded > 0:
                self._fill(victims, lambda: state.worth > worth or state.pools.free_gpus <= free)
            if state.worth > worth:
                self._displaced |= any(victim.movable or not victim.running for victim in victims)
                return True
            state.undo(mark)
            if stranded <= 0:
                break
        return False

    @cached_property
    def _fillers(self) -> list[Line]:
        """The lines of jobs that are worth a victim, best first."""
        gain = self._state.tally.gain
        lines = [line for line in self._context.lines if line[0].tier and line[0].gpus and not line[0].running]
        return sorted(lines, key=lambda line: (-gain(line[0]) / line[0].gpus, -line[0].priority, -line[0].gpus))

    def _fill(self, victims: list[PlannedJob], enough: Callable[[], bool]) -> None:
        """Count on other jobs to use the room that the victims leave over, but not on their own budgets'."""
        state, losers = self._state, {victim.budget for victim in victims}
        fitting = (
            line for line in self._fillers if line[0].gpus <= state.pools.free_gpus and not state.holds[line[-1].index]
        )
        for line in islice((line for line in fitting if line[0].budget not in losers), tuning.QUICK_TRIES):
            for job in line:
                if enough():
                    return
                if not state.holds[job.index] and not self._placer.place(job):
                    break

    def _shift_others(self, job: PlannedJob) -> bool:
        """Where nodes differ, a job that could lie anywhere may be on the only ones that this job can use."""
        up = self._state.topology.up
        choosy = (
            any(not role.nodes.mask[up.mask].all() for role in job.shape.roles)
            if job.preempts and job.tier is Tier.FUNDED
            else False
        )
        return choosy and self._once(self._move_and_reclaim, job, tuning.LITTLE_PATIENCE)

    def _move_and_reclaim(self, job: PlannedJob) -> bool:
        state, basis = self._state, self._context.bases.unfunded
        mark, worth = state.mark(), state.worth
        if self._placer.place_by_moving(job, Terms(basis, basis.rate)) and state.worth > worth:
            return True
        state.undo(mark)
        return False
