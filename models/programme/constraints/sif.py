"""The rule `sif`: a pool's partial nodes, less a credit of at least its inherent count, are within `allowed`."""

from __future__ import annotations

from collections import Counter, defaultdict

from gpuplan.models.problem.resources import GPUS
from gpuplan.models.problem.topology import Pool
from gpuplan.models.programme.conditions import KnownCount
from gpuplan.models.programme.linear import Sum, times
from gpuplan.models.programme.model import Model, SharedNode


def sif(model: Model) -> None:
    """At a coarse grain GPUs seem usable that are not, so the rows would say little and are left out."""
    topology, grain = model.problem.topology, model.demand.grain
    bounded = {
        pool: _Pool(model, pool)
        for pool, most in model.conditions.allowed.items()
        if pool.size and len(topology.pools[pool]) > most
    }
    if not (bounded and grain.exact):
        return
    pool_of = {node: bounded[pool] for pool in bounded for node in topology.pools[pool]}
    for job, nodes in model.occupancy.settled.items():
        for role, part in job.shape.by_role(nodes):
            for node in part:
                if node in pool_of:
                    pool_of[node].count_instance(role.gpus, model.leaves.get(job))
    for pool, rows in bounded.items():
        rows.bound(model.conditions.allowed[pool])


class _Pool:
    def __init__(self, model: Model, pool: Pool) -> None:
        self._model, self._programme, self._pool, self._size = model, model.programme, pool, pool.size
        self._name, self._nodes = f"{pool.size}gpu{pool.gpu_type}", len(model.problem.topology.pools[pool])
        self._now: Counter[int] = Counter()
        self._change: defaultdict[int, Sum] = defaultdict(list)
        """For each size below the node's, the instances in the pool are `now` plus this sum."""
        for gpus, terms in model.routes.instances[pool].items():
            if 0 < gpus < pool.size:
                self._change[gpus] += terms

    def count_instance(self, gpus: int, leaves: int | None) -> None:
        if 0 < gpus < self._size:
            self._now[gpus] += 1
            self._change[gpus] += [] if leaves is None else [(leaves, -1)]

    def bound(self, allowed: int) -> None:
        if not any(self._change.values()):
            return
        model, programme = self._model, self._programme
        fixed, partial = 0, []
        for shared in model.shared:
            if shared.cell.kind.pool == self._pool:
                constant, terms = self._partial(shared)
                fixed += constant
                partial += terms
        for opening in model.openings:
            if opening.kind.pool == self._pool:
                partial += [(variable, 1) for variable in opening.partial]
        credit = self._credit(max(0, fixed + programme.hinted(partial) - allowed))
        programme.require(f"sif[{self._name}]", [*partial, (credit, -1)], upper=allowed - fixed)

    def _partial(self, shared: SharedNode) -> tuple[int, Sum]:
        """A shared node is full, cleared or partial. Returns a constant and a sum that count it if it is partial."""
        model, programme = self._model, self._programme
        free, most_free = model.occupancy.left[shared.node][GPUS], model.occupancy.most[shared.node][GPUS]
        terms = [(variable, each.need[GPUS]) for each, variable in shared.placed.items() if each.need[GPUS]]
        terms += [
            (model.leaves[job], -load[GPUS]) for job, load in model.occupancy.leavers[shared.node].items() if load[GPUS]
        ]
        if not terms:
            return int(0 < free < self._size), []
        if shared.cleared is not None:
            terms.append((shared.cleared, self._size))
        name = model.problem.topology.nodes[shared.node].id
        partial = programme.add(f"partial[{name}]", 1, int(programme.hinted(terms) < free))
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
