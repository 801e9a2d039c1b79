"""One epoch of a named cluster, apart from the solve: fill in the snapshot from the records, and work out the outcome.

This only reads the database. `storing` writes the outcome.
"""

from __future__ import annotations

import math
from collections.abc import Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import NamedTuple

import sqlalchemy as sa

from gpuplan.api.service.clusters import clock, events, hours, occupancy, promises, settings
from gpuplan.api.service.clusters.bodies import ClusterState, EpochSummary, Question
from gpuplan.api.service.clusters.hours import LedgerWindow
from gpuplan.api.service.clusters.reports import Report, written
from gpuplan.api.service.clusters.storing import Outcome
from gpuplan.api.service.clusters.versions import Settings
from gpuplan.api.service.errors import Refusal
from gpuplan.api.store import epochs, runs
from gpuplan.api.store.clusters import StoredCluster
from gpuplan.api.store.database import Database
from gpuplan.api.store.holdings import RunPrices
from gpuplan.api.store.ledger import Accountant, Entry, Stretch, Terms
from gpuplan.api.store.memory import Memory
from gpuplan.api.store.tables import micros
from gpuplan.models.reading import Document
from gpuplan.models.schema import Job, Plan, Policy, Snapshot
from gpuplan.models.schema.hosts import expand_hosts, is_range
from gpuplan.planner.carry.advance import advance, due_now
from gpuplan.planner.carry.handover import Handover
from gpuplan.planner.carry.merging import Merger, with_new_names

_MOST_NAMED = 10
_PACKER = ThreadPoolExecutor(1)
"""Packing needs no interpreter, so it goes on beside the rest."""


class Repeated(NamedTuple):
    """The last epoch, with its plan as JSON, for a request that repeats it."""

    number: int
    plan: bytes


@dataclass(frozen=True)
class Draft:
    """An epoch that is ready to be planned. `document` is the snapshot as it is planned and stored."""

    cluster: StoredCluster
    memory: Memory
    entry: Entry
    digest: str
    snapshot: Snapshot
    document: bytes
    packed: Future[bytes]
    warnings: tuple[str, ...]
    """The service's own, for the plan."""


class _Last(NamedTuple):
    """What an epoch left, and the marks by which the cluster's row shows that nothing has happened since."""

    row: tuple[int, int, str | None, str | None]
    memory: Memory
    entry: Entry


class Bookkeeper:
    """Drafts the epochs of one cluster. What it keeps from one to the next only saves time."""

    def __init__(self, database: Database, name: str) -> None:
        self._database, self._name = database, name
        self._completer = promises.Completer()
        self._last: _Last | None = None

    def draft(self, report: Report, engine: str, clock_tolerance: float = math.inf) -> Draft | Repeated:
        """The epoch to plan, or the last one if this request repeats it."""
        with self._database.reading() as connection:
            cluster = settings.existing(connection, self._name)
            digest = report.digest(engine)
            if digest == cluster.last_digest and (
                plan := epochs.document(connection, cluster, cluster.last_epoch, "plan")
            ):
                return Repeated(cluster.last_epoch, plan)
            clock.check(cluster, report.state.now, clock_tolerance)
            return self._draft(connection, cluster, report, digest)

    def draft_question(self, question: Question) -> Draft:
        """The next epoch, with these jobs too."""
        with self._database.reading() as connection:
            return self.draft_next(connection, settings.existing(connection, self._name), question.jobs)

    def draft_next(self, connection: sa.Connection, cluster: StoredCluster, arrivals: Iterable[Job] = ()) -> Draft:
        """The next epoch, if the last plan's steps that are due are taken and no time passes."""
        last = epochs.parsed(connection, cluster, cluster.last_epoch)
        if last is None:
            message = f"{self._name} has no epoch yet to add these jobs to. Send `now` and `nodes` with them."
            raise Refusal(409, message)
        state = settings.as_reported(connection, cluster, advance(last[0], due_now(*last)))
        jobs = {job.id: job for job in (*state.jobs, *arrivals)}
        return self._draft(
            connection, cluster, Report.of(state.model_copy(update={"jobs": list(jobs.values())})), digest=""
        )

    def outcome(self, draft: Draft, plan: Plan, document: bytes, time_limit: float) -> Outcome:
        """All that is to be stored of an epoch. `document` is the plan as JSON."""
        packed_plan = _PACKER.submit(epochs.packed, document)
        cluster, snapshot, number = draft.cluster, draft.snapshot, draft.cluster.last_epoch + 1
        chronicle = events.chronicle(number, snapshot, plan, draft.entry, draft.memory)
        window = LedgerWindow.ending(micros(snapshot.now), snapshot.policy.lookback)
        memory = promises.remember(snapshot, plan, draft.entry, draft.memory)
        memory.noted, memory.stops, memory.notices_end = dict(chronicle.noted), chronicle.stops, chronicle.notices_end
        memory.settings_version = cluster.settings_version
        memory.window_start = max(window.start, draft.memory.window_start or window.start)
        remembered = memory.model_dump_json()
        self._last = _Last((cluster.id, cluster.revision + 1, draft.digest, remembered), memory, draft.entry)
        return Outcome(
            cluster=cluster,
            digest=draft.digest,
            window=window,
            memory=remembered,
            stretches=draft.entry.changed,
            events=chronicle.events,
            balances=plan.budgets if Outcome.tidies(cluster, window) else None,
            summary=_summary(number, snapshot, plan, time_limit).model_dump_json(),
            snapshot=draft.packed.result(),
            plan=packed_plan.result(),
        )

    def _draft(self, connection: sa.Connection, cluster: StoredCluster, report: Report, digest: str) -> Draft:
        row = cluster.id, cluster.revision, cluster.last_digest, cluster.memory
        last = self._last if self._last and self._last.row == row else None
        memory = last.memory if last else cluster.recall()
        running = runs.open_stretches(connection, cluster, last.entry if last else None)
        current = settings.current(connection, cluster)
        state = _spelled_out(report.state, current)
        merger = Merger(current, state)
        policy = merger.policy()
        window = LedgerWindow.ending(micros(state.now), policy.lookback)
        entry = _entry(connection, cluster, state, memory, running, current, policy, window)
        jobs = self._completer.completed(state.jobs, entry, memory, state.now)
        nodes = merger.nodes()
        # Together, the settings and the cluster's own part could be past a limit.
        parts = {
            "now": state.now,
            "nodes": [],
            "budgets": hours.budgets_with_usage(connection, cluster, current, entry, window),
            "limits": merger.limits(),
            "bookings": merger.bookings(),
            "policy": policy,
            "capacity_gpu_hours": current.capacity_gpu_hours,
        }
        frame = Document(parts).validate(Snapshot)
        snapshot = frame.model_copy(update={"nodes": nodes, "jobs": [job.record for job in jobs]})
        # Host ranges keep the stored snapshot short, so they stay unless maintenance sets some of their nodes apart.
        listed = report.nodes.values() if nodes == state.nodes else map(written, nodes)
        document = _document(frame, [node.text for node in listed], [job.text for job in jobs])
        packed = _PACKER.submit(epochs.packed, document)
        return Draft(cluster, memory, entry, digest, snapshot, document, packed, (*merger.warnings, *_unpaid(entry)))


def _document(frame: Snapshot, nodes: list[bytes], jobs: list[bytes]) -> bytes:
    """The frame's JSON, with nodes and jobs that are written already."""
    rest = frame.model_dump_json(exclude_defaults=True, exclude={"nodes"}).encode().removesuffix(b"}")
    return b'%b,"nodes":[%b],"jobs":[%b]}' % (rest, b",".join(nodes), b",".join(jobs))


def _unpaid(entry: Entry) -> list[str]:
    if not entry.unpaid:
        return []
    more = f" and {len(entry.unpaid) - _MOST_NAMED:,} more" if len(entry.unpaid) > _MOST_NAMED else ""
    return [
        f"Not charged: {', '.join(entry.unpaid[:_MOST_NAMED])}{more}. The report of a run that no snapshot showed "
        "needs started_at, budget, gpus and min_runtime."
    ]


def _spelled_out(state: ClusterState, current: Settings) -> ClusterState:
    """With one record for each node, and every budget under its present id."""
    nodes = []
    for node in state.nodes:
        nodes += (
            [node.model_copy(update={"id": name}) for name in expand_hosts(node.id)] if is_range(node.id) else [node]
        )
    owned = ("jobs", "ended", "bookings") if current.aliases else ()
    renamed = {part: with_new_names(getattr(state, part), current.aliases) for part in owned}
    return state.model_copy(update={"nodes": nodes, **renamed})


def _entry(
    connection: sa.Connection,
    cluster: StoredCluster,
    state: ClusterState,
    memory: Memory,
    running: dict[str, Stretch],
    current: Settings,
    policy: Policy,
    window: LedgerWindow,
) -> Entry:
    """Charge what has run since the last epoch, at the prices that held then."""
    last_at = window.now if cluster.last_at is None else cluster.last_at
    first_at = window.now if cluster.first_at is None else cluster.first_at
    earliest_report = max(first_at, memory.window_start or min(last_at, window.start))
    terms = Terms(
        memory=memory,
        prices=RunPrices(policy.prices if cluster.last_at is None else memory.prices, state.nodes),
        leaves=current.leaves,
        known=current.known,
        max_min_runtime=policy.max_min_runtime,
        all_pay=not policy.reclaim,
        last_at=last_at,
        now=window.now,
        earliest_report=earliest_report,
    )
    # The past matters for a run that is back after going missing or has ended, and for a job that waits anew.
    starts = {job.id: micros(job.run.started_at) for job in state.jobs if job.run and job.id not in running}
    returned = {job: start for job, start in starts.items() if start <= last_at}
    arrived = {job.id for job in state.jobs if job.run is None and job.id not in memory.waiting}
    concerned = arrived | returned.keys() | {run.job for run in state.ended}
    reported_starts = [micros(run.started_at) for run in state.ended if run.started_at]
    reaching = min([window.start, earliest_report, *returned.values(), *reported_starts])
    timelines = runs.timelines(connection, cluster, running, concerned, reaching)
    return Accountant(timelines, terms).enter(state.jobs, state.ended)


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
        busy_gpus=occupancy.busy_gpus(snapshot),
        starts=len(plan.start),
        preemptions=len(plan.preempt),
        moves=len(plan.migrate),
        resizes=len(plan.resize),
        waits=len(plan.wait),
        warnings=len(plan.warnings),
        notices=len(Handover(plan).warnings),
    )
