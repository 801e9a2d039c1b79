"""From a waiting job's record to its shape in the snapshot: its partition, its size and the nodes that it may use.

Slurm runs a job in one of the partitions that it names. Where these set the same terms, the planner may choose among
them. Where they do not, the job is planned in the one that can take it soonest, and that is decided anew each epoch.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from itertools import combinations
from typing import Any, NamedTuple

from gpuplan.api.adapters.marks import clock
from gpuplan.api.adapters.slurm.jobs import terms
from gpuplan.api.adapters.slurm.jobs.unplannable import Unplannable
from gpuplan.api.adapters.slurm.read.records import JobRecord
from gpuplan.api.adapters.slurm.translate import blocks
from gpuplan.api.adapters.slurm.translate.demand import Demand, demand_of
from gpuplan.api.adapters.slurm.translate.headroom import Headroom, Needs, Use, trackable
from gpuplan.api.adapters.slurm.translate.holdings import Holding
from gpuplan.api.adapters.slurm.translate.nodes import Inventory
from gpuplan.api.adapters.slurm.translate.prices import billing
from gpuplan.api.adapters.slurm.translate.reservations import Closure, Reservations
from gpuplan.api.adapters.slurm.translate.running import Running


class Request(NamedTuple):
    """A job, or one component of it, in a partition or in several alike."""

    demand: Demand
    time_limit: float | None
    needs: Needs
    barred_by: str | None
    """The limit that keeps it out whatever else runs."""
    partitions: tuple[str, ...]
    within: str | None = None
    """The label that keeps a gang in one of its partitions."""


class Requests:
    """A long queue holds few kinds of request, so each is worked out once."""

    def __init__(self, inventory: Inventory, headroom: Headroom, running: Running, reservations: Reservations) -> None:
        self._inventory = inventory
        self._site = inventory.site
        self._headroom = headroom
        self._running = running
        self._reservations = reservations
        self._blocks = blocks.Blocks(inventory, running.obstacles)
        self._demands: dict[object, Demand] = {}
        self._amounts = cache(self._trackable)
        self._soonest = cache(self._obstacle)
        self._united = cache(self._unite)
        self._avoiding = cache(self._avoid)
        self._modelled = cache(self._where_modelled)

    def request(self, job: JobRecord, excluded: str, promised: Sequence[str]) -> Request:
        """`excluded` is the owner's `--exclude`, and `promised` are a plan's nodes. Raises `Unplannable`."""
        names = [name for name in job.partition.split(",") if self._site.partition(name).runs_jobs]
        if not names:
            raise Unplannable(f"Its partition {job.partition} is down.")
        if len(names) == 1:
            return self._in_partition(job, names[0], excluded)
        options, refusals = [], []
        for name in [name for name in names if self._admits(name, job)] or names:
            try:
                options.append(self._in_partition(job, name, excluded))
            except Unplannable as refusal:
                refusals.append(refusal)
        if not options:
            raise refusals[0]
        possible = [one for one in options if not one.barred_by and len(one.demand.usable) >= one.demand.instances]
        if len(possible) < 2:
            return (possible or options)[0]
        return self._merged(job, possible) or min(possible, key=lambda one: self._rank(one, promised))

    def shape(
        self, job: JobRecord, request: Request, segment: blocks.Segment, promised: Sequence[str]
    ) -> dict[str, Any]:
        """The fields of a job or role. `segment` is the one in its comment. Raises `Unplannable`."""
        demand, inventory = request.demand, self._inventory
        confined = self._blocks.confine(job, demand.instances, demand.usable, segment, promised)
        each = Holding(demand.gpus, demand.cpus, demand.memory_mib, inventory.resources.taken(demand.gres))
        fields: dict[str, Any] = each.fields(demand.instances) | {
            "distinct_nodes": demand.instances > 1,
            "segment": confined.segment,
            "distinct_domains": confined.distinct_domains,
            "within": confined.within or request.within,
            "gpu_types": inventory.gpu_types(demand.gpu_types),
            "node_selector": inventory.selector(demand.sets | confined.sets),
        }
        if demand.most > demand.instances and segment is None:
            fields |= self._elastic(job, demand, fields["within"])
        if fields["instances"] > 1 and fields["within"] != "domain":
            topology = self._site.partition(request.partitions[0]).topology
            fields["within"] = inventory.fabric(demand.usable, topology, fields["within"])
        return fields

    def _elastic(self, job: JobRecord, demand: Demand, within: str | None) -> dict[str, Any]:
        """The fields of a job such as `-N 2-8`, for the sizes at which Slurm accepts whatever the planner chooses."""
        topology, fewest, most = self._inventory.topology, demand.instances, min(demand.most, len(demand.usable))
        layout = next(filter(None, map(topology.blocks_of, sorted(demand.usable))), None)
        fields: dict[str, Any] = {"min_instances": fewest, "distinct_nodes": True}
        if job.segment:
            most = 0 if fewest % job.segment or "CONSOLIDATE_SEGMENTS" in job.flags else most - most % job.segment
            fields |= {"segment": job.segment, "distinct_domains": "SPREAD_SEGMENTS" in job.flags}
        elif layout:
            most = 0 if within else min(most, layout.base)
            fields |= {"segment": None, "within": "domain"}
        return fields | {"instances": most} if most > fewest else {}

    def _admits(self, name: str, job: JobRecord) -> bool:
        """Slurm checks this at submission too, but takes a list of partitions if any one admits the job."""
        partition = self._site.partition(name)
        return partition.accounts.admits(self._site.accounts.lineage(job.account)) and partition.qoses.admits([job.qos])

    def _in_partition(self, job: JobRecord, name: str, excluded: str) -> Request:
        key = job.request, name, excluded
        if (demand := self._demands.get(key)) is None:
            demand = self._demands[key] = self._modelled(demand_of(job, name, excluded, self._inventory), name)
        limit = terms.time_limit(job, name, self._site)
        needs: Needs = {}
        barred_by = None
        if self._headroom.applies(job, name):
            use = Use(self._amounts(demand, name), limit and limit / 60)
            needs, barred_by = self._headroom.needs(job, name, use), self._headroom.exceeded(job, name, use)
        if closures := self._reservations.closed_to(limit):
            avoiding = self._avoiding(demand, closures)
            if isinstance(avoiding, Unplannable):
                raise Unplannable(str(avoiding), avoiding.reason)
            demand = avoiding
        return Request(demand, limit, needs, barred_by, (name,))

    def _trackable(self, demand: Demand, partition: str) -> dict[str, float]:
        amounts = trackable(demand.instances, demand.gpus, demand.cpus, demand.memory_mib, demand.gres)
        return {**amounts, "jobs": 1, "billing": billing(amounts, self._site.partition(partition).weights, self._site)}

    def _where_modelled(self, demand: Demand, partition: str) -> Demand:
        """A gang keeps off a topology whose rules are not known: Slurm could refuse it after its victims had gone."""
        topology, name = self._inventory.topology, self._site.partition(partition).topology
        if not any(layout.unmodelled for layout in topology.layouts):
            return demand
        if demand.instances == 1:
            return replace(demand, most=1)
        label = f"modelled-topology:{name}"
        nodes = self._inventory.where(label, lambda node: not topology.unmodelled_at(node.record.name, name))
        usable = self._inventory.common(demand.usable, nodes)
        if len(usable) < demand.instances <= len(demand.usable):
            kind = topology.unmodelled_at(min(demand.usable - nodes), name)
            raise Unplannable(
                f"The planner cannot place several nodes on a {kind} topology. Ask an operator to release it."
            )
        return replace(demand, sets=demand.sets | {label: nodes}, usable=usable)

    def _avoid(self, demand: Demand, closures: tuple[Closure, ...]) -> Demand | Unplannable:
        """Keep a job off the reservations that its time limit runs into. A refusal is returned, so that it is kept."""
        for closure in closures:
            if closure.nodes.isdisjoint(demand.usable):
                continue
            label = f"outside-reservation:{closure.name}"
            nodes = self._inventory.where(label, lambda node: node.record.name not in closure.nodes)  # noqa: B023
            usable = self._inventory.common(demand.usable, nodes)
            up = self._inventory.where("up", lambda node: node.state == "up")
            counts = (len(usable), len(demand.usable)), (len(usable & up), len(demand.usable & up))
            if any(left < demand.instances <= before for left, before in counts):
                begins = clock(terms.moment(closure.start))
                message = (
                    f"Its time limit runs into the reservation {closure.name}, which holds its nodes from {begins}."
                )
                return Unplannable(message, closure.reason)
            demand = replace(demand, sets=demand.sets | {label: nodes}, usable=usable)
        return demand

    def _merged(self, job: JobRecord, options: Sequence[Request]) -> Request | None:
        """One request for all the partitions, if they set the same terms and a snapshot can keep a gang in one."""
        first = options[0]
        if any(
            (one.demand.size, one.time_limit, one.needs) != (first.demand.size, first.time_limit, first.needs)
            for one in options
        ):
            return None
        names = tuple(one.partitions[0] for one in options)
        united = self._united(names, tuple(one.demand for one in options), "CONSOLIDATE_SEGMENTS" in job.flags)
        return united and first._replace(demand=united[0], partitions=names, within=united[1])

    def _unite(
        self, names: tuple[str, ...], demands: tuple[Demand, ...], has_within: bool
    ) -> tuple[Demand, str | None] | None:
        """The demand on all the partitions' nodes, and the label that keeps a gang in one of them."""
        usable = frozenset[str]().union(*(demand.usable for demand in demands))
        if widest := next((demand for demand in demands if demand.usable == usable), None):
            return widest, None
        # The nodes that it may use follow from the names of its sets, and from its size.
        label = "|".join("&".join(demand.sets) for demand in demands)
        allowed = frozenset[str]().union(*(self._inventory.common(*demand.sets.values()) for demand in demands))
        united = replace(demands[0], sets={label: allowed}, usable=usable)
        if united.most == 1:
            return united, None
        topology = self._inventory.topology
        members = {name: demand.sets[f"partition:{name}"] for name, demand in zip(names, demands, strict=True)}
        overlap = any(one & other for one, other in combinations(members.values(), 2))
        if overlap or has_within or any(map(topology.blocks_of, usable)):
            return None
        return united, self._inventory.level(f"partitions:{','.join(names)}", members)

    def _rank(self, option: Request, promised: Sequence[str]) -> tuple[bool, bool, float]:
        """The least is best: where it is promised nodes, then within its limits, then where room comes soonest."""
        kept = bool(promised) and option.demand.usable.issuperset(promised)
        return not kept, bool(self._headroom.full(option.needs)), self._soonest(option.demand)

    def _obstacle(self, demand: Demand) -> float:
        """How hard the hardest of the nodes is to get, if the job takes the easiest."""
        held, levels = self._running.held, []
        for name in demand.usable:
            machine = self._inventory.machines[name]
            if machine.state == "up":
                wanted = (
                    held.gpus[name] + demand.gpus,
                    held.cpus[name] + demand.cpus,
                    held.memory_mib[name] + demand.memory_mib,
                )
                levels.append(
                    blocks.IDLE if machine.size.holds(*wanted) else self._running.obstacles.get(name, math.inf)
                )
        return sorted(levels)[demand.instances - 1] if len(levels) >= demand.instances else math.inf
