"""Reading and changing a cluster's settings, and importing its past."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from difflib import get_close_matches

import sqlalchemy as sa

from gpuplan.api.service.clusters.bodies import (
    ClusterInfo,
    ClusterState,
    Imported,
    Settings,
    SettingsChange,
    UsageImport,
)
from gpuplan.api.service.errors import Refusal
from gpuplan.api.service.managing import differences, tree
from gpuplan.api.store import clusters, usage
from gpuplan.api.store.clusters import Cluster
from gpuplan.api.store.database import Database
from gpuplan.api.store.tables import micros, moment
from gpuplan.api.store.usage import Spread
from gpuplan.models.reading import Document, InputFault, parse_document
from gpuplan.models.reading.errors import show
from gpuplan.models.schema import Policy, Snapshot, checks
from gpuplan.planner.carry.merging import windows_by_node, with_new_names

_BEFORE_THE_FIRST = Settings(version=0, changed_at=moment(0))
_STORED_AS_GIVEN = {"capacity_gpu_hours", "limits", "bookings", "maintenance"}
_MOST_FAULTS = 100


def existing(connection: sa.Connection, name: str, lock: bool = False) -> Cluster:
    """The cluster of this name, or a refusal."""
    cluster = clusters.find(connection, name, lock)
    if cluster is None:
        raise Refusal(404, f"There is no cluster named {name}. Create it with PUT /v1/clusters/{name}.")
    return cluster


def history(connection: sa.Connection, cluster: Cluster, limit: int, before: int | None = None) -> list[Settings]:
    """Versions of the settings, newest first."""
    return [
        Settings(version=version, changed_at=moment(changed_at), **document)
        for version, changed_at, document in clusters.history(connection, cluster, limit, before)
    ]


def version(connection: sa.Connection, cluster: Cluster, number: int) -> Settings:
    """One version of the settings. Version 0 is empty."""
    return next(iter(history(connection, cluster, limit=1, before=number + 1)), _BEFORE_THE_FIRST)


def current(connection: sa.Connection, cluster: Cluster) -> Settings:
    """The settings that the next epoch is planned with."""
    return version(connection, cluster, cluster.settings_version)


def info(connection: sa.Connection, cluster: Cluster) -> ClusterInfo:
    """The present settings, and how far the epochs have come."""
    return ClusterInfo(
        **dict(current(connection, cluster)),
        name=cluster.name,
        last_epoch=cluster.last_epoch,
        last_epoch_at=None if cluster.last_at is None else moment(cluster.last_at),
        change_pending=cluster.change_pending,
    )


def change(database: Database, name: str, body: bytes, dry_run: bool = False) -> ClusterInfo:
    """Create the cluster if need be. Settings that are as they were make no new version."""
    document = parse_document(body)
    wanted = document.validate(SettingsChange)
    with database.writing() as connection, connection.begin_nested() as attempt:
        cluster = clusters.create_and_lock(connection, name)
        before = current(connection, cluster)
        after, renamed = _changed(before, wanted, document, cluster)
        if before.version == 0 or _as_stored(after) != _as_stored(before):
            if before.version and wanted.version not in (None, before.version):
                raise _stale(version(connection, cluster, wanted.version or 0), before)
            absorbed = [old for old, new in renamed.items() if tree.is_above(new, old, before)]
            clusters.change_settings(connection, cluster, _as_stored(after), renamed, absorbed)
        outcome = info(connection, existing(connection, name))
        if dry_run:
            attempt.rollback()
            return outcome.model_copy(update={"version": before.version})
        return outcome


def _changed(
    before: Settings, wanted: SettingsChange, document: Document, cluster: Cluster
) -> tuple[Settings, dict[str, str]]:
    """The new settings, and the budgets that get another id by them."""
    budgets = wanted.budgets if "budgets" in wanted.model_fields_set else before.budgets
    if wanted.from_cluster:
        reported = {"budgets": tree.as_the_operator_has_it(budgets, before)}
        budgets = Document(reported).validate(SettingsChange).budgets
    if faults := list(_bad_renames(wanted.renamed, before, {budget.id for budget in budgets})):
        raise document.refuse(faults)
    renamed = tree.renamed_back(budgets, before, wanted.renamed) | wanted.renamed
    after = tree.changed(before, budgets, renamed, None if cluster.last_at is None else moment(cluster.last_at))
    parts = {part: getattr(wanted, part) for part in wanted.model_fields_set & _STORED_AS_GIVEN}
    if "policy" in wanted.model_fields_set:
        parts |= (_with_adapter_policy if wanted.from_cluster else _with_policy)(before, wanted.policy)
    after = after.model_copy(update=parts)
    after = after.model_copy(update={"bookings": with_new_names(after.bookings, after.aliases)})
    if faults := list(_bad_bookings(wanted, after, cluster)):
        raise document.refuse(faults[:_MOST_FAULTS])
    return after, renamed


def _stale(edited: Settings, present: Settings) -> Refusal:
    meanwhile = differences.summary(edited, present)
    return Refusal(
        409,
        f"The settings are at version {present.version}, and this edit was made from another. {meanwhile} "
        "Fetch them again, and repeat the edit.",
    )


def import_usage(database: Database, name: str, label: str, body: bytes) -> Imported:
    """Put past usage in the ledger, in place of an earlier import with this label."""
    document = parse_document(body)
    given = document.validate(UsageImport).usage
    with database.writing(create=False) as connection:
        cluster = existing(connection, name, lock=True)
        settings = current(connection, cluster)
        records = with_new_names(given, settings.aliases)
        known = settings.known
        strangers = [(index, record.budget) for index, record in enumerate(records) if record.budget not in known]
        if strangers:
            raise document.refuse(
                [_unknown(("usage", index, "budget"), budget, known) for index, budget in strangers[:_MOST_FAULTS]]
            )
        rows = [
            Spread(label, one.budget, one.user, micros(one.start), micros(one.end), one.gpu_hours) for one in records
        ]
        usage.replace_spreads(connection, cluster, label, rows)
        clusters.revise(connection, cluster)
    return Imported(records=len(records), gpu_hours=sum(record.gpu_hours for record in records))


def _with_policy(before: Settings, sent: Policy) -> dict[str, object]:
    given, stored = sent.model_dump(mode="json", exclude_unset=True), before.policy.model_dump(mode="json")
    if given.get("weights"):
        given["weights"] = stored["weights"] | given["weights"]
    merged = stored | given if given else {}
    return {"policy": Document({"policy": merged}).validate(SettingsChange).policy}


def _with_adapter_policy(before: Settings, sent: Policy) -> dict[str, object]:
    """What has left the adapter's file goes back to its default. What an operator has changed since stays."""
    new, stored = sent.model_dump(mode="json", exclude_unset=True), before.policy.model_dump(mode="json")
    if before.adapter_policy is None:
        return {"policy": sent, "adapter_policy": new} if new else {"policy": before.policy}
    old = before.adapter_policy
    as_set = Policy.model_validate(old).model_dump(mode="json")
    kept = {key: value for key, value in stored.items() if key in new or key not in old or value != as_set[key]}
    changed = {key: value for key, value in new.items() if key not in old or value != old[key]}
    return {"policy": Policy.model_validate(kept | changed), "adapter_policy": new}


def _as_stored(settings: Settings) -> clusters.Document:
    return settings.model_dump(mode="json", exclude={"version", "changed_at"}, exclude_defaults=True)


def _bad_renames(renamed: Mapping[str, str], before: Settings, after: Collection[str]) -> Iterator[InputFault]:
    known = before.known
    for old, new in renamed.items():
        if new not in after:
            yield _unknown(("renamed", old), new, after)
        elif old in after:
            yield InputFault("is still in budgets; remove the old id there", ("renamed", old), show(old))
        # A rename that is done already may be sent again.
        elif old not in known and new not in known:
            yield _unknown(("renamed", old), old, known)


def _bad_bookings(wanted: SettingsChange, after: Settings, cluster: Cluster) -> Iterator[InputFault]:
    """An adapter's tree is never refused for a booking, and a booking that is over may outlive its budget."""
    budgets = {budget.id for budget in after.budgets}
    given = "bookings" in wanted.model_fields_set
    for index, booking in enumerate(after.bookings):
        over = cluster.last_at is not None and micros(booking.end) <= cluster.last_at
        if booking.budget in budgets or (over and booking.budget in after.retired):
            continue
        if given:
            yield _unknown(("bookings", index, "budget"), booking.budget, budgets)
        elif "budgets" in wanted.model_fields_set and not wanted.from_cluster:
            message = f"leaves out {booking.budget}, which has the booking {booking.id}; send bookings without it too"
            yield InputFault(message, ("budgets",))
    for fault in checks.double_bookings(after.bookings) if given else ():
        yield InputFault(str(fault["ctx"]["error"]), fault["loc"], show(fault["input"]))


def _unknown(location: tuple[str | int, ...], budget: str, known: Collection[str]) -> InputFault:
    near = get_close_matches(budget, known, n=1) if len(known) <= 1000 else []
    remedy = f"did you mean {near[0]!r}?" if near else "name one that is"
    return InputFault(f"is not a budget of this cluster; {remedy}", location, show(budget))


def as_reported(snapshot: Snapshot, settings: Settings) -> ClusterState:
    """A stored snapshot without what these settings added to it, so that newer settings can take their place."""
    windows = windows_by_node(settings.maintenance)
    nodes = [
        node.model_copy(update={"maintenance": [one for one in node.maintenance if one not in windows[node.id]]})
        if node.id in windows
        else node
        for node in snapshot.nodes
    ]
    stored_limits, stored_bookings = set(settings.limits), {booking.id for booking in settings.bookings}
    return ClusterState.model_construct(
        now=snapshot.now,
        nodes=nodes,
        jobs=snapshot.jobs,
        limits=[limit for limit in snapshot.limits if limit not in stored_limits],
        bookings=[booking for booking in snapshot.bookings if booking.id not in stored_bookings],
        prices={name: price for name, price in snapshot.policy.prices.items() if name not in settings.policy.prices},
    )
