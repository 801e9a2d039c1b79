"""Whether the reason of a wait can be true."""

from __future__ import annotations

from collections.abc import Iterator

from gpuplan.planner.verify.outcome import Outcome


def waits(out: Outcome) -> Iterator[str]:
    """A job is `impossible` exactly when it can never run, and no reason names what the snapshot does not have."""
    cluster = out.cluster
    absent = {"limit": not cluster.snapshot.limits, "booked": not cluster.windows.bookings}
    absent["maintenance"] = not cluster.windows.any_maintenance
    fits = {ask: cluster.empty.fits(ask, cluster.nodes.listed) for ask in {job.ask for job in out.waits}}
    for job, wait in out.waits.items():
        reason = wait.reason
        possible = False if job.caps and job.too_large_for_a_cap else fits[job.ask]
        if (reason == "impossible") is possible:
            yield f"{job.id} {'could run one day' if possible else 'can never run'}, but waits as {reason}"
        elif absent.get(reason):
            yield f"{job.id} waits as {reason}, and the snapshot has nothing of the kind"
