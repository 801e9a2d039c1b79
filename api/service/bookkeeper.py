"""One epoch of a named cluster, apart from the solve: fill in the snapshot from the records, then store the outcome.

Nothing is written and no lock is held until the plan is there. Then one transaction stores the epoch with its
charges, provided that the cluster has not changed since it was read. So a crash leaves all of an epoch or none.
"""

from __future__ import annotations

import hashlib
import json
from collections import defaultdict
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import sqlalchemy as sa

from gpuplan.api.service import promises, settings
from gpuplan.api.service.bodies import ClusterState, EpochSummary, Question, Settings
from gpuplan.api.service.errors import Refusal
from gpuplan.api.store import clusters, epochs, usage
from gpuplan.api.store.clusters import Cluster
from gpuplan.api.store.database import Database
from gpuplan.api.store.ledger import Accountant, Entry
from gpuplan.api.store.memory import Memory
from gpuplan.api.store.tables import micros, moment
from gpuplan.models.reading import format_time
from gpuplan.models.schema import Budget, Plan, Snapshot, limits
from gpuplan.models.schema.hosts import count_hosts

_LONGEST_LEAP = timedelta(days=366)


@dataclass(frozen=True)
class Stored:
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


class Bookkeeper:
    def __init__(self, database: Database, keep_epochs: int) -> None:
        self._database = database
        self._keep_epochs = keep_epochs

    def draft(self, name: str, asked: ClusterState | Question, engine: str) -> Draft | Stored:
        """The epoch to plan, or the last one if this request repeats it."""
        with self._database.reading() as connection:
            cluster = settings.existing(connection, name)
            state = _with_question(connection, cluster, asked) if isinstance(asked, Question) else asked
            digest = _digest(state, engine)
            if digest == cluster.last_digest and (
                plan := epochs.document(connection, cluster, cluster.last_epoch, "plan")
            ):
                return Stored(cluster.last_epoch, plan)
            _check_order(cluster, state.now)
            return _draft(connection, cluster, state, digest)

    def store(self, draft: Draft, document: bytes, time_limit: float) -> Stored | None:
        """None if the cluster changed during the solve, so that the epoch must be drafted again."""
        cluster, plan, now = draft.cluster, Plan.model_validate_json(document), micros(draft.snapshot.now)
        number, first_at = cluster.last_epoch + 1, now if cluster.first_at is None else cluster.first_at
        memory = promises.remember(draft.snapshot, plan, draft.memory).model_dump_json()
        summary = _summary(number, draft, plan, time_limit).model_dump_json()
        packed = epochs.packed(draft.document), epochs.packed(document)
        with self._database.writing() as connection:
            moved_on = {"last_epoch": number, "first_at": first_at, "last_at": now, "memory": memory}
            if not clusters.revise(connection, cluster, draft.digest, **moved_on):
                return None
            usage.record(connection, cluster, draft.entry)
            usage.sample_balances(connection, cluster, now, plan.budgets)
            epochs.append(connection, cluster, now, summary, *packed, keep=self._keep_epochs)
        return Stored(number, document)


def _with_question(connection: sa.Connection, cluster: Cluster, question: Question) -> ClusterState:
    stored = epochs.document(connection, cluster, cluster.last_epoch, "snapshot")
    if stored is None:
        raise Refusal(409, f"{cluster.name} has no epoch yet to add these jobs to. Send `now` and `nodes` with them.")
    last = Snapshot.model_validate_json(stored)
    jobs = {job.id: job for job in (*last.jobs, *question.jobs)}
    return ClusterState.model_construct(now=last.now, nodes=last.nodes, jobs=list(jobs.values()))


def _digest(state: ClusterState, engine: str) -> str:
    """The same for two requests that differ only in their format and the order of their lists."""
    nodes, jobs = sorted(state.nodes, key=lambda node: node.id), sorted(state.jobs, key=lambda job: job.id)
    ordered = state.model_copy(update={"nodes": nodes, "jobs": jobs}).model_dump(mode="json", exclude_defaults=True)
    return hashlib.sha256(json.dumps([engine, ordered], sort_keys=True).encode()).hexdigest()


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
    current, memory, now = settings.current(connection, cluster), cluster.recall(), micros(state.now)
    starts = {job.id: micros(job.run.started_at) for job in state.jobs if job.run is not None}
    known = usage.last_stretches(connection, cluster, starts)
    accountant = Accountant(known, memory, current.leaves, cluster.last_at, now)
    entry = accountant.enter(state.jobs, current.policy.max_min_runtime)
    snapshot = Snapshot.model_construct(
        now=state.now,
        nodes=state.nodes,
        budgets=_budgets_with_usage(connection, cluster, current, entry, now),
        jobs=[promises.completed(job, entry.runs.get(job.id), memory) for job in state.jobs],
        policy=current.policy,
        capacity_gpu_hours=current.capacity_gpu_hours,
    )
    document = snapshot.model_dump_json(exclude_defaults=True).encode()
    return Draft(cluster, memory, entry, digest, snapshot, document)


def _budgets_with_usage(
    connection: sa.Connection, cluster: Cluster, current: Settings, entry: Entry, now: int
) -> list[Budget]:
    start = now - round(current.policy.lookback * 1e6)
    used: dict[str | None, float] = defaultdict(float)
    for charges in (usage.settled_gpu_hours(connection, cluster, start, now), entry.gpu_hours(start, now)):
        for budget, hours in charges.items():
            used[current.heir(budget)] += hours
    opening = opening_share(cluster, start, now)
    totals = (min(used[one.id] + opening * one.used_gpu_hours, limits.AMOUNT) for one in current.budgets)
    return [
        budget.model_copy(update={"used_gpu_hours": round(float(total), 9)})
        for budget, total in zip(current.budgets, totals, strict=True)
    ]


def opening_share(cluster: Cluster, start: int, now: int) -> float:
    """How much of the opening balances is still inside the window."""
    return 1.0 if cluster.first_at is None else max(0, cluster.first_at - start) / max(1, now - start)


def _summary(number: int, draft: Draft, plan: Plan, time_limit: float) -> EpochSummary:
    return EpochSummary(
        number=number,
        now=plan.now,
        engine=plan.solver.engine,
        time_limit=time_limit,
        status=plan.solver.status,
        gap=plan.solver.gap,
        seconds=plan.solver.seconds,
        gpus=sum(node.gpus * count_hosts(node.id) for node in draft.snapshot.nodes if node.state != "down"),
        busy_gpus=sum(stretch.gpus for stretch in draft.entry.runs.values()),
        starts=len(plan.start),
        preemptions=len(plan.preempt),
        moves=len(plan.migrate),
        waits=len(plan.wait),
        warnings=len(plan.warnings),
    )
