"""Carry out a plan's marks: stop the victims, wait for them, start, and read back."""

from __future__ import annotations

import logging
import time
from collections import Counter
from collections.abc import Iterable, Mapping

from gpuplan.api.adapters.cluster import Observation
from gpuplan.api.adapters.intents import changed_nodes, without
from gpuplan.api.adapters.marks import Mark
from gpuplan.api.adapters.notice import warn
from gpuplan.api.adapters.steps import Steps
from gpuplan.models.reading import compress_hosts
from gpuplan.models.schema import Plan, Policy
from gpuplan.planner.carry.handover import Handover

log = logging.getLogger(__name__)


def carry_out(steps: Steps, seen: Observation, plan: Plan, marks: Mapping[str, Mark], policy: Policy) -> None:
    """Claims are written before victims are warned or marked, so that room is never freed for nobody."""
    marks = without(marks, steps.refuse(seen, marks), seen)
    claims = {job_id: mark for job_id, mark in marks.items() if mark.phase == "starting"}
    marks, handover = without(marks, steps.record(claims), seen), Handover(plan)
    standing = marks.keys() | {notice.job for notice in plan.notify}
    warn(steps, seen, plan, {name: each for name, each in handover.warnings.items() if name in standing}, policy)
    marks = {job_id: mark for job_id, mark in marks.items() if job_id not in handover.put_off}
    Arrivals(steps, seen, {job_id: mark for job_id, mark in _stop(steps, seen, marks).items() if mark.nodes}).finish()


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


def finish_moves(steps: Steps, seen: Observation) -> bool:
    """Go on with the moves that an earlier epoch began. Returns whether there were any."""
    movers = {job.id: mark for job in seen.jobs if (mark := seen.mark(job.id)).moving}
    staying = [job.id for job in seen.jobs if job.run and not job.run.stopping and not seen.mark(job.id).stops(job)]
    Arrivals(steps, seen, movers, moved=staying).finish()
    return bool(movers)


class Arrivals:
    """Jobs on their way to planned nodes. Those left at the end keep their marks, and so their room."""

    def __init__(self, steps: Steps, seen: Observation, marks: Mapping[str, Mark], moved: Iterable[str] = ()) -> None:
        self._steps = steps
        self._planned = seen
        self._waiting = dict(marks)
        self._launched: dict[str, tuple[Mark, float]] = {}
        # Movers that have left their old nodes: they have a run again, and are in nobody's way.
        self._moved = set(moved)

    def finish(self) -> None:
        settings = self._steps.settings
        deadline = time.monotonic() + settings.stop_wait
        seen, pause = self._planned, settings.poll
        while (self._waiting or self._launched) and self._steps.cluster.leading():
            self._read_back(seen)
            self._launch(seen)
            if self._waiting and time.monotonic() > deadline:
                log.info("still waiting for room to be freed: %s", ", ".join(sorted(self._waiting)))
                self._waiting.clear()
            if not (self._waiting or self._launched) or self._steps.halt.wait(pause):
                return
            # Reading a large cluster is work for its controller too.
            pause = min(pause * 1.5, settings.poll * 8)
            seen = self._steps.read()

    def _launch(self, seen: Observation) -> None:
        changed = changed_nodes(self._planned, seen)
        holding = {job.id for job in (*seen.jobs, *seen.foreign) if job.run} - self._moved
        for job_id, mark in list(self._waiting.items()):
            if job_id in holding or holding.intersection(mark.after):
                continue
            if mark.moving and not _back_in_queue(seen, job_id):
                continue
            del self._waiting[job_id]
            if job_id not in seen.by_id or changed.intersection(mark.nodes):
                log.info("%s is not started: it or its nodes changed while it waited", job_id)
                self._steps.record({job_id: mark.afresh()} if job_id in seen.by_id else {})
            elif (claim := self._claim(seen, job_id, mark)) and self._steps.start(seen, seen.by_id[job_id], claim):
                self._launched[job_id] = claim, time.monotonic() + self._steps.settings.start_wait

    def _claim(self, seen: Observation, job_id: str, mark: Mark) -> Mark | None:
        if mark.phase == "starting":
            return mark
        # A mover keeps the protection that it had, and gains none.
        claim = mark.but(phase="starting", protected_until=mark.protected_until or seen.now)
        self._moved.add(job_id)
        return None if self._steps.record({job_id: claim}) else claim

    def _read_back(self, seen: Observation) -> None:
        running = {}
        for job_id, (claim, deadline) in list(self._launched.items()):
            job = seen.by_id.get(job_id)
            if job and (job.run is None or job_id in seen.launching):
                if time.monotonic() < deadline + seen.slow_starts.get(job_id, 0):
                    continue
                why = f"it was not running after {self._steps.settings.start_wait:g} s"
                self._steps.give_up(seen, job_id, f"{why}: {seen.delays[job_id]}" if job_id in seen.delays else why)
            elif job and job.run:
                if Counter(job.run.nodes) != Counter(claim.nodes):
                    log.warning("%s runs on %s, not as planned", job_id, compress_hosts(job.run.nodes))
                log.info("started %s on %s", job_id, compress_hosts(job.run.nodes))
                running[job_id] = self._steps.running(seen, claim)
            del self._launched[job_id]
        self._steps.record(running)


def _back_in_queue(seen: Observation, job_id: str) -> bool:
    job = seen.by_id.get(job_id)
    return job is not None and (job.not_before or seen.now) <= seen.now
