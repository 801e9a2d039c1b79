"""The objective's terms, as a snapshot's policy may set them."""

from __future__ import annotations

from typing import Annotated, Self

from pydantic import BeforeValidator, Field, model_validator

from gpuplan.models.schema import scalars
from gpuplan.models.schema.fields import Record

_WHOLE = BeforeValidator(scalars.read_integer)
Points = Annotated[int, Field(ge=0, le=10_000), _WHOLE]
Positive = Annotated[int, Field(ge=1, le=10_000), _WHOLE]
Factor = Annotated[int, Field(ge=1, le=512), _WHOLE]


class Weights(Record):
    """Points a GPU. A budget's are multiplied by `over_budget`, and if it is solvent by `funded` too."""

    first_half: Positive = 550
    """Each GPU in the first half of a budget's target."""
    second_half: Positive = 400
    """Each GPU in the second half."""
    beyond: Positive = 200
    """Each GPU beyond the target."""
    behind: Points = 200
    """The most that is added to each GPU of a budget for being behind."""
    debug: Points = 2500
    """The most that a debug job's head start may cost, for each of 8 GPUs. It is no part of the objective."""
    preempt: Positive = 100
    """The cost of each GPU of a budget's work that is reclaimed."""
    lost_work: Points = 150
    """Added to that cost for `max_min_runtime` of lost work, and in proportion for less."""
    untimely: Points = 3000
    """Also added, for an hour of unsaved work, where waiting for a checkpoint would save it."""
    brief: Points = 5
    """Where nothing is reclaimed, for each GPU of a start and each halving of its time limit from a week."""
    spare: Positive = 8
    """Each GPU of spare work. Not multiplied."""
    preempt_spare: Positive = 400
    """The cost of each GPU of spare work that is reclaimed. Not multiplied."""
    move: Positive = 1
    """The cost of each GPU of a job that moves. Not multiplied."""
    over_budget: Factor = 32
    """The factor that puts all work with a budget and a minimum runtime above spare work."""
    funded: Factor = 64
    """The further factor that puts funded work above over-budget work."""
    horizon_hours: Annotated[int, Field(ge=1, le=100_000), _WHOLE] = 12
    """Targets aim to level the budgets' use over this time."""

    @model_validator(mode="after")
    def _concave(self) -> Self:
        if not self.first_half >= self.second_half >= self.beyond:
            raise ValueError("a budget's GPUs may not gain in worth: keep first_half >= second_half >= beyond")
        return self
