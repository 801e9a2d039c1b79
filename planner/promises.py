"""Which of a snapshot's reservations still stand."""

from __future__ import annotations

from collections.abc import Mapping

from gpuplan.models.problem import Gang, Problem, Promise, Tier
from gpuplan.models.schema import Reservation
from gpuplan.planner.loads import Loads
from gpuplan.planner.words import clock


def examine_reservations(problem: Problem, index: Mapping[str, int]) -> None:
    """Keep those that are not void, future ones first, and fund their jobs. The others get a warning."""
    asked = [(gang, gang.job.reservation) for gang in problem.gangs if gang.job.reservation and not gang.running]
    if not asked:
        return
    examiner = _Examiner(problem, index)
    asked.sort(key=lambda pair: (pair[1].start_by.timestamp() <= problem.now, pair[1].start_by, pair[0].id))
    for gang, reservation in asked:
        if flaw := examiner.keep(gang, reservation):
            when = clock(reservation.start_by.timestamp(), problem.now)
            problem.warnings.append(f"The reservation of {gang.id} for {when} is void: {flaw}.")


class _Examiner:
    def __init__(self, problem: Problem, index: Mapping[str, int]) -> None:
        self._problem, self._index = problem, index
        self._fences: dict[int, float] = {}
        pinned = [
            gang
            for gang in problem.gangs
            if gang.running and not gang.must_leave and (gang.protected or not problem.policy.reclaim)
        ]
        self._loads = Loads(problem, ((gang, gang.home) for gang in pinned))
        # Future dates come in order, so jobs are released from the end of this list as they pass.
        self._pinned = sorted(pinned, key=lambda gang: -gang.until)
        self._released: list[Gang] = []

    def keep(self, gang: Gang, reservation: Reservation) -> str | None:
        """Record the reservation, or say why it is void."""
        problem, date = self._problem, reservation.start_by.timestamp()
        if gang.tier is Tier.SPARE:
            return "the job is spare work"
        if gang.job.not_before and gang.job.not_before.timestamp() > max(date, problem.now):
            return "the job's not_before lies after it"
        if date > problem.now and not problem.policy.reclaim:
            return "policy.reclaim is false"
        if not all(name in self._index for name in reservation.nodes):
            return "it names a node that is not listed"
        promise = Promise(date, tuple(self._index[name] for name in reservation.nodes))
        until = round(problem.now + gang.min_runtime, 6)
        self._look_at(date)
        if not self._loads.holds(gang, promise.nodes):
            return "its nodes cannot hold the job by then"
        flaw = self._keep_future(gang, promise) if date > problem.now else self._keep_due(gang, promise, until)
        if flaw is None:
            gang.tier, gang.until = Tier.FUNDED, until
        return flaw

    def _look_at(self, date: float) -> None:
        """Leave in the loads only the jobs that cannot be preempted by this date."""
        if date > self._problem.now:
            while self._pinned and self._pinned[-1].until <= date:
                self._released.append(gang := self._pinned.pop())
                self._loads.charge(gang, gang.home, -1)
        else:
            while self._released:
                gang = self._released.pop()
                self._loads.charge(gang, gang.home)

    def _keep_future(self, gang: Gang, promise: Promise) -> str | None:
        if any(node in self._fences for node in promise.nodes):
            return "it shares a node with an earlier reservation"
        self._fences.update(dict.fromkeys(promise.nodes, promise.start_by))
        self._problem.promised[gang] = promise
        return None

    def _keep_due(self, gang: Gang, promise: Promise, until: float) -> str | None:
        if account := self._loads.cap_in_the_way(gang):
            return f"the job would take {account.id} past its max_gpus"
        if any(self._fences.get(node, until) < until for node in promise.nodes):
            return "the job would be protected past another reservation on its nodes"
        self._loads.charge(gang, promise.nodes)
        self._problem.due[gang] = promise
        return None
