"""Take a plan's first steps: claim the room of its starts, warn or stop its victims, and resize."""

from __future__ import annotations

from collections.abc import Mapping

from gpuplan.api.adapters.cluster import Observation
from gpuplan.api.adapters.intents import without
from gpuplan.api.adapters.marks import OLDEST_PROMISE, Mark
from gpuplan.api.adapters.notice import warn
from gpuplan.api.adapters.steps import Steps
from gpuplan.models.schema import Plan, Policy
from gpuplan.planner.carry.handover import Handover


def carry_out(
    steps: Steps, seen: Observation, plan: Plan, marks: Mapping[str, Mark], policy: Policy
) -> dict[str, Mark]:
    """Returns the starts that need only their room to be free.

    Claims are written before victims are warned or marked, so that room is never freed for nobody.
    """
    marks = without(marks, steps.refuse(seen, marks), seen)
    claims = {i: mark for i, mark in marks.items() if mark.phase == "starting" and not _stands(seen.mark(i), mark)}
    marks, handover = without(marks, steps.record(claims), seen), Handover(plan)
    standing = marks.keys() | {notice.job for notice in plan.notify}
    warn(steps, seen, plan, {name: each for name, each in handover.warnings.items() if name in standing}, policy)
    marks = {job_id: mark for job_id, mark in marks.items() if job_id not in handover.put_off}
    marks = _stop(steps, seen, marks)
    resizes = {job_id: mark for job_id, mark in marks.items() if mark.phase == "running"}
    for job_id, mark in resizes.items():
        if not mark.after:
            steps.resize(seen, seen.by_id[job_id], mark)
    # A job that shrinks does not exit. Whoever takes its room, or waits to grow, goes on by the next plan.
    starts = {job_id: mark for job_id, mark in marks.items() if mark.phase == "starting"}
    return {job_id: mark for job_id, mark in starts.items() if resizes.keys().isdisjoint(mark.after)}


def _stands(old: Mark, claim: Mark) -> bool:
    """A claim that waits for the same victims is not written again. Its times are brought up to date at its start."""
    fresh = old.since and claim.since and claim.since - old.since < OLDEST_PROMISE / 2
    same = (old.phase, old.nodes, old.after, bool(old.start_by)) == (
        "starting",
        claim.nodes,
        claim.after,
        bool(claim.start_by),
    )
    return bool(fresh and same and claim.after)


def _stop(steps: Steps, seen: Observation, marks: Mapping[str, Mark]) -> dict[str, Mark]:
    """Stop the victims, and return the steps that still stand. One that refuses spares the others of its start."""
    leaving = {job_id: mark for job_id, mark in marks.items() if mark.phase == "stopping"}
    unmarked = steps.record(leaving)
    standing = without(marks, unmarked, seen)
    reprieved = {}
    for job_id, mark in leaving.items():
        if job_id not in standing:
            reprieved[job_id] = mark.running_on()
        elif not steps.stop(seen, seen.by_id[job_id], mark):
            standing = without(standing, {job_id}, seen)
    steps.record({job_id: mark for job_id, mark in reprieved.items() if job_id not in unmarked})
    return standing
