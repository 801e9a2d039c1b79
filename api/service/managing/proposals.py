"""What all edits have in common: the settings that they find, and those that they propose."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from difflib import get_close_matches
from typing import Annotated

import sqlalchemy as sa
from pydantic import BeforeValidator, Field

from gpuplan.api.service.clusters.versions import Settings
from gpuplan.api.store.clusters import StoredCluster
from gpuplan.api.store.tables import moment
from gpuplan.models.reading import InputFault
from gpuplan.models.reading.errors import Location, show
from gpuplan.models.schema import fields, scalars
from gpuplan.models.schema.fields import Record

MOST_FAULTS = 100
_MOST_COMPARED = 5000


@dataclass(frozen=True)
class Present:
    """A cluster, locked, as an edit finds it."""

    connection: sa.Connection
    cluster: StoredCluster
    settings: Settings

    @property
    def last_epoch_at(self) -> datetime | None:
        """None before the first."""
        return None if self.cluster.last_at is None else moment(self.cluster.last_at)


@dataclass(frozen=True)
class Proposal:
    """New settings, and how the budgets' ids change with them. The fields are those of a `Change`."""

    settings: Settings
    renamed: Mapping[str, str] = field(default_factory=dict)
    merged: Mapping[str, str] = field(default_factory=dict)
    parted: Mapping[str, str] = field(default_factory=dict)
    undid: int | None = None
    from_cluster: bool = False

    @property
    def new_ids(self) -> dict[str, str]:
        """By old id, whether it is renamed or merged."""
        return {**self.renamed, **self.merged}


class Edit(Record):
    """A request to change the settings."""

    version: fields.Count | None = None
    """The version that was edited. If the settings have changed since, the edit is refused."""
    reason: Annotated[str, Field(max_length=500), BeforeValidator(scalars.read_text)] = ""
    """Why, for the list of changes."""

    def propose(self, present: Present) -> Proposal:
        """Raises `InputError` or a `Refusal`."""
        raise NotImplementedError

    def overtaken(self, present: Present) -> bool:
        """Whether it was made from other settings than these."""
        return bool(present.settings.version) and self.version not in (None, present.settings.version)


def unknown_budget(location: Location, budget: str, known: Collection[str]) -> InputFault:
    """With the nearest id."""
    near = get_close_matches(budget, known, n=1) if len(known) <= _MOST_COMPARED else []
    remedy = f"did you mean {near[0]!r}?" if near else "name one that is"
    return InputFault(f"is not a budget of this cluster; {remedy}", location, show(budget))
