""" "Would it start?": the next epoch with one more job, and that job's forecast."""

from __future__ import annotations

import asyncio
import math
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from starlette.concurrency import run_in_threadpool

from gpuplan.api.service.clusters.bodies import EpochSummary, Question
from gpuplan.api.service.core import Service
from gpuplan.api.service.pages import queue
from gpuplan.api.service.pages.job_form import JobForm
from gpuplan.api.service.pages.latest import Latest
from gpuplan.api.service.pages.queue import JobRow
from gpuplan.api.service.workers.orders import Order
from gpuplan.models.reading import Document
from gpuplan.models.schema import Job, Plan
from gpuplan.models.schema.forecast import Forecast, JobForecast
from gpuplan.planner.carry.handover import Handover

_ID = "your job"
_FORECAST_PATIENCE = 20.0


class Gang(NamedTuple):
    """A size that the cluster's nodes can hold."""

    instances: int
    gpus_per_instance: int


@dataclass(frozen=True)
class Answer:
    """What would become of the job."""

    row: JobRow
    plan: Plan
    forecast: Forecast | None

    @property
    def headline(self) -> str:
        """The answer in a few words."""
        if self.row.state == "starting":
            if self.after_notice:
                return "Yes, once other jobs have had their notice."
            return "Yes, now, as soon as other jobs have exited." if self._victims else "Yes, now."
        headlines = {"promised": "Not now, but it is promised a date.", "impossible": "No, never on this cluster."}
        return headlines.get(self.row.state, "Not now.")

    @property
    def after_notice(self) -> datetime | None:
        """When the last notice ends that its start waits for."""
        return Handover(self.plan).put_off.get(_ID)

    @property
    def _victims(self) -> list[str]:
        return [job for start in self.plan.start if start.job == _ID for job in start.after]

    @property
    def outlook(self) -> JobForecast | None:
        """The job's own forecast, if one was made."""
        return next((job for job in self.forecast.jobs if job.job == _ID), None) if self.forecast else None


async def answer(service: Service, name: str, form: JobForm, last: EpochSummary) -> Answer:
    """Plans as the last epoch did, with its engine and time limit. Raises `InputError` for a faulty form."""
    question = Document({"jobs": [{"id": _ID} | form.as_a_job()]}).validate(Question)
    with service.pool.place():
        body = question.model_dump_json(exclude_defaults=True).encode()
        planned = await service.plan(Order(body, last.engine, last.time_limit, name, dry_run=True))
    plan = await run_in_threadpool(Plan.model_validate_json, planned.plan)
    row = next(queue.pending({_ID: question.jobs[0]}, plan))
    forecast = None
    if row.state in ("promised", "waiting"):
        with suppress(TimeoutError):
            trial = service.forecaster.of_trial(name, planned.snapshot, planned.plan)
            forecast = await asyncio.wait_for(trial, _FORECAST_PATIENCE)
    return Answer(row, plan, forecast)


def as_a_gang(job: Job, latest: Latest) -> Gang | None:
    """For a job whose instances are larger than any node that it may use: its GPUs on whole nodes."""
    types = {name.lower() for name in job.gpu_types}
    sizes = {node.gpus for node in latest.snapshot.nodes if node.gpus and (not types or node.gpu_type.lower() in types)}
    if not sizes or job.gpus_per_instance <= max(sizes):
        return None
    size = max([size for size in sizes if job.gpus % size == 0] or sizes)
    return Gang(math.ceil(job.gpus / size), size)


def levels(latest: Latest) -> list[str]:
    """What a job may ask to lie within."""
    nodes = latest.snapshot.nodes
    return ["domain"] * any(node.domain for node in nodes) + sorted({key for node in nodes for key in node.labels})
