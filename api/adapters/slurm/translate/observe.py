"""From one reading of Slurm to what the planner sees: first what is held, then what waits, and last the nodes."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from gpuplan.api.adapters.cluster import Observation
from gpuplan.api.adapters.marks import Mark
from gpuplan.api.adapters.slurm.jobs.gpus import asks_for_gpus, asks_for_shards
from gpuplan.api.adapters.slurm.jobs.submissions import Submission, submissions
from gpuplan.api.adapters.slurm.jobs.terms import SiteTerms, moment
from gpuplan.api.adapters.slurm.jobs.unplannable import Unplannable
from gpuplan.api.adapters.slurm.read import tres
from gpuplan.api.adapters.slurm.read.limits import is_limit
from gpuplan.api.adapters.slurm.read.state import State
from gpuplan.api.adapters.slurm.translate.exclusive import with_gpus_implied
from gpuplan.api.adapters.slurm.translate.headroom import Headroom
from gpuplan.api.adapters.slurm.translate.holdings import Holding
from gpuplan.api.adapters.slurm.translate.nodes import Inventory
from gpuplan.api.adapters.slurm.translate.requests import Requests
from gpuplan.api.adapters.slurm.translate.reservations import Reservations
from gpuplan.api.adapters.slurm.translate.running import Running
from gpuplan.api.adapters.slurm.translate.shards import Shards
from gpuplan.api.adapters.slurm.translate.waiting import COMPONENT, Waiting
from gpuplan.models.schema import Job, Node


def observe(state: State, adopt: bool | None, chosen: SiteTerms | None = None) -> Observation:
    """`adopt` is as for `submissions`."""
    state = with_gpus_implied(state)
    return observe_queue(state, submissions(state.jobs, adopt), chosen or SiteTerms())


def observe_queue(state: State, queue: Sequence[Submission], chosen: SiteTerms) -> Observation:
    """`queue` is the state's jobs."""
    return _Observer(state, queue, chosen).observation()


class _Observer:
    def __init__(self, state: State, queue: Sequence[Submission], chosen: SiteTerms) -> None:
        self._state = state
        self._managed = [job for job in queue if job.managed]
        self._pending = [job for job in self._managed if job.lead.pending]
        self._inventory = inventory = Inventory(state, _cpu_partitions(self._managed))
        self._headroom = Headroom(state)
        self._running = running = Running(state, inventory, self._headroom, chosen)
        for job in queue:
            if job.holds_nodes:
                running.add(job)
            elif job.managed and job.lead.finished:
                running.add_ended(job)
        running.add_unlisted()
        ready = (job for job in self._pending if not (job.holds_nodes or job.ineligible or job.with_slurm))
        self._ready = sorted(ready, key=_order)
        self._reservations = Reservations(state, inventory, running.busy_until)
        whole_gpus_wanted = any(asks_for_gpus(part) for job in self._ready for part in job.parts)
        self._shards = [
            Shards(inventory, running.held, kind, whole_gpus_wanted=whole_gpus_wanted) for kind in tres.SHARED
        ]
        requests = Requests(inventory, self._headroom, running, self._reservations)
        self._waiting = Waiting(state, inventory, self._headroom, requests, self._shards, chosen)
        self._jobs: list[Job] = []
        self._marks: dict[str, Mark] = {}
        self._unplannable: dict[str, Unplannable] = {}
        self._grouped: set[str] = set()

    def observation(self) -> Observation:
        state, running, inventory = self._state, self._running, self._inventory
        for job in self._managed:
            if job.handle in running.jobs:
                self._add(job, [self._waiting.movable(job, running.jobs[job.handle])])
        self._waiting.note_refusals(self._pending)
        for job in self._ready:
            self._add_waiting(job)
        for shards in self._shards:
            if shards.total and any(asks_for_shards(part) for job in self._ready for part in job.parts):
                for node, amount in shards.withheld():
                    running.add_stand_in(f"{shards.kind}s@{node}", node, Holding(0, resources={shards.kind: amount}))
        released = {job.handle: job for job in self._pending if job.released and not (job.with_slurm or job.keeps_room)}
        delays = {handle: _delay(job) for handle, job in released.items()}
        # Only the backfill scheduler starts a heterogeneous job, or one behind a partition of a higher tier.
        slow = (handle for handle, job in released.items() if job.lead.het_job_id or delays[handle] == "Priority")
        return Observation(
            now=state.now,
            nodes=self._nodes(),
            jobs=self._jobs,
            foreign=running.foreign,
            marks=self._marks,
            launching=frozenset(released),
            delays=delays,
            refused=frozenset(handle for handle, reason in delays.items() if is_limit(reason)),
            slow_starts=dict.fromkeys(slow, 2 * state.site.backfill_interval),
            unplannable={job_id: str(why) for job_id, why in self._unplannable.items()},
            wait_reasons={job_id: why.reason for job_id, why in self._unplannable.items()},
            grouped=frozenset(self._grouped),
            budgets=state.site.accounts.budgets,
            limits=self._headroom.limits(),
            bookings=self._reservations.bookings,
            prices=inventory.resources.priced(inventory.prices.by_name()),
            ended=running.ended,
            ends={job.handle: moment(job.lead.end_time) for job in self._managed if job.lead.in_last_epilog},
            handed_over=any(job.stamp and job.stamp.handed_over for job in self._pending),
            warnings=[
                *state.site.warnings,
                *inventory.warnings(),
                *self._reservations.warnings,
                *sorted(self._waiting.warnings),
            ],
        )

    def _add_waiting(self, job: Submission) -> None:
        try:
            jobs = self._waiting.jobs_of(job)
        except Unplannable as why:
            first = next(job.ids(), job.handle)
            self._unplannable[first] = why
            self._marks |= {first: job.stamp.mark} if job.stamp else {}
            return
        self._add(job, jobs)
        self._grouped.update(task.id for task in jobs[1:])

    def _add(self, job: Submission, jobs: Sequence[Job]) -> None:
        self._jobs += jobs
        if job.stamp:
            self._marks.update((one.id, job.stamp.mark) for one in jobs)

    def _nodes(self) -> list[Node]:
        """Each less what is held on it that the snapshot's jobs do not show."""
        inventory, held, shown = self._inventory, self._running.held, self._running.in_snapshot
        labels = inventory.labels()
        components = {COMPONENT: 1} if any(job.lead.het_job_id for job in self._ready) else {}
        counts_memory = inventory.site.counts_memory is not False
        nodes = []
        for name, machine in inventory.machines.items():
            size, offered = machine.size, inventory.resources.offered(tres.entries(machine.record.gres))
            outside: Counter[str] = held.resources[name] - shown.resources[name]
            cpus = max(size.cpus - held.cpus[name], 0) + shown.cpus[name]
            memory_mib = max(size.memory_mib - held.memory_mib[name], 0) + shown.memory_mib[name]
            node = Node(
                id=name,
                gpus=size.gpus,
                gpu_type=machine.gpu_type,
                domain=inventory.topology.domain(name),
                state=machine.state,
                cpus=cpus if size.cpus else None,
                memory_gib=memory_mib / 1024 if size.memory_mib and counts_memory else None,
                labels=labels.get(name, {}),
                resources={key: max(amount - outside[key], 0) for key, amount in offered.items()} | components,
                maintenance=self._reservations.windows.get(name, []),
            )
            nodes.append(node)
        return nodes


def _cpu_partitions(managed: Sequence[Submission]) -> set[str]:
    """Those of the components that ask for no GPU."""
    parts = (part for job in managed if job.lead.het_job_id for part in job.parts if not part.finished)
    return {name for part in parts if not asks_for_gpus(part) for name in part.partition.split(",")}


def _order(job: Submission) -> tuple[int, bool, int]:
    """An array's tasks in their order. Those with a record of their own come first: they may hold a promise."""
    lead = job.lead
    return lead.array_job_id or lead.job_id, bool(lead.array_task_string), lead.array_task_id or 0


def _delay(job: Submission) -> str:
    """Slurm's reason why a released job has not started: a limit, if any component meets one."""
    reasons = [part.state_reason for part in job.parts]
    return next(filter(is_limit, reasons), reasons[0])
