"""From one reading of Slurm to what the planner sees."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from itertools import islice
from typing import Any

from pydantic import ValidationError

from gpuplan.api.adapters.cluster import FAR_OFF, Observation
from gpuplan.api.adapters.marks import Mark, with_mark
from gpuplan.api.adapters.slurm import blocks, ownership, tres
from gpuplan.api.adapters.slurm.demand import demand_of
from gpuplan.api.adapters.slurm.holdings import Gang, Share, Usage, as_gang, holdings_of
from gpuplan.api.adapters.slurm.inventory import Inventory
from gpuplan.api.adapters.slurm.records import JobRecord
from gpuplan.api.adapters.slurm.stamp import Stamp, read_stamp
from gpuplan.api.adapters.slurm.state import State
from gpuplan.api.adapters.slurm.wishes import Unplannable, Wishes, read_wishes
from gpuplan.models.schema import Job, Run

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def observe(state: State, adopt: bool | None) -> Observation:
    """With `adopt` every GPU job is the planner's. None decides by the queue: yes until some job is stamped."""
    if adopt is None:
        adopt = not any(read_stamp(job.admin_comment) for job in state.jobs)
    return _Observer(state, adopt).observation()


class _Observer:
    def __init__(self, state: State, adopt: bool) -> None:
        self._state = state
        self._inventory = Inventory(state)
        self._managed = {job.job_id for job in state.jobs if ownership.is_managed(job, adopt)}
        self._jobs: list[Job] = []
        self._foreign: list[Job] = []
        self._marks: dict[str, Mark] = {}
        self._unplannable: dict[str, str] = {}
        self._held = Usage()
        self._in_snapshot = Usage()
        self._obstacles: dict[str, float] = {}
        self._blocks = blocks.Blocks(self._inventory, self._obstacles)

    def observation(self) -> Observation:
        state = self._state
        for record in state.jobs:
            if record.holds_nodes:
                self._add_running(record)
        self._add_unlisted_use()
        waiting = [job for job in state.jobs if job.pending and job.job_id in self._managed]
        throttles = ownership.Throttles(state.jobs)
        # Tasks with a record of their own come first: they may hold a promise.
        for record in sorted(waiting, key=lambda job: (bool(job.array_task_string), job.job_id)):
            if not record.holds_nodes and not ownership.left_alone(record):
                self._add_waiting(record, throttles)
        outside = self._held.cpus - self._in_snapshot.cpus, self._held.memory_mib - self._in_snapshot.memory_mib
        released = {
            ownership.handle_of(job): job.state_reason for job in waiting if ownership.could_start_unplanned(job)
        }
        return Observation(
            now=state.now,
            nodes=self._inventory.nodes(*outside),
            jobs=self._jobs,
            foreign=self._foreign,
            marks=self._marks,
            launching=frozenset(released),
            delays=released,
            unplannable=self._unplannable,
            budgets=state.site.accounts.budgets,
            warnings=[*state.site.warnings, *self._warnings()],
        )

    def _add_running(self, record: JobRecord) -> None:
        holdings = holdings_of(record)
        self._held.add(holdings.items())
        machines, managed = self._inventory.machines, record.job_id in self._managed and not record.het_job_id
        # With a node down, other people's work would count as a broken gang, whose room may be handed on.
        nodes = [node for node in holdings if managed or node not in machines or machines[node].state != "down"]
        gang = as_gang(holdings, self._inventory.in_order(nodes))
        if gang is None:
            return
        self._in_snapshot.add((node, gang.each) for node in gang.nodes)
        started_at = _time(record.start_time or record.submit_time)
        if not managed:
            self._add_foreign(record.id, gang, started_at, record.completing)
            return
        job = self._running_job(record, gang, started_at)
        self._jobs.append(job)
        self._note_obstacle(job)

    def _running_job(self, record: JobRecord, gang: Gang, started_at: datetime) -> Job:
        stamp, wishes = self._stamp(record, record.id), Wishes()
        with suppress(Unplannable):
            wishes = read_wishes(record.comment)
        fields = self._common(record, stamp, wishes) | _gang_fields(gang)
        if record.segment and len(gang.nodes) % record.segment == 0:
            fields["segment"] = record.segment
        if wishes.migratable and fields["resumable"]:
            fields |= self._movable(record, stamp, wishes, gang)
        if record.pending:
            # Slurm has already forgotten when a requeued run began, and the ledger would take it for a new one.
            fields["budget"] = None
        return Job(id=record.id, run=Run(started_at=started_at, nodes=gang.nodes, stopping=record.completing), **fields)

    def _movable(self, record: JobRecord, stamp: Stamp, wishes: Wishes, gang: Gang) -> dict[str, Any]:
        """A job may move if asking afresh gives the gang that it has, in one block or by its own segments."""
        with suppress(Unplannable):
            if len(gang.nodes) == 1 or record.segment or len(set(map(self._domain_in_blocks, gang.nodes))) == 1:
                asked = self._request(record, stamp, wishes)
                if (asked["instances"], asked["gpus_per_instance"]) == (len(gang.nodes), gang.each.gpus):
                    return asked | _gang_fields(gang) | {"migratable": True}
        return {}

    def _domain_in_blocks(self, node: str) -> str | None:
        topology = self._inventory.topology
        return topology.domain(node) if topology.blocks_of(node) else None

    def _add_foreign(self, job_id: str, gang: Gang, started_at: datetime, stopping: bool = False) -> None:
        run = Run(started_at=started_at, nodes=gang.nodes, protected_until=FAR_OFF, stopping=stopping)
        self._foreign.append(Job(id=job_id, run=run, resumable=False, **_gang_fields(gang)))
        self._note_obstacle(self._foreign[-1])

    def _add_unlisted_use(self) -> None:
        """GPUs shared out as shards, and whatever a node reports in use beyond the jobs that could be read."""
        for name, machine in self._inventory.machines.items():
            record, gpus = machine.record, tres.shared_gpus(machine.record.gres_used)
            if not self._state.site.lists_every_job:
                gpus += max(tres.gpus(record.gres_used) - self._held.gpus[name], 0)
                self._held.cpus[name] = max(self._held.cpus[name], record.alloc_cpus)
                self._held.memory_mib[name] = max(self._held.memory_mib[name], record.alloc_memory)
            if gpus and machine.state != "down":
                self._add_foreign(f"unlisted@{name}", Gang(Share(gpus, 0, 0), [name]), _EPOCH)

    def _note_obstacle(self, job: Job) -> None:
        now, run = self._state.now, with_mark(job, self._marks.get(job.id), self._state.now).run
        if run is None or run.stopping:
            return
        funded = bool(job.budget and job.min_runtime)
        until = run.protected_until or run.started_at + timedelta(seconds=min(job.min_runtime * funded, 1e9))
        level = until.timestamp() if until > now else blocks.UNPROTECTED if funded else blocks.SPARE
        for node in run.nodes:
            self._obstacles[node] = max(self._obstacles.get(node, blocks.IDLE), level)

    def _add_waiting(self, record: JobRecord, throttles: ownership.Throttles) -> None:
        try:
            job = self._waiting_job(record)
        except Unplannable as error:
            first = next(ownership.ids_of(record), record.id)
            self._stamp(record, first)
            self._unplannable[first] = str(error)
            return
        # More tasks than the cluster could run at once add nothing to a plan.
        most = self._inventory.total_gpus // (job.instances * job.gpus_per_instance) + 1
        for job_id in islice(ownership.ids_of(record), max(most, 16)):
            if not throttles.admit(record):
                break
            self._stamp(record, job_id)
            self._jobs.append(job.model_copy(update={"id": job_id}))

    def _waiting_job(self, record: JobRecord) -> Job:
        stamp, wishes = read_stamp(record.admin_comment) or Stamp(), read_wishes(record.comment)
        fields = self._common(record, stamp, wishes) | self._request(record, stamp, wishes)
        eligible = _time(record.eligible_time)
        try:
            return Job(id=record.id, not_before=eligible if eligible > self._state.now else None, **fields)
        except ValidationError as error:
            fault = error.errors()[0]
            raise Unplannable(f"Its {fault['loc'][0]} is beyond what the planner takes: {fault['msg']}.") from None

    def _request(self, record: JobRecord, stamp: Stamp, wishes: Wishes) -> dict[str, Any]:
        excluded = record.excluded_nodes if stamp.excluded is None else stamp.excluded
        demand = demand_of(record, excluded, self._inventory)
        confined = self._blocks.confine(record, demand, wishes.segment, stamp.mark.nodes)
        return _gang_fields(Gang(Share(demand.gpus, demand.cpus, demand.memory_mib), [])) | {
            "instances": demand.instances,
            "distinct_nodes": demand.instances > 1,
            "segment": confined.segment,
            "gpu_types": [demand.gpu_type] if demand.gpu_type else [],
            "node_selector": self._inventory.selector(demand.sets | confined.sets),
        }

    def _common(self, record: JobRecord, stamp: Stamp, wishes: Wishes) -> dict[str, Any]:
        submitted = stamp.submitted or record.submit_time
        return {
            "budget": self._state.site.accounts.budget_of(record.account),
            "min_runtime": min(wishes.min_runtime, record.time_limit * 60 or wishes.min_runtime),
            "resumable": wishes.resumable and record.requeue and record.batch_flag,
            "priority": -record.nice if wishes.priority is None else wishes.priority,
            "submitted_at": _time(submitted) if submitted else None,
            "restarts": record.restart_cnt,
        }

    def _stamp(self, record: JobRecord, job_id: str) -> Stamp:
        """Also reports the job's mark."""
        if stamp := read_stamp(record.admin_comment):
            self._marks[job_id] = stamp.mark
        return stamp or Stamp()

    def _warnings(self) -> Iterator[str]:
        machines, topology = self._inventory.machines, self._inventory.topology
        if not machines:
            yield "No node has GPUs among its Gres."
        elif topology.given and not any(map(topology.domain, machines)):
            yield "The topology names none of the GPU nodes, so each is a domain alone."
        for label in self._inventory.unmatched():
            yield f"A job asks for {label}, which no GPU node matches."
        for gpu_type in sorted({machine.gpu_type for machine in machines.values() if "+" in machine.gpu_type}):
            yield f"Nodes that mix GPU types ({gpu_type}) take only jobs that ask for no type."


def _gang_fields(gang: Gang) -> dict[str, Any]:
    return {
        "instances": len(gang.nodes),
        "gpus_per_instance": gang.each.gpus,
        "cpus_per_instance": gang.each.cpus,
        "memory_gib_per_instance": gang.each.memory_mib / 1024,
    }


def _time(seconds: int) -> datetime:
    return _EPOCH + timedelta(seconds=seconds)
