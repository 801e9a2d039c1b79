"""What a plan says of its worth and of its proof. The worth is summed afresh, from its own targets and lags."""

from __future__ import annotations

import math
from collections.abc import Iterator

from gpuplan.models.schema import BudgetReport, Rights
from gpuplan.planner.verify.budgets import CheckedBudget
from gpuplan.planner.verify.checkpoints import LONGEST_WAIT, is_about_to_save, period_of, unsaved_at, untimely_seconds
from gpuplan.planner.verify.dates import notice_ends
from gpuplan.planner.verify.jobs import CheckedJob
from gpuplan.planner.verify.outcome import Outcome

_OPTIMAL_GAP = 0.001
_WEEK = 7 * 86_400
_EARLY_STOP = 8
"""How many times dearer it is to stop over-budget work before its `min_runtime`."""
_GROWTH_PAYS_IN = 2 * 3600
_RESTLESS_EVERY = 2 * 3600
_DEAREST_RESTART = 300
_INSTANCES_PER_GPU = 8
"""So many instances with no GPU weigh as much as one GPU."""


def objective(out: Outcome) -> Iterator[str]:
    """The worth is the plan's, the gap follows from the bound, and `optimal` from the gap."""
    solver, named = out.plan.solver, {row.id for row in out.plan.budgets}
    if all(budget.id in named for budget in out.cluster.budgets) and (points := worth(out)) != solver.objective:
        yield f"the plan is worth {points}, and says {solver.objective}"
    if _score(solver.rights, solver.objective) < _score(solver.greedy_rights, solver.greedy_objective):
        yield f"{solver.objective} is below greedy's {solver.greedy_objective}, and serves no more rights"
    gap = None if solver.bound is None else (solver.bound - solver.objective) / max(1, abs(solver.bound))
    if gap is not None and gap < 0:
        yield f"{solver.objective} is above the bound, {solver.bound}"
    if (gap is None) != (solver.gap is None) or abs((gap or 0) - (solver.gap or 0)) > 1e-6:
        yield f"the gap is {gap}, and the plan says {solver.gap}"
    if solver.status == "optimal" and (gap is None or gap > _OPTIMAL_GAP):
        yield "the plan is called optimal without a proof"


def worth(out: Outcome) -> int:
    return _Worth(out, {row.id: row for row in out.plan.budgets}).total()


def _score(rights: Rights | None, worth: int) -> tuple[object, ...]:
    return rights.rank if rights else (), worth


class _Worth:
    """The objective of docs/model.md, term by term."""

    def __init__(self, out: Outcome, rows: dict[str, BudgetReport]) -> None:
        self._out, self._rows, self._weights = out, rows, out.policy.weights
        self._low = self._weights.over_budget
        self._high = self._low * self._weights.funded

    def total(self) -> int:
        out = self._out
        moves = sum(self._weights.move * max(1, job.gpus) for job in out.moves)
        stops = sum(map(self._stop_cost, out.victims))
        brief = 0 if out.policy.reclaim else sum(map(self._for_brevity, out.starts))
        return (
            sum(self._of_leaf(leaf, jobs) for leaf, jobs in out.of_leaf.items())
            + brief
            - moves
            - stops
            - self._for_bending()
        )

    def _for_bending(self) -> int:
        """A GPU beyond a job's minimum is worth a quarter less than `beyond`, and a resize costs its restart."""
        out = self._out
        extras = [job for job in out.placed if job.extra] if out.all_nodes or out.cluster.resizable else []
        changed = out.cluster.resizable.keys() & {*out.resizes, *out.victims}
        discounts = sum(round(self._least_points(job) * _weight(job) / 4) for job in extras)
        return discounts + sum(map(self._resize_cost, out.resizes)) + sum(map(self._unrest, changed))

    def _resize_cost(self, job: CheckedJob) -> int:
        """One that cannot be avoided costs nothing."""
        run, weights = self._out.cluster.resizable[job], self._weights
        seconds = 0 if run.must_change else min(job.given.restart_cost, self._out.policy.max_min_runtime)
        if any(extra in self._out.victims for _, extra in run.extras):
            stopped = weights.preempt_spare if job.spare else weights.preempt * self._factor(job)
            return round(stopped * self._weight_of_run(job) * min(1.0, seconds / _DEAREST_RESTART) / 2)
        return round(self._least_points(job) * self._weight_of_run(job) * seconds / _GROWTH_PAYS_IN)

    def _unrest(self, job: CheckedJob) -> int:
        """What any change costs, by the square of how often the run has been resized."""
        count, most = job.given.run.resizes if job.given.run else 0, (self._out.now - job.started) / _RESTLESS_EVERY
        if not count or self._out.cluster.resizable[job].must_change:
            return 0
        points = self._weights.untimely * (1 if job.spare else self._factor(job)) * self._weight_of_run(job)
        return round(points * (count / max(count, most)) ** 2)

    def _least_points(self, job: CheckedJob) -> int:
        return self._weights.spare if self._out.is_spare(job) else self._weights.beyond * self._factor(job)

    def _weight_of_run(self, job: CheckedJob) -> float:
        run = self._out.cluster.resizable.get(job)
        return (
            _weight(job) + sum([_weight(extra) for _, extra in run.extras if extra.may_stay]) if run else _weight(job)
        )

    def _for_brevity(self, job: CheckedJob) -> int:
        """Where nothing is reclaimed, a start is worth more the shorter and the smaller it is."""
        if not job.given.time_limit or job.core or self._out.is_spare(job):
            return 0
        shorter, smaller = _WEEK / job.given.time_limit, max(1, self._out.cluster.nodes.up_gpus) / _weight(job)
        steps = max(0, round(math.log2(shorter) + math.log2(smaller) / 4))
        return round(self._weights.brief * steps * self._factor(job) * _weight(job))

    def _of_leaf(self, leaf: CheckedBudget | None, jobs: list[CheckedJob]) -> int:
        """What the jobs of one leaf, or those of none, are worth while they hold their room."""
        weights, funded = self._weights, self._out.funded
        per_spare_gpu = weights.spare
        total = solvent_gpus = spent_gpus = 0
        for job in jobs:
            if job.spare and job not in funded:
                total += per_spare_gpu * job.gpus or round(per_spare_gpu * _weight(job)) or 1
            elif not job.gpus:
                lag = (self._rows[leaf.id].lag or 0.0) if leaf else 0
                total += round((weights.beyond + lag) * self._factor(job) * _weight(job)) or 1
            elif leaf and (leaf.solvent or (leaf.at_the_line and job.running)):
                solvent_gpus += job.gpus
            else:
                spent_gpus += job.gpus
                total += weights.beyond * self._high * job.gpus if job in funded else 0
        if leaf and solvent_gpus:
            total += self._curve(leaf, self._high, 0, solvent_gpus)
        if leaf and spent_gpus:
            # The starts of a spent leaf at the line follow on from its running work.
            running = self._out.cluster.running_of[leaf] if leaf.at_the_line else []
            first = sum(job.gpus for job in running if job.may_stay and not job.spare)
            total += self._curve(leaf, self._low, first, spent_gpus)
        return total

    def _curve(self, leaf: CheckedBudget, factor: int, first: int, gpus: int) -> int:
        """The worth of a leaf's GPUs after its `first`: most within half its target, and least beyond it."""
        weights, row = self._weights, self._rows[leaf.id]
        target = row.target_gpus
        in_first_half, in_target = _up_to(gpus, (target + 1) // 2 - first), _up_to(gpus, target - first)
        points = (
            weights.first_half * in_first_half
            + weights.second_half * (in_target - in_first_half)
            + weights.beyond * (gpus - in_target)
        )
        return points * factor + gpus * round((row.lag or 0.0) * factor)

    def _factor(self, job: CheckedJob) -> int:
        return self._high if _as_if_solvent(job) or job in self._out.funded else self._low

    def _stop_cost(self, job: CheckedJob) -> int:
        """A job that must leave and cannot move costs nothing to stop."""
        if job.broken or (job.draining and (job.extra or not self._could_move(job))):
            return 0
        cluster, weights, longest = self._out.cluster, self._weights, self._out.policy.max_min_runtime
        if job.extra:
            return round(
                (weights.preempt_spare if job.spare else weights.preempt * self._factor(job)) * _weight(job) / 4
            )
        if job.spare:
            points, factor = weights.preempt_spare, 1
        elif job.funded or _as_if_solvent(job):
            points, factor = weights.preempt, self._high
        else:
            points = weights.preempt * (_EARLY_STOP if cluster.now < job.started + job.min_runtime else 1)
            factor = self._low
        seconds = job.given.restart_cost + unsaved_at(job, period_of(cluster.policy, job), notice_ends(cluster, job))
        lost = weights.lost_work * min(1.0, seconds / longest) if longest else 0.0
        untimely = weights.untimely * min(1.0, untimely_seconds(cluster, job) / LONGEST_WAIT)
        untimely *= self._high if is_about_to_save(cluster, job) else factor
        weight = self._weight_of_run(job)
        return round((points + lost) * factor * weight) + round(untimely * weight)

    def _could_move(self, job: CheckedJob) -> bool:
        """Not if its segments do not divide it, it shares in overbooking an `up` node, or only its booking funds it."""
        given = job.given
        if not (given.migratable and given.resumable) or any(role.instances % role.segment for role in job.ask.roles):
            return False
        funded_anywhere = given.expedite or (job.min_runtime and job.leaf and job.leaf.solvent)
        if job.funded and not funded_anywhere:
            return False
        states = self._out.cluster.nodes.states
        return not self._out.cluster.shares_in_overbooking(job) and all(states[node] != "down" for node in job.home)


def _up_to(gpus: int, room: int) -> int:
    """As many of them as fit. The room may be negative."""
    return gpus if gpus < room else room if room > 0 else 0


def _as_if_solvent(job: CheckedJob) -> bool:
    """At the line, running work is reckoned as if its leaf were solvent."""
    return job.leaf is not None and (job.leaf.solvent or (job.leaf.at_the_line and job.running))


def _weight(job: CheckedJob) -> float:
    return job.gpus or job.ask.instances / _INSTANCES_PER_GPU
