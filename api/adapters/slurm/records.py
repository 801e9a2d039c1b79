"""Jobs and nodes as Slurm reports them, in one shape whatever its version."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from typing import Annotated, Any, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    TypeAdapter,
    ValidationError,
    model_validator,
)

from gpuplan.api.adapters.slurm import text as plain
from gpuplan.models.reading import parse_document

# Slurm writes "no value" and "infinite" as the top two numbers of the field's width.
_SENTINELS = (2**32 - 2, 2**32 - 1, 2**64 - 2, 2**64 - 1)
_LAST_TIME = 7_000_000_000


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
_TIME: TypeAdapter[int] = TypeAdapter(Time)
Words = Annotated[tuple[str, ...], BeforeValidator(_words)]
States = Annotated[Words, AfterValidator(lambda words: tuple(word.strip().upper() for word in words))]
Hosts = Annotated[str, AfterValidator(_checked_hosts)]


class _Record(BaseModel):
    model_config = ConfigDict(frozen=True, extra="ignore", coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _known_fields(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        return {key: value for key in cls.model_fields if (value := data.get(key)) is not None}


class JobRecord(_Record):
    """Fields are named as in `squeue --json`. Memory is in MiB, and `time_limit` in minutes."""

    job_id: int
    job_state: States
    state_reason: str = ""
    state_description: str = ""
    priority: Number = 1
    nice: Number = 0
    account: str = ""
    partition: str = ""
    comment: str = ""
    admin_comment: str = ""
    extra: str = ""
    dependency: str = ""
    array_job_id: Count = 0
    array_task_id: int | None = None
    array_task_string: str = ""
    array_max_tasks: Count = 0
    het_job_id: Count = 0
    batch_flag: bool = True
    requeue: bool = True
    restart_cnt: Count = 0
    submit_time: Time = 0
    eligible_time: Time = 0
    start_time: Time = 0
    time_limit: Count = 0
    nodes: Hosts = ""
    required_nodes: Hosts = ""
    excluded_nodes: Hosts = ""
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
    tres_alloc_str: str = ""
    gres_detail: tuple[str, ...] = ()
    job_resources: dict[str, Any] = Field(default_factory=dict)
    features: str = ""
    shared: Words = ()
    licenses: str = ""
    resv_name: str = ""
    contiguous: bool = False
    required_switches: Count = 0
    minimum_switches: Count = 0
    """The name of `required_switches` before 24.11."""

    @model_validator(mode="before")
    @classmethod
    def _tell_task_zero_from_no_task(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        task = data.get("array_task_id")
        if isinstance(task, dict):
            task = task.get("number") if str(task.get("set")).lower() == "true" else None
        return data | {"array_task_id": None if task in _SENTINELS else task}

    @property
    def id(self) -> str:
        """As `scontrol` takes it. An array's task keeps this id from the queue to its end."""
        in_array = self.array_job_id and self.array_task_id is not None
        return f"{self.array_job_id}_{self.array_task_id}" if in_array else str(self.job_id)

    @property
    def segment(self) -> int:
        """Before 25.05 Slurm does not report it, and the site's `cli_filter.lua` copies it to `Extra`."""
        copied = re.search(r"(?:^|\s)segment=(\d{1,6})(?:\s|$)", self.extra)
        return self.segment_size or (int(copied[1]) if copied else 0)

    @property
    def pending(self) -> bool:
        return not {"PENDING", "REQUEUED", "REQUEUE_HOLD"}.isdisjoint(self.job_state)

    @property
    def completing(self) -> bool:
        return "COMPLETING" in self.job_state

    @property
    def holds_nodes(self) -> bool:
        active = {"RUNNING", "CONFIGURING", "COMPLETING", "SUSPENDED", "STOPPED", "SIGNALING", "RESIZING"}
        return bool(self.nodes) and not active.isdisjoint(self.job_state)


class NodeRecord(_Record):
    """Fields are named as in `scontrol show nodes --json`."""

    name: Annotated[str, Field(min_length=1)]
    state: States
    state_flags: States = ()
    reason: str = ""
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


Record = TypeVar("Record", bound=_Record)


def parse_jobs(text: str) -> tuple[list[JobRecord], int]:
    """The jobs, and the time when Slurm last changed one (0 if it does not say)."""
    remedy = "save the output of `squeue --all --json`"
    if not _is_document(text, "jobs"):
        raise ValueError(f"is not Slurm's JSON, and its text forms leave out what a job asks for; {remedy}")
    document = _load(text)
    rows = _rows(document, "jobs", "job_id", remedy)
    if any(isinstance(row, dict) and "job_state" not in row and "steps" in row for row in rows):
        raise ValueError(f"is `sacct` output, which lists past jobs; {remedy}")
    jobs = list(_validated(JobRecord, rows, "jobs"))
    return list({job.job_id: job for job in jobs}.values()), _last_update(document)


def parse_nodes(text: str) -> tuple[list[NodeRecord], int]:
    """From `scontrol show nodes` or `sinfo`, as JSON or as text. Also gives the time, as `parse_jobs` does."""
    remedy = "save the output of `scontrol --all show nodes --json`"
    document = _load(text) if _is_document(text, "nodes|sinfo") else None
    if document is None:
        rows = _text_nodes(text, remedy)
    elif isinstance(document, dict) and "sinfo" in document:
        rows = list(_grouped_nodes(document["sinfo"]))
    else:
        rows = _rows(document, "nodes", "name", remedy)
    nodes: dict[str, NodeRecord] = {}
    for node in _validated(NodeRecord, rows, "nodes"):
        # sinfo repeats a node for each of its partitions.
        earlier = nodes.get(node.name, node).partitions
        nodes[node.name] = node.model_copy(update={"partitions": tuple(dict.fromkeys(earlier + node.partitions))})
    return list(nodes.values()), _last_update(document)


def _is_document(text: str, keys: str) -> bool:
    return bool(re.match(r"\s*[{\[]", text) or re.search(rf"^({keys}):", text, re.MULTILINE))


def _load(text: str) -> Any:
    try:
        # A large queue is beyond the limits on a snapshot's size, and a job's name may hold anything.
        return json.loads(text, strict=False)
    except (ValueError, RecursionError):
        return parse_document(text).value


def _rows(document: Any, key: str, required: str, remedy: str) -> list[Any]:
    if isinstance(document, dict):
        if document.get("errors") and not document.get(key):
            raise ValueError(f"holds an error from Slurm and no {key}: {str(document['errors'])[:200]}")
        document = [document] if required in document else document.get(key)
    if not isinstance(document, list):
        raise ValueError(f"has no list of {key}; {remedy}")
    return document


def _validated(model: type[Record], rows: list[Any], key: str) -> Iterator[Record]:
    for position, row in enumerate(rows):
        try:
            yield model.model_validate(row)
        except ValidationError as error:
            fault = error.errors()[0]
            path = "".join(f".{step}" for step in fault["loc"])
            value = "" if fault["type"] == "missing" else f" (it is {str(fault['input'])[:60]!r})"
            raise ValueError(f"{key}[{position}]{path}: {fault['msg'].lower()}{value}") from None


def _last_update(document: Any) -> int:
    try:
        return _TIME.validate_python(document["last_update"])
    except (KeyError, TypeError, ValidationError):
        return 0


def _grouped_nodes(groups: Any) -> Iterator[dict[str, Any]]:
    try:
        for group in groups:
            for name in group["nodes"]["nodes"]:
                yield {
                    "name": name,
                    "state": group["node"]["state"],
                    "reason": group.get("reason", {}).get("description"),
                    "partitions": group["partition"]["name"],
                    "features": group.get("features", {}).get("total"),
                    "gres": group["gres"]["total"],
                    "gres_used": group["gres"].get("used"),
                    "cpus": group["cpus"]["minimum"],
                    "real_memory": group["memory"]["minimum"],
                }
    except (KeyError, TypeError, AttributeError) as error:
        raise ValueError(f"is not as `sinfo --json` writes it: {error!r}") from None


def _text_nodes(text: str, remedy: str) -> list[Any]:
    if (listed := plain.table(text, "nodelist", "state", "gres")) is not None:
        names = {"partition": "partitions", "memory": "real_memory", "avail_features": "features"}
        return [
            {names.get(key, key): value.rstrip("*+") for key, value in row.items()}
            | {"name": name, "state": _sinfo_state(row["state"])}
            for row in listed
            for name in plain.hosts(row["nodelist"])
        ]
    shown = plain.records(text, "nodename")
    if not shown or not all("state" in row for row in shown):
        raise ValueError(f"does not list Slurm's nodes with their states; {remedy}")
    names = {
        "nodename": "name",
        "availablefeatures": "features",
        "cputot": "cpus",
        "cpualloc": "alloc_cpus",
        "threadspercore": "threads",
        "realmemory": "real_memory",
        "allocmem": "alloc_memory",
        "alloctres": "gres_used",
    }
    return [
        {names.get(key, key): value for key, value in row.items()} | {"state": _sinfo_state(row["state"])}
        for row in shown
    ]


def _sinfo_state(text: str) -> list[str]:
    """`drained*` is DRAIN and NOT_RESPONDING."""
    words = re.findall("[A-Z_]+", text.upper())
    words = ["DRAIN" if word in ("DRAINED", "DRAINING", "DRNG") else word for word in words]
    return words + ["NOT_RESPONDING"] * ("*" in text)
