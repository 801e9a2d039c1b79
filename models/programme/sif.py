"""The rule `sif` as rows: each pool's partial nodes, less a credit that is never below its inherent count."""

from __future__ import annotations

from collections import Counter, defaultdict

from gpuplan.models.problem import Pool
from gpuplan.models.programme.classes import KnownCount
from gpuplan.models.programme.linear import Sum, times
from gpuplan.models.programme.model import Model, SharedNode


def sif(model: Model) -> None:
    for pool, allowed in model.conditions.allowed.items():
        if len(model.problem.pools[pool]) > allowed:
            _Pool(model, pool).bound(allowed)


class _Pool:
    def __init__(self, model: Model, pool: Pool) -> None:
        self._model, self._programme, self._pool, self._size = model, model.programme, pool, pool[1]
        self._name, self._nodes = f"{pool[1]}gpu{pool[0]}", len(model.problem.pools[pool])
        self._now: Counter[int] = Counter()
        self._change: defaultdict[int, Sum] = defaultdict(list)
        """For each size below the node's, the instances in the pool are `now` plus this sum."""
        for node in model.problem.pools[pool]:
            for gang, count in model.on[node].items():
                if gang.shape.gpus < self._size:
                    self._now[gang.shape.gpus] += count
                    self._change[gang.shape.gpus] += [(model.leaves[gang], -count)] if gang in model.leaves else []
        for lot in model.lots():
            if lot.form.shape.gpus < self._size and (lot.kind.host.gpu_type, lot.kind.host.gpus) == pool:
                self._change[lot.form.shape.gpus].append((lot.variable, lot.unit))

    def bound(self, allowed: int) -> None:
        if not any(self._change.values()):
            return
        model, programme = self._model, self._programme
        fixed, partial = 0, []
        for shared in model.shared:
            if (shared.cell.kind.host.gpu_type, shared.cell.kind.host.gpus) == self._pool:
                constant, terms = self._partial(shared)
                fixed += constant
                partial += terms
        for opening in model.openings:
            if (opening.kind.host.gpu_type, opening.kind.host.gpus) == self._pool:
                partial += [(variable, 1) for variable in opening.partial]
        credit = self._credit(max(0, fixed + programme.hinted(partial) - allowed))
        programme.require(f"sif[{self._name}]", [*partial, (credit, -1)], upper=allowed - fixed)

    def _partial(self, shared: SharedNode) -> tuple[int, Sum]:
        """A shared node is full, cleared or partial."""
        model, programme = self._model, self._programme
        free = model.left_beside(shared.node, staying_only=False)[0]
        terms = [(lot.variable, lot.unit * lot.form.shape.gpus) for lot in shared.lots]
        here = model.on[shared.node].items()
        terms += [(model.leaves[gang], -count * gang.shape.gpus) for gang, count in here if gang in model.leaves]
        if not terms:
            return int(0 < free < self._size), []
        if shared.cleared is not None:
            terms.append((shared.cleared, self._size))
        name = model.problem.hosts[shared.node].id
        partial = programme.add(f"partial[{name}]", 1, int(programme.hinted(terms) < free))
        most_free = model.left_beside(shared.node, staying_only=True)[0]
        programme.require(
            f"sif[{name}]", [*terms, (partial, max(0, most_free - (shared.cleared is not None)))], lower=free
        )
        return 0, [(partial, 1)]

    def _credit(self, hint: int) -> int:
        """Instances of the powers of two that divide the node leave one partial node at most, and none if their GPUs
        divide by its size. Every other instance may add one."""
        programme, size = self._programme, self._size
        total = [term for gpus, terms in self._change.items() for term in times(gpus, terms)]
        now = sum(gpus * count for gpus, count in self._now.items())
        whole, rest = divmod(now + programme.hinted(total), size)
        quotient = programme.add(f"nodes_filled[{self._name}]", self._nodes + now // size, whole)
        remainder = programme.add(f"remainder[{self._name}]", size - 1, rest)
        programme.require(
            f"sif[{self._name},remainder]", [*times(-1, total), (quotient, size), (remainder, 1)], now, now
        )
        awkward = [gpus for gpus in self._change if size % gpus or gpus & (gpus - 1)]
        changes = [term for gpus in awkward for term in times(-1, self._change[gpus])]
        fixed = sum(self._now[gpus] for gpus in awkward)
        last = programme.add(f"last_partial[{self._name}]", 1, int(rest + fixed - programme.hinted(changes) > 0))
        programme.require(f"sif[{self._name},last]", [(last, 1), (remainder, -1), *changes], upper=fixed)
        credit = programme.add(f"inherent[{self._name}]", self._nodes, hint)
        programme.require(f"sif[{self._name},inherent]", [(credit, 1), (last, -1), *changes], upper=fixed)
        for number, known in enumerate(self._model.conditions.known):
            if known.pool == self._pool:
                self._exact_at(f"{self._name},known{number}", known, credit)
        return credit

    def _exact_at(self, name: str, known: KnownCount, credit: int) -> None:
        """The credit is the exact count unless the instances of some size are more or fewer than in the known case."""
        programme, differs = self._programme, []
        for gpus, terms in self._change.items():
            needed, most = known.instances[gpus] - self._now[gpus], self._nodes * self._size + self._now[gpus] + 1
            for sign in (1, -1):
                signed = times(sign, terms)
                flag = programme.add(f"differs[{name},{gpus},{sign}]", 1, int(programme.hinted(signed) > sign * needed))
                programme.require(f"sif[{name},{gpus}]", [*signed, (flag, -most)], lower=sign * needed + 1 - most)
                differs.append((flag, -self._nodes))
        programme.require(f"sif[{name}]", [(credit, 1), *differs], upper=known.inherent)
