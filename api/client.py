"""A small client for `gpuplan serve`."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping
from datetime import datetime, timedelta
from typing import Any, NamedTuple, Self, TypeVar
from urllib.parse import quote

import httpx
from pydantic import BaseModel

from gpuplan.api.ended import EndedRun
from gpuplan.models.schema import Booking, Budget, Job, Limit, Node, Plan, Policy, Snapshot
from gpuplan.models.schema.forecast import Forecast

__all__ = ["Client", "EndedRun", "ServiceError"]

Fields = Mapping[str, Any]
Answer = TypeVar("Answer", bound=BaseModel)


class ServiceError(Exception):
    """The service refused a request, or gave no usable answer, in which case `status` is None."""

    def __init__(
        self, message: str, status: int | None = None, faults: Iterable[Fields] = (), retry_after: float | None = None
    ) -> None:
        super().__init__(message)
        self.status = status
        self.faults = list(faults)
        self.retry_after = retry_after


class _Sent(NamedTuple):
    """The nodes and the jobs of an epoch by id, and the service's name for them."""

    tag: str
    parts: dict[str, dict[str, object]]


class Client:
    """Calls one service. Wherever a method takes a model, it takes a dict of the same fields too."""

    def __init__(self, url: str, token: str | None = None, *, timeout: float = 120.0) -> None:
        token = (token or "").strip()
        if not (token.isascii() and token.isprintable()):
            raise ServiceError("The token may hold only printable ASCII characters.")
        self._sent: dict[str, _Sent] = {}
        try:
            self._http = httpx.Client(
                base_url=url, headers={"Authorization": f"Bearer {token}"} if token else {}, timeout=timeout
            )
        except httpx.InvalidURL as error:
            raise ServiceError(f"The service's address is not a URL: {error}") from error

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._http.close()

    def plan(self, snapshot: Snapshot | Fields, *, engine: str = "cpsat", time_limit: float = 2.0) -> Plan:
        """Plan one snapshot. The service keeps nothing."""
        return _read(Plan, self._request("POST", "/v1/plan", snapshot, engine=engine, time_limit=time_limit))

    def forecast(self, snapshot: Snapshot | Fields, *, horizon: str = "7d") -> Forecast:
        """Forecast one snapshot's queue. The service keeps nothing."""
        return _read(Forecast, self._request("POST", "/v1/forecast", snapshot, horizon=horizon))

    def put_cluster(
        self,
        name: str,
        *,
        budgets: Iterable[Budget | Fields] | None = None,
        policy: Policy | Fields | None = None,
        renamed: Mapping[str, str] | None = None,
        limits: Iterable[Limit | Fields] | None = None,
        bookings: Iterable[Booking | Fields] | None = None,
        maintenance: Iterable[Fields] | None = None,
        from_cluster: bool = False,
    ) -> dict[str, Any]:
        """Create a cluster or change its settings. A part that is left out keeps its value.

        `from_cluster` says that the budgets were read from the cluster, so that renames and boosts made here stay.
        """
        lists = {"budgets": budgets, "limits": limits, "bookings": bookings, "maintenance": maintenance}
        parts: dict[str, object] = {key: list(part) for key, part in lists.items() if part is not None}
        parts |= {"policy": policy, "renamed": renamed, "from_cluster": from_cluster or None}
        return self._call("PUT", _path(name), {key: part for key, part in parts.items() if part is not None})

    def cluster(self, name: str) -> dict[str, Any]:
        """A cluster's settings, and the number and time of its last epoch."""
        return self._call("GET", _path(name))

    def plan_cluster(
        self,
        name: str,
        *,
        now: datetime | str,
        nodes: Iterable[Node | Fields],
        jobs: Iterable[Job | Fields],
        ended: Iterable[EndedRun | Fields] = (),
        limits: Iterable[Limit | Fields] = (),
        bookings: Iterable[Booking | Fields] = (),
        prices: Mapping[str, float] | None = None,
        engine: str = "cpsat",
        time_limit: float = 2.0,
        dry_run: bool = False,
        only_changes: bool = False,
        only_steps: bool = False,
    ) -> Plan:
        """Take an epoch. The service adds budgets, usage, protection and reservations. Repeating a call is safe.

        `limits`, `bookings` and `prices` are the cluster's own. They hold for this epoch, beside the stored settings.
        `only_changes` leaves out the nodes and jobs that equal those of the last such call, so never alter one in
        place. With `only_steps` the plan has no budgets or charges, and only the waits that hold a date.
        """
        reported = {"ended": list(ended), "limits": list(limits), "bookings": list(bookings), "prices": prices}
        rest = {"now": now} | {key: part for key, part in reported.items() if part}
        listed: dict[str, list[Any]] = {"nodes": list(nodes), "jobs": list(jobs)}
        query: dict[str, Any] = {"engine": engine, "time_limit": time_limit, "dry_run": dry_run}
        query |= {"answer": "steps"} if only_steps else {}
        by_id = _by_id(listed) if only_changes and not dry_run else None
        reply = None
        if by_id and (last := self._sent.get(name)):
            try:
                reply = self._request("POST", _path(name, "plan"), rest | _changes(last, by_id), **query)
            except ServiceError as error:
                # The service may have been restarted, and the faults of a whole state are easier to find.
                if error.status not in (httpx.codes.CONFLICT, httpx.codes.UNPROCESSABLE_ENTITY):
                    raise
        reply = reply or self._request("POST", _path(name, "plan"), rest | listed, **query)
        if by_id and "State-Tag" in reply.headers:
            self._sent[name] = _Sent(reply.headers["State-Tag"], by_id)
        return _read(Plan, reply)

    def last_plan(self, name: str) -> Plan:
        """The whole plan of a cluster's last epoch."""
        return _read(Plan, self._request("GET", _path(name, "epochs", "latest", "plan")))

    def forecast_cluster(self, name: str) -> Forecast:
        """The forecast of a cluster's last epoch, helped by its history."""
        return _read(Forecast, self._request("GET", _path(name, "forecast")))

    def expected_starts(self, name: str) -> dict[str, datetime]:
        """Each waiting job's expected start, by the newest forecast that is ready: empty before the first.

        This never waits for a forecast. Asking has the service begin the next.
        """
        reply = self._request("GET", _path(name, "forecast"), wait=False)
        jobs = [] if reply.status_code == httpx.codes.NO_CONTENT else _read(Forecast, reply).jobs
        return {one.job: one.expected_start for one in jobs if one.expected_start is not None}

    def import_usage(self, name: str, label: str, usage: Iterable[Fields]) -> dict[str, Any]:
        """Add past usage (`budget`, `start`, `end`, `gpu_hours`, `user`), in place of an earlier one of this label."""
        return self._call("PUT", _path(name, "imports", label), {"usage": list(usage)})

    def _call(self, method: str, path: str, body: object = None) -> dict[str, Any]:
        reply = self._request(method, path, body)
        if (fields := _fields(reply)) is None:
            raise ServiceError(f"The answer from {self._address} is not a JSON object. Is that a gpuplan service?")
        return fields

    def _request(self, method: str, path: str, body: object = None, **query: Any) -> httpx.Response:
        content = None if body is None else json.dumps(body, default=_plain)
        try:
            reply = self._http.request(
                method, path, content=content, params=query, headers={"Content-Type": "application/json"}
            )
        except httpx.HTTPError as error:
            raise ServiceError(f"No answer from the service at {self._address}: {error!r}") from error
        if not reply.is_success:
            raise _refusal(reply, _fields(reply) or {})
        return reply

    @property
    def _address(self) -> httpx.URL:
        return self._http.base_url.copy_with(userinfo=b"")


def _by_id(listed: Mapping[str, list[Any]]) -> dict[str, dict[str, object]] | None:
    """None if some id is repeated, which the service must be shown."""
    by_id = {
        part: {str(each.id if isinstance(each, Node | Job) else each.get("id")): each for each in records}
        for part, records in listed.items()
    }
    return by_id if all(len(by_id[part]) == len(listed[part]) for part in listed) else None


def _changes(last: _Sent, by_id: Mapping[str, Mapping[str, object]]) -> dict[str, object]:
    changes: dict[str, object] = {"since": last.tag}
    for part, records in by_id.items():
        before = last.parts[part]
        changes[part] = [
            each for name, each in records.items() if (old := before.get(name)) is not each and old != each
        ]
        changes[f"gone_{part}"] = [name for name in before if name not in records]
    return changes


def _path(*parts: str) -> str:
    # Dots are escaped too, or a name of ".." would lead to another route.
    return "/v1/clusters/" + "/".join(quote(part, safe="").replace(".", "%2E") for part in parts)


def _plain(value: Any) -> object:
    if isinstance(value, Budget | Policy | EndedRun):
        # In these, a field that is left out does not mean its default.
        return value.model_dump(mode="json", exclude_unset=True)
    if hasattr(value, "model_dump"):
        return value.model_dump(mode="json", exclude_defaults=True)
    if isinstance(value, datetime):
        return value.isoformat()
    if isinstance(value, timedelta):
        return value.total_seconds()
    if isinstance(value, Mapping):
        return dict(value)
    raise TypeError(f"{type(value).__name__} cannot be sent as JSON")


def _fields(reply: httpx.Response) -> dict[str, Any] | None:
    try:
        fields = reply.json()
    except ValueError:
        return None
    return fields if isinstance(fields, dict) else None


def _refusal(reply: httpx.Response, fields: Fields) -> ServiceError:
    wait = reply.headers.get("Retry-After", "")
    return ServiceError(
        f"The service answered {reply.status_code}: {fields.get('message', reply.reason_phrase)}",
        status=reply.status_code,
        faults=fields.get("faults", ()),
        retry_after=float(wait) if wait.isdecimal() else None,
    )


def _read(model: type[Answer], reply: httpx.Response) -> Answer:
    try:
        return model.model_validate_json(reply.content)
    except ValueError as error:
        raise ServiceError(
            f"The answer is not a {model.__name__.lower()}. Is that a gpuplan service? {error}"
        ) from error
