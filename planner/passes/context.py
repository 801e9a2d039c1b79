"""What the passes over one placement share."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable

from gpuplan.models import tuning
from gpuplan.models.problem.jobs import PlannedJob
from gpuplan.models.problem.reservations import Access
from gpuplan.models.score import funded_turns
from gpuplan.planner.passes.queue import Line, Queue, lines_of
from gpuplan.planner.passes.refusals import Refusals
from gpuplan.planner.search.placer import Placer
from gpuplan.planner.search.terms import FREE, Terms
from gpuplan.planner.state.placement import Placement


class Context:
    def __init__(self, state: Placement, lines: list[Line] | None = None) -> None:
        self.state, self.problem = state, state.problem
        self.placer = Placer(state)
        self.bases = self.placer.bases
        self.lines = lines_of(state) if lines is None else lines
        self.turn_of = {job.budget: job for job in funded_turns(state.problem)}
        self._no_moves = Refusals()
        self._failed_moves: Counter[Hashable] = Counter()

    def queue(self, wanted: Callable[[PlannedJob], bool] | None = None) -> Queue:
        return Queue(self.state, self.lines, wanted)

    def start(self, job: PlannedJob, terms: Terms = FREE, access: Access | None = None) -> bool:
        """Place a job, whatever that costs."""
        mark = self.state.mark()
        if not self.placer.place(job, terms, access):
            return False
        if terms is not FREE:
            self.placer.save_victims(mark)
        return True

    def start_in_free_room(self, job: PlannedJob) -> bool:
        """As it is, or after moving others. Moves seldom work, so after a few failures they are given up."""
        state = self.state
        if state.pools.free_gpus < job.gpus:
            return False
        if self.start(job):
            return True
        how = job.tier, job.times if state.reservations.of else None
        if self._failed_moves[job.tier] >= tuning.PATIENCE_WITH_MOVES or self._no_moves.cover(how, job):
            return False
        if job.caps and state.cap_in_the_way(job):
            return False
        mark, worth = state.mark(), state.worth
        if self.placer.place_by_moving(job) and state.worth > worth:
            return True
        state.undo(mark)
        self._no_moves.add(how, job)
        self._failed_moves[job.tier] += 1
        return False

    def try_moves_again(self) -> None:
        self._no_moves = Refusals()
        self._failed_moves.clear()
