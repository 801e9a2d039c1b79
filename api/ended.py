"""The report of a run's end, which a client sends and the service reads."""

from __future__ import annotations

from datetime import datetime
from typing import Annotated

from pydantic import Field, ValidationInfo, field_validator

from gpuplan.models.schema import fields, limits
from gpuplan.models.schema.fields import Record


class EndedRun(Record):
    """A run that is over, so that its last stretch can be charged. It may be sent again, or some epochs late."""

    job: fields.Id
    """The job's id."""
    started_at: fields.StartTime | None = None
    """As in the job's `run`. By default the job's last run is meant, or the start that a plan gave it since."""
    ended_at: fields.Time
    """When it gave up its nodes."""
    outcome: fields.OptionalId = None
    """The cluster's own word for how it ended, such as `COMPLETED`. The job's page shows it."""
    budget: fields.OptionalId = None
    """This and the fields below are for a run that no snapshot showed and no plan started."""
    user: fields.OptionalId = None
    """Whose job it was."""
    gpus: Annotated[fields.Count, Field(le=limits.CLUSTER_GPUS)] | None = None
    """The GPUs of all its instances."""
    gpu_type: fields.GpuType = ""
    """Their type, for the price."""
    usage_factor: fields.Resource = 1.0
    """As in the job."""
    min_runtime: fields.Duration = 0.0
    """The protection that it asked for. With 0 it was spare work."""

    @field_validator("ended_at")
    @classmethod
    def _not_before_the_start(cls, ended_at: datetime, info: ValidationInfo) -> datetime:
        started_at = info.data.get("started_at")
        if started_at is not None and ended_at < started_at:
            raise ValueError("is before started_at; give the times of one run")
        return ended_at
