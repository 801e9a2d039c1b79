"""The rule `eligibility`: instances go to `up` nodes that suit them, within `not_before` and every cap."""

from __future__ import annotations

from collections.abc import Iterator

from gpuplan.planner.verify.outcome import Outcome


def eligibility(out: Outcome) -> Iterator[str]:
    """A cap that running jobs exceed is a fault only if a job starts under it."""
    yield from (fault.message for fault in out.shape_faults if fault.rule == "eligibility")
    nodes = out.cluster.nodes
    for job in out.arrivals:
        if not nodes.not_up.isdisjoint(out.placed[job]):
            barred = min(nodes.not_up.intersection(out.placed[job]))
            yield f"{job.id} is put on {out.name(barred)}, which is {nodes.states[barred]}"
    for job in out.starts:
        if not job.ready:
            yield f"{job.id} starts before its not_before"
        for cap, _ in job.caps:
            if (held := out.room.held[cap]) > cap.most:
                unit = "GPUs" if cap.counts == "gpus" else "jobs"
                yield f"{job.id} takes {cap.owner} to {held} {unit}, past its max_{cap.counts} of {cap.most}"
