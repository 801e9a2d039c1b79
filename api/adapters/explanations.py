"""Each waiting job's reason, date and expected start, written on it while the loop has nothing else to do."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Mapping
from datetime import datetime, timedelta
from itertools import islice
from typing import NamedTuple

from gpuplan.api.adapters.cluster import Observation
from gpuplan.api.adapters.marks import Mark
from gpuplan.api.adapters.steps import Steps
from gpuplan.models.schema import Job, Plan, Wait

# Each rewrite is a call to the cluster, and messages hold counts that change all the time.
WRITES_A_SECOND = 10
MOST_WRITES_AT_ONCE = 300
REWORDINGS_AN_INTERVAL = 50
WRITES_BETWEEN_EVENTS = 8
SHORTEST_PAUSE = 1.0
FORECAST_LAG = 150.0
"""The seconds within which the forecast that the service gives has caught up with an event."""
# A forecast moves a little each time that it is made.
LEAST_SHIFT = timedelta(minutes=1)
LEAST_SHIFT_OF_WAIT = 0.1


class Explanations(NamedTuple):
    """Marks that differ from those stored, by what is new in them."""

    promises: dict[str, Mark]
    """A date, a back-off, or anything else on which a plan depends."""
    reasons: dict[str, Mark]
    """The reason, or an expected start where the job showed none that lies ahead."""
    shifts: dict[str, Mark]
    """The expected start."""
    rewordings: dict[str, Mark]


class Explainer:
    """Keeps to a budget of writes, and rewrites nothing for the mere passing of time."""

    def __init__(self, steps: Steps) -> None:
        self._steps = steps
        self._allowance = float(MOST_WRITES_AT_ONCE)
        self._counted_at = time.monotonic()
        self._changed_at = self._reworded_at = self._not_before = -math.inf
        self._owed = self._may_reword = False

    @property
    def due_at(self) -> float:
        """When to explain next, by the monotonic clock. Explaining takes at most a fifth of the time."""
        return self._not_before if self._owed else math.inf

    def note(self, *, changed: bool) -> None:
        """There is a new plan, of a cluster that has `changed` or not."""
        self._owed = True
        if changed:
            self._changed_at, self._may_reword = time.monotonic(), True

    def explain(self, compare: Callable[[], Explanations], interrupted: Callable[[], bool], reading: float = 0) -> None:
        """Write every promise, and of the rest as much as the budget allows before the loop is `interrupted`.

        `reading` is the seconds that it took to read the cluster.
        """
        began = time.monotonic()
        self._owed = False
        found = compare()
        self._steps.record(found.promises)
        due = found.reasons | (found.shifts if began < self._changed_at + FORECAST_LAG else {})
        self._allowance = min(self._allowance + (began - self._counted_at) * WRITES_A_SECOND, MOST_WRITES_AT_ONCE)
        self._counted_at = began
        marks = list(due.items())
        if self._may_reword and found.rewordings and began > self._reworded_at + self._steps.settings.interval:
            self._reworded_at = began
            marks += islice(found.rewordings.items(), REWORDINGS_AN_INTERVAL)
        self._may_reword = False
        compared, written = time.monotonic(), 0
        while written < len(marks) and self._allowance >= 1 and not (written and interrupted()):
            some = dict(marks[written : written + min(WRITES_BETWEEN_EVENTS, int(self._allowance))])
            self._steps.record(some)
            written, self._allowance = written + len(some), self._allowance - len(some)
        self._owed = written < len(due)
        self._not_before = time.monotonic() + max(SHORTEST_PAUSE, 4 * (reading + compared - began))


def promises_changed(plan: Plan, seen: Observation) -> bool:
    """Whether the waiting jobs' marks hold other dates and claims than the plan, which may have only its steps."""
    dates = {wait.job: (date.start_by, tuple(date.nodes)) for wait in plan.wait if (date := wait.reservation)}
    starting = {start.job for start in plan.start} | seen.launching
    for job_id in dates.keys() | {job_id for job_id, mark in seen.marks.items() if mark.nodes and not mark.moving}:
        job, mark = seen.by_id.get(job_id), seen.mark(job_id)
        if job and job.run is None and job_id not in starting and dates.get(job_id) != (mark.start_by, mark.nodes):
            return True
    return False


def explanations(plan: Plan, seen: Observation, expected: Mapping[str, datetime | None] | None = None) -> Explanations:
    """`expected` holds the forecast's starts."""
    marks = {}
    for job_id, why in seen.unplannable.items():
        old = seen.mark(job_id)
        pause = old.not_before if old.phase == "waiting" else None
        marks[job_id] = old.afresh(reason=seen.wait_reasons.get(job_id, "unplannable"), message=why, not_before=pause)
    for wait in plan.wait:
        job = seen.by_id.get(wait.job)
        if job is not None and job.run is None and (wait.reservation or wait.job not in seen.grouped):
            marks[wait.job] = _waiting(seen, job, wait, expected or {})
    return _sorted({job_id: mark for job_id, mark in marks.items() if not _same(mark, seen.mark(job_id))}, seen)


def _waiting(seen: Observation, job: Job, wait: Wait, expected: Mapping[str, datetime | None]) -> Mark:
    old = seen.mark(job.id)
    mark = old.afresh(reason=wait.reason, message=wait.message)
    if old.phase == "waiting" and old.not_before and old.not_before > seen.now:
        mark = mark.but(reason=old.reason, message=old.message, not_before=old.not_before)
    if wait.reservation:
        mark = mark.but(start_by=wait.reservation.start_by, nodes=tuple(wait.reservation.nodes))
    if job.restarts and not (job.queued_at or mark.queued_at):
        # Its wait would otherwise begin anew in every epoch, and its turn never come.
        mark = mark.but(queued_at=seen.now)
    guesses = expected.get(job.id, old.expected_start), mark.start_by
    start = min((guess for guess in guesses if guess and guess > seen.now), default=None)
    return mark.but(expected_start=old.expected_start if _close(start, old.expected_start, seen.now) else start)


def _close(new: datetime | None, old: datetime | None, now: datetime) -> bool:
    if new is None or old is None or old <= now:
        return False
    return abs(new - old) <= max(LEAST_SHIFT, (new - now) * LEAST_SHIFT_OF_WAIT)


def _sorted(changed: Mapping[str, Mark], seen: Observation) -> Explanations:
    """Which come first in each kind turns with the clock."""
    found = Explanations({}, {}, {}, {})
    for job_id in sorted(changed, key=lambda job_id: hash((job_id, seen.now))):
        new, old = changed[job_id], seen.mark(job_id)
        reworded = old.but(message=new.message)
        if not _same(new, reworded.but(reason=new.reason, expected_start=new.expected_start)):
            found.promises[job_id] = new
        elif _same(new, reworded):
            # Its message is all that tells an owner what to mend.
            (found.reasons if job_id in seen.unplannable else found.rewordings)[job_id] = new
        elif new.reason == old.reason and old.expected_start and old.expected_start > seen.now:
            found.shifts[job_id] = new
        else:
            found.reasons[job_id] = new
    return found


def _same(one: Mark, other: Mark) -> bool:
    return vars(one) == vars(other)
