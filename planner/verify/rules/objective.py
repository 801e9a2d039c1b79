"""What a plan says of its worth and of its proof. The worth is summed afresh, from its own targets and lags."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from gpuplan.models.schema import BudgetReport
from gpuplan.planner.verify.budgets import Budget
from gpuplan.planner.verify.cluster import Job
from gpuplan.planner.verify.outcome import Outcome

_OPTIMAL_GAP = 0.001


def objective(out: Outcome) -> Iterator[str]:
    solver, rows = out.plan.solver, {row.id: row for row in out.plan.budgets}
    if (
        all(budget.id in rows for budget in out.cluster.budgets)
        and (worth := _Worth(out, rows).total()) != solver.objective
    ):
        yield f"the plan is worth {worth}, and says {solver.objective}"
    if solver.objective < solver.greedy_objective:
        yield f"{solver.objective} is below greedy's {solver.greedy_objective}"
    gap = None if solver.bound is None else (solver.bound - solver.objective) / max(1, abs(solver.bound))
    if gap is not None and gap < 0:
        yield f"{solver.objective} is above the bound, {solver.bound}"
    if (gap is None) != (solver.gap is None) or abs((gap or 0) - (solver.gap or 0)) > 1e-6:
        yield f"the gap is {gap}, and the plan says {solver.gap}"
    if solver.status == "optimal" and (gap is None or gap > _OPTIMAL_GAP):
        yield "the plan is called optimal without a proof"


class _Worth:
    def __init__(self, out: Outcome, rows: dict[str, BudgetReport]) -> None:
        self._out, self._rows, self._weights = out, rows, out.policy.weights
        self._low = self._weights.over_budget
        self._high = self._low * self._weights.funded

    def total(self) -> int:
        out, weights = self._out, self._weights
        on_curves: Counter[tuple[Budget, bool]] = Counter()
        total = 0
        for job in out.placed:
            if job.spare and job not in out.funded:
                total += round(weights.spare * _weight(job)) or 1
            elif not job.gpus:
                total += round((weights.beyond + self._lag(job.leaf)) * self._factor(job) * _weight(job)) or 1
            else:
                solvent = self._as_if_solvent(job)
                total += weights.beyond * self._high * job.gpus if not solvent and job in out.funded else 0
                if job.leaf:
                    on_curves[job.leaf, solvent] += job.gpus
        total += sum(self._curve(leaf, solvent, gpus) for (leaf, solvent), gpus in on_curves.items())
        total -= sum(weights.move * max(1, job.gpus) for job in out.moves)
        return total - sum(map(self._stop_cost, out.victims))

    def _lag(self, leaf: Budget | None) -> float:
        return (self._rows[leaf.id].lag or 0.0) if leaf else 0

    def _as_if_solvent(self, job: Job) -> bool:
        return job.leaf is not None and (job.leaf.solvent or (job.leaf.at_the_line and bool(job.home)))

    def _factor(self, job: Job) -> int:
        return self._high if self._as_if_solvent(job) or job in self._out.funded else self._low

    def _curve(self, leaf: Budget, solvent: bool, gpus: int) -> int:
        """The starts of a spent leaf at the line follow on from its running work."""
        weights, target, factor = self._weights, self._rows[leaf.id].target_gpus, self._high if solvent else self._low
        first = 0
        if leaf.at_the_line and not solvent:
            first = sum(
                job.gpus for job in self._out.cluster.running if job.leaf is leaf and job.may_stay and not job.spare
            )
        in_first_half, in_target = (max(0, min(first + gpus, end) - first) for end in ((target + 1) // 2, target))
        points = (
            weights.first_half * in_first_half
            + weights.second_half * (in_target - in_first_half)
            + weights.beyond * (gpus - in_target)
        )
        return points * factor + gpus * round(self._lag(leaf) * factor)

    def _stop_cost(self, job: Job) -> int:
        out, weights, given = self._out, self._weights, job.given
        if given.run is None or job.broken or (job.draining and not self._could_move(job)):
            return 0
        started = given.run.started_at.timestamp()
        saved = (
            started
            if not given.resumable
            else max(started, given.run.checkpointed_at.timestamp())
            if given.run.checkpointed_at
            else out.now
        )
        longest = out.policy.max_min_runtime
        lost = weights.lost_work * (
            min(1.0, (given.restart_cost + max(0.0, out.now - saved)) / longest) if longest else 0
        )
        if job.spare:
            return round((weights.preempt_spare + lost) * _weight(job))
        early = not (self._as_if_solvent(job) or job.funded) and out.now < started + job.min_runtime
        return round((weights.preempt * (8 if early else 1) + lost) * self._factor(job) * _weight(job))

    def _could_move(self, job: Job) -> bool:
        """Not if its segments do not divide it, it shares in overbooking an `up` node, or only its booking funds it."""
        out, nodes = self._out, self._out.cluster.nodes
        if not (job.given.migratable and job.given.resumable) or any(
            part.instances % part.segment for part in job.ask.parts
        ):
            return False
        if job.funded and not job.given.expedite and not (job.min_runtime and job.leaf and job.leaf.solvent):
            return False
        left = nodes.has.copy()
        for other in out.cluster.running if len(job.home) > 1 else ():
            for node, part in zip(other.home, other.ask.of_instance, strict=False) if not other.stopping else ():
                left[:, node] -= part.need
        return not any(nodes.up[node] and left[:, node].min() < -5e-7 for node in job.home)


def _weight(job: Job) -> float:
    return job.gpus or len(job.ask.of_instance) / 8
