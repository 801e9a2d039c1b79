"""Which of two nodes at one price is the better to use, for the sake of the jobs still to come."""

from __future__ import annotations

from collections import Counter

import numpy as np

from gpuplan.models import tuning
from gpuplan.models.costs import PriceList
from gpuplan.models.problem.jobs import PlannedRole
from gpuplan.models.problem.resources import GPUS, Floats, Ints, fits_on
from gpuplan.models.problem.topology import DOMAIN, NodeSet
from gpuplan.planner.compass.slots import rack_fit
from gpuplan.planner.state.placement import Placement


class Packing:
    """All its terms are in points, and together they stay below the price of any victim."""

    def __init__(self, state: Placement) -> None:
        self._state, self._topology = state, state.topology
        roles: Counter[PlannedRole] = Counter()
        for shape, jobs in Counter(job.shape for job in state.problem.jobs).items():
            for role in shape.roles:
                roles[role] += jobs * role.instances
        self._dislike = (
            self._scarcity(roles) + self._dearness() + _ranks(state.problem.calendar.next_window) * tuning.LATE_WINDOW
        )
        self._per_gpu = _usual_needs(roles, len(self._topology.has))
        makes = [node.make for node in self._topology.nodes]
        _, one_of_each, self._make_of = np.unique(makes, return_index=True, return_inverse=True)
        self._makes_have = np.maximum(self._topology.has[:, one_of_each], 1)
        self._domain_sizes = (
            np.bincount(self._topology.level(DOMAIN), self._topology.up.mask).astype(float)
            if self._topology.has_racks
            else None
        )

    def dislike(self, role: PlannedRole, nodes: Ints, most: Floats, displacing: bool) -> Floats:
        """For putting an instance on each of these nodes. `most` is every node's room."""
        points: Floats = self._dislike[nodes]
        if self._state.reservations.of:
            points -= tuning.UNRESERVED * self._state.reservations.reserved[nodes]
        if self._domain_sizes is not None:
            domains = self._topology.level(DOMAIN)
            open_nodes = np.bincount(domains, most[GPUS] == self._topology.has[GPUS]).astype(float)
            points += tuning.RACK * rack_fit(role.segment, open_nodes, self._domain_sizes)[domains[nodes]]
        if self._per_gpu and any(role.need[1:]):
            points += (tuning.STRANDED_BY_FUNDED if displacing else tuning.STRANDED_GPU) * self._newly_stranded(
                role, most.take(nodes, axis=1)
            )
            points += (tuning.LOPSIDED * self._lopsided(role))[self._make_of[nodes]]
        return points

    @property
    def can_strand(self) -> bool:
        """Whether jobs need anything much beside their GPUs."""
        return bool(self._per_gpu)

    def stranded(self, room: Floats) -> Floats:
        """The GPUs of each room that lack the CPUs, memory and so on that usual jobs need beside them."""
        usable = room[GPUS]
        for resource, usual in self._per_gpu:
            usable = np.minimum(usable, room[resource] / usual)
        lacking: Floats = room[GPUS] - usable
        return lacking

    def _newly_stranded(self, role: PlannedRole, room: Floats) -> Floats:
        """How many more GPUs would be stranded with an instance in each room."""
        before, after = room[GPUS], room[GPUS] - role.gpus
        for resource, usual in self._per_gpu:
            before = np.minimum(before, room[resource] / usual)
            after = np.minimum(after, (room[resource] - role.need[resource]) / usual)
        lost: Floats = before - after - role.gpus
        return np.minimum(lost, 4, out=lost)

    def _lopsided(self, role: PlannedRole) -> Floats:
        """How much more of each make's CPUs, memory and so on an instance takes than of its GPUs. At most 1."""
        parts = np.array(role.need, dtype=float)[:, None] / self._makes_have
        excess: Floats = parts.max(axis=0) - parts[GPUS]
        return excess

    def _scarcity(self, roles: Counter[PlannedRole]) -> Floats:
        """Nodes ranked by how much of them the jobs that cannot go everywhere ask for."""
        topology = self._topology
        asked: Counter[NodeSet] = Counter()
        for role, instances in roles.items():
            asked[role.nodes] += instances * role.gpus
        pressure, all_gpus = np.zeros(len(topology.nodes)), topology.gpus_in(topology.up.mask)
        for nodes, gpus in asked.items():
            if 0 < (supply := topology.gpus_in(nodes.mask & topology.up.mask)) < all_gpus:
                pressure += nodes.mask * (gpus / supply)
        for resource in range(len(topology.has) - len(self._state.problem.resources.named), len(topology.has)):
            needs = tuple(int(index == resource) for index in range(len(topology.has)))
            pressure += 1e-3 * fits_on(needs, topology.has)
        return _ranks(pressure) * tuning.SCARCE

    def _dearness(self) -> Floats | float:
        """Other things being equal, a job takes the GPUs that cost its budget least."""
        if not (given := self._state.problem.policy.prices):
            return 0.0
        prices = PriceList(given)
        return _ranks(np.array([prices.of_gpu(node.gpu_type) for node in self._topology.nodes])) * tuning.DEAR


def _ranks(values: Floats) -> Floats:
    """From 0 for the least to 1 for the greatest, evenly."""
    if not len(values) or values.min() == values.max():
        return np.zeros(len(values))
    distinct, ranks = np.unique(values.round(9), return_inverse=True)
    return ranks / max(1, len(distinct) - 1)


def _usual_needs(roles: Counter[PlannedRole], resources: int) -> list[tuple[int, float]]:
    """Each resource that most instances need beside GPUs, with the mean for a GPU."""
    gpus = sum(role.gpus * instances for role, instances in roles.items())
    usual = []
    for resource in range(1, resources):
        users = [(role, instances) for role, instances in roles.items() if role.gpus and role.need[resource]]
        if users and (their_gpus := sum(role.gpus * instances for role, instances in users)) > gpus / 10:
            usual.append((resource, sum(role.need[resource] * instances for role, instances in users) / their_gpus))
    return usual
