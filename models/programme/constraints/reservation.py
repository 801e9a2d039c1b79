"""The rule `reservation`: a job whose date has come starts, and nothing outlasts a date on the reserved nodes."""

from __future__ import annotations

from gpuplan.models.problem.resources import GPUS
from gpuplan.models.programme.linear import times
from gpuplan.models.programme.model import Model


def reservation(model: Model) -> None:
    """Only the nodes of a job that may start early need a row. On other barred nodes a form has no variable."""
    programme, started = model.programme, model.demand.started
    for job in model.problem.due:
        programme.require(f"reservation[{job.id},due]", started[job.index], lower=1)
    for (holder, takes_gpus), arrivals in model.routes.outlasting.items():
        room = sum(max(0, model.occupancy.most[node][GPUS]) for node in set(model.problem.promised[holder].nodes))
        most = min(programme.most(arrivals), room) if takes_gpus else programme.most(arrivals)
        programme.at_most(f"reservation[{holder.id}]", [*arrivals, *times(-most, started[holder.index])], 0)
