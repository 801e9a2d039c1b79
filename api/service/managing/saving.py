"""Making an edit: checking it, storing the new version with its author, and carrying the ledger's rows along."""

from __future__ import annotations

from contextlib import suppress

import sqlalchemy as sa

from gpuplan.api.service.access import Caller, Right
from gpuplan.api.service.clusters import settings
from gpuplan.api.service.clusters.versions import Change, ClusterInfo, Settings, lineage
from gpuplan.api.service.errors import Refusal
from gpuplan.api.service.managing import cautions, differences, history, permissions
from gpuplan.api.service.managing.proposals import Edit, Present, Proposal
from gpuplan.api.service.managing.whole import SettingsChange
from gpuplan.api.store import clusters, renaming, tables
from gpuplan.api.store.database import Database
from gpuplan.models.reading import InputError


def save(database: Database, name: str, edit: Edit, caller: Caller) -> ClusterInfo:
    """The settings after the edit, with its own change or with none."""
    with database.writing(create=creates(edit, caller)) as connection:
        change = make(connection, name, edit, caller)
        return settings.info(connection, settings.existing(connection, name)).model_copy(update={"change": change})


def creates(edit: Edit, caller: Caller) -> bool:
    """Whether it may be the cluster's first."""
    return isinstance(edit, SettingsChange) and caller.right is Right.ADMIN


def make(connection: sa.Connection, name: str, edit: Edit, caller: Caller, with_charts: bool = True) -> Change | None:
    """Inside a transaction. An edit that leaves the settings as they were makes no new version, and gives None."""
    if creates(edit, caller):
        cluster = clusters.create_and_lock(connection, name)
    else:
        cluster = settings.existing(connection, name, lock=True)
    present = Present(connection, cluster, settings.current(connection, cluster))
    before = present.settings
    if edit.overtaken(present):
        # A request that is sent again finds its own change.
        with suppress(InputError, Refusal):
            if not differences.in_words(before, edit.propose(present)):
                return None
        raise Refusal(409, history.meanwhile(present, edit.version or 0))
    proposal = edit.propose(present)
    permissions.check(caller, before, proposal)
    words = differences.in_words(before, proposal)
    if before.version and not words:
        if (document := _as_stored(proposal.settings)) != _as_stored(before):
            clusters.amend_version(connection, cluster, document)
        return None
    change = Change(
        by=caller.name,
        reason=edit.reason.strip(),
        words=words if before.version else differences.first_few(["The cluster was created.", *words]),
        warnings=differences.first_few([caution.message for caution in cautions.about(present, proposal)]),
        **{field: value for field, value in vars(proposal).items() if field != "settings"},
    )
    added: dict[str, object] = {"change": change}
    if before.adapter_budgets is None and not isinstance(edit, SettingsChange):
        # So that the edit outlasts even the first tree that an adapter sends.
        added["adapter_budgets"] = before.budgets
    _move_rows(present, proposal, with_charts)
    memory = cluster.recall()
    memory.rename(proposal.new_ids)
    memory.part({old: new for old, new in before.aliases.items() if old not in proposal.settings.aliases})
    clusters.add_version(connection, cluster, _as_stored(proposal.settings.model_copy(update=added)), memory)
    return change


def _move_rows(present: Present, proposal: Proposal, with_charts: bool) -> None:
    connection, cluster, parents = present.connection, present.cluster, present.settings.parents
    marks = renaming.marks_of(cluster.settings_version + 1, proposal.merged)
    moves = dict.fromkeys((tables.stretches, tables.imports), proposal.new_ids)
    if with_charts:
        # A division's past balances hold those of its teams already.
        moves[tables.balances] = {
            old: new
            for old, new in proposal.new_ids.items()
            if new not in lineage(old, parents) and old not in lineage(new, parents)
        }
    for table, new_ids in moves.items():
        renaming.part(
            connection, cluster, table, proposal.parted, renaming.marks_of(proposal.undid or 0, proposal.parted)
        )
        renaming.rename(connection, cluster, table, new_ids, marks)


def _as_stored(version: Settings) -> clusters.Document:
    return version.model_dump(mode="json", exclude={"version", "changed_at"}, exclude_defaults=True)
