"""What a snapshot says of the future: maintenance windows, bookings and boosts."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import datetime
from itertools import pairwise

from pydantic import ValidationInfo, field_validator

from gpuplan.models.schema import fields
from gpuplan.models.schema.fields import Record


class Window(Record):
    """A stretch of time."""

    start: fields.Time
    """Its first moment."""
    end: fields.Time
    """The first moment after it."""

    @field_validator("end")
    @classmethod
    def _after_the_start(cls, end: datetime, info: ValidationInfo) -> datetime:
        if "start" in info.data and end <= info.data["start"]:
            raise ValueError("is not after start; write a window that ends after it begins")
        return end

    def covers(self, moment: datetime) -> bool:
        """Whether the moment lies in the window."""
        return self.start <= moment < self.end


class Maintenance(Window):
    """A time in which a node is `draining`."""

    by_limit: fields.Flag = False
    """Before it, the node takes only jobs whose `time_limit` ends by `start`, as in Slurm."""


class Boost(Window):
    """A time in which a budget has another share."""

    share: fields.Share
    """Its share between those times."""


class Booking(Window):
    """Nodes set aside for a budget, for a deadline or a course."""

    id: fields.Id
    """Its name, unique among bookings."""
    budget: fields.Id
    """The jobs under this budget are funded on the nodes, and displace the unprotected jobs of others."""
    nodes: fields.NodeList
    """Host ranges may be used."""


def one_at_a_time(boosts: Sequence[Boost]) -> Sequence[Boost]:
    """Refuses boosts that would give a budget two shares at once."""
    for earlier, later in pairwise(sorted(boosts, key=lambda boost: boost.start)):
        if later.start < earlier.end:
            raise ValueError(f"has two boosts at {later.start:%Y-%m-%d %H:%M} UTC; end one before the next begins")
    return boosts
