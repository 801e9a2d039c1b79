"""A job, as it is typed into "Would it start?"."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import zip_longest

from starlette.datastructures import QueryParams

from gpuplan.models.reading import InputError, InputFault
from gpuplan.models.reading.errors import show

_OF_THE_JOB = ("budget", "user", "min_runtime", "time_limit", "priority", "within")
_OF_A_ROLE = (
    *("name", "instances", "gpus_per_instance", "gpu_types", "segment"),
    *("cpus_per_instance", "memory_gib_per_instance", "resources_per_instance", "node_selector"),
)
_MOST_ROLES = 10
_BARE_NUMBER = re.compile(r"[0-9.]*[1-9][0-9.]*")


@dataclass(frozen=True)
class JobForm:
    """The texts of its fields. Those of a role are repeated for each."""

    job: Mapping[str, str]
    roles: list[Mapping[str, str]]

    @classmethod
    def of(cls, query: QueryParams) -> JobForm:
        """Without the roles that were left empty."""
        columns = ([text.strip() for text in query.getlist(field)[:_MOST_ROLES]] for field in _OF_A_ROLE)
        rows = [row for row in zip_longest(*columns, fillvalue="") if any(row)]
        job = {field: query.get(field, "").strip() for field in _OF_THE_JOB}
        return cls(job, [dict(zip(_OF_A_ROLE, row, strict=True)) for row in rows])

    def __bool__(self) -> bool:
        return any(self.job.values()) or bool(self.roles)

    @property
    def with_an_empty_role(self) -> list[Mapping[str, str]]:
        """The roles to show."""
        empty = dict.fromkeys(_OF_A_ROLE, "")
        return [*(self.roles or [empty | {"instances": "1", "gpus_per_instance": "1"}]), empty][:_MOST_ROLES]

    def as_a_job(self) -> dict[str, object]:
        """In a snapshot's terms. Raises `InputError`."""
        job: dict[str, object] = {field: text for field, text in self.job.items() if text}
        for field in ("min_runtime", "time_limit"):
            if _BARE_NUMBER.fullmatch(text := self.job[field]):
                raise InputError([InputFault(f"has no unit; write {text}h, {text}m or {text}s", (field,), show(text))])
        roles = [_as_instances(role) for role in self.roles]
        if len(roles) > 1:
            return job | {"roles": [{"name": f"role {number}"} | role for number, role in enumerate(roles, 1)]}
        return job | {field: value for role in roles for field, value in role.items() if field != "name"}


def _as_instances(role: Mapping[str, str]) -> dict[str, object]:
    fields: dict[str, object] = {field: text for field, text in role.items() if text}
    resources = _pairs(role, "resources_per_instance", "nic=4")
    return fields | {
        "resources_per_instance": {name: amounts[-1] for name, amounts in resources.items()},
        "node_selector": _pairs(role, "node_selector", "zone=east"),
    }


def _pairs(role: Mapping[str, str], field: str, example: str) -> dict[str, list[str]]:
    pairs = defaultdict(list)
    for entry in filter(None, map(str.strip, role[field].split(","))):
        name, _, value = map(str.strip, entry.partition("="))
        if not (name and value) or "=" in value:
            message = f"is not a name and a value; write one such as {example}, with commas between several"
            raise InputError([InputFault(message, (field,), show(entry))])
        pairs[name].append(value)
    return dict(pairs)
