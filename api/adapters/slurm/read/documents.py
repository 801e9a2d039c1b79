"""From Slurm's JSON to records.

A queue of 50,000 jobs is over 300 MB of JSON, most of it fields that do not matter here and values that repeat. So only
the records' own fields are cut out, unparsed, and each distinct value of a field is validated once.
"""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from operator import getitem
from typing import Any, Generic, NamedTuple, TypeVar, get_type_hints

import msgspec
from pydantic import ConfigDict, TypeAdapter, ValidationError

from gpuplan.api.adapters.slurm.read import sinfo
from gpuplan.api.adapters.slurm.read.notes import with_notes
from gpuplan.api.adapters.slurm.read.records import REQUEST_BEGINS, JobRecord, NodeRecord, ReservationRecord, Time
from gpuplan.models.reading import parse_document

Record = TypeVar("Record", JobRecord, NodeRecord, ReservationRecord)
_TIME: TypeAdapter[int] = TypeAdapter(Time)
_READERS: dict[type, tuple[msgspec.json.Decoder[Any], dict[str, TypeAdapter[Any]]]] = {}


class Listing(NamedTuple, Generic[Record]):
    """What one command printed."""

    records: list[Record]
    changed_at: int
    """When Slurm last changed a record, or 0 if it does not say."""


class _Queue(msgspec.Struct):
    jobs: list[msgspec.Raw]
    errors: Any = None
    last_update: Any = None


def parse_jobs(data: bytes) -> Listing[JobRecord]:
    """From `squeue --json`."""
    remedy = "save the output of `squeue --all --json`"
    try:
        queue = msgspec.json.decode(data, type=_Queue)
        document: Any = msgspec.structs.asdict(queue)
    except (ValueError, msgspec.MsgspecError, RecursionError):
        text = str(data, errors="replace")
        if not _is_document(text, "jobs"):
            raise ValueError(
                f"is not Slurm's JSON, and its text forms leave out what a job asks for; {remedy}"
            ) from None
        document = _load(text)
    rows = _rows(document, "jobs", "job_id", remedy)
    first = _value(_as_json(rows[0])) if rows else None
    if isinstance(first, dict) and "job_state" not in first and "steps" in first:
        raise ValueError(f"is `sacct` output, which lists past jobs; {remedy}")
    jobs = {job.job_id: with_notes(job) for job in _records(JobRecord, rows, "jobs", REQUEST_BEGINS)}
    return Listing(list(jobs.values()), _last_update(document))


def parse_nodes(text: str) -> Listing[NodeRecord]:
    """From `scontrol show nodes` or `sinfo`, as JSON or as text."""
    remedy = "save the output of `scontrol --all show nodes --json`"
    document = _load(text) if _is_document(text, "nodes|sinfo") else None
    if document is None:
        rows = sinfo.from_text(text, remedy)
    elif isinstance(document, dict) and "sinfo" in document:
        rows = list(sinfo.from_groups(document["sinfo"]))
    else:
        rows = _rows(document, "nodes", "name", remedy)
    nodes: dict[str, NodeRecord] = {}
    for node in _records(NodeRecord, rows, "nodes"):
        # sinfo repeats a node for each of its partitions.
        earlier = nodes.get(node.name, node)
        surest = earlier if node.uneven and not earlier.uneven else node
        nodes[node.name] = surest._replace(partitions=tuple(dict.fromkeys(earlier.partitions + node.partitions)))
    return Listing(list(nodes.values()), _last_update(document))


def parse_reservations(text: str) -> list[ReservationRecord]:
    """From `scontrol show reservations --json`. Its text form gives times without their zone."""
    remedy = "save the output of `scontrol show reservations --json`"
    if text.strip().startswith("No reservations"):
        return []
    if not _is_document(text, "reservations"):
        raise ValueError(f"is not Slurm's JSON; {remedy}")
    return _records(ReservationRecord, _rows(_load(text), "reservations", "start_time", remedy), "reservations")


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


def _last_update(document: Any) -> int:
    try:
        return _TIME.validate_python(document["last_update"])
    except (KeyError, TypeError, ValidationError):
        return 0


def _records(kind: type[Record], rows: Sequence[Any], key: str, own_fields: int = 1) -> list[Record]:
    """`rows` are unparsed JSON, or parsed values. The fields after the first `own_fields` often repeat all together."""
    cutter, readers = _readers(kind)
    columns: list[_Column] = [_Column(name, reader, kind._field_defaults) for name, reader in readers.items()]
    together: _Together = _Together(columns[own_fields:])
    records = []
    for position, row in enumerate(rows):
        try:
            # JSON holds no NUL. Joined and split again, the fields become bytes in two calls.
            joined: bytes = b"\0".join(msgspec.structs.astuple(cutter.decode(_as_json(row))))
            parts: list[bytes] = joined.split(b"\0", own_fields)
            records.append(kind._make([*map(getitem, columns, parts[:-1]), *together[parts[-1]]]))
        except msgspec.MsgspecError:
            raise ValueError(f"{key}[{position}]: is not a record with named fields") from None
        except ValueError as error:
            raise ValueError(f"{key}[{position}].{error}") from None
    return records


class _Column(dict[bytes, Any]):
    """The values of one field, by their JSON."""

    def __init__(self, name: str, reader: TypeAdapter[Any], defaults: dict[str, Any]) -> None:
        self._name, self._reader, self._defaults = name, reader, defaults

    def __missing__(self, text: bytes) -> Any:
        given = _value(text) if text else None
        if given is None and self._name not in self._defaults:
            raise ValueError(f"{self._name}: field required")
        try:
            self[text] = self._defaults[self._name] if given is None else self._reader.validate_python(given)
        except ValidationError as error:
            raise ValueError(f"{self._name}: {error.errors()[0]['msg'].lower()} (it is {str(given)[:60]!r})") from None
        return self[text]


class _Together(dict[bytes, list[Any]]):
    """The values of several fields, by their JSON joined with NULs."""

    def __init__(self, columns: Sequence[_Column]) -> None:
        self._columns = columns

    def __missing__(self, joined: bytes) -> list[Any]:
        self[joined] = list(map(getitem, self._columns, joined.split(b"\0")))
        return self[joined]


def _readers(kind: type[Record]) -> tuple[msgspec.json.Decoder[Any], dict[str, TypeAdapter[Any]]]:
    """What cuts a record's fields out of its JSON, and what validates each."""
    if kind not in _READERS:
        unparsed = msgspec.defstruct(kind.__name__, [(name, msgspec.Raw, msgspec.Raw()) for name in kind._fields])
        config, hints = ConfigDict(coerce_numbers_to_str=True), get_type_hints(kind, include_extras=True)
        readers = {name: TypeAdapter(hint, config=config) for name, hint in hints.items()}
        _READERS[kind] = msgspec.json.Decoder(unparsed), readers
    return _READERS[kind]


def _as_json(row: Any) -> Any:
    return row if isinstance(row, msgspec.Raw) else json.dumps(row, default=str).encode()


def _value(text: bytes) -> Any:
    return msgspec.json.decode(str(text, errors="replace"))
