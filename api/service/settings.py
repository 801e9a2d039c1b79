"""Changing a cluster's budgets and policy, and importing its past."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from difflib import get_close_matches

import sqlalchemy as sa

from gpuplan.api.service.bodies import ClusterInfo, Imported, Settings, SettingsChange, UsageImport
from gpuplan.api.service.errors import Refusal
from gpuplan.api.store import clusters, usage
from gpuplan.api.store.clusters import Cluster
from gpuplan.api.store.database import Database
from gpuplan.api.store.tables import micros, moment
from gpuplan.models.reading import InputFault, parse_document
from gpuplan.models.reading.errors import show


def existing(connection: sa.Connection, name: str, lock: bool = False) -> Cluster:
    cluster = clusters.find(connection, name, lock)
    if cluster is None:
        raise Refusal(404, f"There is no cluster named {name}. Create it with PUT /v1/clusters/{name}.")
    return cluster


def history(connection: sa.Connection, cluster: Cluster, limit: int, before: int | None = None) -> list[Settings]:
    return [
        Settings(version=version, changed_at=moment(changed_at), **document)
        for version, changed_at, document in clusters.history(connection, cluster, limit, before)
    ]


def current(connection: sa.Connection, cluster: Cluster) -> Settings:
    return history(connection, cluster, limit=1)[0]


def info(connection: sa.Connection, cluster: Cluster) -> ClusterInfo:
    last_at = None if cluster.last_at is None else moment(cluster.last_at)
    settings = dict(current(connection, cluster))
    return ClusterInfo(**settings, name=cluster.name, last_epoch=cluster.last_epoch, last_epoch_at=last_at)


def change(database: Database, name: str, body: bytes) -> ClusterInfo:
    """Create the cluster if need be. Settings that are as they were make no new version."""
    document = parse_document(body)
    wanted = document.validate(SettingsChange)
    given = wanted.model_fields_set - {"renamed"}
    with database.writing() as connection:
        cluster = clusters.create_and_lock(connection, name)
        before = clusters.settings(connection, cluster)
        after = {key: part for key, part in before.items() if key not in given}
        after |= wanted.model_dump(mode="json", include=given, exclude_defaults=True)
        if faults := list(_bad_renames(wanted.renamed, _parents(before) | before.get("retired", {}), _parents(after))):
            raise document.refuse(faults)
        after["retired"] = _retired(before, _parents(after), wanted.renamed)
        if after != before:
            clusters.change_settings(connection, cluster, after, wanted.renamed)
        return info(connection, existing(connection, name))


def import_usage(database: Database, name: str, label: str, body: bytes) -> Imported:
    document = parse_document(body)
    records = document.validate(UsageImport).usage
    with database.writing(create=False) as connection:
        cluster = existing(connection, name, lock=True)
        settings = current(connection, cluster)
        known = {budget.id for budget in settings.budgets} | settings.retired.keys()
        strangers = [(index, record.budget) for index, record in enumerate(records) if record.budget not in known]
        if strangers:
            raise document.refuse([_unknown(("usage", at, "budget"), budget, known) for at, budget in strangers[:100]])
        rows = [
            {"budget": one.budget, "gpu_hours": one.gpu_hours, "since": micros(one.start), "until": micros(one.end)}
            for one in records
        ]
        usage.replace_import(connection, cluster, label, rows)
        clusters.revise(connection, cluster)
    return Imported(records=len(records), gpu_hours=sum(record.gpu_hours for record in records))


def _parents(document: clusters.Document) -> dict[str, str | None]:
    return {budget["id"]: budget.get("parent") for budget in document.get("budgets", [])}


def _retired(before: clusters.Document, kept: Collection[str], renamed: dict[str, str]) -> dict[str, str | None]:
    """Each budget that has ever been removed, with the parent that answers for its hours."""
    known = before.get("retired", {}) | _parents(before)
    return {name: renamed.get(up, up) for name, up in known.items() if name not in kept and name not in renamed}


def _bad_renames(renamed: dict[str, str], before: Collection[str], after: Collection[str]) -> Iterator[InputFault]:
    for old, new in renamed.items():
        if new not in after:
            yield _unknown(("renamed", old), new, after)
        elif old in after:
            yield InputFault("is still in budgets; remove the old id there", ("renamed", old), show(old))
        # A rename that is done already may be sent again.
        elif old not in before and new not in before:
            yield _unknown(("renamed", old), old, before)


def _unknown(location: tuple[str | int, ...], budget: str, known: Collection[str]) -> InputFault:
    near = get_close_matches(budget, known, n=1) if len(known) <= 1000 else []
    remedy = f"did you mean {near[0]!r}?" if near else "name one that is"
    return InputFault(f"is not a budget of this cluster; {remedy}", location, show(budget))
