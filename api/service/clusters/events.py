"""What a plan adds to the history of single jobs: warnings, stops, moves, resizes and promised dates."""

from __future__ import annotations

import json
import re
from collections import defaultdict
from collections.abc import Container, Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from itertools import islice

from gpuplan.api.service.zones import stamp
from gpuplan.api.store.holdings import hosts_text
from gpuplan.api.store.ledger import Entry
from gpuplan.api.store.memory import Event, Memory
from gpuplan.api.store.tables import micros
from gpuplan.models.schema import Job, Plan, Snapshot
from gpuplan.planner.carry.handover import Handover

STOPPED = "stopped"
"""The kind of event that gives the cause of a run's end, once the run has gone."""
RESIZED = "resized"
_MOST_TAKERS = 5
_CAUSES = {"warned": "Stopped after a warning.", "preempted": "Preempted.", "moved": "Moved."}
# A name in a warning stands after a word or mark that leads to one. A number that is followed by its unit does not.
_BEFORE_A_NAME = "|".join(f"(?<={lead} )" for lead in ("[Jj]ob", "for", "of", "and", "hold", "[:,]"))
_NAME = re.compile(rf"(?:{_BEFORE_A_NAME})(\S+?)(?=[.,:;]?(?: (\w+)|$| ))")
_UNITS = {"more", "GPU", "GPUs", "nodes", "instances", "hours", "s"}


@dataclass(frozen=True)
class Chronicle:
    """One epoch's new events, and what the next epoch must remember in order to go on."""

    events: list[Event]
    noted: dict[str, list[str]]
    stops: dict[str, Event]
    notices_end: dict[str, int]


def chronicle(number: int, snapshot: Snapshot, plan: Plan, entry: Entry, before: Memory) -> Chronicle:
    """A plan that says the same as the last adds nothing."""
    jobs, now = {job.id: job for job in snapshot.jobs}, micros(plan.now)
    events: list[Event] = []
    stops: dict[str, Event] = {}
    for name, stop in before.stops.items():
        run = jobs[name].run if name in jobs else None
        # A cluster may forget the start of a run that is exiting, so such a run is taken for the same.
        if run is not None and run.stopping:
            stops[name] = stop
        elif name not in jobs and _ended_by(name, entry, now) < before.notices_end.get(name, 0):
            continue
        elif name not in entry.runs or entry.runs[name].started_at != stop.started_at:
            events.append(stop._replace(kind=STOPPED, message=f"{_CAUSES[stop.kind]} {stop.message}"))
    noted: dict[str, list[str]] = defaultdict(list)
    for_whom = takers(plan, jobs)
    for name, kind, detail, message in _said(plan, jobs):
        run = jobs[name].run
        gave_way = json.dumps(for_whom[name]) if name in for_whom and kind in (*_CAUSES, RESIZED) else None
        event = Event(name, micros(run.started_at) if run else None, number, now, kind, message, gave_way)
        key = f"{kind} {detail}"
        if key not in noted[name] and key not in before.noted.get(name, ()):
            events.append(event)
        noted[name].append(key)
        if kind in _CAUSES:
            stops[name] = _cause(event, before.stops.get(name))
    return Chronicle(events, noted, stops, {name: micros(time) for name, time in warned_jobs(plan).items()})


def _ended_by(job: str, entry: Entry, now: int) -> int:
    """The reported end of a run that has gone, or else the time by which it has."""
    last = entry.timelines[job][-1] if job in entry.timelines else None
    return last.until if last and last.outcome is not None and last.until is not None else now


def _cause(event: Event, earlier: Event | None) -> Event:
    """The plan that gave the room away says why. Later ones only keep its word."""
    same = (
        earlier
        and earlier.kind == "warned"
        and (earlier.started_at, earlier.takers) == (event.started_at, event.takers)
    )
    return earlier if earlier and same and event.takers else event


def takers(plan: Plan, jobs: Mapping[str, Job]) -> dict[str, dict[str, str | None]]:
    """For each job that gives way, the first few that get its room, with their budgets."""
    found: dict[str, dict[str, str | None]] = defaultdict(dict)
    for arrival in Handover(plan).arrivals:
        for name in arrival.after:
            found[name][arrival.job] = jobs[arrival.job].budget
    for notice in plan.notify:
        held = set(run.nodes) if (run := jobs[notice.job].run) else set()
        for wait in plan.wait:
            date = wait.reservation
            if date and date.start_by <= notice.stop_at and not held.isdisjoint(date.nodes):
                found[notice.job][wait.job] = jobs[wait.job].budget
    return {name: dict(islice(named.items(), _MOST_TAKERS)) for name, named in found.items()}


def warned_jobs(plan: Plan) -> dict[str, datetime]:
    """The jobs that a plan only warns for now, each with the time of its stop."""
    return {name: warning.stop_at for name, warning in Handover(plan).warnings.items()}


def giving_way(job: Job) -> str:
    """What a warning may mean for it."""
    return "give up room" if job.elastic else "leave"


def named_in(warning: str, jobs: Container[str]) -> set[str]:
    """The jobs that a plan's warning names."""
    return {name for name, following in _NAME.findall(warning) if name in jobs and following not in _UNITS}


def _said(plan: Plan, jobs: Mapping[str, Job]) -> Iterator[tuple[str, str, str, str]]:
    """Each job that the plan speaks of, the kind of event, what tells it from others of its kind, and the message."""
    warned = warned_jobs(plan)
    causes = [(notice.job, "warned", notice.message) for notice in plan.notify]
    causes += [(victim.job, "preempted", victim.message or victim.reason) for victim in plan.preempt]
    causes += [(move.job, "moved", f"It moves to {hosts_text(move.nodes)}.") for move in plan.migrate]
    for name, kind, message in causes:
        run = jobs[name].run
        started_at = run.started_at.isoformat() if run else ""
        if name in warned:
            yield name, "warned", started_at, f"It must {giving_way(jobs[name])} at {stamp(warned[name])}. {message}"
        else:
            yield name, kind, started_at, message
    for resize in plan.resize:
        run, later = jobs[resize.job].run, resize.stop_at and resize.stop_at > plan.now
        detail = f"{run and run.started_at.isoformat()} {run and len(run.nodes)} {len(resize.nodes)} {resize.reason}"
        notice = f" Its notice ends at {stamp(resize.stop_at)}." if later and resize.stop_at else ""
        yield resize.job, RESIZED, detail, resize.message + notice
    for wait in plan.wait:
        if date := wait.reservation:
            message = f"It is promised {hosts_text(date.nodes)} by {stamp(date.start_by)}."
            yield wait.job, "promised", date.start_by.isoformat(), message
    for warning in plan.warnings:
        for name in sorted(named_in(warning, jobs)):
            # The other jobs that it lists change from plan to plan, and its first words do not.
            yield name, "warning", " ".join(warning.split()[:3]), warning
