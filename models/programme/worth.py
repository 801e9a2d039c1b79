"""The objective as linear terms. `models.objective` is the same function, computed from a plan."""

from __future__ import annotations

from bisect import bisect_left
from collections import Counter, defaultdict

from gpuplan.models import objective
from gpuplan.models.problem import Account
from gpuplan.models.programme.classes import JobClass
from gpuplan.models.programme.linear import Sum, times
from gpuplan.models.programme.model import Model


def worth(model: Model) -> None:
    programme, weights = model.programme, model.problem.policy.weights
    held: Counter[Account | None] = Counter()
    changes: defaultdict[Account | None, Sum] = defaultdict(list)
    classes: defaultdict[Account | None, list[JobClass]] = defaultdict(list)
    for gang in model.problem.gangs:
        if gang.running and gang.must_leave:
            programme.offset -= objective.preempt_cost(weights, gang)
        elif gang.running:
            programme.offset += objective.flat_worth(weights, gang)
            held[objective.curve_account(gang)] += gang.gpus
    for gang, leaves in model.leaves.items():
        programme.objective[leaves] -= objective.flat_worth(weights, gang) + objective.preempt_cost(weights, gang)
        changes[objective.curve_account(gang)].append((leaves, -gang.gpus))
    for each in model.classes:
        gang = each.gang
        saved = objective.preempt_cost(weights, gang) - objective.move_cost(weights, gang) if gang.running else 0
        for variable in each.counts.values():
            programme.objective[variable] += objective.flat_worth(weights, gang) + saved
        changes[objective.curve_account(gang)] += each.terms(gang.gpus)
        classes[objective.curve_account(gang)].append(each)
    for account in model.problem.accounts:
        if held[account] or changes[account]:
            _curve(model, account, held[account], changes[account])
            _debug(model, account, [each for each in classes[account] if each.gang.debug])
        if account.ranked:
            _handover(model, account, classes[account])


def _curve(model: Model, account: Account, held: int, changes: Sum) -> None:
    """The curve is concave, so the solver fills its pieces in order."""
    programme, pieces = model.programme, []
    rest = held + programme.hinted(changes)
    most = held + sum(programme.upper[variable] * gpus for variable, gpus in changes if gpus > 0)
    for number, (gpus, each) in enumerate(account.curve):
        pieces.append((programme.add(f"held[{account.id},piece{number}]", min(gpus, most), min(gpus, rest), each), 1))
        rest -= min(gpus, rest)
    programme.require(f"objective[{account.id},held]", [*pieces, *times(-1, changes)], held, held)


def _debug(model: Model, account: Account, classes: list[JobClass]) -> None:
    programme, rate = model.programme, objective.debug_rate(model.problem.policy.weights, account)
    starts: defaultdict[int, Sum] = defaultdict(list)
    for each in classes:
        starts[each.gang.gpus] += each.terms(1)
    hinted = {gpus: programme.hinted(terms) for gpus, terms in starts.items()}
    rest, counted = objective.debug_gpus(hinted, account.debug_room), []
    for gpus, terms in starts.items():
        counts = range(min(hinted.pop(gpus), rest // gpus), -1, -1)
        hint = next(
            count for count in counts if objective.debug_gpus(hinted, rest - count * gpus) == rest - count * gpus
        )
        rest -= hint * gpus
        most = min(account.debug_room // gpus, sum(programme.upper[variable] for variable, _ in terms))
        ahead = programme.add(f"debug[{account.id},{gpus}gpu]", most, hint, rate * gpus)
        programme.require(f"objective[{account.id},debug{gpus}]", [*terms, (ahead, -1)], lower=0)
        counted.append((ahead, gpus))
    programme.require(f"objective[{account.id},debug]", counted, upper=account.debug_room)


def _handover(model: Model, account: Account, classes: list[JobClass]) -> None:
    """Victims' GPUs are carried up the priorities, and refunded where a start takes them."""
    programme, rate = model.programme, objective.preempt_rate(model.problem.policy.weights, account)
    moves = {each.gang: each for each in classes if each.gang.running}
    stopped: defaultdict[int, Sum] = defaultdict(list)
    most = 0
    for gang, leaves in model.leaves.items():
        if gang.reclaimable and objective.curve_account(gang) is account:
            stopped[gang.priority] += [(leaves, gang.gpus), *(moves[gang].terms(-gang.gpus) if gang in moves else ())]
            most += gang.gpus
    levels = sorted(stopped)
    started: defaultdict[int, Sum] = defaultdict(list)
    for each in classes:
        if not each.gang.running:
            started[bisect_left(levels, each.gang.priority) - 1] += each.terms(each.gang.gpus)
    carried: Sum = []
    for number, priority in enumerate(levels):
        name, waiting = f"{account.id},priority{priority}", [*carried, *stopped[priority]]
        supply = programme.hinted(waiting)
        taken = programme.add(f"handed[{name}]", most, min(supply, programme.hinted(started[number])), rate)
        carried = [(programme.add(f"carried[{name}]", most, supply - programme.hint[taken]), 1)]
        programme.require(f"objective[{name},stopped]", [*waiting, (taken, -1), *times(-1, carried)], 0, 0)
        programme.require(f"objective[{name},started]", [*started[number], (taken, -1)], lower=0)
