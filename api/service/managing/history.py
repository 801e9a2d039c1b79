"""The list of changes: who, when, what and why."""

from __future__ import annotations

import json
from datetime import datetime

import sqlalchemy as sa
from pydantic import Field

from gpuplan.api.service.clusters import settings
from gpuplan.api.service.clusters.versions import Change
from gpuplan.api.service.managing import differences
from gpuplan.api.service.managing.proposals import Present, Proposal
from gpuplan.api.service.zones import stamp
from gpuplan.api.store import clusters
from gpuplan.api.store.clusters import StoredCluster
from gpuplan.api.store.tables import moment

_MOST_MEANWHILE = 10


class PastChange(Change):
    """A change, with its number and its time."""

    version: int = Field(description="The version that it made.")
    changed_at: datetime
    recorded: bool = Field(True, description="False for one of an earlier release, which cannot be taken back.")

    @property
    def author(self) -> str:
        """As a person would say it."""
        if self.from_cluster:
            return f"an adapter, with {self.by}" if self.by else "an adapter"
        return self.by or "someone"


def changes(
    connection: sa.Connection, cluster: StoredCluster, limit: int, before: int | None = None
) -> list[PastChange]:
    """Newest first."""
    found = []
    for version, changed_at, document in clusters.history(connection, cluster, limit, before):
        if (change := json.loads(document).get("change")) is None:
            old, new = (settings.version(connection, cluster, version - back) for back in (1, 0))
            merged = {name: heir for name, heir in new.aliases.items() if name not in old.aliases}
            renamed = {name: merged.pop(name) for name in list(merged) if merged[name] not in old.known}
            change = {"words": differences.in_words(old, Proposal(new, renamed, merged)), "recorded": False}
        found.append(PastChange(version=version, changed_at=moment(changed_at), **change))
    return found


def meanwhile(present: Present, edited: int) -> str:
    """Why an edit from another version is refused."""
    now = present.settings.version
    since = changes(present.connection, present.cluster, limit=max(0, min(now - edited, _MOST_MEANWHILE)))
    told = [
        f"At {stamp(one.changed_at)}, by {one.author}: {' '.join(differences.first_few(one.words, _MOST_MEANWHILE))}"
        for one in reversed(since)
    ]
    return "\n".join([f"This edit was made from version {edited} of the settings, which are now at {now}.", *told])
