"""Storing an epoch with its charges, in one transaction, so that a crash leaves all of it or none.

No lock is held while it is planned. So it is stored only if the cluster has not changed since it was read.
"""

from __future__ import annotations

from dataclasses import dataclass

import sqlalchemy as sa

from gpuplan.api.service.clusters.hours import LedgerWindow
from gpuplan.api.store import balances, clusters, epochs, pruning, runs
from gpuplan.api.store.clusters import StoredCluster
from gpuplan.api.store.database import Database
from gpuplan.api.store.ledger import Stretch
from gpuplan.api.store.memory import Event
from gpuplan.api.store.tables import DAY, HOUR
from gpuplan.models.schema import BudgetReport

_TIDY_EVERY = HOUR // 4


@dataclass(frozen=True)
class Outcome:
    """What an epoch adds to the database. `snapshot` and `plan` are packed."""

    cluster: StoredCluster
    """As it was read."""
    digest: str
    window: LedgerWindow
    memory: str
    stretches: list[Stretch]
    events: list[Event]
    balances: list[BudgetReport] | None
    """Only of an epoch that `tidies`."""
    summary: str
    snapshot: bytes
    plan: bytes

    @staticmethod
    def tidies(cluster: StoredCluster, window: LedgerWindow) -> bool:
        """The first epoch of each quarter of an hour samples the balances, and prunes."""
        return cluster.last_at is None or cluster.last_at // _TIDY_EVERY < window.now // _TIDY_EVERY


def store(database: Database, outcome: Outcome, keep_epochs: int, keep_runs: int) -> bool:
    """False if the cluster has changed, so that the epoch must be drafted again."""
    cluster, now = outcome.cluster, outcome.window.now
    moved_on = {
        "last_epoch": cluster.last_epoch + 1,
        "first_at": now if cluster.first_at is None else cluster.first_at,
        "last_at": now,
        "memory": outcome.memory,
    }
    with database.writing() as connection:
        if not clusters.revise(connection, cluster, outcome.digest, **moved_on):
            return False
        runs.record(connection, cluster, outcome.stretches, outcome.events)
        epochs.append(connection, cluster, now, outcome.summary, outcome.snapshot, outcome.plan, keep=keep_epochs)
        if outcome.balances is not None:
            balances.sample(connection, cluster, now, outcome.balances)
            _tidy(connection, cluster, outcome.window, keep_runs)
    return True


def _tidy(connection: sa.Connection, cluster: StoredCluster, window: LedgerWindow, keep_runs: int) -> None:
    pruning.prune(connection, cluster, keep_runs, window.start)
    # Joining moves hours about inside one period, which only a short lookback would notice.
    if cluster.last_at is not None and window.lookback >= DAY:
        period = cluster.last_at // _TIDY_EVERY * _TIDY_EVERY
        pruning.join_flickers(connection, cluster, period, period + _TIDY_EVERY)
