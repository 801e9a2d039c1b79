"""What has happened to jobs: their runs, why each ended, and what it cost."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from gpuplan.api.service.clusters.events import RESIZED, STOPPED
from gpuplan.api.service.clusters.versions import Settings
from gpuplan.api.service.pages.queue import JobRow
from gpuplan.api.service.pages.visit import Visit
from gpuplan.api.store import runs
from gpuplan.api.store.holdings import read_request
from gpuplan.api.store.ledger import Stretch
from gpuplan.api.store.memory import Event
from gpuplan.api.store.runs import Word
from gpuplan.api.store.tables import SECOND, micros
from gpuplan.models.schema import Job

MOST = 500
"""The stretches, and the events, that a job's page shows."""
_MOST_ENDED = 100
_MOST_WORDS = 10
_UNPLANNED = "The cluster reported this change. No plan asked for it."


@dataclass(frozen=True)
class PastRun:
    """One run of a job, which may still be going."""

    stretches: Sequence[Stretch]
    now: int
    stop: Event | None
    """The plan's word that ended it, if one did."""

    @property
    def last(self) -> Stretch:
        """Its `until` is the run's end."""
        return self.stretches[-1]

    @cached_property
    def request(self) -> Job | None:
        """None for a run that was stored without it."""
        return read_request(self.last.job, self.last.request) if self.last.request else None

    def hours(self, charged: bool) -> float:
        """Its priced hours, or the GPU hours that it was not charged for."""
        return sum(one.hours(one.since, self.now) for one in self.stretches if one.charged == charged)

    @property
    def ending(self) -> str:
        """Why it ended, as far as that is known."""
        last = self.last
        if last.until is None:
            return "It is still running."
        reported = f"The cluster reports {last.outcome}." if last.outcome else ""
        if self.stop is not None:
            return f"{self.stop.message} {reported}".strip()
        limit = self.request.time_limit if self.request else None
        if limit and last.until - last.started_at >= limit * SECOND:
            return f"It reached its time limit. {reported}".strip()
        if last.outcome is not None:
            return f"{reported or 'It ended.'} No plan stopped it."
        cause = "No plan stopped it." if self.request else "The cause was not recorded."
        return f"It was last seen then, and its end was not reported. {cause}"


class Size(NamedTuple):
    """What a run has held since some time, and why."""

    stretch: Stretch
    cause: str
    event: Event | None = None


@dataclass(frozen=True)
class JobHistory:
    """All that the ledger holds of one job id. The newest come first."""

    runs: list[PastRun]
    events: list[Event]
    cut_short: bool

    @property
    def charges(self) -> list[Stretch]:
        """The stretches that lasted any time."""
        return [one for run in self.runs for one in reversed(run.stretches) if one.since != one.until]

    @property
    def sizes(self) -> list[Size]:
        """Each start and each change of GPUs or nodes, if the job bends and any run has changed."""
        sizes = [size for run in self.runs for size in reversed(list(self._sizes_of(run)))]
        bends = any(run.request and (run.request.elastic or run.request.replace_lost) for run in self.runs)
        return sizes if bends and len(sizes) > len(self.runs) else []

    def _sizes_of(self, run: PastRun) -> Iterator[Size]:
        """A change is put down to the last resize that a plan asked for since the change before."""
        before = run.stretches[0]
        yield Size(before, "It started.")
        for after in run.stretches[1:]:
            if (after.gpus, after.hosts) != (before.gpus, before.hosts):
                said = (event for event in self.events if event.kind == RESIZED and event.at <= after.since)
                event = next((event for event in said if event.at >= before.since), None)
                yield Size(after, event.message, event) if event else Size(after, _UNPLANNED)
                before = after

    def hours(self, charged: bool) -> float:
        """Those of all its runs."""
        return sum(run.hours(charged) for run in self.runs)


def of_job(visit: Visit, job: str) -> JobHistory:
    """Read by the job's id alone, so it is as quick in a large ledger as in a small one."""
    stretches = runs.stretches_of(visit.connection, visit.cluster, job, MOST)
    events = runs.events_of(visit.connection, visit.cluster, job, MOST)
    stops = {event.started_at: event for event in reversed(events) if event.kind == STOPPED}
    found = [PastRun(parts, visit.latest.window.now, stops.get(parts[-1].started_at)) for parts in _by_run(stretches)]
    # A preemption that was carried out is told with its run.
    told = {("preempted", stop.started_at) for stop in stops.values()}
    shown = [event for event in events if event.kind != STOPPED and (event.kind, event.started_at) not in told]
    return JobHistory(found[::-1], shown, MOST in (len(stretches), len(events)))


def _by_run(stretches: Iterable[Stretch]) -> list[list[Stretch]]:
    """A stretch that begins after its run's start goes on with that run, even where the start was corrected."""
    found: list[list[Stretch]] = []
    for stretch in stretches:
        if found and (stretch.started_at == found[-1][-1].started_at or stretch.started_at < stretch.since):
            found[-1].append(stretch)
        else:
            found.append([stretch])
    return found


def ended_runs(visit: Visit, text: str) -> list[PastRun]:
    """The last run of each job that has most lately left the cluster, and that matches every word."""
    phrase, ids = text.strip(), [*visit.settings.known, *visit.settings.aliases]
    whole_names = {name.casefold() for name in ids}
    typed = [phrase] if phrase.casefold() in whole_names else phrase.split()[:_MOST_WORDS]
    words = [
        Word(word, _budgets_of(word.casefold(), ids, visit.settings)) for word in typed if word.casefold() != "ended"
    ]
    found = runs.last_closed(visit.connection, visit.cluster, visit.latest.window.start, 10 * _MOST_ENDED, words)
    # As among the other jobs, a whole name is not looked for inside others.
    for word in words:
        name = word.text.casefold()
        named = [
            one
            for one in found
            if (one.user or "").casefold() == name or (name in whole_names and one.budget in word.budgets)
        ]
        found = named if named or name in whole_names else found
    gone = [job for job in dict.fromkeys(one.job for one in found) if job not in visit.latest.jobs and job != phrase]
    return last_runs(visit, gone[:_MOST_ENDED])


def _budgets_of(word: str, ids: Collection[str], settings: Settings) -> set[str]:
    """The family of the budget with this name, or else all that have it inside theirs."""
    families = {one for name in ids if name.casefold() == word for one in settings.family(name)}
    return families or {name for name in ids if word in name.casefold()}


def last_stops(visit: Visit, rows: Iterable[JobRow]) -> dict[str, Event]:
    """What sent each of these jobs back into the queue, if a plan did."""
    waiting = {row.job.id: row.job for row in rows if row.job.run is None}
    stops = runs.last_events(visit.connection, visit.cluster, list(waiting), STOPPED)
    # An id may have run again since, or be another job's by now.
    return {
        name: stop
        for name, stop in stops.items()
        if [one.started_at for one in runs.stretches_of(visit.connection, visit.cluster, name, 1)] == [stop.started_at]
        and (waiting[name].restarts or (at := waiting[name].submitted_at) is None or micros(at) <= stop.at)
    }


def last_runs(visit: Visit, jobs: Iterable[str]) -> list[PastRun]:
    """The last run of each of these jobs that the last epoch does not have."""
    return [run for job in jobs if job not in visit.latest.jobs for run in of_job(visit, job).runs[:1]]
