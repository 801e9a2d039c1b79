"""The queue: every job with what the last plan says of it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta

from gpuplan.api.service.pages.latest import Latest
from gpuplan.api.service.pages.rendering import when
from gpuplan.models.reading import compress_hosts
from gpuplan.models.schema import Job, Plan, Start


@dataclass(frozen=True)
class Row:
    job: Job
    state: str
    reason: str
    message: str
    promised: datetime | None = None

    def matches(self, words: list[str]) -> bool:
        text = " ".join((self.job.id, self.job.budget or "", self.state, self.reason, self.message)).casefold()
        return all(word in text for word in words)


def rows(latest: Latest, search: str, running: bool) -> list[Row]:
    """Starts and promises come first, spare work last, and otherwise the oldest."""
    words, now = search.casefold().split(), latest.plan.now
    found = _running(latest) if running else pending({job.id: job for job in latest.snapshot.jobs}, latest.plan)
    return sorted(
        (row for row in found if row.matches(words)),
        key=lambda row: (
            row.state in ("waiting", "running"),
            row.promised or now,
            row.reason == "spare",
            row.job.submitted_at or now,
            row.job.id,
        ),
    )


def pending(jobs: dict[str, Job], plan: Plan) -> Iterator[Row]:
    for start in plan.start:
        if start.job in jobs:
            yield Row(jobs[start.job], "starting", "", _starts(start, plan.now))
    for wait in plan.wait:
        if wait.job in jobs:
            date = wait.reservation.start_by if wait.reservation else None
            state = "promised" if date else "impossible" if wait.reason == "impossible" else "waiting"
            yield Row(jobs[wait.job], state, wait.reason, wait.message, date)


def _starts(start: Start, now: datetime) -> str:
    after = f" once {', '.join(start.after[:5])}{' and others' * (len(start.after) > 5)} exit" if start.after else ""
    after += "s" * (len(start.after) == 1)
    return f"Starts on {_hosts(start.nodes)}{after}, {_protection(start.protected_until, now)}."


def _running(latest: Latest) -> Iterator[Row]:
    plan, longest = latest.plan, latest.snapshot.policy.max_min_runtime
    victims, moves, charged = {v.job: v for v in plan.preempt}, {m.job: m for m in plan.migrate}, set(plan.charged)
    for job in latest.running:
        assert job.run is not None
        if job.id in victims:
            yield Row(job, "preempted", victims[job.id].reason, victims[job.id].message)
        elif job.id in moves:
            yield Row(job, "moving", "", f"Moves to {_hosts(moves[job.id].nodes)}.")
        else:
            asked = timedelta(seconds=min(job.min_runtime, longest) if job.budget in latest.teams else 0)
            protection = _protection(job.run.protected_until or job.run.started_at + asked, plan.now)
            cost = "charged" if job.id in charged else "not charged"
            message = f"On {_hosts(job.run.nodes)} since {when(job.run.started_at)}, {protection}, {cost}."
            yield Row(job, "stopping" if job.run.stopping else "running", "", message)


def _protection(until: datetime, now: datetime) -> str:
    return f"protected until {when(until)}" if until > now else "unprotected"


def _hosts(nodes: list[str]) -> str:
    text = compress_hosts(sorted(set(nodes)))
    return text if 0 < len(text) <= 120 else f"{len(set(nodes)):,} nodes"
