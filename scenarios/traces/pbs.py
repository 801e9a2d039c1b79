"""The accounting log of PBS Pro and OpenPBS: a line for each event, as `TIME;TYPE;JOB;key=value key=value`."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime

from gpuplan.models.reading import parse_duration
from gpuplan.scenarios.traces.records import NO_TEAM, Stretch, Trace, TraceJob, Unusable, stretches_of
from gpuplan.scenarios.traces.runs import joined, note_resized
from gpuplan.scenarios.traces.values import gibibytes

_LINE = re.compile(r"\s*(\d\d)/(\d\d)/(\d{4}) (\d\d):(\d\d):(\d\d)(?:\.\d+)?;([A-Za-z]);([^;]*);(.*)")
_FIELD = re.compile(r"""(?<!\S)([\w.-]+)=("[^"]*"|'[^']*'|\S*)""")

_QUEUED, _SUSPENDED, _RESUMED, _RESIZED = "Q", "z", "r", "c"
_STARTS = "ST"
"""A start, and a restart from a checkpoint."""
_STOPS = "RCE"
"""Requeued, checkpointed and held, and ended."""
_OF_JOBS = _QUEUED + _STARTS + _SUSPENDED + _RESUMED + _RESIZED + _STOPS
_OWN_TIME = {"S": "start", "R": "end", "E": "end"}
"""The field that gives a line's own time in Unix seconds. That at its head is the local clock's."""
_GPUS = re.compile(r"(?:n|num_?)?gpus?(?:_physical)?")
_NO_PROJECT = "_pbs_project_default"
_SETUP_SECONDS = 120
"""A run's walltime leaves out setting up and cleaning up. If it leaves out more than this, the job was suspended."""


@dataclass(frozen=True)
class _Event:
    """One line about a job. `at` is in Unix seconds."""

    where: str
    kind: str
    job: str
    at: float
    fields: dict[str, str]

    def time(self, name: str) -> float | None:
        """A field in Unix seconds. PBS writes 0 for a time that has not come."""
        text = self.fields.get(name, "")
        return (float(text) or None) if text.isdecimal() and len(text) <= 11 else None


@dataclass
class _History:
    """What the log has told of one job so far."""

    where: str
    runs: list[TraceJob] = field(default_factory=list)
    """Stretches of work that are over."""
    size: TraceJob | None = None
    """What it holds, or held before it was suspended."""
    since: float | None = None
    """When it last began to hold that. None while it does not run."""
    interrupted: bool = False
    """The log has told of a suspension or a resize in its present run."""

    def follow(self, event: _Event) -> None:
        """Takes the next event of this job."""
        if event.kind in _STARTS:
            self.size, self.since, self.interrupted = _size(event), event.at, False
        elif event.kind in _STOPS and not self.interrupted:
            self._whole_run(event)
        elif event.kind in _STOPS:
            self.stop(event.at)
            self.size, self.interrupted = None, False
        elif self.size and event.kind != _QUEUED:
            was_running = self.since is not None
            self.stop(event.at)
            if event.kind == _RESIZED:
                self.size = replace(_size(event), submit=self.size.submit)
            if event.kind == _RESUMED or (event.kind == _RESIZED and was_running):
                self.since = event.at
            self.interrupted = True

    def stop(self, at: float) -> None:
        """Ends the stretch of work that is under way, if there is one."""
        if self.size and self.since is not None:
            stretch = Stretch(self.since, at, self.size.gpus)
            self.runs.append(replace(self.size, duration=at - self.since, stretches=(stretch,)))
        self.since = None

    def _whole_run(self, event: _Event) -> None:
        """The line that ends a run describes all of it, so the log may begin after its start."""
        start = event.time("start") or self.since
        size = _size(event) if event.time("start") else self.size
        self.size, self.since = None, None
        if size is None or start is None or any(run.start == start for run in self.runs):
            return
        duration = event.at - start
        walltime = event.fields.get("resources_used.walltime")
        if walltime and (worked := parse_duration(walltime)) < duration - _SETUP_SECONDS:
            duration = worked
        self.runs.append(replace(size, duration=duration, stretches=stretches_of(start, event.at, duration, size.gpus)))


def is_pbs(lines: list[str]) -> bool:
    """Whether any of these lines is an accounting record."""
    return any(map(_LINE.match, lines))


def read_pbs(text: str) -> Trace:
    """One day's log, or many days' one after another, in any order."""
    trace = Trace("pbs")
    events = sorted(_events(text, trace), key=lambda event: event.at)
    histories: dict[tuple[str, float | None], _History] = {}
    created: dict[str, float | None] = {}
    for event in events:
        # An id comes round again, and only the time of its creation tells the new job from the old.
        if (time := event.time("ctime")) and (event.job, None) in histories:
            histories[event.job, time] = histories.pop((event.job, None))
        created[event.job] = time or created.get(event.job)
        try:
            history = histories.get(key := (event.job, created[event.job])) or _History(event.where)
            history.follow(event)
            histories[key] = history
        except ValueError:
            trace.skip(event.where, Unusable("an unreadable field"))
    running = 0
    for (name, _), history in histories.items():
        still_runs = history.since is not None
        history.stop(events[-1].at)
        try:
            if "[]" in name:
                raise Unusable("an array, whose jobs have records of their own")
            if not history.runs:
                raise Unusable("never started")
            trace.add(joined(history.runs))
            running += still_runs
        except Unusable as why:
            trace.skip(history.where, why)
    if running:
        trace.notes.append(f"{running:,} of the jobs were still running, and last as long as they had by then.")
    note_resized(trace)
    return trace


def _events(text: str, trace: Trace) -> Iterator[_Event]:
    """The events of jobs. A line with only the local time is read by the clock of the last line that had both."""
    behind = 0.0
    for number, line in enumerate(text.split("\n"), 1):
        match = _LINE.match(line)
        try:
            if match is None:
                raise ValueError(line)
            month, day, year, hour, minute, second = map(int, match.groups()[:6])
            shown = datetime(year, month, day, hour, minute, second, tzinfo=UTC).timestamp()
        except ValueError:
            if line.strip():
                trace.skip(f"line {number}", Unusable("not an accounting record"))
            continue
        kind, job, rest = match.groups()[6:]
        if kind not in _OF_JOBS:
            continue
        fields = {key.lower(): value.strip("\"'") for key, value in _FIELD.findall(rest)}
        event = _Event(f"line {number}", kind, job, shown + behind, fields)
        if own_time := event.time(_OWN_TIME.get(kind, "")):
            # Zones differ by quarters of an hour. The rest is the moment that it took to write the line.
            behind = round((own_time - shown) / 900) * 900
            event = replace(event, at=own_time)
        yield event


def _size(event: _Event) -> TraceJob:
    """The job as this line describes it, with no duration."""
    fields = event.fields
    asked = {key.removeprefix("resource_list."): value for key, value in fields.items() if "resource_list." in key}
    chunks = _chunks(asked.get("select") or asked.get("nodes", ""))
    project = fields.get("project", _NO_PROJECT)
    owners = (fields.get("account"), project != _NO_PROJECT and project, fields.get("group"), fields.get("user"))
    types = {
        named[key].lower() for _, named in [(1, asked), *chunks] for key in ("gpu_type", "gpu_model") if key in named
    }
    return TraceJob(
        id=event.job,
        team=next((owner for owner in owners if owner), NO_TEAM),
        user=fields.get("user") or None,
        # `etime` is when nothing held it back any more: no dependency, hold or start time.
        submit=event.time("etime") or event.time("qtime") or event.time("ctime") or event.time("start") or event.at,
        duration=0.0,
        gpus=_gpus(fields, asked, chunks),
        nodes=int(asked.get("nodect", 0)) or sum(count for count, _ in chunks) or None,
        cpus=_total(asked, chunks, "ncpus") or None,
        memory_gib=gibibytes(asked.get("mem", ""), plain="b"),
        time_limit=parse_duration(asked.get("walltime") or 0) or None,
        gpu_types=tuple(sorted(types)),
    )


def _gpus(fields: dict[str, str], asked: dict[str, str], chunks: list[tuple[int, dict[str, str]]]) -> int:
    """Each site names the resource. Failing all the usual names, they are those that the job was given."""
    names = sorted({name for _, named in [(1, asked), *chunks] for name in named if _GPUS.fullmatch(name)})
    generic = re.search(r"\bgpus?(?::[a-z]\w*)?[:=](\d+)", asked.get("gres", ""))
    return (
        max((_total(asked, chunks, name) for name in names), default=0)
        or int(generic[1] if generic else 0)
        or sum(map(int, re.findall(rf"\b{_GPUS.pattern}=(\d+)", fields.get("exec_vnode", ""))))
        or fields.get("exec_gpus", "").count("/")
    )


def _chunks(select: str) -> list[tuple[int, dict[str, str]]]:
    """`2:ngpus=4+ncpus=8` is two chunks of 4 GPUs and one of 8 CPUs."""
    chunks = []
    for chunk in filter(None, select.split("+")):
        count = chunk.partition(":")[0]
        chunks.append((int(count) if count.isdecimal() else 1, dict(re.findall(r"(\w+)=([^:]*)", chunk))))
    return chunks


def _total(asked: dict[str, str], chunks: list[tuple[int, dict[str, str]]], resource: str) -> int:
    """PBS adds the chunks up itself for a resource that the site has marked as consumable."""
    return _amount(asked, resource) or sum(count * _amount(named, resource) for count, named in chunks)


def _amount(named: dict[str, str], resource: str) -> int:
    """Some sites' `gpu` is a flag or a type, and no amount."""
    text = named.get(resource, "0")
    return 0 if resource == "gpu" and not text.isdecimal() else int(text)
