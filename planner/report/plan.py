"""Writing the plan: one decision for each job that does not simply run on."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from datetime import datetime
from operator import attrgetter

from gpuplan.models import schema
from gpuplan.models.costs import PriceList
from gpuplan.models.problem.jobs import Job, Tier
from gpuplan.models.problem.topology import Pool
from gpuplan.models.schema.plan import JobClass
from gpuplan.models.words import clock, moment
from gpuplan.planner.report import figures
from gpuplan.planner.report.handover import waits_for
from gpuplan.planner.report.notices import notices
from gpuplan.planner.report.stops import explain_stop
from gpuplan.planner.report.waits import Cause, Waits, plain_reason
from gpuplan.planner.state.placement import Placement

_BY_ID = attrgetter("id")
_CLASSES: dict[Tier, JobClass] = {Tier.SPARE: "spare", Tier.OVER_BUDGET: "over_budget", Tier.FUNDED: "funded"}


class PlanWriter:
    """Without `explained`, messages are empty, and so is any reason that would take a search."""

    def __init__(self, snapshot: schema.Snapshot, state: Placement, explained: bool = True) -> None:
        self._snapshot, self._state, self._problem = snapshot, state, state.problem
        self._names = [node.id for node in state.topology.nodes]
        self._after = waits_for(state)
        self._held = figures.held_with_runtime(state) if explained else None
        self._waits = None if self._held is None else Waits(snapshot, state, self._held)

    def write(
        self, allowed: Mapping[Pool, int], solver: schema.SolverReport, warnings: Sequence[str] = ()
    ) -> schema.Plan:
        state, problem = self._state, self._problem
        twins = {job: twin for job, twin in problem.booked.items() if twin in state.where}
        jobs = sorted((twins.get(job, job) for job in problem.jobs) if twins else problem.jobs, key=_BY_ID)
        arrivals = sorted(state.arrivals, key=_BY_ID)
        idle = [job for job in jobs if job not in state.where]
        charged = [
            job for job in jobs if job.budget and (job.tier is Tier.FUNDED or job.protected) and job in state.where
        ]
        return schema.Plan.model_construct(
            version=1,
            now=self._snapshot.now,
            start=[self._start(job) for job in arrivals if not job.running],
            preempt=[self._preempt(job) for job in idle if job.running and not job.stopping],
            migrate=[self._migrate(job) for job in arrivals if job.running],
            notify=self._notify(),
            wait=[self._wait(job) for job in idle if not job.running],
            charged=[job.id for job in charged],
            costs=self._costs(charged),
            classes={job.id: _CLASSES[job.tier] for job in jobs},
            budgets=figures.budget_reports(state),
            fragmentation=figures.fragmentation(self._snapshot, state, allowed),
            solver=solver,
            warnings=[*problem.warnings, *warnings],
        )

    def _named(self, job: Job, nodes: Sequence[int]) -> list[str]:
        """In the order of their names, where a role has no segments to keep."""
        if len(nodes) == 1:
            return [self._names[nodes[0]]]
        parts = (part if role.segment > 1 else sorted(part) for role, part in job.shape.by_role(nodes))
        return [self._names[node] for part in parts for node in part]

    def _at(self, seconds: float) -> datetime:
        return moment(seconds) if seconds > self._problem.now else self._snapshot.now

    def _start(self, job: Job) -> schema.Start:
        right = self._state.rights.get(job)
        return schema.Start.model_construct(
            job=job.id,
            nodes=self._named(job, self._state.where[job]),
            protected_until=self._at(job.until),
            after=sorted(map(_BY_ID, self._after[job])),
            by=right.name.lower() if right else None,
        )

    def _migrate(self, job: Job) -> schema.Migrate:
        return schema.Migrate.model_construct(
            job=job.id,
            nodes=self._named(job, self._state.where[job]),
            after=sorted(map(_BY_ID, self._after[job])),
            stop_at=self._at(self._problem.now + job.notice_left),
        )

    def _preempt(self, job: Job) -> schema.Preempt:
        return schema.Preempt.model_construct(
            job=job.id,
            reason="broken_gang" if job.broken else "drain" if job.draining else "reclaimed",
            requeue=job.spec.resumable,
            message="" if self._held is None else explain_stop(self._state, job, self._held),
            stop_at=self._at(self._problem.now + job.notice_left),
        )

    def _notify(self) -> list[schema.Notify]:
        now = self._problem.now
        return [
            schema.Notify.model_construct(
                job=job.id,
                stop_at=self._at(at),
                message=f"{job.id} must stop at {clock(at, now)} {cause}. It should save its work.",
            )
            for at, job, cause in notices(self._state)
        ]

    def _wait(self, job: Job) -> schema.Wait:
        reason, message = self._waits.explain(job) if self._waits else Cause(plain_reason(self._state, job) or "", "")
        kept = self._state.reservations.of.get(job)
        if kept is None and job.turn_at is None:
            return schema.Wait(job=job.id, reason=reason, message=message)
        return schema.Wait.model_construct(
            job=job.id,
            reason=reason,
            message=message,
            reservation=kept
            and schema.Reservation.model_construct(start_by=moment(kept.start_by), nodes=self._named(job, kept.nodes)),
            turn_at=None if job.turn_at is None else moment(job.turn_at),
        )

    def _costs(self, charged: Sequence[Job]) -> dict[str, float]:
        if not self._problem.policy.prices:
            return {job.id: float(job.gpus) for job in charged}
        prices, nodes = PriceList(self._problem.policy.prices), self._state.topology.nodes
        return {
            job.id: prices.of_job(job.spec, [nodes[node].gpu_type for node in self._state.where[job]])
            for job in charged
        }
