"""Reading what a cluster reports with an epoch. A node or a job that was sent before is not read again."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from typing import Generic, NamedTuple, TypeVar

import msgspec

from gpuplan.api.service.clusters.bodies import Changes, ClusterState, Question
from gpuplan.api.service.errors import Refusal
from gpuplan.models.reading import InputError, parse_document
from gpuplan.models.reading.encoding import decode
from gpuplan.models.schema import Job, Node, checks, limits
from gpuplan.models.schema.times import as_written

Listed = TypeVar("Listed", Node, Job)


class Written(NamedTuple, Generic[Listed]):
    """A record with its JSON, as it is stored."""

    record: Listed
    text: bytes
    digest: int


def written(record: Listed) -> Written[Listed]:
    """The record, written out."""
    text = record.model_dump_json(exclude_defaults=True).encode()
    return Written(record, text, int.from_bytes(hashlib.sha256(text).digest()))


@dataclass(frozen=True)
class Report:
    """A cluster's state, with its nodes and jobs by id."""

    state: ClusterState
    nodes: Mapping[str, Written[Node]]
    jobs: Mapping[str, Written[Job]]
    tag: str
    """Names the nodes and jobs, whatever their order and spelling."""

    @classmethod
    def of(cls, state: ClusterState) -> Report:
        """With every record written afresh."""
        return cls.joined(state, _by_id(map(written, state.nodes)), _by_id(map(written, state.jobs)))

    @classmethod
    def joined(cls, rest: ClusterState, nodes: Mapping[str, Written[Node]], jobs: Mapping[str, Written[Job]]) -> Report:
        """These nodes and jobs, with the other parts of a state."""
        parts = {name: getattr(rest, name) for name in ClusterState.model_fields}
        parts |= {"nodes": [each.record for each in nodes.values()], "jobs": [each.record for each in jobs.values()]}
        sums = sum([each.digest for each in nodes.values()]), sum([each.digest for each in jobs.values()])
        tag = hashlib.sha256(repr(sums).encode()).hexdigest()[:32]
        return cls(ClusterState.model_construct(**parts), nodes, jobs, tag)

    def digest(self, engine: str) -> str:
        """The same for two requests that differ only in their format and the order of their lists."""
        state = self.state
        lists = state.limits, state.bookings, state.ended
        others = [sorted(record.model_dump_json() for record in records) for records in lists]
        content = engine, self.tag, state.now.timestamp(), others, sorted(state.prices.items())
        return hashlib.sha256(repr(content).encode()).hexdigest()


class _Lists(msgspec.Struct):
    nodes: msgspec.Raw
    jobs: msgspec.Raw
    now: str | float


class Reader:
    """Reads the requests of one cluster."""

    def __init__(self) -> None:
        self._nodes: dict[bytes, Written[Node]] = {}
        self._jobs: dict[bytes, Written[Job]] = {}
        """Those of the last whole state, by their text as it was sent."""
        self._offset: timedelta | None = None
        """That of its `now`, which a time with no offset takes."""
        self._bases: dict[str, Report] = {}

    def read(self, body: bytes, dry_run: bool) -> Report | Question:
        """Raises `InputError`, or a `Refusal` of changes that cannot be applied."""
        # Whatever is wrong, the reading of the whole document says where.
        with suppress(InputError, ValueError, RecursionError, msgspec.MsgspecError):
            if report := self._what_is_new(decode(body).encode()):
                return report
        document = parse_document(body)
        keys = document.value.keys() if isinstance(document.value, dict) else ()
        if dry_run and keys == {"jobs"}:
            return document.validate(Question)
        if "since" in keys:
            return self._changed(document.validate(Changes))
        return Report.of(document.validate(ClusterState))

    def keep(self, report: Report) -> None:
        """Changes may follow it. They may also follow the one before, as a request may be sent again."""
        earlier = [(tag, base) for tag, base in self._bases.items() if tag != report.tag]
        self._bases = dict([*earlier[-1:], (report.tag, report)])

    def _what_is_new(self, body: bytes) -> Report | None:
        """A whole state in JSON, read without the records that the last one had."""
        if body.count(b",") > limits.VALUES:
            return None
        lists = msgspec.json.decode(body, type=_Lists)
        if (offset := as_written(lists.now).utcoffset()) != self._offset:
            self._nodes, self._jobs, self._offset = {}, {}, offset
        node_texts, job_texts = _entries(lists.nodes), _entries(lists.jobs)
        new_nodes = [text for text in node_texts if text not in self._nodes]
        new_jobs = [text for text in job_texts if text not in self._jobs]
        for whole, new in ((lists.nodes, new_nodes), (lists.jobs, new_jobs)):
            body = body.replace(bytes(whole), b"[%b]" % b",".join(new), 1)
        rest = parse_document(body).validate(ClusterState)
        self._nodes = _by_text(node_texts, self._nodes | dict(zip(new_nodes, map(written, rest.nodes), strict=True)))
        self._jobs = _by_text(job_texts, self._jobs | dict(zip(new_jobs, map(written, rest.jobs), strict=True)))
        report = Report.joined(rest, _by_id(self._nodes.values()), _by_id(self._jobs.values()))
        has_repeats = len(report.nodes) < len(node_texts) or len(report.jobs) < len(job_texts)
        return report if not has_repeats and _is_sound(report, bool(new_nodes)) else None

    def _changed(self, changes: Changes) -> Report:
        base = self._bases.get(changes.since)
        if base is None:
            raise Refusal(409, "The state that these changes follow is not at hand. Send the whole state.")
        self.keep(base)
        nodes = _without(base.nodes, changes.gone_nodes) | _by_id(map(written, changes.nodes))
        jobs = _without(base.jobs, changes.gone_jobs) | _by_id(map(written, changes.jobs))
        report = Report.joined(changes, nodes, jobs)
        if not _is_sound(report, bool(changes.nodes)):
            raise Refusal(409, "With these changes the state breaks a limit or names a node twice. Send it whole.")
        return report


def _is_sound(report: Report, has_new_nodes: bool) -> bool:
    """The checks of a whole state that no part of it can pass alone."""
    nodes, jobs = report.state.nodes, report.state.jobs
    places = [place for job in jobs for place in (job.run, job.reservation) if place is not None]
    sizes = (
        (len(nodes), limits.NODES),
        (len(jobs), limits.JOBS),
        (sum([len(place.nodes) for place in places]), limits.INSTANCES),
        (sum([len(each.text) for part in (report.nodes, report.jobs) for each in part.values()]), limits.BYTES),
    )
    with_resources = [job for job in jobs if job.resources_per_instance or job.roles]
    parts = {"nodes": nodes if has_new_nodes else [], "jobs": with_resources}
    return all(size <= most for size, most in sizes) and not checks.faults_between_records(parts)


def _entries(array: msgspec.Raw) -> list[bytes]:
    return list(map(bytes, msgspec.json.decode(array, type=list[msgspec.Raw])))


def _by_text(texts: Sequence[bytes], known: Mapping[bytes, Written[Listed]]) -> dict[bytes, Written[Listed]]:
    return {text: known[text] for text in texts}


def _by_id(records: Iterable[Written[Listed]]) -> dict[str, Written[Listed]]:
    return {each.record.id: each for each in records}


def _without(records: Mapping[str, Written[Listed]], gone: Iterable[str]) -> dict[str, Written[Listed]]:
    left = dict(records)
    for name in gone:
        left.pop(name, None)
    return left
