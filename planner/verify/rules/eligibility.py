"""The rule `eligibility`: instances go to `up` nodes that suit them, within `not_before` and every cap."""

from __future__ import annotations

from collections.abc import Iterator

from gpuplan.planner.verify.outcome import Outcome


def eligibility(out: Outcome) -> Iterator[str]:
    yield from (message for rule, message in out.shape_faults if rule == "eligibility")
    states = out.cluster.nodes.states
    for job in out.arrivals:
        if barred := [node for node in out.placed[job] if states[node] != "up"]:
            yield f"{job.id} is put on {out.name(barred[0])}, which is {states[barred[0]]}"
    for job in out.starts:
        if not job.ready:
            yield f"{job.id} starts before its not_before"
        for cap, _ in job.caps:
            kind, owner, most = cap
            if out.room.held[cap] > most:
                counted = "jobs, past its max_jobs" if kind == "max_jobs" else "GPUs, past its max_gpus"
                name = owner if kind == "max_gpus" else f"limit {owner}"
                yield f"{job.id} takes {name} to {out.room.held[cap]} {counted} of {most}"
