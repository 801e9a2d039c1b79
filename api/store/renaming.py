"""Carrying a budget's rows to its new id, and back out of a merge."""

from __future__ import annotations

from collections.abc import Mapping

import sqlalchemy as sa

from gpuplan.api.store.clusters import StoredCluster


def rename(
    connection: sa.Connection,
    cluster: StoredCluster,
    table: sa.Table,
    renamed: Mapping[str, str],
    marks: Mapping[str, str],
) -> None:
    """The rows of the old ids in `marks` join others, and get that mark to tell them apart."""
    if not renamed:
        return
    rows = table.c
    change = sa.update(table).where(rows.cluster_id == cluster.id, rows.budget.in_(renamed))
    if marks:
        change = change.values(
            merges=sa.func.coalesce(rows.merges, "") + sa.case(dict(marks), value=rows.budget, else_="")
        )
    connection.execute(change.values(budget=sa.case(dict(renamed), value=rows.budget)))


def part(
    connection: sa.Connection,
    cluster: StoredCluster,
    table: sa.Table,
    merged: Mapping[str, str],
    marks: Mapping[str, str],
) -> None:
    """Give each old id the rows that bear its mark, and that are still where the merge put them."""
    if not merged:
        return
    rows = table.c
    owners = [(sa.and_(rows.budget == new, rows.merges.contains(marks[old])), old) for old, new in merged.items()]
    marked = sa.update(table).where(rows.cluster_id == cluster.id, rows.merges.is_not(None))
    connection.execute(marked.values(budget=sa.case(*owners, else_=rows.budget)))


def marks_of(version: int, merged: Mapping[str, str]) -> dict[str, str]:
    """Those of the budgets that one version of the settings merged."""
    return {old: f"({version}.{number})" for number, old in enumerate(sorted(merged))}
