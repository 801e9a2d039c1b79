"""The jobs that hold nodes, or have just left them: the planner's own, and other people's work."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from statistics import fmean
from typing import Any

from gpuplan.api.adapters.cluster import FAR_OFF, Ended
from gpuplan.api.adapters.marks import with_mark
from gpuplan.api.adapters.slurm.jobs import terms
from gpuplan.api.adapters.slurm.jobs.comment import Comment
from gpuplan.api.adapters.slurm.jobs.submissions import Submission
from gpuplan.api.adapters.slurm.jobs.unplannable import Unplannable
from gpuplan.api.adapters.slurm.read import text as plain
from gpuplan.api.adapters.slurm.read import tres
from gpuplan.api.adapters.slurm.read.records import JobRecord
from gpuplan.api.adapters.slurm.read.state import State
from gpuplan.api.adapters.slurm.translate import blocks
from gpuplan.api.adapters.slurm.translate.headroom import Headroom, Use, trackable
from gpuplan.api.adapters.slurm.translate.holdings import Gang, Holding, Usage, as_gang, holdings_of
from gpuplan.api.adapters.slurm.translate.nodes import Inventory
from gpuplan.api.adapters.slurm.translate.shards import gpus_in_parts
from gpuplan.models.schema import Job, Run


class Running:
    """Takes in all that is held, so that the waiting jobs can be set against it."""

    def __init__(self, state: State, inventory: Inventory, headroom: Headroom, chosen: terms.SiteTerms) -> None:
        self._now = state.now
        self._site = state.site
        self._inventory = inventory
        self._headroom = headroom
        self._chosen = chosen
        self._tenants = Counter(node for job in state.jobs if job.holds_nodes for node in plain.hosts(job.nodes))
        self.jobs: dict[str, Job] = {}
        self.foreign: list[Job] = []
        self.ended: list[Ended] = []
        self.held = Usage()
        self.in_snapshot = Usage()
        """The part of `held` that the snapshot's jobs show. The rest comes off the nodes."""
        self.obstacles: dict[str, float] = {}
        self.busy_until: dict[str, float] = {}

    def add(self, job: Submission) -> None:
        """Take in a job that holds nodes."""
        parts = [part for part in job.parts if part.holds_nodes]
        holdings = [self._holdings(part) for part in parts]
        for held in holdings:
            self.held.add(held.items())
        limit = self._time_limit(parts)
        # The planner takes a job past its limit as gone, while Slurm counts it until it has ended it.
        overdue = limit is not None and parts[0].start_time + limit <= self._now.timestamp()
        named = [
            name
            for part, held in zip(parts, holdings, strict=True)
            for name in self._count(part, held, limit, planned=job.managed and not overdue)
        ]
        if job.managed:
            self._add_managed(job, parts, holdings, limit, named)
            return
        for part, held in zip(parts, holdings, strict=True):
            self._add_others(part, held, limit)

    def add_ended(self, job: Submission) -> None:
        """Take in a job of the planner's that has finished."""
        parts = [part for part in job.parts if part.finished]
        holdings = [holdings_of(part, self._inventory.resources) for part in parts]
        if ran := self._job(job, parts, holdings, None):
            ran = with_mark(ran, job.stamp.mark if job.stamp else None, self._now)
            self.ended.append(Ended(ran, terms.moment(max(part.end_time for part in parts)), parts[0].job_state[0]))

    def add_unlisted(self) -> None:
        """GPUs that no job shows: given out in parts, reported in use by their node, or idle behind an epilog."""
        for name, machine in self._inventory.machines.items():
            record, gpus = machine.record, gpus_in_parts(machine, self.held)
            if not self._site.lists_every_job:
                gpus += max(tres.gpus(record.gres_used) - self.held.gpus[name], 0)
                self.held.cpus[name] = max(self.held.cpus[name], record.alloc_cpus)
                self.held.memory_mib[name] = max(self.held.memory_mib[name], record.alloc_memory)
                self.held.resources[name] |= Counter(self._inventory.resources.taken(tres.entries(record.gres_used)))
            if gpus and machine.state != "down":
                self.held.gpus[name] += gpus
                self.add_stand_in(f"unlisted@{name}", name, Holding(gpus))
                self._note_obstacle(self.foreign[-1])
            if machine.state == "up" and machine.in_epilog and (idle := machine.size.gpus - self.held.gpus[name]) > 0:
                self.add_stand_in(f"epilog@{name}", name, Holding(idle), exiting=True)

    def add_stand_in(self, job_id: str, node: str, holding: Holding, *, exiting: bool = False) -> None:
        """Keep something on a node from every plan or, if it is `exiting`, have a start wait for it."""
        run = Run(started_at=terms.moment(0), nodes=[node], protected_until=FAR_OFF, stopping=exiting)
        self.foreign.append(Job(id=job_id, run=run, resumable=False, **holding.fields(1)))

    def _holdings(self, part: JobRecord) -> dict[str, Holding]:
        """A job that keeps others off its nodes holds all of them, whatever it uses."""
        holdings = holdings_of(part, self._inventory.resources)
        if not (part.keeps_out or self._site.partition(part.partition).keeps_out):
            return holdings
        for name in holdings.keys() & self._inventory.machines.keys():
            size, own = self._inventory.machines[name].size, holdings[name]
            if self._tenants[name] == 1:
                holdings[name] = own._replace(gpus=size.gpus if own.gpus else 0, cpus=max(size.cpus, own.cpus))
            else:
                self.held.cpus[name] += size.cpus
        return holdings

    def _time_limit(self, parts: Sequence[JobRecord]) -> float | None:
        """Under an `OverTimeLimit`, a run that has reached its limit is not yet on its way out."""
        limit = terms.shortest([terms.time_limit(part, part.partition, self._site) for part in parts])
        if limit is None or parts[0].start_time + limit > self._now.timestamp():
            return limit
        own = self._site.partition(parts[0].partition).over_time
        limit += self._site.over_time if own is None else own
        return limit if math.isfinite(limit) else None

    def _count(self, part: JobRecord, held: Mapping[str, Holding], limit: float | None, *, planned: bool) -> list[str]:
        """Slurm stops counting a job against limits as soon as it begins to exit."""
        if part.completing or not self._headroom.applies(part, part.partition):
            return []
        amounts: Counter[str] = Counter(jobs=1)
        for holding in held.values():
            amounts.update(trackable(1, holding.gpus, holding.cpus, holding.memory_mib, holding.gres))
        minutes = limit and max(part.start_time + limit - self._now.timestamp(), 0) / 60
        return self._headroom.count(
            part, Use({**amounts, **tres.amounts(part.tres_alloc_str)}, minutes), planned=planned
        )

    def _add_managed(
        self,
        job: Submission,
        parts: Sequence[JobRecord],
        holdings: Sequence[Mapping[str, Holding]],
        limit: float | None,
        named: Sequence[str],
    ) -> None:
        planned = self._job(job, parts, holdings, limit)
        if planned is None or planned.run is None:
            return
        for gang in filter(None, map(self._gang, holdings)):
            self.in_snapshot.add((node, gang.each) for node in gang.nodes)
        self.jobs[job.handle] = planned.model_copy(update={"limits": sorted(set(named))})
        self._note_obstacle(with_mark(planned, job.stamp.mark if job.stamp else None, self._now))
        end = 0 if planned.run.stopping else math.inf if limit is None else parts[0].start_time + limit
        for node in planned.run.nodes:
            self.busy_until[node] = max(self.busy_until.get(node, 0), end)

    def _job(
        self,
        job: Submission,
        parts: Sequence[JobRecord],
        holdings: Sequence[Mapping[str, Holding]],
        limit: float | None,
    ) -> Job | None:
        """A setting in the comment that cannot be read is passed over: the job runs anyway."""
        comment = Comment()
        with suppress(Unplannable):
            comment = self._chosen.comment(job.lead)
        gangs = [(part, gang) for part, held in zip(parts, holdings, strict=True) if (gang := self._gang(held))]
        if not gangs:
            return None
        fields = terms.terms(job, comment, limit, self._site, self._chosen)
        fields["usage_factor"] *= self._against_the_mean(holdings)
        if job.lead.het_job_id:
            fields["roles"] = [_shape(part, gang) | {"name": str(part.het_job_offset)} for part, gang in gangs]
        else:
            fields |= _shape(*gangs[0])
        if any(part.pending for part in job.parts):
            # Slurm has already forgotten when a requeued run began, and the ledger would take it for a new one.
            fields["budget"] = None
        run = Run(
            started_at=_started_at(parts[0]),
            nodes=[node for _, gang in gangs for node in gang.nodes],
            stopping=all(part.completing for part in parts),
        )
        return Job(id=job.handle, run=run, **fields)

    def _against_the_mean(self, holdings: Sequence[Mapping[str, Holding]]) -> float:
        """On nodes with several types of GPU, a job pays for those that it has."""
        machines, prices = self._inventory.machines, self._inventory.prices
        held = [(machines[name], each) for part in holdings for name, each in part.items() if name in machines]
        if not any("+" in machine.gpu_type for machine, _ in held):
            return 1.0
        return fmean(prices.against_the_mean(machine.record, each.gres) for machine, each in held)

    def _gang(self, holdings: Mapping[str, Holding]) -> Gang | None:
        return as_gang(holdings, self._inventory.in_order(holdings))

    def _add_others(self, part: JobRecord, holdings: Mapping[str, Holding], limit: float | None) -> None:
        """It is left off nodes that are down, or it would be a broken gang, whose room may be handed on."""
        machines = self._inventory.machines
        shown = [node for node, holding in holdings.items() if holding.gpus] or holdings.keys() & machines.keys()
        nodes = [node for node in shown if node not in machines or machines[node].state != "down"]
        if gang := as_gang(holdings, self._inventory.in_order(nodes)):
            self.in_snapshot.add((node, gang.each) for node in gang.nodes)
            run = Run(started_at=_started_at(part), nodes=gang.nodes, protected_until=FAR_OFF, stopping=part.completing)
            # The time that a job is suspended does not count against its limit.
            limit = limit if "RUNNING" in part.job_state and not part.pre_sus_time else None
            fields = gang.each.fields(len(gang.nodes))
            self.foreign.append(Job(id=part.id, run=run, resumable=False, time_limit=limit, **fields))
            self._note_obstacle(self.foreign[-1])

    def _note_obstacle(self, job: Job) -> None:
        run = job.run
        if run is None or run.stopping or not (job.gpus or job.budget):
            return
        funded = bool(job.budget and job.min_runtime)
        until = run.protected_until or run.started_at + timedelta(seconds=min(job.min_runtime * funded, 1e9))
        if job.time_limit:
            until = min(until, run.started_at + timedelta(seconds=job.time_limit))
        level = until.timestamp() if until > self._now else blocks.UNPROTECTED if funded else blocks.SPARE
        for node in run.nodes:
            self.obstacles[node] = max(self.obstacles.get(node, blocks.IDLE), level)


def _started_at(part: JobRecord) -> datetime:
    return terms.moment(part.start_time or part.submit_time)


def _shape(part: JobRecord, gang: Gang) -> dict[str, Any]:
    in_segments = part.segment and len(gang.nodes) % part.segment == 0
    return gang.each.fields(len(gang.nodes)) | {"segment": part.segment if in_segments else None}
