"""Jobs on their way to planned nodes. No epoch waits for them: each takes them a step further, and plans round them."""

from __future__ import annotations

import logging
import time
from collections import Counter
from collections.abc import Iterator, Mapping, Set
from dataclasses import replace
from datetime import timedelta
from typing import NamedTuple

from gpuplan.api.adapters.cluster import Observation
from gpuplan.api.adapters.intents import STAND_IN, changed_nodes
from gpuplan.api.adapters.marks import Mark, fits, role_sizes
from gpuplan.api.adapters.steps import Steps
from gpuplan.models.reading import compress_hosts
from gpuplan.models.schema import Job, Run

log = logging.getLogger(__name__)

_SOON = timedelta(seconds=1)


class _Launch(NamedTuple):
    claim: Mark
    at: float
    event_at: float


class _Mover(NamedTuple):
    job: Job
    mark: Mark
    seen_at: float


class Arrivals:
    """Each has a mark that says the same, from which another process goes on."""

    def __init__(self, steps: Steps) -> None:
        self._steps = steps
        self._planned: Observation | None = None
        self._claims: dict[str, Mark] = {}
        """The last plan's starts that wait for room."""
        self._movers: dict[str, _Mover] = {}
        self._launches: dict[str, _Launch] = {}

    @property
    def launched(self) -> Set[str]:
        """The jobs that have been started, and not yet seen to run."""
        return self._launches.keys()

    @property
    def waiting(self) -> Set[str]:
        """The jobs that wait for others to exit, or for their own return to the queue."""
        return self._claims.keys() | self._movers.keys()

    def expect(self, planned: Observation, claims: Mapping[str, Mark]) -> None:
        """A new plan's starts take the place of the last one's."""
        self._planned, self._claims = planned, dict(claims)

    def read_back(self, seen: Observation) -> None:
        """Mark the launched jobs that now run, and give up on those that are overdue."""
        steps, running = self._steps, {}
        for job_id, launch in list(self._launches.items()):
            job = seen.by_id.get(job_id) if seen.mark(job_id).phase == "starting" else None
            if job and (job.run is None or job_id in seen.launching):
                if time.time() < launch.at + steps.settings.start_wait + seen.slow_starts.get(job_id, 0):
                    continue
                why = f"it was not running after {steps.settings.start_wait:g} s"
                steps.give_up(seen, job_id, f"{why}: {seen.delays[job_id]}" if job_id in seen.delays else why)
            elif job and job.run:
                if Counter(job.run.nodes) != Counter(launch.claim.nodes):
                    log.warning("%s runs on %s, not as planned", job_id, compress_hosts(job.run.nodes))
                log.info("started %s on %s", job_id, compress_hosts(job.run.nodes))
                running[job_id] = steps.running(seen, job, launch.claim)
                ran_at = max(job.run.started_at.timestamp(), launch.at)
                steps.metrics.idle.inc(job.gpus * max(ran_at - launch.event_at, 0))
            del self._launches[job_id]
        steps.record(running)

    def launch(self, seen: Observation, event_at: float) -> None:
        """Start each job whose room is free. `event_at` is the time of what led to this reading."""
        steps = self._steps
        self._note_movers(seen)
        ready = dict(self._ready(seen))
        changed = changed_nodes(self._planned, seen) if ready and self._planned else set()
        for job_id, mark in ready.items():
            self._claims.pop(job_id, None)
            self._movers.pop(job_id, None)
            if changed.intersection(mark.nodes):
                log.info("%s is not started: its nodes changed while it waited", job_id)
                steps.record({job_id: mark.afresh()})
                continue
            if mark.phase != "starting":
                # A mover keeps the protection that it had, and gains none.
                mark = mark.but(phase="starting", since=seen.now, protected_until=mark.protected_until or seen.now)
            recorded = mark == seen.mark(job_id) or not steps.record({job_id: mark})
            if recorded and steps.start(seen, seen.by_id[job_id], mark):
                self._launches[job_id] = _Launch(mark, time.time(), event_at)
                steps.metrics.start_delay.observe(max(time.time() - event_at, 0))

    def as_planned(self, seen: Observation) -> Observation:
        """The reading for the planner. A job that is launched or moves is about to run on its planned nodes."""
        marks = {job_id: launch.claim for job_id, launch in self._launches.items()}
        marks |= {job_id: mover.mark for job_id, mover in self._movers.items()}
        if not marks:
            return seen
        jobs = {job_id: mover.job for job_id, mover in self._movers.items()} | dict(seen.by_id)
        leaving = []
        for job_id, mark in marks.items():
            job = jobs.get(job_id)
            if job is None or (job.run and job_id in self._launches):
                continue
            if job.run and job_id in seen.by_id:
                exiting = job.run.model_copy(update={"stopping": True})
                leaving.append(job.model_copy(update={"id": job_id + STAND_IN, "budget": None, "run": exiting}))
            if fits(job, mark.nodes):
                run = Run(started_at=seen.now + _SOON, nodes=list(mark.nodes))
                rigid = [{"instances": count, "min_instances": None} for count in role_sizes(job, mark)]
                roles = [role.model_copy(update=own) for role, own in zip(job.roles, rigid, strict=False)]
                size = {"roles": roles} if roles else rigid[0]
                jobs[job_id] = job.model_copy(update={"run": run, "migratable": False, "notice": 0.0, **size})
            else:
                del jobs[job_id]
        return replace(seen, jobs=list(jobs.values()), foreign=[*seen.foreign, *leaving], marks={**seen.marks, **marks})

    def withdraw(self, seen: Observation, victims: Set[str]) -> None:
        """A victim that has yet to arrive has nothing to lose, and is simply not started."""
        for job_id in sorted(victims & self.not_arrived(seen)):
            log.info("%s is not started after all: a later plan needs its room", job_id)
            if mover := self._movers.pop(job_id, None):
                self._steps.record({job_id: mover.mark.but(moving=False, nodes=(), after=())})
            else:
                self._steps.undo_start(job_id)
                self._steps.record({job_id: self._launches.pop(job_id).claim.afresh()})

    def not_arrived(self, seen: Observation) -> set[str]:
        """The jobs that `as_planned` shows on nodes which they do not hold."""
        pending = (job_id for job_id in self._launches if job_id not in seen.by_id or seen.by_id[job_id].run is None)
        return {*pending, *self._movers}

    def _note_movers(self, seen: Observation) -> None:
        """A mover may be missing for a while, as its pods are made anew."""
        now, patience = time.monotonic(), self._steps.settings.stop_wait
        missing = (item for item in self._movers.items() if item[0] not in seen.by_id)
        self._movers = {job_id: mover for job_id, mover in missing if now < mover.seen_at + patience}
        for job_id, mark in seen.marks.items():
            job = seen.by_id.get(job_id) if mark.moving and job_id not in self._launches else None
            if job and (job.run is None or job.run.stopping or mark.stops(job)):
                self._movers[job_id] = _Mover(job, mark, now)

    def _ready(self, seen: Observation) -> Iterator[tuple[str, Mark]]:
        oldest = seen.now - timedelta(seconds=self._steps.settings.max_plan_age)
        self._claims = {
            job_id: claim
            for job_id, claim in self._claims.items()
            if job_id in seen.by_id and seen.mark(job_id).nodes == claim.nodes and (claim.since or oldest) > oldest
        }
        waiting = self._claims | {job_id: mover.mark for job_id, mover in self._movers.items()}
        holding = {job.id for job in (*seen.jobs, *seen.foreign) if job.run} | seen.launching if waiting else set()
        for job_id, mark in waiting.items():
            job = seen.by_id.get(job_id)
            if job is None or job_id in holding or (mark.moving and (job.not_before or seen.now) > seen.now):
                continue
            if all(_has_left(seen, other, mark) for other in holding.intersection(mark.after)):
                yield job_id, mark


def _has_left(seen: Observation, job_id: str, heir: Mark) -> bool:
    """Whether a job has been started anew since `heir` was given its room."""
    mark = seen.mark(job_id)
    return bool(mark.phase in ("starting", "running") and mark.since and heir.since and mark.since > heir.since)
