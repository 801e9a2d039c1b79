"""The rule `no_needless_victim`: no reclaimed job could have stayed without the work that has no right to its room."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial

from gpuplan.planner.verify.jobs import CheckedJob, held_under_caps
from gpuplan.planner.verify.outcome import Outcome
from gpuplan.planner.verify.rules.funded_first import Taker, gives_way
from gpuplan.planner.verify.shapes import holds, overflows


def no_needless_victim(out: Outcome) -> Iterator[str]:
    """The rule `share` asks more for a victim that its leaf's floor needs."""
    for job in out.victims:
        if job.broken or job.draining or job.core in out.victims:
            continue
        if not out.policy.reclaim:
            yield f"{job.id} is preempted to make room, though policy.reclaim is false"
        elif could_stay(out, job, partial(_has_no_right, out, job)):
            yield f"{job.id} could have stayed where it was"


def _has_no_right(out: Outcome, victim: CheckedJob, other: CheckedJob) -> bool:
    """Whether a job that holds room after the plan should have gone before the victim."""
    if other.running:
        outranked = victim.funded and not other.funded
        return outranked and gives_way(out, other, Taker.of(victim))
    if other.preempts and other.leaf is victim.leaf and (other in out.turns or _is_a_handover(out, other, victim)):
        # It may use what is left over of the room that the victim loses to another.
        return all(_may_not_stop(out, victim, start) for start in starts_near(out, victim))
    return _may_not_stop(out, victim, other)


def _is_a_handover(out: Outcome, start: CheckedJob, victim: CheckedJob) -> bool:
    """Whether it is another user's, and a lower priority of that user is stopped."""
    if start.user == victim.user:
        return False
    own = (job for job in out.victims if job.may_stay and job.leaf is start.leaf and job.user == start.user)
    return any(job.priority < start.priority and job.funded == (start in out.funded) for job in own)


def starts_near(out: Outcome, victim: CheckedJob) -> set[CheckedJob]:
    """Those on its nodes, or under its caps."""
    caps = dict(victim.caps).keys()
    capped = (job for job in (out.starts if caps else ()) if not caps.isdisjoint(dict(job.caps)))
    return {job for job in out.jobs_on(victim.home).union(capped) if not job.running}


def _may_not_stop(out: Outcome, victim: CheckedJob, other: CheckedJob) -> bool:
    if not other.preempts:
        # It keeps room that was free, if the victim goes for another job.
        takers = (start for start in starts_near(out, victim) if start.preempts and not out.is_spare(other))
        has_a_taker = not all(_may_not_stop(out, victim, start) for start in takers)
        if not (has_a_taker or other in out.dated or other in out.replacements):
            return True
        gone = out.victims.keys() - {victim} if has_a_taker else set()
        running = {job: job.home for job in out.cluster.running if job.may_stay and job not in gone}
        return not holds(out.cluster.nodes, other, out.placed[other], running)
    if out.has_a_claim(other):
        is_outranked = (
            victim.funded
            and (victim.leaf, victim.user) == (other.leaf, other.user)
            and victim.priority > other.priority
        )
        return is_outranked and other in out.on_bookings
    if other.spare or (victim.funded and not other.funded) or (other.extra and victim.expedite):
        return True
    equals = other.leaf is victim.leaf and not victim.spare and other.funded == victim.funded
    is_above = victim.priority > other.priority and victim.user == other.user
    takes_an_extra = victim.extra and not (other.extra or is_above)
    return equals and not (other in out.head_starts or takes_an_extra or goes_first_anyway(out, other, victim))


def goes_first_anyway(out: Outcome, start: CheckedJob, victim: CheckedJob) -> bool:
    """By a date, a booking, a turn, or a higher priority in the same budget."""
    if out.has_a_claim(start) or start.extra:
        return not start.extra
    same_leaf = start.leaf is victim.leaf and start.leaf is not None
    if start in out.turns and (not same_leaf or victim.extra or start.place < victim.place):
        return True
    return same_leaf and start.priority > victim.priority and start.user == victim.user


def could_stay(out: Outcome, victim: CheckedJob, goes: Callable[[CheckedJob], bool]) -> bool:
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
