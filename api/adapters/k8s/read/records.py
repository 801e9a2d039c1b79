"""Each job's progress, in ConfigMaps of the adapter's own namespace.

Annotations on the pods would not do: their owner could write itself a protection, and they go when a pod is evicted.
"""

from __future__ import annotations

import hashlib
import logging
from collections import defaultdict
from collections.abc import Mapping
from http import HTTPStatus
from typing import Literal

from pydantic import AwareDatetime, BaseModel, ConfigDict, ValidationError

from gpuplan.api.adapters.k8s.client.server import ApiError, Server
from gpuplan.api.adapters.marks import Mark

log = logging.getLogger(__name__)

LABEL = "gpuplan/progress-of"


class Record(BaseModel):
    """What the adapter remembers of one job."""

    model_config = ConfigDict(frozen=True)

    version: Literal[1] = 1
    job: str
    owners: tuple[str, ...]
    """The record is void for a gang that shares none of these: the name has been used again."""
    written_at: AwareDatetime
    mark: Mark = Mark()
    submitted_at: AwareDatetime | None = None
    claim: str = ""
    """The latest start, as put on each pod that it bound."""
    started_at: AwareDatetime | None = None
    """Of the present run. It would otherwise move when the first pod finishes and is collected."""
    runs: int = 0
    broken: bool = False
    """The present run has lost a pod, even if no trace of that pod is left."""

    seats: dict[str, tuple[str, ...]] = {}
    """Until a start has placed all its pods: the planned nodes of each controller's pods, by rank."""
    left_out: tuple[str, ...] = ()
    """The pods that wait on, as the start is smaller than the job."""
    leader_first: bool = False
    """Some of those seats are for pods that did not exist at the start."""

    def encode(self) -> str:
        """As it is stored."""
        return f'{{"version":1,{self.model_dump_json(exclude_defaults=True)[1:]}'


class Records:
    """Sixteen ConfigMaps, as one holds at most 1 MiB. A write touches only the keys that it changes."""

    def __init__(self, server: Server, namespace: str, scheduler: str) -> None:
        self._server, self._scheduler = server, scheduler
        self._maps = f"/api/v1/namespaces/{namespace}/configmaps"
        self._names = map_names(scheduler)
        self._decoded: dict[str, Record | None] = {}
        self.by_job: dict[str, Record] = {}

    def load(self) -> None:
        """Read them all afresh."""
        maps = self._server.items(self._maps, labels=f"{LABEL}={self._scheduler}")
        texts = [text for each in maps for text in (each.get("data") or {}).values()]
        self._decoded = {text: self._decoded[text] if text in self._decoded else _decode(text) for text in texts}
        self.by_job = {record.job: record for record in self._decoded.values() if record}

    def store(self, changes: Mapping[str, Record | None]) -> set[str]:
        """None removes a record. Returns the jobs whose records could not be written."""
        shards = defaultdict(list)
        for job_id in changes:
            shards[self._names[int(key_of(job_id)[0], 16)]].append(job_id)
        unwritten = set()
        for name, job_ids in shards.items():
            try:
                self._write(name, {job_id: changes[job_id] for job_id in job_ids})
            except ApiError as error:
                log.warning("progress was not stored: %s", error)
                unwritten.update(job_ids)
        for job_id in changes.keys() - unwritten:
            self.by_job.pop(job_id, None)
            if record := changes[job_id]:
                self.by_job[job_id] = record
        return unwritten

    def _write(self, name: str, changes: Mapping[str, Record | None]) -> None:
        data = {key_of(job_id): record and record.encode() for job_id, record in changes.items()}
        try:
            self._server.write("PATCH", f"{self._maps}/{name}", {"data": data})
        except ApiError as error:
            if error.status != HTTPStatus.NOT_FOUND:
                raise
            metadata = {"name": name, "labels": {LABEL: self._scheduler}}
            self._server.write("POST", self._maps, {"metadata": metadata, "data": {k: v for k, v in data.items() if v}})


def map_names(scheduler: str) -> list[str]:
    """The ConfigMaps that hold the records."""
    return [f"{scheduler}-progress-{digit:x}" for digit in range(16)]


def key_of(job_id: str) -> str:
    """A job's key in a ConfigMap, where its id would not be allowed."""
    return hashlib.sha256(job_id.encode()).hexdigest()[:24]


def _decode(text: str) -> Record | None:
    try:
        return Record.model_validate_json(text)
    except ValidationError:
        log.warning("a stored record cannot be read, and is ignored: %.100s", text)
        return None
