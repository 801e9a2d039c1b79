"""The objective as linear terms. `models.objective` is the same function, computed from a plan."""

from __future__ import annotations

from collections import Counter, defaultdict

from gpuplan.models.objective import move_cost
from gpuplan.models.problem.budgets import Curve
from gpuplan.models.problem.jobs import PlannedJob
from gpuplan.models.programme.linear import Hinted, Sum, times
from gpuplan.models.programme.model import Model


def worth(model: Model) -> None:
    programme, weights = model.programme, model.problem.policy.weights
    held: Counter[Curve | None] = Counter()
    changes: defaultdict[Curve | None, Sum] = defaultdict(list)
    owners: dict[Curve | None, PlannedJob] = {}
    programme.offset -= sum(job.stop_cost for job in model.problem.running)
    for job in model.occupancy.settled:
        programme.offset += job.worth + job.stop_cost
        held[job.curve] += job.gpus
    for job, leaves in model.leaves.items():
        programme.objective[leaves] -= job.worth + job.stop_cost
        changes[job.curve].append((leaves, -job.gpus))
        owners[job.curve] = job
    for each in model.demand.classes:
        job = owners[each.job.curve] = each.job
        programme.objective[each.variable] += (
            job.worth + job.stop_cost - (move_cost(weights, job) if job.running else 0)
        )
        changes[job.curve].append((each.variable, job.gpus))
    for curve in {**held, **changes}:
        if curve:
            leaf = owners[curve].budget if curve in owners else None
            _on_curve(programme, leaf.id if leaf else "", curve, held[curve], changes[curve])


def _on_curve(programme: Hinted, name: str, curve: Curve, held: int, changes: Sum) -> None:
    """The curve is concave, so the solver fills its pieces in order. Where only one can change, it needs no row."""
    least = held + sum([programme.upper[variable] * gpus for variable, gpus in changes if gpus < 0])
    most = held + sum([programme.upper[variable] * gpus for variable, gpus in changes if gpus > 0])
    pieces, first = [], 0
    for gpus, each in curve.pieces:
        if (length := min(most, first + gpus) - max(least, first)) > 0:
            pieces.append((length, each))
        first += gpus
    if len(pieces) < 2:
        programme.offset += curve.worth(held)
        for variable, gpus in changes if pieces else ():
            programme.objective[variable] += gpus * pieces[0][1]
        return
    programme.offset += curve.worth(least)
    rest, filled = held + programme.hinted(changes) - least, []
    for number, (length, each) in enumerate(pieces):
        filled.append((programme.add(f"held[{name},piece{number}]", length, min(length, rest), each), 1))
        rest -= min(length, rest)
        _whole_jobs(programme, name, filled, changes)
    programme.require(f"objective[{name}]", [*filled, *times(-1, changes)], held - least, held - least)


def _whole_jobs(programme: Hinted, name: str, filled: Sum, changes: Sum) -> None:
    """A job fills no more of the first pieces than they are long. Without this row, a fraction of it would."""
    length = sum([programme.upper[variable] for variable, _ in filled])
    if any(abs(gpus) > length for _, gpus in changes):
        clipped = [(variable, -max(-length, min(length, gpus))) for variable, gpus in changes]
        staying = sum([gpus for _, gpus in clipped if gpus > 0])
        programme.at_most(f"objective[{name},first{length}]", [*filled, *clipped], staying)
