"""The rule `protection`: a job that may move but not be stopped leaves only to be placed again."""

from __future__ import annotations

from gpuplan.models.programme.model import Model


def protection(model: Model) -> None:
    """Other protected jobs are constants."""
    for each in model.demand.classes:
        if each.job in model.leaves and each.job not in model.demand.stoppable:
            model.programme.require(
                f"protection[{each.job.id}]", [(each.variable, 1), (model.leaves[each.job], -1)], lower=0
            )
