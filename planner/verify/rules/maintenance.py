"""The rule `maintenance`: a node takes no job that could be in the way of its window, and is emptied for it."""

from __future__ import annotations

from collections.abc import Iterator

from gpuplan.planner.verify.outcome import Outcome


def maintenance(out: Outcome) -> Iterator[str]:
    windows, nodes = out.cluster.windows, out.cluster.nodes
    if not windows.any_maintenance:
        return
    for job in out.arrivals:
        clear = windows.clear_of_maintenance(max(out.now, out.until(job)), job.ends, job.given.resumable)
        if barred := [node for node in out.placed[job] if not clear[node]]:
            yield f"{job.id} is put on {out.name(barred[0])}, and could still be there when its maintenance begins"
    for job in out.cluster.running:
        lingers = job.draining and not job.protected and job in out.placed and job not in out.moves
        if lingers and any(nodes.states[node] == "draining" != nodes.given[node].state for node in job.home):
            yield f"{job.id} is unprotected on a node in maintenance, and must leave"
