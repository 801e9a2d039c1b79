"""The objective: what a plan is worth. It depends on which jobs run, stop and move, and never on where.

Each job gets three terms here: a `curve` that it shares with its leaf, a `worth` of its own, and a `stop_cost`.
"""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping

from gpuplan.models.problem import Problem
from gpuplan.models.problem.budgets import Budget, Curve
from gpuplan.models.problem.checkpoints import LONGEST_WAIT
from gpuplan.models.problem.jobs import Job, Tier
from gpuplan.models.problem.topology import Nodes
from gpuplan.models.schema import Weights

OPTIMAL_GAP = 0.001
TERMS = 3
"""Counts the changes to the measure of a plan, so that a pinned score is known to be by the same measure."""
_WEEK = 7 * 86_400
_ENDLESS = 1 << 40
_EARLY_STOP = 8
"""How many times dearer it is to stop over-budget work before its `min_runtime`, which no protection assures it of."""


def relative_gap(objective: int, bound: int) -> float:
    return (bound - objective) / max(1, abs(bound))


def scale(weights: Weights, solvent: bool) -> int:
    """The factor that sets the classes of work apart."""
    return weights.over_budget * (weights.funded if solvent else 1)


def value_curve(weights: Weights, leaf: Budget, target_gpus: int, solvent: bool, held_gpus: int = 0) -> Curve:
    """A leaf's GPUs are worth less the more it holds, and more the further it lags. `held_gpus` are left off."""
    factor, half = scale(weights, solvent), (target_gpus + 1) // 2
    steps = ((half, weights.first_half), (target_gpus, weights.second_half), (_ENDLESS, weights.beyond))
    pieces = []
    for end, points in steps:
        if end > held_gpus:
            pieces.append((end - held_gpus, points * factor + round(leaf.lag * factor)))
            held_gpus = end
    return Curve(tuple(pieces))


class Pricing:
    """Gives jobs their terms, once classes and targets are settled."""

    def __init__(self, problem: Problem) -> None:
        self._policy, self._weights, self._now = problem.policy, problem.policy.weights, problem.now
        self._gpus = problem.topology.gpus_in(problem.topology.up.mask)
        self._curves: dict[tuple[Budget, bool], Curve] = {}
        self._running: Counter[Budget | None] = Counter()
        for job in problem.running:
            if job.tier and not job.must_leave:
                self._running[job.budget] += job.gpus

    def price(self, job: Job) -> None:
        weights, leaf, weight = self._weights, job.budget, job.shape.weight
        if job.tier is Tier.SPARE:
            job.worth = round(weights.spare * weight) or 1
            self._price_unsaved_work(job, 1)
            job.stop_cost = self._stop_cost(job, weights.preempt_spare, 1) if job.running else 0
            return
        # At the line, running work is reckoned as if solvent, so that nothing changes as the last hour is spent.
        solvent = leaf is not None and (leaf.solvent or (leaf.at_the_line and job.running))
        factor = scale(weights, solvent or job.tier is Tier.FUNDED)
        if leaf and job.gpus:
            job.curve = self._curve(leaf, solvent)
        if not job.gpus:
            job.worth = round((weights.beyond + (leaf.lag if leaf else 0)) * factor * weight) or 1
        else:
            job.worth = weights.beyond * factor * job.gpus if job.tier is Tier.FUNDED and not solvent else 0
        if job.spec.time_limit and not (job.running or self._policy.reclaim):
            job.worth += round(weights.brief * self._brevity(job.spec.time_limit, weight) * factor * weight)
        if job.running:
            self._price_unsaved_work(job, factor)
            job.stop_cost = self._stop_cost(
                job, weights.preempt * (_EARLY_STOP if self._early(job, solvent) else 1), factor
            )

    def _brevity(self, time_limit: float, gpus: float) -> int:
        """How often its time limit halves a week, and a quarter of how often its size halves the cluster."""
        return max(0, round(math.log2(_WEEK / time_limit) + math.log2(max(1, self._gpus) / gpus) / 4))

    def _curve(self, leaf: Budget, solvent: bool) -> Curve:
        if (leaf, solvent) not in self._curves:
            elsewhere = self._running[leaf] if leaf.at_the_line and not solvent else 0
            self._curves[leaf, solvent] = value_curve(self._weights, leaf, leaf.target_gpus, solvent, elsewhere)
        return self._curves[leaf, solvent]

    def _early(self, job: Job, solvent: bool) -> bool:
        if solvent or job.tier is Tier.FUNDED or job.spec.run is None:
            return False
        return self._now < job.spec.run.started_at.timestamp() + job.min_runtime

    def _price_unsaved_work(self, job: Job, factor: int) -> None:
        """Where waiting would save it. Shortly before a checkpoint, it is as dear over budget as funded."""
        saves = job.saves
        if not (saves and saves.every and saves.every <= self._policy.max_min_runtime):
            return
        if (job.movable or not job.must_leave) and (unsaved := saves.unsaved(self._now + job.notice_left)):
            job.about_to_save = job.tier is not Tier.SPARE and saves.every - unsaved <= LONGEST_WAIT
            factor = scale(self._weights, solvent=True) if job.about_to_save else factor
            hours = min(1.0, unsaved / LONGEST_WAIT)
            job.untimely_cost = round(self._weights.untimely * hours * factor * job.shape.weight)

    def _stop_cost(self, job: Job, points: int, factor: int) -> int:
        """A job that must leave and cannot move costs nothing to stop."""
        if job.must_leave and not job.movable:
            return 0
        weights, longest = self._weights, self._policy.max_min_runtime
        unsaved = job.saves.unsaved(self._now + job.notice_left) if job.saves else 0.0
        seconds = job.spec.restart_cost + unsaved
        lost = weights.lost_work * min(1.0, seconds / longest) if seconds and longest else 0.0
        return round((points + lost) * factor * job.shape.weight) + job.untimely_cost


def move_cost(weights: Weights, job: Job) -> int:
    return weights.move * max(1, job.gpus)


class Tally:
    """The objective of a plan that is being built. It begins with no job holding anything."""

    def __init__(self, problem: Problem) -> None:
        self._weights = problem.policy.weights
        self.total = -sum([job.stop_cost for job in problem.running])
        self.held: defaultdict[Curve, int] = defaultdict(int)
        """The GPUs on each curve."""

    def count(self, job: Job, sign: int, moved: bool) -> None:
        """Count a job in (1) or out (-1)."""
        self.total += self.gain(job) if sign > 0 else -self.loss(job)
        if moved:
            self.total -= sign * move_cost(self._weights, job)
        if job.curve:
            self.held[job.curve] += sign * job.gpus

    def count_at_home(self, jobs: Iterable[Job]) -> None:
        """Count in many running jobs, before any other."""
        for job in jobs:
            self.total += job.worth + job.stop_cost
            if job.curve:
                self.held[job.curve] += job.gpus
        self.total += sum([curve.worth(gpus) for curve, gpus in self.held.items()])

    def gain(self, job: Job) -> int:
        """What a job that holds nothing would add, leaving moves aside."""
        curve = job.curve
        return job.worth + job.stop_cost + (curve.worth(job.gpus, self.held[curve]) if curve else 0)

    def loss(self, job: Job) -> int:
        """What taking out a job would cost, leaving moves aside."""
        curve = job.curve
        return job.worth + job.stop_cost + (curve.worth(job.gpus, self.held[curve] - job.gpus) if curve else 0)


def score(problem: Problem, placed: Mapping[Job, Nodes]) -> int:
    """The worth of a plan in which these jobs hold these nodes."""
    tally = Tally(problem)
    for job, nodes in placed.items():
        tally.count(job, 1, job.running and nodes is not job.home and not job.is_at_home(nodes))
    return tally.total
