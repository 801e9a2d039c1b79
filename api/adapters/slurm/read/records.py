"""Jobs, nodes and reservations as Slurm reports them, in one shape whatever its version.

Each field's annotation says how its JSON is read; `documents` applies them.
"""

from __future__ import annotations

import re
from typing import Annotated, Any, NamedTuple

from pydantic import AfterValidator, BeforeValidator, Field

from gpuplan.api.adapters.slurm.read import text as plain
from gpuplan.api.adapters.slurm.read import tres

NO_TIME_LIMIT = 525_600
"""The minutes that Slurm gives a running job that has no limit: a year."""

# Slurm writes "no value" and "infinite" as the top two numbers of the field's width.
_SENTINELS = (2**32 - 2, 2**32 - 1, 2**64 - 2, 2**64 - 1)
_LAST_TIME = 7_000_000_000
_PENDING = frozenset({"PENDING", "REQUEUED", "REQUEUE_HOLD"})
_ACTIVE = frozenset({"RUNNING", "CONFIGURING", "COMPLETING", "SUSPENDED", "STOPPED", "SIGNALING", "RESIZING"})


def _words(value: object) -> object:
    return [word for word in re.split("[,+]", value) if word] if isinstance(value, str) else value


def _number(value: Any) -> Any:
    if isinstance(value, dict) and "number" in value:
        unset = str(value.get("set")).lower() == "false" or str(value.get("infinite")).lower() == "true"
        value = 0 if unset else value["number"]
    return 0 if value in _SENTINELS or value == "" else value


def _checked_hosts(text: str) -> str:
    plain.hosts(text)
    return text


Number = Annotated[int, BeforeValidator(_number)]
"""0 also stands for unset and for infinite."""
Count = Annotated[Number, AfterValidator(lambda number: max(number, 0))]
Time = Annotated[Number, AfterValidator(lambda seconds: min(max(seconds, 0), _LAST_TIME))]
Words = Annotated[tuple[str, ...], BeforeValidator(_words)]
States = Annotated[Words, AfterValidator(lambda words: tuple(word.strip().upper() for word in words))]
Hosts = Annotated[str, AfterValidator(_checked_hosts)]


class Allocated(NamedTuple):
    """What a job was given on one node."""

    cpus: int | None
    memory_mib: int


def _allocation(resources: Any) -> dict[str, Allocated]:
    """From 24.05 Slurm gives CPUs and memory by node. 23.02 and 23.11 give memory, and cores but not CPUs."""
    try:
        if "allocated_nodes" in resources:
            older = resources["allocated_nodes"]
            return {str(node["nodename"]): Allocated(None, max(int(node["memory_allocated"]), 0)) for node in older}
        return {
            str(node["name"]): Allocated(max(int(node["cpus"]["count"]), 0), max(int(node["memory"]["allocated"]), 0))
            for node in resources["nodes"]["allocation"]
        }
    except (KeyError, TypeError, ValueError):
        return {}


def _task(value: Any) -> Any:
    """Task 0 is a task, so here "no value" is None."""
    if isinstance(value, dict):
        value = value.get("number") if str(value.get("set")).lower() == "true" else None
    return None if value in _SENTINELS else value


class JobRecord(NamedTuple):
    """Fields are named as in `squeue --json`. Memory is in MiB, and `time_limit` in minutes."""

    job_id: int
    job_state: States
    name: str = ""
    state_reason: str = ""
    priority: Number = 1
    nice: Number = 0
    account: str = ""
    user_name: str = ""
    qos: str = ""
    comment: str = ""
    admin_comment: str = ""
    submit_line: str = ""
    dependency: str = ""
    array_job_id: Count = 0
    array_task_id: Annotated[int | None, BeforeValidator(_task)] = None
    array_task_string: str = ""
    array_max_tasks: Count = 0
    het_job_id: Count = 0
    het_job_offset: Count = 0
    restart_cnt: Count = 0
    submit_time: Time = 0
    eligible_time: Time = 0
    start_time: Time = 0
    end_time: Time = 0
    pre_sus_time: Count = 0
    time_limit: Count = 0
    time_minimum: Count = 0
    nodes: Hosts = ""
    excluded_nodes: Hosts = ""
    tres_alloc_str: str = ""
    job_resources: Annotated[dict[str, Allocated] | None, BeforeValidator(_allocation)] = None
    # From here on, its request: what many jobs of a long queue have in common.
    partition: str = ""
    extra: str = ""
    notes: Words = ()
    """No field of Slurm's: see `notes`."""
    batch_flag: bool = True
    requeue: bool = True
    required_nodes: Hosts = ""
    node_count: Count = 0
    max_nodes: Count = 0
    flags: States = ()
    segment_size: Count = 0
    tasks: Count = 0
    tasks_per_node: Count = 0
    tasks_per_tres: Count = 0
    tasks_per_core: Count = 0
    threads_per_core: Count = 0
    sockets_per_node: Count = 0
    cpus: Count = 0
    cpus_per_task: Count = 0
    minimum_cpus_per_node: Count = 0
    memory_per_node: Count = 0
    memory_per_cpu: Count = 0
    cpus_per_tres: str = ""
    memory_per_tres: str = ""
    tres_per_job: str = ""
    tres_per_node: str = ""
    tres_per_socket: str = ""
    tres_per_task: str = ""
    tres_req_str: str = ""
    gres_detail: tuple[str, ...] = ()
    features: str = ""
    shared: States = ()
    exclusive: Annotated[States, BeforeValidator(lambda value: value if isinstance(value, str | list) else ())] = ()
    """Takes the place of `shared` from 26.05."""
    licenses: str = ""
    resv_name: str = ""
    contiguous: bool = False
    required_switches: Count = 0
    minimum_switches: Count = 0
    """The name of `required_switches` before 24.11."""

    @property
    def request(self) -> tuple[object, ...]:
        """Two jobs with the same request, and the same excluded nodes, ask the same of the nodes."""
        return self[REQUEST_BEGINS:]

    @property
    def id(self) -> str:
        """As `scontrol` takes it. An array's task keeps this id from the queue to its end."""
        if self.het_job_id:
            return f"{self.het_job_id}+{self.het_job_offset}"
        in_array = self.array_job_id and self.array_task_id is not None
        return f"{self.array_job_id}_{self.array_task_id}" if in_array else str(self.job_id)

    def note(self, key: str) -> str | None:
        """The value of one of its notes."""
        return next((note.partition("=")[2] for note in self.notes if note.startswith(f"{key}=")), None)

    @property
    def segment(self) -> int:
        """Before 25.05 Slurm does not report it, and the site's plugins note it."""
        noted = self.notes and self.note("segment")
        return self.segment_size or (int(noted) if noted and len(noted) < 7 else 0)

    @property
    def fewest_nodes(self) -> int:
        """For a range of nodes, `node_count` is Slurm's guess, such as the size of the job's last run."""
        asked = int(tres.amounts(self.tres_req_str).get("node", 0))
        return asked if 0 < asked < self.node_count <= self.max_nodes else self.node_count

    @property
    def pending(self) -> bool:
        return not _PENDING.isdisjoint(self.job_state)

    @property
    def completing(self) -> bool:
        return "COMPLETING" in self.job_state

    @property
    def in_last_epilog(self) -> bool:
        """It is over and has left its nodes, and Slurm names none until `EpilogSlurmctld` has ended."""
        return self.completing and not (self.nodes or self.pending) and self.end_time > 0

    @property
    def holds_nodes(self) -> bool:
        return bool(self.nodes) and not _ACTIVE.isdisjoint(self.job_state)

    @property
    def finished(self) -> bool:
        """It ran, and is over for good. Slurm lists it for `MinJobAge` more."""
        ran = bool(self.nodes) and 0 < self.start_time <= self.end_time
        return ran and not self.pending and not self.holds_nodes

    @property
    def keeps_out(self) -> str:
        """What its `--exclusive` closes to other jobs: NODE, USER, MCS, TOPO, or nothing."""
        words = {*self.exclusive, *("NODE" if word == "NONE" else word for word in self.shared)}
        return next((word for word in ("TOPO", "NODE", "USER", "MCS") if word in words), "")


REQUEST_BEGINS = JobRecord._fields.index("partition")


class NodeRecord(NamedTuple):
    """Fields are named as in `scontrol show nodes --json`."""

    name: Annotated[str, Field(min_length=1)]
    state: States
    state_flags: States = ()
    reason: str = ""
    comment: str = ""
    partitions: Words = ()
    features: Words = ()
    topology: str = ""
    gres: str = ""
    gres_used: str = ""
    gres_drained: str = ""
    cpus: Count = 0
    effective_cpus: Count = 0
    alloc_cpus: Count = 0
    threads: Count = 1
    real_memory: Count = 0
    specialized_memory: Count = 0
    alloc_memory: Count = 0
    uneven: bool = False
    """It comes from a group of `sinfo`'s whose nodes differ, and has the group's least CPUs and memory."""


class ReservationRecord(NamedTuple):
    """Fields are named as in `scontrol show reservations --json`."""

    name: str
    start_time: Time
    end_time: Time
    node_list: Hosts = ""
    flags: States = ()
    accounts: Words = ()
    core_specializations: Annotated[bool, BeforeValidator(bool)] = False
    """It takes only some cores of its nodes."""
