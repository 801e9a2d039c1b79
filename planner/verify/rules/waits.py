"""Whether a job is called `impossible` exactly when it can never run."""

from __future__ import annotations

from collections.abc import Iterator

from gpuplan.planner.verify.outcome import Outcome


def waits(out: Outcome) -> Iterator[str]:
    for job, wait in out.waits.items():
        possible = out.cluster.fits_empty(job, only_up=False)
        if job.caps and any(amount > most for (kind, _, most), amount in job.caps if kind != "max_jobs"):
            possible = False
        if (wait.reason == "impossible") is possible:
            yield f"{job.id} {'could run one day' if possible else 'can never run'}, but waits as {wait.reason}"
