"""The rule `gang`: a job starts, moves and leaves whole."""

from __future__ import annotations

from gpuplan.models.programme.linear import times
from gpuplan.models.programme.model import Model


def gang(model: Model) -> None:
    """Each job that is placed takes one scope and one form for each role, and exactly its segments are routed."""
    programme = model.programme
    for name, jobs, parts in model.demand.splits:
        programme.require(f"gang[{name}]", [*parts, *times(-1, jobs)], 0, 0)
    for form, sources in model.routes.of.items():
        routed = [(variable, 1) for variable in sources.values()]
        programme.require(f"gang[{form.name}]", [*routed, *times(-1, form.asked)], 0, 0)
    for each in model.demand.classes:
        if each.job in model.leaves:
            programme.require(f"gang[{each.job.id}]", [(each.variable, 1), (model.leaves[each.job], -1)], upper=0)
    for job in model.problem.twins:
        programme.at_most(f"gang[{job.id},once]", model.demand.started[job.index], 1)
