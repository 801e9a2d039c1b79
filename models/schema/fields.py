"""The field types of a snapshot: each pairs a reader with what JSON Schema says of it."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from datetime import UTC, datetime, timezone, tzinfo
from typing import Annotated, Any, ClassVar, Literal, get_args

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, WithJsonSchema, model_validator

from gpuplan.models.schema import hosts, limits, scalars
from gpuplan.models.schema.durations import format_duration, parse_duration
from gpuplan.models.schema.times import as_written, parse_time

NodeState = Literal["up", "cordoned", "draining", "down"]


class Record(BaseModel):
    """Frozen once validated. An unknown field is a fault, and a null is an absent field."""

    model_config = ConfigDict(frozen=True, extra="forbid", use_attribute_docstrings=True)
    meaningful_nulls: ClassVar[frozenset[str]] = frozenset()

    @model_validator(mode="before")
    @classmethod
    def _drop_nulls(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        if len(data) > limits.ENTRIES:
            raise ValueError(f"has {len(data):,} fields; keep only {', '.join(cls.model_fields)}")
        for given in data.values():
            if given is None:
                absent = cls.model_fields.keys() - cls.meaningful_nulls
                return {key: value for key, value in data.items() if value is not None or key not in absent}
        return data


@dataclass
class _Scope:
    """What the fields of one snapshot share while it is validated."""

    zone: tzinfo = UTC
    instances: int = 0


_scope: ContextVar[_Scope | None] = ContextVar("scope", default=None)


@contextmanager
def snapshot_scope(now: object) -> Iterator[None]:
    """Inside, a time with no offset takes that of `now`, and lists of nodes count towards one limit."""
    scope = _Scope()
    with suppress(ValueError):
        if offset := as_written(now).utcoffset():
            scope.zone = timezone(offset)
    token = _scope.set(scope)
    try:
        yield
    finally:
        _scope.reset(token)


def _time(value: object) -> datetime:
    scope = _scope.get()
    return parse_time(value, scope.zone if scope else UTC)


def _start_time(value: object) -> datetime:
    moment = _time(value)
    if moment.year > limits.LAST_YEAR:
        raise ValueError(f"is too far off; write a year up to {limits.LAST_YEAR}")
    return moment


def _now(value: object) -> datetime:
    moment = _start_time(value)
    if moment.year < limits.FIRST_YEAR:
        raise ValueError(f"is too long ago; write a year from {limits.FIRST_YEAR} on")
    return moment


def _policy_duration(value: object) -> float:
    seconds = parse_duration(value)
    if seconds > limits.POLICY_SECONDS:
        raise ValueError(f"is too long; write at most {format_duration(limits.POLICY_SECONDS)}")
    return seconds


def _time_limit(value: object) -> float:
    if not (seconds := parse_duration(value)):
        raise ValueError("is no time at all; leave time_limit out of a job that has none")
    return seconds


def _period(value: object) -> float:
    if (seconds := parse_duration(value)) < 1:
        raise ValueError("is too short; write 1s or more, or leave checkpoint_every out if it is not known")
    return seconds


def read_hosts(value: object) -> str:
    """A node's name, or a well-formed host range."""
    if isinstance(value, str) and hosts.is_range(value):
        hosts.count_hosts(value)
        return scalars.writable(value)
    if scalars.is_plain(value, limits.HOST_CHARACTERS):
        return value
    name = scalars.read_id(value)
    if len(name) > limits.HOST_CHARACTERS:
        raise ValueError(f"is too long; a node's name has at most {limits.HOST_CHARACTERS} characters")
    return name


def _as_list(value: object) -> list[object]:
    if isinstance(value, dict):
        raise ValueError("is not a list; write one such as [a, b]")
    return list(value) if isinstance(value, list | tuple | set | frozenset) else [value]


def read_node_list(value: object) -> list[str]:
    scope, names = _scope.get() or _Scope(), []
    for entry in _as_list(value):
        if scope.instances > limits.INSTANCES:
            return []  # The list that passed the limit has reported it.
        try:
            text = read_hosts(entry)
        except ValueError as error:
            raise ValueError(f"has an entry that {error}") from None
        scope.instances += hosts.count_hosts(text)
        if scope.instances > limits.INSTANCES:
            raise ValueError(f"is too many; runs and reservations hold at most {limits.INSTANCES:,} instances in all")
        names += hosts.expand_hosts(text)
    return names


def _few(value: object) -> object:
    if isinstance(value, list | dict) and len(value) > limits.ENTRIES:
        raise ValueError(f"has {len(value):,} entries; write at most {limits.ENTRIES:,}")
    return value


def _choices(value: object) -> object:
    return _few(_as_list(value))


def _gpu_type(value: object) -> str:
    return scalars.read_text(value).strip()


def _labels(value: object) -> object:
    _few(value)
    return {key: text for key, text in value.items() if text is not None} if isinstance(value, dict) else value


def _names(value: object) -> object:
    return [] if value == "" else _choices(value)


def _hours_by_user(value: object) -> object:
    if isinstance(value, dict) and len(value) > limits.USERS:
        raise ValueError(f"has {len(value):,} users; write at most {limits.USERS:,}")
    return {user: hours for user, hours in value.items() if hours is not None} if isinstance(value, dict) else value


def _one_price_each(prices: dict[str, float]) -> dict[str, float]:
    spellings: dict[str, str] = {}
    for name, price in prices.items():
        first = spellings.setdefault(name.lower(), name)
        if prices[first] != price:
            raise ValueError(f"prices both {first} and {name}, which differ only in case; keep one")
    return prices


def _state(value: object) -> str:
    if isinstance(value, str) and (state := value.strip().lower()) in get_args(NodeState):
        return state
    raise ValueError("is not a node's state; write up, cordoned, draining or down")


def _segment(value: object) -> int | str:
    if isinstance(value, str) and value.strip().lower() == "auto":
        return "auto"
    with suppress(ValueError):
        if 1 <= (size := scalars.read_integer(value)) <= limits.COUNT:
            return size
    raise ValueError(f"is not a segment; write auto or a whole number from 1 to {limits.COUNT:,}, or leave it out")


def _accepts(**schema: Any) -> WithJsonSchema:
    return WithJsonSchema(schema, mode="validation")


_NAME = {"type": ["string", "number"], "minLength": 1}
_LABEL = {"type": ["string", "number", "boolean"]}
_TIME = _accepts(type="string", format="date-time")
_DURATION = _accepts(type=["number", "string"], minimum=0, examples=[3600, "1h30m", "PT8H", "08:00:00"])
_WHOLE = BeforeValidator(scalars.read_integer)
_NUMBER = BeforeValidator(scalars.read_number)

Id = Annotated[str, BeforeValidator(scalars.read_id), _accepts(**_NAME)]
OptionalId = Annotated[
    str | None, BeforeValidator(scalars.read_optional_id), _accepts(type=["string", "number", "null"])
]
GpuType = Annotated[str, BeforeValidator(_gpu_type), _accepts(type=["string", "number"])]
Hosts = Annotated[str, BeforeValidator(read_hosts), _accepts(**_NAME)]
NodeList = Annotated[list[str], BeforeValidator(read_node_list), _accepts(type=["array", "string"], items=_NAME)]
Flag = Annotated[bool, BeforeValidator(scalars.read_flag)]
State = Annotated[NodeState, BeforeValidator(_state)]

Integer = Annotated[int, _WHOLE]
Count = Annotated[int, Field(ge=0, le=limits.COUNT), _WHOLE]
NodeGpus = Annotated[int, Field(ge=0, le=limits.NODE_GPUS), _WHOLE]
InstanceGpus = Annotated[int, Field(ge=0, le=limits.INSTANCE_GPUS), _WHOLE]
Instances = Annotated[int, Field(ge=1, le=limits.INSTANCES), _WHOLE]
Resource = Annotated[float, Field(ge=0, le=limits.RESOURCE), _NUMBER]
Amount = Annotated[float, Field(ge=0, le=limits.AMOUNT), _NUMBER]
Fraction = Annotated[float, Field(ge=0, le=1), _NUMBER]
Share = Annotated[
    float,
    Field(ge=0, le=limits.AMOUNT),
    BeforeValidator(scalars.read_share),
    _accepts(type=["number", "string"], minimum=0, maximum=limits.AMOUNT, examples=[3, "60%"]),
]
Segment = Annotated[
    int | Literal["auto"],
    BeforeValidator(_segment),
    _accepts(anyOf=[{"type": "integer", "minimum": 1}, {"const": "auto"}]),
]

Time = Annotated[datetime, BeforeValidator(_time), _TIME]
StartTime = Annotated[datetime, BeforeValidator(_start_time), _TIME]
Now = Annotated[datetime, BeforeValidator(_now), _TIME]
Duration = Annotated[float, BeforeValidator(parse_duration), _DURATION]
TimeLimit = Annotated[float, BeforeValidator(_time_limit), _DURATION]
Period = Annotated[float, BeforeValidator(_period), _DURATION]
PolicyDuration = Annotated[float, BeforeValidator(_policy_duration), _DURATION]

_Label = Annotated[str, BeforeValidator(scalars.read_label)]
Labels = Annotated[dict[_Label, _Label], BeforeValidator(_labels), _accepts(type="object", additionalProperties=_LABEL)]
Selector = Annotated[
    dict[_Label, Annotated[list[_Label], BeforeValidator(_choices)]],
    BeforeValidator(_labels),
    _accepts(type="object", additionalProperties={"anyOf": [_LABEL, {"type": "array", "items": _LABEL}]}),
]
GpuTypes = Annotated[
    list[GpuType], BeforeValidator(_names), _accepts(type=["array", "string"], items={"type": ["string", "number"]})
]
Names = Annotated[list[Id], BeforeValidator(_names), _accepts(type=["array", "string"], items=_NAME)]
Resources = Annotated[dict[Id, Annotated[int, Field(ge=0, le=limits.RESOURCE), _WHOLE]], BeforeValidator(_labels)]
Prices = Annotated[dict[Id, Resource], BeforeValidator(_labels), AfterValidator(_one_price_each)]
HoursByUser = Annotated[dict[Id, Amount], BeforeValidator(_hours_by_user)]
RoleSizes = Annotated[
    dict[Id, Annotated[int, Field(ge=0, le=limits.INSTANCES), _WHOLE]],
    BeforeValidator(_labels),
    Field(exclude_if=lambda sizes: not sizes),
]
