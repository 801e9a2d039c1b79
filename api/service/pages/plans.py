"""What one epoch did, and the command that does it again."""

from __future__ import annotations

import shlex
from collections import Counter
from typing import NamedTuple

from gpuplan.api.service.clusters.bodies import EpochSummary
from gpuplan.api.service.pages import queue
from gpuplan.api.service.pages.latest import Latest
from gpuplan.api.service.pages.queue import JobRow


class Replay(NamedTuple):
    """A shell command, and what to expect of it."""

    command: str
    note: str


def actions(epoch: Latest) -> list[JobRow]:
    """Every job that the plan stops, warns, moves, resizes, starts or promises a date, in that order."""
    plan = epoch.plan
    disturbed = [
        *(one.job for one in plan.preempt),
        *(one.job for one in plan.notify),
        *(one.job for one in plan.migrate),
        *(one.job for one in plan.resize),
    ]
    stopped = queue.running(epoch, [epoch.jobs[name] for name in dict.fromkeys(disturbed)])
    return [*stopped, *(row for row in queue.pending(epoch.jobs, plan) if row.state in ("starting", "promised"))]


def waits_by_reason(epoch: Latest) -> list[tuple[str, int]]:
    """The commonest first."""
    return Counter(wait.reason for wait in epoch.plan.wait).most_common()


def replay(epoch: Latest, summary: EpochSummary, snapshot_url: str, tokens: bool) -> Replay:
    """With the engine that really made the plan, which is greedy for a fallback."""
    solver = epoch.plan.solver
    token = ' -H "Authorization: Bearer $GPUPLAN_READ_TOKEN"' * tokens
    command = f"curl -fsS{token} {shlex.quote(snapshot_url)} | gpuplan solve - --all --engine "
    if solver.status in ("heuristic", "fallback"):
        stood_in = f"Greedy stood in for {solver.engine}. " * (solver.status == "fallback")
        return Replay(f"{command}greedy", f"{stood_in}The same release gives the same actions.")
    command += f"{solver.engine} --time-limit {summary.time_limit:g}"
    if solver.timed_out:
        return Replay(command, "The time limit cut this search short, so a replay may stop at other actions.")
    return Replay(command, "The same release gives the same actions, if it too finishes within the time limit.")
