"""Runs that have ended, kept until the service has been told, so that a run's last stretch is charged."""

from __future__ import annotations

from datetime import datetime
from itertools import islice

from gpuplan.api.adapters.cluster import Ended, Observation
from gpuplan.api.adapters.marks import with_mark
from gpuplan.models.schema import Job

MOST_KEPT = 200_000
"""While the service is away. Past this, the oldest runs are forgotten."""
MOST_SENT = 10_000
"""With one epoch. The rest go with the next ones."""

_RunKey = tuple[str, datetime]


class Endings:
    """Sees every reading of the cluster. A run whose end the cluster does not report ended when it was last seen."""

    def __init__(self) -> None:
        self._running: dict[str, Ended] = {}
        self._untold: dict[_RunKey, Ended] = {}
        self._reported: set[_RunKey] = set()

    def note(self, seen: Observation) -> None:
        """Take in one reading."""
        running = {job.id: last_seen for job in seen.jobs if (last_seen := self._sighting(seen, job))}
        for job_id, last_seen in self._running.items():
            if job_id not in running or _key(running[job_id]) != _key(last_seen):
                self._untold.setdefault(_key(last_seen), last_seen._replace(at=seen.ends.get(job_id, last_seen.at)))
        self._running = running
        # A cluster goes on listing a run for some minutes after its end.
        reported = {_key(ended): ended for ended in seen.ended}
        self._untold |= {key: ended for key, ended in reported.items() if key not in self._reported}
        self._reported = set(reported)
        for key in list(islice(self._untold, max(len(self._untold) - MOST_KEPT, 0))):
            del self._untold[key]

    def untold(self) -> list[Ended]:
        """The runs to send with the next epoch, oldest first."""
        return list(islice(self._untold.values(), MOST_SENT))

    def told(self, runs: list[Ended]) -> None:
        """Forget runs that the service has stored."""
        for ended in runs:
            self._untold.pop(_key(ended), None)

    def _sighting(self, seen: Observation, job: Job) -> Ended | None:
        """The job's run as if it ended now. Once it is exiting, a cluster may have forgotten its start and size."""
        if job.run is None:
            return None
        if not job.run.stopping:
            return Ended(with_mark(job, seen.marks.get(job.id), seen.now), seen.now)
        earlier = self._running.get(job.id)
        return Ended(earlier.job, seen.now) if earlier else None


def _key(ended: Ended) -> _RunKey:
    return ended.job.id, ended.job.run.started_at if ended.job.run else ended.at
