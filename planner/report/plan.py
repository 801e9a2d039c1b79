"""Writing the plan: one decision for each job that does not simply run on."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import datetime
from itertools import chain, islice
from operator import attrgetter

from gpuplan.models import schema
from gpuplan.models.collector import remembered
from gpuplan.models.costs import PriceList
from gpuplan.models.problem.jobs import PlannedJob, Tier
from gpuplan.models.schema.plan import JobClass
from gpuplan.models.words import clock, moment
from gpuplan.planner.report import figures
from gpuplan.planner.report.grounds import grounds_of_starts
from gpuplan.planner.report.handover import waits_for
from gpuplan.planner.report.notices import notices
from gpuplan.planner.report.records import record
from gpuplan.planner.report.resizes import Change
from gpuplan.planner.report.stops import Stops
from gpuplan.planner.report.waits import Waits, plain_reason
from gpuplan.planner.state.placement import Placement

_BY_ID = attrgetter("id")
_CLASSES: dict[Tier, JobClass] = {Tier.SPARE: "spare", Tier.OVER_BUDGET: "over_budget", Tier.FUNDED: "funded"}


class PlanWriter:
    """Without `explained`, messages are empty, and so is any reason that would take a search."""

    def __init__(self, snapshot: schema.Snapshot, state: Placement, explained: bool = True) -> None:
        self._snapshot, self._state, self._problem = snapshot, state, state.problem
        self._nodes = state.topology.nodes
        self._after = waits_for(state)
        self._grounds = grounds_of_starts(state, self._after)
        self._at = remembered(self._moment)
        self._waits = self._stops = None
        if explained:
            held = figures.held_with_runtime(state)
            self._waits, self._stops = Waits(snapshot, state, held), Stops(state, held, self._grounds)

    def write(self, solver: schema.SolverReport) -> schema.Plan:
        """Every list is by the jobs' ids. A job that starts by a booking is written as its funded twin."""
        state, problem = self._state, self._problem
        twins = {job: twin for job, each in problem.twins.items() for twin in each if twin in state.where}
        jobs = sorted([twins.get(job, job) for job in problem.jobs if not job.core], key=_BY_ID)
        arrivals = sorted([job for job in state.arrivals if not job.core], key=_BY_ID)
        changes = (Change(state, job, job.pieces) for job in jobs if job.pieces and job in state.where)
        placed, funded = state.where, Tier.FUNDED
        idle = [job for job in jobs if job not in placed]
        holders, all_pay = (job for job in jobs if job in placed and job.budget), not problem.policy.reclaim
        charged = [job for job in holders if job.tier is funded or job.until > problem.now or all_pay]
        return schema.Plan.model_construct(
            version=1,
            now=self._snapshot.now,
            start=[self._start(job) for job in arrivals if not job.running],
            preempt=[self._preempt(job) for job in idle if job.running and not job.stopping],
            migrate=[self._migrate(job) for job in arrivals if job.running],
            resize=[self._resize(change) for change in changes if change],
            notify=self._notify(),
            wait=[self._wait(job) for job in idle if not job.running],
            charged=[job.id for job in charged],
            costs=self._costs(charged),
            classes={job.id: _CLASSES[job.tier] for job in jobs},
            budgets=figures.budget_reports(state),
            fragmentation=figures.fragmentation(self._snapshot, state),
            solver=solver,
            warnings=list(problem.warnings),
        )

    def _named(self, job: PlannedJob, nodes: Sequence[int]) -> list[str]:
        """In the order of their names, as far as roles and segments allow."""
        if len(nodes) == 1:
            return [self._nodes[nodes[0]].id]
        named = []
        for role, part in job.shape.by_role(nodes):
            names, size = [self._nodes[node].id for node in part], role.segment if role.segment > 1 else len(part)
            named += sorted([sorted(names[first : first + size]) for first in range(0, len(names), size)])
        return list(chain.from_iterable(named))

    def _moment(self, seconds: float) -> datetime:
        """Never before now."""
        return moment(seconds) if seconds > self._problem.now else self._snapshot.now

    def _start(self, job: PlannedJob) -> schema.Start:
        nodes, extras = self._named(job, self._state.where[job]), list(self._state.extras.get(job, ()))
        sizes: dict[str, int] = {}
        if job.whole:
            names = iter(nodes)
            nodes, sizes = self._with(job, [list(islice(names, role.instances)) for role in job.shape.roles], extras)
        return record(
            schema.Start,
            job=job.id,
            nodes=nodes,
            protected_until=self._at(job.until),
            after=self._waits_for(job, *extras),
            by=self._grounds.get(job),
            role_sizes=sizes,
        )

    def _resize(self, change: Change) -> schema.Resize:
        job = change.job
        kept = [[self._nodes[node].id for node in part] for part in change.kept()]
        nodes, sizes = self._with(job, kept, change.gained)
        return record(
            schema.Resize,
            job=job.id,
            nodes=nodes,
            after=self._waits_for(*change.arriving),
            stop_at=self._at(self._problem.now + max([extra.notice_left for extra in change.given_up], default=0.0)),
            reason=change.reason,
            message=change.explain(len(nodes)) if self._stops else "",
            role_sizes=sizes,
        )

    def _with(
        self, job: PlannedJob, by_role: list[list[str]], extras: list[PlannedJob]
    ) -> tuple[list[str], dict[str, int]]:
        """A job's nodes with those of new extras, and the sizes of the roles that are then short."""
        for names, position in sorted((self._named(each, self._state.where[each]), each.position) for each in extras):
            by_role[position] += names
        roles = zip(job.spec.roles, by_role, strict=False)
        return list(chain(*by_role)), {role.name: len(own) for role, own in roles if len(own) < role.instances}

    def _waits_for(self, *pieces: PlannedJob) -> list[str]:
        """The other jobs that must exit or shrink before these pieces of one job arrive."""
        return sorted({other.id for piece in pieces for other in self._after[piece] if other.id != piece.id})

    def _migrate(self, job: PlannedJob) -> schema.Migrate:
        return record(
            schema.Migrate,
            job=job.id,
            nodes=self._named(job, self._state.where[job]),
            after=self._waits_for(job),
            stop_at=self._at(self._problem.now + job.notice_left),
        )

    def _preempt(self, job: PlannedJob) -> schema.Preempt:
        claim = self._problem.first_claims.get(job)
        reservation = None
        if claim and claim.start_by is not None:
            names = [self._nodes[node].id for node in claim.start_on]
            reservation = record(schema.Reservation, start_by=self._at(claim.start_by), nodes=names, role_sizes={})
        return record(
            schema.Preempt,
            job=job.id,
            reason="broken_gang" if job.broken else "drain" if job.draining else "reclaimed",
            requeue=job.spec.resumable,
            message=self._stops.explain(job) if self._stops else "",
            stop_at=self._at(self._problem.now + job.notice_left),
            reservation=reservation,
        )

    def _notify(self) -> list[schema.Notify]:
        now = self._problem.now
        return [
            record(
                schema.Notify,
                job=job.id,
                stop_at=self._at(at),
                message=f"{job.id} must {'shrink' if job.extra else 'stop'} at {clock(at, now)} {cause}. "
                "It should save its work.",
            )
            for at, job, cause in notices(self._state)
        ]

    def _wait(self, job: PlannedJob) -> schema.Wait:
        reason, message = self._waits.explain(job) if self._waits else (plain_reason(self._state, job) or "", "")
        reservation, kept_nodes = None, []
        if held := self._state.reservations.of.get(job):
            nodes = self._named(job, held.nodes)
            if self._state.reservations.date_of(job):
                reservation = record(schema.Reservation, start_by=moment(held.start_by), nodes=nodes, role_sizes={})
            else:
                kept_nodes = nodes
        return record(
            schema.Wait,
            job=job.id,
            reason=reason,
            message=message,
            reservation=reservation,
            for_checkpoint=job.awaits_checkpoint,
            kept_nodes=kept_nodes,
            turn_at=None if job.turn_at is None else moment(job.turn_at),
        )

    def _costs(self, charged: Sequence[PlannedJob]) -> dict[str, float]:
        """The priced hours that each job costs an hour, on the nodes that the plan gives it."""
        prices = PriceList(self._problem.policy.prices) if self._problem.policy.prices else None
        return {
            job.id: self._cost(job, prices) if prices or job.whole else job.gpus * job.spec.usage_factor
            for job in charged
        }

    def _cost(self, job: PlannedJob, prices: PriceList | None) -> float:
        mended = job.pieces and job.pieces.replacement and Change(self._state, job, job.pieces)
        by_role = mended.kept() if mended else self._state.by_role(job)
        types = [self._nodes[node].gpu_type for part in by_role for node in part]
        return (prices or PriceList({})).of_job(job.spec, list(map(len, by_role)), types)
