"""What the passes over one placement share."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable, Mapping

from gpuplan.models.problem.jobs import Job
from gpuplan.models.problem.precedence import Right
from gpuplan.models.problem.resources import Mask
from gpuplan.models.problem.topology import Pool
from gpuplan.planner.passes.queue import Line, Queue, lines_of
from gpuplan.planner.passes.refusals import Refusals
from gpuplan.planner.search.placer import Placer
from gpuplan.planner.search.terms import FREE, Terms
from gpuplan.planner.state.placement import Placement

_PATIENCE_WITH_MOVES = 6


class Context:
    """`allowed` is the avoidable partial nodes of each pool."""

    def __init__(self, state: Placement, allowed: Mapping[Pool, int], lines: list[Line] | None = None) -> None:
        self.state, self.problem, self.allowed = state, state.problem, allowed
        self.placer = Placer(state)
        self.bases = self.placer.bases
        self.lines = lines_of(state) if lines is None else lines
        self.solved = False
        """Whether the placement is a solver's answer, and so has not come down the queue."""
        self.hurried: Callable[[], bool] = lambda: False
        """Once this says so, no more victims are sought for the sake of the objective."""
        self.kept_for_turns: Mask | None = None
        """The nodes of jobs whose turn has come while others' dates are in their way. They take no new date."""
        self.unpaid: set[Job] = set()
        """Starts that lowered the objective."""
        self.handovers: set[tuple[Job, Job]] = set()
        """Each start by priority, with each job of its own budget that it displaced."""
        self.kept: set[Job] = set()
        """Victims that were given their room back, as the starts in it had no right to it."""
        self._no_moves = Refusals()
        self._failed_moves: Counter[Hashable] = Counter()

    def queue(self, wanted: Callable[[Job], bool] | None = None) -> Queue:
        return Queue(self.state, self.lines, wanted)

    def start(self, job: Job, terms: Terms = FREE, right: Right | None = None) -> bool:
        """Place a job for good, whatever that costs."""
        mark, worth = self.state.mark(), self.state.worth
        if not self.placer.place(job, terms):
            return False
        if terms is not FREE:
            self.placer.save_victims(mark, job)
        if self.state.worth <= worth:
            self.unpaid.add(job)
        self.state.settle(mark, job, right)
        return True

    def start_in_free_room(self, job: Job, right: Right | None = None) -> bool:
        """As it is, or after moving others. Moves seldom work, so after a few failures they are given up."""
        state = self.state
        if state.pools.free_gpus < job.gpus:
            return False
        if self.start(job, FREE, right):
            return True
        how = job.tier, job.until if state.reservations.of else None
        if self._failed_moves[job.tier] >= _PATIENCE_WITH_MOVES or self._no_moves.cover(how, job):
            return False
        if job.caps and state.cap_in_the_way(job):
            return False
        mark, worth = state.mark(), state.worth
        if self.placer.place_by_moving(job) and state.worth > worth:
            state.settle(mark, job, right)
            return True
        state.undo(mark)
        self._no_moves.add(how, job)
        self._failed_moves[job.tier] += 1
        return False

    def try_moves_again(self) -> None:
        self._no_moves = Refusals()
        self._failed_moves.clear()
