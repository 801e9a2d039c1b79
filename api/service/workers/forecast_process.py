"""The work of the forecasts' process. It reads the database for itself, so that the server's threads stay free."""

from __future__ import annotations

import time
from collections.abc import Mapping
from typing import NamedTuple

from gpuplan.api.service.clusters import past
from gpuplan.api.service.errors import Error, describe
from gpuplan.api.store import clusters, epochs
from gpuplan.api.store.database import opened_by_the_server
from gpuplan.models.reading import InputError, parse_snapshot
from gpuplan.models.schema import Plan, Snapshot
from gpuplan.planner.carry.merging import with_new_names
from gpuplan.planner.forecast import forecast


class ClusterForecast(NamedTuple):
    """The number of a cluster's last epoch, a forecast as JSON, and the seconds that it took."""

    epoch: int
    document: bytes
    seconds: float


def of_snapshot(body: bytes, horizon: float) -> bytes | Error:
    """The forecast of a snapshot as it was sent, as JSON."""
    try:
        snapshot = parse_snapshot(body)
    except InputError as error:
        return describe(error)
    return forecast(snapshot, horizon=horizon).model_dump_json().encode()


def of_cluster(
    address: str, name: str, trial: tuple[bytes, bytes] | None = None, new_ids: Mapping[str, str] | None = None
) -> ClusterForecast | None:
    """The forecast of a cluster's last epoch, or None if it has none.

    `trial` is the snapshot and the plan of a dry run, to be forecast in place of that epoch's. In it, budgets
    may have `new_ids`.
    """
    began = time.monotonic()
    with opened_by_the_server(address).reading() as connection:
        cluster = clusters.find(connection, name)
        if cluster is None:
            return None
        if trial is None:
            epoch = epochs.parsed(connection, cluster, cluster.last_epoch)
        else:
            epoch = Snapshot.model_validate_json(trial[0]), Plan.model_validate_json(trial[1])
        if epoch is None:
            return None
        snapshot, plan = epoch
        history = past.history(connection, cluster, snapshot)
    if new_ids:
        history = history.model_copy(update={part: with_new_names(records, new_ids) for part, records in history})
    document = forecast(snapshot, history, plan=plan).model_dump_json().encode()
    return ClusterForecast(cluster.last_epoch, document, time.monotonic() - began)
