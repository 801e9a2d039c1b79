"""One epoch of a named cluster, apart from the solve: fill in the snapshot from the records, then store the outcome.

Nothing is written and no lock is held until the plan is there. Then one transaction stores the epoch with its
charges, provided that the cluster has not changed since it was read. So a crash leaves all of an epoch or none.
"""

from __future__ import annotations

import hashlib
import json
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import sqlalchemy as sa

from gpuplan.api.service import events, hours, occupancy, promises, settings
from gpuplan.api.service.bodies import ClusterState, EpochSummary, Question, Settings
from gpuplan.api.service.errors import Refusal
from gpuplan.api.service.hours import Window
from gpuplan.api.store import balances, clusters, epochs, pruning, runs
from gpuplan.api.store.clusters import Cluster
from gpuplan.api.store.database import Database
from gpuplan.api.store.holdings import RunPrices
from gpuplan.api.store.ledger import Accountant, Entry, Terms
from gpuplan.api.store.memory import Memory
from gpuplan.api.store.tables import DAY, HOUR, micros, moment
from gpuplan.models.reading import format_time
from gpuplan.models.schema import Plan, Policy, Snapshot
from gpuplan.models.schema.hosts import expand_hosts, is_range
from gpuplan.planner.carry.advance import advance
from gpuplan.planner.carry.handover import Handover
from gpuplan.planner.carry.merging import Merger, with_new_names

_LONGEST_LEAP = timedelta(days=366)
_TIDY_EVERY = HOUR // 4
"""The first epoch of each such period samples the balances and prunes."""


@dataclass(frozen=True)
class Stored:
    """An epoch that is in the database, with its plan as JSON."""

    number: int
    plan: bytes


@dataclass(frozen=True)
class Draft:
    """An epoch that is ready to be planned. `document` is the snapshot as it is planned and stored."""

    cluster: Cluster
    memory: Memory
    entry: Entry
    digest: str
    snapshot: Snapshot
    document: bytes
    warnings: tuple[str, ...]
    """The service's own, for the plan."""


class Bookkeeper:
    """Drafts and stores the epochs of every cluster in one database."""

    def __init__(self, database: Database, keep_epochs: int, keep_runs: int) -> None:
        self._database = database
        self._keep_epochs = keep_epochs
        self._keep_runs = keep_runs

    def draft(self, name: str, state: ClusterState, engine: str) -> Draft | Stored:
        """The epoch to plan, or the last one if this request repeats it."""
        with self._database.reading() as connection:
            cluster = settings.existing(connection, name)
            digest = _digest(state, engine)
            if digest == cluster.last_digest and (
                plan := epochs.document(connection, cluster, cluster.last_epoch, "plan")
            ):
                return Stored(cluster.last_epoch, plan)
            _check_order(cluster, state.now)
            return _draft(connection, cluster, state, digest)

    def draft_question(self, name: str, question: Question) -> Draft:
        """The next epoch, if the last plan is carried out, these jobs arrive and nothing else happens."""
        with self._database.reading() as connection:
            cluster = settings.existing(connection, name)
            last = epochs.parsed(connection, cluster, cluster.last_epoch)
            if last is None:
                raise Refusal(409, f"{name} has no epoch yet to add these jobs to. Send `now` and `nodes` with them.")
            planned_with = settings.version(connection, cluster, cluster.recall().settings_version)
            state = settings.as_reported(advance(*last), planned_with)
            jobs = {job.id: job for job in (*state.jobs, *question.jobs)}
            return _draft(connection, cluster, state.model_copy(update={"jobs": list(jobs.values())}), digest="")

    def store(self, draft: Draft, document: bytes, time_limit: float) -> Stored | None:
        """None if the cluster changed during the solve, so that the epoch must be drafted again."""
        cluster, snapshot, plan = draft.cluster, draft.snapshot, Plan.model_validate_json(document)
        number, now = cluster.last_epoch + 1, micros(snapshot.now)
        chronicle = events.chronicle(number, snapshot, plan, draft.entry, draft.memory)
        window = Window.ending(now, snapshot.policy.lookback)
        memory = promises.remember(snapshot, plan, draft.entry, draft.memory)
        memory.noted, memory.stops = chronicle.noted, chronicle.stops
        memory.settings_version = cluster.settings_version
        memory.window_start = max(window.start, draft.memory.window_start or window.start)
        moved_on = {
            "last_epoch": number,
            "first_at": now if cluster.first_at is None else cluster.first_at,
            "last_at": now,
            "memory": memory.model_dump_json(),
        }
        summary = _summary(number, snapshot, plan, time_limit).model_dump_json()
        packed = epochs.packed(draft.document), epochs.packed(document)
        with self._database.writing() as connection:
            if not clusters.revise(connection, cluster, draft.digest, **moved_on):
                return None
            runs.record(connection, cluster, draft.entry, chronicle.events)
            epochs.append(connection, cluster, now, summary, *packed, keep=self._keep_epochs)
            if cluster.last_at is None or cluster.last_at // _TIDY_EVERY < now // _TIDY_EVERY:
                balances.sample(connection, cluster, now, plan.budgets)
                self._tidy(connection, cluster, window)
        return Stored(number, document)

    def _tidy(self, connection: sa.Connection, cluster: Cluster, window: Window) -> None:
        pruning.prune(connection, cluster, self._keep_runs, window.start)
        # Joining moves hours about inside one period, which only a short lookback would notice.
        if cluster.last_at is not None and window.lookback >= DAY:
            period = cluster.last_at // _TIDY_EVERY * _TIDY_EVERY
            pruning.join_flickers(connection, cluster, period, period + _TIDY_EVERY)


def _digest(state: ClusterState, engine: str) -> str:
    """The same for two requests that differ only in their format and the order of their lists."""
    ordered = {
        "nodes": sorted(state.nodes, key=lambda node: node.id),
        "jobs": sorted(state.jobs, key=lambda job: job.id),
        "limits": sorted(state.limits, key=lambda limit: limit.id),
        "bookings": sorted(state.bookings, key=lambda booking: booking.id),
        "ended": sorted(state.ended, key=lambda run: (run.job, run.ended_at)),
    }
    content = state.model_copy(update=ordered).model_dump(mode="json", exclude_defaults=True)
    return hashlib.sha256(json.dumps([engine, content], sort_keys=True).encode()).hexdigest()


def _check_order(cluster: Cluster, now: datetime) -> None:
    if cluster.last_at is None:
        return
    last = moment(cluster.last_at)
    times = f"now is {format_time(now)}, and the last epoch of {cluster.name} was at {format_time(last)}"
    if now < last:
        raise Refusal(409, f"The request is out of date: {times}. Send a fresh snapshot.")
    # Every later request would be refused as older than such an epoch.
    if now - max(last, datetime.now(UTC)) > _LONGEST_LEAP:
        raise Refusal(409, f"The request is over a year in the future: {times}. Check the caller's clock.")


def _draft(connection: sa.Connection, cluster: Cluster, state: ClusterState, digest: str) -> Draft:
    current, memory = settings.current(connection, cluster), cluster.recall()
    given, state = state, _spelled_out(state, current)
    merger = Merger(current, state)
    policy = merger.policy()
    window = Window.ending(micros(state.now), policy.lookback)
    entry = _entry(connection, cluster, state, memory, current, policy, window)
    snapshot = Snapshot.model_construct(
        now=state.now,
        nodes=merger.nodes(),
        budgets=hours.budgets_with_usage(connection, cluster, current, entry, window),
        jobs=[promises.completed(job, entry, memory, state.now) for job in state.jobs],
        limits=merger.limits(),
        bookings=merger.bookings(),
        policy=policy,
        capacity_gpu_hours=current.capacity_gpu_hours,
    )
    # Host ranges keep the stored snapshot short, so they stay unless maintenance sets some of their nodes apart.
    written = snapshot.model_copy(update={"nodes": given.nodes}) if snapshot.nodes == state.nodes else snapshot
    document = written.model_dump_json(exclude_defaults=True).encode()
    return Draft(cluster, memory, entry, digest, snapshot, document, tuple(merger.warnings))


def _spelled_out(state: ClusterState, current: Settings) -> ClusterState:
    """With one record for each node, and every budget under its present id."""
    nodes = []
    for node in state.nodes:
        nodes += (
            [node.model_copy(update={"id": name}) for name in expand_hosts(node.id)] if is_range(node.id) else [node]
        )
    renamed = {part: with_new_names(getattr(state, part), current.aliases) for part in ("jobs", "ended", "bookings")}
    return state.model_copy(update={"nodes": nodes, **renamed})


def _entry(
    connection: sa.Connection,
    cluster: Cluster,
    state: ClusterState,
    memory: Memory,
    current: Settings,
    policy: Policy,
    window: Window,
) -> Entry:
    """Charge what has run since the last epoch, at the prices that held then."""
    last_at = window.now if cluster.last_at is None else cluster.last_at
    first_at = window.now if cluster.first_at is None else cluster.first_at
    earliest_report = max(first_at, memory.window_start or min(last_at, window.start))
    terms = Terms(
        memory=memory,
        prices=RunPrices(policy.prices if cluster.last_at is None else memory.prices, state.nodes),
        leaves=current.leaves,
        max_min_runtime=policy.max_min_runtime,
        all_pay=not policy.reclaim,
        last_at=last_at,
        now=window.now,
        earliest_report=earliest_report,
    )
    # The past matters for a run that is back after going missing or has ended, and for a job that waits anew.
    running = runs.running(connection, cluster)
    starts = {job.id: micros(job.run.started_at) for job in state.jobs if job.run and job.id not in running}
    returned = {job: start for job, start in starts.items() if start <= last_at}
    arrived = {job.id for job in state.jobs if job.run is None and job.id not in memory.waiting}
    concerned = arrived | returned.keys() | {run.job for run in state.ended}
    reported_starts = [micros(run.started_at) for run in state.ended if run.started_at]
    reaching = min([window.start, earliest_report, *returned.values(), *reported_starts])
    return Accountant(runs.timelines(connection, cluster, concerned, reaching), terms).enter(state.jobs, state.ended)


def _summary(number: int, snapshot: Snapshot, plan: Plan, time_limit: float) -> EpochSummary:
    return EpochSummary(
        number=number,
        now=plan.now,
        engine=plan.solver.engine,
        time_limit=time_limit,
        status=plan.solver.status,
        gap=plan.solver.gap,
        seconds=plan.solver.seconds,
        gpus=occupancy.working_gpus(snapshot),
        busy_gpus=sum(holding.gpus for holding in occupancy.holdings(snapshot)),
        starts=len(plan.start),
        preemptions=len(plan.preempt),
        moves=len(plan.migrate),
        resizes=len(plan.resize),
        waits=len(plan.wait),
        warnings=len(plan.warnings),
        notices=len(Handover(plan).warnings),
    )
