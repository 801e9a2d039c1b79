"""The rule `maintenance`: a node takes no job that could be in the way of its window, and is emptied for it."""

from __future__ import annotations

from collections.abc import Iterator

from gpuplan.planner.verify.outcome import Outcome


def maintenance(out: Outcome) -> Iterator[str]:
    """Protection that was granted before a window was known is kept."""
    windows, nodes = out.cluster.windows, out.cluster.nodes
    if not windows.any_maintenance:
        return
    for job in out.arrivals:
        clear = windows.clear_of_maintenance(job, max(out.now, out.until(job)), job.ends)
        if barred := [node for node in out.placed[job] if not clear[node]]:
            yield f"{job.id} is put on {out.name(barred[0])}, and could still be there when its maintenance begins"
    in_a_window = {node for node in nodes.with_windows if nodes.states[node] != nodes.given[node].state}
    for job in out.placed:
        if job.draining and not job.protected and job not in out.moves and not in_a_window.isdisjoint(job.home):
            yield f"{job.id} is unprotected on a node in maintenance, and must leave"
