"""How a room falls short of a job: which role does not fit, at which level, and for want of what."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import replace

import numpy as np

from gpuplan.models.problem import Problem, fitting
from gpuplan.models.problem.jobs import PlannedJob, PlannedRole
from gpuplan.models.problem.resources import GPUS, Floats, Mask
from gpuplan.models.problem.segments import Openings, most_instances, openings, segments_by
from gpuplan.models.problem.topology import DOMAIN, NodeSet
from gpuplan.models.words import counted
from gpuplan.planner.report.rooms import Rooms, SupposedRoom

_RESOURCE_WORDS = {"cpus": "CPUs", "memory_gib": "memory"}


class Shortages:
    """Each answer is the end of a sentence whose subject is the room."""

    def __init__(self, problem: Problem, rooms: Rooms) -> None:
        self._topology, self._rooms = problem.topology, rooms
        self._resources = [_RESOURCE_WORDS.get(name, name) for name in problem.resources.names]
        self._said: dict[Hashable, str] = {}

    def of(self, job: PlannedJob, room: SupposedRoom, nodes: NodeSet) -> str:
        """For a job that these nodes of the room do not hold."""
        names = [role.name for role in job.spec.roles]
        key = job.shape, room, nodes, *names
        if key not in self._said:
            self._said[key] = self._of_job(job, names, room, nodes)
        return self._said[key]

    def _of_job(self, job: PlannedJob, names: list[str], room: SupposedRoom, nodes: NodeSet) -> str:
        if not names:
            return self._of_role(job.shape.roles[0], room, nodes, "") or "does not hold it"
        within = job.shape.within
        for name, role in zip(names, job.shape.roles, strict=True):
            if shortage := self._of_role(role, room, nodes, name):
                return shortage
            alone = replace(job.shape, roles=(role,), gpus=role.gpus * role.instances)
            if within and next(fitting.scopes(self._topology, alone, room.left, nodes.mask), None) is None:
                return f"has no {within} that holds all of role {name}"
        return "holds each role alone, but not all together" + (f" within one {within}" if within else "")

    def _of_role(self, role: PlannedRole, room: SupposedRoom, nodes: NodeSet, name: str) -> str | None:
        """None if the role would fit alone."""
        most_gpus = self._rooms.outline(room, nodes, role.nodes).best_node[GPUS]
        if most_gpus < role.gpus:
            has = f"at most {counted(most_gpus, 'GPU')} on a node" if most_gpus > 0 else "no GPU"
            has = has if role.gpus else "no node"
            return f"has {has} that {f'role {name}' if name else 'it'} may use"
        found = openings(role, room.left, nodes.mask)
        if (most := most_instances(self._topology, role, found)) >= role.instances:
            return None
        if lacking := self._lacking(role, room.left, nodes.mask):
            whose = f" for role {name}" if name else ""
            if role.gpus:
                return f"has the GPUs{whose}, but not enough {lacking} beside them"
            return f"does not have enough {lacking}{whose}"
        if role.instances == 1:
            return f"has no place for {f'role {name}' if name else 'it'}"
        instances = f"of the {role.instances:,} instances of role {name}" if name else "of them"
        count, where = self._best(role, found, most)
        return f"holds {f'only {count:,}' if count else 'none'} {instances}{where}"

    def _lacking(self, role: PlannedRole, left: Floats, usable: Mask) -> str | None:
        """The first resource that keeps a role out of a room which has the GPUs for it."""
        needed = [resource for resource, amount in enumerate(role.need) if amount and resource != GPUS]
        if not needed:
            return None
        need = [role.gpus] + [0] * (len(role.need) - 1)
        if not fitting.role_fits(self._topology, replace(role, need=tuple(need)), left, usable):
            return None
        for resource in needed[:-1]:
            need[resource] = role.need[resource]
            if not fitting.role_fits(self._topology, replace(role, need=tuple(need)), left, usable):
                return self._resources[resource]
        return self._resources[needed[-1]]

    def _best(self, role: PlannedRole, found: Openings, most: int) -> tuple[int, str]:
        """The most instances that fit, and where: at the level that holds back the rest."""
        topology, anywhere = self._topology, int(found.counts.sum())
        if anywhere and role.segment > 1 and not most:
            domains = topology.level(*role.levels, DOMAIN)[found.nodes]
            in_domains = np.bincount(domains, found.counts)
            best = topology.nodes[found.nodes[(domains == in_domains.argmax()).argmax()]]
            return int(in_domains.max()), f" in the best domain, {best.domain or best.id}"
        if most == anywhere:
            return most, ""
        if role.within:
            groups = topology.level(*role.levels)[found.nodes]
            node = int(found.nodes[(groups == segments_by(topology, role, found, role.levels).argmax()).argmax()])
            value = topology.value(node, role.within)
            return most, f" in the best {role.within}, {value if isinstance(value, str) else topology.nodes[node].id}"
        if role.distinct_domains:
            return most, " in distinct domains"
        return most, " in whole segments" if role.segment > 1 else " on one type of GPU"
