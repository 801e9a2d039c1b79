"""The rule `no_needless_victim`: no reclaimed job could have stayed without the work that has no right to its room."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from gpuplan.planner.verify.cluster import Job
from gpuplan.planner.verify.outcome import Outcome
from gpuplan.planner.verify.rules.funded_first import gives_way


def no_needless_victim(out: Outcome) -> Iterator[str]:
    """A victim within its share is the rule `share`'s to judge."""
    for job in out.victims:
        if not (job.broken or job.draining):
            if not out.policy.reclaim:
                yield f"{job.id} is preempted to make room, though policy.reclaim is false"
            elif could_stay(out, job, lambda other, job=job: _has_no_right(out, other, job)):  # type: ignore[misc]
                yield f"{job.id} could have stayed where it was"


def _has_no_right(out: Outcome, other: Job, victim: Job) -> bool:
    if other.home:
        return victim in out.funded and gives_way(out, other, victim)
    if not other.preempts or out.is_spare(other) or (victim in out.funded and other not in out.funded):
        return other not in out.dated and other not in out.on_bookings
    equals = other.leaf is victim.leaf and not victim.spare and (other in out.funded) == (victim in out.funded)
    return equals and not (goes_first_anyway(out, other, victim) or other.debug)


def goes_first_anyway(out: Outcome, start: Job, victim: Job) -> bool:
    """By a date, a booking, a turn, or a higher priority in the same budget."""
    if start in out.dated or start in out.on_bookings:
        return True
    own = start.leaf is victim.leaf and start.leaf is not None
    if start in out.turns and (not own or out.cluster.place_in_line(start) < out.cluster.place_in_line(victim)):
        return True
    same_user = start.given.user == victim.given.user or not out.policy.fair_between_users
    return own and same_user and start.given.priority > victim.given.priority


def could_stay(out: Outcome, victim: Job, goes: Callable[[Job], bool]) -> bool:
    """Whether its nodes and its caps would hold it with some jobs gone. A node that receives nothing always does."""
    has = out.cluster.nodes.has
    needs: dict[int, list[tuple[float, ...]]] = {}
    for node, part in zip(victim.home, victim.ask.of_instance, strict=False):
        needs.setdefault(node, []).append(part.need)
    for node, own in needs.items():
        if any(other in out.starts or (other in out.moves and node in out.gained(other)) for other, _ in out.on[node]):
            loads = zip(*own, *[need for other, need in out.on[node] if not goes(other)], strict=True)
            if any(sum(amounts) > has[resource, node] + 1e-9 for resource, amounts in enumerate(loads)):
                return False
    growing = {cap for job in out.starts for cap, _ in job.caps} if victim.caps else set()
    room = out.room_beside(lambda other: not goes(other)) if growing else out.room
    return all(room.held[cap] + amount <= cap[2] for cap, amount in victim.caps if cap in growing)
