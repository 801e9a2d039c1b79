"""What the pieces of an elastic job add up to: its nodes role by role, and why its size changes."""

from __future__ import annotations

from collections.abc import Iterator

from gpuplan.models.problem.elastic import Pieces, filled
from gpuplan.models.problem.jobs import PlannedJob
from gpuplan.models.schema.plan import ResizeReason
from gpuplan.models.words import counted, listed
from gpuplan.planner.report import phrases
from gpuplan.planner.state.placement import Placement


class Change:
    """What a plan does to the size of one run that stays."""

    def __init__(self, state: Placement, job: PlannedJob, pieces: Pieces) -> None:
        self._state, self.job, self._pieces = state, job, pieces
        self._reclaimed = [extra for extra in pieces.extras if extra not in state.where]
        self.given_up = [*self._reclaimed, *pieces.leaving]
        self.gained = [extra for extra in state.extras[job] if not extra.running]
        self.arriving = [*self.gained, *filter(None, [pieces.replacement])]

    def __bool__(self) -> bool:
        return bool(self.given_up or self.arriving or self._pieces.down)

    def kept(self) -> list[list[int]]:
        """Role by role in the run's order, with each replacement in the place of the instance that was lost."""
        state, pieces = self._state, self._pieces
        new = state.where[pieces.replacement] if pieces.replacement else ()
        mended = filled([[nodes for nodes, _ in own] for own in pieces.segments], pieces.slots, new)
        return [
            [node for nodes, (_, holder) in zip(*own, strict=True) if holder in state.where for node in nodes]
            for own in zip(mended, pieces.segments, strict=True)
        ]

    @property
    def reason(self) -> ResizeReason:
        if self._reclaimed:
            return "reclaimed"
        if self._has_lost:
            return "replaced" if self.arriving else "lost"
        return "drain" if self.given_up else "grown"

    @property
    def _has_lost(self) -> bool:
        pieces = self._pieces
        return bool(pieces.down or pieces.replacement or any(extra.broken for extra in pieces.leaving))

    def explain(self, size: int) -> str:
        """Such as `train gives up n4 for eval, and runs on with 3 of its 4 instances.`"""
        most = counted(self.job.spec.instance_count, "instance")
        then = f"all {most}" if size == self.job.spec.instance_count else f"{size:,} of its {most}"
        return f"{self.job.id} {', '.join(self._steps())}, and runs on with {then}."

    def _steps(self) -> Iterator[str]:
        state = self._state

        def where(pieces: list[PlannedJob]) -> str:
            nodes = [node for piece in pieces for node in state.where.get(piece, piece.home)]
            return phrases.where(state.topology, nodes)

        if self._has_lost:
            yield f"has lost {phrases.where(state.topology, self._pieces.down) if self._pieces.down else 'an instance'}"
        if torn := [extra for extra in self._pieces.leaving if extra.broken]:
            yield f"gives up the rest of that segment on {where(torn)}"
        if drained := [extra for extra in self._pieces.leaving if not extra.broken]:
            yield f"leaves {where(drained)} for a drain"
        if self._reclaimed:
            there = (other for extra in self._reclaimed for node in extra.home for other in state.on[node])
            takers = sorted({other.id for other in there if other in state.arrivals})
            yield f"gives up room on {where(self._reclaimed)} for {listed(takers) or 'a job under the same cap'}"
        if self.arriving:
            yield f"{'gets a replacement on' if self._has_lost else 'grows onto'} {where(self.arriving)}"
