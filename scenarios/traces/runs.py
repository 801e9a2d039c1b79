"""A scheduler keeps a record for each run. A job that was requeued or resized has several, and is replayed as one."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from gpuplan.scenarios.traces.clocks import Life, WallClock
from gpuplan.scenarios.traces.records import Trace, TraceJob, Unusable, stretches_of

_LONGEST_REQUEUE = 3600
"""A requeued job counts as submitted again, within so many seconds of its run's end."""


@dataclass(frozen=True)
class Run:
    """One record. `job` has all but its times, which `life` has."""

    where: str
    job: TraceJob
    life: Life
    started: bool
    goes_on: bool
    """The job was requeued or resized, so a later record of this id is the same job."""
    running: bool = False


def runs_by(clock: WallClock, runs: Iterable[Run]) -> list[Run]:
    """With true moments for the clock's readings. A job's next run cannot begin before its last has ended."""
    ended: dict[str, float] = {}
    timed = []
    for run in sorted(runs, key=lambda run: not run.goes_on):
        life = run.life.by(clock, ended.get(run.job.id, 0.0))
        if run.goes_on and life.end is not None:
            ended[run.job.id] = life.end
        timed.append(replace(run, life=life))
    return timed


def add_runs(runs: Sequence[Run], trace: Trace) -> Trace:
    """Adds to the trace the jobs that these runs make up."""
    exported_at = max((_last_seen(run.life) for run in runs), default=0.0)
    jobs: list[list[Run]] = []
    latest: dict[str, list[Run]] = {}
    for run in sorted(runs, key=lambda run: (run.life.submit or 0.0, run.life.start or math.inf)):
        earlier = latest.get(run.job.id)
        if run.job.gpus <= 0:
            trace.skip(run.where, Unusable("no GPUs"))
        elif not run.started:
            trace.skip(run.where, Unusable("never started"))
        elif earlier and _identity(earlier[-1]) == _identity(run):
            trace.skip(run.where, Unusable("a repeated row"))
        elif earlier and _goes_on(earlier[-1], run):
            earlier.append(run)
            trace.skip(run.where, Unusable("a further run of a job, added to its first"))
        else:
            latest[run.job.id] = [run]
            jobs.append(latest[run.job.id])
    for own in jobs:
        try:
            trace.add(joined([_timed(run, exported_at) for run in own]))
        except Unusable as why:
            trace.skip(own[0].where, why)
    if running := sum(own[-1].running for own in jobs):
        trace.notes.append(f"{running:,} of the jobs were still running, and last as long as they had by then.")
    note_resized(trace)
    return trace


def joined(runs: Sequence[TraceJob]) -> TraceJob:
    """One job with the GPU hours of all the runs. It arrives with the first, and has the size that did most work."""
    worked = [run for run in runs if run.duration > 0 and run.gpus > 0]
    if len(runs) == 1 or not worked:
        return runs[0]
    by_size = {run.gpus: 0.0 for run in worked}
    for run in worked:
        by_size[run.gpus] += run.gpus * run.duration
    main = max(worked, key=lambda run: by_size[run.gpus])
    duration = sum(by_size.values()) / main.gpus
    return replace(
        main,
        submit=runs[0].submit,
        duration=duration,
        # The limit was for each run, and must not cut their sum short.
        time_limit=main.time_limit and max(main.time_limit, duration),
        stretches=tuple(sorted((each for run in worked for each in run.stretches), key=lambda each: each.start)),
    )


def note_resized(trace: Trace) -> None:
    """Says what was made up for jobs whose size changed."""
    if resized := sum(any(each.gpus != job.gpus for each in job.stretches) for job in trace.jobs):
        trace.notes.append(
            f"One size is made up for jobs that were resized ({resized:,}): "
            "that at which each did most work, for as long as gives the same GPU hours."
        )


def _identity(run: Run) -> tuple[object, ...]:
    """The same in two exports of one record, though the run may have ended between them."""
    return *run.life[:3], run.job.team, run.job.gpus


def _goes_on(earlier: Run, later: Run) -> bool:
    """A job that fails or is preempted is not always requeued, and its id comes round again."""
    soon_enough = (later.life.submit or 0.0) <= _last_seen(earlier.life) + _LONGEST_REQUEUE
    return earlier.goes_on and soon_enough and earlier.job.user == later.job.user


def _last_seen(life: Life) -> float:
    return max(life.submit or 0.0, life.end or 0.0, (life.start or 0.0) + (life.duration or 0.0))


def _timed(run: Run, exported_at: float) -> TraceJob:
    life, duration = run.life, run.life.duration
    if duration is None:
        duration = exported_at - (life.start or life.submit or exported_at) - life.suspended
    stretches = stretches_of(life.start, life.end, duration, run.job.gpus)
    return replace(run.job, submit=-1 if life.ready is None else life.ready, duration=duration, stretches=stretches)
