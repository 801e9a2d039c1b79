"""The queue: every job with what the last plan says of it, and the search among them."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime

from gpuplan.api.service.clusters.events import giving_way, takers, warned_jobs
from gpuplan.api.service.clusters.promises import protected_until
from gpuplan.api.service.pages.latest import Latest
from gpuplan.api.service.pages.rendering import amount
from gpuplan.api.service.zones import stamp
from gpuplan.api.store.holdings import hosts_text
from gpuplan.api.store.tables import micros, moment
from gpuplan.models.schema import Job, Plan, Start
from gpuplan.models.schema.hosts import expand_hosts, is_range

_NAMED = 5
_STATES = {"starting", "promised", "waiting", "impossible", "running", "warned", "preempted", "stopping"}
_STATES |= {"moving", "resizing"}


@dataclass(frozen=True)
class JobRow:
    """A job of the last epoch."""

    job: Job
    state: str
    reason: str
    message: str
    promised: datetime | None = None
    turn_at: datetime | None = None
    takers: Mapping[str, str | None] | None = None
    """The jobs that get its room, with their budgets."""


def rows(latest: Latest) -> list[JobRow]:
    """Waiting jobs before running ones. What the plan acts on comes first, spare work last, otherwise the oldest."""
    now = latest.plan.now
    return sorted(
        (*pending(latest.jobs, latest.plan), *running(latest, latest.running)),
        key=lambda row: (
            row.job.run is not None,
            row.state in ("waiting", "running"),
            row.promised or now,
            row.reason == "spare",
            row.job.submitted_at or now,
            row.job.id,
        ),
    )


def row_of(latest: Latest, name: str) -> JobRow | None:
    """None if the last epoch does not have this job."""
    job = latest.jobs.get(name)
    if job is None:
        return None
    return next(running(latest, [job]) if job.run else pending({name: job}, latest.plan), None)


def pending(jobs: Mapping[str, Job], plan: Plan) -> Iterator[JobRow]:
    """The rows of those of `jobs` that the plan starts or leaves waiting."""
    warned, resized = warned_jobs(plan), {resize.job for resize in plan.resize}
    for start in plan.start:
        if start.job in jobs:
            yield JobRow(jobs[start.job], "starting", "", _starts(start, plan.now, warned, resized))
    for wait in plan.wait:
        if wait.job in jobs:
            date = wait.reservation.start_by if wait.reservation else None
            state = "promised" if date else "impossible" if wait.reason == "impossible" else "waiting"
            yield JobRow(jobs[wait.job], state, wait.reason, wait.message, date, wait.turn_at)


def running(latest: Latest, jobs: list[Job]) -> Iterator[JobRow]:
    """The rows of running jobs."""
    plan = latest.plan
    warned, charged = warned_jobs(plan), set(plan.charged)
    leaving = {notice.job: ("warned", "", notice.message) for notice in plan.notify}
    leaving |= {victim.job: ("preempted", victim.reason, victim.message) for victim in plan.preempt}
    leaving |= {move.job: ("moving", "", f"Moves to {hosts_text(move.nodes)}.") for move in plan.migrate}
    leaving |= {resize.job: ("resizing", resize.reason, resize.message) for resize in plan.resize}
    for_whom = takers(plan, latest.jobs)
    for job in jobs:
        assert job.run is not None
        if job.id in warned:
            _, reason, message = leaving[job.id]
            message = f"It must {giving_way(job)} at {stamp(warned[job.id])}. {message}"
            yield JobRow(job, "warned", reason, message, takers=for_whom.get(job.id))
        elif job.id in leaving:
            yield JobRow(job, *leaving[job.id], takers=for_whom.get(job.id))
        elif job.exiting(plan.now):
            why = "has been told to exit" if job.run.stopping else "has reached its time limit"
            yield JobRow(
                job, "stopping", "", f"On {hosts_text(job.run.nodes)} since {stamp(job.run.started_at)}. It {why}."
            )
        else:
            has_protection = job.budget in latest.teams or job.run.protected_until is not None
            until = protected_until(job, latest.snapshot) if has_protection else 0
            protection = _protection(moment(until) if until > micros(plan.now) else plan.now, plan.now)
            cost = (
                f"charged {amount(plan.costs.get(job.id, job.gpus_in(job.run)))} an hour"
                if job.id in charged
                else "not charged"
            )
            where = f"On {hosts_text(job.run.nodes)} since {stamp(job.run.started_at)}"
            yield JobRow(job, "running", "", f"{where}, {protection}, {cost}.")


def search(latest: Latest, everything: list[JobRow], text: str) -> list[JobRow]:
    """The rows that match every word, with the job of exactly this id first."""
    phrase = text.strip().casefold()
    if not phrase:
        return everything
    names = {*latest.budgets, *(row.job.user for row in everything if row.job.user)}
    words = [phrase] if phrase in {name.casefold() for name in names} else phrase.split()
    tests = [_meaning(word, latest, everything) for word in words]
    exact = sorted((row for row in everything if row.job.id.casefold() == phrase), key=lambda row: row.job.id != text)
    return exact + [row for row in everything if row.job.id.casefold() != phrase and all(test(row) for test in tests)]


def budgets_named(word: str, latest: Latest) -> set[str]:
    """The budgets of this name, in any case, with all below them."""
    return {name for top in latest.budgets if top.casefold() == word for name in latest.subtree(top)}


def hosts_in(word: str) -> set[str]:
    """The names that a host range stands for. Empty for any other word."""
    with suppress(ValueError):
        return set(expand_hosts(word)) if is_range(word) else set()
    return set()


def _meaning(word: str, latest: Latest, everything: list[JobRow]) -> Callable[[JobRow], bool]:
    """A word is taken in the narrowest sense that finds anything, so that a name is not found inside other text."""
    budgets, hosts = budgets_named(word, latest), hosts_in(word) or {word}

    def is_name(row: JobRow) -> bool:
        return row.job.budget in budgets or word in (row.state, row.reason, (row.job.user or "").casefold())

    def is_in_name(row: JobRow) -> bool:
        return any(word in name.casefold() for name in (row.job.id, row.job.user, row.job.budget) if name)

    def is_node(row: JobRow) -> bool:
        return row.job.run is not None and any(node.casefold() in hosts for node in row.job.run.nodes)

    if budgets or word in _STATES:
        return is_name
    for test in (is_name, is_node, is_in_name):
        if any(map(test, everything)):
            return test
    # Messages are full of numbers, and whoever types one means a job.
    if not any(character.isalpha() for character in word):
        return is_in_name
    whole_word = re.compile(rf"(?<!\w){re.escape(word)}(?!\w)", re.IGNORECASE)
    return lambda row: bool(whole_word.search(row.message))


def _starts(start: Start, now: datetime, warned: Mapping[str, datetime], resized: set[str]) -> str:
    text = f"Starts on {hosts_text(start.nodes)}"
    if start.after:
        one, several = ("exits", "exit") if resized.isdisjoint(start.after) else ("makes room", "make room")
        others = " and others" * (len(start.after) > _NAMED)
        text += f" once {', '.join(start.after[:_NAMED])}{others} {one if len(start.after) == 1 else several}"
    if notices := [warned[job] for job in start.after if job in warned]:
        text += f", after notice that ends at {stamp(max(notices))}"
    return f"{text}, {_protection(start.protected_until, now)}."


def _protection(until: datetime, now: datetime) -> str:
    return f"protected until {stamp(until)}" if until > now else "unprotected"
