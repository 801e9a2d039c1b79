"""Learning how often a job saves its work, from the checkpoints that it reports."""

from __future__ import annotations

from gpuplan.api.store.memory import Memory, Saved
from gpuplan.api.store.tables import SECOND, micros
from gpuplan.models.schema import Job

_GAPS_KEPT = 3


def seen(job: Job, memory: Memory) -> Saved | None:
    """What is known with this epoch's report. Only two checkpoints of one run, with no warning, give a gap."""
    run, known = job.run, memory.saved.get(job.id)
    if known is None and not (run and run.checkpointed_at):
        return None
    submitted_at = micros(job.submitted_at) if job.submitted_at else None
    known = known if known and known.submitted_at == submitted_at else None
    if not (run and run.checkpointed_at and run.checkpointed_at > run.started_at):
        return known
    at, gaps = micros(run.checkpointed_at), known.gaps if known else ()
    was_warned = run.notified_at is not None or job.id in memory.warned
    if known and micros(run.started_at) < known.at <= at - SECOND and not was_warned:
        gaps = (*gaps, at - known.at)[-_GAPS_KEPT:]
    return Saved(submitted_at, at, gaps)


def period_of(job: Job, memory: Memory) -> float | None:
    """The longest of its last gaps: a stop a little after a checkpoint loses little, and one just before it all."""
    known = seen(job, memory)
    return max(known.gaps) / SECOND if known and known.gaps else None
