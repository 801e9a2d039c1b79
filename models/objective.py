"""The objective: what a plan is worth. It depends on which jobs run, stop and move, and never on where.

Each job gets three terms here: a `curve` that it shares with its leaf, a `worth` of its own, and a `stop_cost`.
"""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping

from gpuplan.models.problem import Problem
from gpuplan.models.problem.budgets import Curve, PlannedBudget
from gpuplan.models.problem.checkpoints import LONGEST_WAIT
from gpuplan.models.problem.elastic import Pieces
from gpuplan.models.problem.jobs import PlannedJob, Tier
from gpuplan.models.problem.topology import Nodes
from gpuplan.models.schema import Weights

OPTIMAL_GAP = 0.001
TERMS = 3
"""Counts the changes to the measure of a plan, so that a pinned score is known to be by the same measure."""
_WEEK = 7 * 86_400
_ENDLESS = 1 << 40
_EARLY_STOP = 8
"""How many times dearer it is to stop over-budget work before its `min_runtime`, which no protection assures it of."""
_EXTRA_DISCOUNT = 1 / 4
"""Of `beyond`, off each GPU beyond a job's minimum: more instances gain less than another job would."""
_SHRINK = 1 / 4
"""Of `preempt`, for each GPU that a job gives up and runs on. It is below the discount, and above the drift of lags."""
_GROWTH_PAYS_IN = 2 * 3600
"""To grow costs what the run's GPUs are worth at `beyond`, times its `restart_cost` over this."""
_DEAREST_RESTART = 300
"""To shrink costs half of `preempt` for each of the run's GPUs at this `restart_cost`, and less at a lower one.

That is more than to grow, as it will want to grow again, and always less than a stop.
"""
_RESTLESS_EVERY = 2 * 3600
"""Any change to a run that has been resized so often costs as much as an hour of unsaved work."""


def relative_gap(objective: int, bound: int) -> float:
    return (bound - objective) / max(1, abs(bound))


def scale(weights: Weights, solvent: bool) -> int:
    """The factor that sets the classes of work apart."""
    return weights.over_budget * (weights.funded if solvent else 1)


def value_curve(weights: Weights, leaf: PlannedBudget, target_gpus: int, solvent: bool, held_gpus: int = 0) -> Curve:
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
        self._curves: dict[tuple[PlannedBudget, bool], Curve] = {}
        self._running: Counter[PlannedBudget | None] = Counter()
        for job in problem.running:
            if job.tier and not job.must_leave:
                self._running[job.budget] += job.gpus

    def price(self, job: PlannedJob) -> None:
        weights, leaf, weight = self._weights, job.budget, job.shape.weight
        if job.tier is Tier.SPARE:
            job.worth = round(weights.spare * weight) or 1
            self._price_unsaved_work(job, 1)
            job.stop_cost = self._stop_cost(job, weights.preempt_spare, 1) if job.running else 0
            if job.extra or job.pieces:
                self._price_pieces(job, 1)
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
        if job.spec.time_limit and not (job.running or job.core or self._policy.reclaim):
            job.worth += round(weights.brief * self._brevity(job.spec.time_limit, weight) * factor * weight)
        if job.running:
            self._price_unsaved_work(job, factor)
            job.stop_cost = self._stop_cost(
                job, weights.preempt * (_EARLY_STOP if self._early(job, solvent) else 1), factor
            )

        if job.extra or job.pieces:
            self._price_pieces(job, factor)

    def _price_pieces(self, job: PlannedJob, factor: int) -> None:
        """A resize that cannot be avoided costs nothing. Any change is dearer for a run that has had many."""
        weights, is_spare = self._weights, job.tier is Tier.SPARE
        a_gpu = weights.spare if is_spare else weights.beyond * factor
        a_stopped_gpu = weights.preempt_spare if is_spare else weights.preempt * factor
        if job.extra:
            job.worth -= round(_EXTRA_DISCOUNT * a_gpu * job.shape.weight)
            job.stop_cost = round(_SHRINK * a_stopped_gpu * job.shape.weight) * (job.running and not job.must_leave)
        elif job.pieces and not job.pieces.must_change:
            restless = round(weights.untimely * factor * _weight_of_run(job) * self._unrest(job))
            seconds, gpus = min(job.spec.restart_cost, self._policy.max_min_runtime), _weight_of_run(job)
            job.pieces.grow_cost = round(a_gpu * gpus * seconds / _GROWTH_PAYS_IN) + restless
            job.pieces.shrink_cost = round(a_stopped_gpu * gpus * min(1.0, seconds / _DEAREST_RESTART) / 2) + restless
            job.stop_cost += restless

    def _unrest(self, job: PlannedJob) -> float:
        """From 0 for a run that has never been resized to 1 for a restless one, by the square of its rate."""
        run = job.spec.run
        if run is None or not run.resizes:
            return 0.0
        return (run.resizes / max(run.resizes, (self._now - run.started_at.timestamp()) / _RESTLESS_EVERY)) ** 2

    def _brevity(self, time_limit: float, gpus: float) -> int:
        """How often its time limit halves a week, and a quarter of how often its size halves the cluster."""
        return max(0, round(math.log2(_WEEK / time_limit) + math.log2(max(1, self._gpus) / gpus) / 4))

    def _curve(self, leaf: PlannedBudget, solvent: bool) -> Curve:
        if (leaf, solvent) not in self._curves:
            elsewhere = self._running[leaf] if leaf.at_the_line and not solvent else 0
            self._curves[leaf, solvent] = value_curve(self._weights, leaf, leaf.target_gpus, solvent, elsewhere)
        return self._curves[leaf, solvent]

    def _early(self, job: PlannedJob, solvent: bool) -> bool:
        if solvent or job.tier is Tier.FUNDED or job.spec.run is None:
            return False
        return self._now < job.spec.run.started_at.timestamp() + job.min_runtime

    def _price_unsaved_work(self, job: PlannedJob, factor: int) -> None:
        """Where waiting would save it. Shortly before a checkpoint, it is as dear over budget as funded."""
        saves = job.saves
        if not (saves and saves.every and saves.every <= self._policy.max_min_runtime):
            return
        if (job.movable or not job.must_leave) and (unsaved := saves.unsaved(self._now + job.notice_left)):
            job.about_to_save = job.tier is not Tier.SPARE and saves.every - unsaved <= LONGEST_WAIT
            factor = scale(self._weights, solvent=True) if job.about_to_save else factor
            hours = min(1.0, unsaved / LONGEST_WAIT)
            job.untimely_cost = round(self._weights.untimely * hours * factor * _weight_of_run(job))

    def _stop_cost(self, job: PlannedJob, points: int, factor: int) -> int:
        """A job that must leave and cannot move costs nothing to stop."""
        if job.must_leave and not job.movable:
            return 0
        weights, longest = self._weights, self._policy.max_min_runtime
        unsaved = job.saves.unsaved(self._now + job.notice_left) if job.saves else 0.0
        seconds = job.spec.restart_cost + unsaved
        lost = weights.lost_work * min(1.0, seconds / longest) if seconds and longest else 0.0
        return round((points + lost) * factor * _weight_of_run(job)) + job.untimely_cost


def _weight_of_run(job: PlannedJob) -> float:
    """With its extras, whose work a stop or a restart costs too."""
    return (
        job.shape.weight + sum([extra.shape.weight for extra in job.pieces.extras]) if job.pieces else job.shape.weight
    )


def move_cost(weights: Weights, job: PlannedJob) -> int:
    return weights.move * max(1, job.gpus)


class Tally:
    """The objective of a plan that is being built. It begins with no job holding anything."""

    def __init__(self, problem: Problem) -> None:
        self._weights = problem.policy.weights
        self.total = -sum([job.stop_cost for job in problem.running])
        self.held: defaultdict[Curve, int] = defaultdict(int)
        """The GPUs on each curve."""
        self._pieces: defaultdict[PlannedJob, list[int]] = defaultdict(lambda: [0, 0, 0])
        """For each run that a resize would cost: whether it holds room, and how many old and new extras do."""

    def count(self, job: PlannedJob, sign: int, moved: bool) -> None:
        """Count a job in (1) or out (-1)."""
        self.total += self.gain(job) if sign > 0 else -self.loss(job)
        if moved:
            self.total -= sign * move_cost(self._weights, job)
        if job.curve:
            self.held[job.curve] += sign * job.gpus
        if job.extra or job.pieces:
            self._count_piece(job, sign)

    def _count_piece(self, job: PlannedJob, sign: int) -> None:
        core = job.core or job
        if core.pieces and (core.pieces.grow_cost or core.pieces.shrink_cost):
            self.total += self._resize_cost(core, core.pieces)
            self._pieces[core][job.extra + (not job.running)] += sign
            self.total -= self._resize_cost(core, core.pieces)

    def _resize_cost(self, core: PlannedJob, pieces: Pieces) -> int:
        holds, old, new = self._pieces[core]
        return holds * (pieces.grow_cost * bool(new) + pieces.shrink_cost * (old < len(pieces.extras)))

    def count_at_home(self, jobs: Iterable[PlannedJob]) -> None:
        """Count in many running jobs, before any other."""
        for job in jobs:
            self.total += job.worth + job.stop_cost
            if job.curve:
                self.held[job.curve] += job.gpus
            if job.extra or job.pieces:
                self._count_piece(job, 1)
        self.total += sum([curve.worth(gpus) for curve, gpus in self.held.items()])

    def gain(self, job: PlannedJob) -> int:
        """What a job that holds nothing would add, leaving moves and resizes aside."""
        curve = job.curve
        return job.worth + job.stop_cost + (curve.worth(job.gpus, self.held[curve]) if curve else 0)

    def loss(self, job: PlannedJob) -> int:
        """What taking out a job would cost, leaving moves and resizes aside."""
        curve = job.curve
        return job.worth + job.stop_cost + (curve.worth(job.gpus, self.held[curve] - job.gpus) if curve else 0)

    def loss_with_resize(self, job: PlannedJob) -> float:
        """The same with a running extra's part of what a shrink costs, were half of its job's extras to go."""
        pieces = job.core.pieces if job.core and job.running else None
        return self.loss(job) + (pieces.shrink_cost / max(1, len(pieces.extras) / 2) if pieces else 0)


def score(problem: Problem, placed: Mapping[PlannedJob, Nodes]) -> int:
    """The worth of a plan in which these jobs hold these nodes."""
    tally = Tally(problem)
    for job, nodes in placed.items():
        tally.count(job, 1, job.running and nodes is not job.home and not job.is_at_home(nodes))
    return tally.total
