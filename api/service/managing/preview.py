"""What an edit would do: the next epoch without it and with it, team by team."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import datetime
from typing import NamedTuple

from pydantic import BaseModel, ConfigDict

from gpuplan.api.service.access import Caller
from gpuplan.api.service.clusters import settings
from gpuplan.api.service.clusters.bodies import EpochSummary
from gpuplan.api.service.clusters.bookkeeper import Bookkeeper, Draft
from gpuplan.api.service.clusters.versions import Change, ClusterInfo
from gpuplan.api.service.managing import saving
from gpuplan.api.service.managing.proposals import Edit
from gpuplan.api.store import clusters, epochs
from gpuplan.api.store.database import Absent, Database
from gpuplan.models.schema import Plan, Snapshot
from gpuplan.models.schema.forecast import Forecast


class _Described(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)


class Standing(_Described):
    """A budget in one plan."""

    entitled_gpu_hours: float
    used_gpu_hours: float
    funded: bool
    """Whether it funds its jobs."""
    starts: list[str]
    """Its own jobs that the plan starts."""
    stops: list[str]
    """Those that it stops, or warns of a stop."""


class BudgetEffect(_Described):
    """A budget before and after the edit. It is null where it is not in the tree."""

    id: str | None
    """Its id afterwards. Null stands for the jobs that have no budget."""
    before: Standing | None
    after: Standing | None


class MovedStart(_Described):
    """A waiting job whose expected start the edit changes. Null lies past the forecast's horizon."""

    job: str
    budget: str | None
    before: datetime | None
    after: datetime | None


class Preview(_Described):
    """The next epoch, if the last plan is carried out and no job ends or arrives."""

    epoch: int
    """The last one, which this follows."""
    budgets: list[BudgetEffect]
    expected_starts: list[MovedStart] | None
    """The furthest moved first. Null if the forecasts were not ready in time."""
    warnings: list[str]
    """Those that the plan has only with the edit."""


class Edited(ClusterInfo):
    """The settings after an edit."""

    preview: Preview | None = None
    """Of a dry run, on a cluster that has an epoch."""


class Trial(NamedTuple):
    """An edit that was made and rolled back. The rest is None on a cluster that has no epoch."""

    settings: ClusterInfo
    last: EpochSummary | None = None
    drafts: tuple[Draft, Draft] | None = None


class Side(NamedTuple):
    """One of the two epochs."""

    snapshot: Snapshot
    plan: Plan
    forecast: Forecast | None


def try_out(database: Database, name: str, edit: Edit, caller: Caller) -> Trial:
    """The second epoch is drafted by the same code, and from the same rows, as it would be after saving."""
    bookkeeper, before = Bookkeeper(database, name), None
    # This draft would only hold up the cluster's epochs if it were made under the lock.
    with suppress(Absent), database.reading() as connection:
        if (cluster := clusters.find(connection, name)) and cluster.last_epoch:
            before = bookkeeper.draft_next(connection, cluster)
    with database.writing(saving.creates(edit, caller)) as connection, connection.begin_nested() as attempt:
        cluster = clusters.find(connection, name, lock=True)
        if cluster and cluster.last_epoch and (before is None or before.cluster != cluster):
            before = bookkeeper.draft_next(connection, cluster)
        change = saving.make(connection, name, edit, caller, with_charts=False)
        edited = settings.existing(connection, name)
        unsaved = {"version": cluster.settings_version if cluster else 0, "change": change}
        trial = Trial(settings.info(connection, edited).model_copy(update=unsaved))
        if before and edited.last_epoch:
            last = EpochSummary(**epochs.summaries(connection, edited, limit=1)[0])
            trial = trial._replace(last=last, drafts=(before, bookkeeper.draft_next(connection, edited)))
        attempt.rollback()
    return trial


def compared(epoch: int, before: Side, after: Side, change: Change | None) -> Preview:
    """A renamed budget is compared under its new id."""
    renamed = change.renamed if change else {}
    old = {renamed.get(name or "", name): standing for name, standing in _standings(before)}
    new = dict(_standings(after))
    budgets = [BudgetEffect(id=name, before=old.get(name), after=new.get(name)) for name in new | old]
    warnings = [warning for warning in after.plan.warnings if warning not in before.plan.warnings]
    return Preview(epoch=epoch, budgets=budgets, expected_starts=_moved(before, after), warnings=warnings)


def _standings(outcome: Side) -> Iterator[tuple[str | None, Standing]]:
    plan, names = outcome.plan, {budget.id for budget in outcome.snapshot.budgets}
    owners = {job.id: job.budget if job.budget in names else None for job in outcome.snapshot.jobs}
    starts: Mapping[str | None, list[str]] = defaultdict(list)
    stops: Mapping[str | None, list[str]] = defaultdict(list)
    for start in plan.start:
        starts[owners[start.job]].append(start.job)
    for job in dict.fromkeys([*(victim.job for victim in plan.preempt), *(notice.job for notice in plan.notify)]):
        stops[owners[job]].append(job)
    for report in plan.budgets:
        hours = {"entitled_gpu_hours": report.entitled_gpu_hours, "used_gpu_hours": report.used_gpu_hours}
        yield (
            report.id,
            Standing(**hours, funded=bool(report.solvent), starts=starts[report.id], stops=stops[report.id]),
        )
    if None in starts or None in stops:
        yield (
            None,
            Standing(entitled_gpu_hours=0, used_gpu_hours=0, funded=False, starts=starts[None], stops=stops[None]),
        )


def _moved(before: Side, after: Side) -> list[MovedStart] | None:
    if before.forecast is None or after.forecast is None:
        return None
    owners, horizon = {job.id: job.budget for job in after.snapshot.jobs}, after.forecast.horizon
    expected = {one.job: one.expected_start for one in before.forecast.jobs}
    moved = [
        MovedStart(job=one.job, budget=owners[one.job], before=expected.get(one.job), after=one.expected_start)
        for one in after.forecast.jobs
        if one.expected_start != expected.get(one.job)
    ]
    return sorted(moved, key=lambda one: -abs((one.after or horizon) - (one.before or horizon)))
