"""Who must exit before each start or move can take its place."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable

from gpuplan.models.problem.jobs import Job
from gpuplan.models.problem.resources import GPUS, Vector, minus, plus
from gpuplan.planner.state.placement import Placement


def waits_for(state: Placement) -> dict[Job, set[Job]]:
    """On each node the arrivals take the free room in turn, and then wait for the leavers one by one."""
    had: defaultdict[int, dict[Job, Vector]] = defaultdict(dict)
    for job in state.problem.running:
        if state.where.get(job) is not job.home:
            for node, load in job.shape.loads(job.home).items():
                had[node][job] = load
    after: dict[Job, set[Job]] = {job: set() for job in state.arrivals}
    seen: set[Hashable] = set()
    for node, leavers in had.items():
        # Large gangs hand over many nodes in the same way.
        case = state.left[node], *state.on[node].items(), None, *leavers.items()
        if case not in seen:
            seen.add(case)
            _hand_over(state, node, leavers, after)
    return after


def _hand_over(state: Placement, node: int, had: dict[Job, Vector], after: dict[Job, set[Job]]) -> None:
    """A mover counts on a node only by what it gains or gives up there."""
    nothing = (0,) * len(state.left[node])
    changes = {
        job: minus(state.on[node].get(job, nothing), had.get(job, nothing))
        for job in (*state.on[node], *had)
        if job in after or job in had
    }
    coming = {job: tuple(max(0, amount) for amount in change) for job, change in changes.items() if max(change) > 0}
    going = {job: tuple(max(0, -amount) for amount in change) for job, change in changes.items() if min(change) < 0}
    left = state.left[node]
    for change in changes.values():
        left = plus(left, change)
    # Those that are gone soonest are waited for first.
    order, gone = sorted(going, key=lambda job: (-job.notice_left, job.stopping, going[job][GPUS], job.index)), []
    for job in sorted(coming, key=lambda job: (-job.tier, job.index)):
        left = minus(left, coming[job])
        while min(left) < 0 and order:
            gone.append(order.pop())
            left = plus(left, going[gone[-1]])
        after[job].update(other for other in gone if other is not job)
