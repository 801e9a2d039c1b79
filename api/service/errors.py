"""The one shape that every refusal takes."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from pydantic import BaseModel, Field

from gpuplan.models.reading import InputError


class Fault(BaseModel):
    """One thing that is wrong with a request."""

    path: str = Field(description="Where it is, such as `jobs[3].instances`; empty for the body as a whole.")
    message: str = Field(description="What is wrong, and the remedy.")
    value: str | None = Field(None, description="What was sent there.")
    line: int | None = Field(None, description="Its line in the body.")


class Error(BaseModel):
    """Why a request was not served."""

    message: str
    faults: list[Fault] = []


class Refusal(Exception):
    """Ends a request with this status."""

    def __init__(
        self, status: int, message: str, faults: Iterable[Fault] = (), headers: Mapping[str, str] | None = None
    ) -> None:
        super().__init__(message)
        self.status = status
        self.error = Error(message=message, faults=list(faults))
        self.headers = dict(headers or {})

    def __reduce__(self) -> tuple[type[Refusal], tuple[object, ...]]:
        """So that a worker can raise it."""
        return Refusal, (self.status, self.error.message, self.error.faults, self.headers)


def unavailable(message: str, retry_after: int = 2) -> Refusal:
    return Refusal(503, message, headers={"Retry-After": str(retry_after)})


def describe(error: InputError) -> Error:
    faults = [Fault(path=one.path, message=one.message, value=one.value, line=one.line) for one in error.faults]
    return Error(message=str(error), faults=faults)
