"""The rule `no_needless_victim`: no reclaimed job could have stayed without the work that has no right to its room."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial

from gpuplan.planner.verify.jobs import Job, held_under_caps
from gpuplan.planner.verify.outcome import Outcome
from gpuplan.planner.verify.rules.funded_first import gives_way, is_at_the_line
from gpuplan.planner.verify.shapes import overflows


def no_needless_victim(out: Outcome) -> Iterator[str]:
    """The rule `share` asks more for a victim within its share."""
    for job in out.victims:
        if job.broken or job.draining:
            continue
        if not out.policy.reclaim:
            yield f"{job.id} is preempted to make room, though policy.reclaim is false"
        elif could_stay(out, job, partial(_has_no_right, out, job)):
            yield f"{job.id} could have stayed where it was"


def _has_no_right(out: Outcome, victim: Job, other: Job) -> bool:
    """Whether a job that holds room after the plan should have gone before the victim."""
    if other.running:
        outranked = victim.funded and not other.funded
        return outranked and gives_way(out, other, True, is_at_the_line(victim))
    if not other.preempts:
        return True
    if out.has_a_claim(other):
        return False
    if other.spare or (victim.funded and not other.funded):
        return True
    equals = other.leaf is victim.leaf and not victim.spare and other.funded == victim.funded
    return equals and not (other.debug or goes_first_anyway(out, other, victim))


def goes_first_anyway(out: Outcome, start: Job, victim: Job) -> bool:
    """By a date, a booking, a turn, or a higher priority in the same budget."""
    if out.has_a_claim(start):
        return True
    same_leaf = start.leaf is victim.leaf and start.leaf is not None
    if start in out.turns and (not same_leaf or start.place < victim.place):
        return True
    if not same_leaf or start.given.priority <= victim.given.priority:
        return False
    return start.given.user == victim.given.user or not out.policy.fair_between_users


def could_stay(out: Outcome, victim: Job, goes: Callable[[Job], bool]) -> bool:
    """Whether its nodes and its caps would hold it with some jobs gone. A node that receives nothing always does."""
    for node in out.receiving.intersection(victim.home):
        # No rule asks that funded work which stays where it is make way.
        going = [job for job in out.on[node] if (job in out.arrivals or not job.funded) and goes(job)]
        freed = out.needs_on(node, going) if going else []
        if overflows(out.left_of[node], victim.ask.needs_on(node, victim.home), freed, 1e-9):
            return False
    if not victim.caps:
        return True
    # A cap under which nothing starts may stay exceeded.
    growing = held_under_caps(out.starts)
    held = held_under_caps(job for job in out.placed if job.caps and not goes(job))
    return all(held.get(cap, 0) + amount <= cap.most for cap, amount in victim.caps if cap in growing)
