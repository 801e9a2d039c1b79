"""Importing what was used before the service kept the ledger."""

from __future__ import annotations

from collections import defaultdict
from datetime import datetime
from typing import Annotated

from pydantic import BaseModel, ValidationInfo, field_validator

from gpuplan.api.service.clusters import settings
from gpuplan.api.service.clusters.versions import lineage
from gpuplan.api.service.managing.proposals import MOST_FAULTS, unknown_budget
from gpuplan.api.store import balances, clusters, usage
from gpuplan.api.store.database import Database
from gpuplan.api.store.tables import SECOND, micros
from gpuplan.api.store.usage import Spread
from gpuplan.models.reading import parse_document
from gpuplan.models.schema import checks, fields
from gpuplan.models.schema.fields import Record
from gpuplan.planner.carry.merging import with_new_names


class PastUsage(Record):
    """Hours that a budget used, spread evenly between two times."""

    budget: fields.Id
    """The budget to charge."""
    start: fields.Time
    """When the use began."""
    end: fields.Time
    """When it ended."""
    gpu_hours: fields.Amount
    """How much it was, in priced hours."""
    user: fields.OptionalId = None
    """Whose use it was."""

    @field_validator("end")
    @classmethod
    def _after_start(cls, end: datetime, info: ValidationInfo) -> datetime:
        if "start" in info.data and end <= info.data["start"]:
            raise ValueError("is not after start; give the period over which the hours were used")
        return end


class UsageImport(Record):
    """Usage from before the service kept the ledger. Leave out runs that go on: it charges those from their start."""

    usage: Annotated[list[PastUsage], checks.at_most(200_000, "records")]
    """An empty list takes the import back."""


class Imported(BaseModel):
    """What an import now holds."""

    records: int
    gpu_hours: float


def import_usage(database: Database, name: str, label: str, body: bytes) -> Imported:
    """Put past usage in the ledger and in the charts, in place of an earlier import with this label."""
    document = parse_document(body)
    given = document.validate(UsageImport).usage
    with database.writing(create=False) as connection:
        cluster = settings.existing(connection, name, lock=True)
        current = settings.current(connection, cluster)
        records, parents = with_new_names(given, current.aliases), current.parents
        strangers = [(index, record.budget) for index, record in enumerate(records) if record.budget not in parents]
        if strangers:
            places = [(("usage", index, "budget"), budget) for index, budget in strangers[:MOST_FAULTS]]
            raise document.refuse([unknown_budget(place, budget, parents) for place, budget in places])
        rows = [
            Spread(label, one.budget, one.user, micros(one.start), micros(one.end), one.gpu_hours) for one in records
        ]
        taken_back = [row._replace(gpu_hours=-row.gpu_hours) for row in usage.labelled(connection, cluster, label)]
        late = defaultdict(list)
        for row in (*rows, *taken_back):
            for budget in lineage(row.budget, parents):
                late[budget].append(row)
        balances.restate(connection, cluster, late, round(current.policy.lookback * SECOND))
        usage.replace_spreads(connection, cluster, label, rows)
        clusters.revise(connection, cluster)
    return Imported(records=len(records), gpu_hours=sum(record.gpu_hours for record in records))
