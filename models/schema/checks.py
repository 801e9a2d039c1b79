"""Faults that lie between records: repeated ids, the budget tree, runs that are too large.

They are read off the input as it was given, so that a fault in one field hides none of them.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from difflib import get_close_matches
from itertools import islice
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError, ValidatorFunctionWrapHandler, WrapValidator
from pydantic_core import InitErrorDetails

from gpuplan.models.schema import hosts, limits, scalars
from gpuplan.models.schema.fields import read_hosts
from gpuplan.models.schema.windows import Booking

T = TypeVar("T")
_Records = list[dict[str, Any]]
_Faults = Iterator[InitErrorDetails]
_SUGGESTIONS = 20
_BATCH = 200
_SIZE_FIELDS = ("instances", "gpus_per_instance")
ROLE_ONLY_FIELDS = (
    *_SIZE_FIELDS,
    *("cpus_per_instance", "memory_gib_per_instance", "resources_per_instance"),
    *("min_instances", "segment", "distinct_nodes", "distinct_domains"),
)
"""What a job with roles leaves to them."""


def fault(path: tuple[str | int, ...], value: object, message: str) -> InitErrorDetails:
    return InitErrorDetails(type="value_error", loc=path, input=value, ctx={"error": ValueError(message)})


def faults_between_records(data: dict[str, Any]) -> list[InitErrorDetails]:
    """`data` is a snapshot, or any part of one, as it was given."""
    nodes, jobs = _records(data.get("nodes"), limits.NODES), _records(data.get("jobs"), limits.JOBS)
    budgets = _records(data.get("budgets"), limits.BUDGETS)
    bookings = _records(data.get("bookings"), limits.BOOKINGS)
    checks = (
        _nodes(nodes),
        _repeats("budgets", _ids(budgets)),
        _tree(budgets),
        _mixed_shares(budgets),
        _repeats("jobs", _ids(jobs)),
        _resource_names(jobs),
        _repeats("limits", _ids(_records(data.get("limits"), limits.LIMITS))),
        _repeats("bookings", _ids(bookings)),
        _booked_budgets(bookings, budgets),
    )
    return [found for check in checks for found in islice(check, limits.FAULTS)]


def faults_in_job(job: dict[str, Any]) -> list[InitErrorDetails]:
    """The faults between the fields of one job, as it was given."""
    if roles := _records(job.get("roles"), limits.ROLES):
        instances = [_instances(role) for role in roles]
        total = None if None in instances else sum(filter(None, instances))
        return [*_role_faults(job, roles, total), *_oversized_run(job, total), *_wrong_role_sizes(job, roles)]
    found = [] if job.get("run") is None else [*_oversized_run(job, _instances(job)), *_wrong_role_sizes(job, [])]
    if job.get("min_instances") is not None:
        found += _wrong_minimum(job)
    if job.get("gpus_per_instance") is None and not job.get("roles"):
        found.append(InitErrorDetails(type="missing", loc=("gpus_per_instance",), input=job))
    return found


def _instances(record: dict[str, Any]) -> int | None:
    stated = record.get("instances")
    return 1 if stated is None else _read(scalars.read_integer, stated)


def _role_faults(job: dict[str, Any], roles: _Records, instances: int | None) -> _Faults:
    for name in ROLE_ONLY_FIELDS:
        if job.get(name) or (name in _SIZE_FIELDS and job.get(name) is not None):
            yield fault((name,), job[name], "stands beside roles; write it in each role that it is meant for")
    first: dict[str, int] = {}
    for index, role in enumerate(roles):
        yield from _wrong_minimum(role, "roles", index)
        role_name = _read(scalars.read_id, role.get("name"))
        if role_name and first.setdefault(role_name, index) != index:
            message = f"is already the name of roles[{first[role_name]}]; give each role its own name"
            yield fault(("roles", index, "name"), role_name, message)
    if instances and instances > limits.INSTANCES:
        yield fault(("roles",), job["roles"], f"has {instances:,} instances; a job has at most {limits.INSTANCES:,}")


def _wrong_minimum(part: dict[str, Any], *path: str | int) -> _Faults:
    """`part` is a role, or a job that has none."""
    fewest, instances = _read(scalars.read_integer, part.get("min_instances")), _instances(part)
    if not (fewest and instances and fewest > 0 and instances > 0):
        return
    segment = min(_read(scalars.read_integer, part.get("segment")) or 1, instances)
    if fewest > instances:
        message = f"is above instances, which is {instances:,}; instances is the most that it runs on"
    elif fewest < instances and fewest % segment > 0:
        below, above = fewest - fewest % segment, min(instances, fewest - fewest % segment + segment)
        message = f"is no whole number of segments of {segment:,}; write {f'{below:,} or ' * bool(below)}{above:,}"
    else:
        return
    yield fault((*path, "min_instances"), part["min_instances"], message)


def _wrong_role_sizes(job: dict[str, Any], roles: _Records) -> _Faults:
    """They name roles of the job, and with its other roles add up to the run's nodes."""
    run = _fields(job.get("run"))
    if not (stated := run.get("role_sizes")) or not isinstance(stated, dict):
        return
    sizes = {_read(scalars.read_id, role.get("name")): _instances(role) or 0 for role in roles}
    for key, given in stated.items():
        name, size = _read(scalars.read_id, key), _read(scalars.read_integer, given) or 0
        if name not in sizes:
            yield fault(
                ("run", "role_sizes"), key, "is not the name of one of the job's roles; name one, or leave it out"
            )
            return
        if size > sizes[name]:
            yield fault(("run", "role_sizes", key), given, f"is above the role's instances, which is {sizes[name]:,}")
            return
        sizes[name] = size
    if (total := sum(sizes.values())) != (count := _count_nodes(run.get("nodes"))):
        message = f"gives the roles {total:,} instances in all, but nodes names {count:,}; list one node an instance"
        yield fault(("run", "role_sizes"), stated, message)


def _count_nodes(given: object) -> int:
    entries = given if isinstance(given, list | tuple) else [given]
    return sum(_read(hosts.count_hosts, entry) or 1 if isinstance(entry, str) else 1 for entry in entries)


def _oversized_run(job: dict[str, Any], instances: int | None) -> list[InitErrorDetails]:
    """The fault of a run that has more nodes than its job has instances."""
    given = _fields(job.get("run")).get("nodes")
    count = _count_nodes(given)
    if instances is None or not 0 < instances < count:
        return []
    message = f"names {count:,} nodes, but instances is {instances:,}; list one node an instance, or raise instances"
    return [fault(("run", "nodes"), given, message)]


def double_bookings(bookings: Sequence[Booking]) -> list[InitErrorDetails]:
    """The faults of validated bookings that give one node to two budgets at once."""
    found = []
    holders: dict[str, Booking] = {}
    for index, booking in sorted(enumerate(bookings), key=lambda pair: pair[1].start):
        for node in booking.nodes:
            holder = holders.setdefault(node, booking)
            if holder.budget != booking.budget and holder.end > booking.start:
                message = f"is booked for {holder.budget} at that time by {holder.id}; move or shorten one booking"
                found.append(fault(("bookings", index, "nodes"), node, message))
                break
            if booking.end > holder.end:
                holders[node] = booking
    return found[: limits.FAULTS]


def refuse(found: list[InitErrorDetails]) -> None:
    """Raises the faults, if there are any."""
    if found:
        raise ValidationError.from_exception_data("input", found)


def validate_beside(found: list[InitErrorDetails], handler: Callable[[Any], T], data: object) -> T:
    """Validates `data`, and raises its faults together with those already found."""
    if not found:
        return handler(data)
    try:
        handler(data)
    except ValidationError as error:
        found = [*_details(error), *found]
    raise ValidationError.from_exception_data("input", found)


def at_most(most: int, kind: str) -> WrapValidator:
    """Bounds a list's length, and the time and memory that a list full of faults can take."""

    def validate(given: Any, handler: ValidatorFunctionWrapHandler) -> Any:
        if not isinstance(given, list | tuple):
            raise ValueError(f"is not a list; write a list of {kind}, each with its id")
        if len(given) > most:
            raise ValueError(f"has {len(given):,} {kind}; a snapshot holds at most {most:,}")
        records, found = [], []
        for start in range(0, len(given), _BATCH):
            try:
                records += handler(given[start : start + _BATCH])
            except ValidationError as error:
                found += _details(error, start)
            if len(found) > limits.FAULTS:
                break
        if found:
            raise ValidationError.from_exception_data(kind, found)
        return records

    return WrapValidator(validate)


def _details(error: ValidationError, shift: int = 0) -> list[InitErrorDetails]:
    """The faults in a form that can be raised again, with `shift` added to a leading index."""
    details = []
    for found in error.errors(include_url=False):
        path = found["loc"]
        path = (int(path[0]) + shift, *path[1:]) if shift else path
        details.append(InitErrorDetails(type=found["type"], loc=path, input=found["input"], ctx=found.get("ctx", {})))
    return details


def _fields(record: object) -> dict[str, Any]:
    if isinstance(record, dict):
        return record
    return vars(record) if isinstance(record, BaseModel) else {}


def _records(given: object, most: int) -> _Records:
    return list(map(_fields, given)) if isinstance(given, list | tuple) and len(given) <= most else []


def _read(reader: Callable[[Any], T], value: object) -> T | None:
    """None for a value that its own field reports."""
    try:
        return reader(value)
    except ValueError:
        return None


def _ids(records: _Records) -> Iterator[tuple[int, str]]:
    for index, record in enumerate(records):
        if name := _read(scalars.read_id, record.get("id")):
            yield index, name


def _repeats(kind: str, names: Iterator[tuple[int, str]]) -> _Faults:
    first: dict[str, int] = {}
    reported = None
    for index, name in names:
        if name not in first:
            first[name] = index
        elif index != reported:
            reported = index
            yield fault((kind, index, "id"), name, f"is already the id of {kind}[{first[name]}]; give each its own id")


def _nodes(nodes: _Records) -> _Faults:
    named = [(index, text) for index, node in enumerate(nodes) if (text := _read(read_hosts, node.get("id")))]
    count = gpus = 0
    for index, text in named:
        size = hosts.count_hosts(text)
        each = _read(scalars.read_integer, nodes[index].get("gpus")) or 0
        count += size
        gpus += size * each if each <= limits.NODE_GPUS else 0
        if count > limits.NODES or gpus > limits.CLUSTER_GPUS:
            most = f"{limits.NODES:,} nodes" if count > limits.NODES else f"{limits.CLUSTER_GPUS:,} GPUs"
            yield fault(("nodes", index, "id"), text, f"takes the cluster past {most}; plan it in parts")
            return
    yield from _repeats("nodes", ((index, name) for index, text in named for name in hosts.expand_hosts(text)))


def _tree(budgets: _Records) -> _Faults:
    places = {name: index for index, name in _ids(budgets)}
    parents = {name: _read(scalars.read_optional_id, budgets[index].get("parent")) for name, index in places.items()}
    orphans = [(name, parent) for name, parent in parents.items() if parent is not None and parent not in places]
    for count, (name, parent) in enumerate(orphans):
        affordable = count < _SUGGESTIONS and len(parent) * len(places) <= 50_000
        near = get_close_matches(parent, places, n=1) if affordable else []
        remedy = f"did you mean {near[0]!r}?" if near else "add that budget, or leave parent out"
        yield fault(("budgets", places[name], "parent"), parent, f"is not a budget's id; {remedy}")
    for cycle in _cycles(parents):
        shown = " -> ".join([*cycle[:10], *["..."] * (len(cycle) > 10), cycle[0]])
        message = f"closes the cycle {shown}; leave parent out of one of them"
        yield fault(("budgets", places[cycle[0]], "parent"), parents[cycle[0]], message)


def _booked_budgets(bookings: _Records, budgets: _Records) -> _Faults:
    known = {name for _, name in _ids(budgets)} if bookings else set()
    for index, booking in enumerate(bookings):
        name = _read(scalars.read_id, booking.get("budget"))
        if name and name not in known:
            yield fault(("bookings", index, "budget"), name, "is not a budget's id; name one, or add that budget")


def _resource_names(jobs: _Records) -> _Faults:
    names: set[object] = set()
    for index, job in enumerate(jobs):
        for part in _records(job["roles"], limits.ROLES) if job.get("roles") else (job,):
            if asked := part.get("resources_per_instance"):
                names.update(_fields(asked))
        if len(names) > limits.RESOURCE_NAMES:
            message = f"takes the jobs past {limits.RESOURCE_NAMES} named resources in all; ask for fewer"
            yield fault(("jobs", index, "id"), job.get("id"), message)
            return


def _cycles(parents: dict[str, str | None]) -> Iterator[list[str]]:
    seen: set[str] = set()
    for start in parents:
        walk: list[str] = []
        name: str | None = start
        while name is not None and name in parents and name not in seen:
            seen.add(name)
            walk.append(name)
            name = parents[name]
        if name is not None and name in walk:
            yield walk[walk.index(name) :]


def _mixed_shares(budgets: _Records) -> _Faults:
    """Beside 60%, a sibling's 0.4 most likely means 40%, but would count as 0.4%."""
    siblings = defaultdict(list)
    for index, budget in enumerate(budgets):
        siblings[_read(scalars.read_optional_id, budget.get("parent"))].append((index, budget.get("share")))
    for group in siblings.values():
        if any(scalars.is_percentage(share) for _, share in group):
            for index, share in group:
                if 0 < (_read(scalars.read_number, share) or 0) < 1:
                    message = "is ambiguous beside a share in percent; write all siblings with % or all without"
                    yield fault(("budgets", index, "share"), share, message)
