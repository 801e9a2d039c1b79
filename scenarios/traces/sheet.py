"""Traces with a job on each row: the plain CSV, and the tables of Helios, Philly and Alibaba."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import TypeVar

from gpuplan.models.reading import InputError
from gpuplan.models.reading.errors import show
from gpuplan.models.schema.scalars import read_flag
from gpuplan.scenarios.traces.clocks import Life, WallClock, clock_for
from gpuplan.scenarios.traces.records import NO_TEAM, Trace, TraceJob, Unusable, stretches_of
from gpuplan.scenarios.traces.table import Table, column_name, find_table, is_total
from gpuplan.scenarios.traces.values import Dates, Numbers, has_offset, is_number

T = TypeVar("T")

# Each field, and the column names that give it, best first.
_COLUMNS = {
    "id": "id jobid job name jobname",
    "team": "team budget vc account project group organization organisation org cluster user",
    "user": "user username owner",
    "submit": "submit submittime submitted submittedat submittedtime submissiontime arrival arrivaltime timestamp "
    "creationtime",
    "eligible": "eligible eligibletime eligibleat",
    "suspended": "suspended suspendedtime",
    "wait": "wait waittime waitingtime queuetime queuewait queueingdelay queuedelay",
    "duration": "duration runtime elapsed",
    "start": "start starttime startedat scheduledtime",
    "end": "end endtime endedat deletiontime",
    "gpus": "gpus gpunum numgpus numgpu gpucount ngpus gpu",
    "instances": "instances nodes nodenum numnodes workers workernum numworkers replicas",
    "gpus_per_instance": "gpusperinstance gpuspernode gpusperworker gpusperreplica gpurequest",
    "min_runtime": "minruntime",
    "time_limit": "timelimit requestedtime walltime",
    "notice": "notice",
    "restart_cost": "restartcost",
    "checkpoint_every": "checkpointevery",
    "resources": "resources",
    "segment": "segment",
    "priority": "priority",
    "resumable": "resumable",
    "migratable": "migratable",
    "gpu_types": "gputypes gputype gpuspec gpumodel",
    "gpu_milli": "gpumilli",
    "cpus": "cpus cpunum numcpus ncpus cpucount",
    "cpus_per_instance": "cpusperinstance cpuspernode cpusperworker cpusperreplica cpurequest",
    "cpu_milli": "cpumilli",
    "memory_gib": "memorygib memorygb memgib memgb",
    "memory_mib": "memorymib memorymb memmib memmb",
}
_TIMES = ("submit", "eligible", "start", "end")
_DURATIONS = (
    "duration",
    "wait",
    "suspended",
    "min_runtime",
    "time_limit",
    "notice",
    "restart_cost",
    "checkpoint_every",
)
_AMOUNTS = ("gpus", "instances", "gpus_per_instance", "cpus", "cpus_per_instance", "memory_gib", *_DURATIONS, *_TIMES)
_UNITS = {
    name: seconds
    for seconds, names in {
        1: "s sec secs seconds",
        60: "min mins minutes",
        3600: "h hrs hours",
        86400: "d days",
    }.items()
    for name in names.split()
}
_SIGNS = {"helios": {"vc", "gpunum"}, "philly": {"numgpus", "gputime", "cluster"}, "alibaba": {"numgpu", "gpumilli"}}
_EMPTY = {"", "-", "na", "n/a", "#n/a", "nan", "null", "none", "unknown"}
_SPREADSHEET_DAYS = (36_526, 73_050)  # the years 2000 to 2099, as a spreadsheet counts


def _locate(header: list[str]) -> dict[str, tuple[int, int | None]]:
    """Each field's column, and the unit that the column's name ends with."""
    names = [column_name(cell) for cell in header]
    found: dict[str, tuple[int, int | None]] = {}
    for field, choices in _COLUMNS.items():
        units = {"": None} | (_UNITS if field in _TIMES + _DURATIONS else {})
        spellings = ((choice + suffix, unit) for choice in choices.split() for suffix, unit in units.items())
        if match := next(((names.index(name), unit) for name, unit in spellings if name in names), None):
            found[field] = match
    return found


def _missing(header: list[str]) -> list[str]:
    found = _locate(header).keys()
    needs = {
        "submit": "submit" in found,
        "duration (or start and end)": "duration" in found or ("end" in found and bool({"start", "wait"} & found)),
        "gpus (or gpus_per_instance)": bool({"gpus", "gpus_per_instance"} & found),
    }
    return [name for name, met in needs.items() if not met]


def find_sheet(text: str) -> Table | None:
    """The first table whose columns are enough for a replay."""
    return find_table(text, lambda header: not _missing(header))


def read_sheet(text: str, dates: str | None, zone: str | None = None) -> Trace:
    """The table of jobs in this text. Raises InputError if there is none."""
    if table := find_sheet(text):
        return _Sheet(table, dates).read(zone)
    if near := find_table(text, lambda header: len(_locate(header)) >= 2):
        raise InputError(f"the table has no column for {' or '.join(_missing(near.header))}; add it, or rename one")
    raise InputError(
        "is no trace that can be read; give sacct --parsable2 or --json, a PBS accounting log, Helios, Philly, the "
        "Standard Workload Format, or a CSV with the columns submit, duration and gpus"
    )


class _Sheet:
    """Reads one table, row by row. Its numbers and dates are spelled alike throughout."""

    def __init__(self, table: Table, dates: str | None) -> None:
        self._table, self._columns = table, _locate(table.header)
        self._rows = list(table.rows())
        self._row: list[str] = []
        self._unread: dict[str, str] = {}
        self._numbers = Numbers(self._cells(_AMOUNTS), table.delimiter)
        self._dates = Dates(self._cells(_TIMES), dates)
        submits = [cell for _, cell in self._cells(["submit"])]
        self._counted = 2 * sum(
            is_number(cell) or not re.search(r"\d[-/.]\d.*[-/.]|\d{4}", cell) for cell in submits
        ) > len(submits)

    def read(self, zone: str | None) -> Trace:
        names = set(map(column_name, self._table.header))
        trace = Trace(next((name for name, signs in _SIGNS.items() if signs <= names), "csv"))
        clock = WallClock()
        if not self._counted and not any(has_offset(cell) for _, cell in self._cells(["submit"])):
            clock = clock_for(self._lives(), zone, trace.notes)
        for number, (line, row) in enumerate(self._rows, 1):
            self._row = row
            try:
                trace.add(self._job(number, clock))
            except Unusable as why:
                trace.skip(f"line {line}", why)
        self._refuse_spreadsheet_days(trace)
        trace.notes += [f"An unreadable {field} is left out: {detail}." for field, detail in self._unread.items()]
        trace.dated = not self._counted or all(job.submit > 10**9 for job in trace.jobs)
        return trace

    def _lives(self) -> Iterator[Life]:
        for _, row in self._rows if "start" in self._columns else ():
            self._row = row
            with suppress(Unusable):
                yield self._life()

    def _cells(self, fields: tuple[str, ...] | list[str]) -> Iterator[tuple[int, str]]:
        columns = [self._columns[field][0] for field in fields if field in self._columns]
        return ((line, row[column]) for line, row in self._rows for column in columns if row[column])

    def _refuse_spreadsheet_days(self, trace: Trace) -> None:
        low, high = _SPREADSHEET_DAYS
        submits = [job.submit for job in trace.jobs]
        unnamed = self._columns["submit"][1] is None
        if unnamed and any(at % 1 for at in submits) and all(low <= at <= high for at in submits):
            raise InputError(
                f"the submit time {submits[0]} could be seconds or a spreadsheet's days; "
                "name the column submit_seconds or submit_days, or save it as dates"
            )

    def _job(self, number: int, clock: WallClock) -> TraceJob:
        if any(self._row[len(self._table.header) :]):
            raise Unusable("more cells than the header has")
        if number == len(self._rows) and is_total(self._row):
            raise Unusable("a total")
        instances = self._get("instances", self._count)
        gpus = self._get("gpus", self._count)
        if gpus is None and "gpus_per_instance" in self._columns:
            instances = instances or 1
            gpus = instances * self._need("gpus_per_instance", self._count)
        if gpus and (self._get("gpu_milli", self._count) or 1000) < 1000:
            raise Unusable("a fraction of a GPU")
        segment = self._get("segment", lambda cell: None if cell.lower() == "auto" else self._count(cell))
        life = self._life().by(clock)
        if (
            life.start is None
            and life.submit is not None
            and (wait := self._try("wait", self._span("wait"))) is not None
        ):
            life = life._replace(start=life.submit + wait)
        if life.duration is None:
            has_ends = {"start", "end"} <= self._columns.keys()
            raise Unusable("no duration" if not has_ends else "no end" if life.end is None else "no start")
        gpus = self._need("gpus", self._count) if gpus is None else gpus
        return TraceJob(
            id=self._text("id") or f"job{number}",
            team=self._text("team") or NO_TEAM,
            user=self._text("user") or None,
            submit=life.ready or 0.0,
            duration=life.duration,
            stretches=stretches_of(life.start, life.end, life.duration, gpus),
            gpus=gpus,
            cpus=self._amount("cpus")
            or self._amount("cpu_milli", 1 / 1000)
            or self._amount("cpus_per_instance", instances or 1),
            memory_gib=self._amount("memory_gib") or self._amount("memory_mib", 1 / 1024),
            nodes=instances,
            time_limit=self._seconds("time_limit"),
            min_runtime=self._seconds("min_runtime"),
            notice=self._seconds("notice"),
            restart_cost=self._seconds("restart_cost"),
            checkpoint_every=self._seconds("checkpoint_every") or None,
            resources=self._get("resources", self._named_amounts) or (),
            segment=segment or None,
            priority=self._get("priority", self._numbers.integer) or 0,
            resumable=self._get("resumable", read_flag),
            migratable=self._get("migratable", read_flag),
            gpu_types=self._get("gpu_types", lambda cell: tuple(re.split(r"\s*[|,;]\s*", cell.lower()))) or (),
        )

    def _life(self) -> Life:
        submit = self._need("submit", self._time("submit"))
        duration = self._seconds("duration")
        if self._columns.keys().isdisjoint(("eligible", "start", "end")):
            return Life(submit, None, None, None, duration)
        read = self._get if duration is None else self._try
        start, end = (read(field, self._time(field)) for field in ("start", "end"))
        eligible = self._try("eligible", self._time("eligible"))
        return Life(submit, eligible, start, end, duration, self._try("suspended", self._span("suspended")) or 0.0)

    def _amount(self, field: str, unit: float = 1.0) -> float | None:
        """None where it is 0, negative or unreadable: the job is then replayed without it."""
        if field not in self._columns:
            return None
        return max(0.0, self._try(field, self._numbers.number) or 0.0) * unit or None

    def _count(self, cell: str) -> int:
        if (count := self._numbers.integer(cell)) < 0:
            raise ValueError("is negative")
        return count

    def _named_amounts(self, cell: str) -> tuple[tuple[str, int], ...]:
        pairs = [entry.partition("=") for entry in re.split(r"\s*[|,;]\s*", cell)]
        if not all(name and amount for name, _, amount in pairs):
            raise ValueError("is no list of amounts; write nic=2|scratch=100")
        return tuple((name.strip(), self._count(amount.strip())) for name, _, amount in pairs)

    def _seconds(self, field: str) -> float | None:
        return self._get(field, self._span(field)) if field in self._columns else None

    def _span(self, field: str) -> Callable[[str], float]:
        return lambda cell: self._numbers.duration(cell, self._columns[field][1] or 1)

    def _time(self, field: str) -> Callable[[str], float]:
        return self._span(field) if self._counted else self._dates.seconds

    def _text(self, field: str) -> str:
        return " ".join(self._row[self._columns[field][0]].split()) if field in self._columns else ""

    def _get(self, field: str, read: Callable[[str], T]) -> T | None:
        if field not in self._columns or (cell := self._row[self._columns[field][0]]).lower() in _EMPTY:
            return None
        try:
            return read(cell)
        except ValueError as error:
            raise Unusable(f"unreadable {field}", f"{show(cell)} {error}") from None

    def _try(self, field: str, read: Callable[[str], T]) -> T | None:
        """The job can be replayed without this field, so an unreadable one costs only a note."""
        try:
            return self._get(field, read)
        except Unusable as why:
            self._unread.setdefault(field, why.detail)
            return None

    def _need(self, field: str, read: Callable[[str], T]) -> T:
        if (value := self._get(field, read)) is None:
            raise Unusable(f"no {field}")
        return value
