"""The starts that the rules `reservation`, `turn`, `share` and `funded_first` ask for. They come as data."""

from __future__ import annotations

from gpuplan.models.programme.model import Model


def rights(model: Model) -> None:
    """A class has its required jobs first."""
    required = model.conditions.required
    for each in model.demand.classes:
        if each.job in required:
            model.programme.require(
                f"rights[{each.job.id}]", [(each.variable, 1)], lower=sum(map(required.__contains__, each.jobs))
            )
