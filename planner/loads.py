"""What is left of each node and budget beside some set of jobs, and whether another job fits there."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterable, Sequence

from gpuplan.models.problem import Account, Gang, Problem, Shape


class Loads:
    """The GPUs, CPUs and memory left on each node, which are negative where it is overbooked."""

    def __init__(self, problem: Problem, placed: Iterable[tuple[Gang, Sequence[int]]] = ()) -> None:
        self.hosts = problem.hosts
        self.gpus = [host.gpus for host in problem.hosts]
        self.cpus = [host.cpus for host in problem.hosts]
        self.memory = [host.memory for host in problem.hosts]
        self.capped: Counter[Account] = Counter()
        """The GPUs held under each budget that has a `max_gpus`."""
        for gang, nodes in placed:
            self.charge(gang, nodes)

    def charge(self, gang: Gang, nodes: Sequence[int], sign: int = 1) -> None:
        left, gpus = self.gpus, sign * gang.shape.gpus
        for node in nodes:
            left[node] -= gpus
        self.charge_beside_gpus(gang, nodes, sign)

    def charge_beside_gpus(self, gang: Gang, nodes: Sequence[int], sign: int) -> None:
        shape = gang.shape
        if shape.cpus or shape.memory:
            for node in nodes:
                self.cpus[node] -= sign * shape.cpus
                self.memory[node] -= sign * shape.memory
        if gang.account:
            for account, _ in gang.account.caps:
                self.capped[account] += sign * shape.gpus * len(nodes)

    def room(self, shape: Shape, node: int) -> int:
        """How many instances the node could take if it were up."""
        if self.hosts[node].make not in shape.makes:
            return 0
        return shape.room(self.gpus[node], self.cpus[node], self.memory[node])

    def has_room_at_home(self, gang: Gang, node: int) -> bool:
        """Whether the instances that a running job had on a node would fit there again."""
        count, shape = gang.home.count(node), gang.shape
        return (
            self.gpus[node] >= count * shape.gpus
            and self.cpus[node] >= count * shape.cpus
            and self.memory[node] >= count * shape.memory
        )

    def overbooked(self, node: int) -> bool:
        return self.gpus[node] < 0 or self.cpus[node] < 0 or self.memory[node] < 0

    def cap_in_the_way(self, gang: Gang, only: Collection[Account] | None = None) -> Account | None:
        """The first budget above the job whose `max_gpus` has no room for it."""
        for account, cap in gang.caps:
            if self.capped[account] + gang.gpus > cap and (only is None or account in only):
                return account
        return None

    def room_by_domain(self, shape: Shape, nodes: Iterable[int]) -> dict[tuple[str, str | int], int]:
        """Instances that fit, by GPU type and domain. A node with no domain stands under its own index."""
        found: dict[tuple[str, str | int], int] = {}
        for node in nodes:
            if self.gpus[node] >= shape.gpus and (count := self.room(shape, node)):
                host = self.hosts[node]
                key = host.gpu_type, node if host.domain is None else host.domain
                found[key] = found.get(key, 0) + count
        return found

    def most_instances(self, shape: Shape, nodes: Iterable[int]) -> int:
        """The largest gang of this shape that fits, in whole segments on one GPU type."""
        return in_whole_segments(shape, self.room_by_domain(shape, nodes))

    def holds(self, gang: Gang, nodes: Sequence[int]) -> bool:
        """Whether the job could start on exactly these nodes."""
        return (
            len(nodes) == gang.instances
            and all(
                self.hosts[node].state == "up" and self.room(gang.shape, node) >= count
                for node, count in Counter(nodes).items()
            )
            and len({self.hosts[node].gpu_type for node in nodes}) == 1
            and self.segments_kept(gang, nodes)
        )

    def segments_kept(self, gang: Gang, nodes: Sequence[int]) -> bool:
        size = gang.shape.segment
        if size == 1:
            return True
        return len(nodes) % size == 0 and all(
            self.same_domain(node, nodes[index - index % size]) for index, node in enumerate(nodes)
        )

    def same_domain(self, one: int, other: int) -> bool:
        domain = self.hosts[one].domain
        return one == other or (domain is not None and domain == self.hosts[other].domain)


def in_whole_segments(shape: Shape, room_by_domain: dict[tuple[str, str | int], int]) -> int:
    by_type: dict[str, int] = {}
    for (gpu_type, _), count in room_by_domain.items():
        by_type[gpu_type] = by_type.get(gpu_type, 0) + count - count % shape.segment
    return max(by_type.values(), default=0)
